//! Commands, from the request to the answer.

use berth_agent::{Action, Resource};
use berth_agent_proto::{
    receipt::{self, Statement},
    v1::{
        Answer, Failure, Holder, Holders, Receipt, Success, agent_message, answer::Outcome, server_message,
    },
};
use berth_fleet::{
    CleaningDone, cleaning,
    commands::{self, CommandKind},
    nodes::NodeKey,
};
use berth_kernel::Exempt;
use berth_types::CommandId;
use berth_wire::fleet::HoldKind::{CleaningFailed, Silent};
use rcgen::{KeyPair, SigningKey};

use crate::{
    agent::Machine,
    silence::{was_ever_silent, with_witness},
    site::{Site, ctx, until},
};

const POD: &str = "space/pod";

async fn request(site: &Site, node: &str, command: CommandId) -> CommandId {
    let mut tx = site.store.write_as_system("test").await.unwrap();
    let node = NodeKey::find(&mut tx, &node.parse().unwrap()).await.unwrap();
    cleaning::request(&mut tx, &node, command, POD).await.unwrap();
    tx.commit(Exempt::NoChange, command).await.unwrap()
}

async fn request_anew(site: &Site, node: &str) -> CommandId {
    request(site, node, CommandId::generate()).await
}

async fn is_done(site: &Site, command: CommandId) -> bool {
    commands::outcome(&mut site.store.read_as_system("test").await.unwrap(), command).await.unwrap()
        == Some(Ok(()))
}

async fn until_done(site: &Site, command: CommandId) {
    until("the cleaning is done", async || is_done(site, command).await).await;
}

fn answer(command: CommandId, attempt: i32, outcome: Outcome) -> agent_message::Kind {
    agent_message::Kind::Answer(Answer {
        command_id: command.to_string(),
        attempt,
        outcome: Some(outcome),
        ..Answer::default()
    })
}

#[tokio::test]
async fn a_request_on_one_replica_is_signalled_to_the_one_with_the_stream_and_done_once() {
    let (site, replica) = Site::signalling_only().await;
    let (machine, _agent) = Machine::on_sale(&site, &replica, "n1").await;

    let command = request_anew(&site, "n1").await;
    until_done(&site, command).await;
    request(&site, "n1", command).await;
    assert!(is_done(&site, command).await);
    assert_eq!(
        site.published::<CleaningDone>().await.iter().map(|done| done.command).collect::<Vec<_>>(),
        [command]
    );
    assert_eq!(machine.hardware.history(), [Action::Validate, Action::Wipe]);
}

#[tokio::test]
async fn a_command_is_sent_until_it_is_answered_also_on_a_new_stream_to_another_replica() {
    let site = Site::quick_to_silence().await;
    let (one, other) = (site.replica().await, site.replica().await);
    let machine = Machine::enrolled(&site, &one, "n1").await;
    let mut stream = machine.bare_stream(&one).await;
    let command = request_anew(&site, "n1").await;
    for _ in 0..2 {
        let sent = stream.next().await.unwrap();
        assert!(matches!(sent, Some(server_message::Kind::Command(sent)) if sent.id == command.to_string()));
    }
    drop(stream);
    assert!(!is_done(&site, command).await);

    let _agent = machine.run(&other);
    until_done(&site, command).await;
}

#[tokio::test]
async fn case_31_a_failure_with_nul_holds_the_node_and_releasing_the_hold_cleans_again() {
    let (site, replica) = Site::signalling_only().await;
    let (machine, _agent) = Machine::on_sale(&site, &replica, "n1").await;
    machine.hardware.fail(Action::Wipe, Some("reset\0failed"));
    let command = request_anew(&site, "n1").await;

    let node = site.until_holds("n1", &[CleaningFailed]).await;
    let reason = &node.holds[0].reason;
    assert!(reason.starts_with("Cleaning failed: ") && reason.contains("reset\u{fffd}failed"), "{reason}");
    assert!(!is_done(&site, command).await);
    assert!(site.published::<CleaningDone>().await.is_empty());

    machine.hardware.fail(Action::Wipe, None);
    site.fleet.release_hold(&ctx(), &node.id.into(), node.holds[0].id).await.unwrap();
    until_done(&site, command).await;
    assert_eq!(site.holds("n1").await, []);
}

#[tokio::test]
async fn an_answer_counts_only_from_the_node_that_was_asked_and_for_the_present_attempt() {
    let site = Site::new().await;
    let replica = site.replica().await;
    let mut asked = Machine::enrolled(&site, &replica, "n1").await.bare_stream(&replica).await;
    let mut neighbour = Machine::enrolled(&site, &replica, "n2").await.bare_stream(&replica).await;
    let command = request_anew(&site, "n1").await;
    neighbour.send(answer(command, 1, Outcome::Success(Success {})));
    neighbour.report_xid("first", 31).await;
    assert!(!is_done(&site, command).await);

    let failure = answer(command, 1, Outcome::Failure(Failure { text: "busy".to_owned() }));
    asked.send(failure.clone());
    asked.report_xid("first", 31).await;
    let node = site.node("n1").await;
    let hold = node.holds.iter().find(|hold| hold.kind == CleaningFailed).unwrap();
    site.fleet.release_hold(&ctx(), &node.id.into(), hold.id).await.unwrap();

    asked.send(failure);
    asked.send(answer(command, 2, Outcome::Success(Success {})));
    until_done(&site, command).await;
    assert!(!site.holds("n1").await.contains(&CleaningFailed));
}

#[tokio::test]
async fn a_wipe_waits_until_the_kubelet_has_let_go_and_takes_only_the_pods_devices() {
    let (site, replica) = Site::signalling_only().await;
    let (Machine { hardware, .. }, _agent) = Machine::on_sale(&site, &replica, "n1").await;
    assert!(
        hardware.allocate("space/neighbour", &Resource::Gpu, 1) && hardware.allocate(POD, &Resource::Gpu, 2)
    );
    let held = async || {
        sqlx::query_scalar!("select count(*) from holdings").fetch_one(&site.sql).await.unwrap() == Some(3)
    };
    until("the holders are known", held).await;
    let command = request_anew(&site, "n1").await;
    hardware.recorded(&hardware.inject_xid(0, 31).unwrap()).await;
    assert_eq!(hardware.history(), [Action::Validate]);

    hardware.release(POD);
    until_done(&site, command).await;
    let node = site.node("n1").await;
    let receipts =
        site.fleet.node_receipts(&ctx(), &node.id.into(), &Default::default()).await.unwrap().items;
    let mut cleaned: Vec<_> =
        receipts.iter().map(|receipt| node.gpus.iter().position(|gpu| gpu.uuid == receipt.device)).collect();
    cleaned.sort();
    assert_eq!(cleaned, [Some(1), Some(2)]);
}

#[tokio::test]
async fn success_is_not_believed_without_a_fresh_receipt_that_this_node_has_signed() {
    let site = Site::new().await;
    let replica = site.replica().await;
    let (machine, neighbour) =
        (Machine::enrolled(&site, &replica, "n1").await, Machine::enrolled(&site, &replica, "n2").await);
    let (mut stream, inventory) = (machine.bare_stream(&replica).await, machine.hardware.inventory());
    let device = inventory.gpus[0].uuid.clone();
    stream.send(agent_message::Kind::Inventory(inventory));
    let signed = |by: &Machine, nonce: &str, result| {
        let (kind, nonce, device, method) =
            (receipt::KIND.into(), nonce.into(), device.clone(), vec!["gpu_reset".into()]);
        let statement = Statement {
            kind,
            nonce,
            device,
            successor: None,
            model: "H100".into(),
            method,
            result,
            simulated: true,
            finished_at: String::new(),
        };
        let statement = serde_json::to_string(&statement).unwrap();
        Receipt {
            signature: KeyPair::from_pem(&by.identity.key_pem).unwrap().sign(statement.as_bytes()).unwrap(),
            statement,
        }
    };
    let good = signed(&machine, "good", receipt::Outcome::Clean);
    for (what, receipts, believed) in [
        ("none", vec![], false),
        ("another node's", vec![signed(&neighbour, "other", receipt::Outcome::Clean)], false),
        ("a failed one", vec![signed(&machine, "failed", receipt::Outcome::Failed)], false),
        (
            "an edited one",
            vec![Receipt { statement: good.statement.replace("H100", "H200"), ..good.clone() }],
            false,
        ),
        ("a good one", vec![good.clone()], true),
        ("the same again", vec![good.clone()], false),
    ] {
        for holders in [vec![Holder { pod: POD.into(), devices: vec![device.clone()] }], vec![]] {
            stream.send(agent_message::Kind::Holders(Holders { holders }));
        }
        let command = request_anew(&site, "n1").await;
        let (command_id, outcome) = (command.to_string(), Some(Outcome::Success(Success {})));
        stream.send(agent_message::Kind::Answer(Answer {
            wants_reboot: false,
            command_id,
            attempt: 1,
            outcome,
            receipts,
            checks: vec![],
        }));
        stream.report_xid(&command.to_string(), 31).await;
        assert_eq!(is_done(&site, command).await, believed, "{what}");
    }
    assert!(site.holds("n1").await.contains(&CleaningFailed));
}

#[tokio::test]
async fn a_slow_command_runs_once_through_a_restart_of_the_server_while_the_heartbeat_goes_on() {
    let site = Site::quick_to_silence().await;
    let replica = site.replica().await;
    let (machine, witness) = with_witness(&site, &replica).await;
    let _agent = machine.run(&replica);
    machine.hardware.reboot_takes(std::time::Duration::from_secs(3600));
    let mut tx = site.store.write_as_system("test").await.unwrap();
    let node = NodeKey::find(&mut tx, &"n1".parse().unwrap()).await.unwrap();
    commands::request(&mut tx, &node, CommandKind::Reboot, &[]).await.unwrap();
    tx.commit_recorded(()).await.unwrap();
    let reboots =
        || machine.hardware.history().into_iter().filter(|action| *action == Action::Reboot).count();
    until("the reboot begins", async || reboots() > 0).await;

    let address = replica.address.clone();
    replica.stop().await;
    drop(witness);
    let replica = site.replica_at(&address).await;
    site.until_holds("witness", &[Silent]).await;
    // The first wait covers the time that every agent gets after a restart, and this one the heartbeats.
    drop(Machine::enrolled(&site, &replica, "late").await.bare_stream(&replica).await);
    until("the late witness is silent", async || site.holds("late").await.contains(&Silent)).await;
    assert_eq!(reboots(), 1);
    assert!(!was_ever_silent(&site, "n1").await);
}
