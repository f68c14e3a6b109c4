//! Rating usage when only sums are wanted. A cost is proportional to its quantity, so what
//! a project buys at one price is rated as one use whose quantity changes. The work then grows with the intervals
//! plus the days, and not with their product.

use berth_kernel::{Error, Result, Tx};
use berth_types::{Amount, Currency, OrgId, ProjectId};
use berth_wire::{catalog::Purchase, sla::Span};
use futures::TryStreamExt;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{
    load::Terms,
    rating::{Charge, Fixed, Use},
};

/// All of a project's usage of one product, bought in one way.
pub struct Together {
    pub org: String,
    pub project_id: ProjectId,
    pub project: String,
    pub product_id: Uuid,
    pub product: String,
    pub purchase: Purchase,
    /// In the order of time.
    pub charges: Vec<Charge>,
    /// Of the meters that are running.
    pub hourly_rate: Amount,
}

/// Those that orgs are billed in, in order. Each is rated by itself.
pub async fn currencies(tx: &mut Tx) -> Result<Vec<Currency>> {
    let currencies =
        sqlx::query_scalar!(r#"select distinct currency as "currency: Currency" from orgs order by 1"#);
    Ok(currencies.fetch_all(tx.conn()).await?)
}

/// Of the transaction's org, or of all. Its sums equal those of [`crate::load::rate_each`], for a span that does not reach
/// into the future.
pub async fn rate_together(
    tx: &mut Tx,
    currency: Currency,
    span: Span,
    mut each: impl FnMut(Together),
) -> Result<()> {
    let (now, terms) = (tx.now(), Terms::load(tx, currency).await?);
    let mut groups = sqlx::query!(
        r#"select u.org_id as "org_id!: OrgId", orgs.name as org, project_id as "project_id!: ProjectId", projects.name as project,
                  product_id as "product_id!", coalesce(o.name, s.name) as "product!", purchase as "purchase!: Purchase",
                  unit_price as "unit_price: Amount", list_price as "list_price: Amount",
                  starts as "starts!", ends as "ends!", quantities as "quantities!", running::integer
           from (
               select org_id, project_id, product_id, purchase, unit_price, list_price,
                      array_agg(greatest(started_at, $1)) as starts, array_agg(least(ended_at, $2, $3)) as ends,
                      array_agg(quantity) as quantities,
                      sum(quantity) filter (where ended_at is null or ended_at > $3 and unit_price is not null) as running
               from usage_to_rate($5, $1, $2, $3)
               group by 1, 2, 3, 4, 5, 6
           ) u
           join orgs on orgs.id = u.org_id
           join projects on projects.id = project_id
           left join offerings o on o.id = product_id
           left join storage_classes s on s.id = product_id
           where currency = $4"#,
        span.from,
        span.to,
        now,
        currency.as_str(),
        tx.org_if_any().map(OrgId::uuid),
    )
    .fetch(tx.conn());
    while let Some(group) = groups.try_next().await? {
        let (product, purchase) = (group.product_id, group.purchase);
        let prices_fixed = group.unit_price.zip(group.list_price);
        let fixed = prices_fixed.map(|(unit_price, list_price)| Fixed { unit_price, list_price });
        let used = |Span { from, to }, quantity| Use { product, purchase, quantity, from, to, fixed };
        let spans = group.starts.into_iter().zip(group.ends).map(|(from, to)| Span { from, to });
        let mut charges = Vec::new();
        for (span, quantity) in steps(spans.zip(group.quantities)) {
            charges
                .extend(terms.rate(group.org_id, used(span, quantity.try_into().map_err(Error::internal)?))?);
        }
        let hourly_rate = group.running.map(|units| terms.hourly(group.org_id, used(span, units), now));
        each(Together {
            org: group.org,
            project_id: group.project_id,
            project: group.project,
            product_id: product,
            product: group.product,
            purchase,
            charges,
            hourly_rate: hourly_rate.unwrap_or_default(),
        });
    }
    Ok(())
}

/// The total quantity of uses that may overlap, wherever it is not zero.
fn steps(uses: impl Iterator<Item = (Span, i32)>) -> Vec<(Span, i64)> {
    let mut changes: Vec<(OffsetDateTime, i64)> = uses
        .filter(|(span, _)| span.from < span.to)
        .flat_map(|(span, quantity)| [(span.from, i64::from(quantity)), (span.to, -i64::from(quantity))])
        .collect();
    changes.sort_by_cached_key(|change| change.0.unix_timestamp_nanos());
    let mut quantity = 0;
    let step = |pair: &[(OffsetDateTime, i64)]| {
        quantity += pair[0].1;
        (quantity > 0 && pair[0].0 < pair[1].0).then_some((Span { from: pair[0].0, to: pair[1].0 }, quantity))
    };
    changes.windows(2).filter_map(step).collect()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use time::Duration;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn at_each_second_the_steps_hold_what_the_uses_hold(uses in prop::collection::vec((0..20i64, 0..20i64, 1..9), 0..12)) {
            let time = |second| OffsetDateTime::UNIX_EPOCH + Duration::seconds(second);
            let steps = steps(uses.iter().map(|&(from, to, quantity)| (Span { from: time(from), to: time(to) }, quantity)));
            for second in 0..20 {
                let used: i32 = uses.iter().filter(|one| (one.0..one.1).contains(&second)).map(|one| one.2).sum();
                let held = steps.iter().filter(|step| (step.0.from..step.0.to).contains(&time(second))).map(|step| step.1);
                prop_assert_eq!(Vec::from_iter(held), Vec::from_iter((used > 0).then_some(i64::from(used))));
            }
        }
    }
}
