//! One month's usage and SLA credits, as lines.

use std::collections::BTreeMap;

use berth_kernel::{Result, Tx};
use berth_types::{Amount, Currency};
use berth_wire::{
    catalog::Purchase,
    invoices::{InvoiceLine, LineKind, MeteredLine},
    sla::Span,
    usage::UsageLine,
};
use time::OffsetDateTime;

use crate::{
    lines::Lines,
    load::{Selection, rate_each},
    rating::Cost,
    sla::Watch,
};

pub(super) struct Month {
    pub(super) lines: Vec<InvoiceLine>,
    pub(super) days: BTreeMap<OffsetDateTime, Cost>,
    /// Without reservations, whose whole price is set aside when they are bought.
    pub(super) hourly_rate: Amount,
}

pub(super) async fn rate(tx: &mut Tx, currency: Currency, span: Span) -> Result<Month> {
    let (mut watch, mut usage) = (Watch::new(tx, span, 0).await?, Lines::default());
    let (mut days, mut hourly_rate) = (BTreeMap::<_, Cost>::new(), Amount::zero(currency));
    rate_each(tx, currency, &Selection::all(span.from, span.to), |rated| {
        usage.add(&rated);
        watch.add(&rated);
        rated.charges.iter().for_each(|charge| *days.entry(charge.day).or_default() += charge.cost);
        if !rated.interval.is_reservation() {
            hourly_rate = hourly_rate + rated.hourly_rate;
        }
        Ok(())
    })
    .await?;
    let usage = usage.rounded(currency).into_iter().map(|used| line(LineKind::Usage, span, used));
    let credits = watch.credits().rounded(currency).into_iter().filter(|credit| credit.amount.is_positive());
    let credits =
        credits.map(|credit| line(LineKind::SlaCredit, span, UsageLine { amount: -credit.amount, ..credit }));
    Ok(Month { lines: usage.chain(credits).collect(), days, hourly_rate })
}

fn line(kind: LineKind, span: Span, used: UsageLine) -> InvoiceLine {
    let UsageLine { project_id, project, purchase, unit, unit_price, unit_seconds, amount, .. } = used;
    let product = used.offering.or(used.storage_class).unwrap_or_default();
    let credit = if kind == LineKind::SlaCredit { "SLA credit for " } else { "" };
    let bought = if purchase == Purchase::OnDemand { String::new() } else { format!(" ({purchase})") };
    InvoiceLine {
        kind,
        description: format!("{credit}{product}{bought} in {project}"),
        period_start: span.from,
        period_end: span.to,
        metered: Some(MeteredLine { project_id, project, product, purchase, unit, unit_price, unit_seconds }),
        amount,
    }
}
