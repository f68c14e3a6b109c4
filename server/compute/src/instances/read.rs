//! Instances as tenants see them.

use std::str::FromStr;

use berth_billing::downtime;
use berth_iam::projects;
use berth_kernel::{Ctx, Error, Paging, Permission, Result, Scope, Tx, audit};
use berth_types::{
    DisplayName, InstanceId, Name, OrgId, ParseError, ProjectId, Ref, ReservationId, StatedTime,
};
use berth_wire::{
    Page, PageQuery,
    audit::TimelineEntry,
    catalog::{Isolation, Purchase},
    compute::{Instance, InstanceCount, InstanceFilter, InstanceSort, InstanceState, Setup},
    incidents::Downtime,
};
use sqlx::types::Json;

use super::InstancePath;
use crate::{Compute, costs::Labels, orchestrator::WorkloadKey};

macro_rules! select_instances {
    ($rest:literal $(+ $more:literal)? $(, $arg:expr)*) => {
        sqlx::query!(
            r#"select i.id as "id: InstanceId", i.name, i.display_name, state as "state: InstanceState", state_reason,
                      state_since, p.name as project, project_id as "project_id: ProjectId", o.name as offering,
                      purchase as "purchase: Purchase", image, r.name as "region?", isolation as "isolation: Isolation",
                      gpu_model, o.gpus, stated_ends_at as "ends_at: StatedTime", simulated is true as "simulated!",
                      run, i.created_at, i.version, command, setup as "setup: Json<Setup>", root, job, exit_code, idle_minutes,
                      array(select (select name from volumes where id = volume_id) from attachments where instance_id = i.id order by 1)
                          as "volumes!",
                      (select size_gib from volumes where home_of = i.id) as home_gib, labels as "labels: Json<Labels>",
                      reservation_id as "reservation_id: ReservationId", stated_wait_until as "wait_until: StatedTime", priority, resume,
                      case when reservation_id is not null then reservation_name(reservation_id) end as reservation,
                      case when training_cluster_id is not null then cluster_name(training_cluster_id) end as cluster,
                      case when state = 'queued' then queue_place(i.id) end as queue_place,
                      case when purchase = 'spot' then reclaim_at(i.id) end as reclaim_at
               from instances i
               join projects p on p.id = project_id
               join offerings o on o.id = offering_id
               left join regions r on r.id = region_id
               left join nodes n on n.id = node_id
               "# + $rest $(+ $more)? $(, $arg)*
        )
        .map(|row| {
            let workload = WorkloadKey { project: row.project_id, instance: row.id, run: row.run };
            Instance {
                id: row.id,
                name: row.name,
                display_name: row.display_name,
                labels: row.labels.0,
                state: row.state,
                state_reason: row.state_reason,
                state_since: row.state_since,
                project: row.project,
                project_id: row.project_id,
                offering: row.offering,
                cluster: row.cluster,
                purchase: row.purchase,
                reservation: row.reservation,
                reservation_id: row.reservation_id,
                wait_until: row.wait_until,
                priority: row.priority,
                queue_place: row.queue_place,
                resume: row.resume,
                reclaim_at: row.reclaim_at,
                image: row.image,
                command: row.command,
                setup: row.setup.0,
                root: row.root,
                job: row.job,
                exit_code: row.exit_code,
                idle_minutes: row.idle_minutes,
                volumes: row.volumes,
                home_gib: row.home_gib,
                region: row.region,
                isolation: row.isolation,
                gpu_model: row.gpu_model,
                gpus: row.gpus,
                ends_at: row.ends_at,
                simulated: row.simulated,
                namespace: workload.namespace(),
                pod: workload.pod(),
                created_at: row.created_at,
                version: row.version,
            }
        })
    };
}

/// `is true` keeps a condition from being looked up in an index. A plan that is made while the table
/// is small is kept while it grows, and would otherwise read all of the org's instances to find one.
pub(crate) async fn by_id(tx: &mut Tx, id: InstanceId) -> Result<Instance> {
    let org = tx.org()?.uuid();
    select_instances!("where i.id = $2 and (i.org_id = $1 and i.deleted_at is null) is true", org, id.uuid())
        .fetch_optional(tx.conn())
        .await?
        .ok_or(Error::NotFound("instance"))
}

pub(crate) async fn find(tx: &mut Tx, path: &InstancePath) -> Result<Instance> {
    let found = match &path.instance {
        Ref::Id(id) => {
            Some(by_id(tx, *id).await?).filter(|found| path.project.matches(found.project_id, &found.project))
        }
        Ref::Name(name) => {
            let org = tx.org()?.uuid();
            // Under row-level security a bare `coalesce` cannot be looked up in an index, and a subquery can.
            select_instances!(
                "where i.name = $4 and i.deleted_at is null and (i.org_id = $1) is true and project_id =
                     (select coalesce($2, (select id from projects where org_id = $1 and name = $3 and deleted_at is null)))",
                org,
                path.project.uuid(),
                path.project.name(),
                name.as_str()
            )
            .fetch_optional(tx.conn())
            .await?
        }
    };
    found.ok_or(Error::NotFound("instance"))
}

/// Names repeat across projects, so a cursor holds the id too.
struct Cursor(Name, InstanceId);

impl FromStr for Cursor {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (name, id) = text.split_once('.').unwrap_or_default();
        Ok(Self(name.parse()?, id.parse()?))
    }
}

impl Compute {
    pub async fn instance(&self, ctx: &Ctx, path: &InstancePath) -> Result<Instance> {
        find(&mut self.store.read(ctx, Permission::InstanceRead, Scope::Org(&path.org)).await?, path).await
    }

    /// One project's instances, or the whole org's.
    pub async fn instances(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        project: Option<&Ref<ProjectId>>,
        filter: &InstanceFilter,
        page: &PageQuery,
    ) -> Result<Page<Instance>> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(org)).await?;
        let project = projects::find_if_named(&mut tx, project).await?.map(|project| project.id.uuid());
        let paging = Paging::<Cursor>::new(page)?;
        let after = paging.after.as_ref().map(|Cursor(name, id)| (name.as_str(), id.uuid()));
        let (org, most) = (tx.org()?.uuid(), paging.fetch());
        let state = filter.state.map(InstanceState::as_str);
        let offering = filter.offering.as_ref().map(Name::as_str);
        let reservation = filter.reservation.map(ReservationId::uuid);
        let search = filter.search.as_ref().map(DisplayName::as_str);
        // Each order has a statement of its own, so that even a kept plan walks an index from the cursor.
        macro_rules! select_filtered {
            ($order:literal, $($cursor:expr),+) => {
                select_instances!(
                    "where i.org_id = $1 and i.deleted_at is null
                     and ($2::uuid is null or project_id = $2) and ($3::text is null or state = $3)
                     and ($4::text is null or o.name = $4) and ($5::uuid is null or reservation_id = $5)
                     and ($6::text is null or strpos(lower(concat(i.name, ' ', i.display_name)), lower($6)) > 0) "
                        + $order,
                    org, project, state, offering, reservation, search, most, $($cursor),+
                )
                .fetch_all(tx.conn())
            };
        }
        let instances = if filter.sort == Some(InstanceSort::Name) {
            let (name, id) = after.unwrap_or_default();
            select_filtered!("and (i.name, i.id) > ($8, $9) order by i.name, i.id limit $7", name, id).await?
        } else {
            let below = after.map_or(uuid::Uuid::max(), |(_, id)| id);
            select_filtered!("and i.id < $8 order by i.id desc limit $7", below).await?
        };
        Ok(paging.page(instances, |instance| format!("{}.{}", instance.name, instance.id)))
    }

    /// Those of these instances that are still there, by project and name.
    pub async fn instances_among(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        ids: &[InstanceId],
    ) -> Result<Vec<Instance>> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(org)).await?;
        let (org, ids) = (tx.org()?.uuid(), Vec::from_iter(ids.iter().map(|id| id.uuid())));
        let found = select_instances!(
            "where i.id = any($2) and i.org_id = $1 and i.deleted_at is null order by project_id, i.name",
            org,
            &ids
        );
        Ok(found.fetch_all(tx.conn()).await?)
    }

    /// The states that any of the org's instances are in.
    pub async fn instance_counts(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<Vec<InstanceCount>> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(org)).await?;
        let counts = sqlx::query_as!(
            InstanceCount,
            r#"select state as "state: _", count(*)::integer as "instances!", sum(gpus)::integer as "gpus!"
               from instances join offerings o on o.id = offering_id
               where org_id = $1 and deleted_at is null group by state order by state"#,
            tx.org()?.uuid(),
        );
        Ok(counts.fetch_all(tx.conn()).await?)
    }

    pub async fn instance_downtime(
        &self,
        ctx: &Ctx,
        path: &InstancePath,
        page: &PageQuery,
    ) -> Result<Page<Downtime>> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(&path.org)).await?;
        let instance = find(&mut tx, path).await?;
        downtime::of(&mut tx, instance.id, page).await
    }

    /// Its latest 100 steps, oldest first.
    pub async fn instance_timeline(&self, ctx: &Ctx, path: &InstancePath) -> Result<Vec<TimelineEntry>> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(&path.org)).await?;
        let instance = find(&mut tx, path).await?;
        audit::timeline(&mut tx, instance.id).await
    }
}
