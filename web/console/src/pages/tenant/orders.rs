//! The org's orders.

use berth_kernel::Scope;
use berth_wire::compute::OrderFilter;

use crate::pages::{prelude::*, shared::orders};

pub async fn show(tenant: Tenant) -> Reply {
    let filter = read!(tenant.form, OrderFilter { state, project, instance, volume })?;
    let list = tenant
        .services
        .compute
        .orders(&tenant.ctx, Scope::Org(&tenant.org), &filter, &tenant.sortable_paging())
        .await?;
    let projects =
        tenant.projects.iter().filter(|project| tenant.holds_in(Permission::OrderRead, project.id));
    let projects = choices(projects.map(|project| &project.name));
    let page = || {
        let subject = filter.instance.map(|_| "instance").or(filter.volume.map(|_| "volume or snapshot"));
        let only_one = subject.map(|subject| {
            view! {
                <Notice
                    text=format!("These are the orders of one {subject}.")
                    remedy=Some((tenant.paths().orders(), "Show all"))
                />
            }
        });
        let table = orders::table(
            orders::sorted(&list),
            |id| tenant.paths().order(id),
            ("Project", |order| order.project.clone()),
        );
        Page::new("Orders").live().lede("Who asked for what, at which price, and what came of it.").body(
            view! {
                <Filters>
                    {orders::state_filter()}
                    <PickFilter name="project" label="Project" any="Any project" choices=projects />
                </Filters>
                {only_one}
                {table}
            },
        )
    };
    tenant.render(page).await
}
