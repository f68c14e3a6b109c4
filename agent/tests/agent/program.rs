//! The `berth-agent` program itself.

use std::{fs, process::Output};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    gateway::Gateway,
    machine::{Machine, fake},
};

/// It can find nothing but `machine`.
fn agent(machine: &Machine, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_berth-agent"));
    command.env_clear().current_dir(machine.path("")).args(arguments.split(' ')).kill_on_drop(true);
    for (variable, path) in [
        ("BERTH_AGENT_STATE_DIR", "state"),
        ("BERTH_AGENT_HOST_ROOT", ""),
        ("BERTH_AGENT_KUBELET_SOCKET", "kubelet.sock"),
        ("PATH", "bin"),
        ("LD_LIBRARY_PATH", "lib"),
    ] {
        command.env(variable, machine.path(path));
    }
    command
}

async fn inspect(machine: &Machine, arguments: &str) -> Value {
    let output = agent(machine, format!("inspect {arguments}").trim()).output().await.unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

fn said(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

#[tokio::test]
async fn inspect_reads_a_machine_without_gpus() {
    let machine = Machine::bare();
    let port = "sys/class/infiniband/mlx5_0/ports/1";
    for (path, content) in [
        ("proc/cpuinfo", "processor\t: 0\nmodel name\t: A  CPU\n\nprocessor\t: 1\nmodel name\t: A  CPU\n"),
        ("proc/meminfo", "MemTotal:        2097152 kB\n"),
        ("proc/sys/kernel/osrelease", "6.8.0\n"),
        ("sys/class/dmi/id/product_serial", "To Be Filled By O.E.M.\n"),
        ("sys/class/dmi/id/chassis_serial", "S123\n"),
        ("sys/block/loop0/size", "2048\n"),
        ("sys/block/nvme0n1/size", "2048000\n"),
        ("sys/block/nvme0n1/device/serial", "D1    \n"),
        ("sys/class/infiniband/mlx5_0/fw_ver", "28.39.1002\n"),
        (&format!("{port}/state"), "4: ACTIVE\n"),
        (&format!("{port}/rate"), "400 Gb/sec (4X NDR)\n"),
        (&format!("{port}/gids/0"), "fe80:0000:0000:0000:0002:c903:00a1:b2c3\n"),
    ] {
        machine.write(path, content);
    }
    machine.tool("containerd", "containerd github.com/containerd/containerd/v2 v2.1.4 75cb2b7", 0);
    machine.tool("dcgmi", "\ndcgmi  version: 3.3.9", 0);
    machine.tool("kubelet", "Kubernetes v1.34.1", 0);
    machine.tool("nvidia-ctk", "NVIDIA Container Toolkit CLI version 1.17.8\ncommit: f202b80", 0);
    machine.tool("ipmitool", "Device ID : 32\nFirmware Revision         : 7.10\n", 0);
    let report = inspect(&machine, "").await;
    let expected = json!({
        "simulated": false, "driver_version": null, "gpus": [], "faults": [], "holders": null,
        "cpus": 2, "cpu_model": "A CPU", "memory_mib": 2048, "serial": "S123", "kernel_version": "6.8.0",
        "runtime_version": "containerd 2.1.4", "kubelet_version": "1.34.1", "container_toolkit_version": "1.17.8",
        "bmc_firmware": "7.10", "dcgm_version": "3.3.9",
        "disks": [{ "name": "nvme0n1", "model": null, "serial": "D1", "firmware": null, "size_mib": 1000 }],
        "ports": [{ "name": "mlx5_0/1", "guid": "0x0002c90300a1b2c3", "firmware": "28.39.1002", "rate_gbps": 400, "active": true }],
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&report[key], value, "{key}"));
    assert!(report["unread"].to_string().contains("cannot ask the kubelet"));

    machine.tool("dcgmi", "cannot load a library", 1);
    assert_eq!(inspect(&machine, "").await["dcgm_version"], "unknown");
}

#[tokio::test]
async fn nvidias_libraries_are_loaded_at_run_time_with_the_tool_as_the_fallback() {
    let machine = Machine::with_gpus(1);
    assert_eq!(inspect(&machine, "").await["driver_version"], "580.105.08");
    fs::remove_file(machine.path("bin/nvidia-smi")).unwrap();
    let library = machine.path("lib/libnvidia-ml.so.1");
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", "-o"]).args([&library, &fake("libraries.c")]);
    assert!(compile.status().await.unwrap().success());

    let report = inspect(&machine, "").await;
    let [healthy, lost] = &report["gpus"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!(report["driver_version"], "575.57.08");
    assert_eq!((&healthy["memory_mib"], &healthy["power_watts"]), (&json!(143_771), &json!(71.5)));
    assert_eq!(
        (&healthy["mig_devices"][0]["profile"], &healthy["serial"]),
        (&json!("3g.71gb"), &Value::Null)
    );
    assert_eq!((&lost["lost"], &lost["memory_mib"]), (&json!(true), &Value::Null));
    assert_eq!(report["conditions"][0]["device"], "GPU-2");
    assert!(report["unread"][0].as_str().unwrap().starts_with("GPU 2: "));

    fs::copy(library, machine.path("lib/libcuda.so.1")).unwrap();
    for (free_mib, expected) in [("9801", "Overwrote 9800 MiB"), ("5000", "only 5000 of 10000 MiB")] {
        let mut scrub = agent(&machine, "scrub");
        let output =
            scrub.env("CUDA_VISIBLE_DEVICES", "MIG-3").env("FREE_MIB", free_mib).output().await.unwrap();
        assert!(said(&output).contains(expected), "{output:?}");
    }
}

#[tokio::test]
async fn inspect_prints_simulated_gpus_and_says_that_they_are() {
    let report = inspect(&Machine::bare(), "--simulate h100:8").await;
    assert_eq!((&report["simulated"], &report["gpus"][7]["memory_mib"]), (&json!(true), &json!(81_559)));
    assert_eq!(report, inspect(&Machine::bare(), "--simulate h100:8").await);
}

#[tokio::test]
async fn inspect_reads_only_the_files_it_is_given_and_puts_a_fault_on_its_gpu() {
    let machine = Machine::with_gpus(1);
    machine
        .write("xml", "<nvidia_smi_log><gpu id='00000000:3B:00.0'><uuid>GPU-x</uuid></gpu></nvidia_smi_log>");
    machine.write("log", "\x1b[32m[ 1.0] \x1b[0m\x1b[33mNVRM\x1b[0m: Xid (PCI:0000:3b:00): 79, gone\r\n");
    let report = inspect(&machine, "--nvidia-smi-xml xml --kernel-log log").await;
    assert_eq!((&report["faults"][0]["xid"], &report["faults"][0]["device"]), (&json!(79), &json!("GPU-x")));
    assert_eq!(machine.calls(&["nvidia-smi"]), [""; 0]);
}

#[tokio::test]
async fn each_mistake_gets_a_message_that_names_it() {
    let machine = Machine::bare();
    for (file, content) in [
        ("empty", ""),
        ("cut", "<nvidia_smi_log><gpu>"),
        ("crossed", "\n\n<nvidia_smi_log><a></b></nvidia_smi_log>"),
        ("failed", "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."),
        ("half", "{\"card0\": {"),
        ("other", "{\"gpus\": []}"),
    ] {
        machine.write(file, content);
    }
    fs::write(machine.path("packed"), [0x1f, 0x8b, 8, 0]).unwrap();
    for (arguments, message) in [
        ("inspect --nvidia-smi-xml absent", "absent: No such file"),
        ("inspect --nvidia-smi-xml empty", "it is empty"),
        ("inspect --nvidia-smi-xml cut", "cut short"),
        ("inspect --nvidia-smi-xml crossed", "at 3:"),
        ("inspect --nvidia-smi-xml failed", "begins: NVIDIA-SMI has failed"),
        ("inspect --rocm-smi-json half", "JSON is broken"),
        ("inspect --rocm-smi-json other", "card0"),
        ("inspect --kernel-log packed", "compressed"),
        ("inspect --kernel-log other", "XML or JSON"),
        ("inspect --kernel-log empty --simulate h100:1", "not both"),
        ("inspect --simulate h100:0", "1 to 64 GPUs"),
        ("run", "Run `berth-agent enrol` first"),
        ("enrol --server no-port --token nonsense", "not an enrolment token"),
    ] {
        let output = agent(&machine, arguments).output().await.unwrap();
        assert!(
            !output.status.success() && said(&output).contains(message),
            "{arguments}: {}",
            said(&output)
        );
    }
}

#[tokio::test]
async fn it_enrols_with_its_serial_number_serves_in_under_30_mb_and_ends_on_sigterm() {
    let (mut gateway, machine) = (Gateway::start().await, Machine::with_gpus(8));
    machine.kubelet();
    let long_ago = nix::sys::time::TimeVal::new(1, 0);
    nix::sys::stat::utimes(&machine.path("kubelet.sock"), &long_ago, &long_ago).unwrap();
    machine.write("sys/class/dmi/id/product_serial", "S123\n");
    machine.write("token", &format!("{}\r\n", gateway.token));
    let enrol = format!("enrol --server {} --token-file token", gateway.address);
    assert!(said(&agent(&machine, &enrol).output().await.unwrap()).starts_with("Enrolled as n1."));
    assert_eq!(gateway.enrolled_serial().as_deref(), Some("S123"));

    let mut running = agent(&machine, "run").env("RUST_LOG", "warn").spawn().unwrap();
    let (mut stream, id) = (gateway.accept(0).await, running.id().unwrap());
    assert_eq!(stream.inventory().await.gpus.len(), 8);
    assert_eq!(stream.run(crate::gateway::wipe(&["GPU-h"])).await.receipts.len(), 1);
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:").or(line.strip_prefix("VmRSS:"))).unwrap();
    let peak_kib: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    println!("resident: {peak_kib} KiB");
    assert!(peak_kib * 1024 < 30_000_000, "{peak_kib} KiB");
    kill(Pid::from_raw(id.cast_signed()), Signal::SIGTERM).unwrap();
    assert!(running.wait().await.unwrap().success());
}
