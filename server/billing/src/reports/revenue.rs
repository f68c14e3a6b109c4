//! What all orgs have used this month, for the operator.

use std::{cmp::Reverse, collections::BTreeMap};

use berth_kernel::{Ctx, Permission, Result, Scope, Tx};
use berth_types::{Amount, Currency, month_start};
use berth_wire::{
    sla::Span,
    usage::{DayRevenue, OrgRevenue, Revenue},
};

use crate::{
    Billing,
    lines::{Lines, total},
    rating::Cost,
    together::{Together, currencies, rate_together},
};

impl Billing {
    /// One entry for each currency that has been used in.
    pub async fn revenue(&self, ctx: &Ctx) -> Result<Vec<Revenue>> {
        let mut tx = self.store.read(ctx, Permission::UsageRead, Scope::Installation).await?;
        let mut revenues = Vec::new();
        for currency in currencies(&mut tx).await? {
            revenues.push(in_one_currency(&mut tx, currency).await?);
        }
        revenues.retain(|revenue| !revenue.by_org.is_empty());
        Ok(revenues)
    }
}

async fn in_one_currency(tx: &mut Tx, currency: Currency) -> Result<Revenue> {
    let month = Span { from: month_start(tx.now()), to: tx.now() };
    let (mut orgs, mut days) = (BTreeMap::<_, Lines>::new(), BTreeMap::<_, Cost>::new());
    let mut hourly_rate = Amount::zero(currency);
    let add = |used: Together| {
        orgs.entry(used.org.clone()).or_default().add_together(&used);
        used.charges.iter().for_each(|charge| *days.entry(charge.day).or_default() += charge.cost);
        hourly_rate = hourly_rate + used.hourly_rate;
    };
    rate_together(tx, currency, month, add).await?;

    let of_org = |(org, lines): (String, Lines)| {
        let lines = lines.rounded(currency);
        let gpu_seconds = lines.iter().map(|line| line.gpu_seconds).sum();
        OrgRevenue { org, gpu_seconds, amount: total(currency, lines.iter().map(|line| line.amount)) }
    };
    let mut by_org: Vec<_> = orgs.into_iter().map(of_org).collect();
    by_org.sort_by_key(|org| Reverse(org.amount));
    Ok(Revenue {
        currency,
        total: total(currency, by_org.iter().map(|org| org.amount)),
        hourly_rate,
        by_org,
        by_day: days.into_iter().map(|(day, cost)| DayRevenue { day, amount: cost.precise() }).collect(),
    })
}
