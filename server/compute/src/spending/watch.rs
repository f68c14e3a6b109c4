//! One look at an org's money: its budgets, its funds, its overdue invoices, and what follows from them.

use berth_billing::{accounts, invoices, payments};
use berth_kernel::{Event, Exempt, Result, Tx, WriteTx, work::Next};
use berth_types::{Amount, OrgId};
use berth_wire::{
    billing::{AccountKind, BillingAccount},
    spending::Stage,
};
use serde_json::json;
use time::{Duration, OffsetDateTime};

use super::{
    ACTOR, budgets,
    enforce::{self, Stop},
    ladder::{Facts, Rung},
    letters,
    outlook::{Outlook, is_limited},
    standing::Row,
};
use crate::{Compute, reconcile::STALL};

/// An org is warned when its funds last less than this, and at most once in this long.
const WARNING: Duration = Duration::DAY;

/// What should have been paid by now, unless it is so little that it is carried forward.
pub(super) async fn overdue(tx: &mut Tx, account: &BillingAccount) -> Result<Option<Amount>> {
    let now = tx.now();
    let late: Amount =
        invoices::unpaid(tx).await?.iter().filter(|one| one.due_at <= now).map(|one| one.due).sum();
    // The balance is negative after a disputed payment.
    let late = late - account.balance.min(Amount::default());
    Ok(Some(late).filter(|late| *late >= account.currency.smallest_charge()))
}

pub(super) async fn look(compute: &Compute, org: OrgId) -> Result<Next> {
    let (mut tx, account) = accounts::write_as_system(&compute.store, ACTOR, org).await?;
    let (before, now) = (Row::load(&mut tx).await?, tx.now());
    let held = sqlx::query!(
        r#"select exists (select from budgets where org_id = $1) as "budgets!",
                  exists (select from instances where org_id = $1 and deleted_at is null
                            and state in ('provisioning', 'running', 'recovering')) as "work!",
                  exists (select from instances where org_id = $1 and deleted_at is null)
                      or exists (select from volumes where org_id = $1 and deleted_at is null and kind <> 'home')
                      or exists (select from reservations where org_id = $1 and over_at > $2) as "data!""#,
        org.uuid(),
        now,
    );
    let held = held.fetch_one(tx.conn()).await?;
    let (mut row, mut times, mut exhausted) = (before.clone(), Vec::new(), false);
    let (prepaid, mut short, mut payment) = (account.kind == AccountKind::Prepaid, Amount::default(), None);

    row.over_limit &= account.credit_limit.is_some();
    if held.budgets || is_limited(&account) {
        let (earlier, outlook) = (Outlook::saved(&mut tx).await?, Outlook::fresh(&mut tx, &account).await?);
        outlook.save(&mut tx).await?;
        payment = earlier.as_ref().and_then(|earlier| earlier.paid_since(&account));
        let hourly = outlook.pace(None).hourly;
        if earlier.as_ref().is_none_or(|earlier| earlier.pace(None).hourly != hourly) {
            payments::wake(&mut tx).await?;
        }
        times.push(budgets::watch(&mut tx, &account, &outlook).await?);
        // Credit can expire under an org that is idle too.
        times.push(
            Some(outlook.holds_until).filter(|_| hourly.is_positive() || account.promotional.is_positive()),
        );
        if is_limited(&account) {
            // Storage alone may run up what would be carried forward.
            let working = held.work && outlook.burn().is_positive();
            let floor =
                if prepaid && !working { -account.currency.smallest_charge() } else { Amount::default() };
            (exhausted, short) = (outlook.reach() <= floor, -outlook.available());
            let next = watch_funds(&mut tx, &account, &outlook, floor, &mut row).await?;
            times.push(next.map(|time| time.max(now + pause(earlier.as_ref(), &outlook))));
        }
    } else {
        sqlx::query!("delete from outlooks where org_id = $1", org.uuid()).execute(tx.conn()).await?;
    }

    let overdue = overdue(&mut tx, &account).await?;
    times
        .push(invoices::unpaid(&mut tx).await?.iter().map(|one| one.due_at).filter(|time| *time > now).min());
    let facts = Facts {
        prepaid,
        has_credit_limit: account.credit_limit.is_some(),
        overdue: overdue.is_some(),
        exhausted: prepaid && exhausted,
        has_data: held.data && row.suspended_for.is_none(),
    };
    let terms = accounts::settings::load(&mut tx).await?.terms;
    let owed = overdue.unwrap_or_default().max(if prepaid { short } else { Amount::default() });
    if let (Some((paid, owed_before)), Some(mut deadline)) = (payment, row.deadline)
        && matches!(row.stage, Stage::Stopped | Stage::LastNotice)
        && prepaid
        && (facts.overdue || facts.exhausted)
    {
        // Storage has been charged since the notice, so paying the sum that it named leaves a little.
        if paid.times(2) >= owed_before {
            deadline = deadline.max(now + Duration::days(terms.keep_data_days.into()));
            (row.stage, row.deadline) = (Stage::Stopped, Some(deadline));
        }
        letters::still_short(&account, owed, deadline).send(&mut tx).await?;
        let detail =
            json!({ "owed": owed.payable(account.currency), "deadline": berth_types::rfc3339(deadline) });
        tx.record(Event::new("billing.still_short", org, &account.org).detail(detail)).await?;
    }
    if let Some(rung) = row.rung().next(facts, &terms, now) {
        if rung.stage == Stage::Destroyed
            && let Some(next) = put_off_destroying(compute, &mut tx, row.deadline).await?
        {
            if row != before {
                row.save(&mut tx).await?;
            }
            return tx.commit(Exempt::Bookkeeping, ()).await.map(|()| next);
        }
        take_step(&mut tx, &account, &row, rung, owed, short.is_positive() && prepaid).await?;
        (row.stage, row.deadline) = (rung.stage, rung.deadline);
    }
    times.push(row.rung().due_at());
    if row != before {
        row.save(&mut tx).await?;
    }

    let reason = match row.stage {
        _ if row.suspended_for.is_some() => Some("The operator suspended the org."),
        Stage::Stopped | Stage::LastNotice => Some("The org ran out of funds, or did not pay."),
        _ => None,
    };
    if let Some(reason) = reason
        && enforce::stop_instances(&mut tx, Stop::All, reason).await?
    {
        times.push(Some(now));
    }
    let destroying = if row.stage == Stage::Destroyed { enforce::destroy_data(&mut tx).await? } else { None };
    // Each step has recorded its own event.
    tx.commit(Exempt::Bookkeeping, ()).await?;
    Ok(destroying.unwrap_or(match times.into_iter().flatten().min() {
        Some(time) if time <= now => Next::NOW,
        time => time.map_or(Next::Rest, Next::At),
    }))
}

/// Answers when to look again, if the debt may yet be paid and the data saved.
async fn put_off_destroying(
    compute: &Compute,
    tx: &mut WriteTx,
    deadline: Option<OffsetDateTime>,
) -> Result<Option<Next>> {
    if is_paying(tx, deadline).await? {
        return Ok(Some(Next::Stalled(STALL)));
    }
    // Cancelling gives back what was paid up front.
    Ok(compute.cancel_all(tx, "The org did not pay.").await?.then_some(Next::NOW))
}

/// Whether a card payment that was begun in time is undecided. It is waited for for a week.
async fn is_paying(tx: &mut Tx, deadline: Option<OffsetDateTime>) -> Result<bool> {
    let pending = sqlx::query_scalar!(
        r#"select exists (select from payments where org_id = $1 and state = 'pending' and amount > 0
                            and created_at between $2 and $3) as "pending!""#,
        tx.org()?.uuid(),
        tx.now() - Duration::WEEK,
        deadline,
    );
    Ok(pending.fetch_one(tx.conn()).await?)
}

/// Funds can stand still while meters run, since lines are rounded. The looks then grow further apart.
fn pause(earlier: Option<&Outlook>, outlook: &Outlook) -> Duration {
    let still =
        earlier.filter(|earlier| (earlier.reach(), earlier.burn()) == (outlook.reach(), outlook.burn()));
    still.map_or(Duration::ZERO, |earlier| ((outlook.as_of - earlier.as_of) * 2i32).min(Duration::HOUR))
}

/// Warns of funds that are running out, and answers when they next need a look.
async fn watch_funds(
    tx: &mut WriteTx,
    account: &BillingAccount,
    outlook: &Outlook,
    floor: Amount,
    row: &mut Row,
) -> Result<Option<OffsetDateTime>> {
    let (now, gone) = (outlook.as_of, outlook.reach() <= floor);
    if let Some(limit) = account.credit_limit
        && std::mem::replace(&mut row.over_limit, gone) != gone
        && gone
    {
        for notice in letters::over_limit(account, limit) {
            notice.send(tx).await?;
        }
        tx.record(
            Event::new("billing.over_limit", account.org_id, &account.org)
                .detail(json!({ "credit_limit": limit })),
        )
        .await?;
    }
    let Some(ends) = outlook.falls_to(floor).filter(|_| !gone) else { return Ok(None) };
    let zero = outlook.falls_to(Amount::default()).filter(|_| outlook.reach().is_positive());
    let warn_at = |row: &Row| Some(zero? - WARNING).max(row.warned_at.map(|time| time + WARNING));
    if let Some(zero) = zero
        && warn_at(row).is_some_and(|time| time <= now)
    {
        letters::running_low(account, outlook.available(), zero).send(tx).await?;
        let detail = json!({ "available": outlook.available().payable(account.currency), "runs_out_at": berth_types::rfc3339(zero) });
        tx.record(Event::new("billing.running_low", account.org_id, &account.org).detail(detail)).await?;
        row.warned_at = Some(now);
    }
    Ok(Some(warn_at(row).map_or(ends, |time| time.min(ends))))
}

/// `short` is whether its funds are below zero, if only by what would be carried forward.
async fn take_step(
    tx: &mut WriteTx,
    account: &BillingAccount,
    from: &Row,
    to: Rung,
    owed: Amount,
    short: bool,
) -> Result<()> {
    let silent = (to.stage == Stage::Good && short)
        || (from.stage >= Stage::Stopped && to == Rung { stage: Stage::Stopped, deadline: None });
    if !silent {
        letters::step(account, to, owed, from.suspended_for.is_some()).send(tx).await?;
    }
    // A person decides about an invoiced org, and about lifting a suspension.
    let for_a_person = if to.stage == Stage::Good {
        from.suspended_for.is_some()
    } else {
        account.kind == AccountKind::Invoiced
    };
    if for_a_person {
        letters::for_finance(account, to.stage, owed).send(tx).await?;
    }
    let detail = json!({
        "stage": to.stage, "previous_stage": from.stage, "deadline": to.deadline.map(berth_types::rfc3339),
        "owed": owed.payable(account.currency),
    });
    tx.record(Event::new("billing.standing", account.org_id, &account.org).detail(detail)).await.map(drop)
}
