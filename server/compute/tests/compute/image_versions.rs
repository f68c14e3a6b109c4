//! The versions of catalog images, and withdrawing one.

use berth_wire::training::ClusterState;
use serde_json::json;

use crate::shop::*;

#[tokio::test]
async fn a_withdrawn_version_takes_no_orders_and_those_who_run_it_are_told_and_move_on_at_their_next_start() {
    let (world, memory) = watched(3).await;
    let (catalog, operator, ubuntu) = (&world.services.catalog, &world.operator, &"ubuntu".parse().unwrap());
    let (acme, other) = (Shop::open(&world, "acme", 24).await, Shop::open(&world, "other", 8).await);
    let point_at = async |reference| {
        catalog.update_image(operator, ubuntu, request(json!({ "reference": reference }))).await
    };
    let withdraw = async |number| {
        catalog
            .withdraw_image_version(
                operator,
                ubuntu,
                number,
                request(json!({ "reason": "It has a back door." })),
            )
            .await
    };
    acme.run("vm", "h100-1x").await;
    acme.run_cluster(&world, 1, json!({})).await;
    other.run_with(vm(json!({ "image": "registry.invalid/own:1" }))).await;

    withdraw(1).await.unwrap();
    assert_eq!((code(withdraw(1).await), code(withdraw(2).await)), ("invalid_state", "not_found"));
    let mail = world.mailbox.take("owner@acme.example", "is withdrawn").await.unwrap().text;
    assert!(mail.contains("back door") && mail.contains("train, vm"), "{mail}");
    assert_eq!(acme.states(&world).await, "train-0 running, vm running");
    assert_eq!(
        (acme.actions("ubuntu").await, other.actions("ubuntu").await),
        (vec!["image.withdrawn".to_owned()], vec![])
    );
    assert_refused(other.order("new", "h100-1x").await, "back door");
    assert!(catalog.images(operator, ALL).await.unwrap().items.is_empty());
    acme.halt("vm").await;
    assert_refused(acme.start("vm").await, "no other version yet");

    assert_eq!(point_at("ubuntu:24.04.1").await.unwrap().current_version, 2);
    assert_refused(point_at("ubuntu:24.04").await, "version 1, which was withdrawn");
    assert_eq!(memory.given(key(&acme.resume("vm").await)).unwrap().image, "ubuntu:24.04.1");
    let report = acme.trust().await;
    assert_eq!(
        Vec::from_iter(report.instances.iter().map(|one| one.withdrawal_reason.is_some())),
        [true, false]
    );
    assert_refused(acme.resize(json!({ "nodes": 2 })).await, "Stop the cluster and start it");
    world.services.compute.stop_cluster(&acme.tenant.owner, &acme.cluster_path()).await.unwrap();
    acme.until_cluster(&world, ClusterState::Stopped).await;
    acme.start_cluster().await.unwrap();
    acme.until_cluster(&world, ClusterState::Running).await;
    assert_eq!(acme.workload_of(&memory, 0).await.image, "ubuntu:24.04.1");

    catalog.reinstate_image_version(operator, ubuntu, 1).await.unwrap();
    point_at("ubuntu:24.04").await.unwrap();
    let versions = catalog.image_versions(operator, ubuntu, ALL).await.unwrap().items;
    assert_eq!(Vec::from_iter(versions.iter().map(|one| (one.number, one.current))), [(2, false), (1, true)]);
}
