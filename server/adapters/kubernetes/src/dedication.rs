//! The change to a node that gives it to one org, or opens it again.

use berth_compute::orchestrator::OrchestratorError;
use berth_types::{InstallationId, OrgId};
use k8s_openapi::api::core::v1::{Node, Taint};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::labels::{self, DEDICATED, INSTALLATION};

/// A merge patch, or `None` when there is nothing to do.
///
/// A patch replaces the whole list of taints. It names the version that it was made from, so that
/// it fails rather than undo what someone else has written since.
pub fn patch(
    node: &Node,
    installation: InstallationId,
    org: Option<OrgId>,
) -> Result<Option<Value>, OrchestratorError> {
    if node.labels().contains_key(INSTALLATION) && !labels::belongs_to(installation, node) {
        let taken = format!("node {} is dedicated by another installation", node.name_any());
        return org.map_or(Ok(None), |_| Err(OrchestratorError::Unavailable(taken)));
    }
    let (taints, in_place) = taints(node, org);
    if in_place && node.labels().get(DEDICATED) == org.map(|org| org.to_string()).as_ref() {
        return Ok(None);
    }
    Ok(Some(json!({
        "metadata": {
            "resourceVersion": node.resource_version(),
            "labels": { DEDICATED: org, INSTALLATION: org.map(|_| installation) },
        },
        "spec": { "taints": taints },
    })))
}

/// All the taints that the node should have, and whether it has them.
pub fn taints(node: &Node, org: Option<OrgId>) -> (Vec<Taint>, bool) {
    let wanted = org.map(|org| Taint {
        key: DEDICATED.into(),
        value: Some(org.to_string()),
        effect: "NoSchedule".into(),
        ..Taint::default()
    });
    let taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    let (present, mut others): (Vec<_>, Vec<_>) = taints.cloned().partition(|taint| taint.key == DEDICATED);
    let in_place = present == wanted.as_slice();
    others.extend(wanted);
    (others, in_place)
}
