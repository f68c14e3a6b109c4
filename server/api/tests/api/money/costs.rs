//! Costs, labels and finance over HTTP.

use crate::{routes::*, server::*};

#[rustfmt::skip]
pub const ROUTES: &[(&str, OpenTo, &str)] = &[
    ("GET O/costs", ACCOUNT, ""),
    ("GET O/invoices/{invoice}/csv", ACCOUNT, ""),
    ("GET O/invoices/{invoice}/focus", ACCOUNT, ""),
    ("GET O/invoices/{invoice}/pdf", ACCOUNT, ""),
    ("PUT P/instances/{instance}/labels", MEMBERS, r#"{"labels": {"team": "vision"}}"#),
    ("GET /v1/admin/finance/gpus", OFFICE, ""),
    ("GET /v1/admin/finance/journal", OFFICE, ""),
    ("GET /v1/admin/finance/receivables", OFFICE, ""),
    ("GET /v1/admin/finance/revenue", OFFICE, ""),
];

#[tokio::test]
async fn labels_divide_costs_and_the_invoice_downloads_under_its_number() {
    let server = Server::start().await;
    let (owner, labels) = (&server.owner, format!("{INSTANCES}/vm/labels"));
    owner.post(INSTANCES, order("vm")).await.expect(201);
    owner.put(&labels, json!({ "labels": { "Team": "a" } })).await.expect(422);
    owner.with_header("If-Match", "\"99\"").put(&labels, json!({ "labels": {} })).await.expect(412);
    assert_eq!(
        owner.put(&labels, json!({ "labels": { "team": "R&D=1" } })).await.expect(200)["labels"]["team"],
        "R&D=1"
    );
    server.world.advance(time::Duration::days(17)).await.unwrap();

    let costs = owner
        .get(&format!("{ORG}/costs?through=2027-01-15&by=label&key=team&label=team%3DR%26D%3D1"))
        .await
        .expect(200);
    assert_eq!(
        (&costs["groups"][0]["name"], &costs["total"]["amount"]),
        (&json!("R&D=1"), &json!("28.000000"))
    );
    owner.get(&format!("{ORG}/costs?from=yesterday")).await.expect_invalid("from");

    let invoice = owner.get(&format!("{ORG}/invoices")).await.each("id").remove(0);
    for (route, kind, name) in [
        ("pdf", "application/pdf", "INV-000001.pdf"),
        ("csv", "text/csv; charset=utf-8", "INV-000001.csv"),
        ("focus", "text/csv; charset=utf-8", "INV-000001-focus.csv"),
    ] {
        let file =
            owner.get(&format!("{ORG}/invoices/{}/{route}", invoice.as_str().unwrap())).await.expect(200);
        assert_eq!(
            (file.header("content-type"), file.header("content-disposition")),
            (kind, &*format!("attachment; filename=\"{name}\""))
        );
    }
}
