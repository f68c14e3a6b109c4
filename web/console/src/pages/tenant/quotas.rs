//! The org's quotas, those of its projects, and its requests for more.

use berth_kernel::Scope;
use berth_wire::{
    PageQuery,
    policy::{QuotaRequest, QuotaRequestFilter, QuotaRequestState},
};

use crate::pages::{
    prelude::*,
    shared::{quota_requests, quotas},
};

const LATEST: &PageQuery = &PageQuery::first(20);

pub async fn show(tenant: Tenant) -> Reply {
    let (services, ctx, org) = (&tenant.services, &tenant.ctx, &tenant.org);
    let own = services.compute.quotas(ctx, org, None, WHOLE).await?.items;
    let projects = services.iam.projects(ctx, org, &PageQuery { limit: Some(10), ..tenant.paging() }).await?;
    let requests = services
        .compute
        .quota_requests(ctx, Scope::Org(org), &QuotaRequestFilter::default(), LATEST)
        .await?
        .items;
    let ids: Vec<_> = projects.items.iter().map(|project| project.id).collect();
    let divided = services.compute.quotas_of_projects(ctx, org, &ids).await?;

    let page = || {
        let divided =
            projects.items.iter().filter_map(|project| Some((&project.name, divided.get(&project.id)?)));
        let cards = divided.map(|(name, limits)| {
            let (form, unless) =
                (tenant.paths().project(name).quota(), tenant.lacks(Permission::ProjectManage));
            let list = quotas::list(limits, unless.is_none().then_some(&form));
            let add = view! {
                <LinkButton href=form label="Add a limit" icon=LuPlus look=Look::Quiet unless=unless />
            };
            Card::new(format!("Project {name}")).aside(add).body(list)
        });
        let org_card = Card::new("The whole org")
            .note("The operator sets these.")
            .aside(view! {
                <LinkButton
                    href=tenant.paths().request_quota()
                    label="Ask for more"
                    unless=tenant.lacks(Permission::QuotaRequest)
                />
            })
            .body(quotas::list(&own, None));
        Page::new("Quotas")
            .live()
            .lede("Limits on what is held at one time. An order must fit the org's and its project's. \
                   A stopped instance holds only its home disk, which then counts as storage. \
                   Instances in reservations are not counted.")
            .body(view! {
                <div class="halves">
                    <div class="column">{org_card} {(!requests.is_empty()).then(|| requests_card(&tenant, &requests))}</div>
                    <div class="column">{cards.collect_view()} {pager(projects.next_cursor.as_deref())}</div>
                </div>
            })
    };
    tenant.render(page).await
}

fn requests_card(tenant: &Tenant, requests: &[QuotaRequest]) -> AnyView {
    let table = quota_requests::columns(Table::new("Requests", requests)).actions(|request| {
        let action = format!("{}/{}/withdraw", tenant.paths().quota_requests(), request.id);
        let unless = tenant.lacks(Permission::QuotaRequest);
        (request.state == QuotaRequestState::Open)
            .then(|| view! { <ActionButton action=action label="Withdraw" look=Look::Quiet unless=unless /> })
    });
    Card::new("Latest requests").body(table.view())
}

pub async fn withdraw(tenant: Tenant) -> Reply {
    let withdrawn = tenant
        .services
        .compute
        .withdraw_quota_request(&tenant.writer()?, &tenant.org, tenant.param("request")?)
        .await;
    tenant.report(withdrawn, &tenant.paths().quotas(), "Withdrew the request.").await
}
