//! One cluster: what its check found, and which risks the operator has accepted.

use berth_wire::clusters::{ClusterCheck, KubernetesCluster};

use super::clusters::standing;
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let cluster =
        operator.services.compute.kubernetes_cluster(&operator.ctx, &operator.param("cluster")?).await?;
    let (here, unless) = (paths::admin("clusters", &cluster.name), operator.lacks(Permission::FleetManage));
    let page = || {
        let table = Table::new("Findings", &cluster.findings)
            .column("Check", |found| {
                two_lines(strong(found.check.label()), ClusterCheck::ISOLATION.contains(&found.check).then(|| "Isolation".to_owned()))
            })
            .column("Result", |found| state(found.result))
            .column("Detail", |found| view! { <div class="breaks">{found.detail.clone()}</div> })
            .or(view! { <Empty icon=LuListChecks title="Not checked yet" text="The check runs once the cluster has a node that is ready." /> });
        let checked =
            cluster.checked_at.map(|time| format!("From {}. ", exact_time(time))).unwrap_or_default();
        let findings = Card::new("Findings")
            .note(format!("{checked}What was skipped counts as not passed."))
            .body(table);
        let open = cluster.unproven.iter().filter(|check| !cluster.accepted.contains(check));
        let warning = joined(open.map(|check| check.label())).map(|checks| {
            let text = format!(
                "It has not passed: {checks}. Until it does, or you accept that, it takes no further org."
            );
            view! { <Notice tone=Tone::Bad text=text /> }
        });
        Page::new(&cluster.name)
            .under("Clusters", "/admin/clusters")
            .live()
            .badges(standing(&cluster))
            .actions(view! {
                <LinkButton href=format!("{here}/audit-webhook") label="Audit webhook" icon=LuScrollText />
                <LinkButton href=format!("{here}/accept") label="Accept risks" icon=LuShieldAlert unless=unless.clone() />
                <ActionButton action=format!("{here}/check") label="Repeat the check" icon=LuRefreshCw look=Look::Primary unless=unless.clone() />
            })
            .body((warning, acceptance(&cluster, &here, unless.clone()), findings))
    };
    operator.render(page).await
}

fn acceptance(cluster: &KubernetesCluster, here: &str, unless: Option<String>) -> Option<AnyView> {
    let checks = joined(cluster.accepted.iter().map(|check| check.label()))?;
    let facts = Facts::new().row("Checks", checks).or_dash("Reason", cluster.accepted_because.clone());
    let withdraw = view! { <ActionButton action=format!("{here}/withdraw") label="Withdraw" look=Look::Quiet unless=unless /> };
    Some(Card::new("Accepted risks").aside(withdraw).body(facts.view()))
}

pub async fn check(operator: Operator) -> Reply {
    let cluster = operator.param("cluster")?;
    let started = operator.services.compute.check_cluster(&operator.writer()?, &cluster).await;
    operator
        .report(
            started,
            &paths::admin("clusters", cluster),
            "Started the check. The last findings stand until it ends.",
        )
        .await
}

pub async fn withdraw(operator: Operator) -> Reply {
    let cluster = operator.param("cluster")?;
    let withdrawn = operator.services.compute.accept_risks(&operator.writer()?, &cluster, None).await;
    operator
        .report(
            withdrawn,
            &paths::admin("clusters", cluster),
            "Withdrawn. Orgs that are in the cluster stay.",
        )
        .await
}
