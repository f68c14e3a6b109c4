//! An instance's row, and the one function that moves it on from admission. The meter, the claim,
//! the order and the audit event all follow from the move, in the same transaction.

use berth_billing::{
    accounts::AccountChanged,
    downtime::{self, Window},
    meter::{self, Metered},
};
use berth_kernel::{Error, Event, Exempt, Result, Signal, Tx, WriteTx, outbox};
use berth_types::{
    ClaimId, ImageReference, InstanceId, NodeId, OfferingId, OrgId, ProjectId, Ref, RegionId, ReservationId,
    StatedTime, TrainingClusterId,
};
use berth_wire::{
    catalog::Purchase,
    compute::{InstanceState, OrderState},
    fleet::HoldKind,
};
use serde_json::json;
use time::{Duration, OffsetDateTime};

use crate::{
    calendar, claims,
    orchestrator::WorkloadKey,
    orders, queue,
    reconcile::{INSTANCES, TOKENS},
    training::{CLUSTERS, Readiness},
    volumes,
};

#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) id: InstanceId,
    pub(crate) org: OrgId,
    pub(crate) project: ProjectId,
    pub(crate) name: String,
    pub(crate) offering: OfferingId,
    pub(crate) training_cluster: Option<TrainingClusterId>,
    pub(crate) readiness: Option<Readiness>,
    pub(crate) purchase: Purchase,
    pub(crate) region: Option<RegionId>,
    pub(crate) gpus: i32,
    /// As its order named it.
    pub(crate) image: String,
    pub(crate) image_reference: ImageReference,
    pub(crate) root: bool,
    pub(crate) job: bool,
    pub(crate) idle_minutes: Option<i32>,
    pub(crate) exit_code: Option<i32>,
    pub(crate) state: InstanceState,
    pub(crate) state_reason: Option<String>,
    pub(crate) state_since: OffsetDateTime,
    pub(crate) deleted: bool,
    pub(crate) run: i32,
    /// Its active claim.
    pub(crate) claim: Option<ClaimId>,
    pub(crate) ends_at: Option<StatedTime>,
    pub(crate) wait_until: Option<StatedTime>,
    pub(crate) priority: i32,
    pub(crate) reservation: Option<ReservationId>,
    /// When its reservation's instances are stopped.
    pub(crate) reserved_until: Option<OffsetDateTime>,
    /// Whether its reservation's room is no longer on its node.
    pub(crate) displaced: bool,
    pub(crate) reclaim_at: Option<OffsetDateTime>,
    pub(crate) reclaimed_for_power: bool,
    pub(crate) notice_sent: bool,
    pub(crate) resume: bool,
    pub(crate) resume_due: bool,
    /// If it was sold the room of others that were leaving, whether any is still there.
    pub(crate) room_occupied: Option<bool>,
    /// Empty until it is first admitted.
    pub(crate) cluster: String,
    /// Whether its cluster hears from its node.
    pub(crate) node_ready: bool,
    /// The node's last sign of life, if both its agent and its cluster have lost it.
    pub(crate) node_lost_since: Option<OffsetDateTime>,
    /// Whether its node is known to be off.
    pub(crate) node_fenced: bool,
    /// The hold that moves instances off its node. Of several, one that is not maintenance.
    pub(crate) node_drained_by: Option<HoldKind>,
    /// Whether nothing can start on its node until someone or something mends it.
    pub(crate) node_unfit: bool,
    pub(crate) parked: bool,
    /// Whether a workload that it has given up is not yet confirmed gone.
    pub(crate) workload_lingers: bool,
    /// Whether its node has GPUs that another workload may have left something on.
    pub(crate) node_unclean: bool,
    /// Whether its present workload ran, and was then lost sight of.
    pub(crate) interrupted: bool,
    /// In real time.
    pub(crate) seconds_in_state: f64,
    version: i64,
}

/// A change of state, by a tenant or by the reconciler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Transition {
    Running,
    Recovering {
        reason: String,
    },
    Failed {
        reason: String,
    },
    Rejected {
        reason: String,
    },
    Stop {
        reason: Option<String>,
    },
    /// A spot instance's notice is over.
    Reclaim {
        reason: String,
    },
    /// Its workload ended by itself, this long ago.
    Finish {
        reason: String,
        exit_code: Option<i32>,
        ago: Duration,
    },
    Stopped {
        reason: Option<String>,
    },
    Delete,
    Deleted {
        reason: Option<String>,
    },
}

impl Transition {
    fn parts(&self) -> (InstanceState, &'static str, Option<&str>) {
        match self {
            Self::Running => (InstanceState::Running, "instance.running", None),
            Self::Recovering { reason } => (InstanceState::Recovering, "instance.recovering", Some(reason)),
            Self::Failed { reason } | Self::Rejected { reason } => {
                (InstanceState::Failed, "instance.failed", Some(reason))
            }
            Self::Stop { reason } => (InstanceState::Stopping, "instance.stop", reason.as_deref()),
            Self::Reclaim { reason } => (InstanceState::Stopping, "instance.stop", Some(reason)),
            Self::Finish { reason, .. } => (InstanceState::Stopping, "instance.finish", Some(reason)),
            Self::Stopped { reason } => (InstanceState::Stopped, "instance.stopped", reason.as_deref()),
            Self::Delete => (InstanceState::Deleting, "instance.delete", None),
            Self::Deleted { reason } => (InstanceState::Deleting, "instance.deleted", reason.as_deref()),
        }
    }
}

impl Record {
    pub(crate) async fn load(tx: &mut Tx, id: InstanceId) -> Result<Option<Self>> {
        let query = sqlx::query_as!(
            Self,
            r#"select i.id, i.org_id as org, i.project_id as project, i.name, offering_id as offering,
                      training_cluster_id as "training_cluster: TrainingClusterId", own.readiness as "readiness?: _",
                      purchase as "purchase: _", i.region_id as "region: RegionId", o.gpus, state as "state: _",
                      state_reason, state_since, image_reference as "image_reference: _", root, job, idle_minutes, exit_code,
                      image, deleted_at is not null as "deleted!", i.run, own.id as "claim?: ClaimId", stated_ends_at as "ends_at: _",
                      stated_wait_until as "wait_until: _", priority, resume, resume_due, i.reservation_id as "reservation: ReservationId",
                      (select usable_until from promises where id = i.reservation_id) as reserved_until,
                      own.displaced is true as "displaced!", own.reclaim_at, own.notice_sent is true as "notice_sent!",
                      own.reclaimed_for_power is true as "reclaimed_for_power!",
                      case when own.waits_for <> '{}' then exists (
                          select from claims where id = any(own.waits_for) and phase in ('active', 'releasing') and not parked
                      ) end as room_occupied,
                      coalesce(cluster, '') as "cluster!", cluster_ready is not false as "node_ready!",
                      case when not cluster_ready and silent_since is not null
                           then greatest(silent_since, cluster_heard_until) end as node_lost_since,
                      fenced is true as "node_fenced!",
                      (select kind from holds where node_id = n.id and drains order by kind = 'maintenance' limit 1)
                          as "node_drained_by: _",
                      exists (
                          select from holds where node_id = n.id
                            and kind in ('unvalidated', 'inventory_mismatch', 'cleaning_failed', 'silent')
                      ) as "node_unfit!",
                      own.parked is true as "parked!",
                      exists (select from claims where instance_id = i.id and phase = 'releasing') as "workload_lingers!",
                      exists (
                          select from claims c
                          where c.node_id = n.id and c.phase <> 'released' and c.gpus > 0
                            and (c.phase = 'cleaning' or (c.phase = 'releasing' or interrupted) and c.org_id <> i.org_id)
                      ) as "node_unclean!",
                      own.interrupted is true as "interrupted!",
                      extract(epoch from now() - state_entered_at)::float8 as "seconds_in_state!", i.version
               from instances i
               join offerings o on o.id = offering_id
               left join claims own on own.instance_id = i.id and own.phase = 'active'
               left join nodes n on n.id = i.node_id
               left join pools p on p.id = pool_id
               where i.id = $1"#,
            id.uuid(),
        );
        Ok(query.fetch_optional(tx.conn()).await?)
    }

    /// Finds an instance that a tenant is about to change, and keeps others from changing it.
    pub(crate) async fn lock(
        tx: &mut WriteTx,
        project: ProjectId,
        instance: &Ref<InstanceId>,
    ) -> Result<Self> {
        let id = sqlx::query_scalar!(
            "select id from instances where project_id = $1 and (id = $2 or name = $3) and deleted_at is null
             for no key update",
            project.uuid(),
            instance.uuid(),
            instance.name(),
        );
        let id = id.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("instance"))?;
        let record = Self::load(tx, id.into()).await?.ok_or(Error::NotFound("instance"))?;
        tx.check_version(record.version).map(|()| record)
    }

    pub(crate) fn workload(&self) -> WorkloadKey {
        WorkloadKey { project: self.project, instance: self.id, run: self.run }
    }

    /// Fails with [`Error::Stale`] if the row has changed since it was loaded.
    pub(crate) async fn apply(&self, tx: &mut WriteTx, transition: Transition) -> Result<Event> {
        let ((to, action, reason), now) = (transition.parts(), tx.now());
        // `stopped` keeps the reason that `stopping` had, unless it has one of its own.
        let shown_reason = reason.or(self.state_reason.as_deref().filter(|_| to == InstanceState::Stopped));
        let (exit_code, ago) = match transition {
            Transition::Finish { exit_code, ago, .. } => (exit_code, ago),
            _ => (None, Duration::ZERO),
        };
        let updated = sqlx::query!(
            "update instances
             set state = $3, state_reason = $4, state_since = $5, state_entered_at = now(),
                 deleted_at = $6, exit_code = coalesce($7, exit_code), resume_due = $8, version = version + 1
             where id = $1 and version = $2",
            self.id.uuid(),
            self.version,
            to.as_str(),
            shown_reason,
            now,
            matches!(transition, Transition::Deleted { .. }).then_some(now),
            exit_code,
            match transition {
                Transition::Reclaim { .. } => self.resume,
                _ => self.resume_due && to == InstanceState::Stopped,
            },
        );
        if updated.execute(tx.conn()).await?.rows_affected() == 0 {
            return Err(Error::Stale);
        }
        if to != InstanceState::Running || self.must_end_at().is_some() || self.idle_minutes.is_some() {
            INSTANCES.wake(tx, self.id).await?;
        }

        let until = self.must_end_at().map_or(now, |time| time.min(now)).min(now - ago);
        if self.state == InstanceState::Running {
            let charged_until = self.node_lost_since.map_or(until, |since| since.min(until));
            // Not before this run began, whatever a node's clock says.
            meter::stop(tx, self.id.uuid(), charged_until.max(self.state_since)).await?;
            if to == InstanceState::Recovering {
                let window = self.window(tx).await?;
                downtime::begin(tx, self.metered(), charged_until.max(self.state_since), window).await?;
            }
        }
        if self.state == InstanceState::Recovering {
            downtime::end(tx, self.id, until).await?;
        }
        if to == InstanceState::Running {
            // A reservation is charged, and its instances are not.
            match self.reservation {
                Some(_) => outbox::publish(tx, &AccountChanged { org: self.org }).await?,
                None => meter::start(tx, self.metered()).await?,
            }
            TOKENS.wake(tx, self.id).await?;
        }
        if matches!(transition, Transition::Deleted { .. }) {
            self.forget_belongings(tx).await?;
        }
        if to == InstanceState::Recovering || (self.interrupted && to == InstanceState::Running) {
            claims::set_interrupted(tx, self.id, to == InstanceState::Recovering).await?;
        }
        if self.state.waits() || self.state == InstanceState::Provisioning {
            let (outcome, reason) = match to {
                _ if matches!(transition, Transition::Rejected { .. }) => (OrderState::Rejected, reason),
                InstanceState::Running => (OrderState::Fulfilled, None),
                InstanceState::Failed => (OrderState::Failed, reason),
                _ => (
                    OrderState::Cancelled,
                    reason.or(Some("The instance was stopped or deleted before it ran.")),
                ),
            };
            orders::decide(tx, self.id, outcome, reason).await?;
        }
        let leaves = self.state.holds_gpus() && !to.holds_gpus();
        if leaves {
            claims::start_releasing(tx, self.id).await?;
        }
        if self.state == InstanceState::Queued {
            queue::leave(tx, self.id).await?;
        }
        // A booking stays on a node that is held only while it has work there.
        let promise_changes =
            self.reservation.is_some() && (leaves || [self.state, to].contains(&InstanceState::Recovering));
        if promise_changes || self.state == InstanceState::Queued {
            calendar::wake_later(tx).await?;
        }
        if let Some(cluster) = self.training_cluster {
            CLUSTERS.wake(tx, cluster).await?;
        }

        let event = Event::new(action, self.id, &self.name)
            .detail(json!({ "from": self.state, "reason": shown_reason }));
        Ok(event.in_orgs(tx.org_if_any().is_none().then_some(self.org)))
    }

    /// The first of its own end, its reservation's, and the end of its notice.
    pub(crate) fn must_end_at(&self) -> Option<OffsetDateTime> {
        [self.ends_at.as_ref().map(StatedTime::instant), self.reserved_until, self.reclaim_at]
            .into_iter()
            .flatten()
            .min()
    }

    /// For a reclaimed instance that is not to be ordered again after all.
    pub(crate) async fn stay_stopped(&self, tx: &mut WriteTx, reason: &str) -> Result<Event> {
        let updated = sqlx::query!(
            "update instances set resume_due = false, state_reason = $3, version = version + 1 where id = $1 and version = $2",
            self.id.uuid(),
            self.version,
            reason
        );
        if updated.execute(tx.conn()).await?.rows_affected() == 0 {
            return Err(Error::Stale);
        }
        let event =
            Event::new("instance.cancel_resume", self.id, &self.name).detail(json!({ "reason": reason }));
        Ok(event.in_orgs(tx.org_if_any().is_none().then_some(self.org)))
    }

    /// Its volumes stay.
    async fn forget_belongings(&self, tx: &mut WriteTx) -> Result<()> {
        sqlx::query!(
            "with attached as (delete from attachments where instance_id = $1), served as (delete from ports where instance_id = $1)
             delete from job_logs where instance_id = $1",
            self.id.uuid()
        )
        .execute(tx.conn())
        .await?;
        volumes::delete_home(tx, self.id).await
    }

    /// The maintenance that is draining its node, unless something else is, or the node was lost first.
    async fn window(&self, tx: &mut Tx) -> Result<Option<Window>> {
        if self.node_drained_by != Some(HoldKind::Maintenance) || self.node_lost_since.is_some() {
            return Ok(None);
        }
        let window = sqlx::query_as!(
            Window,
            "select w.id, announced_in_time from instances i join holds h using (node_id) join incidents w on w.id = h.cause
             where i.id = $1 order by announced_in_time limit 1",
            self.id.uuid()
        );
        Ok(window.fetch_optional(tx.conn()).await?)
    }

    /// Moves on to the next workload, on the same node or `elsewhere`. The caller renews the claim.
    pub(crate) async fn next_run(&self, tx: &mut WriteTx, elsewhere: Option<NodeId>) -> Result<Event> {
        let updated = sqlx::query!(
            "update instances set run = run + 1, node_id = coalesce($3, node_id), version = version + 1
             where id = $1 and version = $2",
            self.id.uuid(),
            self.version,
            elsewhere.map(NodeId::uuid),
        );
        if updated.execute(tx.conn()).await?.rows_affected() == 0 {
            return Err(Error::Stale);
        }
        INSTANCES.wake(tx, self.id).await?;
        let action = if elsewhere.is_some() { "instance.move" } else { "instance.relaunch" };
        Ok(Event::new(action, self.id, &self.name).in_orgs([self.org]))
    }

    /// Says what the instance is waiting for or suffers from, without changing its state.
    pub(crate) async fn explain(&self, mut tx: WriteTx, reason: Option<&str>) -> Result<()> {
        sqlx::query!(
            "update instances set state_reason = $3, version = version + 1 where id = $1 and version = $2",
            self.id.uuid(),
            self.version,
            reason
        )
        .execute(tx.conn())
        .await?;
        tx.signal(Signal::Org(self.org));
        tx.commit(Exempt::Sample, ()).await
    }

    fn metered(&self) -> Metered<'_> {
        let Self { org, project, id, offering, purchase, gpus, .. } = *self;
        Metered {
            org,
            project,
            resource: id.uuid(),
            name: &self.name,
            product: offering.uuid(),
            purchase,
            quantity: gpus.max(1),
        }
    }
}
