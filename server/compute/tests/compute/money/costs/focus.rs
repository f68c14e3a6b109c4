//! FOCUS exports, and the agreement of every view of one month.

use std::{fs, process::Command};

use berth_lab::{ScratchDir, find_program, or_skip};
use berth_wire::invoices::LineKind;
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{RngSeed, TestRunner},
};
use time::Duration;

use super::*;

/// What FOCUS makes conditional, and Berth has.
const FEATURES: &str = "ACCOUNT_NAMING_SUPPORTED,BILLING_BASED_ON_PROVISIONED_RESOURCES_SUPPORTED,\
    MULTIPLE_PRICING_CATEGORIES_SUPPORTED,NEGOTIATED_PRICING_SUPPORTED,PUBLIC_PRICE_LIST_SUPPORTED,REGION_SUPPORTED,\
    RESOURCE_TYPE_ASSIGNMENT_SUPPORTED,SUB_ACCOUNT_SUPPORTED,TAGGING_SUPPORTED,UNIT_PRICING_SUPPORTED,USAGE_MEASUREMENT_SUPPORTED";

/// Of every instance called `vm`.
pub(super) async fn record_outage(world: &World, from: &str, to: &str) {
    let columns = "org_id, project_id, instance_id, cause, counts_against_sla, started_at, ended_at";
    let values = format!("org_id, project_id, id, 'incident', true, '{from}', '{to}'");
    sql(world, format!("insert into downtime ({columns}) select {values} from instances where name = 'vm'"))
        .await;
}

impl Shop {
    async fn focus(&self, invoice: &Invoice) -> Vec<u8> {
        let export = bytes(
            self.services.compute.invoice_focus(&self.tenant.owner, &self.tenant.at(), invoice.id).await,
        )
        .await;
        assert_eq!(
            sum(&rows(&export), "BilledCost"),
            invoice.content.total,
            "{}",
            String::from_utf8_lossy(&export)
        );
        export
    }
}

/// The ids of the rules that fail.
fn violations(export: &[u8]) -> Option<Vec<String>> {
    let (program, dir) = (or_skip(find_program("focus-validator"))?, ScratchDir::new().unwrap());
    let file = dir.path().join("focus.csv");
    fs::write(&file, export).unwrap();
    let flags = [
        "--validate-version",
        "1.2",
        "--block-download",
        "--applicability-criteria",
        FEATURES,
        "--data-file",
    ];
    let output = Command::new(program).args(flags).arg(&file).output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.success() && report.contains("BilledCost-C-003-M: PASS"),
        "{report}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let failed = report.lines().filter_map(|line| line.split_once(": FAIL")?.0.split(' ').next_back());
    Some(failed.map(str::to_owned).collect())
}

#[tokio::test]
async fn every_kind_of_line_is_valid_focus_and_late_usage_changes_no_total() {
    let world = world(1).await;
    set_up_seller(&world).await;
    let (shop, billing, operator) =
        (Shop::open(&world, "acme", 8).await, &world.services.billing, &world.operator);
    let org = shop.tenant.at();
    billing
        .create_deal(operator, &org, request(json!({ "offering": "h100-1x", "percent_off": "12.5" })))
        .await
        .unwrap();
    let credit = json!({ "amount": "5.00", "reason": "Welcome", "expires_on": "2027-06-01" });
    billing.create_credit(operator, &org, request(credit)).await.unwrap();
    billing
        .create_commitment(operator, &org, request(json!({ "amount": "900.00", "months": 1 })))
        .await
        .unwrap();
    let charge = json!({ "description": "Support, \"gold\"", "amount": "50.00" });
    billing.create_charge(operator, &org, request(charge)).await.unwrap();
    shop.make_volume("disk", 33).await;
    shop.run("cpu", "cpu-4x").await;
    shop.run_with(vm(json!({ "labels": { "team": "a, \"b\"" } }))).await;
    world.advance(Duration::seconds(200_003)).await.unwrap();
    shop.halt("vm").await;
    let reserved = json!({
        "name": "block", "offering": "h100-1x", "count": 1, "payment": "up_front",
        "starts_at": "2027-01-17T18:00:00Z", "ends_at": "2027-01-18T18:00:00Z",
    });
    let (compute, owner) = (&world.services.compute, &shop.tenant.owner);
    let block = compute.create_reservation(owner, &org, request(reserved)).await.unwrap().id.into();
    hours(&world, 2.0).await;
    compute.cancel_reservation(owner, &org, &block, request(json!({ "accept_fee": "18" }))).await.unwrap();
    record_outage(&world, "2027-01-15 12:00Z", "2027-01-15 13:00Z").await;
    close_month(&world).await;
    let january = shop.newest_invoice().await;

    let before = rows(&shop.focus(&january).await);
    let first = before.iter().find(|row| row["ResourceName"] == "vm").unwrap();
    assert_eq!(
        ["ChargePeriodEnd", "PricingQuantity", "BilledCost", "ListUnitPrice", "RegionId", "Tags"]
            .map(|column| &*first[column]),
        [
            "2027-01-16T00:00:00Z",
            "14.000000000",
            "24.500000",
            "2.000000",
            "lab-1",
            r#"{"berth/ordered-by":"owner@acme.example","team":"a, \"b\""}"#
        ]
    );

    sql(
        &world,
        "update usage_intervals set ended_at = ended_at + interval '2 hours' where resource_name = 'vm'"
            .to_owned(),
    )
    .await;
    close_month(&world).await;
    let february = shop.newest_invoice().await;
    let note = billing
        .create_credit_note(
            operator,
            &org,
            january.id,
            request(json!({ "amount": "7.00", "reason": "Goodwill" })),
        )
        .await
        .unwrap();
    let exports = [shop.focus(&january).await, shop.focus(&february).await, shop.focus(&note).await];
    let [after, next, _] = exports.each_ref().map(|export| rows(export));
    let taken_out = after.iter().filter(|row| row["ChargeDescription"].starts_with("Records that changed"));
    let corrections =
        next.iter().filter(|row| row["ChargeClass"] == "Correction" && row["ChargeCategory"] == "Usage");
    assert_eq!(
        (sum(taken_out, "BilledCost").rounded(1), sum(corrections, "BilledCost")),
        (amount("-3.5"), amount("3.5"))
    );

    let kinds = [&january, &february, &note]
        .into_iter()
        .flat_map(|invoice| &invoice.content.lines)
        .map(|line| line.kind);
    assert_eq!(std::collections::BTreeSet::from_iter(kinds).len(), LineKind::ALL.len());
    // One file, since the validator takes seconds to start.
    let body = |export: &[u8]| export.splitn(2, |&byte| byte == b'\n').last().unwrap().to_vec();
    let all = [exports[0].clone(), body(&exports[1]), body(&exports[2])].concat();
    let Some(failed) = tokio::task::spawn_blocking(move || violations(&all)).await.unwrap() else { return };
    // It wants the id null, and is one side of an "or" whose other side, and whole, pass.
    assert_eq!(failed, ["InvoiceId-C-004-C"]);
}

#[tokio::test]
async fn live_usage_the_explorer_the_invoice_and_its_exports_agree() {
    let world = world(0).await;
    set_up_seller(&world).await;
    let (billing, operator) = (&world.services.billing, &world.operator);
    let mut runner =
        TestRunner::new(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() });
    // A discount in hundredths of a percent, and intervals: product, quantity, start and length.
    let month = (1..9000i64, prop::collection::vec((0..3usize, 1..9, 0..900_000, 1..400_000), 1..25));
    let mut shops = Vec::new();
    for case in 0..8 {
        let (shop, (discount, intervals)) = (
            Shop::open(&world, &format!("org-{case}"), 8).await,
            month.new_tree(&mut runner).unwrap().current(),
        );
        let from = world.services.store.clock().now() + Duration::seconds(discount * 100);
        let deal = json!({ "percent_off": format!("{}.{:02}", discount / 100, discount % 100), "starts_at": berth_types::rfc3339(from) });
        billing.create_deal(operator, &shop.tenant.at(), request(deal)).await.unwrap();
        for (product, quantity, start, length) in intervals {
            let product = ["h100-1x", "cpu-4x", "standard"][product];
            let insert = format!(
                "insert into usage_intervals (org_id, project_id, resource_id, resource_name, product_id, purchase, quantity, started_at, ended_at)
                 select org_id, p.id, gen_random_uuid(), 'used', sold.id, 'on_demand', {quantity}, at, at + interval '{length} s'
                 from projects p, (select id, name from offerings union select id, name from storage_classes) sold,
                      (select timestamptz '2027-01-15 10:00Z' + interval '{start} s') start (at)
                 where org_id = '{}' and sold.name = '{product}'",
                shop.tenant.org.id.uuid()
            );
            sql(&world, insert).await;
        }
        shops.push(shop);
    }
    hours(&world, 16.0 * 24.0).await;
    let mut live = Vec::new();
    for shop in &shops {
        live.push((
            shop.usage().await,
            shop.explore(json!({ "by": "offering" })).await.unwrap().total.amount,
        ));
    }
    close_month(&world).await;

    for (shop, (usage, explored)) in shops.iter().zip(live) {
        let invoice = shop.newest_invoice().await;
        let csv =
            rows(&bytes(billing.invoice_csv(&shop.tenant.owner, &shop.tenant.at(), invoice.id).await).await);
        assert_eq!((usage.total, sum(&csv, "amount")), (invoice.content.subtotal, invoice.content.total));
        let focus = rows(&shop.focus(&invoice).await);
        let (used, rest): (Vec<_>, Vec<_>) = focus.iter().partition(|row| row["ChargeCategory"] == "Usage");
        let near = |a: Amount, b: Amount, within: Amount| (a - b).max(b - a) <= within;
        assert!(near(
            sum(used.iter().copied(), "BilledCost"),
            explored,
            amount("0.000001").times(used.len() as i32)
        ));
        for row in rest.into_iter().filter(|row| row["ChargeCategory"] != "Tax") {
            assert!(
                row["ChargeDescription"].starts_with("Rounding")
                    && near(amount(&row["BilledCost"]), amount("0"), amount("0.0051")),
                "{row:?}"
            );
        }
    }
}

#[tokio::test]
async fn an_export_of_more_resources_than_are_read_at_once_has_each_day_of_each_once() {
    let world = world(0).await;
    set_up_seller(&world).await;
    let shop = Shop::open(&world, "acme", 8).await;
    let insert = "insert into usage_intervals (org_id, project_id, resource_id, resource_name, product_id, purchase, quantity, started_at, ended_at)
        select org_id, p.id, gen_random_uuid(), 'vm-' || n, o.id, 'on_demand', 1, '2027-01-20 23:00Z', '2027-01-21 01:00Z'
        from projects p, offerings o, generate_series(1, 450) n where o.name = 'h100-1x'";
    sql(&world, insert.to_owned()).await;
    close_month(&world).await;

    let rows = rows(&shop.focus(&shop.newest_invoice().await).await);
    let rows = Vec::from_iter(rows.iter().filter(|row| row["ChargeCategory"] != "Tax"));
    let days = rows.iter().map(|row| (&row["ResourceName"], &row["ChargePeriodStart"]));
    assert_eq!((rows.len(), std::collections::BTreeSet::from_iter(days).len()), (900, 900));
    assert!(rows.iter().all(|row| row["BilledCost"] == "2.000000"));
}
