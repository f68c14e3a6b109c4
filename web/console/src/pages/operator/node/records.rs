//! The tabs with a node's past: faults and validations, cleaning receipts, and history.

use berth_wire::{fleet::Node, health::Validation};

use super::page;
use crate::pages::{
    operator::findings,
    prelude::*,
    shared::{receipts, timeline},
};

pub async fn health(operator: &Operator, node: &Node) -> Reply {
    let (fleet, ctx, id) = (&operator.services.fleet, &operator.ctx, node.id.into());
    let faults = fleet.faults(ctx, &id, &operator.paging()).await?;
    let validations = fleet.validations(ctx, &id).await?;
    let body = || {
        let cards = (
            findings::faults(Table::paged("Faults", &faults)),
            findings::latest_validation(validations.first()),
            validations.get(1..).filter(|rest| !rest.is_empty()).map(earlier),
            more(paths::with("/admin/repairs", "node", &node.name), "Its remedies and tickets"),
        );
        cards.into_any()
    };
    operator.render(|| page(operator, node, body())).await
}

fn earlier(validations: &[Validation]) -> AnyView {
    let item = |one: &Validation| {
        view! { <li>{disclosure(exact_time(one.finished_at), findings::checks(one))} {findings::verdict(one)}</li> }
    };
    Card::new("Earlier validations")
        .body(view! { <ul class="items">{validations.iter().map(item).collect_view()}</ul> })
}

pub async fn exposures(operator: &Operator, node: &Node) -> Reply {
    let exposures = operator.services.advisories.node_exposures(&operator.ctx, &node.id.into()).await?;
    operator.render(|| page(operator, node, crate::pages::advisories::exposures(&exposures))).await
}

pub async fn receipts(operator: &Operator, node: &Node) -> Reply {
    let all =
        operator.services.fleet.node_receipts(&operator.ctx, &node.id.into(), &operator.paging()).await?;
    let table = || {
        let text = "The node signs one each time that it cleans a GPU or a slice.";
        Table::paged("Cleaning receipts", &all)
            .keyed(|receipt| receipt.id)
            .column("Device", |receipt| {
                let signed =
                    Facts::new().row("Receipt", mono(receipt.id)).row("Statement", mono(&receipt.statement));
                disclosure(receipts::device(receipt), signed.view())
            })
            .column("Result", receipts::result)
            .wide()
            .number("Cleaned", |receipt| when(receipt.recorded_at))
            .or(view! { <Empty icon=LuFileCheck title="No receipts" text=text /> })
    };
    operator.render(|| page(operator, node, table())).await
}

pub async fn history(operator: &Operator, node: &Node) -> Reply {
    let history = operator.services.fleet.node_timeline(&operator.ctx, &node.id.into()).await?;
    let card = || {
        let log = more(paths::with("/admin/audit", "target", node.id), "Audit log");
        Card::new("History")
            .note(format!("The latest {}.", count(history.len(), "step")))
            .aside(operator.lacks(Permission::AuditRead).is_none().then_some(log))
            .body(timeline::of_actions(&history, happening))
    };
    operator.render(|| page(operator, node, card())).await
}

fn happening(action: &str) -> String {
    let words = match action {
        "bmc_delete" => "BMC removed",
        "bmc_set" => "BMC set",
        "command" => "Command sent",
        "declare_off" => "Declared off",
        "enrol" => "Enrolled",
        "fault" => "Fault recorded",
        "hold" => "Held",
        "import" => "Imported",
        "inventory" => "Inventory changed",
        "layout" => "Layout requested",
        "observe" => "Changed in Kubernetes",
        "power" => "Power switching",
        "release" => "Hold released",
        "renew" => "Certificate renewed",
        "retire" => "Retired",
        "revoke" => "Certificate revoked",
        plain => return sentence_case(plain),
    };
    words.to_owned()
}
