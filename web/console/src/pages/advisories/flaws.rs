//! What each of an advisory's flaws means for one node.

use berth_types::{NodeId, Ref};

use super::{load, page_under, severity, verdict};
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let (advisory, node) = (load(&operator).await?, operator.param::<Ref<NodeId>>("node")?);
    let flaws = operator.services.advisories.flaws(&operator.ctx, &advisory.id.into(), &node).await?;
    let page = || {
        let table = Table::new("Flaws", &flaws)
            .column("Flaw, and the reason", |flaw| two_lines(strong(&flaw.cve), Some(flaw.reason.clone())))
            .column("Verdict", |flaw| verdict(flaw.verdict))
            .wide()
            .column("Severity", |flaw| severity(flaw.severity))
            .wide()
            .column("Fixed in", |flaw| or_dash(flaw.fixed_version.clone()));
        let href = paths::with(&paths::admin("nodes", &node), "tab", "advisories");
        page_under(&node.to_string(), &advisory)
            .lede("What the bulletin itself says of this node, before any judgement.")
            .actions(view! { <LinkButton href=href label="The node" icon=LuServer /> })
            .body(table.view())
    };
    operator.render(page).await
}
