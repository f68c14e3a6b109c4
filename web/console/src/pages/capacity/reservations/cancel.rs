//! Cancelling a reservation, for no more than the fee that the page showed.

use berth_wire::reservations::CancelReservation;

use super::{form_page, load, shown};
use crate::pages::prelude::*;

pub async fn show(tenant: Tenant) -> Reply {
    let reservation = load(&tenant, Permission::BillingManage).await?;
    let page = || {
        let fee = reservation.cancellation_fee.unwrap_or_default();
        let cost = match fee.is_positive() {
            true => format!("Cancelling now costs {}, before tax.", money(fee, reservation.currency)),
            false => "Cancelling now is free.".to_owned(),
        };
        let stopped = (reservation.used > 0)
            .then(|| format!(" This stops the {} in it.", count(reservation.used, "instance")));
        let loss = format!("{cost} Its capacity goes back on sale at once.{}", stopped.unwrap_or_default());
        let (back, unless) = (tenant.paths().reservation(reservation.id), shown::unchangeable(&reservation));
        let label = format!("Type {} to confirm", reservation.name);
        form_page(&tenant, "Cancel", &reservation)
            .actions(view! { <LinkButton href=back label="Keep it" /> })
            .lede(shown::cancellation(reservation.cancellation))
            .body(view! {
                <PostForm submit="Cancel the reservation" look=Look::Danger unless=unless>
                    <Notice tone=Tone::Warning text=loss />
                    // Not `Hidden`, which after a refusal would send the old fee again.
                    <input type="hidden" name="accept_fee" value=fee.to_string() />
                    <Input name="confirm" label=label autofocus=true />
                </PostForm>
            })
    };
    tenant.render(page).await
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    let reservation = load(&tenant, Permission::BillingManage).await?;
    let cancelled = async {
        tenant.form.confirm(&reservation.name)?;
        let request = read!(tenant.form, CancelReservation { accept_fee })?;
        tenant
            .services
            .compute
            .cancel_reservation(&tenant.writer()?, &tenant.org, &reservation.id.into(), request)
            .await
    }
    .await;
    let Some(_) = tenant.accept(cancelled)? else { return show(tenant).await };
    tenant.done(&tenant.paths().reservation(reservation.id), "Cancelled the reservation.").await
}
