//! Setting or announcing the price of an offering or a storage class.

use berth_types::Currency;
use berth_wire::catalog::{CreatePrice, PriceUnit, Purchase};

use crate::pages::{prelude::*, shared::listings::per};

fn request(visit: &Visit) -> Result<CreatePrice> {
    read!(visit.form, CreatePrice { purchase, amount, currency, unit, effective_at })
}

pub async fn show(operator: Operator) -> Reply {
    operator.require(Permission::PriceManage)?;
    let catalog = &operator.services.catalog;
    let (title, kind, name, unit) = if operator.has_param("class") {
        let class = catalog.storage_class(&operator.ctx, &operator.param("class")?).await?;
        ("Storage classes", "storage-classes", class.name, PriceUnit::GibHour)
    } else {
        let offering = catalog.offering(&operator.ctx, &operator.param("offering")?).await?;
        ("Offerings", "offerings", offering.name.clone(), offering.price_unit())
    };
    let (back, currency) = (paths::admin(kind, &name), catalog.settings().currency);
    let (example, purchases) = match unit {
        PriceUnit::GibHour => ("Such as 0.0001.", &[Purchase::OnDemand][..]),
        PriceUnit::GpuHour | PriceUnit::InstanceHour => ("Such as 2.50.", Purchase::ALL),
    };
    let page = || {
        let summary = operator.same_request(&format!("{back}/prices"), request(&operator));
        Page::new("New price")
            .under(title, format!("/admin/{kind}"))
            .under(&name, &back)
            .narrow()
            .lede("It applies to what is already in use too, from the time that it takes effect.")
            .body(view! {
                <PostForm submit="Set price" cancel=&back summary=summary>
                    <Hidden name="unit" value=unit.as_str() />
                    <div class="pair">
                        <Input
                            name="amount"
                            label=format!("Price of {}", per(unit))
                            hint=example
                            autofocus=true
                        />
                        <Select
                            name="currency"
                            label="Currency"
                            choices=choices(Currency::ALL)
                            value=currency.as_str()
                        />
                    </div>
                    <Select
                        name="purchase"
                        label="Purchase"
                        choices=labelled(purchases)
                        hint="It is sold only in the ways that have a price. A reservation keeps the price that it was bought at."
                    />
                    <Input
                        name="effective_at"
                        label="Takes effect"
                        kind="datetime-local"
                        optional=true
                        hint="Without a time, at once."
                    />
                </PostForm>
            })
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    let (catalog, ctx, request) = (&operator.services.catalog, operator.writer()?, request(&operator));
    let (new, back) = if operator.has_param("class") {
        let class = operator.param("class")?;
        (
            async { catalog.create_storage_price(&ctx, &class, request?).await }.await,
            paths::admin("storage-classes", class),
        )
    } else {
        let offering = operator.param("offering")?;
        (
            async { catalog.create_price(&ctx, &offering, request?).await }.await,
            paths::admin("offerings", offering),
        )
    };
    let Some(new) = operator.accept(new)? else { return show(operator).await };
    let from = exact_time(new.effective_at.instant());
    operator.done(&back, format!("{} {} from {from}.", price(new.amount, new.currency), per(new.unit))).await
}
