//! Which part of a node a product's name means.

use berth_types::Component;

use crate::{Gpus, Subject};

/// NVIDIA's products that are no part of a Linux host with bare GPUs: those for hypervisors, desktops and
/// devices, and what tenants bring in their images. A phrase of whole words in a name is enough.
const ELSEWHERE: &str = "vgpu, virtual gpu, guest driver, cloud gaming, studio, geforce experience, geforce now, \
    nvidia app, broadcast, chatrtx, shield, jetson, igx, omniverse, isaac, triton, tensorrt, nemo, bionemo, \
    megatron, merlin, transformers4rec, nvtabular, dali, riva, rapids, apex, webdataset, flare, dynamo, nsight, \
    nvjpeg2000, model optimizer, cuda q";
const OTHER_SYSTEMS: &str =
    "windows, macos, mac os, solaris, freebsd, android, vsphere, esxi, xenserver, citrix, azure";
const LINUX: &str = "linux, ubuntu, rhel, red hat, suse, sles, debian, all";

/// The more particular comes first.
const PARTS: [(&str, Component); 6] = [
    ("dcgm exporter", Component::DcgmExporter),
    ("dcgm, data center gpu manager, datacenter gpu manager", Component::Dcgm),
    ("container toolkit, libnvidia container, nvidia container runtime", Component::ContainerToolkit),
    ("gpu operator", Component::GpuOperator),
    ("mig manager", Component::MigManager),
    (
        "kubernetes device plugin, k8s device plugin, nvidia device plugin, gpu device plugin",
        Component::DevicePlugin,
    ),
];
const LINES: [(&str, Gpus); 3] = [
    ("tesla, data center driver, datacenter driver, data center gpu driver", Gpus::DataCenter),
    ("rtx, quadro, nvs", Gpus::Workstation),
    ("geforce", Gpus::GeForce),
];
const ANY_DRIVER: &str = "display driver, gpu driver, nvidia driver, graphics driver";
/// What can stand beside a line's name without making it another product.
const BESIDE_A_LINE: &str = "nvidia tesla data center datacenter rtx pro quadro nvs geforce gpu gpus display driver \
    drivers for on linux and";

/// In lower case, with single spaces between and around them.
struct Words(String);

impl Words {
    fn of(text: &str) -> Self {
        let text = text.to_lowercase();
        let words: Vec<_> =
            text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        Self(format!(" {} ", words.join(" ")))
    }

    fn has(&self, phrases: &str) -> bool {
        phrases.split(", ").any(|phrase| self.0.contains(&format!(" {phrase} ")))
    }
}

fn branch(word: &str) -> Option<u32> {
    word.strip_prefix('r').filter(|digits| digits.len() == 3)?.parse().ok()
}

/// Whether this is only about systems that nodes do not run.
pub(crate) fn is_other_system(platform: &str) -> bool {
    let platform = Words::of(platform);
    platform.has(OTHER_SYSTEMS) && !platform.has(LINUX)
}

/// `None` for what no node runs. `maker` is all that says whose it is, and `platform` where it runs.
pub(crate) fn subject(name: &str, maker: &str, platform: &str) -> Option<Subject> {
    let setting = format!("{name} {platform}");
    if is_other_system(&setting) {
        return None;
    }
    let untracked = Some(Subject::Untracked(name.to_owned()));
    if !Words::of(&format!("{maker} {name}")).has("nvidia") {
        return untracked;
    }
    let words = Words::of(name);
    if let Some((_, part)) = PARTS.iter().find(|(phrases, _)| words.has(phrases)) {
        return Some(Subject::Part(*part));
    }
    let is_plain = |word: &str| BESIDE_A_LINE.split(' ').any(|known| known == word) || branch(word).is_some();
    let lines: Vec<_> = LINES.iter().filter(|(phrases, _)| words.has(phrases)).map(|line| line.1).collect();
    let names_a_driver_too =
        words.has(ANY_DRIVER) || !lines.is_empty() && !words.has("geforce experience, geforce now");
    let gpus = if !lines.is_empty() && words.0.split_whitespace().all(is_plain) {
        lines
    } else if words.has(ELSEWHERE) && !names_a_driver_too {
        return None;
    } else if words.has(ANY_DRIVER) && lines.is_empty() {
        Gpus::NVIDIA.to_vec()
    } else {
        return untracked;
    };
    // Where several branches are named together, the versions must tell them apart.
    let branches: Vec<_> = Words::of(&setting).0.split_whitespace().filter_map(branch).collect();
    let branch = branches.first().copied().filter(|first| branches.iter().all(|other| other == first));
    Some(Subject::Driver { gpus, branch })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_is_a_part_of_a_node_or_elsewhere_or_untracked() {
        let of = |name, platform| subject(name, "NVIDIA", platform);
        let driver = |gpus: &[Gpus], branch| Some(Subject::Driver { gpus: gpus.to_vec(), branch });
        assert_eq!(of("Tesla", "Linux(R580)"), driver(&[Gpus::DataCenter], Some(580)));
        assert_eq!(of("NVIDIA RTX/ Quadro, NVS", "Windows, Linux"), driver(&[Gpus::Workstation], None));
        assert_eq!(of("NVIDIA GPU Display Driver", ""), driver(&Gpus::NVIDIA, None));
        assert_eq!(of("GPU Display Driver, vGPU software", "Linux"), driver(&Gpus::NVIDIA, None));
        assert_eq!(of("dcgm-exporter", "All(4.8)"), Some(Subject::Part(Component::DcgmExporter)));
        for (name, platform) in [
            ("Tesla", "Windows 10 and 11(R470)"),
            ("vGPU software (guest driver)", "Linux(R580 vGPU 19)"),
            ("GeForce Experience", "All"),
            ("Triton Inference Server", "Linux"),
        ] {
            assert_eq!(of(name, platform), None, "{name}");
        }
        for name in ["ConnectX-7", "DGX H100 BMC", "Tesla VBIOS", "CUDA Toolkit", "GeForce, Studio"] {
            assert_eq!(of(name, "Linux"), Some(Subject::Untracked(name.to_owned())));
        }
        assert_eq!(subject("GPU Operator", "AMD", ""), Some(Subject::Untracked("GPU Operator".to_owned())));
    }
}
