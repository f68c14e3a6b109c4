//! One org as its operator may see it: quota, spend, members and orders, but no workloads.

use berth_kernel::Scope;
use berth_wire::{PageQuery, compute::OrderFilter, usage::UsageQuery};

use crate::pages::{
    capacity::selling,
    prelude::*,
    shared::{orders, quotas, spend},
};

const MEMBERS_SHOWN: u32 = 20;

pub async fn show(operator: Operator) -> Reply {
    operator.require(Permission::OrgRead)?;
    let (services, ctx, which) = (&operator.services, &operator.ctx, operator.param("org")?);
    let org = services.iam.org(ctx, &which).await?;
    let usage = services.billing.usage(ctx, &which, &UsageQuery::default()).await?;
    let limits = services.compute.quotas(ctx, &which, None, WHOLE).await?.items;
    let restriction = services.compute.restriction(ctx, &which).await?;
    let booking = services.compute.org_reservation_terms(ctx, &which).await?;
    let members = services.iam.members(ctx, &which, &PageQuery::first(MEMBERS_SHOWN)).await?;
    let paging = PageQuery { limit: Some(10), ..operator.paging() };
    let placed = services.compute.orders(ctx, Scope::Org(&which), &OrderFilter::default(), &paging).await?;

    let page = || {
        let form = format!("{}/quota", paths::admin("orgs", &org.name));
        let add = view! { <LinkButton href=&form label="Add a limit" icon=LuPlus look=Look::Quiet /> };
        let quota = Card::new("Quota").aside(add).body(quotas::list(&limits, Some(&form)));
        let change = format!("{}/restriction", paths::admin("orgs", &org.name));
        let isolation = Card::new("Isolation")
            .aside(view! { <LinkButton href=change label="Change" icon=LuPencil look=Look::Quiet /> })
            .body(
                Facts::new()
                    .row(
                        "Nodes",
                        if restriction.dedicated_only {
                            "Only dedicated nodes"
                        } else {
                            "As its own policy says"
                        },
                    )
                    .row("Mail ports", if restriction.may_send_mail { "Open" } else { "Closed" })
                    .view(),
            );
        let people = Table::new("Members", &members.items)
            .column("Name", |member| two_lines(member.display_name.clone(), Some(member.email.clone())))
            .column("Role", |member| role_name(member.role.as_deref()));
        let title = if members.next_cursor.is_some() {
            format!("The first {MEMBERS_SHOWN} members")
        } else {
            "Members".to_owned()
        };
        let orders = orders::table(
            Table::paged("Orders", &placed),
            |id| paths::admin("orders", id),
            ("Project", |order| order.project.clone()),
        );
        let closed = org.closed_at.map(|time| format!("Its owner closed it on {}.", local_date(time)));
        let member = ctx
            .grant(&which)
            .filter(|grant| !grant.support)
            .map(|_| "You are a member of this org.".to_owned());
        let unless = operator.lacks(Permission::SupportRequest).or(closed.clone()).or(member);
        let enter = ctx.grant(&which).map(|_| {
            view! { <LinkButton href=paths::OrgPaths::new(&org.name).home() label="Open the org" icon=LuLogIn /> }
        });
        let billing = format!("{}/billing", paths::admin("orgs", &org.name));
        let ask = format!("{}/support", paths::admin("orgs", &org.name));
        let erase = closed.is_some().then(|| {
            let (href, unless) = (
                format!("{}/erase", paths::admin("orgs", &org.name)),
                operator.lacks(Permission::InstallationManage),
            );
            view! { <LinkButton href=href label="Erase" look=Look::Danger unless=unless /> }
        });
        Page::new(&org.display_name)
            .badges(closed.is_some().then(|| view! { <Badge text="Closed" /> }))
            .actions(view! { {enter} <LinkButton href=billing label="Billing" icon=LuWallet /> <LinkButton href=ask label="Ask for access" icon=LuLifeBuoy unless=unless /> {erase} })
            .under("Orgs", "/admin/orgs")
            .live()
            .lede(format!("{}, billed in {} since {}.", org.name, org.currency, local_date(org.created_at)))
            .body(view! {
                {closed.map(|text| view! { <Notice text=text /> })}
                <dl class="stats">{spend::stats(&usage, None)}</dl>
                <div class="split">
                    <div class="column">
                        {spend::daily(&usage, None)} {Card::new(title).body(people.view())}
                    </div>
                    <div class="column">{quota} {selling::limits_card(&operator, &org.name, &booking)} {isolation}</div>
                </div>
                {Card::new("Orders").body(orders)}
            })
    };
    operator.render(page).await
}
