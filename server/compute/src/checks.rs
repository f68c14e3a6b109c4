//! Checking that a cluster can do its work and keeps orgs apart. Admission sells one that has not shown
//! that to a single org, unless the operator accepts it.

use berth_iam::notices::{Notice, Readers, Topic};
use berth_kernel::{
    Ctx, Error, Event, Exempt, Permission, Result, Scope, Tasks, Tx, WriteTx,
    work::{Next, Queue},
};
use berth_types::{ClusterId, Note, Ref};
use berth_wire::{
    clusters::{AcceptRisks, ClusterCheck, Finding, KubernetesCluster},
    health::CheckResult,
};
use serde_json::json;
use sqlx::types::Json;

use crate::{
    Compute, network,
    orchestrator::CheckPlan,
    reconcile::{RECONCILER, STALL},
};

const CHECKS: Queue = Queue { name: "cluster checks", concurrency: 2 };

fn words(checks: impl IntoIterator<Item = ClusterCheck>) -> Vec<String> {
    checks.into_iter().map(|check| check.to_string()).collect()
}

/// Registers the clusters that are new in the configuration, and has what it says of networks applied.
pub(crate) async fn start(compute: &Compute, tasks: &Tasks) -> Result<()> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    for name in compute.shared.clusters.keys() {
        let id = ClusterId::generate();
        let added = sqlx::query!(
            "insert into clusters (id, name, unproven) values ($1, $2, $3) on conflict do nothing",
            id.uuid(),
            name.as_str(),
            &words(ClusterCheck::ISOLATION)
        );
        if added.execute(tx.conn()).await?.rows_affected() > 0 {
            tx.record(Event::new("cluster.register", id, name)).await?;
        }
    }
    wake_waiting(&mut tx).await?;
    network::wake_all(&mut tx).await?;
    tx.commit(Exempt::Bookkeeping, ()).await?;
    CHECKS.reconcile(tasks, compute, step);
    Ok(())
}

/// A check waits for its cluster to have a node.
pub(crate) async fn wake_waiting(tx: &mut WriteTx) -> Result<()> {
    let waiting = sqlx::query_scalar!("select id from clusters where checking").fetch_all(tx.conn()).await?;
    CHECKS.wake_all(tx, &waiting).await
}

async fn step(compute: Compute, id: ClusterId) -> Result<Next> {
    let mut tx = compute.store.read_as_system(RECONCILER).await?;
    let before = find(&mut tx, &id.into()).await?;
    let plan = plan(&mut tx, &compute, &before.name).await?;
    drop(tx);
    let Ok(cluster) = compute.cluster(&before.name) else { return Ok(Next::Rest) };
    if !before.checking || plan.nodes.is_empty() {
        return Ok(Next::Rest);
    }
    if !plan.nodes.iter().any(|(_, usable)| *usable) {
        // Nothing announces that a node is no longer dedicated.
        return Ok(Next::Stalled(STALL));
    }
    let findings = match cluster.check(&plan).await {
        Ok(findings) => findings,
        Err(error) => {
            tracing::warn!(%error, cluster = before.name, "could not check the cluster");
            return Ok(Next::Stalled(STALL));
        }
    };

    let passed = |check: ClusterCheck| {
        let mut results = findings.iter().filter(|finding| finding.check == check).peekable();
        results.peek().is_some() && results.all(|finding| finding.result == CheckResult::Passed)
    };
    let unproven = words(ClusterCheck::ISOLATION.into_iter().filter(|&check| !passed(check)));
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let saved = sqlx::query_scalar!(
        "update clusters
         set checking = false, checked_at = $3, findings = $4, user_namespaces = $5, unproven = $6, version = version + 1
         where id = $1 and version = $2 returning shareable",
        id.uuid(),
        before.version,
        tx.now(),
        json!(findings),
        passed(ClusterCheck::UserNamespaces),
        &unproven,
    );
    let Some(shareable) = saved.fetch_optional(tx.conn()).await? else { return Ok(Next::NOW) };
    if !shareable {
        let text = format!(
            "It has not passed: {}. Until it does, or you accept that, it takes no further org.",
            unproven.join(", ")
        );
        let subject = format!("The cluster {} has not shown that it keeps orgs apart", before.name);
        let (readers, path) =
            (Readers::Operators(Permission::FleetManage), format!("/admin/clusters/{}", before.name));
        Notice { readers, topic: Topic::Security, subject, text, path }.send(&mut tx).await?;
    }
    let event = Event::new("cluster.checked", id, before.name).detail(json!({ "unproven": unproven }));
    tx.commit(event, ()).await.map(|()| Next::Rest)
}

async fn plan(tx: &mut Tx, compute: &Compute, cluster: &str) -> Result<CheckPlan> {
    let nodes = sqlx::query!(
        r#"select n.name, cluster_ready is true
                      and not exists (select from claims where node_id = n.id and dedicated and phase <> 'released')
                      and not exists (select from layouts where node_id = n.id and reserved_for is not null) as "usable!"
           from nodes n join pools p on p.id = pool_id
           where cluster = $1 and not exists (select from holds where node_id = n.id and kind = 'retired')
           order by n.name"#,
        cluster
    );
    let nodes = nodes.map(|node| (node.name, node.usable)).fetch_all(tx.conn()).await?;
    let used = sqlx::query!(
        r#"select array(select distinct runtime_class from pools where cluster = $1 and runtime_class is not null) as "runtimes!",
                  array(select distinct device_class from pools where cluster = $1 and device_class is not null) as "devices!",
                  array(select distinct kubernetes_class from storage_classes where cluster = $1 and not retired) as "storage!",
                  coalesce(min(max_processes), 4096) as "least!", coalesce(max(max_processes), 4096) as "most!"
           from offerings o join offering_pools on offering_id = o.id join pools p on p.id = pool_id
           where cluster = $1 and not retired"#,
        cluster
    );
    let used = used.fetch_one(tx.conn()).await?;
    Ok(CheckPlan {
        nodes,
        helper_image: compute.settings().helper_image.clone(),
        runtime_classes: used.runtimes,
        device_classes: used.devices,
        storage_classes: used.storage,
        max_processes: (used.least, used.most),
        blocked_networks: compute.settings().blocked_networks.clone(),
    })
}

async fn select(tx: &mut Tx, only: Option<&Ref<ClusterId>>) -> Result<Vec<KubernetesCluster>> {
    let rows = sqlx::query!(
        r#"select id, name, checking, checked_at, findings as "findings: Json<Vec<Finding>>", unproven, accepted,
                  accepted_because, shareable, version
           from clusters where coalesce(id = $1, name = $2, true) order by name"#,
        only.and_then(Ref::uuid),
        only.and_then(Ref::name),
    );
    let known = |words: Vec<String>| words.iter().filter_map(|word| word.parse().ok()).collect();
    let clusters = rows.map(|row| KubernetesCluster {
        id: row.id.into(),
        name: row.name,
        checking: row.checking,
        checked_at: row.checked_at,
        findings: row.findings.0,
        unproven: known(row.unproven),
        accepted: known(row.accepted),
        accepted_because: row.accepted_because,
        shareable: row.shareable,
        version: row.version,
    });
    Ok(clusters.fetch_all(tx.conn()).await?)
}

async fn find(tx: &mut Tx, cluster: &Ref<ClusterId>) -> Result<KubernetesCluster> {
    select(tx, Some(cluster)).await?.pop().ok_or(Error::NotFound("cluster"))
}

impl Compute {
    pub async fn kubernetes_clusters(&self, ctx: &Ctx) -> Result<Vec<KubernetesCluster>> {
        select(&mut self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?, None).await
    }

    pub async fn kubernetes_cluster(&self, ctx: &Ctx, cluster: &Ref<ClusterId>) -> Result<KubernetesCluster> {
        find(&mut self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?, cluster).await
    }

    /// The last findings stand until there are new ones.
    pub async fn check_cluster(&self, ctx: &Ctx, cluster: &Ref<ClusterId>) -> Result<KubernetesCluster> {
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        let id = find(&mut tx, cluster).await?.id;
        sqlx::query!("update clusters set checking = true, version = version + 1 where id = $1", id.uuid())
            .execute(tx.conn())
            .await?;
        CHECKS.wake(&mut tx, id).await?;
        let cluster = find(&mut tx, cluster).await?;
        tx.commit(Event::new("cluster.check", id, &cluster.name), cluster).await
    }

    /// With no request, it withdraws what was accepted. Orgs that are in the cluster stay.
    pub async fn accept_risks(
        &self,
        ctx: &Ctx,
        cluster: &Ref<ClusterId>,
        request: Option<AcceptRisks>,
    ) -> Result<KubernetesCluster> {
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        let id = find(&mut tx, cluster).await?.id;
        let given = request.as_ref().map_or(&[][..], |request| &request.checks);
        if request.is_some()
            && (given.is_empty() || !given.iter().all(|check| ClusterCheck::ISOLATION.contains(check)))
        {
            return Err(Error::invalid(
                "checks",
                format!("Choose among {}.", words(ClusterCheck::ISOLATION).join(", ")),
            ));
        }
        sqlx::query!(
            "update clusters set accepted = $2, accepted_because = $3, version = version + 1 where id = $1",
            id.uuid(),
            &words(ClusterCheck::ISOLATION.into_iter().filter(|check| given.contains(check))),
            request.as_ref().map(|request| Note::as_str(&request.reason)),
        )
        .execute(tx.conn())
        .await?;
        let cluster = find(&mut tx, cluster).await?;
        tx.check_version(cluster.version - 1)?;
        let event = match &request {
            Some(request) => Event::new("cluster.accept_risks", id, &cluster.name).detail(json!(request)),
            None => Event::new("cluster.withdraw_acceptance", id, &cluster.name),
        };
        tx.commit(event, cluster).await
    }
}
