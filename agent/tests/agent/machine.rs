//! A server in a temporary directory: its sysfs, its kernel log and the only tools that the agent can find.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::Duration,
};

use berth_agent::real::{RealHardware, Settings};
use tempfile::TempDir;

use crate::{
    PATIENCE,
    gateway::{Agent, Gateway, Stream},
    kubelet::Kubelet,
};

pub struct Machine(TempDir);

pub fn fake(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agent/fakes").join(name)
}

impl Machine {
    /// It has been up for a day.
    pub fn bare() -> Self {
        let machine = Self(TempDir::new().unwrap());
        for (path, content) in [
            ("proc/sys/kernel/random/boot_id", "first-boot\n"),
            ("proc/uptime", "86400.25 1000.00\n"),
            ("dev/kmsg", ""),
            ("tools/calls", ""),
            ("bin/.keep", ""),
            // It cannot be loaded, and hides a real one.
            ("lib/libnvidia-ml.so.1", ""),
        ] {
            machine.write(path, content);
        }
        machine.tool("helper", "null", 0);
        machine
    }

    /// `GPU-a` is on bus 10, `GPU-b` on 11, and so on.
    pub fn with_gpus(count: u8) -> Self {
        let machine = Self::bare();
        symlink(fake("nvidia-smi"), machine.path("bin/nvidia-smi")).unwrap();
        for number in 0..count {
            let (gpu, bus) = (char::from(b'a' + number), (10 + number).to_string());
            for (file, content) in [("bus", &*bus), ("mig", "Disabled"), ("used", "0"), ("pm", "Enabled")] {
                machine.write(&format!("tools/GPU-{gpu}/{file}"), &format!("{content}\n"));
            }
            machine.write(&format!("sys/bus/pci/devices/0000:{bus}:00.0/vendor"), "0x10de");
            machine.write(&format!("sys/bus/pci/devices/0000:{bus}:00.0/class"), "0x030200");
        }
        machine
    }

    /// Two linked GPUs, `GPU-00000000000000a0` and `…a1`.
    pub fn with_amd_gpus() -> Self {
        let (machine, mut cards) = (Self::bare(), serde_json::Map::new());
        for number in 0..2 {
            let address = format!("0000:c{number}:00.0");
            for (file, content) in [("vendor", "0x1002"), ("class", "0x120000"), ("xgmi_hive_info/id", "1")] {
                machine.write(&format!("sys/bus/pci/devices/{address}/{file}"), content);
            }
            let card = serde_json::json!({
                "Unique ID": format!("0xa{number}"), "PCI Bus": address.to_uppercase(),
                "Card Series": "AMD Instinct MI300X", "VRAM Total Used Memory (B)": "297000000",
            });
            cards.insert(format!("card{number}"), card);
        }
        machine.tool("rocm-smi", &serde_json::to_string(&cards).unwrap(), 0);
        machine.write("tools/rocm-smi--gpureset.out", "GPU[0] : Successfully reset GPU 0");
        machine.write("tools/rocm-smi--gpureset.code", "0");
        machine
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// A reader never sees half of it.
    pub fn write(&self, path: &str, content: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path("draft"), content).unwrap();
        fs::rename(self.path("draft"), self.path(path)).unwrap();
    }

    pub fn tool(&self, name: &str, prints: &str, code: i32) {
        self.write(&format!("tools/{name}.out"), prints);
        self.write(&format!("tools/{name}.code"), &code.to_string());
        if !self.path("bin").join(name).exists() {
            symlink(fake("tool"), self.path("bin").join(name)).unwrap();
        }
    }

    pub fn log(&self, sequence: u32, message: &str) {
        let mut kmsg = File::options().append(true).open(self.path("dev/kmsg")).unwrap();
        kmsg.write_all(format!("4,{sequence},86400000000,-;{message}\n").as_bytes()).unwrap();
    }

    /// The command lines that have been run with one of these words.
    pub fn calls(&self, words: &[&str]) -> Vec<String> {
        let calls = fs::read_to_string(self.path("tools/calls")).unwrap();
        calls
            .lines()
            .filter(|call| call.split(' ').any(|word| words.contains(&word)))
            .map(str::to_owned)
            .collect()
    }

    pub fn kubelet(&self) -> Kubelet {
        Kubelet::start(&self.path("kubelet.sock"))
    }

    /// Its rounds run once. After that, only commands read the machine.
    pub fn settings(&self) -> Settings {
        Settings {
            root: self.path(""),
            tool_directories: vec![self.path("bin")],
            helper: self.path("bin/helper"),
            kubelet_socket: self.path("kubelet.sock"),
            kubelet_warm_up: Duration::ZERO,
            scratch_dir: None,
            scrub_if_reset_refused: false,
            update_program: None,
            tool_timeout: PATIENCE,
            tick: Duration::from_secs(3600),
        }
    }

    pub fn lively_settings(&self) -> Settings {
        Settings { tick: Duration::from_millis(5), ..self.settings() }
    }
}

pub async fn serve(settings: Settings) -> (Gateway, Agent, Stream) {
    let mut gateway = Gateway::enrolled().await;
    let (agent, stream) = gateway.serve(RealHardware::new(settings, Some(gateway.state.path()))).await;
    (gateway, agent, stream)
}
