//! Why an order goes where it does, or nowhere.

use std::collections::BTreeMap;

use berth_catalog::{offerings, regions};
use berth_iam::orgs;
use berth_kernel::{Ctx, Error, Permission, Result, Scope};
use berth_planner::{Need, Obstacle, Purpose, Rank, packing::Mix};
use berth_types::{OfferingId, Ref, rfc3339};
use berth_wire::{
    capacity::{self, Candidate, ObstacleCount, Placement, PlacementQuery},
    catalog::Purchase,
};
use time::OffsetDateTime;

use super::{Picture, Request, moment};
use crate::Compute;

const CANDIDATES: usize = 10;

/// Why there is no node for an order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Refusal {
    /// The nearest miss.
    pub(crate) obstacle: Obstacle,
    /// The latest `ends_at` with which it would be admitted.
    pub(crate) latest_end: Option<OffsetDateTime>,
    /// Whether moving bookings would make room.
    pub(crate) way_can_be_made: bool,
}

impl Picture {
    pub(crate) fn refusal(&self, need: &Need) -> Refusal {
        let (obstacle, booked) = self.nearest_miss(need);
        let later =
            obstacle >= Obstacle::Reserved && matches!(need.purpose, Purpose::OnDemand | Purpose::Recovery);
        Refusal {
            obstacle,
            latest_end: later.then(|| self.calendar.latest_end(need)).flatten().map(moment),
            way_can_be_made: booked && self.calendar.clone().make_way(need),
        }
    }

    /// Also whether it is only the bookings that keep it off some node.
    pub(crate) fn nearest_miss(&self, need: &Need) -> (Obstacle, bool) {
        let obstacles =
            Vec::from_iter(self.calendar.explain(need, &Mix::default()).into_iter().filter_map(Result::err));
        // To an order inside a reservation, a node without its room is no near miss.
        let near = |obstacle: &&Obstacle| {
            !matches!((need.purpose, obstacle), (Purpose::Reserved(_), Obstacle::Reserved))
                || need.node.is_some()
        };
        let nearest = obstacles.iter().filter(near).max().copied().unwrap_or(Obstacle::Held);
        (nearest, obstacles.iter().filter(near).any(|&obstacle| obstacle == Obstacle::Reserved))
    }
}

/// For a tenant, so it names no node and no other org.
pub(crate) fn in_words(refusal: Refusal) -> String {
    let cause = match refusal.obstacle {
        Obstacle::Held | Obstacle::Unrated => "No node for it is in service.",
        Obstacle::Isolation => "The nodes for it may not be shared, or are kept for another org.",
        Obstacle::Layout => "No node has its GPUs divided in that way.",
        Obstacle::Spare => "The free nodes are spares, which sell only as spot.",
        Obstacle::Gpus => "No node has enough free GPUs.",
        Obstacle::Cpus => "The nodes that have the GPUs are short of CPUs.",
        Obstacle::Memory => "The nodes that have the GPUs are short of memory.",
        Obstacle::Scratch => "The nodes that have the GPUs are short of scratch space.",
        Obstacle::Reserved => "What is free is promised to a reservation.",
        Obstacle::Queued => "What is free is kept for an order that has been waiting.",
        Obstacle::Power => "The racks that have room have no power to spare.",
    };
    match refusal.latest_end {
        Some(end) => format!("{cause} There is room for an instance that ends by {}.", rfc3339(end)),
        None => cause.to_owned(),
    }
}

impl Compute {
    /// Where an order would go now. Quota, policy and disks are not considered.
    pub async fn explain_placement(
        &self,
        ctx: &Ctx,
        offering: &Ref<OfferingId>,
        query: &PlacementQuery,
    ) -> Result<Placement> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        let offering = offerings::find(&mut tx, offering).await?;
        let purpose = match query.purchase {
            None | Some(Purchase::OnDemand) => Purpose::OnDemand,
            Some(Purchase::Spot) => Purpose::Spot,
            Some(Purchase::Reserved) => return Err(Error::invalid("purchase", "Use on_demand or spot.")),
        };
        if query.ends_at.as_ref().is_some_and(|end| end.instant() <= tx.now()) {
            return Err(Error::invalid(
                "ends_at",
                format!("Use a time after {}, or leave it out.", rfc3339(tx.now())),
            ));
        }
        let mut request = Request { ends_at: query.ends_at.clone(), ..Request::new(&offering, &[], purpose) };
        if let Some(region) = &query.region {
            request.region =
                Some(regions::find(&mut tx, region).await.map_err(|error| error.in_field("region"))?.id);
        }
        if let Some(org) = &query.org {
            request.orgs.push(orgs::id_of(&mut tx, org).await.map_err(|error| error.in_field("org"))?);
        }

        let picture = self.latest_calendar(&mut tx).await?;
        let (need, mut ranks, mut obstacles) =
            (picture.need(&request), Vec::new(), BTreeMap::<_, i32>::new());
        for verdict in picture.calendar.explain(&need, &picture.mix(&mut tx).await?) {
            match verdict {
                Ok(rank) => ranks.push(rank),
                Err(obstacle) => *obstacles.entry(obstacle).or_default() += 1,
            }
        }
        ranks.sort();
        let ids: Vec<_> =
            ranks.iter().take(CANDIDATES).map(|rank| picture.calendar.nodes()[rank.node].id).collect();
        let names = sqlx::query_scalar!(
            "select name from nodes where id = any($1) order by array_position($1, id)",
            &ids
        );
        let candidate = |(node, rank): (String, &Rank)| Candidate {
            node,
            shunned: rank.shunned,
            reclaims: rank.reclaims,
            gpus_left: rank.gpus_left,
            fragmentation: rank.score.fragmentation(),
        };
        let candidates: Vec<_> =
            names.fetch_all(tx.conn()).await?.into_iter().zip(&ranks).map(candidate).collect();
        let explanation = match (candidates.first(), ranks.get(1)) {
            (Some(best), next) => format!("{} is chosen, as {}.", best.node, merit(&ranks[0], next)),
            (None, _) => match picture.refusal(&need) {
                Refusal { way_can_be_made: true, .. } => {
                    "It would be admitted, once bookings that have not started were moved.".to_owned()
                }
                refusal => in_words(refusal),
            },
        };
        Ok(Placement {
            node: candidates.first().map(|best| best.node.clone()),
            explanation,
            candidates,
            obstacles: obstacles
                .into_iter()
                .map(|(obstacle, nodes)| ObstacleCount { obstacle: on_the_wire(obstacle), nodes })
                .collect(),
        })
    }
}

/// The first thing in which the best node beats the next.
fn merit(best: &Rank, next: Option<&Rank>) -> &'static str {
    match next {
        None => "the only node with room",
        Some(next) if best.shunned != next.shunned => {
            "the only one with no incident, maintenance or overdue cleaning"
        }
        Some(next) if best.reclaims != next.reclaims => "the node where the fewest spot instances must go",
        Some(next) if best.reluctance != next.reluctance => {
            "the node where spot is least likely to be reclaimed"
        }
        Some(next) if best.score != next.score => {
            "the node where it wastes least of what other orders could use"
        }
        Some(next) if best.on_fabric != next.on_fabric => {
            "the best that is not on a fabric, which others may need"
        }
        Some(_) => "the first of the nodes that suit it best",
    }
}

fn on_the_wire(obstacle: Obstacle) -> capacity::Obstacle {
    match obstacle {
        Obstacle::Held => capacity::Obstacle::Held,
        Obstacle::Isolation => capacity::Obstacle::Isolation,
        Obstacle::Layout => capacity::Obstacle::Layout,
        Obstacle::Unrated => capacity::Obstacle::Unrated,
        Obstacle::Spare => capacity::Obstacle::Spare,
        Obstacle::Gpus => capacity::Obstacle::Gpus,
        Obstacle::Cpus => capacity::Obstacle::Cpus,
        Obstacle::Memory => capacity::Obstacle::Memory,
        Obstacle::Scratch => capacity::Obstacle::Scratch,
        Obstacle::Reserved => capacity::Obstacle::Reserved,
        Obstacle::Queued => capacity::Obstacle::Queued,
        Obstacle::Power => capacity::Obstacle::Power,
    }
}
