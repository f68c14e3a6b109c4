//! The trust page's advisories and hosts.

use berth_types::Component;
use berth_wire::trust::{PatchState, TrustHost, TrustReport};
use time::Duration;

use crate::pages::prelude::*;

impl Label for PatchState {
    fn label(self) -> &'static str {
        match self {
            Self::Exposed => "Exposed",
            Self::Unknown => "Unknown",
            Self::Patched => "Patched",
            Self::NotApplicable => "Not applicable",
        }
    }
}

impl State for PatchState {
    fn tone(self) -> Tone {
        match self {
            Self::Exposed => Tone::Bad,
            Self::Unknown => Tone::Warning,
            Self::Patched => Tone::Good,
            Self::NotApplicable => Tone::Plain,
        }
    }
}

pub(super) fn stat(report: &TrustReport) -> impl IntoView + use<> {
    let open = report.advisories.iter().filter(|one| one.ended_at.is_none()).count();
    let note = match report.patch_state {
        PatchState::NotApplicable => "You have nothing on any node".to_owned(),
        PatchState::Patched => "No known advisory is open on your hosts".to_owned(),
        _ if open == 1 => "1 advisory is open on your hosts".to_owned(),
        _ => format!("{open} advisories are open on your hosts"),
    };
    view! { <Stat label="Patching" value=report.patch_state.label() note=note /> }
}

pub(super) fn advisories(report: &TrustReport) -> AnyView {
    let text = "None that the operator has taken in has touched a node while you were on it.";
    let table = Table::new("Advisories", &report.advisories)
        .column("Advisory", |one| two_lines(strong(&one.name), Some(one.title.clone())))
        .wide()
        .column("Severity", |one| {
            two_lines(sentence_case(one.severity.as_str()), Some(count(one.cves.len(), "flaw")))
        })
        .wide()
        .column("Fixed in", |one| or_dash(one.fixed_version.as_ref().map(mono)))
        .column("State", |one| {
            two_lines(state(one.state), one.deadline.map(|_| format!("On {}", count(one.open_hosts, "host"))))
        })
        .wide()
        .number("Since", |one| when(one.since))
        .number("Time to patch", |one| {
            let took = one.seconds_to_patch.map(|seconds| duration(Duration::seconds(seconds)));
            or_dash(took.or(one.deadline.map(|deadline| format!("Due {}", local_date(deadline)))))
        })
        .or(view! { <Empty icon=LuShieldCheck title="No advisories" text=text /> });
    Card::new("Advisories")
        .note("Of the last 365 days, and only for the time that you were on a node.")
        .body(table)
}

pub(super) fn hosts(report: &TrustReport) -> AnyView {
    let version = |host: &TrustHost, part| or_dash(host.stack.version(part).map(mono));
    let table = Table::new("Hosts", &report.hosts)
        .column("Host", |host| {
            let partition = if host.own_partition { ", in your own fabric partition" } else { "" };
            two_lines(mono(&host.name), Some(format!("{}{partition}", host.region)))
        })
        .column("State", |host| state(host.patch_state))
        .column("Driver", |host| version(host, Component::Driver))
        .wide()
        .column("Container toolkit", |host| version(host, Component::ContainerToolkit))
        .wide()
        .column("Device plugin", |host| version(host, Component::DevicePlugin))
        .wide()
        .column("GPU Operator", |host| version(host, Component::GpuOperator))
        .wide()
        .column("Kernel", |host| or_dash(host.stack.kernel.as_ref().map(mono)))
        .or(view! { <Empty icon=LuServer title="No hosts" text="The nodes that your instances are on appear here." /> });
    Card::new("Hosts").note("As each one reports itself. The download has all of its versions.").body(table)
}
