//! The org's reservations, its open quotes and offers, and the calendar.

use berth_kernel::Scope;
use berth_wire::reservations::{Quote, ReservationFilter};

use super::{calendar::Calendar, not_over, shown};
use crate::pages::{prelude::*, shared::attention::Attention};

async fn open_quotes(tenant: &Tenant) -> Result<Vec<Quote>> {
    if !tenant.holds(Permission::BillingRead) {
        return Ok(Vec::new());
    }
    Ok(tenant.services.compute.quotes(&tenant.ctx, Scope::Org(&tenant.org), WHOLE).await?.items)
}

pub async fn show(tenant: Tenant) -> Reply {
    let (compute, paths) = (&tenant.services.compute, tenant.paths());
    let (calendar, quotes) = (Calendar::load(&tenant).await?, open_quotes(&tenant).await?);
    let (all, paging) = (ReservationFilter::default(), tenant.sortable_paging());
    let booked = match tenant.holds(Permission::OrderRead) {
        true => Some(compute.reservations(&tenant.ctx, Scope::Org(&tenant.org), &all, &paging).await?),
        false => None,
    };
    let page = || {
        let quotes = (!quotes.is_empty()).then(|| {
            let table = Table::new("Quotes and offers", &quotes).column("For", |one| {
                let what = link(paths.quote(one.id), shown::size(one.count, &one.offering));
                two_lines(what, Some(shown::quote_kind(one).to_owned()))
            });
            Card::new("Quotes and offers")
                .note("Each holds its price and its capacity until it expires.")
                .body(shown::quote_columns(table).view())
        });
        let booked = booked.as_ref().filter(|booked| !booked.items.is_empty()).map(|booked| {
            let table = shown::sorted(booked);
            let table = shown::table(
                table,
                |one| paths.reservation(one.id),
                ("Charged to", |one| one.project.clone()),
            );
            Card::new("Booked").body(table.view())
        });
        let unless = tenant.lacks(Permission::BillingManage);
        Page::new("Reservations")
            .live()
            .lede("Capacity that is kept for you, from an hour to years. It is charged whether it is used or not.")
            .actions(view! { <LinkButton href=paths.new_reservation() label="Book capacity" icon=LuPlus look=Look::Primary unless=unless /> })
            .body((quotes, booked, calendar.card(&tenant)))
    };
    tenant.render(page).await
}

/// For the org's home: private offers, shortfalls, and reservations that end within a day.
pub async fn add_attention(tenant: &Tenant, attention: &mut Attention) -> Result<()> {
    let paths = tenant.paths();
    for offer in open_quotes(tenant).await?.into_iter().filter(|quote| quote.private_offer) {
        let title = format!("The operator offers {}", shown::size(offer.count, &offer.offering));
        let detail = format!("The offer holds until {}.", minute(offer.expires_at));
        attention.add(Tone::Plain, paths.quote(offer.id), title, Some(detail));
    }
    if !tenant.holds(Permission::OrderRead) {
        return Ok(());
    }
    for one in not_over(tenant).await? {
        if one.short > 0 {
            let title = format!("The reservation {} is short of {}", one.name, count(one.short, "instance"));
            attention.add(
                Tone::Bad,
                paths.reservation(one.id),
                title,
                Some("That part is not charged.".to_owned()),
            );
        }
        if shown::ends_soon(&one, tenant.now()) {
            let detail = format!("Its instances can run until {}.", minute(one.usable_until));
            let title = format!("The reservation {} ends soon", one.name);
            attention.add(Tone::Warning, paths.reservation(one.id), title, Some(detail));
        }
    }
    Ok(())
}
