//! Faults. One that calls for anything holds its node until a remedy has taken it on and the node
//! has passed validation.

use berth_kernel::{Ctx, Exempt, Paging, Result, Store, Tx, WriteTx, check_range};
use berth_types::{NodeId, Ref, RemedyId, printable};
use berth_wire::{
    Page, PageQuery,
    fleet::HoldKind,
    health::{Fault, FaultClass, FaultKind},
};
use serde_json::json;

use crate::{
    AgentStream, Fleet, Recovery, commands, holds, inventory::check_identifier, nodes::NodeKey,
    service::Report, xid,
};

const MAX_EVIDENCE: usize = 1000;
const HARMLESS_KEPT: time::Duration = time::Duration::days(30);

/// A fault as it is reported.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// Its reporter's own id for it, the same in every report.
    pub id: String,
    pub kind: FaultKind,
    pub xid: Option<i32>,
    pub recovery: Option<Recovery>,
    /// It need not be in the inventory: a GPU that has fallen off the bus is not.
    pub device: String,
    pub evidence: String,
}

impl Sighting {
    fn judge(&self) -> (FaultClass, String) {
        let (class, words) = xid::describe(self.kind);
        match self.xid {
            Some(code) => {
                (xid::class_of_xid(code, self.recovery), format!("{} reported Xid {code}.", self.device))
            }
            None if self.recovery == Some(Recovery::Nothing) && self.kind == FaultKind::Report => {
                (FaultClass::Notice, format!("{} {words}.", self.device))
            }
            None => (class, format!("{} {words}.", self.device)),
        }
    }
}

impl AgentStream {
    pub async fn report_fault(&self, fault: &Sighting) -> Result<()> {
        check_identifier("fault.id", &fault.id)?;
        check_identifier("fault.device", &fault.device)?;
        check_range("fault.xid", fault.xid.unwrap_or(1), 1..=65_535)?;
        let harmless = fault.judge().0 < FaultClass::Validate;
        self.check_rate(if harmless { Report::HarmlessFault } else { Report::SeriousFault })?;
        let mut tx = self.write().await?;
        record(&mut tx, &self.node, fault).await?;
        tx.commit(Exempt::NoChange, ()).await
    }
}

/// Records a fault of a locked node once, with its event. Reporting it again changes nothing, even after a repair.
/// Answers whether it is new.
pub async fn record(tx: &mut WriteTx, node: &NodeKey, fault: &Sighting) -> Result<bool> {
    let (class, summary) = fault.judge();
    let harmless = class < FaultClass::Validate;
    let insert = sqlx::query!(
        "insert into faults (node_id, reported_as, kind, xid, class, device, summary, evidence, recorded_at, resolved_at)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) on conflict do nothing",
        node.id.uuid(),
        fault.id,
        fault.kind.as_str(),
        fault.xid,
        class.as_str(),
        fault.device,
        summary,
        printable(&fault.evidence, MAX_EVIDENCE),
        tx.now(),
        harmless.then(|| tx.now()),
    );
    if insert.execute(tx.conn()).await?.rows_affected() == 0 {
        return Ok(false);
    }
    let detail = json!({ "device": fault.device, "kind": fault.kind, "xid": fault.xid, "class": class, "reason": summary });
    tx.record(node.event("node.fault").detail(detail)).await?;
    if !harmless {
        hold(tx, node).await?;
        node.announce(tx).await?;
    }
    Ok(true)
}

/// Brings the node's `fault` hold into line with its open faults.
async fn hold(tx: &mut WriteTx, node: &NodeKey) -> Result<()> {
    let open = sqlx::query_scalar!(
        "select summary from faults where node_id = $1 and resolved_at is null group by summary order by min(id) limit 4",
        node.id.uuid()
    );
    let open = open.fetch_all(tx.conn()).await?;
    holds::set(tx, node, HoldKind::Fault, (!open.is_empty()).then(|| open.join(" ")).as_deref()).await
}

/// Gives the remedy every open fault that it does not have yet.
pub async fn hand_over(tx: &mut WriteTx, node: NodeId, remedy: RemedyId) -> Result<()> {
    sqlx::query!(
        "update faults set remedy_id = $2 where node_id = $1 and resolved_at is null and remedy_id is distinct from $2",
        node.uuid(),
        remedy.uuid()
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Ends the faults that the remedy took on. Any that came later go on holding the node.
pub async fn resolve(tx: &mut WriteTx, node: &NodeKey, remedy: RemedyId) -> Result<()> {
    sqlx::query!(
        "update faults set resolved_at = $3 where node_id = $1 and remedy_id = $2 and resolved_at is null",
        node.id.uuid(),
        remedy.uuid(),
        tx.now()
    )
    .execute(tx.conn())
    .await?;
    commands::announce(tx);
    hold(tx, node).await
}

/// Ends the faults that only say that the driver was away, for a node that has had it replaced and is valid.
pub async fn excuse_driver(tx: &mut WriteTx, node: &NodeKey) -> Result<()> {
    sqlx::query!(
        "update faults set resolved_at = $2
         where node_id = $1 and kind = 'driver_unresponsive' and remedy_id is null and resolved_at is null",
        node.id.uuid(),
        tx.now()
    )
    .execute(tx.conn())
    .await?;
    hold(tx, node).await
}

/// Newest first.
pub async fn of(tx: &mut Tx, node: NodeId, page: &PageQuery) -> Result<Page<Fault>> {
    let paging = Paging::<i64>::new(page)?;
    let rows = sqlx::query!(
        r#"select id, kind as "kind: FaultKind", xid, class as "class: FaultClass", device, summary, evidence,
                  recorded_at, resolved_at
           from faults where node_id = $1 and id < $2 order by id desc limit $3"#,
        node.uuid(),
        paging.after.unwrap_or(i64::MAX),
        paging.fetch(),
    );
    let Page { items, next_cursor } = paging.page(rows.fetch_all(tx.conn()).await?, |row| row.id);
    let items = items.into_iter().map(|row| Fault {
        kind: row.kind,
        xid: row.xid,
        class: row.class,
        device: row.device,
        summary: row.summary,
        evidence: row.evidence,
        recorded_at: row.recorded_at,
        resolved_at: row.resolved_at,
    });
    Ok(Page { items: items.collect(), next_cursor })
}

/// The others are kept, so that an old one is known if it is reported again.
pub(crate) async fn forget_harmless(store: &Store) -> Result<()> {
    let mut tx = store.write_as_system("housekeeping").await?;
    sqlx::query!(
        "delete from faults where class in ('tenant', 'notice') and recorded_at < $1",
        tx.now() - HARMLESS_KEPT
    )
    .execute(tx.conn())
    .await?;
    tx.commit(Exempt::Bookkeeping, ()).await
}

impl Fleet {
    pub async fn faults(&self, ctx: &Ctx, node: &Ref<NodeId>, page: &PageQuery) -> Result<Page<Fault>> {
        let (mut tx, node) = self.inspect(ctx, node).await?;
        of(&mut tx, node.id, page).await
    }
}
