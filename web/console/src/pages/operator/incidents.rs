//! Incidents and maintenance windows.

use berth_wire::incidents::IncidentFilter;

use crate::pages::{prelude::*, shared::incidents};

const TABS: &[(&str, &str)] = &[("", "All"), ("true", "Open"), ("false", "Past")];

pub async fn show(operator: Operator) -> Reply {
    let filter = read!(operator.form, IncidentFilter { open })?;
    let all =
        operator.services.compute.incidents(&operator.ctx, &filter, &operator.sortable_paging()).await?;
    let page = || {
        let text = "Declare an incident or announce maintenance, and the tenants on its nodes are told.";
        let table = Sorted::page(&all)
            .named(|one| &one.title)
            .by("State", |one| one.state)
            .by("When", |one| one.starts_at.instant())
            .table("Incidents")
            .keyed(|incident| incident.id)
            .column("Title", |incident| {
                two_lines(
                    link(paths::admin("incidents", incident.id), &incident.title),
                    Some(incident.kind.label().to_owned()),
                )
            })
            .column("State", incidents::badge)
            .wide()
            .column("Regions", |incident| incident.regions.join(", "))
            .wide()
            .number("When", incidents::period)
            .or(view! { <Empty icon=LuSiren title="No incidents" text=text /> });
        let unless = operator.lacks(Permission::FleetManage);
        Page::new("Incidents")
            .live()
            .lede("Incidents and maintenance. Anyone can read them on the status page.")
            .actions(view! {
                <LinkButton href="/status" label="Status page" icon=LuActivity />
                <LinkButton href="/admin/new-incident" label="Declare" icon=LuPlus look=Look::Primary unless=unless />
            })
            .body(view! { <Tabs name="open" label="Which incidents" tabs=TABS /> {table} })
    };
    operator.render(page).await
}
