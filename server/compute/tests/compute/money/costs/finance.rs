//! The operator's reports.

use super::*;

#[tokio::test]
async fn revenue_receivables_and_the_journal_follow_the_ledger() {
    let world = world(1).await;
    set_up_seller(&world).await;
    let (shop, billing, operator) =
        (Shop::open(&world, "acme", 8).await, &world.services.billing, &world.operator);
    let org = shop.tenant.at();
    let credit = json!({ "amount": "30.00", "reason": "=Welcome", "expires_on": "2027-06-01" });
    billing.create_credit(operator, &org, request(credit)).await.unwrap();
    shop.spend_hours(&world, 100.0).await;
    focus::record_outage(&world, "2027-01-15 12:00Z", "2027-01-15 14:00Z").await;
    close_month(&world).await;
    let note = request(json!({ "amount": "10.00", "reason": "Goodwill" }));
    billing.create_credit_note(operator, &org, shop.newest_invoice().await.id, note).await.unwrap();

    let months = billing.monthly_revenue(operator).await.unwrap();
    let months = months.iter().map(|m| {
        format!(
            "{} {} {} {} {} {} {}",
            m.month, m.gross, m.sla_credits, m.credit_notes, m.promotions, m.net, m.tax
        )
    });
    assert_eq!(
        months.collect::<Vec<_>>(),
        ["2027-02-01 0.00 0.00 10.00 0.00 -10.00 -2.40", "2027-01-01 200.00 60.00 0.00 30.00 110.00 26.40"]
    );

    // It is due after 30 days.
    for (days, place) in [(30.0, 0), (30.0, 1), (1.0, 2), (59.0, 3), (1.0, 4)] {
        hours(&world, 24.0 * days).await;
        let owed = billing.receivables(operator).await.unwrap().remove(0);
        let aged = &owed.by_org[0];
        let ages = [aged.not_due, aged.up_to_30, aged.up_to_60, aged.up_to_90, aged.over_90];
        assert_eq!(
            (ages[place], ages.into_iter().sum(), owed.total.amount),
            (amount("124"), amount("124"), amount("124"))
        );
    }

    let journal = async |period| rows(&bytes(billing.journal(operator, request(period)).await).await);
    let january = journal(json!({ "through": "2027-01-31" })).await;
    assert_eq!(
        january.iter().map(|row| (&*row["account"], &*row["memo"])).collect::<Vec<_>>(),
        [("promotions", "'=Welcome"), ("promotional", "'=Welcome")]
    );
    let all = journal(json!({ "from": "2027-01-01" })).await;
    let revenue = all.iter().filter(|row| row["account"] == "revenue" && row["month"] == "2027-01");
    assert_eq!((sum(revenue, "credit"), sum(&all, "debit")), (amount("200"), sum(&all, "credit")));
}

#[tokio::test]
async fn a_journal_of_several_batches_in_one_second_has_each_posting_once() {
    let world = world(0).await;
    Shop::open(&world, "acme", 8).await;
    let entries = "with entries as (
            insert into ledger_entries (id, org_id, currency, kind, source_id, memo, posted_at, postings)
            select gen_random_uuid(), id, 'USD', 'payment', gen_random_uuid(), '', '2027-01-01 00:00Z', 2 from orgs, generate_series(1, 1100)
            returning id, org_id
        )
        insert into ledger_postings select id, org_id, book, amount from entries, (values ('bank', 1), ('prepaid', -1)) sides (book, amount)";
    sql(&world, entries.to_owned()).await;
    let journal =
        rows(&bytes(world.services.billing.journal(&world.operator, request(json!({}))).await).await);
    let distinct: std::collections::HashSet<_> =
        journal.iter().map(|row| (&row["entry_id"], &row["account"])).collect();
    assert_eq!((journal.len(), distinct.len()), (2200, 2200));
}
