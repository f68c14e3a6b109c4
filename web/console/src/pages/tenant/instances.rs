//! The instances of a project, or of the whole org.

use berth_wire::{
    catalog::Purchase,
    compute::{Instance, InstanceFilter, InstanceSort, InstanceState},
    usage::UsageQuery,
};

use super::instance::gpu_unit;
use super::new_instance::obstacle;
use crate::pages::prelude::*;

pub async fn show(tenant: Tenant) -> Reply {
    let (services, ctx, org) = (&tenant.services, &tenant.ctx, &tenant.org);
    let project = Some(tenant.project_ref()?).filter(|_| tenant.form.given("in") != Some("org"));
    if project.is_some() {
        tenant.require(Permission::InstanceRead)?;
    }
    let filter = read!(tenant.form, InstanceFilter { state, offering, reservation, search, sort })?;
    let instances = services.compute.instances(ctx, org, project.as_ref(), &filter, &tenant.paging()).await?;
    let project = project.filter(|_| tenant.lacks(Permission::UsageRead).is_none());
    let usage = tenant.readable_usage(&UsageQuery { project, ..UsageQuery::default() }).await?;
    let offerings =
        choices(super::catalog::load(&tenant).await?.iter().map(|listing| &listing.offering.name));
    let scopes = vec![
        Choice::new("", format!("Project {}", tenant.project()?.name)),
        Choice::new("org", "All projects"),
    ];

    let change = tenant.paths_with(Permission::InstanceManage).map(|project| project.change_instances());
    let cost = |instance: &Instance| {
        let usage = usage.as_ref().filter(|_| tenant.holds_in(Permission::UsageRead, instance.project_id))?;
        let used = usage.by_instance.iter().find(|used| used.instance_id == instance.id);
        Some(money(used.map(|used| used.amount).unwrap_or_default(), usage.currency))
    };
    let page = || {
        let (title, text) = match (filter.state, &filter.offering, &filter.search) {
            (None, None, None) => ("No instances yet", "Order one. You pay only while it runs."),
            _ => ("No instances match", "Change or clear the filters."),
        };
        let empty = view! { <Empty icon=LuBox title=title text=text /> };
        let table = Table::paged("Instances", &instances).choosing(
            change.clone().unwrap_or_default(),
            if change.is_some() { super::change_instances::ACTIONS } else { &[] },
            |one| {
                let may =
                    one.cluster.is_none() && tenant.holds_in(Permission::InstanceManage, one.project_id);
                may.then(|| (one.id.to_string(), one.name.clone()))
            },
        );
        let table = leading_columns(&tenant, table)
            .wide()
            .column("Region", |instance| or_dash(instance.region.clone()))
            .wide()
            .number("GPUs", |instance| {
                or_dash((instance.gpus > 0).then(|| format!("{} {}", instance.gpus, gpu_unit(instance))))
            })
            .number("This month", |instance| or_dash(cost(instance)))
            .wide()
            .number("Created", |instance| when(instance.created_at));
        let sorts = vec![Choice::new("", "Newest first"), Choice::new(InstanceSort::Name, "By name")];
        Page::new("Instances").live().actions(order_button(&tenant)).body(view! {
            <Filters>
                <SearchFilter name="search" label="Search by name" />
                <PickFilter name="in" label="Projects" choices=scopes />
                <PickFilter name="state" label="State" any="Any state" choices=labelled(InstanceState::ALL) />
                <PickFilter name="offering" label="Offering" any="Any offering" choices=offerings />
                <PickFilter name="sort" label="Sort" choices=sorts />
            </Filters>
            {table.or(empty)}
        })
    };
    tenant.render(page).await
}

pub(crate) fn leading_columns<'a>(tenant: &Tenant, table: Table<'a, Instance>) -> Table<'a, Instance> {
    let href = |instance: &Instance| tenant.paths().project(&instance.project).instance(&instance.name);
    table
        .keyed(|instance| instance.id)
        .column("Name", |instance| {
            two_lines(
                link(href(instance), &instance.name),
                instance
                    .display_name
                    .clone()
                    .or_else(|| Some(format!("In the cluster {}", instance.cluster.as_ref()?))),
            )
        })
        .column("State", |instance| {
            let place = instance.queue_place.map(|place| format!("Place {}", grouped(place)));
            two_lines(
                state(instance.state),
                instance.reclaim_at.map(|_| "Being reclaimed".to_owned()).or(place),
            )
        })
        .wide()
        .column("Project", |instance| instance.project.clone())
        .wide()
        .column("Offering", |instance| {
            let bought =
                (instance.purchase != Purchase::OnDemand).then(|| instance.purchase.label().to_owned());
            two_lines(instance.offering.clone(), bought)
        })
}

pub(super) fn order_button(tenant: &Tenant) -> AnyView {
    let href = tenant
        .paths_with(Permission::InstanceManage)
        .map(|project| project.new_instance())
        .unwrap_or_default();
    view! {
        <LinkButton
            href=href
            label="Order an instance"
            icon=LuPlus
            look=Look::Primary
            unless=obstacle(tenant)
        />
    }
    .into_any()
}
