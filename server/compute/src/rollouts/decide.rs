//! What a node that a rollout has taken needs next. Everything here is pure.

use berth_types::Version;
use berth_wire::rollouts::UpdateStep::{self, *};

#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    pub(super) has_window: bool,
    /// A workload is on it, or may still be.
    pub(super) occupied: bool,
    /// What its tenants left is being cleaned, or a remedy is at work on it.
    pub(super) tended: bool,
    /// The GPU Operator does the update, and answers only through what the node then reports.
    pub(super) by_operator: bool,
    /// To this step's command, or the cluster's refusal.
    pub(super) answer: Option<Result<(), String>>,
    pub(super) wants_reboot: bool,
    pub(super) is_driver: bool,
    pub(super) reported: Option<String>,
    /// Why Kubernetes could not use its GPUs yet.
    pub(super) unready: Option<String>,
    /// A driver has had its time to load.
    pub(super) settled: bool,
    /// This step has had its time.
    pub(super) overdue: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Move {
    Stay,
    To(UpdateStep),
    /// It was taken as idle, and is not.
    PutBack,
    Return,
    Fail(String),
}

pub(super) fn reports(reported: Option<&str>, target: &Version) -> bool {
    reported.and_then(|text| text.parse::<Version>().ok()).as_ref() == Some(target)
}

pub(super) fn decide(step: UpdateStep, target: &Version, facts: &Facts) -> Move {
    let fail = |why: &str| Move::Fail(why.to_owned());
    let arrived = reports(facts.reported.as_deref(), target);
    let wrong = || {
        Move::Fail(format!(
            "It reports {}, and not {target}.",
            facts.reported.as_deref().unwrap_or("no version")
        ))
    };
    match (step, &facts.answer) {
        (Draining, _) if facts.occupied && !facts.has_window => Move::PutBack,
        (Draining, _) if !facts.occupied && !facts.tended => Move::To(Updating),
        (Draining, _) if facts.overdue => fail("Its workloads, their cleaning or a remedy did not end."),

        (Updating, Some(Err(why))) => Move::Fail(format!("The update failed: {why}")),
        (Updating, _) if facts.by_operator && arrived => Move::To(Checking),
        (Updating, _) if facts.by_operator && facts.overdue => wrong(),
        (Updating, Some(Ok(()))) if facts.wants_reboot || facts.is_driver && !arrived => Move::To(Rebooting),
        (Updating, Some(Ok(()))) => Move::To(Checking),
        (Updating, None) if facts.overdue => fail("Its agent did not answer the command to update."),

        (Rebooting, Some(Ok(()))) => Move::To(Checking),
        (Rebooting, Some(Err(why))) => Move::Fail(format!("The reboot failed: {why}")),
        (Rebooting, None) if facts.overdue => fail("It has not come back from its reboot."),

        (Checking, _) if !arrived && (facts.settled || facts.overdue) => wrong(),
        (Checking, _) if arrived => match &facts.unready {
            None => Move::To(Validating),
            Some(why) if facts.overdue => fail(why),
            Some(_) => Move::Stay,
        },

        (Validating, Some(Ok(()))) if arrived => Move::Return,
        (Validating, Some(Ok(()))) => wrong(),
        (Validating, Some(Err(why))) => Move::Fail(format!("It failed validation. {why}")),
        (Validating, None) if facts.overdue => fail("Its validation did not end."),
        _ => Move::Stay,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn every_move() -> impl Iterator<Item = (UpdateStep, Facts, Move)> {
        let facts = (0..1 << 10).flat_map(|bits: u32| {
            let bit = |place: u32| bits >> place & 1 == 1;
            let facts = Facts {
                has_window: bit(0),
                occupied: bit(1),
                tended: bit(2),
                by_operator: bit(3),
                wants_reboot: bit(4),
                is_driver: bit(5),
                reported: Some(if bit(6) { "2.00" } else { "1.0" }.to_owned()),
                unready: bit(7).then(String::new),
                settled: bit(8),
                overdue: bit(9),
                answer: None,
            };
            [None, Some(Ok(())), Some(Err("no".to_owned()))].map(|answer| Facts { answer, ..facts.clone() })
        });
        facts.flat_map(|facts| {
            let steps = UpdateStep::ALL.iter().filter(|step| step.is_under_way());
            steps.map(move |&step| (step, facts.clone(), decide(step, &"2.0".parse().unwrap(), &facts)))
        })
    }

    #[test]
    fn only_an_empty_node_is_updated_and_only_a_valid_one_with_the_version_returns() {
        for (step, facts, next) in every_move() {
            assert!(next != Move::To(Updating) || step == Draining && !facts.occupied && !facts.tended);
            let proven =
                step == Validating && facts.answer == Some(Ok(())) && facts.reported.unwrap() == "2.00";
            assert_eq!(next == Move::Return, proven);
        }
    }

    #[test]
    fn every_step_ends_at_its_deadline() {
        assert!(every_move().all(|(_, facts, next)| !facts.overdue || next != Move::Stay));
    }
}
