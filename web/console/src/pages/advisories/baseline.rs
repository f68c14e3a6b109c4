//! Pools' baselines: their list, and one with the nodes that are below it.

use berth_types::{Component, Version};
use berth_wire::advisories::{Baseline, SetBaseline};

use super::{LIST, badge};
use crate::pages::prelude::*;

const BASELINES: &str = "/admin/advisories?tab=baselines";

fn path(baseline: &Baseline) -> String {
    format!("{}/baseline", paths::admin("pools", &baseline.pool))
}

fn standing(baseline: &Baseline) -> AnyView {
    match (baseline.minimums.is_empty(), baseline.below) {
        (true, _) => badge(Tone::Plain, "None set"),
        (_, 0) => badge(Tone::Good, "Met"),
        (_, below) => badge(Tone::Bad, &format!("{} below", count(below, "node"))),
    }
}

pub(super) fn table(baselines: &berth_wire::Page<Baseline>) -> AnyView {
    let minimums =
        |one: &Baseline| joined(one.minimums.iter().map(|(part, least)| format!("{} {least}", part.title())));
    Table::paged("Baselines", baselines)
        .column("Pool, and its least versions", |one| two_lines(link(path(one), &one.pool), minimums(one)))
        .column("State", standing)
        .wide()
        .column("Below it", |one| if one.stop_sharing { "Not shared" } else { "Still on sale" })
        .wide()
        .number("Nodes", |one| grouped(one.nodes))
        .or(view! { <Prerequisite text="A baseline is a pool's." href="/admin/new-pool" label="Create a pool" /> })
}

pub async fn show(operator: Operator) -> Reply {
    let (service, pool) = (&operator.services.advisories, operator.param("pool")?);
    let baseline = service.baseline(&operator.ctx, &pool).await?;
    let lagging = service.lagging_nodes(&operator.ctx, &pool, &operator.paging()).await?;
    let page = || {
        let field = |part: &Component| {
            let least = baseline.minimums.get(part).map(Version::to_string).unwrap_or_default();
            (*part, least)
        };
        let fields: Vec<_> = Component::ALL.iter().map(field).collect();
        let (unless, stop) = (operator.lacks(Permission::FleetManage), baseline.stop_sharing);
        let note = "They take no new instances that share a host with other orgs. What runs on them runs on.";
        let form = view! {
            <PostForm submit="Save baseline" cancel=BASELINES unless=unless>
                {fields.into_iter().map(|(part, least)| view! { <Input name=part.as_str() label=part.title() value=least optional=true /> }).collect_view()}
                <Tick name="stop_sharing" label="Stop sharing nodes below it" note=note value=stop />
            </PostForm>
        };
        let below = (baseline.below > 0).then(|| {
            Table::paged("Nodes below the baseline", &lagging)
                .column("Below the baseline", |node| {
                    two_lines(link(paths::admin("nodes", &node.name), &node.name), Some(node.reason.clone()))
                })
                .view()
        });
        Page::new(format!("Baseline of {}", baseline.pool))
            .under("Advisories", LIST)
            .narrow()
            .badges(standing(&baseline))
            .lede("The least version of each part. A node whose version is not known is below it.")
            .body((form.into_any(), below))
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::FleetManage)?;
    let saved = async {
        let mut request =
            SetBaseline { minimums: [].into(), stop_sharing: operator.form.get("stop_sharing")? };
        for &part in Component::ALL {
            request
                .minimums
                .extend(operator.form.get::<Option<Version>>(part.as_str())?.map(|least| (part, least)));
        }
        operator
            .services
            .advisories
            .set_baseline(&operator.writer()?, &operator.param("pool")?, request)
            .await
    }
    .await;
    let Some(baseline) = operator.accept(saved)? else { return show(operator).await };
    operator
        .done(
            &path(&baseline),
            format!("Saved the baseline, with {} below it.", count(baseline.below, "node")),
        )
        .await
}
