//! Closing months, and correcting what came of it.

use berth_kernel::ClockSetting;
use berth_lab::eventually;
use berth_wire::{PageQuery, invoices::InvoiceState};

use super::*;

#[tokio::test]
async fn case_12_late_usage_is_an_adjustment_at_its_own_months_price() {
    let books = Books::at("2027-01-31T10:00").await;
    set_price(&books.world, "3.00", "2027-02-01T00:00:00Z").await.unwrap();
    books.use_gpu("vm", 1.0).await;
    books.go_to("2027-02-02").await;
    let january = books.latest().await;
    assert_eq!(figures(&january), "usage 2.00, total 2.00");

    let late = "insert into usage_intervals select org_id, project_id, resource_id, resource_name, product_id, purchase, 1,
                '2027-01-31 20:00Z', '2027-01-31 22:00Z' from usage_intervals";
    books.sql(late).await.unwrap();
    books.use_gpu("other", 1.0).await;
    books.go_to("2027-04-02").await;
    let [unchanged, february] = &books.invoices().await[..] else { panic!("March has nothing to invoice") };
    assert_eq!(unchanged.content, january.content);
    assert_eq!(figures(february), "usage 3.00, adjustment 4.00, total 7.00");
    let adjustment = &february.content.lines[1];
    assert_eq!(adjustment.description, "Adjustment for January 2027: h100-1x in default");
    assert_eq!(adjustment.metered.as_ref().unwrap().unit_seconds, 7200);
    assert_sound(&books.world).await;
}

#[tokio::test]
async fn case_14_a_prepaid_balance_pays_the_invoice_with_its_tax() {
    let books = Books::at("2027-01-31T10:00").await;
    books.terms(json!({ "kind": "prepaid" })).await;
    books.tax(json!([{ "name": "VAT", "percent": "24" }])).await;
    books.pay("100.00").await;
    books.use_gpu("vm", 7.145).await;
    let upcoming = books.billing.upcoming_invoice(&books.tenant.owner, &books.org).await.unwrap();
    books.go_to("2027-02-01").await;

    let invoice = books.latest().await;
    assert_eq!(figures(&invoice), "usage 14.29, VAT 3.43, total 17.72");
    assert_eq!(upcoming.total, invoice.content.total);
    assert_eq!(
        [invoice.paid, books.account().await.balance, invoice.due].map(|sum| sum.to_string()),
        ["17.72", "82.28", "0.00"]
    );
    assert_eq!((invoice.state, invoice.number.as_deref()), (InvoiceState::Paid, Some("INV-000001")));
    assert_eq!(books.actions("INV-000001").await, ["invoice.issue", "invoice.settle"]);
    assert_sound(&books.world).await;
}

#[tokio::test]
async fn case_15_too_little_to_charge_is_carried_forward_until_more_is_due() {
    let books = Books::at("2027-01-31T10:00").await;
    books.use_gpu("vm", 0.15).await;
    books.go_to("2027-03-20").await;
    assert_eq!(books.latest().await.state, InvoiceState::CarriedForward);
    books.use_gpu("more", 1.0).await;
    books.go_to("2027-04-01").await;
    let march = books.latest().await;
    assert_eq!(
        (march.state, march.content.brought_forward.to_string()),
        (InvoiceState::Open, "0.30".to_owned())
    );
    books.pay("2.30").await;
    assert!(books.invoices().await.iter().all(|invoice| invoice.state == InvoiceState::Paid));
}

#[tokio::test]
async fn tax_goes_by_the_buyers_country_and_only_the_operator_grants_reverse_charge() {
    let books = Books::without_nodes("2027-01-31T10:00").await;
    let rate = |country: Option<&str>, name, percent| json!({ "country": country, "name": name, "percent": percent });
    books
        .tax(json!([rate(None, "Tax", "10"), rate(Some("CA"), "GST", "5"), rate(Some("CA"), "QST", "9.975")]))
        .await;
    books.charge(json!({ "amount": "10.10", "recurring": true })).await;
    let reverse = json!({ "kind": "invoiced", "tax_treatment": "reverse_charge" });
    assert_refused(
        books.billing.set_account_terms(&books.operator, &books.org, request(reverse.clone())).await,
        "tax id",
    );
    books.go_to("2027-02-01").await;

    let details =
        |id| request(json!({ "buyer": { "country": "CA", "tax_id": id }, "purchase_order": "PO 7" }));
    books.billing.set_buyer(&books.tenant.owner, &books.org, details("1")).await.unwrap();
    books.go_to("2027-03-01").await;
    books.terms(reverse).await;
    assert_refused(
        books.billing.set_buyer(&books.tenant.owner, &books.org, details("2")).await,
        "Ask the operator",
    );
    books.go_to("2027-04-01").await;

    let invoices = books.invoices().await;
    assert_eq!(
        Vec::from_iter(invoices.iter().map(figures)),
        [
            "charge 10.10, Tax 1.01, total 11.11",
            "charge 10.10, GST 0.50, QST 1.01, total 11.61",
            "charge 10.10, total 10.10"
        ]
    );
    assert_eq!(
        Vec::from_iter(invoices.iter().map(|one| one.content.purchase_order.as_deref())),
        [None, Some("PO 7"), Some("PO 7")]
    );
}

#[tokio::test]
async fn a_draft_is_hidden_from_its_org_takes_no_number_and_holds_up_later_months() {
    let books = Books::without_nodes("2027-01-31T10:00").await;
    books.terms(json!({ "kind": "invoiced", "hold_drafts": true })).await;
    books.charge(json!({ "amount": "5", "recurring": true })).await;
    books.go_to("2027-03-02").await;
    books.world.mailbox.take(berth_lab::OPERATOR_EMAIL, "waits for review").await.unwrap();
    let [draft] = &books.invoices().await[..] else { panic!("February should wait") };
    assert_eq!((draft.state, &draft.number), (InvoiceState::Draft, &None));
    assert_eq!(code(books.billing.invoice(&books.tenant.owner, &books.org, draft.id).await), "not_found");

    books.charge(json!({ "amount": "-1.00" })).await;
    let approve = |total| {
        books.billing.approve_invoice(
            &books.operator,
            &books.org,
            draft.id,
            request(json!({ "total": total })),
        )
    };
    assert_refused(approve("5.00").await, "now comes to USD 4.00");
    assert_eq!(approve("4.00").await.unwrap().number.as_deref(), Some("INV-000001"));
    assert_eq!(code(approve("4.00").await), "invalid_state");
    books.world.settle().await.unwrap();
    assert_eq!(books.latest().await.state, InvoiceState::Draft);

    books.terms(json!({ "kind": "invoiced" })).await;
    books.world.settle().await.unwrap();
    assert_eq!(
        Vec::from_iter(books.invoices().await.iter().map(|one| one.due.to_string())),
        ["4.00", "5.00"]
    );
    assert_sound(&books.world).await;
}

#[tokio::test]
async fn credit_notes_give_back_exactly_the_invoice_and_what_was_paid_returns_to_the_balance() {
    let books = Books::without_nodes("2027-01-31T10:00").await;
    books.tax(json!([{ "name": "VAT", "percent": "25" }])).await;
    books.charge(json!({ "amount": "10.00" })).await;
    books.go_to("2027-02-01").await;
    books.pay("10.00").await;
    let id = books.latest().await.id;
    let credit = |amount: Option<&str>| {
        books.billing.create_credit_note(
            &books.operator,
            &books.org,
            id,
            request(json!({ "amount": amount, "reason": "Mistake" })),
        )
    };
    assert_refused(credit(Some("10.01")).await, "At most USD 10.00");
    assert_refused(credit(Some("0.001")).await, "2 decimal places");
    assert_eq!(figures(&credit(Some("0.02")).await.unwrap()), "correction -0.02, VAT 0.00, total -0.02");
    assert_eq!(books.latest().await.due.to_string(), "2.48");
    let rest = credit(None).await.unwrap();
    assert_eq!(
        (figures(&rest), rest.number.unwrap()),
        ("correction -9.98, VAT -2.50, total -12.48".into(), "CN-000002".into())
    );
    assert_refused(credit(None).await, "Nothing is left");
    let account = books.account().await;
    assert_eq!([account.balance, account.due].map(|sum| sum.to_string()), ["10.00", "0.00"]);
    assert_sound(&books.world).await;
}

/// Twelve orgs, closed by two replicas. With `kills`, every other attempt dies at one of its last writes.
async fn closed_by_two_replicas(kills: bool) -> Vec<String> {
    let books = Books::at("2027-01-31T10:00").await;
    let _replica = books.world.replica().await.unwrap();
    for number in 1..=11 {
        let org = books.world.tenant(&format!("org-{number}"), 0).await.unwrap().at();
        let charge = request(json!({ "description": "Support", "amount": number.to_string() }));
        books.billing.create_charge(&books.operator, &org, charge).await.unwrap();
    }
    books.run("vm", "h100-1x").await;
    let trap = "create sequence attempts; grant all on attempts to public;
        create function die() returns trigger language plpgsql security definer as $$
        begin if nextval('attempts') % 2 = 1 then perform pg_terminate_backend(pg_backend_pid()); end if; return new; end $$;
        create trigger die before insert on ledger_entries for each row execute function die()";
    if kills {
        books.sql(trap).await.unwrap();
    }
    books.go_to("2027-02-01").await;
    // A replica that starts looks for months to close, and so does a change of terms.
    let _late = books.world.replica().await.unwrap();
    books.terms(json!({ "kind": "invoiced" })).await;
    books.world.settle().await.unwrap();
    assert_sound(&books.world).await;
    if kills {
        books
            .sql("select 1 / (last_value >= 24)::integer from attempts")
            .await
            .expect("each closing died once");
    }
    let invoices = books.invoices().await;
    let mut numbers = Vec::from_iter(invoices.iter().map(|invoice| invoice.number.clone().unwrap()));
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter((1..=12).map(|number| format!("INV-{number:06}"))));
    let mut all =
        Vec::from_iter(invoices.iter().map(|invoice| format!("{} {}", invoice.org, json!(figures(invoice)))));
    all.sort();
    all
}

#[tokio::test]
async fn closing_a_month_twice_or_killing_it_halfway_gives_the_same_invoices_without_gaps() {
    let (calm, killed) = tokio::join!(closed_by_two_replicas(false), closed_by_two_replicas(true));
    assert_eq!(calm[0], r#"acme "usage 28.00, total 28.00""#);
    assert_eq!(calm, killed);
}

#[tokio::test]
async fn a_line_opens_down_to_its_resources_and_their_intervals() {
    let books = Books::at("2027-01-30T22:00").await;
    books.use_gpu("first", 3.0).await;
    books.use_gpu("second", 0.5).await;
    books.resume("first").await;
    books.go_to("2027-02-01").await;
    let (invoice, owner) = (books.latest().await, &books.tenant.owner);
    assert_eq!(figures(&invoice), "usage 52.00, total 52.00");

    let (line, mut page, mut resources) =
        ((books.org.clone(), invoice.id, 1), PageQuery::first(1), Vec::new());
    while resources.is_empty() || page.cursor.is_some() {
        let found = books.billing.line_resources(owner, &line, &page).await.unwrap();
        page.cursor = found.next_cursor;
        resources.extend(found.items);
    }
    assert_eq!(
        Vec::from_iter(resources.iter().map(|one| format!("{} {}", one.name, one.amount))),
        ["first 51.000000", "second 1.000000"]
    );
    let first = (books.org.clone(), invoice.id, 1, resources[0].id.clone());
    let intervals = books.billing.line_intervals(owner, &first, ALL).await.unwrap().items;
    assert_eq!(
        Vec::from_iter(intervals.iter().map(|used| (used.from, used.to))),
        [("2027-01-30T22:00", "2027-01-31T01:00"), ("2027-01-31T01:30", "2027-02-01")]
            .map(|(from, to)| (time(from), time(to)))
    );
    assert_eq!(
        code(books.billing.line_resources(owner, &(books.org.clone(), invoice.id, 0), ALL).await),
        "not_found"
    );
}

#[tokio::test]
async fn only_the_operator_moves_an_org_to_a_country_with_less_tax() {
    let books = Books::without_nodes("2027-01-31T10:00").await;
    let settings = json!({ "seller": { "country": "FI" }, "tax_rates": [{ "country": "FI", "name": "VAT", "percent": "25" }] });
    books.billing.set_settings(&books.operator, request(settings)).await.unwrap();
    books.charge(json!({ "amount": "4" })).await;
    let total = async || {
        books.billing.upcoming_invoice(&books.tenant.owner, &books.org).await.unwrap().total.to_string()
    };
    assert_eq!(total().await, "5.00", "without a country it is taxed as at home");
    let move_to = |country: Option<&str>| {
        books.billing.set_buyer(
            &books.tenant.owner,
            &books.org,
            request(json!({ "buyer": { "country": country } })),
        )
    };
    move_to(Some("FI")).await.unwrap();
    assert_refused(move_to(Some("US")).await, "lower your tax");
    assert_refused(move_to(None).await, "cannot be removed");
    books.terms(json!({ "kind": "invoiced", "country": "US" })).await;
    assert_eq!(total().await, "4.00");
}

#[tokio::test]
async fn while_many_orgs_wait_for_their_invoices_the_mail_of_each_is_put_off() {
    let books = Books::at("2027-01-31T10:00").await;
    books.use_gpu("vm", 1.0).await;
    let store = &books.world.services.store;
    let others = format!(
        "insert into work (queue, subject, leased_by, leased_until)
         select 'closings', gen_random_uuid(), '{}', now() + interval '1 hour' from generate_series(1, 1000)",
        store.replica().uuid()
    );
    books.sql(&others).await.unwrap();
    store.clock().set(ClockSetting::Held { at: time::macros::datetime!(2027-02-01 0:00 UTC) });
    eventually("its invoice", || async { Ok(books.invoices().await.pop()) }).await.unwrap();

    let mut root = PgConnection::connect(&books.world.database.superuser_url()).await.unwrap();
    let put_off = "select queue from work where due_at > now() + interval '1 minute'";
    let put_off: Vec<String> = sqlx::query_scalar(put_off).fetch_all(&mut root).await.unwrap();
    assert!(put_off.contains(&"invoice.issued".to_owned()), "{put_off:?}");
    books
        .sql("delete from work where queue = 'closings'; update work set due_at = now() where due_at > now()")
        .await
        .unwrap();
    books.world.settle().await.unwrap();
    assert!(books.world.mailbox.all().iter().any(|mail| mail.attachment.is_some()));
}
