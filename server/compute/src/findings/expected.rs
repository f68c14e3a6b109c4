//! What Berth's records say that a cluster should have.

use std::collections::BTreeMap;

use berth_kernel::{Result, Tx};
use berth_types::{OrgId, ProjectId, TrainingClusterId};

use super::ACTOR;
use crate::{
    Compute, network,
    orchestrator::{
        Division, Expected, NodeTerms, Term, Undo, cluster_of_namespace, project_namespace,
        project_of_namespace, tenant_namespace,
    },
    quotas,
    reconcile::INSTANCES,
    training,
};

pub(super) async fn read(tx: &mut Tx, cluster: &str) -> Result<Expected> {
    let running = sqlx::query!(
        r#"select distinct c.project_id as "project: ProjectId", s.cluster_id as "tenant?: TrainingClusterId"
           from claims c
           join instances i on i.id = instance_id and i.run = c.run
           join nodes n on n.id = c.node_id
           join pools p on p.id = pool_id
           left join tenant_spaces s on s.cluster_id = training_cluster_id
           where phase = 'active' and state = 'running' and p.cluster = $1"#,
        cluster
    );
    let running = running.fetch_all(tx.conn()).await?;
    let namespaces = running
        .iter()
        .flat_map(|row| [Some(project_namespace(row.project)), row.tenant.map(tenant_namespace)]);
    Ok(Expected { in_use: namespaces.flatten().collect(), nodes: nodes(tx, cluster).await? })
}

/// A node is at rest while it has no dedicated claim, or one whose instance runs. A claim is marked `lent` before its node
/// is, so that also waits for the instance's step to end.
pub(super) async fn nodes(tx: &mut Tx, cluster: &str) -> Result<BTreeMap<String, NodeTerms>> {
    let rows = sqlx::query!(
        r#"with held as (
               select c.node_id, max(c.id::text) as latest, (array_agg(c.org_id))[1] as org,
                      (array_agg(training_cluster_id) filter (where lent))[1] as lent,
                      bool_or(phase <> 'active' or state <> 'running' or i.run <> c.run) as moving,
                      bool_or(exists (select from work where queue = $2 and subject = i.id and due_at is not null)) as stepping
               from claims c join instances i on i.id = instance_id
               where phase <> 'released' and dedicated group by c.node_id
           )
           select n.name, coalesce(h.org, reserved_for) as "org: OrgId", h.lent as "lent: TrainingClusterId",
                  moving is true as "moving!", stepping is true as "stepping!", requested as "requested?", mig_label,
                  plugin_label, concat(latest, '/', l.version) as "epoch!"
           from nodes n
           join pools p on p.id = pool_id
           left join held h on h.node_id = n.id
           left join layouts l on l.node_id = n.id
           where cluster = $1 and not exists (select from holds where node_id = n.id and kind = 'retired')"#,
        cluster,
        INSTANCES.name,
    );
    let terms = rows.map(|row| {
        let (dividing, division) = (
            row.requested == Some(false),
            Division { mig_config: row.mig_label, plugin_config: row.plugin_label },
        );
        let terms = NodeTerms {
            dedicated: unless(row.moving || dividing, row.org),
            lent: unless(row.moving || row.stepping, row.lent),
            division: unless(dividing, row.requested.map(|_| division)),
            epoch: row.epoch,
        };
        (row.name, terms)
    });
    Ok(terms.fetch_all(tx.conn()).await?.into_iter().collect())
}

fn unless<T>(moving: bool, value: T) -> Term<T> {
    if moving { Term::Moving } else { Term::Is(value) }
}

/// What puts a namespace's guards back. `None` if its project or its cluster is on the way out.
pub(super) async fn guards(compute: &Compute, namespace: &str) -> Result<Option<Undo>> {
    if let Some(cluster) = cluster_of_namespace(namespace) {
        let space = training::kubernetes::wanted_space(compute, cluster).await?;
        return Ok(space.map(|space| Undo::Tenant(Box::new(space))));
    }
    let Some(project) = project_of_namespace(namespace) else { return Ok(None) };
    let (mut tx, settings) = (compute.store.read_as_system(ACTOR).await?, compute.settings());
    let row = sqlx::query!(
        r#"select org_id as "org: OrgId",
                  exists (select from instances where project_id = $1 and root and deleted_at is null) as "has_root!"
           from projects where id = $1 and deleted_at is null"#,
        project.uuid()
    );
    let Some(row) = row.fetch_optional(tx.conn()).await? else { return Ok(None) };
    Ok(Some(Undo::Project {
        org: row.org,
        project,
        has_root: row.has_root,
        gpu_limit: quotas::backstop(&mut tx, settings, row.org, project).await?,
        network: network::of(&mut tx, settings, row.org, project).await?,
    }))
}

/// The org of each of these namespaces that is a project's or a tenant's.
pub(super) async fn owners<'a>(
    tx: &mut Tx,
    namespaces: impl Iterator<Item = &'a str>,
) -> Result<BTreeMap<String, OrgId>> {
    let id = |namespace| {
        project_of_namespace(namespace)
            .map(ProjectId::uuid)
            .or(cluster_of_namespace(namespace).map(TrainingClusterId::uuid))
    };
    let mut names: BTreeMap<_, _> =
        namespaces.filter_map(|namespace| Some((id(namespace)?, namespace))).collect();
    if names.is_empty() {
        return Ok(BTreeMap::new());
    }
    let rows = sqlx::query!(
        r#"select id as "id!", org_id as "org!: OrgId" from projects where id = any($1)
           union all select id, org_id from training_clusters where id = any($1)"#,
        &Vec::from_iter(names.keys().copied())
    );
    let rows = rows.fetch_all(tx.conn()).await?;
    Ok(rows.into_iter().filter_map(|row| Some((names.remove(&row.id)?.to_owned(), row.org))).collect())
}
