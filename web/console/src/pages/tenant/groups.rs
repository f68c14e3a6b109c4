//! The org's groups.

use super::{members::role_names, sections};
use crate::pages::{prelude::*, shared::names::named_link};

pub async fn show(tenant: Tenant) -> Reply {
    let (groups, paths) = (
        tenant.services.iam.groups(&tenant.ctx, &tenant.org, &tenant.sortable_paging()).await?,
        tenant.paths(),
    );
    let page = || {
        let text = "Create one for each team, or for each group at your identity provider.";
        let table = Sorted::page(&groups)
            .named(|one| &one.name)
            .by("Name", |one| &one.name)
            .by("Members", |one| one.members)
            .table("Groups")
            .column("Name", |group| named_link(paths.group(&group.name), &group.name, &group.display_name))
            .wide()
            .column("Membership", |group| two_lines(group.source.label(), group.external_name.clone()))
            .column("Roles", |group| or_dash(role_names(&group.roles)))
            .number("Members", |group| grouped(group.members))
            .or(view! { <Empty icon=LuUsers title="No groups" text=text /> });
        sections::in_access(&tenant, "Groups")
            .lede("A group's members hold every role that is bound to it.")
            .actions(view! {
                <LinkButton
                    href=paths.new_group()
                    label="New group"
                    icon=LuPlus
                    look=Look::Primary
                    unless=tenant.lacks(Permission::AccessManage)
                />
            })
            .body((sections::access(&tenant), table))
    };
    tenant.render(page).await
}
