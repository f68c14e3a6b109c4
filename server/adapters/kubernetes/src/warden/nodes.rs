//! Judging the labels and taints of Berth's nodes.

use berth_compute::orchestrator::{Deviation, Expected, Fact, Inspection, NodeTerms, Redress, Term, Undo};
use berth_types::InstallationId;
use berth_wire::findings::FindingKind;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde_json::json;

use crate::{
    dedication,
    division::{MIG_CONFIG, PLUGIN_CONFIG},
    labels::{self, CLUSTER, DEDICATED, INSTALLATION},
};

/// The node with nothing but its name, version, labels and taints.
pub fn marks(node: &Node) -> Option<Node> {
    let mut marks = Node { spec: node.spec.clone(), ..Node::default() };
    let (from, to) = (&node.metadata, &mut marks.metadata);
    (to.name, to.resource_version, to.labels) =
        (from.name.clone(), from.resource_version.clone(), from.labels.clone());
    Some(marks)
}

pub fn judge(installation: InstallationId, node: &Node, expected: &Expected, inspection: &mut Inspection) {
    let name = node.name_any();
    let Some(terms) = expected.nodes.get(&name) else { return };
    inspection.deviations.extend(ownership(installation, node, terms));

    let label = |key| node.labels().get(key).map(String::as_str);
    let (subject, found) =
        (format!("The layout of {name}"), division(label(MIG_CONFIG), label(PLUGIN_CONFIG)));
    let (kind, node) = (FindingKind::GpuConfiguration, Some(name));
    match &terms.division {
        Term::Moving => {}
        Term::Is(None) => inspection.facts.push(Fact { kind, subject, value: found, node }),
        Term::Is(Some(wanted)) => {
            let wanted = division(wanted.mig_config.as_deref(), wanted.plugin_config.as_deref());
            let detail = format!(
                "Berth asked for {wanted}, and the node has {found}. Mend the label, or send its layout again."
            );
            inspection.deviations.extend(
                (found != wanted).then(|| Deviation { node, ..Deviation::new(kind, subject, detail) }),
            );
        }
    }
}

/// The GPU Operator gives a node without a MIG label its default.
fn division(mig: Option<&str>, plugin: Option<&str>) -> String {
    let mig = mig.filter(|&config| config != "all-disabled").map(|config| format!("{MIG_CONFIG}={config}"));
    let labels =
        Vec::from_iter(mig.into_iter().chain(plugin.map(|config| format!("{PLUGIN_CONFIG}={config}"))));
    if labels.is_empty() { "whole GPUs".to_owned() } else { labels.join(" and ") }
}

fn ownership(installation: InstallationId, node: &Node, terms: &NodeTerms) -> Option<Deviation> {
    let Term::Is(org) = terms.dedicated else { return None };
    if org.is_none() && node.labels().contains_key(INSTALLATION) && !labels::belongs_to(installation, node) {
        return None;
    }
    let mut wanted = vec![
        (DEDICATED, org.map(|org| org.to_string())),
        (INSTALLATION, org.map(|_| installation.to_string())),
    ];
    if let Term::Is(cluster) = terms.lent {
        wanted.push((CLUSTER, cluster.map(|cluster| cluster.to_string())));
    }
    let (mut patch, mut wrong) =
        (json!({ "metadata": { "resourceVersion": node.resource_version() } }), Vec::new());
    for (key, value) in wanted.into_iter().filter(|(key, value)| node.labels().get(*key) != value.as_ref()) {
        let found = node.labels().get(key);
        wrong.push(found.map_or_else(
            || format!("The label {key} was removed."),
            |found| format!("The label {key} was set to {found}."),
        ));
        patch["metadata"]["labels"][key] = json!(value);
    }
    let (taints, in_place) = dedication::taints(node, org);
    if !in_place {
        wrong.push(format!(
            "The taint {DEDICATED} was {}.",
            if org.is_some() { "changed or removed" } else { "added" }
        ));
        patch["spec"] = json!({ "taints": taints });
    }
    let name = node.name_any();
    (!wrong.is_empty()).then(|| Deviation {
        node: Some(name.clone()),
        redress: Redress::Undo(Box::new(Undo::Node { name: name.clone(), patch })),
        ..Deviation::new(FindingKind::Drift, format!("Node {name}"), wrong.join(" "))
    })
}
