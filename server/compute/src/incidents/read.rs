//! Incidents as operators, tenants and the public see them.

use berth_kernel::{Ctx, Error, Paging, Permission, Result, Scope, Tx};
use berth_types::{IncidentId, OrgId, Ref, StatedTime};
use berth_wire::{
    Page, PageQuery,
    capacity::BrokenPromise,
    incidents::{
        Incident, IncidentFilter, IncidentKind, IncidentState, IncidentUpdate, OperatorIncident, OrgIncident,
        RegionStanding, RegionStatus, Status, TouchedInstance,
    },
};
use sqlx::types::Json;

use super::orgs_on_its_nodes;
use crate::Compute;

const SHOWN_FOR: time::Duration = time::Duration::days(90);

/// `$1` is now.
macro_rules! select_incidents {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query!(
            r#"select id, kind as "kind: IncidentKind", title, state as "state!: IncidentState", regions, announced_in_time,
                      rollout_id,
                      stated_starts_at as "starts: StatedTime", stated_ends_at as "ends: StatedTime",
                      updates as "updates: Json<Vec<IncidentUpdate>>"
               from incidents i,
               lateral (select case when cancelled then 'cancelled' when $1 < starts_at then 'scheduled'
                                    when $1 >= ends_at then 'over' else 'ongoing' end) s (state),
               lateral (select state in ('scheduled', 'ongoing')) o (open) "# + $rest $(, $arg)*
        )
        .map(|row| Incident {
            id: row.id.into(),
            kind: row.kind,
            title: row.title,
            state: row.state,
            regions: row.regions,
            starts_at: row.starts,
            ends_at: row.ends,
            announced_in_time: row.announced_in_time,
            rollout_id: row.rollout_id.map(Into::into),
            updates: row.updates.0,
        })
    };
}

pub(crate) async fn find(tx: &mut Tx, id: IncidentId) -> Result<Incident> {
    select_incidents!("where id = $2", tx.now(), id.uuid())
        .fetch_optional(tx.conn())
        .await?
        .ok_or(Error::NotFound("incident"))
}

pub(super) async fn with_scope(tx: &mut Tx, id: IncidentId) -> Result<OperatorIncident> {
    let incident = find(tx, id).await?;
    let nodes = sqlx::query_scalar!(
        "select name from incident_nodes join nodes n on n.id = node_id where incident_id = $1 order by name",
        id.uuid()
    );
    let (nodes, orgs) = (nodes.fetch_all(tx.conn()).await?, orgs_on_its_nodes(tx, id).await?);
    let (orgs, broken_promises) =
        (orgs.into_iter().map(|(_, name)| name).collect(), broken_promises(tx, id).await?);
    Ok(OperatorIncident { incident, nodes, orgs, broken_promises })
}

/// A booking stays on a node through its maintenance only if there was nowhere to move it.
pub(super) async fn broken_promises(tx: &mut Tx, id: IncidentId) -> Result<Vec<BrokenPromise>> {
    let broken = sqlx::query_as!(
        BrokenPromise,
        r#"select r.id as reservation_id, r.name as reservation, orgs.name as org, least(sum(b.count), m.count)::integer as "instances!"
           from incidents i join incident_nodes on incident_id = i.id join bookings b using (node_id)
           join promises m on m.id = promise_id join reservations r on r.id = m.id join orgs on orgs.id = m.org_id
           where i.id = $1 and i.kind = 'maintenance' and not cancelled
             and greatest(b.starts_at, i.starts_at, $2) < least(b.usable_until, i.ends_at)
           group by r.id, m.id, orgs.id order by m.rank"#,
        id.uuid(),
        tx.now(),
    );
    Ok(broken.fetch_all(tx.conn()).await?)
}

impl Compute {
    /// The last to be declared first.
    pub async fn incidents(
        &self,
        ctx: &Ctx,
        filter: &IncidentFilter,
        page: &PageQuery,
    ) -> Result<Page<Incident>> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        let paging = Paging::<IncidentId>::new(page)?;
        let incidents = select_incidents!(
            "where id < $2 and rollout_id is null and ($3::boolean is null or $3 = open) order by id desc limit $4",
            tx.now(),
            paging.below(),
            filter.open,
            paging.fetch()
        );
        Ok(paging.page(incidents.fetch_all(tx.conn()).await?, |incident| incident.id))
    }

    pub async fn incident(&self, ctx: &Ctx, id: IncidentId) -> Result<OperatorIncident> {
        with_scope(&mut self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?, id).await
    }

    /// Those that are not over, and cover a node that the org has an instance on. The earliest first.
    pub async fn org_incidents(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<Vec<OrgIncident>> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(org)).await?;
        let open = select_incidents!("where open and not closed order by starts_at, id", tx.now())
            .fetch_all(tx.conn())
            .await?;
        let touched = sqlx::query!(
            "select incident_id, p.name as project, i.name
             from incident_nodes join claims c using (node_id)
             join instances i on i.id = c.instance_id join projects p on p.id = i.project_id
             where incident_id = any($1) and c.phase = 'active' and i.org_id = $2 order by 2, 3",
            &open.iter().map(|incident| incident.id.uuid()).collect::<Vec<_>>(),
            tx.org()?.uuid(),
        );
        let touched = touched.fetch_all(tx.conn()).await?;
        let with_instances = |incident: Incident| {
            let own = touched.iter().filter(|row| row.incident_id == incident.id.uuid());
            let instances: Vec<_> = own
                .map(|row| TouchedInstance { project: row.project.clone(), name: row.name.clone() })
                .collect();
            (!instances.is_empty()).then_some(OrgIncident { incident, instances })
        };
        Ok(open.into_iter().filter_map(with_instances).collect())
    }

    /// Anyone may read it.
    pub async fn status(&self, ctx: &Ctx) -> Result<Status> {
        let mut tx = self.store.read(ctx, Permission::CatalogRead, Scope::Installation).await?;
        let incidents = select_incidents!(
            "where (open or ends_at > $2) and rollout_id is null order by open desc, starts_at desc, id desc limit 200",
            tx.now(),
            tx.now() - SHOWN_FOR
        );
        let incidents = incidents.fetch_all(tx.conn()).await?;
        let regions =
            sqlx::query!("select name, display_name from regions order by name").fetch_all(tx.conn()).await?;
        let regions = regions.into_iter().map(|region| {
            let ongoing = incidents
                .iter()
                .filter(|one| one.state == IncidentState::Ongoing && one.regions.contains(&region.name));
            let standings = ongoing.map(|one| {
                if one.kind == IncidentKind::Maintenance {
                    RegionStanding::Maintenance
                } else {
                    RegionStanding::Disrupted
                }
            });
            let standing = standings.max().unwrap_or(RegionStanding::Operational);
            RegionStatus { name: region.name, display_name: region.display_name, standing }
        });
        Ok(Status { regions: regions.collect(), incidents })
    }
}
