//! One node. Its tabs are in the URL, and each loads only what it shows.

mod manage;
mod overview;
mod records;

use berth_wire::fleet::{FleetNode, HoldKind, Node};

use super::hardware;
use crate::pages::{prelude::*, shared::gpu_charts};

const TABS: &[(&str, &str)] = &[
    ("overview", "Overview"),
    ("metrics", "Metrics"),
    ("hardware", "Hardware"),
    ("health", "Health"),
    ("advisories", "Advisories"),
    ("receipts", "Receipts"),
    ("history", "History"),
    ("manage", "Manage"),
];

pub async fn show(operator: Operator) -> Reply {
    let sold = load(&operator).await?;
    let (operator, node) = (&operator, &sold.node);
    match operator.form.value("tab") {
        Some("metrics") => metrics(operator, node).await,
        Some("hardware") => operator.render(|| page(operator, node, parts(node))).await,
        Some("health") => records::health(operator, node).await,
        Some("advisories") => records::exposures(operator, node).await,
        Some("receipts") => records::receipts(operator, node).await,
        Some("history") => records::history(operator, node).await,
        Some("manage") => operator.render(|| page(operator, node, manage::card(operator, node))).await,
        _ => overview::show(operator, &sold).await,
    }
}

pub(super) async fn load(operator: &Operator) -> Result<FleetNode> {
    operator.services.compute.node(&operator.ctx, &operator.param("node")?).await
}

/// The node of a page that is only a form.
pub(super) async fn to_manage(operator: &Operator) -> Result<Node> {
    operator.require(Permission::FleetManage)?;
    Ok(load(operator).await?.node)
}

/// A page with a form about the node.
pub(super) fn form_page(title: &str, node: &Node) -> Page {
    Page::new(title).under("Fleet", "/admin/nodes").under(&node.name, path(node)).narrow()
}

pub(super) fn path(node: &Node) -> String {
    paths::admin("nodes", &node.name)
}

/// The hold that stands for all of them. A node that is retired, or has no agent yet, has others
/// that only follow from that.
pub(super) fn worst_hold(node: &Node) -> Option<HoldKind> {
    let rank = |kind: &HoldKind| match kind {
        HoldKind::Retired => 0,
        HoldKind::AwaitingAgent => 1,
        kind if kind.tone() == Tone::Bad => 2,
        _ => 3,
    };
    node.holds.iter().map(|hold| hold.kind).min_by_key(rank)
}

pub(super) fn sale_badge(node: &Node) -> AnyView {
    worst_hold(node).map_or_else(|| view! { <Badge tone=Tone::Good text="On sale" /> }.into_any(), state)
}

fn has(node: &Node, kind: HoldKind) -> bool {
    node.holds.iter().any(|hold| hold.kind == kind)
}

/// Why nothing can be done to it.
fn untouchable(operator: &Operator, node: &Node) -> Option<String> {
    operator
        .lacks(Permission::FleetManage)
        .or_else(|| has(node, HoldKind::Retired).then(|| "It is retired.".to_owned()))
}

fn page(operator: &Operator, node: &Node, body: AnyView) -> Page {
    let (here, unless) = (path(node), untouchable(operator, node));
    let no_agent = has(node, HoldKind::AwaitingAgent).then(|| "It has no agent. Enrol it first.".to_owned());
    let no_remedy = unless.clone().or(no_agent);
    Page::new(&node.name)
        .under("Fleet", "/admin/nodes")
        .live()
        .badges(view! { {sale_badge(node)} <Simulated when=node.simulated /> })
        .actions(view! {
            <LinkButton href=paths::with("/admin/new-incident", "nodes", &node.name) label="Declare an incident" icon=LuSiren unless=unless.clone() />
            <LinkButton href=format!("{here}/remedy") label="Start a remedy" icon=LuWrench unless=no_remedy />
            <LinkButton href=format!("{here}/hold") label="Hold or drain" icon=LuPause unless=unless />
        })
        .body(view! { <Tabs name="tab" label="About the node" tabs=TABS /> {body} })
}

async fn metrics(operator: &Operator, node: &Node) -> Reply {
    let range = gpu_charts::query(operator)?;
    let samples = operator.services.fleet.node_samples(&operator.ctx, &node.id.into(), &range).await?;
    let footer = || {
        let text = "While all its GPUs are idle, a reading is kept only when it differs, and once an hour.";
        Some(view! { <p class="faint">{text}</p> }.into_any())
    };
    operator.render(|| page(operator, node, gpu_charts::card(&samples, node.simulated, footer()))).await
}

fn parts(node: &Node) -> AnyView {
    view! {
        <div class="split">
            <div class="column">{hardware::disks(&node.machine)} {hardware::ports(&node.machine)}</div>
            <div class="column">{hardware::machine(&node.machine)} {hardware::stack(&node.stack)}</div>
        </div>
    }
    .into_any()
}
