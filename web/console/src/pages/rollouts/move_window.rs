//! One patch window, and the form that moves it.

use berth_wire::rollouts::{MoveWindow, PatchWindow};

use super::windows::instances;
use crate::pages::{prelude::*, shared::incidents};

fn request(visit: &Visit) -> Result<MoveWindow> {
    read!(visit.form, MoveWindow { starts_at })
}

pub async fn show(tenant: Tenant) -> Reply {
    let window =
        tenant.services.compute.patch_window(&tenant.ctx, &tenant.org, tenant.param("window")?).await?;
    let incident = &window.maintenance.incident;
    let page = || {
        let sla = if incident.announced_in_time {
            "Announced in time, so it does not count"
        } else {
            "Downtime in it counts"
        };
        let facts = Facts::new()
            .row("Instances", instances(&window))
            .row("To checkpoint", count(window.checkpoint_minutes, "minute"))
            .row("Deadline", minute(window.deadline))
            .row("SLA", sla);
        let main = [form(&tenant, &window), Card::new("Updates").body(incidents::updates(incident))];
        let side = Card::new("What it touches").body(facts.view());
        Page::new(&incident.title)
            .under("Patch windows", tenant.paths().patch_windows())
            .badges(incidents::badge(incident))
            .lede(incidents::period(incident))
            .body(view! { <div class="split"><div class="column">{main}</div> <div class="column">{side}</div></div> })
    };
    tenant.render(page).await
}

fn form(tenant: &Tenant, window: &PatchWindow) -> AnyView {
    let incident = &window.maintenance.incident;
    let summary =
        tenant.same_request(&format!("{}/move", incidents::tenant_path(tenant, incident)), request(tenant));
    let fixed = (window.moves_left == 0).then(|| "It has opened, or has been moved too often.".to_owned());
    let hint = if window.can_be_earlier {
        "It must end by the deadline. Without a time, it opens now."
    } else {
        "It must end by the deadline. Others share its nodes, so it can only be put off."
    };
    let (start, optional) = (field_time(incident.starts_at.instant()), window.can_be_earlier);
    Card::new("Move it").body(view! {
        <PostForm submit="Move window" summary=summary unless=tenant.lacks(Permission::InstanceManage).or(fixed)>
            <Input name="starts_at" label="Opens" kind="datetime-local" value=start optional=optional hint=hint />
        </PostForm>
    })
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    tenant.require(Permission::InstanceManage)?;
    let id = tenant.param("window")?;
    let moved = async {
        tenant.services.compute.move_window(&tenant.writer()?, &tenant.org, id, request(&tenant)?).await
    }
    .await;
    let Some(moved) = tenant.accept(moved)? else { return show(tenant).await };
    let message = format!("Moved to {}.", incidents::period(&moved.maintenance.incident));
    tenant.done(&tenant.paths().patch_windows(), message).await
}
