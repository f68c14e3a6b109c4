//! Which readings are stored.

use std::time::Duration;

use berth_agent_proto::v1::{Reading, Readings, agent_message::Kind};
use berth_fleet::{FleetSettings, samples};
use berth_kernel::Tasks;

use crate::{
    agent::{BareStream, Machine},
    site::{Site, until},
};

fn send(stream: &BareStream, watts: f32) {
    let reading = Reading { device: "GPU-1".to_owned(), power_watts: Some(watts), ..Reading::default() };
    stream.send(Kind::Readings(Readings { readings: vec![reading] }));
}

#[tokio::test]
async fn an_idle_nodes_readings_are_stored_only_when_they_differ_and_only_from_its_newest_stream() {
    let settings = FleetSettings { reading_period: Duration::from_millis(100), ..FleetSettings::default() };
    let site = Site::with(settings).await;
    let replica = site.replica().await;
    let (machine, witness) =
        (Machine::enrolled(&site, &replica, "n1").await, Machine::enrolled(&site, &replica, "n2").await);
    let (mut stream, witness) = (machine.bare_stream(&replica).await, witness.bare_stream(&replica).await);
    // Once the other node's later readings are stored, this node's have had their turn.
    let mut witnessed = 0;
    let mut stored_after = async |stream: &mut BareStream, watts: Option<f32>| {
        if let Some(watts) = watts {
            send(stream, watts);
            stream.report_xid(&format!("after-{watts}"), 31).await;
        }
        witnessed += 100;
        send(&witness, witnessed as f32);
        until("they are stored", async || site.node("n2").await.gpu_watts == Some(witnessed)).await;
        site.node("n1").await.gpu_watts
    };
    assert_eq!(stored_after(&mut stream, Some(70.0)).await, Some(70));
    assert_eq!(stored_after(&mut stream, Some(80.0)).await, Some(70));
    assert_eq!(stored_after(&mut stream, Some(90.0)).await, Some(90));

    let mut newest = machine.bare_stream(&replica).await;
    send(&stream, 500.0);
    assert_eq!(stored_after(&mut newest, None).await, Some(90));
    assert_eq!(stored_after(&mut newest, Some(91.0)).await, Some(91));
}

#[tokio::test]
async fn a_late_report_of_a_superseded_stream_does_not_displace_the_newest() {
    let site = Site::new().await;
    let machine = Machine::enrolled(&site, &site.replica().await, "n1").await;
    let (_, pem) = x509_parser::pem::parse_x509_pem(machine.identity.certificate_pem.as_bytes()).unwrap();
    let tasks = Tasks::start(&site.store).await.unwrap();
    let mut old = site.fleet.open_stream(&pem.contents).await.unwrap();
    let mut newest = site.fleet.open_stream(&pem.contents).await.unwrap();
    for (stream, watts) in [(&mut newest, 70.0), (&mut old, 500.0)] {
        let reading =
            samples::Reading { device: "GPU-1".to_owned(), power_watts: Some(watts), ..Default::default() };
        stream.report_readings(vec![reading]).unwrap();
    }

    site.fleet.start(&tasks);
    until("the newest are stored", async || site.node("n1").await.gpu_watts == Some(70)).await;
}
