//! The org's projects.

use berth_wire::{iam::Project, usage::UsageQuery};

use crate::pages::{prelude::*, shared::names::named_link};

pub async fn show(tenant: Tenant) -> Reply {
    let projects = tenant.services.iam.projects(&tenant.ctx, &tenant.org, &tenant.sortable_paging()).await?;
    let usage = tenant.readable_usage(&UsageQuery::default()).await?;
    let (paths, unless) = (tenant.paths(), tenant.lacks(Permission::ProjectManage));
    let name = |project: &Project| {
        let front_page = if tenant.holds_in(Permission::InstanceRead, project.id) {
            paths.project(&project.name).instances()
        } else if tenant.holds_in(Permission::UsageRead, project.id) {
            paths::with(&paths.usage(), "project", &project.name)
        } else {
            return project.name.clone().into_any();
        };
        named_link(front_page, &project.name, &project.display_name)
    };
    let spend = |project: &Project| {
        let usage = usage.as_ref().filter(|_| tenant.holds_in(Permission::UsageRead, project.id));
        or_dash(usage.map(|usage| {
            let lines = usage.lines.iter().filter(|line| line.project_id == project.id);
            money(lines.map(|line| line.amount).sum(), usage.currency)
        }))
    };
    let page = || {
        let table = Sorted::page(&projects)
            .named(|one| &one.name)
            .by("Name", |one| &one.name)
            .by("Created", |one| one.created_at)
            .table("Projects")
            .column("Name", name)
            .number("This month", spend)
            .wide()
            .number("Created", |project| when(project.created_at))
            .actions(|project| {
                view! {
                    <LinkButton
                        href=paths.project(&project.name).settings()
                        label="Edit"
                        look=Look::Quiet
                        unless=unless.clone()
                    />
                }
            })
            .or(view! {
                <Empty icon=LuFolder title="No projects" text="Create one to order instances in." />
            });
        Page::new("Projects")
            .lede("Projects divide the org's instances, quota and spend.")
            .actions(view! {
                <LinkButton
                    href=paths.new_project()
                    label="New project"
                    icon=LuPlus
                    look=Look::Primary
                    unless=unless.clone()
                />
            })
            .body(table)
    };
    tenant.render(page).await
}
