//! Nodes' BMCs: reading their power, and switching it. A node that is known to be off is fenced,
//! which lets its instances start elsewhere.

mod watch;

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use berth_kernel::{
    Ctx, Error, Exempt, OnConstraint, Permission, Result, Scope, Tasks, Tx, WriteTx,
    egress::{appliance::check_login, trust::checked_pin},
    work::{Next, Queue},
};
use berth_types::{NodeId, Ref, Secret, printable};
use berth_wire::fleet::{Bmc, HoldKind, NodeAction, PowerState, SetBmc};
use serde_json::json;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Fleet, holds, nodes::NodeKey};

const POWER: Queue = Queue { name: "power", concurrency: 16 };
const WHILE_SWITCHING: Duration = Duration::from_millis(500);
const AFTER_FAILURE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct BmcAccess {
    pub url: String,
    pub username: String,
    pub password: Secret,
    /// In lower-case hex. It pins the BMC's own certificate.
    pub certificate_sha256: Option<String>,
}

#[derive(Clone, Debug)]
pub struct PowerReading {
    pub state: PowerState,
    pub watts: Option<i32>,
    /// Any of them may be the one that the operating system shows.
    pub serials: Vec<String>,
    pub firmware: Option<String>,
}

/// What the fleet needs from management controllers. Each call ends within a timeout, and an error
/// is a sentence for an operator.
#[async_trait]
pub trait Bmcs: Send + Sync {
    async fn read(&self, bmc: &BmcAccess) -> Result<PowerReading, String>;

    /// Asks for power on, or a forced power off. It does not wait, and being so already is success.
    async fn switch(&self, bmc: &BmcAccess, on: bool) -> Result<(), String>;
}

/// What all nodes draw, where any says.
pub struct FleetDraw {
    /// At each node's latest readings.
    pub gpu_watts: Option<i64>,
    pub bmc_watts: Option<i64>,
}

impl Fleet {
    pub async fn draw(&self, ctx: &Ctx) -> Result<FleetDraw> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        let draw = sqlx::query_as!(
            FleetDraw,
            "select sum(g.watts) as gpu_watts, sum(b.watts) as bmc_watts
             from nodes n
             left join gpu_readings g on g.node_id = n.id and g.good_until > now()
             left join bmcs b on b.node_id = n.id
             where not exists (select from holds where node_id = n.id and kind = 'retired')"
        );
        Ok(draw.fetch_one(tx.conn()).await?)
    }

    /// Berth calls it at once, and the node then shows whether that worked.
    pub async fn set_bmc(&self, ctx: &Ctx, node: &Ref<NodeId>, request: SetBmc) -> Result<Bmc> {
        let (mut tx, node) = self.manage(ctx, node).await?;
        let pin = checked_pin(request.certificate_sha256.as_deref())?;
        check_login(&request.url, &request.password)?;
        sqlx::query!(
            "insert into bmcs (node_id, url, username, password, certificate_sha256) values ($1, $2, $3, $4::bytea, $5)
             on conflict (node_id) do update
             set url = $2, username = $3, password = $4::bytea, certificate_sha256 = $5, version = bmcs.version + 1,
                 state = null, watts = null, error = null, read_at = null",
            node.id.uuid(),
            request.url.as_str(),
            request.username.as_str(),
            self.store.keyring().seal(node.id.uuid(), &request.password)?,
            pin,
        )
        .execute(tx.conn())
        .await
        .on_constraint("bmcs_url", || Error::taken("url", "Another node has this BMC."))?;
        POWER.wake(&mut tx, node.id).await?;
        let bmc = bmc_of(&mut tx, node.id).await?;
        tx.commit(node.event("node.bmc_set").detail(json!({ "url": bmc.url, "username": bmc.username })), bmc)
            .await
    }

    pub async fn delete_bmc(&self, ctx: &Ctx, node: &Ref<NodeId>) -> Result<()> {
        let (mut tx, node) = self.manage(ctx, node).await?;
        if !forget(&mut tx, node.id).await? {
            return Err(Error::NotFound("BMC"));
        }
        tx.commit(node.event("node.bmc_delete"), ()).await
    }

    /// The operator's word that a silent node is off. It holds until the node's agent is heard again.
    pub async fn declare_off(&self, ctx: &Ctx, node: &Ref<NodeId>, request: NodeAction) -> Result<()> {
        let (mut tx, node) = self.manage(ctx, node).await?;
        let lost = sqlx::query_scalar!(
            r#"select silent_since is not null and not cluster_ready as "lost!" from nodes where id = $1"#,
            node.id.uuid()
        );
        if !lost.fetch_one(tx.conn()).await? {
            return Err(Error::conflict(
                "node_answers",
                "Its agent or Kubernetes still hears from it, so it is not off.",
            ));
        }
        set_fenced(&mut tx, &node, Some(&format!("An operator declared it off: {}", request.reason))).await?;
        tx.commit(node.event("node.declare_off").detail(json!(request)), ()).await
    }
}

/// Answers whether there was one.
pub(crate) async fn forget(tx: &mut WriteTx, node: NodeId) -> Result<bool> {
    Ok(sqlx::query!("delete from bmcs where node_id = $1", node.uuid())
        .execute(tx.conn())
        .await?
        .rows_affected()
        > 0)
}

/// Has a locked node switched, if it has a BMC. `None` withdraws a wish that has not been met.
pub async fn want(tx: &mut WriteTx, node: &NodeKey, state: Option<PowerState>) -> Result<()> {
    let update = sqlx::query!(
        "update bmcs set wanted = $2, version = version + 1 where node_id = $1 and wanted is distinct from $2",
        node.id.uuid(),
        state.map(PowerState::as_str)
    );
    if update.execute(tx.conn()).await?.rows_affected() == 0 {
        return Ok(());
    }
    if state == Some(PowerState::On) {
        set_fenced(tx, node, None).await?;
    }
    let reason = state.map(|state| format!("Its BMC is asked to switch it {state}."));
    tx.record(node.event("node.power").detail(json!({ "state": state, "reason": reason }))).await?;
    POWER.wake(tx, node.id).await
}

/// With a reason, the locked node is known to be off.
pub(crate) async fn set_fenced(tx: &mut WriteTx, node: &NodeKey, reason: Option<&str>) -> Result<()> {
    let update = sqlx::query!(
        "update nodes set fenced = $2 where id = $1 and fenced <> $2",
        node.id.uuid(),
        reason.is_some()
    );
    if update.execute(tx.conn()).await?.rows_affected() == 0 {
        return Ok(());
    }
    holds::set(tx, node, HoldKind::PoweredOff, reason).await
}

pub async fn bmc_of(tx: &mut Tx, node: NodeId) -> Result<Bmc> {
    bmcs_of(tx, &[node.uuid()]).await?.into_values().next().ok_or(Error::NotFound("BMC"))
}

pub(crate) async fn bmcs_of(tx: &mut Tx, nodes: &[Uuid]) -> Result<HashMap<Uuid, Bmc>> {
    let rows = sqlx::query!(
        r#"select node_id, url, username, certificate_sha256, state as "state: PowerState", wanted as "wanted: PowerState",
                  watts, firmware, error, read_at
           from bmcs where node_id = any($1)"#,
        nodes
    )
    .map(|row| {
        let bmc = Bmc {
            url: row.url,
            username: row.username,
            certificate_sha256: row.certificate_sha256,
            state: row.state,
            wanted: row.wanted,
            watts: row.watts,
            firmware: row.firmware,
            error: row.error,
            read_at: row.read_at,
        };
        (row.node_id, bmc)
    });
    Ok(rows.fetch_all(tx.conn()).await?.into_iter().collect())
}

pub(crate) fn start(fleet: &Fleet, tasks: &Tasks) {
    POWER.reconcile(tasks, fleet, step);
    tasks.every("BMC readings", fleet.settings.power_period, fleet, watch::look);
}

/// A BMC as it is stored, with what its node is known by.
struct Row {
    id: NodeId,
    name: String,
    url: String,
    username: String,
    password: Vec<u8>,
    certificate_sha256: Option<String>,
    serial: Option<String>,
    wanted: Option<PowerState>,
    state: Option<PowerState>,
    watts: Option<i32>,
    firmware: Option<String>,
    error: Option<String>,
    read_at: Option<OffsetDateTime>,
    /// Its node is silent, and is not yet known to be off.
    may_be_off: bool,
    version: i64,
}

macro_rules! select_bmcs {
    ($rest:literal, $arg:expr) => {
        sqlx::query_as!(
            Row,
            r#"select n.id, name, url, username, password, certificate_sha256, coalesce(machine->>'serial', serial) as serial,
                      wanted as "wanted: _", b.state as "state: _", watts, firmware, error, read_at, version,
                      silent_since is not null and not fenced as "may_be_off!"
               from bmcs b join nodes n on n.id = b.node_id left join inventories i on i.node_id = n.id "#
                + $rest,
            $arg
        )
    };
}
use select_bmcs;

impl Row {
    /// Switches it too, if that is wanted. Its texts come as they are stored.
    async fn call(&self, fleet: &Fleet) -> Result<Result<PowerReading, String>> {
        let bmc = BmcAccess {
            url: self.url.clone(),
            username: self.username.clone(),
            password: fleet.store.keyring().open(self.id.uuid(), &self.password)?,
            certificate_sha256: self.certificate_sha256.clone(),
        };
        Ok(match call(fleet.bmcs.as_ref(), &bmc, self.serial.as_deref(), self.wanted).await {
            Ok(read) => {
                Ok(PowerReading { firmware: read.firmware.map(|text| printable(&text, 100)), ..read })
            }
            Err(text) => Err(printable(&text, 500)),
        })
    }
}

async fn step(fleet: Fleet, id: NodeId) -> Result<Next> {
    let row = select_bmcs!("where n.id = $1", id.uuid());
    let Some(row) = row.fetch_optional(fleet.store.read_as_system("power").await?.conn()).await? else {
        return Ok(Next::Rest);
    };
    let called = row.call(&fleet).await?;

    let (node, mut tx) = (NodeKey { id, name: row.name }, fleet.store.write_as_system("power").await?);
    tx.lock_one(id).await?;
    let (reading, state) = (called.as_ref().ok(), called.as_ref().ok().map(|reading| reading.state));
    let wanted = row.wanted.filter(|&wanted| state != Some(wanted));
    let saved = sqlx::query!(
        "update bmcs set state = $3, wanted = $4, watts = $5, firmware = coalesce($6, firmware), error = $7, read_at = $8
         where node_id = $1 and version = $2",
        id.uuid(),
        row.version,
        state.map(PowerState::as_str),
        wanted.map(PowerState::as_str),
        reading.and_then(|reading| reading.watts),
        reading.and_then(|reading| reading.firmware.as_deref()),
        called.as_ref().err(),
        tx.now(),
    );
    if saved.execute(tx.conn()).await?.rows_affected() == 0 {
        return Ok(Next::NOW);
    }
    match (state, wanted) {
        // A machine that is heard from is not off, whatever its BMC says, unless Berth has just switched it.
        (Some(PowerState::Off), None)
            if row.wanted.is_some() || holds::has(&mut tx, id, HoldKind::Silent).await? =>
        {
            set_fenced(&mut tx, &node, Some("Its BMC says that it is off.")).await?;
        }
        (Some(PowerState::On), _) if row.state != state => set_fenced(&mut tx, &node, None).await?,
        _ => {}
    }
    tx.commit(Exempt::Sample, ()).await?;
    Ok(match (state, wanted) {
        (_, None) => Next::Rest,
        (Some(PowerState::Changing), Some(_)) => Next::After(8 * WHILE_SWITCHING),
        (Some(_), Some(_)) => Next::After(WHILE_SWITCHING),
        (None, Some(_)) => Next::Stalled(AFTER_FAILURE),
    })
}

/// Reads first, since a mistyped address must not switch off another machine.
async fn call(
    bmcs: &dyn Bmcs,
    bmc: &BmcAccess,
    serial: Option<&str>,
    wanted: Option<PowerState>,
) -> Result<PowerReading, String> {
    let reading = bmcs.read(bmc).await?;
    if let (Some(serial), Some(other)) = (serial, reading.serials.first())
        && !reading.serials.iter().any(|theirs| theirs.trim().eq_ignore_ascii_case(serial))
    {
        return Err(format!("This BMC's machine has the serial number {other}, and the node has {serial}."));
    }
    match wanted {
        Some(wanted) if needs_switching(reading.state, wanted) => {
            bmcs.switch(bmc, wanted == PowerState::On).await?;
            bmcs.read(bmc).await
        }
        _ => Ok(reading),
    }
}

/// A graceful shutdown, or a start, may never end, and a lost node must be off before its work can move.
fn needs_switching(state: PowerState, wanted: PowerState) -> bool {
    state != wanted && (state, wanted) != (PowerState::Changing, PowerState::On)
}

#[cfg(test)]
mod tests {
    use super::{PowerState::*, needs_switching};

    #[test]
    fn a_machine_that_is_changing_is_forced_off_but_left_to_come_on() {
        let pairs = [(Changing, Off), (On, Off), (Off, On), (Changing, On), (Off, Off)];
        assert_eq!(
            pairs.map(|(state, wanted)| needs_switching(state, wanted)),
            [true, true, true, false, false]
        );
    }
}
