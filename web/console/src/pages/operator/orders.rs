//! The orders of all orgs.

use berth_kernel::Scope;
use berth_wire::compute::OrderFilter;

use crate::pages::{prelude::*, shared::orders};

pub async fn show(operator: Operator) -> Reply {
    let filter = read!(operator.form, OrderFilter { state, project, instance, volume })?;
    let list = operator
        .services
        .compute
        .orders(&operator.ctx, Scope::Installation, &filter, &operator.sortable_paging())
        .await?;
    let page = || {
        let table = orders::table(
            orders::sorted(&list),
            |id| paths::admin("orders", id),
            ("Org", |order| order.org.clone()),
        );
        Page::new("Orders")
            .live()
            .lede("Refused orders show the demand that quota or capacity turned away.")
            .body(view! {
                <Filters>{orders::state_filter()}</Filters>
                {table}
            })
    };
    operator.render(page).await
}
