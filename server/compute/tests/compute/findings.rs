//! Signs of abuse, and what an operator does about them.

use std::time::Duration;

use berth_agent::Resource;
use berth_lab::{OPERATOR_EMAIL, World, WorldSettings, eventually};
use berth_wire::{
    compute::InstanceState,
    findings::{FindingKind, FindingState, SecurityFinding},
};
use serde_json::json;

use crate::{shop::*, yard::Yard};

async fn watchful_world() -> World {
    let mut settings = WorldSettings { nodes: 1, ..WorldSettings::default() };
    let findings = &mut settings.services.compute.findings;
    (findings.period, findings.busy_for, findings.burst_orders) =
        (Duration::from_millis(50), Duration::from_millis(500), 4);
    settings.services.fleet.reading_period = Duration::from_secs(1);
    World::with(settings).await.unwrap()
}

/// All findings, once the latest is in this state.
async fn until(world: &World, state: FindingState) -> Vec<SecurityFinding> {
    let look = || async {
        let all = world.services.compute.findings(&world.operator, &Default::default(), ALL).await?.items;
        Ok(Some(all).filter(|all| all.first().is_some_and(|latest| latest.state == state)))
    };
    eventually("a finding", look).await.unwrap()
}

#[tokio::test]
async fn a_new_orgs_burst_is_flagged_once_and_its_suspension_lasts_until_it_is_undone() {
    let world = watchful_world().await;
    let (compute, operator, old) =
        (&world.services.compute, &world.operator, Shop::open(&world, "old", 1).await);
    hours(&world, 7.0 * 24.0).await;
    let (calm, eager) = (Shop::open(&world, "calm", 1).await, Shop::open(&world, "eager", 1).await);
    // All but the first of each are refused for quota.
    for (shop, orders) in [(&old, 6), (&calm, 3), (&eager, 6)] {
        for number in 0..orders {
            assert_eq!(shop.order(&format!("vm-{number}"), "h100-1x").await.is_ok(), number == 0);
        }
    }
    let [burst] = <[_; 1]>::try_from(until(&world, FindingState::Open).await).unwrap();
    assert_eq!((burst.kind, burst.org.as_deref()), (FindingKind::OrderBurst, Some("eager")));
    assert!(
        world
            .mailbox
            .take(OPERATOR_EMAIL, "burst of orders")
            .await
            .unwrap()
            .text
            .contains(&burst.id.to_string())
    );

    let (org, reason) = (eager.tenant.at(), || request(json!({ "reason": "Mining is against the terms." })));
    eager.until("vm-0", InstanceState::Running).await;
    compute.suspend_org(operator, &org, reason()).await.unwrap();
    eager.until("vm-0", InstanceState::Stopped).await;
    assert_refused(eager.start("vm-0").await, "Mining is against the terms.");
    let shown = compute.standing(&eager.tenant.owner, &org).await.unwrap().suspension;
    assert_eq!(shown.unwrap().reason, "Mining is against the terms.");

    let acknowledge = async || {
        compute.acknowledge_finding(operator, burst.id, request(json!({ "note": "Suspended." }))).await
    };
    assert_eq!(acknowledge().await.unwrap().acknowledged_by.as_deref(), Some(OPERATOR_EMAIL));
    assert_eq!(code(acknowledge().await), "invalid_state");
    minutes(&world, 10).await;
    let [ended] = <[_; 1]>::try_from(until(&world, FindingState::Ended).await).unwrap();
    assert_eq!((ended.id, ended.times, ended.note.as_deref()), (burst.id, 1, Some("Suspended.")));
    assert!(world.mailbox.all().iter().all(|mail| !mail.subject.contains("burst")));

    compute.restore_org(operator, &org, reason()).await.unwrap();
    eager.resume("vm-0").await;
}

#[tokio::test]
async fn a_gpu_that_works_for_no_instance_is_flagged_until_it_stops() {
    let world = watchful_world().await;
    let (yard, pod) = (Yard::nth(&world, 1), "default/miner");
    Shop::open(&world, "acme", 1).await.run("vm", "h100-1x").await;
    assert!(yard.hardware.allocate(pod, &Resource::Gpu, 1));
    yard.hardware.start(pod, "nobody");

    let [busy] = <[_; 1]>::try_from(until(&world, FindingState::Open).await).unwrap();
    assert_eq!((busy.kind, busy.node), (FindingKind::BusyGpu, Some(yard.name.clone())));
    assert!(
        busy.subject.starts_with("GPU-") && busy.detail.contains(pod),
        "{}: {}",
        busy.subject,
        busy.detail
    );
    yard.hardware.release(pod);
    assert_eq!(until(&world, FindingState::Ended).await.len(), 1);
}
