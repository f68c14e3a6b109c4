//! The check before the hand-over. What the members print is made up here, in the form that NCCL's tests have.

use berth_lab::World;
use berth_wire::training::{Cluster, ClusterState::*};
use serde_json::{Value, json};

use crate::shop::*;

async fn set(world: &World, settings: Value) {
    let pool = "lab-1-h100".parse().unwrap();
    world.services.compute.set_cluster_settings(&world.operator, &pool, request(settings)).await.unwrap();
}

fn result(cluster: &Cluster, check: &str) -> String {
    let finding = cluster.health.iter().find(|finding| finding.check.as_str() == check).unwrap();
    format!("{}: {}", finding.result, finding.detail)
}

fn all_reduce(network: &str, gb_per_second: &str) -> String {
    format!(
        "train-0:9:31 [0] NCCL INFO Using network {network}\n# Avg bus bandwidth    : {gb_per_second}\n#\n"
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn tcp_or_too_little_bandwidth_fails_a_cluster_before_it_costs_anything() {
    let (world, memory) = watched(2).await;
    let shop = Shop::open(&world, "acme", 16).await;
    set(&world, json!({ "nccl_image": "example.com/nccl:1", "nccl_floor_gb_per_second": 300 })).await;
    memory.answer_commands(true, &all_reduce("Socket", "410.5"));
    shop.order_cluster(2, json!({})).await.unwrap();
    let failed = shop.until_cluster(&world, Failed).await;
    assert_eq!(
        failed.state_reason.unwrap(),
        "It did not pass its health check. NCCL fell back to TCP, and did not use RDMA."
    );

    memory.answer_commands(true, &all_reduce("IB", "120.25"));
    shop.start_cluster().await.unwrap();
    assert!(
        result(&shop.until_cluster(&world, Failed).await, "nccl")
            .ends_with("and these nodes should reach 300.")
    );
    hours(&world, 1.0).await;
    assert_eq!((shop.total().await, workloads(&world).await), ("0.00".into(), 0));

    memory.answer_commands(true, &all_reduce("IB", "410.5"));
    shop.start_cluster().await.unwrap();
    let running = shop.until_cluster(&world, Running).await;
    assert_eq!(
        result(&running, "nccl"),
        "passed: An all-reduce reached an average bus bandwidth of 410.5 GB/s."
    );
    assert_eq!(
        result(&running, "nodes"),
        "passed: 16 GPUs are present and have no fault. Driver: 580.105.08."
    );
    assert_sound(&world).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_run_is_skipped_and_a_member_with_rdma_must_be_able_to_lock_memory() {
    let (world, memory) = watched(2).await;
    let shop = Shop::open(&world, "acme", 16).await;
    set(&world, json!({ "nccl_image": "example.com/nccl:1", "rdma_resource": "rdma/ib", "rdma_devices": 8 }))
        .await;
    let cluster = shop.run_cluster(&world, 1, json!({})).await;
    let skipped = "skipped: Its nodes are simulated, so nothing runs on them.";
    assert_eq!([result(&cluster, "nccl"), result(&cluster, "locked_memory")], [skipped; 2]);
    assert_eq!(shop.workload_of(&memory, 0).await.contents.member.unwrap().rdma, Some(("rdma/ib".into(), 8)));

    memory.answer_commands(false, "8192");
    shop.resize(json!({ "nodes": 2 })).await.unwrap();
    let same = shop.until_cluster(&world, Running).await;
    assert_eq!((same.nodes, same.runs), (1, 1));
    assert!(
        same.state_reason
            .unwrap()
            .ends_with("train-1 can lock only 8192 KiB of memory, and RDMA needs more.")
    );

    memory.answer_commands(false, "unlimited\n");
    shop.resize(json!({ "nodes": 2 })).await.unwrap();
    assert!(result(&shop.until_cluster(&world, Running).await, "locked_memory").starts_with("passed"));
    assert_eq!(shop.ordered().await[1..], ["grow_cluster 8 failed", "grow_cluster 8 fulfilled"]);
    assert_sound(&world).await;
}
