//! A node's parts and versions, as its page and a repair ticket show them.

use berth_types::Component;
use berth_wire::inventory::{Gpu, Machine, Stack};

use crate::pages::prelude::*;

pub fn gpus(gpus: &[Gpu]) -> AnyView {
    let lost = || view! { <Badge tone=Tone::Bad text="Lost" /> };
    let sliced = gpus.iter().any(|gpu| gpu.mig_enabled);
    Table::new("GPUs", gpus)
        .number("No.", |gpu| gpu.index.to_string())
        .column("Model", |gpu| {
            let model = [Some(gpu.model.clone()), gpu.memory_mib.map(size)].into_iter().flatten();
            let model = view! { <span class="inline">{joined(model)} {gpu.lost.then(lost)}</span> };
            two_lines(model, Some(gpu.uuid.clone()))
        })
        .column("Serial", |gpu| two_lines(or_dash(gpu.serial.as_ref().map(mono)), gpu.pci_address.clone()))
        .wide()
        .column("Firmware", |gpu| or_dash(gpu.firmware.clone()))
        .each(sliced.then_some("Slices"), |table, head| {
            table.column(head, |gpu| or_dash(tally(gpu.slices.iter().map(|slice| slice.profile.as_str()))))
        })
        .or(view! { <Empty icon=LuCpu title="No GPUs reported" text="Check that its agent is running." /> })
}

/// `2 × 1g.10gb, 1 × 3g.40gb`.
pub fn tally<'a>(profiles: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut profiles: Vec<_> = profiles.collect();
    profiles.sort_unstable();
    joined(profiles.chunk_by(|a, b| a == b).map(|same| format!("{}\u{a0}×\u{a0}{}", same.len(), same[0])))
}

/// `site / rack / U12`.
pub fn place(site: Option<&str>, rack: Option<&str>, position: Option<i32>) -> Option<String> {
    let parts = [site.map(str::to_owned), rack.map(str::to_owned), position.map(|unit| format!("U{unit}"))];
    parts.into_iter().flatten().reduce(|outer, inner| format!("{outer} / {inner}"))
}

pub fn machine(machine: &Machine) -> AnyView {
    let facts = Facts::new()
        .or_dash("Product", machine.product.clone())
        .or_dash("Serial", machine.serial.as_ref().map(|serial| copyable(serial, "serial number")))
        .or_dash("Processor", machine.cpu_model.clone())
        .or_dash("CPUs", machine.cpus.map(grouped))
        .or_dash("Memory", machine.memory_mib.map(size));
    Card::new("Machine").body(facts.view())
}

pub fn stack(stack: &Stack) -> AnyView {
    let add_on = |part: Component| {
        let lacking = if stack.absent.contains(&part) { "Not installed" } else { "Not known" };
        (part.title(), Some(stack.version(part).unwrap_or(lacking).to_owned()))
    };
    let add_ons = [
        Component::DevicePlugin,
        Component::GpuOperator,
        Component::MigManager,
        Component::Dcgm,
        Component::DcgmExporter,
    ]
    .map(add_on);
    let versions = [
        ("Kernel", &stack.kernel),
        ("GPU driver", &stack.driver),
        ("Toolkit", &stack.container_toolkit),
        ("Runtime", &stack.runtime),
        ("Kubelet", &stack.kubelet),
        ("BMC firmware", &stack.bmc_firmware),
        ("Agent", &stack.agent),
    ];
    let facts = versions
        .into_iter()
        .chain(add_ons.iter().map(|(name, version)| (*name, version)))
        .fold(Facts::new(), |facts, (name, version)| facts.or_dash(name, version.clone()));
    let word = |yes: Option<bool>| yes.map(|yes| if yes { "Yes" } else { "No" });
    let facts =
        facts.or_dash("Uses CDI", word(stack.cdi)).or_dash("Update program", word(stack.update_program));
    Card::new("Versions").body(facts.view())
}

pub fn disks(machine: &Machine) -> AnyView {
    let table = Table::new("Disks", &machine.disks)
        .column("Disk", |disk| two_lines(disk.name.clone(), disk.model.clone()))
        .column("Serial", |disk| or_dash(disk.serial.as_ref().map(mono)))
        .wide()
        .column("Firmware", |disk| or_dash(disk.firmware.clone()))
        .number("Size", |disk| size(disk.size_mib));
    Card::new("Disks").body(table.or(none_reported()))
}

pub fn ports(machine: &Machine) -> AnyView {
    let table = Table::new("Fabric ports", &machine.ports)
        .column("Port", |port| two_lines(port.name.clone(), port.guid.clone()))
        .column("Link", |port| {
            let (tone, text) = if port.active { (Tone::Good, "Active") } else { (Tone::Bad, "Down") };
            view! { <Badge tone=tone text=text /> }
        })
        .wide()
        .column("Firmware", |port| or_dash(port.firmware.clone()))
        .number("Rate", |port| or_dash(port.rate_gbps.map(|rate| format!("{rate} Gb/s"))));
    Card::new("Fabric ports").body(table.or(none_reported()))
}

fn none_reported() -> AnyView {
    view! { <p class="faint">"Its agent has reported none."</p> }.into_any()
}
