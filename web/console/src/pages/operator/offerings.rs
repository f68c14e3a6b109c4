//! The offerings, retired ones included.

use berth_wire::catalog::{ListingQuery, Offering};

use super::retirement;
use crate::pages::{
    prelude::*,
    shared::{listings, names::named_link},
};

pub async fn show(operator: Operator) -> Reply {
    let offerings = operator.services.catalog.offerings(&operator.ctx, &operator.sortable_paging()).await?;
    let on_sale =
        operator.services.compute.listings(&operator.ctx, &ListingQuery::default(), WHOLE).await?.items;
    let listing = |offering: &Offering| on_sale.iter().find(|listing| listing.offering.id == offering.id);
    let page = || {
        let table = Sorted::page(&offerings)
            .named(|one| &one.name)
            .by("Name", |one| &one.name)
            .by("State", |one| one.retired)
            .by("Size", |one| (one.gpus, one.cpus))
            .table("Offerings")
            .column("Name", |offering| {
                named_link(paths::admin("offerings", &offering.name), &offering.name, &offering.display_name)
            })
            .column("State", |offering| retirement::badge(offering.retired))
            .wide()
            .column("Size", |offering| two_lines(listings::gpus(offering), Some(listings::host(offering))))
            .wide()
            .column("Isolation", |offering| offering.isolation.label())
            .wide()
            .number("Available", |offering| {
                or_dash(listing(offering).map(|listing| grouped(listing.available)))
            })
            .number("Price", |offering| {
                let unit = listings::per(offering.price_unit());
                or_dash(
                    listing(offering).and_then(listings::unit_price).map(|each| two_lines(each, Some(unit))),
                )
            })
            .or(view! {
                <Empty
                    icon=LuLayoutGrid
                    title="No offerings"
                    text="Create one from your pools, then give it a price."
                />
            });
        Page::new("Offerings")
            .lede("The sizes of instance that tenants can order, with their on-demand prices.")
            .actions(view! {
                <LinkButton
                    href="/admin/new-offering"
                    label="New offering"
                    icon=LuPlus
                    look=Look::Primary
                    unless=operator.lacks(Permission::PriceManage)
                />
            })
            .body(table)
    };
    operator.render(page).await
}
