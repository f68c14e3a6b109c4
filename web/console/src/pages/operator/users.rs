//! Everyone who has an account, and those who wait for approval.

use berth_wire::account::{SetStanding, Standing, User, UserFilter};

use crate::pages::prelude::*;

pub(super) const LIST: &str = "/admin/users";

pub async fn show(operator: Operator) -> Reply {
    let filter = read!(operator.form, UserFilter { search, standing, operators })?;
    let users = operator.services.iam.users(&operator.ctx, &filter, &operator.sortable_paging()).await?;
    let page = || {
        let here = scene().href_with("cursor", None);
        let table = Sorted::page(&users)
            .by("Name", |one| one.display_name.to_lowercase())
            .by("Standing", |one| one.standing)
            .by("Signed up", |one| one.created_at)
            .table("Users")
            .choosing("/admin/answer-sign-ups".to_owned(), super::answer_sign_ups::ACTIONS, |user| {
                (user.standing == Standing::Waiting).then(|| (user.id.to_string(), user.email.clone()))
            })
            .column("Name", |user| {
                let name = two_lines(
                    link(paths::admin("users", user.id), &user.display_name),
                    Some(user.email.clone()),
                );
                view! { <div class="breaks">{name}</div> }
            })
            .column("Standing", |user| state(user.standing))
            .wide()
            .column("Operator role", |user| or_dash(user.operator_role.map(Label::label)))
            .wide()
            .column("Second factor", |user| if user.second_factor { "Set up" } else { "None" })
            .wide()
            .number("Signed up", |user| when(user.created_at))
            .actions(|user| {
                (user.standing == Standing::Waiting).then(|| standing_buttons(&operator, user, &here))
            })
            .or(view! { <Empty icon=LuUsers title="Nobody matches" text="Change or clear the filters." /> });
        let kinds = vec![Choice::new(true, "Operators"), Choice::new(false, "Not operators")];
        Page::new("Users")
            .lede("Only an active user can found an org. A guest can join one.")
            .actions(view! { <LinkButton href="/admin/invite" label="Invite" icon=LuUserPlus look=Look::Primary /> })
            .body(view! {
                <Filters>
                    <SearchFilter name="search" label="Search by name or address" />
                    <PickFilter name="standing" label="Standing" any="Any standing" choices=labelled(Standing::ALL) />
                    <PickFilter name="operators" label="Operators" any="Everyone" choices=kinds />
                </Filters>
                {table}
            })
    };
    operator.render(page).await
}

/// Why the caller cannot change the user's standing.
pub(super) fn protected(operator: &Operator, user: &User) -> Option<String> {
    user.operator_role.and_then(|_| operator.lacks(Permission::InstallationManage))
}

/// The changes of standing that need no confirmation. `here` is the page to come back to.
pub(super) fn standing_buttons(operator: &Operator, user: &User, here: &str) -> AnyView {
    let changes: &[_] = match user.standing {
        Standing::Waiting => &[("Turn down", Standing::Guest), ("Approve", Standing::Active)],
        Standing::Guest => &[("Approve", Standing::Active)],
        Standing::Disabled => &[("Enable as a guest", Standing::Guest), ("Enable", Standing::Active)],
        Standing::Active => &[],
    };
    let button = |&(label, standing): &(&'static str, Standing)| {
        view! {
            <ActionButton
                action=format!("{}/standing", paths::admin("users", user.id))
                fields=vec![("standing", standing.to_string()), ("next", here.to_owned())]
                label=label
                unless=protected(operator, user)
            />
        }
    };
    changes.iter().map(button).collect_view().into_any()
}

pub async fn set_standing(operator: Operator) -> Reply {
    operator.require(Permission::UserManage)?;
    let request = read!(operator.form, SetStanding { standing })?;
    let message = match request.standing {
        Standing::Active => "They are active, and can found an org.",
        Standing::Guest => "They are a guest, and can join an org but not found one.",
        Standing::Waiting | Standing::Disabled => "Saved.",
    };
    let user =
        operator.services.iam.set_standing(&operator.writer()?, operator.param("user")?, request).await;
    operator.report(user, paths::local(operator.form.given("next")).unwrap_or(LIST), message).await
}
