//! Where an order would go now, or what keeps it off every node.

use berth_wire::{
    capacity::{Placement, PlacementQuery},
    catalog::Purchase,
};
use rust_decimal::Decimal;

use crate::pages::prelude::*;

pub async fn show(mut operator: Operator) -> Reply {
    let catalog = &operator.services.catalog;
    let mut offerings = catalog.offerings(&operator.ctx, WHOLE).await?.items;
    offerings.retain(|offering| !offering.retired);
    let regions =
        choices(catalog.regions(&operator.ctx, WHOLE).await?.items.iter().map(|region| &region.name));
    operator.form.prefill("offering", offerings.first().map(|offering| &offering.name));
    let placement = match offerings.is_empty() {
        true => None,
        false => {
            let explained = explain(&operator).await.map_err(|error| error.in_field("offering"));
            operator.attempt(explained)?
        }
    };
    let page = || {
        let page = Page::new("Placement").lede("Where an order would go now, and why. Nothing is ordered.");
        if offerings.is_empty() {
            return page.body(
                view! { <Empty icon=LuLayoutGrid title="No offerings" text="Put one on sale first." /> },
            );
        }
        let offerings = choices(offerings.iter().map(|offering| &offering.name));
        page.body(view! {
            <Filters>
                <PickFilter name="offering" label="Offering" choices=offerings />
                <PickFilter name="purchase" label="Purchase" choices=labelled(&[Purchase::OnDemand, Purchase::Spot]) />
                <PickFilter name="region" label="Region" any="Any region" choices=regions />
                <SearchFilter name="org" label="For the org" />
                <TimeFilter name="ends_at" label="Stops at" />
            </Filters>
            <FilterErrors />
            {placement.as_ref().map(answer)}
        })
    };
    operator.render(page).await
}

async fn explain(operator: &Operator) -> Result<Placement> {
    let query = read!(operator.form, PlacementQuery { purchase, region, org, ends_at })?;
    operator.services.compute.explain_placement(&operator.ctx, &operator.form.get("offering")?, &query).await
}

fn answer(placement: &Placement) -> AnyView {
    let tone = if placement.node.is_some() { Tone::Good } else { Tone::Warning };
    let candidates = Table::new("Nodes with room", &placement.candidates)
        .column("Node", |one| {
            let note = match placement.node.as_ref() == Some(&one.node) {
                true => Some("Chosen"),
                false => one.shunned.then_some("Used last: incident, maintenance or slow cleaning"),
            };
            two_lines(link(paths::admin("nodes", &one.node), &one.node), note.map(str::to_owned))
        })
        .number("GPUs left", |one| grouped(one.gpus_left))
        .wide()
        .number("Spot reclaimed", |one| grouped(one.reclaims))
        .number("Waste", |one| Decimal::new(one.fragmentation, 3).to_string())
        .or(view! { <p class="faint">"No node has room."</p> });
    let obstacles = Table::new("Nodes without room", &placement.obstacles)
        .column("Why", |one| one.obstacle.label())
        .number("Nodes", |one| grouped(one.nodes))
        .or(view! { <p class="faint">"None."</p> });
    let waste = "The best first. Waste is how many more GPUs would be of no use to a typical order.";
    view! {
        <Notice tone=tone text=&placement.explanation />
        <div class="split">
            {Card::new("Nodes with room").note(waste).body(candidates)}
            {Card::new("Nodes without room").body(obstacles)}
        </div>
    }
    .into_any()
}
