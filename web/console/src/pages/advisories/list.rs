//! The advisories, with the fleet by version, the feeds and the pools' baselines.

use berth_wire::advisories::{Advisory, AdvisoryFilter, VersionFilter};

use super::{baseline, feeds, path, picture, severity, standing};
use crate::pages::prelude::*;

const TABS: &[(&str, &str)] =
    &[("all", "All"), ("open", "Open"), ("feeds", "Feeds"), ("baselines", "Baselines")];

pub async fn show(operator: Operator) -> Reply {
    let (service, ctx, paging) = (&operator.services.advisories, &operator.ctx, operator.paging());
    let versions = service.versions(ctx, &VersionFilter::default()).await?;
    let page = |body: AnyView| {
        let unless = operator.lacks(Permission::FleetManage);
        Page::new("Advisories")
            .lede("Security bulletins, held against what each node reports.")
            .live()
            .actions(view! {
                <LinkButton href="/admin/patch-deadlines" label="Deadlines" icon=LuHourglass />
                <LinkButton href="/admin/new-advisory" label="Enter by hand" icon=LuPencil unless=unless.clone() />
                <LinkButton href="/admin/import-advisory" label="Import" icon=LuUpload look=Look::Primary unless=unless />
            })
            .body((picture::card(&versions), view! { <Tabs name="tab" label="Lists" tabs=TABS /> }.into_any(), body))
    };
    match operator.form.value("tab") {
        Some("feeds") => {
            let all = service.feeds(ctx).await?;
            operator.render(|| page(feeds::table(&operator, &all))).await
        }
        Some("baselines") => {
            let all = service.baselines(ctx, &paging).await?;
            operator.render(|| page(baseline::table(&all))).await
        }
        tab => {
            let open = (tab == Some("open")).then_some(true);
            let all = service.advisories(ctx, &AdvisoryFilter { open }, &paging).await?;
            operator.render(|| page(table(&all, open.is_some()))).await
        }
    }
}

fn table(advisories: &berth_wire::Page<Advisory>, only_open: bool) -> AnyView {
    let (title, text) = match only_open {
        true => ("No open advisories", "No node is affected or unknown."),
        false => ("No advisories", "Import a vendor's CSAF bulletin, or add a feed of them."),
    };
    Table::paged("Advisories", advisories)
        .keyed(|advisory| advisory.id)
        .column("Advisory", |advisory| {
            two_lines(
                link(path(advisory), &advisory.title),
                Some(format!("{} · {}", advisory.name, advisory.publisher)),
            )
        })
        .column("State", standing)
        .wide()
        .column("Severity", |advisory| severity(advisory.severity))
        .wide()
        .column("Deadline", |advisory| or_dash(advisory.deadline.map(when)))
        .wide()
        .number("Affected", |advisory| grouped(advisory.exposure.affected))
        .wide()
        .number("Unknown", |advisory| grouped(advisory.exposure.unknown))
        .or(view! { <Empty icon=LuShieldAlert title=title text=text /> })
}
