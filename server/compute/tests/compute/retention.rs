//! What is dropped with age.

use berth_kernel::{Scope, audit};
use sqlx::{Connection, Executor, PgConnection};

use crate::shop::*;

#[tokio::test]
async fn old_events_lose_their_names_and_a_silent_node_its_old_samples() {
    let world = world(1).await;
    let (acme, store) = (Shop::open(&world, "acme", 8).await, &world.services.store);
    acme.run("old", "h100-1x").await;
    hours(&world, 48.0).await;
    acme.run("new", "h100-1x").await;
    audit::seal_all(store).await.unwrap();
    audit::erase_older(store, std::time::Duration::from_hours(24)).await.unwrap();
    let filter = request(serde_json::json!({ "action": "instance.create" }));
    let events = world
        .services
        .audit
        .events(&acme.tenant.owner, Scope::Org(&acme.tenant.at()), &filter, ALL)
        .await
        .unwrap();
    let names = Vec::from_iter(events.items.iter().map(|event| event.actor_name.as_deref()));
    assert_eq!(names, [None, Some("owner@acme.example")]);
    assert_sound(&world).await;

    world.fleet.set_agent_running("lab-1-h100-001", false).unwrap();
    let mut root = PgConnection::connect(&world.database.superuser_url()).await.unwrap();
    let samples = "delete from gpu_samples; delete from gpu_readings;
        insert into gpu_readings (node_id, readings, read_at, good_until) select id, '[]', now(), now() from nodes;
        insert into gpu_samples (node_id, step_seconds, at, device, pod, readings)
        select id, step, '2027-01-17 10:00Z'::timestamptz - make_interval(days => days), 'gpu', '', days
        from nodes, unnest(array[60, 3600]) step, unnest(array[1, 2, 91]) days";
    root.execute(samples).await.unwrap();
    berth_fleet::samples::forget_abandoned(store).await.unwrap();
    let left =
        sqlx::query_as::<_, (i32, i32)>("select step_seconds, readings from gpu_samples order by 1, 2");
    assert_eq!(left.fetch_all(&mut root).await.unwrap(), [(60, 1), (3600, 1), (3600, 2)]);
}
