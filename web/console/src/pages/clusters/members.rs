//! A cluster's members, drawn under their switches.

use berth_wire::training::{Cluster, ClusterMember};

use crate::pages::prelude::*;

/// A node with a port on each of several rails is under all of their switches.
fn title(switches: &[String]) -> String {
    match switches {
        [] => "No known switch".to_owned(),
        [first, _, _, ..] => format!("{first} and {} more", switches.len() - 1),
        few => few.join(" and "),
    }
}

/// In the order of their first ranks.
pub(super) fn by_switch(cluster: &Cluster) -> Vec<Vec<&ClusterMember>> {
    let mut groups: Vec<Vec<&ClusterMember>> = Vec::new();
    for member in &cluster.members {
        match groups.iter_mut().find(|group| group[0].switches == member.switches) {
            Some(group) => group.push(member),
            None => groups.push(vec![member]),
        }
    }
    groups
}

pub(super) fn card(cluster: &Cluster, project: &paths::ProjectPaths) -> AnyView {
    let member = |member: &&ClusterMember| {
        let domain = member.nvlink_domain.as_ref().map(|domain| format!("NVLink domain {domain}"));
        view! {
            <li class=member.state.tone().class()>
                <a href=project.instance(&member.name) title=member.state_reason.clone().or(domain)>
                    <strong>{member.name.clone()}</strong>
                    <small>{member.state.label()}</small>
                </a>
            </li>
        }
    };
    let switch = |group: Vec<&ClusterMember>| {
        let switches = &group[0].switches;
        view! {
            <section class="leaf">
                <h3 title=switches.join(", ")>{title(switches)} <span>{count(group.len(), "member")}</span></h3>
                <ul>{group.iter().map(member).collect_view()}</ul>
            </section>
        }
    };
    let fabric =
        cluster.fabric.clone().into_iter().chain(cluster.partition.clone()).collect::<Vec<_>>().join(" · ");
    let trunk = (!fabric.is_empty()).then(|| view! { <p class="trunk">{fabric}</p> });
    Card::new("Members").note("Each is an instance, with a page of its own.").body(view! {
        <div class="wiring">{trunk} <div class="leaves">{by_switch(cluster).into_iter().map(switch).collect_view()}</div></div>
    })
}
