//! All orgs, with their quota and use.

use berth_wire::{compute::Account, iam::OrgFilter};

use crate::pages::{prelude::*, shared::names::named_link};

pub async fn show(operator: Operator) -> Reply {
    let (services, ctx) = (&operator.services, &operator.ctx);
    let accounts = services
        .compute
        .accounts(ctx, &read!(operator.form, OrgFilter { search })?, &operator.sortable_paging())
        .await?;
    let revenues = services.billing.revenue(ctx).await?;
    let earned = |account: &Account| {
        let own =
            revenues.iter().flat_map(|revenue| &revenue.by_org).find(|earned| earned.org == account.name);
        own.map(|earned| earned.amount).unwrap_or_default()
    };
    let page = || {
        let table = Sorted::page(&accounts).by("Name", |one| &one.name).by("GPUs", |one| one.gpus_used).by("This month", |one| (one.currency, earned(one))).by("Created", |one| one.created_at).table("Orgs")
            .column("Name", |account| {
                let name = named_link(paths::admin("orgs", &account.name), &account.name, &account.display_name);
                view! { <div class="inline">{name} {account.closed.then(|| view! { <Badge text="Closed" /> })}</div> }
            })
            .wide()
            .column("Quota", |account| {
                let rest = (account.gpu_quota - account.gpus_used).max(0);
                view! {
                    <Stack
                        parts=vec![("used", account.gpus_used), ("rest", rest)]
                    />
                }
            })
            .number("GPUs", |account| {
                format!("{} of {}", grouped(account.gpus_used), grouped(account.gpu_quota))
            })
            .number("This month", |account| money(earned(account), account.currency))
            .wide()
            .number("Created", |account| when(account.created_at))
            .or(view! {
                <Empty
                    icon=LuBuilding2
                    title="No orgs found"
                    text="People found their own after signing up."
                />
            });
        Page::new("Orgs").body(view! {
            <Filters><SearchFilter name="search" label="Search by name" /></Filters>
            {table}
        })
    };
    operator.render(page).await
}
