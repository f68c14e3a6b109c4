//! Adding time to a reservation.

use berth_wire::reservations::{Estimate, ExtendReservation};

use super::{form_page, load, or_why, shown};
use crate::pages::{prelude::*, tenant::new_instance::remedy};

fn request(visit: &Visit) -> Result<ExtendReservation> {
    read!(visit.form, ExtendReservation { ends_at })
}

pub async fn show(mut tenant: Tenant) -> Reply {
    let reservation = load(&tenant, Permission::BillingManage).await?;
    let end = reservation.ends_at.instant();
    tenant.form.prefill("ends_at", [field_time(end + time::Duration::DAY)]);
    let (compute, which) = (&tenant.services.compute, reservation.id.into());
    let found = match request(&tenant) {
        Ok(longer) => or_why(compute.estimate_extension(&tenant.ctx, &tenant.org, &which, &longer).await)?,
        Err(_) => Err("Fill in the new end to see the price.".to_owned()),
    };
    let page = || {
        let (back, unless) = (tenant.paths().reservation(reservation.id), shown::unchangeable(&reservation));
        let estimate = match &found {
            Ok(estimate) => summary(estimate),
            Err(why) => view! { <Notice text=why /> }.into_any(),
        };
        let summary = view! {
            <div id="summary" data-live="">{estimate}</div>
            {tenant.same_request(&format!("{back}/extend"), request(&tenant))}
        };
        let lede = format!("It ends on {}. The added time is a new purchase, at today's price.", minute(end));
        form_page(&tenant, "Extend", &reservation).lede(lede).body(view! {
            <PostForm submit="Extend" cancel=back remedy=remedy(&tenant) summary=summary.into_any() unless=unless>
                <Input name="ends_at" label="New end" kind="datetime-local" />
            </PostForm>
        })
    };
    tenant.render(page).await
}

fn summary(estimate: &Estimate) -> AnyView {
    let (total, facts) = shown::priced(&estimate.price, estimate.currency);
    let (tone, text) = match estimate.fit.fits {
        true => (Tone::Good, "It fits."),
        false => (Tone::Warning, "It does not fit. Try an earlier end, or book another reservation."),
    };
    Card::new("The added time").body(view! { {total} <Notice tone=tone text=text /> {facts.view()} })
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    tenant.require(Permission::BillingManage)?;
    let (compute, which) = (&tenant.services.compute, tenant.param("reservation")?);
    let extended =
        async { compute.extend_reservation(&tenant.writer()?, &tenant.org, &which, request(&tenant)?).await }
            .await;
    let Some(extended) = tenant.accept(extended)? else { return show(tenant).await };
    let message = format!("Extended to {}.", minute(extended.ends_at.instant()));
    tenant.done(&tenant.paths().reservation(extended.id), message).await
}
