//! The price list, for anyone.

use berth_wire::catalog::{Listing, ListingQuery};

use crate::pages::{prelude::*, shared::listings};

pub async fn show(visit: Visit) -> Reply {
    let query = ListingQuery { currency: visit.form.get("currency")?, org: None };
    let on_sale = visit.services.compute.listings(&visit.ctx, &query, WHOLE).await?.items;
    let (href, label) =
        if visit.is_signed_in() { ("/", "Open the console") } else { ("/sign-up", "Create an account") };
    visit.render_public(|| {
        Page::new("Prices")
            .lede(listings::WAYS_TO_BUY)
            .actions(view! { <LinkButton href=href label=label look=Look::Primary /> })
            .body(listings::cards(&on_sale, order))
    })
}

fn order(listing: &Listing) -> Option<AnyView> {
    let href = paths::order(&listing.offering.name);
    (!listing.prices.is_empty()).then(|| view! { <LinkButton href=href label="Order" /> }.into_any())
}
