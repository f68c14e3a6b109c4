//! The event types, and how an audit event becomes one. Their names and fields are a public contract,
//! which the audit log's actions and details are not.

use berth_kernel::{
    Error,
    Permission::{self, *},
    Permissions, Result,
};
use berth_wire::{
    audit::AuditEvent,
    webhooks::{EventPattern, EventType, WebhookEvent},
};
use serde_json::json;

use super::Webhooks;

const MAX_PATTERNS: usize = 100;
pub(super) const TEST: &str = "webhook.test";
/// Each has no action of its own: it is an order that leaves its instance in this state.
const WAITING: [(&str, &str); 2] =
    [("order.pending_approval", "pending_approval"), ("order.queued", "queued")];

pub(super) struct Kind {
    pub name: &'static str,
    /// Whoever holds it can read the same through the API.
    permission: Permission,
    /// The audit log's, with spaces between them.
    actions: &'static str,
    /// All that is passed on of their detail, with spaces between them.
    fields: &'static str,
    description: &'static str,
}

const fn kind(
    name: &'static str,
    permission: Permission,
    actions: &'static str,
    fields: &'static str,
    description: &'static str,
) -> Kind {
    Kind { name, permission, actions, fields, description }
}

#[rustfmt::skip]
const KINDS: &[Kind] = &[
    kind("instance.created", InstanceRead, "instance.create", "order_id state offering image", "It was ordered."),
    kind("instance.running", InstanceRead, "instance.running", "from", "It runs, and is being charged."),
    kind("instance.recovering", InstanceRead, "instance.recovering", "from reason", "Its node or its pod was lost."),
    kind("instance.failed", InstanceRead, "instance.failed", "from reason", "It could not start, or its order was rejected or waited in vain."),
    kind("instance.finished", InstanceRead, "instance.finish", "reason", "Its job ended, or it filled its disk."),
    kind("instance.reclaim_notice", InstanceRead, "instance.reclaim_notice", "reclaim_at reason", "This spot instance will be stopped."),
    kind("instance.stopped", InstanceRead, "instance.stopped", "reason", "It has stopped, for any reason."),
    kind("instance.deleted", InstanceRead, "instance.deleted", "reason", "It is gone."),
    kind("cluster.created", InstanceRead, "cluster.create", "order_id state kind offering nodes", "It was ordered."),
    kind("cluster.running", InstanceRead, "cluster.running", "from nodes", "It is whole: at first, after growing, or with a member replaced."),
    kind("cluster.recovering", InstanceRead, "cluster.recovering", "from", "One of its members is down."),
    kind("cluster.failed", InstanceRead, "cluster.failed", "from reason", "It could not start, or did not pass its health check."),
    kind("cluster.not_grown", InstanceRead, "cluster.not_grown", "nodes reason", "It goes on at its old size."),
    kind("cluster.stopped", InstanceRead, "cluster.stopped", "reason", "It has stopped, for any reason."),
    kind("cluster.deleted", InstanceRead, "cluster.deleted", "", "It is gone."),
    kind("volume.ready", InstanceRead, "volume.ready", "kind size_gib", "A volume or a snapshot was made, or has grown."),
    kind("volume.failed", InstanceRead, "volume.failed volume.not_grown", "kind size_gib reason", "It could not be made, or grown."),
    kind("volume.deleted", InstanceRead, "volume.deleted", "kind size_gib", "It is gone."),
    kind("order.pending_approval", OrderRead, "instance.create instance.start cluster.create cluster.start cluster.grow", "offering unit_price currency", "It waits for approval."),
    kind("order.approved", OrderRead, "order.approve", "", "A reviewer approved it."),
    kind("order.rejected", OrderRead, "order.reject", "reason", "A reviewer rejected it."),
    kind("order.queued", OrderRead, "instance.create instance.start cluster.create cluster.start cluster.grow order.approve", "offering", "It waits for capacity, quota or a reservation."),
    kind("order.admitted", OrderRead, "instance.admit cluster.admit", "offering", "It has left the queue, and is starting."),
    kind("order.refused", OrderRead, "order.refuse", "code reason", "Quota, capacity, policy or money did not allow it."),
    kind("quote.offered", BillingRead, "quote.offer", "offering count starts_at ends_at total currency expires_at", "The operator has made a private offer."),
    kind("reservation.created", OrderRead, "reservation.create", "offering count region starts_at ends_at total currency", "It was booked."),
    kind("reservation.extended", OrderRead, "reservation.extend", "ends_at previous_ends_at", "It has a later end."),
    kind("reservation.cancelled", OrderRead, "reservation.cancel", "fee currency reason", "The org, the operator or the system cancelled it."),
    kind("reservation.started", OrderRead, "reservation.start", "offering count usable_until", "It can hold instances, and is being charged."),
    kind("reservation.short", OrderRead, "reservation.short", "short count", "Some of its instances cannot be delivered."),
    kind("reservation.restored", OrderRead, "reservation.restored", "count", "All of it can be delivered again."),
    kind("reservation.ending", OrderRead, "reservation.ending", "usable_until ends_at", "Its instances will soon be stopped."),
    kind("reservation.ended", OrderRead, "reservation.end", "ends_at", "Its time is over."),
    kind("invoice.issued", BillingRead, "invoice.issue", "total currency", "It is final."),
    kind("invoice.paid", BillingRead, "invoice.settle", "", "Payments, the balance or a credit note have covered all that was due."),
    kind("credit_note.issued", BillingRead, "credit_note.issue", "corrects total currency", "An invoice was corrected."),
    kind("payment.succeeded", BillingRead, "payment.succeed payment.transfer", "kind amount currency", "A card payment or a bank transfer arrived."),
    kind("payment.failed", BillingRead, "payment.fail", "kind amount currency", "A charge was declined, or needs its cardholder."),
    kind("payment.disputed", BillingRead, "payment.dispute", "state amount currency", "A dispute began or ended."),
    kind("refund.succeeded", BillingRead, "refund.succeed", "payment amount currency", "Money went back to a card."),
    kind("budget.threshold_reached", BillingRead, "budget.alert", "percent amount spent hard_stop", "Spending passed an alert, or the hard stop."),
    kind("billing.running_low", BillingRead, "billing.running_low", "available runs_out_at", "Funds last less than a day."),
    kind("billing.over_limit", BillingRead, "billing.over_limit", "credit_limit", "The credit limit was reached."),
    kind("billing.standing_changed", BillingRead, "billing.standing", "stage previous_stage deadline owed", "The org fell behind with paying, or caught up."),
    kind("org.suspended", BillingRead, "org.suspend", "reason", "An operator suspended the org."),
    kind("org.restored", BillingRead, "org.restore", "reason", "Its suspension ended."),
    kind("incident.opened", InstanceRead, "incident.announce", "kind state starts_at ends_at message", "An incident or maintenance concerns the org's instances."),
    kind("incident.updated", InstanceRead, "incident.amend incident.remind", "kind state starts_at ends_at message", "There is news of it, or it starts within a day."),
    kind("incident.closed", InstanceRead, "incident.end", "kind state starts_at ends_at message", "It is over, or was cancelled."),
    kind("project.created", OrgRead, "project.create", "", "It was created."),
    kind("project.deleted", OrgRead, "project.delete", "", "It was deleted."),
    kind("member.joined", OrgRead, "member.join", "role", "Someone joined, by invitation or single sign-on."),
    kind("member.updated", OrgRead, "member.update", "role previous_role", "Their own role changed."),
    kind("member.removed", OrgRead, "member.remove member.leave member.deactivate", "role", "They left, or were removed or deactivated."),
    kind("key.created", AccessManage, "key.create", "service_account expires_at", "A service account got a key."),
    kind("key.rotated", AccessManage, "key.rotate", "service_account successor expires_at", "It has a successor, and will expire."),
    kind("key.deleted", AccessManage, "key.delete", "service_account", "It was deleted."),
    kind("support.requested", SupportApprove, "support.request", "access hours reason", "An operator asks for access."),
    kind("webhook.disabled", WebhookManage, "webhook.disable", "reason", "Another webhook was disabled."),
    kind(TEST, WebhookManage, "", "", "Someone tested this webhook. It needs no subscription."),
];

impl Webhooks {
    pub fn event_types(&self) -> Vec<EventType> {
        let describe = |kind: &Kind| EventType {
            name: kind.name.to_owned(),
            description: kind.description.to_owned(),
            permission: kind.permission,
            fields: kind.fields.split_whitespace().map(str::to_owned).collect(),
        };
        KINDS.iter().map(describe).collect()
    }
}

impl Kind {
    fn matches(&self, pattern: &str) -> bool {
        pattern.strip_suffix('*').map_or(pattern == self.name, |start| self.name.starts_with(start))
    }

    pub(super) fn stems_from(&self, event: &AuditEvent) -> bool {
        self.actions.split_whitespace().any(|action| action == event.action)
            && WAITING.iter().all(|(name, state)| *name != self.name || event.detail["state"] == *state)
    }

    /// Who acted, and from where, stays in the audit log, which needs a permission of its own.
    pub(super) fn payload(&self, event: &AuditEvent, org: &str, project: Option<&str>) -> WebhookEvent {
        // An order's steps are mostly recorded as those of its instance.
        let order = event.detail.get("order_id").filter(|_| self.name.starts_with("order."));
        let id = order.cloned().unwrap_or_else(|| json!(event.target_id));
        let mut data = json!({
            "id": id, "name": event.target_name, "project": project, "org": org,
            "event_id": event.id, "sequence": event.sequence,
        });
        for field in self.fields.split_whitespace() {
            if let Some(value) = event.detail.get(field) {
                data[field] = value.clone();
            }
        }
        WebhookEvent { event_type: self.name.to_owned(), timestamp: event.occurred_at, data }
    }
}

/// The types that any of `patterns` names.
pub(super) fn subscribed(patterns: &[String]) -> Vec<&'static Kind> {
    KINDS.iter().filter(|kind| patterns.iter().any(|pattern| kind.matches(pattern))).collect()
}

/// The names of the types that someone who holds `held` may read.
pub(super) fn readable(held: Permissions) -> Vec<String> {
    KINDS.iter().filter(|kind| held.contains(kind.permission)).map(|kind| kind.name.to_owned()).collect()
}

/// Refuses someone who could not read all that `patterns` name.
pub(super) fn check_readable(patterns: &[String], held: Permissions) -> Result<()> {
    subscribed(patterns).into_iter().find(|kind| !held.contains(kind.permission)).map_or(Ok(()), |kind| {
        Err(Error::Forbidden(format!(
            "The event type {} needs the permission {} in the whole org, which you do not have. Leave it out.",
            kind.name, kind.permission
        )))
    })
}

/// Refuses a pattern that names no type, since its webhook would stay silent.
pub(super) fn check_known(patterns: &[EventPattern]) -> Result<Vec<String>> {
    if !(1..=MAX_PATTERNS).contains(&patterns.len()) {
        return Err(Error::invalid("event_types", format!("Choose from 1 to {MAX_PATTERNS} event types.")));
    }
    let known = |(place, pattern): (usize, &EventPattern)| {
        if KINDS.iter().any(|kind| kind.matches(pattern.as_str())) {
            return Ok(pattern.to_string());
        }
        let subject = format!("{}.*", pattern.as_str().split('.').next().unwrap_or_default());
        let near: Vec<_> = subscribed(&[subject]).into_iter().map(|kind| kind.name).collect();
        let help = if near.is_empty() {
            "GET /v1/event-types lists them.".to_owned()
        } else {
            format!("Use one of: {}.", near.join(", "))
        };
        Err(Error::invalid(
            format!("event_types[{place}]"),
            format!("There is no event type {pattern}. {help}"),
        ))
    };
    patterns.iter().enumerate().map(known).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(patterns: &[&str]) -> Vec<&'static str> {
        subscribed(&Vec::from_iter(patterns.iter().map(ToString::to_string)))
            .iter()
            .map(|kind| kind.name)
            .collect()
    }

    #[test]
    fn a_wildcard_takes_in_one_subject_and_overlapping_patterns_name_a_type_once() {
        assert_eq!(names(&["org.*", "org.restored"]), ["org.suspended", "org.restored"]);
        assert_eq!(names(&["*"]).len(), KINDS.len());
        assert!(names(&["or.*", "org.restore"]).is_empty());
    }

    #[test]
    fn every_type_can_be_named_and_no_field_hides_a_common_one() {
        for kind in KINDS {
            assert_eq!(check_known(&[kind.name.parse().unwrap()]).unwrap(), [kind.name]);
            let common = ["id", "name", "project", "org", "event_id", "sequence"];
            assert!(kind.fields.split_whitespace().all(|field| !common.contains(&field)), "{}", kind.name);
        }
    }
}
