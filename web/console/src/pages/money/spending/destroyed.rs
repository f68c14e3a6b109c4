//! What Berth destroyed because the org closed or did not pay.

use berth_wire::spending::Destroyed;

use crate::pages::prelude::*;

pub(super) fn table(destroyed: &berth_wire::Page<Destroyed>) -> AnyView {
    Table::paged("Destroyed", destroyed)
        .column("Name", |one| two_lines(one.name.clone(), Some(sentence_case(one.kind.as_str()))))
        .column("Project", |one| one.project.clone())
        .wide()
        .column("Id", |one| mono(&one.id))
        .number("Size", |one| or_dash(one.size_gib.map(gib)))
        .wide()
        .number("Destroyed", |one| when(one.destroyed_at))
        .or(view! { <Empty icon=LuArchive title="Nothing was destroyed" text="Data is destroyed only when an org closes or does not pay." /> })
}

pub async fn show(tenant: Tenant) -> Reply {
    let destroyed = tenant.services.compute.destroyed(&tenant.ctx, &tenant.org, &tenant.paging()).await?;
    tenant
        .render(|| {
            Page::new("Destroyed data").under("Billing", tenant.paths().billing()).body(table(&destroyed))
        })
        .await
}
