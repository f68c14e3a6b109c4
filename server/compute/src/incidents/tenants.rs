//! Telling the orgs that an incident concerns, in their audit logs and by mail.

use berth_iam::notices::{Notice, Readers, Topic};
use berth_kernel::{Event, Permission, Result, Tx, WriteTx};
use berth_types::{IncidentId, OrgId, rfc3339};
use berth_wire::incidents::{Incident, IncidentKind, IncidentState};
use serde_json::json;

/// Each by its id and name.
pub(crate) async fn orgs_on_its_nodes(tx: &mut Tx, incident: IncidentId) -> Result<Vec<(OrgId, String)>> {
    let orgs = sqlx::query!(
        "select distinct o.id, o.name from incident_nodes join claims using (node_id) join orgs o on o.id = org_id
         where incident_id = $1 and phase = 'active' order by o.name",
        incident.uuid()
    );
    Ok(orgs.map(|org| (org.id.into(), org.name)).fetch_all(tx.conn()).await?)
}

/// Writes to these orgs' logs what the public may know. The operator's own event names nodes, so it stays out of them.
pub(super) async fn record_for_tenants(
    tx: &mut WriteTx,
    incident: &Incident,
    action: &'static str,
    mut orgs: Vec<OrgId>,
) -> Result<()> {
    // Those that have heard of it hear the rest, though their instances may have left its nodes.
    let told = sqlx::query_scalar!(
        r#"select id as "id: OrgId" from orgs where id in (select chain_id from audit_events where target_id = $1)"#,
        incident.id.to_string()
    );
    orgs.extend(told.fetch_all(tx.conn()).await?);
    orgs.sort();
    orgs.dedup();
    record_for(tx, incident, action, orgs).await
}

pub(crate) async fn record_for(
    tx: &mut WriteTx,
    incident: &Incident,
    action: &'static str,
    orgs: Vec<OrgId>,
) -> Result<()> {
    if orgs.is_empty() {
        return Ok(());
    }
    let detail = json!({
        "kind": incident.kind, "state": incident.state, "starts_at": incident.starts_at, "ends_at": incident.ends_at,
        "message": incident.updates.first().map(|update| &update.message),
    });
    tx.record(Event::new(action, incident.id, &incident.title).detail(detail).in_orgs(orgs)).await.map(drop)
}

pub(crate) async fn tell_tenants(
    tx: &mut WriteTx,
    incident: &Incident,
    action: &'static str,
    prefix: &str,
) -> Result<()> {
    let orgs = orgs_on_its_nodes(tx, incident.id).await?;
    record_for_tenants(tx, incident, action, orgs.iter().map(|(org, _)| *org).collect()).await?;
    mail(tx, incident, prefix, orgs).await
}

pub(crate) async fn mail(
    tx: &mut WriteTx,
    incident: &Incident,
    prefix: &str,
    orgs: Vec<(OrgId, String)>,
) -> Result<()> {
    let what = if incident.kind == IncidentKind::Maintenance { "Maintenance" } else { "Incident" };
    let until =
        incident.ends_at.as_ref().map(|end| format!(" to {}", rfc3339(end.instant()))).unwrap_or_default();
    let page = if incident.rollout_id.is_some() { "/patch-windows" } else { "" };
    let effect = match (incident.kind, incident.state) {
        _ if incident.rollout_id.is_some() => "",
        (IncidentKind::Maintenance, IncidentState::Scheduled) => {
            " When it starts, they are restarted on other nodes, where there is room."
        }
        _ => "",
    };
    let message = incident.updates.first().map(|update| update.message.as_str()).unwrap_or_default();
    for (org, name) in orgs {
        let notice = Notice {
            topic: Topic::Incidents,
            readers: Readers::Holders(org, Permission::InstanceManage),
            subject: format!("{prefix}{what} ({}): {}", incident.state, incident.title),
            text: format!(
                "{message}\n\nFrom {}{until}. It concerns instances of {name}.{effect}",
                rfc3339(incident.starts_at.instant())
            ),
            path: format!("/orgs/{name}{page}"),
        };
        notice.send(tx).await?;
    }
    Ok(())
}
