//! Every org's reservations, and the quotes and offers that hold capacity.

use berth_kernel::Scope;
use berth_wire::reservations::{Quote, ReservationFilter, ReservationState};

use super::{LIST, path};
use crate::pages::{capacity::reservations::shown, prelude::*};

pub async fn show(operator: Operator) -> Reply {
    let (compute, ctx) = (&operator.services.compute, &operator.ctx);
    let filter = read!(operator.form, ReservationFilter { state, offering })?;
    let booked = compute.reservations(ctx, Scope::Installation, &filter, &operator.sortable_paging()).await?;
    let quotes = compute.quotes(ctx, Scope::Installation, WHOLE).await?.items;
    let offerings = operator.services.catalog.offerings(ctx, WHOLE).await?.items;
    let offerings = choices(offerings.iter().map(|offering| &offering.name));
    let page = || {
        let text = "Tenants book from their calendar. If you set filters, clear them.";
        let table = shown::sorted(&booked);
        let table = shown::table(table, |one| path(&one.org, one.id), ("Org", |one| one.org.clone()))
            .or(view! { <Empty icon=LuCalendarDays title="No reservations" text=text /> });
        Page::new("Reservations")
            .live()
            .lede("What you have promised. An org's limits and private offers are set on its own page.")
            .actions(view! { <LinkButton href="/admin/reservation-terms" label="Terms and limits" icon=LuScale /> })
            .body(view! {
                <Filters>
                    <PickFilter name="state" label="State" any="Any state" choices=labelled(ReservationState::ALL) />
                    <PickFilter name="offering" label="Offering" any="Any offering" choices=offerings />
                </Filters>
                {table}
                {(!quotes.is_empty()).then(|| quotes_card(&operator, &quotes))}
            })
    };
    operator.render(page).await
}

fn quotes_card(operator: &Operator, quotes: &[Quote]) -> AnyView {
    let table = Table::new("Quotes and offers", quotes).column("For", |one| {
        let what = format!("{}: {}", shown::quote_kind(one), shown::size(one.count, &one.offering));
        two_lines(link(paths::admin("orgs", &one.org), &one.org), Some(what))
    });
    let table = shown::quote_columns(table).actions(|one| {
        let action = format!("{}/offers/{}/delete", paths::admin("orgs", &one.org), one.id);
        let unless = operator.lacks(Permission::FinanceManage);
        view! { <ActionButton action=action label="Withdraw" look=Look::Quiet unless=unless /> }
    });
    Card::new("Quotes and offers").note("Each holds its capacity until it expires.").body(table.view())
}

pub async fn withdraw(operator: Operator) -> Reply {
    let (org, offer) = (operator.param("org")?, operator.param("offer")?);
    let withdrawn = operator.services.compute.withdraw_offer(&operator.writer()?, &org, offer).await;
    operator.report(withdrawn, LIST, "Withdrew it. Its capacity is on sale again.").await
}
