//! Offering one org capacity at a price of its own.

use berth_wire::reservations::{CreateOffer, PaymentPlan, ReservationQuery};

use super::{LIST, terms};
use crate::pages::{
    capacity::reservations::{asked, shown, wish_fields},
    prelude::*,
};

fn request(visit: &Visit) -> Result<CreateOffer> {
    let ReservationQuery { offering, count, starts_at, ends_at, region, one_fabric, payment } = asked(visit)?;
    Ok(CreateOffer {
        offering,
        count,
        starts_at,
        ends_at,
        region,
        one_fabric,
        payment,
        unit_price: visit.form.get("unit_price")?,
        cancellation: Some(terms::cancellation(visit)?),
        expires_at: visit.form.get("expires_at")?,
        note: visit.form.get("note")?,
    })
}

pub async fn show(operator: Operator) -> Reply {
    operator.require(Permission::FinanceManage)?;
    let (services, ctx) = (&operator.services, &operator.ctx);
    let org = services.iam.org(ctx, &operator.param("org")?).await?;
    let usual = services.compute.reservation_settings(ctx).await?.terms.cancellation;
    let offerings = services.catalog.offerings(ctx, WHOLE).await?.items;
    let offerings = choices(offerings.iter().filter(|one| !one.retired).map(|one| &one.name));
    let regions =
        choices(services.catalog.regions(ctx, WHOLE).await?.items.iter().map(|region| &region.name));
    let page = || {
        let (back, price) =
            (paths::admin("orgs", &org.name), format!("Price of a GPU-hour ({})", org.currency));
        let summary = operator.same_request(&format!("{back}/offers"), request(&operator));
        Page::new(format!("Private offer to {}", org.name))
            .under("Orgs", "/admin/orgs")
            .under(&org.display_name, &back)
            .narrow()
            .lede("It holds its capacity until it expires. The org gets a mail, and its booking limits do not apply.")
            .body(view! {
                <PostForm submit="Send offer" cancel=back summary=summary>
                    <Select name="offering" label="Offering" choices=offerings />
                    {wish_fields(regions)}
                    <div class="pair">
                        <Input name="unit_price" label=price hint="Without a GPU, of an instance-hour. No discount is taken off it." />
                        <Select name="payment" label="Payment" choices=labelled(PaymentPlan::ALL) />
                    </div>
                    {terms::cancellation_fields(usual)}
                    <Input name="expires_at" label="Expires" kind="datetime-local" optional=true hint="Without a time, in 7 days, or sooner if it starts before that." />
                    <Input name="note" label="Note" optional=true hint="The org sees it." />
                </PostForm>
            })
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::FinanceManage)?;
    let org = operator.param("org")?;
    let offer = async {
        operator.services.compute.create_offer(&operator.writer()?, &org, request(&operator)?).await
    }
    .await;
    let Some(offer) = operator.accept(offer)? else { return show(operator).await };
    let (what, total) = (shown::size(offer.count, &offer.offering), money(offer.price.total, offer.currency));
    operator.done(LIST, format!("Offered {} {what} for {total}.", offer.org)).await
}
