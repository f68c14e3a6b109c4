//! An org at a glance: what runs, what it costs, and what needs attention.

use berth_kernel::{Error, Scope};
use berth_wire::{
    PageQuery,
    access::SupportState,
    compute::{
        Instance, InstanceCount, InstanceFilter, InstanceState, OrderFilter, OrderState, Quota, QuotaResource,
    },
    incidents::OrgIncident,
    usage::{Usage, UsageQuery},
};

use super::instances::{self, order_button};
use crate::pages::{
    capacity::reservations,
    money::spending::Overview,
    prelude::*,
    shared::{attention::Attention, incidents, listings, quotas, spend},
};

const LATEST: &PageQuery = &PageQuery::first(6);
const DEAREST: usize = 6;

pub async fn show(tenant: Tenant) -> Reply {
    let (services, ctx, org, paths) = (&tenant.services, &tenant.ctx, &tenant.org, tenant.paths());
    let sees_instances = tenant.lacks(Permission::InstanceRead).is_none();
    let work = async {
        let limits = services.compute.quotas(ctx, org, None, WHOLE).await?.items;
        let counts =
            if sees_instances { Some(services.compute.instance_counts(ctx, org).await?) } else { None };
        let troubles = troubles(&tenant, counts.as_deref().unwrap_or_default(), &limits).await?;
        let outlook = if tenant.holds(Permission::BillingRead) {
            Some(Overview::load(&tenant, org).await?)
        } else {
            None
        };
        Ok((troubles, limits, counts, outlook))
    };
    let news = async {
        let latest = if sees_instances { Some(in_state(&tenant, None).await?) } else { None };
        Ok((attention(&tenant).await?, latest))
    };
    let spend = async {
        let (usage, mut prices) =
            (tenant.readable_usage(&UsageQuery::default()).await?, Attention::default());
        if let Some(usage) = &usage {
            add_price_changes(&tenant, usage, &mut prices).await?;
        }
        Ok::<_, Error>((usage, prices))
    };
    let ((usage, prices), (troubles, limits, counts, outlook), (mut attention, latest)) =
        tokio::try_join!(spend, work, news)?;
    attention.append(troubles);
    attention.append(prices);

    let page = || {
        let all_clear = if sees_instances {
            "No instance has failed, and no quota is used up."
        } else {
            "No quota is used up."
        };
        let stats = (counts.is_some() || usage.is_some()).then(|| {
            let planned = outlook.as_ref().map(|outlook| outlook.spending.forecast);
            let spend = usage.as_ref().map(|usage| spend::stats(usage, planned));
            view! { <dl class="stats">{counts.as_deref().map(running)} {spend}</dl> }
        });
        let bare = stats.is_none().then(|| nothing_to_see(&tenant));
        Page::new("Home").live().actions(order_button(&tenant)).body(view! {
            {stats}
            <div class="split">
                <div class="column">
                    {bare}
                    {usage.as_ref().map(|usage| spend::daily(usage, Some(more(paths.usage(), "Usage"))))}
                    {latest.as_deref().map(|latest| latest_card(&tenant, latest))}
                </div>
                <div class="column">
                    {attention.card(all_clear)}
                    {outlook.as_ref().filter(|outlook| outlook.has_limits()).map(|outlook| outlook.card(&tenant))}
                    {Card::new("Quota").aside(more(paths.quotas(), "Quotas")).body(quotas::meters(&limits))}
                    {usage.as_ref().and_then(dearest)}
                </div>
            </div>
        })
    };
    tenant.render(page).await
}

fn nothing_to_see(tenant: &Tenant) -> AnyView {
    let own = tenant.ctx.user().map_or_else(|_| tenant.paths().members(), |user| tenant.paths().member(user));
    let action = view! { <LinkButton href=own label="See your permissions" /> }.into_any();
    let text = "You may see neither instances nor spend here. Ask an owner or admin of the org for a role.";
    Card::new("Your access")
        .body(view! { <Empty icon=LuLock title="Nothing to show" text=text action=action /> })
}

/// The incidents and maintenance on nodes that the org has instances on.
async fn add_incidents(tenant: &Tenant, attention: &mut Attention) -> Result<()> {
    if !tenant.holds(Permission::InstanceRead) {
        return Ok(());
    }
    for OrgIncident { incident, instances } in
        tenant.services.compute.org_incidents(&tenant.ctx, &tenant.org).await?
    {
        let touched = match &instances[..] {
            [one] => one.name.clone(),
            several => count(several.len(), "instance"),
        };
        let detail = format!("{}, for {touched}. {}.", incident.kind.label(), incidents::period(&incident));
        attention.add(
            incidents::tone(&incident),
            incidents::tenant_path(tenant, &incident),
            incident.title,
            Some(detail),
        );
    }
    Ok(())
}

/// The orders and support requests that wait for a decision.
async fn add_waiting(tenant: &Tenant, attention: &mut Attention) -> Result<()> {
    let (services, paths, scope) = (&tenant.services, tenant.paths(), Scope::Org(&tenant.org));
    if tenant.holds(Permission::OrderRead) {
        let filter = OrderFilter { state: Some(OrderState::PendingApproval), ..OrderFilter::default() };
        let orders = services.compute.orders(&tenant.ctx, scope, &filter, LATEST).await?;
        for order in orders.items {
            let detail = format!(
                "{} ordered {} at {} an hour.",
                order.ordered_by,
                order.product(),
                price(order.hourly_price, order.currency)
            );
            attention.add(
                Tone::Warning,
                paths.order(order.id),
                format!("{} waits for approval", order.subject()),
                Some(detail),
            );
        }
        if orders.next_cursor.is_some() {
            let all = paths::with(&paths.orders(), "state", OrderState::PendingApproval);
            attention.add(Tone::Warning, all, "More orders wait for approval".to_owned(), None);
        }
    }
    if tenant.holds(Permission::SupportApprove) {
        for grant in services.iam.support_grants(&tenant.ctx, scope, WHOLE).await?.items {
            let (tone, title) = match grant.state {
                SupportState::Requested => (Tone::Warning, "The operator asks for access"),
                SupportState::Active => (Tone::Plain, "The operator has access"),
                SupportState::Denied | SupportState::Ended | SupportState::Lapsed => continue,
            };
            attention.add(
                tone,
                paths.support(),
                title.to_owned(),
                Some(format!("{}: {}", grant.operator, grant.reason)),
            );
        }
    }
    Ok(())
}

async fn attention(tenant: &Tenant) -> Result<Attention> {
    let mut attention = Attention::default();
    add_incidents(tenant, &mut attention).await?;
    add_waiting(tenant, &mut attention).await?;
    reservations::add_attention(tenant, &mut attention).await?;
    Ok(attention)
}

/// The instances that have failed, and the quotas that are used up.
async fn troubles(tenant: &Tenant, counts: &[InstanceCount], limits: &[Quota]) -> Result<Attention> {
    let (mut attention, paths) = (Attention::default(), tenant.paths());
    let troubled =
        |count: &&InstanceCount| matches!(count.state, InstanceState::Failed | InstanceState::Recovering);
    for count in counts.iter().filter(troubled).filter(|count| count.instances > 0) {
        for instance in in_state(tenant, Some(count.state)).await? {
            let href = paths.project(&instance.project).instance(&instance.name);
            let title = format!("{} is {}", instance.name, instance.state);
            attention.add(instance.state.tone(), href, title, instance.state_reason);
        }
    }
    for (title, advice) in limits.iter().filter_map(exhausted) {
        attention.add(Tone::Warning, paths.quotas(), title, Some(advice.to_owned()));
    }
    Ok(attention)
}

async fn add_price_changes(tenant: &Tenant, usage: &Usage, attention: &mut Attention) -> Result<()> {
    for listing in super::catalog::load(tenant).await? {
        let mut bought = usage.lines.iter().filter(|line| line.offering_id == Some(listing.offering.id));
        if let Some(change) = bought.find_map(|line| listings::next_price(&listing, line.purchase)) {
            let title = format!("The price of {} changes", listing.offering.name);
            attention.add(Tone::Plain, tenant.paths().catalog(), title, Some(change));
        }
    }
    Ok(())
}

async fn in_state(tenant: &Tenant, state: Option<InstanceState>) -> Result<Vec<Instance>> {
    let filter = InstanceFilter { state, ..InstanceFilter::default() };
    Ok(tenant.services.compute.instances(&tenant.ctx, &tenant.org, None, &filter, LATEST).await?.items)
}

fn exhausted(quota: &Quota) -> Option<(String, &'static str)> {
    match (quota.limit?, &quota.resource) {
        (0, QuotaResource::Gpus) => {
            Some(("This org has no GPU quota yet".to_owned(), "Ask the operator for one before you order."))
        }
        (limit, resource) if limit > 0 && quota.used >= limit => {
            let title = format!("{}: the quota is used up", quotas::title(&quota.resource));
            let advice = match resource {
                QuotaResource::StorageGib => {
                    "Delete a volume, a snapshot or a stopped instance, or ask the operator for more."
                }
                _ => "Stop an instance, or ask the operator for more.",
            };
            Some((title, advice))
        }
        _ => None,
    }
}

fn running(counts: &[InstanceCount]) -> AnyView {
    let running = counts.iter().find(|count| count.state == InstanceState::Running);
    let (gpus, instances) = running.map_or((0, 0), |count| (count.gpus, count.instances));
    view! {
        <Stat label="GPUs running" value=grouped(gpus) note=format!("In {}", count(instances, "instance")) />
    }
    .into_any()
}

fn latest_card(tenant: &Tenant, latest: &[Instance]) -> AnyView {
    let table = instances::leading_columns(tenant, Table::new("Latest instances", latest))
        .number("GPUs", |instance| grouped(instance.gpus))
        .wide()
        .number("Created", |instance| when(instance.created_at));
    let text = "Order one to see it here. The catalog has prices and what is free now.";
    let action = view! { <LinkButton href=tenant.paths().catalog() label="Browse the catalog" /> }.into_any();
    let all = tenant
        .paths_with(Permission::InstanceRead)
        .map(|project| paths::with(&project.instances(), "in", "org"));
    Card::new("Latest instances")
        .aside(all.map(|href| more(href, "All instances")))
        .body(table.or(view! { <Empty icon=LuBox title="No instances yet" text=text action=action /> }))
}

fn dearest(usage: &Usage) -> Option<AnyView> {
    let instances =
        usage.by_instance.iter().map(|used| (used.amount, used.instance.clone(), used.gpu_seconds));
    let reserved = usage.by_reservation.iter();
    let reserved =
        reserved.map(|used| (used.amount, format!("Reservation {}", used.reservation), used.gpu_seconds));
    let mut costs: Vec<_> = instances.chain(reserved).collect();
    costs.sort_by_key(|cost| std::cmp::Reverse(cost.0));
    let table = Table::new("Largest costs", &costs[..costs.len().min(DEAREST)])
        .column("For", |(_, name, _)| name.clone())
        .number("GPU-hours", |(_, _, seconds)| gpu_hours(*seconds))
        .number("Cost", |(amount, ..)| money(*amount, usage.currency));
    (!costs.is_empty()).then(|| Card::new("Largest costs this month").body(table.view()))
}
