//! How much of each model of GPU was sold and busy, and what it earned.

use std::collections::{BTreeMap, HashMap};

use berth_billing::{
    rating::Cost,
    reports::Days,
    together::{Together, currencies, rate_together},
};
use berth_kernel::{Ctx, Permission, Result, Scope};
use berth_types::{Amount, Currency};
use berth_wire::{
    costs::{GpuRevenue, GpuYield, Period},
    sla::Span,
};
use rust_decimal::Decimal;

use crate::Compute;

/// A GPU's compute slices.
const SLICES: i64 = 7;

#[derive(Default)]
struct Model {
    installed_seconds: i64,
    busy_percent: Option<i32>,
    sold_slice_seconds: i64,
    revenue: BTreeMap<Currency, Cost>,
}

impl Compute {
    pub async fn gpu_yields(&self, ctx: &Ctx, period: Period) -> Result<Vec<GpuYield>> {
        let now = self.store.clock().now();
        let Days { from, to } = Days::of(period, now)?;
        let to = to.min(now).max(from);
        // Each of these reads the whole fleet.
        let (installed, sold) =
            tokio::try_join!(self.installed(ctx, Span { from, to }), self.sold(ctx, Span { from, to }))?;
        let mut models = BTreeMap::from_iter(installed);
        for (gpu_model, currency, slices, cost) in sold {
            let model = models.entry(gpu_model).or_default();
            model.sold_slice_seconds += cost.gpu_seconds * slices;
            *model.revenue.entry(currency).or_default() += cost;
        }

        let describe = |(gpu_model, model): (String, Model)| {
            let revenue = |(&currency, cost): (&Currency, &Cost)| {
                let for_seconds = |seconds: i64| {
                    (cost.precise().decimal() * Decimal::from(seconds))
                        .checked_div(model.installed_seconds.into())
                        .map(Amount::from)
                };
                GpuRevenue {
                    currency,
                    amount: cost.payable(currency),
                    per_gpu: for_seconds((to - from).whole_seconds()).map(|amount| amount.payable(currency)),
                    per_gpu_hour: for_seconds(3600).map(|amount| amount.rounded(currency.decimals() + 2)),
                }
            };
            GpuYield {
                gpu_model,
                installed_gpu_seconds: model.installed_seconds,
                sold_gpu_seconds: model.sold_slice_seconds / SLICES,
                busy_percent: model.busy_percent,
                revenue: model.revenue.iter().map(revenue).collect(),
            }
        };
        Ok(models.into_iter().map(describe).collect())
    }

    async fn installed(&self, ctx: &Ctx, span: Span) -> Result<Vec<(String, Model)>> {
        let mut tx = self.store.read(ctx, Permission::BillingRead, Scope::Installation).await?;
        let installed = sqlx::query!(
            r#"select gpu_model, round(sum(busy) / sum(hours))::integer as busy_percent,
                      sum(n.gpus * greatest(0, extract(epoch from least($2, h.since) - greatest($1, enrolled_at))))::bigint as "seconds!"
               from nodes n join pools p on p.id = pool_id
               left join holds h on h.node_id = n.id and h.kind = 'retired'
               left join (
                   select node_id, sum(utilization_percent::float8), nullif(count(utilization_percent), 0) from gpu_samples
                   where step_seconds = 3600 and at >= $1 and at < $2 and pod <> '' group by 1
               ) samples (node, busy, hours) on node = n.id
               where enrolled_at is not null and n.gpus > 0 group by gpu_model"#,
            span.from,
            span.to,
        )
        .map(|row| (row.gpu_model, Model { installed_seconds: row.seconds, busy_percent: row.busy_percent, ..Model::default() }));
        Ok(installed.fetch_all(tx.conn()).await?)
    }

    /// What each project was charged for each offering with GPUs, with its model and the slices of a GPU that it has.
    async fn sold(&self, ctx: &Ctx, span: Span) -> Result<Vec<(String, Currency, i64, Cost)>> {
        let mut tx = self.store.read(ctx, Permission::BillingRead, Scope::Installation).await?;
        let offerings = sqlx::query!(
            r#"select id, gpu_model,
                      case isolation when 'mig' then split_part(mig_profile, 'g', 1)::bigint when 'time_slice' then 0 else $1 end as "slices!"
               from offerings where gpus > 0"#,
            SLICES,
        )
        .map(|row| (row.id, (row.gpu_model, row.slices)));
        let (offerings, mut sold) =
            (HashMap::<_, _>::from_iter(offerings.fetch_all(tx.conn()).await?), Vec::new());
        for currency in currencies(&mut tx).await? {
            let add = |used: Together| {
                if let Some((model, slices)) =
                    offerings.get(&used.product_id).filter(|_| !used.charges.is_empty())
                {
                    sold.push((
                        model.clone(),
                        currency,
                        *slices,
                        used.charges.iter().map(|charge| charge.cost).sum(),
                    ));
                }
            };
            rate_together(&mut tx, currency, span, add).await?;
        }
        Ok(sold)
    }
}
