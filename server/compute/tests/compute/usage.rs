use berth_kernel::ClockSetting;
use berth_types::rfc3339;
use serde_json::json;
use time::{Duration, macros::datetime};

use crate::shop::*;

#[tokio::test]
async fn a_price_that_rises_at_noon_makes_two_lines() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.run("vm", "h100-1x").await;
    set_price(&world, "3.00", "2027-01-15T12:00:00Z").await.unwrap();
    hours(&world, 4.0).await;
    shop.delete("vm").await.unwrap();
    hours(&world, 1.0).await;

    let usage = shop.usage().await;
    let lines: Vec<_> =
        usage.lines.iter().map(|line| format!("{} at {}", line.amount, line.unit_price)).collect();
    assert_eq!(
        (usage.total.to_string().as_str(), lines),
        ("10.00", vec!["4.00 at 2.00".to_owned(), "6.00 at 3.00".to_owned()])
    );
    assert_eq!(code(set_price(&world, "1.00", "2027-01-15T14:59:59Z").await), "invalid");
}

#[tokio::test]
async fn seconds_are_added_up_before_a_line_is_rounded() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 8).await;
    for name in ["a", "b", "c", "d", "e"] {
        shop.run(name, "h100-1x").await;
    }
    world.advance(Duration::seconds(8)).await.unwrap();

    let usage = shop.usage().await;
    assert_eq!(usage.by_instance[0].amount.to_string(), "0.004444");
    assert_eq!((usage.gpu_seconds, usage.total.to_string().as_str()), (40, "0.02"));
    assert_eq!(usage.hourly_rate.to_string(), "10.00");
}

#[tokio::test]
async fn cost_is_broken_down_by_instance_project_and_day_and_outlives_its_project() {
    let world = world(2).await;
    let shop = Shop::open(&world, "acme", 16).await;
    let brief = shop.new_project("brief").await;
    shop.run("small", "h100-1x").await;
    brief.run("big", "h100-8x").await;
    hours(&world, 15.0).await;
    brief.delete("big").await.unwrap();
    hours(&world, 5.0).await;
    brief.delete_project().await.unwrap();

    let usage = shop.usage().await;
    let shown = |name: &str, amount: berth_types::Amount| format!("{name} {}", amount.decimal().normalize());
    assert_eq!(usage.total.to_string(), "280.00");
    assert_eq!(
        usage.by_instance.iter().map(|row| shown(&row.instance, row.amount)).collect::<Vec<_>>(),
        ["big 240", "small 40"]
    );
    assert_eq!(
        usage.by_project.iter().map(|row| shown(&row.project, row.amount)).collect::<Vec<_>>(),
        ["brief 240", "default 40"]
    );
    let days: Vec<_> = usage.by_day.iter().map(|row| shown(&rfc3339(row.day)[..10], row.amount)).collect();
    assert_eq!(days, ["2027-01-15 252", "2027-01-16 28"]);

    let part =
        request(json!({ "from": "2027-01-15T23:30:00Z", "to": "2027-01-16T03:00:00Z", "project": "brief" }));
    let part = world.services.billing.usage(&shop.tenant.owner, &shop.tenant.at(), &part).await.unwrap();
    assert_eq!(part.total.to_string(), "24.00");
    let revenue = world.services.billing.revenue(&world.operator).await.unwrap();
    assert_eq!(revenue[0].total, usage.total);
}

#[tokio::test]
async fn usage_is_cut_at_month_ends_even_if_nothing_was_running_to_cut_it() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.run("kept", "h100-1x").await;
    shop.run("stopped", "h100-1x").await;
    world.settle().await.unwrap();
    world.services.store.clock().set(ClockSetting::Held { at: datetime!(2027-03-01 01:00 UTC) });
    shop.stop("stopped").await.unwrap();
    world.settle().await.unwrap();

    let mut tx = world.services.store.read_as_system("test").await.unwrap();
    let intervals: i64 =
        sqlx::query_scalar("select count(*) from usage_intervals").fetch_one(tx.conn()).await.unwrap();
    assert_eq!(intervals, 6);
    let months: Vec<_> = shop.usage().await.lines.iter().map(|line| line.gpu_seconds / 2 / 3600).collect();
    assert_eq!(months, [16 * 24 + 14, 28 * 24, 1]);
    assert_sound(&world).await;
}
