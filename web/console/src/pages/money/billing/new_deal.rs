//! Agreeing a price or a discount.

use berth_wire::contracts::CreateDeal;

use super::customer::Customer;
use crate::pages::prelude::*;

fn request(visit: &Visit) -> Result<CreateDeal> {
    read!(
        visit.form,
        CreateDeal { offering, storage_class, purchase, unit_price, percent_off, starts_at, ends_at }
    )
}

pub async fn show(operator: Operator) -> Reply {
    let customer = Customer::load(&operator, Permission::FinanceManage).await?;
    let amount = customer.in_currency("Price");
    let (catalog, ctx) = (&operator.services.catalog, &operator.ctx);
    let offerings = choices(catalog.offerings(ctx, WHOLE).await?.items.iter().map(|offering| &offering.name));
    let classes = choices(catalog.storage_classes(ctx, WHOLE).await?.items.iter().map(|class| &class.name));
    let page = || {
        let (summary, back) =
            (operator.same_request(&customer.path("deals"), request(&operator)), customer.back());
        customer.page("Price or discount").narrow().lede("It applies to what is already in use too, from the time that it starts.").body(view! {
            <PostForm submit="Save" cancel=back summary=summary>
                <div class="pair">
                    <Select name="offering" label="Offering" blank="None" choices=offerings hint="With neither, a discount is for everything." />
                    <Select name="storage_class" label="Or storage class" blank="None" choices=classes />
                </div>
                <div class="pair">
                    <Input name="unit_price" label=amount optional=true hint="In the unit of its list price." />
                    <Input name="percent_off" label="Or percent off" optional=true />
                </div>
                <div class="pair">
                    <Input name="starts_at" label="Starts" kind="datetime-local" optional=true hint="Without a time, at once." />
                    <Input name="ends_at" label="Ends" kind="datetime-local" optional=true />
                </div>
            </PostForm>
        })
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    let customer = Customer::load(&operator, Permission::FinanceManage).await?;
    let saved = async {
        operator.services.billing.create_deal(&operator.writer()?, &customer.org, request(&operator)?).await
    }
    .await;
    let Some(_) = operator.accept(saved)? else { return show(operator).await };
    operator.done(&customer.back(), "Saved the agreement.").await
}
