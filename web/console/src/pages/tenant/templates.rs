//! A project's templates.

use crate::pages::prelude::*;

pub async fn show(tenant: Tenant) -> Reply {
    tenant.require(Permission::InstanceRead)?;
    let (compute, project) = (&tenant.services.compute, tenant.project_paths()?);
    let templates = compute
        .templates(&tenant.ctx, &tenant.org, &tenant.project_ref()?, &tenant.sortable_paging())
        .await?;
    let lede = format!("Orders that the project {} keeps, to place again.", tenant.project()?.name);
    let unless = tenant.lacks(Permission::InstanceManage);
    let page = || {
        let table = Sorted::page(&templates).named(|one| &one.name).by("Name", |one| &one.name).by("Saved", |one| one.created_at).table("Templates")
            .column("Name", |one| two_lines(link(project.template(&one.name), &one.name), one.instance.display_name.as_ref().map(ToString::to_string)))
            .column("Offering", |one| or_dash(one.instance.offering.as_ref().map(ToString::to_string)))
            .wide()
            .column("Image", |one| or_dash(one.instance.image.as_ref().map(|image| view! { <span class="breaks">{image.to_string()}</span> })))
            .wide()
            .number("Saved", |one| when(one.created_at))
            .actions(|one| {
                let order = paths::with(&project.new_instance(), "template", &one.name);
                view! { <LinkButton href=order label="Order" look=Look::Quiet unless=unless.clone() /> }
            })
            .or(view! { <Empty icon=LuLayoutTemplate title="No templates" text="Write one, or save an instance's setup from its page." /> });
        Page::new("Templates")
            .lede(lede)
            .actions(view! { <LinkButton href=project.new_template() label="New template" icon=LuPlus look=Look::Primary unless=unless.clone() /> })
            .body(table)
    };
    tenant.render(page).await
}
