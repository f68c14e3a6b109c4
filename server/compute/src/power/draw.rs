//! What sites and racks draw now, and telling operators when that is above a limit.

use std::collections::HashMap;

use berth_kernel::{Ctx, Exempt, Paging, Permission, Result, Scope, Tx};
use berth_types::{Name, RackId, SiteId};
use berth_wire::{
    Page, PageQuery,
    power::{Draw, PowerSource, RackPower, SitePower},
};
use serde_json::json;
use uuid::Uuid;

use super::{Zone, effect};
use crate::{Compute, reconcile::RECONCILER, remedies};

struct Measured {
    zone: Zone,
    /// All but its planned watts.
    draw: Draw,
    nodes: Vec<Uuid>,
}

impl Compute {
    /// Sites by name, each with its racks.
    pub async fn power_overview(&self, ctx: &Ctx, page: &PageQuery) -> Result<Page<SitePower>> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        let paging = Paging::<Name>::new(page)?;
        let sites = sqlx::query!(
            "select s.id, s.name, r.name as region from sites s join regions r on r.id = region_id
             where s.name > $1 order by s.name limit $2",
            paging.after_name(),
            paging.fetch(),
        );
        let sites = sites.fetch_all(tx.conn()).await?;
        let zones = measure(&mut tx, &Vec::from_iter(sites.iter().map(|site| site.id))).await?;
        let calendar = &self.latest_calendar(&mut tx).await?.calendar;
        let places: HashMap<_, _> =
            calendar.nodes().iter().enumerate().map(|(place, node)| (node.id, place)).collect();

        let (mut totals, mut racks) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for Measured { zone, mut draw, nodes } in zones {
            let members = Vec::from_iter(nodes.iter().filter_map(|node| places.get(node).copied()));
            draw.planned_watts = effect::planned_watts(calendar, &members);
            match zone.rack {
                Some((id, name)) => racks.entry(zone.site.0).or_default().push(RackPower { id, name, draw }),
                None => drop(totals.insert(zone.site.0, draw)),
            }
        }
        let sites = sites.into_iter().filter_map(|site| {
            let id = SiteId::from(site.id);
            let (draw, racks) = (totals.remove(&id)?, racks.remove(&id).unwrap_or_default());
            Some(SitePower { id, name: site.name, region: site.region, draw, racks })
        });
        Ok(paging.page(sites.collect(), |site| site.name.clone()))
    }
}

/// Once each time that a zone goes above its limit, however many replicas look.
pub(super) async fn report_overdraws(compute: Compute) -> Result<()> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let sites = sqlx::query_scalar!(
        r#"select distinct coalesce(l.site_id, k.site_id) as "site!" from power_limits l left join racks k on k.id = rack_id"#
    );
    let sites = sites.fetch_all(tx.conn()).await?;
    let mut over = measure(&mut tx, &sites).await?;
    over.retain(|measured| measured.draw.overdrawn);
    let new = sqlx::query_scalar!(
        "with ended as (delete from overdraws where zone_id <> all($1))
         insert into overdraws select unnest($1::uuid[]) order by 1 on conflict do nothing returning zone_id",
        &Vec::from_iter(over.iter().map(|measured| measured.zone.id())),
    );
    let new = new.fetch_all(tx.conn()).await?;
    for Measured { zone, draw, .. } in over.iter().filter(|measured| new.contains(&measured.zone.id())) {
        let (measured, limit) = (draw.measured_watts.unwrap_or(0), draw.limit_watts.unwrap_or(0));
        let detail = json!({ "measured_watts": measured, "limit_watts": limit, "source": draw.source });
        tx.record(zone.event("site.overdrawn", "rack.overdrawn").detail(detail)).await?;
        let text = format!(
            "It draws {measured} W{}, and its limit is {limit} W. Berth sheds spot by the planned draw, and stops no \
             other work. Check its nodes' ratings, or drain some.",
            if draw.simulated { " (simulated)" } else { "" }
        );
        let subject = format!("{} is above its power limit", zone.name());
        remedies::alert(&mut tx, subject, text, "/admin/power".to_owned()).await?;
    }
    tx.commit(Exempt::Sample, ()).await
}

/// Each of the sites and each of their racks, by name. A BMC that could not be read has no watts.
async fn measure(tx: &mut Tx, sites: &[Uuid]) -> Result<Vec<Measured>> {
    // The nodes are joined first. From the sites down, Postgres expects a few and looks each up in four tables.
    let rows = sqlx::query!(
        r#"with measured as materialized (
               select n.id, n.rack_id, n.simulated, w.node_id as rated, w.rated_watts, b.watts as by_bmc, g.watts as by_gpus
               from nodes n
               left join node_ratings w on w.node_id = n.id
               left join bmcs b on b.node_id = n.id
               left join gpu_readings g on g.node_id = n.id and b.watts is null and g.good_until > now()
               where not exists (select from holds where node_id = n.id and kind = 'retired')
           ), sums as (
               select s.id as site_id, s.name as site, k.id as rack_id, k.name as rack,
                      array_remove(array_agg(n.id), null) as nodes,
                      count(rated) as rated, sum(rated_watts) as rated_watts,
                      count(by_bmc) as by_bmc, count(by_gpus) as by_gpus, sum(coalesce(by_bmc, by_gpus)) as measured,
                      bool_or(n.simulated and coalesce(by_bmc, by_gpus) is not null) as simulated
               from sites s left join racks k on k.site_id = s.id left join measured n on n.rack_id = k.id
               where s.id = any($1)
               group by s.id, s.name, rollup ((k.id, k.name))
               having k.id is not null or grouping(k.id) = 1
           ), limits as materialized (
               select zone_id, min(watts) filter (where starts_at is null) as budget, min(watts) as lowest
               from power_limits where ($2 >= starts_at and $2 < ends_at) is not false group by 1
           )
           select site_id as "site_id!: SiteId", site as "site!", rack_id as "rack_id?: RackId", rack as "rack?",
                  nodes as "nodes!", rated::integer as "rated!", coalesce(rated_watts, 0) as "rated_watts!",
                  by_bmc::integer as "by_bmc!", by_gpus::integer as "by_gpus!", measured,
                  coalesce(simulated, false) as "simulated!", budget, lowest
           from sums left join limits on zone_id = coalesce(sums.rack_id, sums.site_id)
           order by site, rack"#,
        sites,
        tx.now(),
    );
    let zones = rows.map(|row| {
        let nodes = row.nodes.len() as i32;
        let draw = Draw {
            budget_watts: row.budget,
            limit_watts: row.lowest,
            planned_watts: 0,
            rated_watts: row.rated_watts,
            measured_watts: row.measured,
            source: match (row.by_bmc, row.by_gpus) {
                (0, 0) => None,
                (_, 0) => Some(PowerSource::Bmc),
                (0, _) => Some(PowerSource::Gpus),
                _ => Some(PowerSource::Mixed),
            },
            simulated: row.simulated,
            overdrawn: row
                .measured
                .zip(row.lowest)
                .is_some_and(|(measured, limit)| measured > i64::from(limit)),
            nodes,
            unrated_nodes: nodes - row.rated,
            unmeasured_nodes: nodes - row.by_bmc - row.by_gpus,
        };
        let zone = Zone { site: (row.site_id, row.site), rack: row.rack_id.zip(row.rack) };
        Measured { zone, draw, nodes: row.nodes }
    });
    Ok(zones.fetch_all(tx.conn()).await?)
}
