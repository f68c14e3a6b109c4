//! The way from an advisory to the rollout that would mend it.

use berth_types::{AdvisoryVerdict, Component, Version, rfc3339};
use berth_wire::advisories::{Advisory, AdvisoryNode, AdvisoryNodeFilter};

use super::NEW;
use crate::pages::prelude::*;

/// The form, filled in with the latest fix that its affected nodes need. `None` if a rollout can install none.
pub async fn form_for(operator: &Operator, advisory: &Advisory) -> Result<Option<String>> {
    let (id, affected) =
        (advisory.id.into(), AdvisoryNodeFilter { verdict: Some(AdvisoryVerdict::Affected) });
    let nodes = operator.services.advisories.nodes(&operator.ctx, &id, &affected, WHOLE).await?.items;
    let fix = |node: &AdvisoryNode| {
        let component =
            node.component.filter(|one| matches!(one, Component::Driver | Component::ContainerToolkit))?;
        Some((
            component == Component::Driver,
            component,
            node.fixed_version.as_ref()?.parse::<Version>().ok()?,
        ))
    };
    Ok(nodes.iter().filter_map(fix).max().map(|(_, component, version)| {
        let fields = [
            ("component", Some(component.to_string())),
            ("version", Some(version.to_string())),
            ("deadline", advisory.deadline.map(|time| rfc3339(time.truncate_to_minute()))),
        ];
        paths::with_query(NEW, fields)
    }))
}
