//! Taking a batch of audit events in, whole or not at all.

use berth_kernel::{Error, Event, Exempt, Result, Tx, WriteTx, token};
use berth_types::{ClusterId, InstanceId, OrgId, Secret};
use berth_wire::findings::FindingKind;
use serde_json::json;

use super::events::{self, Request};
use crate::{
    Compute,
    findings::{ACTOR, Course, Sighting, expected, ledger, plan::Coverage},
    orchestrator::{cluster_of_namespace, project_of_namespace},
};

/// An API server that truncates keeps its batches to about 10 MiB.
pub const MAX_AUDIT_BYTES: usize = 16 << 20;
/// A session's last event comes when it ends, and a refusal's only again if its batch is repeated.
const REMEMBERED_HOURS: (i32, i32) = (30 * 24, 1);

/// A cluster whose token has been shown.
pub struct AuditSource {
    id: ClusterId,
    name: String,
    newly_heard: bool,
}

impl Compute {
    /// Call it before reading the body.
    pub async fn audit_source(&self, cluster: &str, token: &Secret) -> Result<AuditSource> {
        let refusal = || {
            Error::Unauthenticated(
                "Send the token of this cluster's audit webhook as `Authorization: Bearer TOKEN`.",
            )
        };
        let source = sqlx::query_as!(
            AuditSource,
            r#"select id, name, (heard_at > now() - interval '1 minute') is not true as "newly_heard!"
               from clusters join audit_webhooks on cluster_id = id where token_hash = $1"#,
            token::hash(token),
        );
        let source = source.fetch_optional(self.store.read_as_system(ACTOR).await?.conn()).await?;
        source.filter(|source| source.name == cluster).ok_or_else(refusal)
    }

    pub async fn receive_audit_events(&self, source: &AuditSource, body: &[u8]) -> Result<()> {
        let requests = events::read(body)?;
        if requests.is_empty() && !source.newly_heard {
            return Ok(());
        }
        let mut tx = self.store.write_as_system(ACTOR).await?;
        tx.lock(&[ledger::LOCK]).await?;
        let heard = sqlx::query!(
            "with expired as (delete from audited_requests where expires_at < now())
             update audit_webhooks set heard_at = date_trunc('second', now()) where cluster_id = $1",
            source.id.uuid()
        );
        heard.execute(tx.conn()).await?;
        let owners =
            expected::owners(&mut tx, requests.iter().map(|request| request.namespace.as_str())).await?;
        let mut refusals = Vec::new();
        for request in &requests {
            if !is_new(&mut tx, source, request).await? {
                continue;
            }
            let org = owners.get(&request.namespace).copied();
            if let Some(org) = org.filter(|_| request.access.is_some()) {
                let event = staff_access(&mut tx, org, request).await?;
                tx.record(event).await?;
            }
            refusals.extend(request.refusal.as_ref().map(|why| {
                let who = request.user.as_deref().unwrap_or("its tenant");
                let subject = format!("A pod in {}, by {who}", request.namespace);
                Sighting { org, ..Sighting::new(FindingKind::RefusedPod, Course::Once, &subject, why) }
            }));
        }
        if !refusals.is_empty() {
            ledger::record(&mut tx, Some(&source.name), &refusals, Coverage::Part).await?;
        }
        tx.commit(Exempt::Sample, ()).await
    }
}

async fn is_new(tx: &mut WriteTx, source: &AuditSource, request: &Request) -> Result<bool> {
    let remembered = sqlx::query!(
        "insert into audited_requests values ($1, $2, now() + make_interval(hours => $3)) on conflict do nothing",
        source.id.uuid(),
        request.digest,
        if request.access.is_some() { REMEMBERED_HOURS.0 } else { REMEMBERED_HOURS.1 },
    );
    Ok(remembered.execute(tx.conn()).await?.rows_affected() > 0)
}

async fn staff_access(tx: &mut Tx, org: OrgId, request: &Request) -> Result<Event> {
    const ACTION: &str = "kubernetes.staff_access";
    let (project, cluster) =
        (project_of_namespace(&request.namespace), cluster_of_namespace(&request.namespace));
    let instance =
        request.pod.rsplit_once('-').and_then(|(id, _)| id.replace('-', "_").parse::<InstanceId>().ok());
    let names = sqlx::query!(
        "select (select name from instances where id = $1 and project_id = $2) as instance,
                (select name from projects where id = $2) as project,
                (select name from training_clusters where id = $3) as cluster",
        instance.map(|id| id.uuid()),
        project.map(|id| id.uuid()),
        cluster.map(|id| id.uuid()),
    );
    let names = names.fetch_one(tx.conn()).await?;
    let event = (instance.zip(names.instance).map(|(id, name)| Event::new(ACTION, id, name)))
        .or(project.zip(names.project).map(|(id, name)| Event::new(ACTION, id, name)))
        .or(cluster.zip(names.cluster).map(|(id, name)| Event::new(ACTION, id, name)))
        .ok_or_else(|| Error::internal("a namespace has an org, and neither a project nor a cluster"))?;
    let Request { access, pod, requested_at, status, audit_id, .. } = request;
    let detail = json!({ "how": access, "pod": pod, "requested_at": requested_at, "status": status, "audit_id": audit_id });
    let event =
        event.detail(detail).in_orgs([org]).by_staff(request.user.clone().unwrap_or_default(), request.ip);
    Ok(if *status >= 400 { event.refused() } else { event })
}
