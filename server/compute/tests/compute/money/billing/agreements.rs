//! Prices, credit and minimum spend that are one org's own.

use berth_wire::{catalog::ListingQuery, invoices::LineKind};

use super::*;

#[tokio::test]
async fn an_agreed_price_is_in_the_quote_the_order_the_live_spend_and_the_invoice_of_that_org_alone() {
    let books = Books::at("2027-01-31T10:00").await;
    let (other, owner) = (Shop::open(&books.world, "other", 1).await, &books.tenant.owner);
    let agree = |deal| books.billing.create_deal(&books.operator, &books.org, request(deal));
    assert_refused(
        agree(json!({ "percent_off": "10", "starts_at": "2027-01-31T09:00:00Z" })).await,
        "or later",
    );
    assert_refused(agree(json!({ "unit_price": "1" })).await, "what the price is for");
    let own = agree(json!({ "offering": "h100-1x", "unit_price": "1.50" })).await.unwrap();
    agree(json!({ "percent_off": "12.5", "ends_at": "2027-01-31T14:00:00Z" })).await.unwrap();

    let query = ListingQuery { org: Some(books.org.clone()), currency: None };
    let quote = books.services.compute.listing(owner, &"h100-1x".parse().unwrap(), &query).await.unwrap();
    let storage = books.billing.storage_listings(owner, &books.org, ALL).await.unwrap().items[0].unit_price;
    assert_eq!([quote.hourly_price, storage].map(|price| price.unwrap().to_string()), ["1.50", "0.000088"]);
    books.run("vm", "h100-1x").await;
    other.run("vm", "h100-1x").await;
    assert_eq!(
        [books.orders().await[0].unit_price, books.usage().await.hourly_rate].map(|price| price.to_string()),
        ["1.50"; 2]
    );

    hours(&books.world, 2.0).await;
    books.billing.end_deal(&books.operator, &books.org, own.id).await.unwrap();
    hours(&books.world, 4.0).await;
    books.halt("vm").await;
    assert_eq!([books.total().await, other.total().await], ["10.50", "12.00"]);
    books.go_to("2027-02-01").await;
    let invoice = books.invoices().await.into_iter().find(|invoice| invoice.org == "acme").unwrap();
    assert_eq!(figures(&invoice), "usage 3.00, usage 3.50, usage 4.00, total 10.50");
}

#[tokio::test]
async fn those_who_use_an_offering_hear_of_its_new_price() {
    let books = Books::at("2027-01-15T10:00").await;
    books.run("vm", "h100-1x").await;
    set_price(&books.world, "2.40", "2027-02-01T00:00:00Z").await.unwrap();
    let mail = books
        .world
        .mailbox
        .take("owner@acme.example", "The price of h100-1x changes at 2027-02-01")
        .await
        .unwrap();
    assert!(mail.text.contains("USD 2.40 for each gpu-hour"), "{}", mail.text);
}

#[tokio::test]
async fn promotional_credit_is_spent_first_and_only_on_what_was_used_before_it_expired() {
    let books = Books::at("2027-01-29T23:00").await;
    books.tax(json!([{ "name": "VAT", "percent": "10" }])).await;
    books.pay("500").await;
    for (amount, expires_on) in [("30.00", "2027-06-01"), ("25.00", "2027-01-30"), ("100", "2027-07-01")] {
        let credit = request(json!({ "amount": amount, "reason": "Trial", "expires_on": expires_on }));
        books.billing.create_credit(&books.operator, &books.org, credit).await.unwrap();
    }
    books.run("vm", "h100-1x").await;
    books.go_to("2027-02-02").await;
    books.halt("vm").await;
    let january = "usage 98.00, promotional_credit -2.00, promotional_credit -30.00, promotional_credit -66.00, VAT 0.00, total 0.00";
    assert_eq!(figures(&books.latest().await), january);
    assert_eq!(books.account().await.promotional.to_string(), "34.00");
    assert!(books.actions("Trial").await.contains(&"credit.expire".to_owned()));

    books.go_to("2027-03-01").await;
    assert_eq!(
        figures(&books.latest().await),
        "usage 48.00, promotional_credit -34.00, VAT 1.40, total 15.40"
    );
    let account = books.account().await;
    assert_eq!([account.balance, account.promotional].map(|sum| sum.to_string()), ["484.60", "0.00"]);
    assert_sound(&books.world).await;
}

#[tokio::test]
async fn case_13_a_commitment_from_the_31st_has_its_boundaries_on_each_months_last_day() {
    let books = Books::at("2027-01-31T10:00").await;
    let least = request(json!({ "amount": "100", "months": 4 }));
    let least = books.billing.create_commitment(&books.operator, &books.org, least).await.unwrap();
    books.go_to("2027-02-27T20:00").await;
    books.use_gpu("vm", 10.0).await;
    books.go_to("2027-05-10").await;
    books.billing.end_commitment(&books.operator, &books.org, least.id).await.unwrap();
    books.go_to("2027-06-02").await;

    let lines = books.invoices().await.into_iter().flat_map(|invoice| invoice.content.lines);
    let shortfalls = lines
        .filter(|line| line.kind == LineKind::Commitment)
        .map(|line| (line.period_end, line.amount.to_string()));
    let expected = [("2027-02-28", "92.00"), ("2027-03-31", "88.00"), ("2027-04-30", "100.00")];
    assert_eq!(Vec::from_iter(shortfalls), expected.map(|(end, amount)| (time(end), amount.to_owned())));
}
