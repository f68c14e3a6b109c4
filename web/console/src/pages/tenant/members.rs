//! The org's members, and the invitations that are still open.

use berth_wire::iam::{Invitation, Member};

use super::sections;
use crate::pages::prelude::*;

pub async fn show(tenant: Tenant) -> Reply {
    let (iam, paths, unless) = (&tenant.services.iam, tenant.paths(), tenant.lacks(Permission::AccessManage));
    let members = iam.members(&tenant.ctx, &tenant.org, &tenant.sortable_paging()).await?;
    let invitations = if unless.is_none() {
        iam.invitations(&tenant.ctx, &tenant.org, WHOLE).await?.items
    } else {
        Vec::new()
    };
    let page = || {
        let table = Sorted::page(&members)
            .named(|one| format!("{} {}", one.display_name, one.email))
            .by("Name", |one| one.display_name.to_lowercase())
            .by("Own role", |one| &one.role)
            .by("Second factor", |one| one.second_factor)
            .by("Joined", |one| one.joined_at)
            .table("Members")
            .column("Name", |member| named(&tenant, member))
            .column("Own role", |member| role_name(member.role.as_deref()))
            .wide()
            .column("By group or binding", |member| or_dash(role_names(&member.bound_roles)))
            .wide()
            .column("Second factor", second_factor)
            .wide()
            .number("Joined", |member| when(member.joined_at));
        let invitations = (!invitations.is_empty()).then(|| open_invitations(&tenant, &invitations));
        Page::new("Members")
            .lede("Open a member to see each of their permissions, and why they have it.")
            .actions(view! {
                <LinkButton
                    href=paths.invite()
                    label="Invite"
                    icon=LuUserPlus
                    look=Look::Primary
                    unless=unless.clone()
                />
            })
            .body((sections::access(&tenant), table.view(), invitations))
    };
    tenant.render(page).await
}

pub(super) fn named(tenant: &Tenant, member: &Member) -> AnyView {
    let name =
        two_lines(link(tenant.paths().member(member.id), &member.display_name), Some(member.email.clone()));
    view! { <div class="breaks">{name}</div> }.into_any()
}

pub(super) fn role_names(roles: &[String]) -> Option<String> {
    joined(roles.iter().map(|role| role_name(Some(role))))
}

pub(super) fn second_factor(member: &Member) -> AnyView {
    let (tone, text) = if member.second_factor { (Tone::Good, "Set up") } else { (Tone::Plain, "None") };
    view! { <Badge tone=tone text=text /> }.into_any()
}

/// The org's members as a menu.
pub(super) async fn choices(tenant: &Tenant, keep: impl Fn(&Member) -> bool) -> Result<Vec<Choice>> {
    let members = tenant.services.iam.members(&tenant.ctx, &tenant.org, WHOLE).await?.items;
    Ok(members
        .iter()
        .filter(|member| keep(member))
        .map(|member| Choice::new(member.id, &member.email))
        .collect())
}

fn open_invitations(tenant: &Tenant, invitations: &[Invitation]) -> AnyView {
    let table = Table::new("Open invitations", invitations)
        .column("Address", |invitation| invitation.email.clone())
        .column("Role", |invitation| role_name(invitation.role.as_deref()))
        .wide()
        .number("Expires", |invitation| exact_time(invitation.expires_at))
        .actions(|invitation| {
            let action = format!("{}/delete", tenant.paths().invitation(invitation.id));
            view! { <ActionButton action=action label="Withdraw" look=Look::Quiet /> }
        });
    Card::new("Open invitations").body(table.view())
}

pub async fn withdraw(tenant: Tenant) -> Reply {
    let withdrawn = tenant
        .services
        .iam
        .delete_invitation(&tenant.writer()?, &tenant.org, tenant.param("invitation")?)
        .await;
    tenant
        .report(withdrawn, &tenant.paths().members(), "Withdrew the invitation. Its link no longer works.")
        .await
}
