//! The words of each notice about spending.

use berth_iam::notices::{Notice, Readers, Topic};
use berth_kernel::Permission;
use berth_types::{Amount, rfc3339};
use berth_wire::{
    billing::{AccountKind, BillingAccount},
    spending::{Destroyed, FinalAccount, Stage},
};
use time::OffsetDateTime;

use super::{ladder::Rung, money, outlook::is_limited};

fn to_org(account: &BillingAccount, page: &str, subject: String, text: String) -> Notice {
    let readers = Readers::Holders(account.org_id, Permission::BillingManage);
    Notice { topic: Topic::Billing, readers, subject, text, path: format!("/orgs/{}/{page}", account.org) }
}

fn to_finance(account: &BillingAccount, subject: String, text: String) -> Notice {
    Notice::to_operators(Topic::Finance, subject, text, format!("/admin/orgs/{}/billing", account.org))
}

pub(super) struct Alert<'a> {
    pub(super) project: Option<&'a str>,
    pub(super) percent: i32,
    pub(super) spent: Amount,
    pub(super) amount: Amount,
    pub(super) stops: bool,
}

pub(super) fn budget(account: &BillingAccount, alert: &Alert<'_>) -> Notice {
    let whose =
        alert.project.map_or_else(|| account.org.to_string(), |project| format!("{}/{project}", account.org));
    let [spent, amount] = [alert.spent, alert.amount].map(|amount| money(amount, account.currency));
    let effect = if alert.stops {
        "Its instances are stopped, and its orders are refused until the budget is raised or the month ends. Storage is still charged, and reservations go on."
    } else {
        "Nothing has been stopped."
    };
    let text = format!("It has used {spent} of {amount} this month. {effect}");
    let notice =
        to_org(account, "budgets", format!("{whose} has used {}% of its budget", alert.percent), text);
    if alert.stops { notice } else { Notice { topic: Topic::Budgets, ..notice } }
}

pub(super) fn running_low(account: &BillingAccount, available: Amount, until: OffsetDateTime) -> Notice {
    let (what, then) = match account.kind {
        AccountKind::Prepaid => ("funds", "Top up before then, or its instances will be stopped."),
        AccountKind::Invoiced => {
            ("credit", "Its orders are refused from an hour before then. What runs is left alone.")
        }
    };
    let text = format!(
        "It has {} left, which at the present rate lasts until {}. {then}",
        money(available, account.currency),
        rfc3339(until)
    );
    to_org(account, "billing", format!("{} is running low on {what}", account.org), text)
}

pub(super) fn over_limit(account: &BillingAccount, limit: Amount) -> [Notice; 2] {
    let subject = format!("{} has reached its credit limit", account.org);
    let text = format!(
        "With this month's usage it owes {} or more. Its orders are refused until it pays or the limit is raised. Its instances run on.",
        money(limit, account.currency)
    );
    [to_org(account, "billing", subject.clone(), text.clone()), to_finance(account, subject, text)]
}

pub(super) fn step(account: &BillingAccount, rung: Rung, owed: Amount, suspended: bool) -> Notice {
    let (org, owed) = (&account.org, money(owed, account.currency));
    let unless_paid = |what: &str| {
        rung.deadline.map(|time| format!(" Unless it pays, {what} at {}.", rfc3339(time))).unwrap_or_default()
    };
    let loss = unless_paid(
        "its reservations will be cancelled, and its instances, volumes and snapshots will be destroyed",
    );
    let (subject, text) = match rung.stage {
        Stage::Good if suspended => (
            "is paid up",
            "It stays suspended until the operator, who has been told, restores it.".to_owned(),
        ),
        Stage::Good => (
            "is paid up",
            "It can order. Instances that were stopped stay so until you start them.".to_owned(),
        ),
        Stage::Reminded if is_limited(account) => (
            "has an overdue invoice",
            format!("It owes {owed}.{}", unless_paid("its orders will be refused")),
        ),
        Stage::Reminded => (
            "has an overdue invoice",
            format!("It owes {owed}. Unless it pays, the operator may suspend it."),
        ),
        Stage::Refused => (
            "cannot order until it pays",
            format!(
                "It owes {owed}, and its orders are refused.{}",
                unless_paid("its instances will be stopped")
            ),
        ),
        Stage::OutOfFunds => (
            "has run out of funds",
            format!(
                "Its orders are refused until it tops up.{}",
                unless_paid("its instances will be stopped")
            ),
        ),
        Stage::Stopped => (
            "has been stopped",
            format!(
                "It owes {owed}, so none of its instances may run. Storage is still charged, and paying restores service.{loss}"
            ),
        ),
        Stage::LastNotice => {
            ("is about to lose its data", format!("It owes {owed}. This is the last notice.{loss}"))
        }
        Stage::Destroyed => (
            "has lost its data",
            format!(
                "Its instances, volumes and snapshots are being destroyed. It still owes {owed}, and can order once that is paid."
            ),
        ),
    };
    to_org(account, "billing", format!("{org} {subject}"), text)
}

pub(super) fn still_short(account: &BillingAccount, owed: Amount, deadline: OffsetDateTime) -> Notice {
    let text = format!(
        "Its payment has arrived, and it still owes {}. Storage is charged meanwhile, so pay more than that. \
         Unless it does, its instances, volumes and snapshots will be destroyed at {}.",
        money(owed, account.currency),
        rfc3339(deadline)
    );
    to_org(account, "billing", format!("{} has not paid enough", account.org), text)
}

pub(super) fn for_finance(account: &BillingAccount, stage: Stage, owed: Amount) -> Notice {
    let org = &account.org;
    if stage == Stage::Good {
        return to_finance(
            account,
            format!("{org} has paid, and is still suspended"),
            "Only a person restores it.".to_owned(),
        );
    }
    let orders = if stage == Stage::Refused { "Its orders are refused" } else { "It has been reminded" };
    let text =
        format!("{} is overdue. {orders}, and only a person stops its work.", money(owed, account.currency));
    to_finance(account, format!("{org} is in arrears"), text)
}

pub(super) fn suspended(
    account: &BillingAccount,
    suspended: bool,
    closing_cancelled: bool,
    reason: &str,
) -> Notice {
    let (verb, effect) = if suspended {
        (
            "suspended",
            "Its instances are stopped and its orders are refused. It cannot close meanwhile. Its data is kept, and storage is still charged.",
        )
    } else {
        ("restored", "Instances that were stopped stay so until you start them.")
    };
    let cancelled =
        if closing_cancelled { " Its closing is cancelled: ask again once it is restored." } else { "" };
    to_org(
        account,
        "billing",
        format!("The operator has {verb} {}", account.org),
        format!("{effect}{cancelled} The reason given: {reason}"),
    )
}

/// For those who have data to fetch. `again` is for the reminder.
pub(super) fn closing(account: &BillingAccount, destroy_at: OffsetDateTime, again: bool) -> Notice {
    let text = format!(
        "Its instances, volumes, snapshots and secrets will be destroyed at {}. Fetch what you need before then. \
         Reservations that last longer are cancelled then, for the fees in their terms. \
         What runs is charged until then, and an owner can still cancel.",
        rfc3339(destroy_at)
    );
    let subject = format!("{} {}", account.org, if again { "closes soon" } else { "is closing" });
    Notice {
        readers: Readers::Holders(account.org_id, Permission::InstanceManage),
        ..to_org(account, "settings", subject, text)
    }
}

pub(super) fn stays_open(account: &BillingAccount) -> Notice {
    let text = "An owner has cancelled its closing. Nothing was destroyed.".to_owned();
    let notice = to_org(account, "settings", format!("{} stays open", account.org), text);
    Notice { readers: Readers::Holders(account.org_id, Permission::InstanceManage), ..notice }
}

pub(super) fn statement(account: &BillingAccount, last: &FinalAccount, destroyed: &[Destroyed]) -> String {
    let money = |amount| money(amount, account.currency);
    let line = |one: &Destroyed| {
        let size = one.size_gib.map(|gib| format!(", {gib} GiB")).unwrap_or_default();
        format!("- {} {}/{} ({}{size})\n", one.kind, one.project, one.name, one.id)
    };
    let list =
        if destroyed.is_empty() { "nothing\n".to_owned() } else { destroyed.iter().map(line).collect() };
    format!(
        "{} was closed at {}.\n\nLast invoice: {}\nRefunded to cards: {}\nTo be refunded by the operator: {}\nStill owed: {}\n\nDestroyed:\n{list}",
        account.org,
        rfc3339(last.closed_at),
        last.invoice_number.as_deref().unwrap_or("none"),
        money(last.refunded_to_cards),
        money(last.to_refund_by_hand),
        money(last.owed),
    )
}

pub(super) fn left_owing(account: &BillingAccount, owed: Amount) -> Notice {
    let text = format!("It owes {}, and gets no more reminders.", money(owed, account.currency));
    to_finance(account, format!("{} has closed with a debt", account.org), text)
}
