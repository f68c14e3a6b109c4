//! What the nodes' exposures have meant for one org: where they overlap its stays. Everything here is pure.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap, HashSet},
};

use berth_types::{AdvisoryVerdict, NodeId};
use berth_wire::{
    advisories::NodeExposure,
    trust::{PatchState, TrustAdvisory},
};
use time::OffsetDateTime;

/// A time for which the org has had work on a node.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stay {
    pub(super) node: NodeId,
    pub(super) since: OffsetDateTime,
    pub(super) until: Option<OffsetDateTime>,
}

struct Overlap<'a> {
    exposure: &'a NodeExposure,
    since: OffsetDateTime,
    until: Option<OffsetDateTime>,
}

/// From the worst.
pub(super) fn rank(state: PatchState) -> u8 {
    match state {
        PatchState::Exposed => 0,
        PatchState::Unknown => 1,
        PatchState::Patched => 2,
        PatchState::NotApplicable => 3,
    }
}

pub(super) fn worst(states: impl IntoIterator<Item = PatchState>) -> PatchState {
    states.into_iter().min_by_key(|&state| rank(state)).unwrap_or(PatchState::NotApplicable)
}

pub(super) fn while_open(exposure: &NodeExposure) -> PatchState {
    if exposure.verdict == AdvisoryVerdict::Affected { PatchState::Exposed } else { PatchState::Unknown }
}

/// The open ones first, and then the newest.
pub(super) fn advisories(stays: &[Stay], exposures: &[NodeExposure]) -> Vec<TrustAdvisory> {
    let (mut on_node, mut overlaps) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    stays.iter().for_each(|stay| on_node.entry(stay.node).or_default().push(stay));
    for exposure in exposures {
        for stay in on_node.get(&exposure.node).into_iter().flatten() {
            let (since, until) =
                (stay.since.max(exposure.since), stay.until.into_iter().chain(exposure.ended_at).min());
            if until.is_none_or(|until| since <= until) {
                overlaps.entry(exposure.advisory).or_default().push(Overlap { exposure, since, until });
            }
        }
    }
    let has_nodes = stays.iter().any(|stay| stay.until.is_none());
    let mut advisories = Vec::from_iter(overlaps.values().filter_map(|overlaps| sum_up(overlaps, has_nodes)));
    advisories.sort_by_cached_key(|one| (rank(one.state), Reverse(one.since), one.name.clone()));
    advisories
}

fn sum_up(overlaps: &[Overlap<'_>], has_nodes: bool) -> Option<TrustAdvisory> {
    let open = Vec::from_iter(overlaps.iter().filter(|overlap| overlap.until.is_none()));
    let (since, last) = (
        overlaps.iter().map(|overlap| overlap.since).min()?,
        overlaps.iter().max_by_key(|overlap| overlap.until)?,
    );
    let ended_at = last.until.filter(|_| open.is_empty());
    // If the org left first, what became of the node afterwards is not its concern.
    let patched =
        if last.exposure.ended_at == last.until { last.exposure.patched_at.is_some() } else { has_nodes };
    let state = match ended_at {
        None => worst(open.iter().map(|overlap| while_open(overlap.exposure))),
        Some(_) if patched => PatchState::Patched,
        Some(_) => PatchState::NotApplicable,
    };
    let counted = if open.is_empty() { overlaps.iter().collect() } else { open.clone() };
    let gravest = counted.iter().map(|overlap| overlap.exposure).max_by_key(|exposure| exposure.severity)?;
    Some(TrustAdvisory {
        name: gravest.name.clone(),
        title: gravest.title.clone(),
        cves: Vec::from_iter(BTreeSet::from_iter(
            counted.iter().flat_map(|overlap| overlap.exposure.cves.clone()),
        )),
        severity: gravest.severity,
        component: gravest.component,
        fixed_version: gravest.fixed_version.clone(),
        state,
        open_hosts: open.iter().map(|overlap| overlap.exposure.node).collect::<HashSet<_>>().len() as i32,
        since,
        deadline: open.iter().map(|overlap| overlap.exposure.deadline).min(),
        ended_at,
        seconds_to_patch: ended_at.filter(|_| patched).map(|end| (end - since).whole_seconds()),
    })
}

#[cfg(test)]
mod tests {
    use berth_types::{AdvisoryId, AdvisorySeverity};

    use super::*;

    /// A stay is its node, its start and its end. Node 0 is affected from 10 until `ended`, and node 1 never is.
    fn outcome(
        stays: &[(usize, i64, Option<i64>)],
        ended: Option<i64>,
        patched: bool,
    ) -> Option<(PatchState, Option<i64>)> {
        let (nodes, at) = ([NodeId::generate(), NodeId::generate()], |second| {
            OffsetDateTime::from_unix_timestamp(second).unwrap()
        });
        let stays = stays.iter().map(|&(node, since, until)| Stay {
            node: nodes[node],
            since: at(since),
            until: until.map(at),
        });
        let exposure = NodeExposure {
            node: nodes[0],
            advisory: AdvisoryId::generate(),
            name: String::new(),
            title: String::new(),
            cves: Vec::new(),
            severity: AdvisorySeverity::High,
            verdict: AdvisoryVerdict::Affected,
            component: None,
            installed_version: None,
            fixed_version: None,
            since: at(10),
            deadline: at(100),
            ended_at: ended.map(at),
            patched_at: ended.filter(|_| patched).map(at),
        };
        advisories(&Vec::from_iter(stays), &[exposure]).pop().map(|one| (one.state, one.seconds_to_patch))
    }

    #[test]
    fn the_time_to_patch_is_the_orgs_own_whether_its_node_was_updated_or_its_work_moved() {
        assert_eq!(outcome(&[(0, 0, None)], None, false), Some((PatchState::Exposed, None)));
        assert_eq!(outcome(&[(0, 20, None)], Some(50), true), Some((PatchState::Patched, Some(30))));
        assert_eq!(
            outcome(&[(0, 0, Some(30)), (1, 30, None)], None, false),
            Some((PatchState::Patched, Some(20)))
        );
        assert_eq!(
            outcome(&[(0, 0, Some(30)), (0, 40, None)], None, false),
            Some((PatchState::Exposed, None))
        );
    }

    #[test]
    fn neither_a_judgement_nor_stopping_everything_counts_as_a_patch() {
        assert_eq!(outcome(&[(0, 0, None)], Some(50), false), Some((PatchState::NotApplicable, None)));
        assert_eq!(outcome(&[(0, 0, Some(30))], Some(50), true), Some((PatchState::NotApplicable, None)));
    }

    #[test]
    fn what_a_node_had_while_the_org_was_not_on_it_is_left_out() {
        assert_eq!(outcome(&[(0, 0, Some(5)), (0, 60, None)], Some(50), true), None);
    }
}
