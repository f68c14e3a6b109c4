//! GPUs that work for no instance, and new orgs that order a lot. Both are read from what other work has stored.

use std::{collections::HashMap, sync::Arc, time::Duration};

use berth_kernel::{Result, Tasks, Tx};
use berth_types::OrgId;
use berth_wire::findings::FindingKind;
use parking_lot::Mutex;
use time::OffsetDateTime;

use super::{ACTOR, Course, FindingSettings, Sighting, ledger, plan::Coverage};
use crate::{Compute, reconcile::BUSY_PERCENT};

/// A MIG slice reports no use but that of its memory.
const BUSY_SLICE_MIB: f32 = 1024.0;
/// Of each org, only the latest are read.
const MAX_ORDERS: i64 = 1000;

struct Lookout {
    compute: Compute,
    /// The first reading of each subject's present run of busy ones.
    busy_since: Mutex<HashMap<String, OffsetDateTime>>,
}

pub(super) fn start(compute: &Compute, tasks: &Tasks) {
    let lookout = Arc::new(Lookout { compute: compute.clone(), busy_since: Mutex::default() });
    tasks.every("look for abuse", compute.settings().findings.period, &lookout, look);
}

async fn look(lookout: Arc<Lookout>) -> Result<()> {
    let store = &lookout.compute.store;
    let mut tx = store.read_as_system(ACTOR).await?;
    let mut sightings = lookout.busy_gpus(&mut tx).await?;
    sightings.extend(bursts(&mut tx, &lookout.compute.settings().findings).await?);
    drop(tx);
    ledger::report(store, None, &sightings, Coverage::Whole).await
}

impl Lookout {
    /// A pod in one of Berth's namespaces that no claim accounts for is the relist's to remove, or the sweep's to report.
    async fn busy_gpus(&self, tx: &mut Tx) -> Result<Vec<Sighting>> {
        let busy = sqlx::query!(
            r#"select n.name as node, reading->>'device' as "device!", reading->>'pod' as "pod!", read_at
               from gpu_readings r
               cross join jsonb_path_query(
                   readings,
                   '$[*] ? (!(@.pod starts with "berth-proj-" || @.pod starts with "berth-kube-")
                            && (@.utilization_percent >= $busy || @.device starts with "MIG-" && @.memory_used_mib >= $mib))',
                   jsonb_build_object('busy', $1::real, 'mib', $2::real)
               ) reading
               join nodes n on n.id = r.node_id
               where silent_since is null
                 and not exists (select from commands where node_id = n.id and state = 'pending')
                 and (reading->>'pod' <> '' or not exists (
                     select from holdings
                     where node_id = n.id and device = reading->>'device' and receipt_after is null and not ended
                       and pod ~ '^berth-(proj|kube)-'
                 ))
               order by 1, 2, 3"#,
            BUSY_PERCENT,
            BUSY_SLICE_MIB,
        );
        let busy = busy.fetch_all(tx.conn()).await?;
        let (mut since, patience) = (self.busy_since.lock(), self.compute.settings().findings.busy_for);
        let earlier = std::mem::take(&mut *since);
        let sightings = busy.into_iter().map(|row| {
            let subject = format!("{} on {}", row.device, row.node);
            let first = earlier.get(&subject).copied().unwrap_or(row.read_at);
            let detail = match row.pod.as_str() {
                "" => "It is busy, and no pod holds it. Look for a process on the node itself.".to_owned(),
                pod => format!("It is busy for the pod {pod}, which is no instance."),
            };
            let seen = Sighting::new(FindingKind::BusyGpu, Course::Lasting, &subject, &detail);
            since.insert(subject, first);
            Sighting { node: Some(row.node), tentative: row.read_at - first < patience, ..seen }
        });
        Ok(sightings.collect())
    }
}

async fn bursts(tx: &mut Tx, settings: &FindingSettings) -> Result<Vec<Sighting>> {
    let FindingSettings { new_org_age, burst_orders, burst_window, .. } = *settings;
    let orgs = sqlx::query!(
        r#"select id as "id: OrgId", name from orgs
           where created_at > $1 and closed_at is null and $3 <= (
               select count(distinct coalesce(i.training_cluster_id, o.id))
               from (select id, instance_id, created_at from orders where org_id = orgs.id order by id desc limit $4) o
               left join instances i on i.id = instance_id
               where o.created_at > $2
           )
           order by id"#,
        tx.now() - new_org_age,
        tx.now() - burst_window,
        i64::from(burst_orders),
        MAX_ORDERS,
    );
    let detail = format!(
        "It is less than {} days old, and has placed {burst_orders} orders or more within {} minutes.",
        new_org_age.as_secs() / Duration::from_hours(24).as_secs(),
        burst_window.as_secs() / 60
    );
    let burst = |name: &str| Sighting::new(FindingKind::OrderBurst, Course::Lasting, name, &detail);
    let orgs = orgs.fetch_all(tx.conn()).await?;
    Ok(orgs.into_iter().map(|org| Sighting { org: Some(org.id), ..burst(&org.name) }).collect())
}
