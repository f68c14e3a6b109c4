//! Commands on a real machine, whose tools are fakes.

use std::{fs, os::unix::fs::symlink};

use berth_agent::real::{RealHardware, Settings};
use berth_agent_proto::{
    receipt::Outcome,
    v1::{Answer, CheckResult, agent_message::Kind},
};

use crate::{
    gateway::*,
    machine::{Machine, serve},
    until,
};

const CHANGES: &[&str] = &["--gpu-reset", "--gpureset", "-pm", "-mig", "-dci", "-dgi", "-cgi", "scrub"];

fn slices(stream: &Stream) -> Vec<Vec<&str>> {
    let gpus = &stream.latest_inventory().gpus;
    gpus.iter().map(|gpu| gpu.slices.iter().map(|slice| slice.uuid.as_str()).collect()).collect()
}

#[tokio::test]
async fn a_wipe_resets_the_free_gpu_and_removes_only_the_scratch_of_pods_that_are_gone() {
    let machine = Machine::with_gpus(2);
    let kubelet = machine.kubelet();
    kubelet.add("trains", "nvidia.com/gpu", &["GPU-a"]);
    kubelet.add("serves", "", &[]);
    let kept = ["scratch/org/trains/data", "scratch/org/serves/data", "outside/keep/data"];
    kept.iter().chain(&["scratch/org/gone/data"]).for_each(|file| machine.write(file, ""));
    for link in ["scratch/org/gone/link", "scratch/org/linked", "scratch/linked"] {
        symlink(machine.path("outside"), machine.path(link)).unwrap();
    }
    let settings = Settings { scratch_dir: Some(machine.path("scratch")), ..machine.settings() };
    let (_gateway, _agent, mut stream) = serve(settings).await;
    assert!(failure(&stream.run(wipe(&[])).await).contains("no file .berth-scratch"));
    assert!(machine.path("scratch/org/gone").exists());

    machine.write("scratch/.berth-scratch", "");
    let answer = stream.run(wipe(&[])).await;
    let [statement] = &stream.statements(&answer)[..] else { panic!("{answer:?}") };
    assert_eq!(
        (statement.device.as_str(), statement.result, statement.simulated),
        ("GPU-b", Outcome::Clean, false)
    );
    assert_eq!(statement.method, ["scratch_wiped", "gpu_reset", "verified_idle"]);
    assert_eq!(
        machine.calls(CHANGES),
        ["-pm 0", "--gpu-reset", "-pm 1"].map(|call| format!("nvidia-smi -i GPU-b {call}"))
    );
    assert!(kept.iter().all(|file| machine.path(file).exists()));
    assert_eq!(fs::read_dir(machine.path("scratch/org")).unwrap().count(), 2);
}

#[tokio::test]
async fn the_scratch_of_a_pod_that_ends_during_a_wipe_goes_before_its_gpu_is_called_clean() {
    let machine = Machine::with_gpus(2);
    let kubelet = machine.kubelet();
    kubelet.add("ends", "nvidia.com/gpu", &["GPU-b"]);
    ["scratch/.berth-scratch", "scratch/org/ends/secret", "tools/GPU-a/slow"]
        .iter()
        .for_each(|file| machine.write(file, ""));
    let (_gateway, _agent, mut stream) =
        serve(Settings { scratch_dir: Some(machine.path("scratch")), ..machine.settings() }).await;
    stream.order("w", wipe(&[]));
    until(|| !machine.calls(&["--gpu-reset"]).is_empty()).await;
    kubelet.clear();
    fs::remove_file(machine.path("tools/GPU-a/slow")).unwrap();
    let answer = stream.answer().await;
    assert_eq!(stream.statements(&answer)[1].result, Outcome::Clean);
    assert!(!machine.path("scratch/org/ends").exists());
}

#[tokio::test]
async fn nothing_is_wiped_while_a_pod_holds_a_device_that_could_be_any() {
    let machine = Machine::with_gpus(2);
    machine.kubelet().add("trains", "nvidia.com/gpu", &["nvidia1"]);
    let (_gateway, _agent, mut stream) = serve(machine.settings()).await;
    assert!(failure(&stream.run(wipe(&[])).await).contains("\"nvidia1\", which could be any device"));
    assert_eq!(machine.calls(CHANGES), [""; 0]);
}

#[tokio::test]
async fn a_driver_that_takes_its_tool_away_has_lost_no_gpu_and_a_display_chip_needs_no_tool() {
    let machine = Machine::with_gpus(1);
    machine.write("sys/bus/pci/devices/0000:01:00.0/vendor", "0x1002");
    machine.write("sys/bus/pci/devices/0000:01:00.0/class", "0x030000");
    machine.kubelet();
    let (_gateway, _agent, mut stream) = serve(machine.settings()).await;
    assert_eq!(failure(&stream.run(VALIDATE).await), "");
    fs::remove_file(machine.path("bin/nvidia-smi")).unwrap();
    assert!(failure(&stream.run(VALIDATE).await).contains("nvidia-smi is not installed"));
    assert_eq!(slices(&stream).len(), 1, "the last inventory still has its GPU");
    assert!(!stream.seen.iter().any(|kind| matches!(kind, Kind::Fault(_))));
}

#[tokio::test]
async fn a_wipe_waits_for_a_kubelet_that_has_just_started() {
    let machine = Machine::with_gpus(1);
    machine.kubelet();
    let settings = Settings { kubelet_warm_up: std::time::Duration::from_secs(3600), ..machine.settings() };
    let (_gateway, _agent, mut stream) = serve(settings).await;
    stream.inventory().await;
    stream.order("w", wipe(&[]));
    for _ in 0..10 {
        stream.next(|kind| matches!(kind, Kind::Heartbeat(_)).then_some(())).await;
    }
    assert_eq!(machine.calls(CHANGES), [""; 0]);
}

#[tokio::test]
async fn a_receipt_states_only_what_was_done() {
    let machine = Machine::with_gpus(3);
    machine.kubelet();
    machine.write("tools/GPU-a/open", "");
    machine.write("tools/GPU-b/used", "9000\n");
    machine.write("tools/GPU-c/more", "<processes><process_info/></processes>");
    let (_gateway, _agent, mut stream) = serve(machine.settings()).await;
    let answer = stream.run(wipe(&[])).await;
    let done: Vec<_> =
        stream.statements(&answer).iter().map(|one| (one.result, one.method.join(" "))).collect();
    assert_eq!(done, ["", "gpu_reset", ""].map(|method| (Outcome::Failed, method.to_owned())));
    assert!(
        ["In use by another", "9000 MiB", "a process"].iter().all(|cause| failure(&answer).contains(cause))
    );
    assert_eq!(fs::read_to_string(machine.path("tools/GPU-a/pm")).unwrap(), "Enabled\n");

    let (_gateway, _agent, mut stream) =
        serve(Settings { scrub_if_reset_refused: true, ..machine.settings() }).await;
    let answer = stream.run(wipe(&["GPU-a", "GPU-c"])).await;
    assert_eq!(stream.statements(&answer)[0].method, ["memory_scrubbed", "verified_idle"]);
    assert_eq!(machine.calls(&["scrub"]), ["helper scrub on GPU-a"]);
}

#[tokio::test]
async fn nothing_is_changed_without_the_kubelet_or_for_a_name_that_the_node_lacks() {
    let machine = Machine::with_gpus(1);
    let (_gateway, _agent, mut stream) = serve(machine.settings()).await;
    for command in [wipe(&[]), RESET, partition(&[])] {
        assert!(failure(&stream.run(command).await).contains("cannot ask the kubelet"));
    }
    machine.kubelet();
    assert!(failure(&stream.run(wipe(&["GPU-a", "--all"])).await).contains("no device"));
    assert_eq!(machine.calls(CHANGES), [""; 0]);
    assert!(failure(&stream.run(partition(&[("3g.40gb -i 1", 0)])).await).contains("no MIG profile"));
    assert!(failure(&stream.run(partition(&[("3g.40gb", 2)])).await).contains("only at [0, 4]"));
    assert_eq!(machine.calls(&["-cgi"]), [""; 0]);
    assert_eq!(fs::read_to_string(machine.path("tools/GPU-a/mig")).unwrap(), "Disabled\n");
}

#[tokio::test]
async fn a_partition_that_fails_midway_shows_what_is_there_and_can_be_tried_again() {
    let machine = Machine::with_gpus(2);
    machine.kubelet();
    machine.write("tools/GPU-b/full", "");
    let (_gateway, _agent, mut stream) = serve(machine.settings()).await;
    let layout = [("3g.40gb", 4), ("2g.20gb", 0)];
    assert!(failure(&stream.run(partition(&layout)).await).contains("Insufficient Resources"));
    assert_eq!(slices(&stream), [vec!["MIG-a-1", "MIG-a-2"], vec![]]);
    fs::remove_file(machine.path("tools/GPU-b/full")).unwrap();
    assert_eq!(failure(&stream.run(partition(&layout)).await), "");
    assert_eq!(slices(&stream), [["MIG-a-1", "MIG-a-2"], ["MIG-b-1", "MIG-b-2"]]);
    assert_eq!(failure(&stream.run(RESET).await), "");
    assert_eq!(slices(&stream)[0], ["MIG-a-3", "MIG-a-4"], "a reset puts the slices back");
    assert_eq!(failure(&stream.run(partition(&[])).await), "");
    assert_eq!(fs::read_to_string(machine.path("tools/GPU-b/mig")).unwrap(), "Disabled\n");
}

#[tokio::test]
async fn a_slice_is_made_again_in_its_place_and_scrubbed_beside_a_busy_neighbour() {
    let machine = Machine::with_gpus(1);
    for (file, content) in [("mig", "Enabled\n"), ("gi-1", "9 0\n"), ("gi-2", "9 4\n"), ("made", "\n\n")] {
        machine.write(&format!("tools/GPU-a/{file}"), content);
    }
    machine.kubelet().add("neighbour", "nvidia.com/mig-3g.40gb", &["MIG-a-1"]);
    let (_gateway, _agent, mut stream) = serve(machine.settings()).await;
    let answer = stream.run(wipe(&["GPU-a", "MIG-a-1", "MIG-a-2"])).await;
    let [statement] = &stream.statements(&answer)[..] else { panic!("{answer:?}") };
    assert_eq!((statement.device.as_str(), statement.successor.as_deref()), ("MIG-a-2", Some("MIG-a-3")));
    assert_eq!(statement.method, ["slice_destroyed", "slice_created", "memory_scrubbed", "verified_idle"]);
    let calls =
        ["-gi 2 -dci", "-gi 2 -dgi", "-cgi 9:4 -C"].map(|call| format!("nvidia-smi mig -i GPU-a {call}"));
    assert_eq!(machine.calls(CHANGES), [&calls[..], &["helper scrub on MIG-a-3".to_owned()]].concat());
    assert_eq!(slices(&stream), [["MIG-a-1", "MIG-a-3"]]);

    machine.write("tools/helperscrub.out", "no CUDA");
    machine.write("tools/helperscrub.code", "1");
    let answer = stream.run(wipe(&[])).await;
    assert_eq!(stream.statements(&answer)[0].result, Outcome::Failed);
}

#[tokio::test]
async fn a_linked_amd_gpu_is_reset_only_when_its_neighbours_are_free() {
    let machine = Machine::with_amd_gpus();
    let kubelet = machine.kubelet();
    kubelet.add("neighbour", "amd.com/gpu", &["0000:c0:00.0"]);
    let (_gateway, _agent, mut stream) = serve(machine.settings()).await;
    assert!(failure(&stream.run(wipe(&[])).await).contains("could hit GPU-00000000000000a0"));
    kubelet.clear();
    assert_eq!(failure(&stream.run(wipe(&["GPU-00000000000000a1"])).await), "");
    assert_eq!(machine.calls(CHANGES), ["rocm-smi --gpureset -d 1"]);
    machine.tool("rvs", "[RESULT] [gst] 1 pass: FALSE", 0);
    machine.write("sys/bus/pci/devices/0000:c1:00.0/ras/umc_err_count", "ue: 2\nce: 0\n");
    let answer = stream.run(VALIDATE).await;
    assert!(
        ["rvs -d 3: ", "2 uncorrectable"].iter().all(|cause| failure(&answer).contains(cause)),
        "{answer:?}"
    );
}

#[tokio::test]
async fn validation_records_whether_the_diagnostics_passed_failed_or_did_not_run() {
    let machine = Machine::with_gpus(2);
    machine.kubelet().add("trains", "nvidia.com/gpu", &["GPU-a"]);
    let (_gateway, _agent, mut stream) = serve(machine.settings()).await;
    let diagnostics = |answer: Answer| {
        let result = answer.checks.iter().find(|check| check.name == "dcgmi diag -r 2").unwrap().result();
        assert_eq!(failure(&answer).is_empty(), result != CheckResult::Failed, "{answer:?}");
        result
    };
    assert_eq!(diagnostics(stream.run(VALIDATE).await), CheckResult::Skipped);
    for (prints, code, expected) in [
        ("| memory | Pass |", 0, CheckResult::Passed),
        ("| memory | Pass |\n| pcie | Fail - GPU: 1 |", 0, CheckResult::Failed),
        ("| memory | Skip |", 0, CheckResult::Skipped),
        ("Error: Unable to connect to host engine.", 255, CheckResult::Skipped),
        ("Error: the diagnostic crashed", 226, CheckResult::Failed),
    ] {
        machine.tool("dcgmi", prints, code);
        assert_eq!(diagnostics(stream.run(VALIDATE).await), expected, "{prints}");
    }
    assert_eq!(machine.calls(&["diag"])[0], "dcgmi diag -r 2 -i 1");
}

#[tokio::test]
async fn a_reboot_is_asked_for_once_and_succeeds_when_the_boot_id_has_changed() {
    let machine = Machine::bare();
    let (mut gateway, agent, mut stream) = serve(machine.settings()).await;
    assert_eq!(failure(&stream.run(REBOOT).await), "reboot is not installed");
    machine.tool("systemctl", "", 0);
    stream.order("r", REBOOT);
    until(|| !machine.calls(&["reboot"]).is_empty()).await;
    agent.stop().await;
    machine.write("proc/sys/kernel/random/boot_id", "second-boot\n");
    let (_agent, mut stream) =
        gateway.serve(RealHardware::new(machine.settings(), Some(gateway.state.path()))).await;
    stream.order("r", REBOOT);
    assert_eq!(failure(&stream.answer().await), "");
    assert_eq!(machine.calls(&["reboot"]), ["systemctl reboot"]);
}
