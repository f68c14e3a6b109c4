use serde_json::json;

use super::*;

const HOUR: i64 = 3600;

/// Its deadline is 100 hours after the time 0.
fn terms() -> RolloutTerms {
    let terms = json!({
        "component": "driver", "version": "2.0", "method": "program", "deadline": "1970-01-05T04:00:00Z",
        "canary_nodes": 1, "soak_minutes": 60, "max_out": 2, "notice_hours": 10, "window_minutes": 120,
        "checkpoint_minutes": 5, "break_promises": false, "roll_back_canary": false,
    });
    serde_json::from_value(terms).unwrap()
}

fn id(number: u128) -> Uuid {
    Uuid::from_u128(number)
}

fn idle(number: u128) -> Candidate {
    Candidate { id: id(number), ..Candidate::default() }
}

fn busy(number: u128, org: u128) -> Candidate {
    Candidate { orgs: vec![id(org)], ..idle(number) }
}

fn member(number: u128) -> Candidate {
    Candidate { cluster: Some(id(70)), ..busy(number, 90) }
}

fn hours(from: i64, to: i64) -> Span {
    Span { from: from * HOUR, to: to * HOUR }
}

fn facts(stage: Stage, waiting: Vec<Candidate>) -> Facts {
    Facts {
        now: 0,
        stage,
        out: 0,
        in_wave: false,
        waiting,
        windows: Vec::new(),
        node_time: HOUR / 2,
        batch: 99,
    }
}

fn free(facts: &Facts) -> Plan {
    plan(&terms(), facts, &mut |_, _| true)
}

#[test]
fn the_canary_is_idle_if_any_node_is_and_else_has_the_only_window() {
    let some_idle = free(&facts(Stage::Canary, vec![busy(1, 90), idle(2), idle(3)]));
    assert_eq!(some_idle, Plan { take: vec![id(2)], ..Plan::default() });
    let all_busy = free(&facts(Stage::Canary, vec![member(1), member(2), busy(3, 91), busy(4, 91)]));
    assert_eq!(all_busy, Plan { announce: vec![(hours(10, 12), vec![id(3)])], ..Plan::default() });
}

#[test]
fn windows_keep_the_notice_and_the_limit_and_a_larger_cluster_has_one_to_itself() {
    let waiting = vec![member(1), member(2), member(3), busy(4, 91), busy(5, 92), busy(6, 93), busy(7, 93)];
    let expected = [(10, vec![4]), (10, vec![5]), (12, vec![6, 7]), (14, vec![1, 2, 3])];
    let expected = expected.map(|(at, nodes)| (hours(at, at + 2), nodes.into_iter().map(id).collect()));
    assert_eq!(free(&facts(Stage::Waves, waiting)).announce, expected);
}

#[test]
fn a_new_member_joins_its_cluster_s_window() {
    let mut facts = facts(Stage::Waves, vec![Candidate { window: Some(id(50)), ..member(1) }, member(2)]);
    facts.windows.push(Window { id: id(50), span: hours(10, 12), nodes: 1, drain_at: None });
    assert_eq!(free(&facts), Plan { join: vec![(id(2), id(50))], ..Plan::default() });
}

#[test]
fn a_reservation_without_other_room_is_waited_for_and_broken_only_on_request() {
    let announced = |until: i64, break_promises| {
        let facts = facts(Stage::Waves, vec![Candidate { booked_until: Some(until * HOUR), ..busy(1, 90) }]);
        let plan = plan(&RolloutTerms { break_promises, ..terms() }, &facts, &mut |_, span| {
            span.from >= until * HOUR
        });
        assert_eq!(plan.reserved.len() + plan.announce.len(), 1);
        plan.announce.first().map(|window| window.0)
    };
    assert_eq!([announced(50, false), announced(50, true)], [Some(hours(50, 52)); 2]);
    assert_eq!([announced(200, false), announced(200, true)], [None, Some(hours(10, 12))]);
}

#[test]
fn a_busy_node_goes_only_inside_its_window_after_its_signal_and_nothing_goes_past_the_limit() {
    let (mut drained, mut opened) = (0, 0);
    for case in 0..4 * 3 * 2 * 200 {
        let stage = [Stage::Halted, Stage::Canary, Stage::Soak, Stage::Waves][case % 4];
        let (out, signalled, now) = (case / 4 % 3, case / 12 % 2 == 1, 9 * HOUR + (case / 24) as i64 * 60);
        let (span, drain_at) = (hours(10, 12), signalled.then_some(10 * HOUR + 300));
        let mut waiting = vec![idle(1), idle(2), idle(3), busy(4, 91), Candidate { unfit: true, ..idle(5) }];
        waiting.extend((!signalled).then(|| Candidate { window: Some(id(50)), ..busy(6, 90) }));
        let windows = vec![Window { id: id(50), span, nodes: 1, drain_at }];
        let out = if stage == Stage::Canary { 0 } else { out };
        let plan = free(&Facts { now, out, windows, ..facts(stage, waiting) });

        let begun = plan.take.len() + plan.open.len();
        assert!(plan.take.iter().all(|node| *node <= id(3)) && out + begun <= 2, "{plan:?}");
        assert!(begun == 0 || stage == Stage::Waves || stage == Stage::Canary && begun == 1);
        assert!(plan.open.is_empty() || hours(10, 11).contains(now) && !signalled);
        assert!(plan.drain.is_empty() || span.contains(now) && drain_at.is_some_and(|at| now >= at));
        assert!(plan.drain.is_empty() || stage != Stage::Halted);
        assert!(now < span.to || plan.call_off == [id(50)]);
        (drained, opened) = (drained + plan.drain.len(), opened + plan.open.len());
    }
    assert!(drained > 0 && opened > 0);
}
