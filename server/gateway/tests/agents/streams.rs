//! Which stream counts, when one ends, and what it may carry.

use berth_agent_proto::v1::{Gpu, Holder, Holders, Inventory, agent_message::Kind};
use tonic::Code;

use crate::{
    agent::{Machine, xid_fault},
    site::Site,
};

#[tokio::test]
async fn only_the_newest_stream_of_a_node_counts() {
    let site = Site::new().await;
    let (one, other) = (site.replica().await, site.replica().await);
    let machine = Machine::enrolled(&site, &one, "n1").await;
    let (mut idle, mut talking) = (machine.bare_stream(&one).await, machine.bare_stream(&one).await);
    let mut newest = machine.bare_stream(&other).await;

    talking.send(xid_fault("late", 79));
    assert_eq!(talking.next().await.unwrap_err().code(), Code::Aborted);
    assert_eq!(idle.next().await.unwrap_err().code(), Code::Aborted);
    newest.report_xid("current", 31).await;
    assert_eq!(site.events("n1", "node.fault").await.len(), 1);
}

#[tokio::test]
async fn shutting_down_ends_open_streams() {
    let site = Site::new().await;
    let replica = site.replica().await;
    let mut stream = Machine::enrolled(&site, &replica, "n1").await.bare_stream(&replica).await;
    replica.stop().await;
    assert_eq!(stream.next().await.unwrap(), None);
}

#[tokio::test]
async fn the_same_inventory_again_is_no_event_and_its_text_is_mended() {
    let site = Site::new().await;
    let replica = site.replica().await;
    let machine = Machine::enrolled(&site, &replica, "n1").await;
    let driver_version = Some(format!("580\0{}", "9".repeat(500)));
    let inventory = Inventory { driver_version, ..machine.hardware.inventory() };
    let mut stream = machine.bare_stream(&replica).await;
    stream.send(Kind::Inventory(inventory.clone()));
    stream.send(Kind::Inventory(inventory));
    stream.report_xid("last", 31).await;

    assert_eq!(site.events("n1", "node.inventory").await.len(), 1);
    assert_eq!(site.node("n1").await.stack.driver, Some(format!("580\u{fffd}{}", "9".repeat(96))));
}

#[tokio::test]
async fn a_new_stream_is_believed_where_it_differs_from_the_last() {
    let site = Site::new().await;
    let replica = site.replica().await;
    let machine = Machine::enrolled(&site, &replica, "n1").await;
    let mut faults = 0..;
    let mut connect = async |driver: &str, pods: &[&str]| {
        let mut stream = machine.bare_stream(&replica).await;
        let driver_version = Some(driver.to_owned());
        stream.send(Kind::Inventory(Inventory { driver_version, ..machine.hardware.inventory() }));
        let holder = |pod: &&str| Holder { pod: (*pod).to_owned(), devices: vec!["GPU-1".to_owned()] };
        stream.send(Kind::Holders(Holders { holders: pods.iter().map(holder).collect() }));
        stream.report_xid(&faults.next().unwrap().to_string(), 31).await;
        let held = sqlx::query_scalar::<_, String>("select pod from holdings where not ended order by 1");
        (site.node("n1").await.stack.driver.unwrap(), held.fetch_all(&site.sql).await.unwrap().join(" "))
    };
    for (driver, pods) in [("570", &["a/b"][..]), ("570", &["a/b"]), ("580", &["a/b", "a/c"]), ("570", &[])] {
        assert_eq!(connect(driver, pods).await, (driver.to_owned(), pods.join(" ")));
    }
}

#[tokio::test]
async fn a_report_beyond_the_limits_ends_the_stream_with_the_reason() {
    let site = Site::new().await;
    let replica = site.replica().await;
    let machine = Machine::enrolled(&site, &replica, "n1").await;
    let gpu = machine.hardware.inventory().gpus.remove(0);
    let listing = |gpus| Kind::Inventory(Inventory { gpus, ..Inventory::default() });

    for (report, reason) in [
        (listing(vec![gpu.clone(); 65]), "gpus: Report at most 64"),
        (listing(vec![gpu.clone(); 2]), "only once"),
        (listing(vec![Gpu { uuid: "GPU\0".to_owned(), ..gpu.clone() }]), "gpus.uuid"),
        (listing(vec![Gpu { memory_mib: Some(-1), ..gpu.clone() }]), "gpus.memory_mib"),
        (listing(vec![Gpu { vendor: 99, ..gpu.clone() }]), "gpus.vendor"),
        (listing(vec![Gpu { model: "x".repeat(600_000), ..gpu.clone() }]), "too large"),
        (xid_fault(&"x".repeat(101), 31), "fault.id"),
        (xid_fault("negative", -1), "fault.xid"),
    ] {
        let mut stream = machine.bare_stream(&replica).await;
        stream.send(report);
        let refusal = stream.next().await.unwrap_err();
        assert!(refusal.message().contains(reason), "{refusal}");
    }
    assert!(site.node("n1").await.gpus.is_empty());
}
