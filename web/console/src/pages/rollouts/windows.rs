//! The windows in which an org's instances restart for an update.

use berth_wire::rollouts::PatchWindow;

use crate::pages::{prelude::*, shared::incidents};

const NAMED: usize = 5;

pub async fn show(tenant: Tenant) -> Reply {
    let windows = tenant.page_of(&tenant.services.compute.patch_windows(&tenant.ctx, &tenant.org).await?);
    let page = || {
        let text =
            "When a node under your instances needs an update, you get a mail and its window shows here.";
        let table = Table::paged("Patch windows", &windows)
            .keyed(|one| one.maintenance.incident.id)
            .column("Update", |one| {
                let incident = &one.maintenance.incident;
                two_lines(
                    link(incidents::tenant_path(&tenant, incident), &incident.title),
                    Some(instances(one)),
                )
            })
            .column("When", |one| incidents::period(&one.maintenance.incident))
            .wide()
            .column("State", |one| incidents::badge(&one.maintenance.incident))
            .wide()
            .number("Deadline", |one| when(one.deadline))
            .or(view! { <Empty icon=LuCalendarClock title="No windows ahead" text=text /> });
        Page::new("Patch windows")
            .live()
            .lede("When your instances restart for an update of their nodes. Open a window to move it.")
            .body(table)
    };
    tenant.render(page).await
}

pub fn instances(window: &PatchWindow) -> String {
    let all = &window.maintenance.instances;
    let names =
        Vec::from_iter(all.iter().take(NAMED).map(|one| format!("{}/{}", one.project, one.name))).join(", ");
    if all.len() > NAMED { format!("{names} and {} more", grouped(all.len() - NAMED)) } else { names }
}
