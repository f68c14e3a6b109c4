//! Holding several nodes, or releasing the holds that operators have put on them.

use berth_kernel::Error;
use berth_types::NodeId;
use berth_wire::fleet::{HoldKind, Node};

use super::{hold, node::sale_badge};
use crate::pages::{
    prelude::*,
    shared::several::{self, Question, Row, Stakes, Tally},
};

const LIST: &str = "/admin/nodes";
pub(super) const ACTIONS: &[(&str, &str)] = &[("hold", "Hold or drain"), ("release", "Release")];

async fn ticked(operator: &Operator) -> Result<Vec<Node>> {
    operator.require(Permission::FleetManage)?;
    let mut nodes = Vec::new();
    for id in several::ids::<NodeId>(operator)? {
        let found = several::still_there(operator.services.compute.node(&operator.ctx, &id.into()).await)?;
        nodes.extend(found.map(|found| found.node));
    }
    Ok(nodes)
}

fn releases(visit: &Visit) -> bool {
    visit.form.given("action") == Some("release")
}

pub async fn show(operator: Operator) -> Reply {
    let (nodes, releases) = (ticked(&operator).await?, releases(&operator));
    let (verb, effect) = match releases {
        true => (
            "Release",
            "This ends the holds and drains that operators have put on them. Any other hold stays.",
        ),
        false => ("Hold", "No new instance is placed on them until the holds are released."),
    };
    let row = |node: &Node| Row { id: node.id.to_string(), name: node.name.clone(), state: sale_badge(node) };
    let question =
        Question { verb, noun: "node", list: ("Fleet", LIST.to_owned()), effect, stakes: Stakes::None };
    let fields = move || (!releases).then(|| hold::fields("Their instances")).into_any();
    operator.render(|| question.page(nodes.iter().map(row).collect(), fields)).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    let (nodes, mut tally) = (ticked(&operator).await?, Tally::default());
    if releases(&operator) {
        for node in &nodes {
            tally.add(&node.name, release(&operator, node).await)?;
        }
        return tally.report(&operator, LIST, "Released", "node").await;
    }
    let request = hold::request(&operator);
    let Some(request) = operator.attempt(request)? else { return show(operator).await };
    for node in &nodes {
        let ctx = operator.writer_for(node.id)?;
        tally.add(
            &node.name,
            operator.services.fleet.hold_node(&ctx, &node.id.into(), request.clone()).await,
        )?;
    }
    tally.report(&operator, LIST, "Held", "node").await
}

async fn release(operator: &Operator, node: &Node) -> Result<()> {
    let own = node.holds.iter().filter(|hold| matches!(hold.kind, HoldKind::Operator | HoldKind::Drain));
    let own: Vec<_> = own.map(|hold| hold.id).collect();
    if own.is_empty() {
        return Err(Error::conflict("not_held", "It has no operator's hold."));
    }
    for hold in own {
        operator.services.fleet.release_hold(&operator.writer_for(hold)?, &node.id.into(), hold).await?;
    }
    Ok(())
}
