//! A month's availability for its tenant, and what its outages cost for the operator.

use std::cmp::Reverse;

use berth_iam::orgs;
use berth_kernel::{Ctx, Permission, Result, Scope, Tx};
use berth_types::{Amount, Currency, OrgId, Ref, month_start, next_month_start};
use berth_wire::{
    catalog::Purchase,
    sla::{Availability, MonthQuery, OutageCost, Promise, ReservationAvailability, SlaReport, Span},
};
use rust_decimal::Decimal;

use super::{Watch, union};
use crate::{
    Billing,
    lines::total,
    load::{Selection, Terms, rate_each},
    rating::{Cost, Use},
};

const MAX_INSTANCES: usize = 500;

fn so_far(tx: &Tx, query: &MonthQuery) -> Span {
    let from = month_start(query.month.map_or(tx.now(), |day| day.midnight()));
    Span { from, to: tx.now().clamp(from, next_month_start(from)) }
}

/// In percent, rounded down.
fn availability(promised: i64, down: i64) -> Amount {
    let thousandths = 100_000 * i128::from(promised - down) / i128::from(promised.max(1));
    Decimal::from_i128_with_scale(thousandths, 3).into()
}

fn reservations(watch: &Watch) -> Vec<ReservationAvailability> {
    let mut all = Vec::from_iter(watch.reservations.iter().map(|(&id, reserved)| {
        let ((promised, short), credit_percent) = (reserved.unit_seconds(), watch.credit_percent(id));
        ReservationAvailability {
            reservation_id: id.into(),
            reservation: reserved.name.clone(),
            offering: reserved.offering.clone(),
            promised_gpu_seconds: promised,
            short_gpu_seconds: short,
            percent: availability(promised, short),
            credit_percent,
            credit: reserved.charges.cost().share(credit_percent).precise(),
            runs: union(reserved.runs.iter().copied()),
            shortfalls: reserved.shortfalls.clone(),
        }
    }));
    all.sort_by_key(|one| (one.percent, Reverse(one.reservation_id)));
    all.truncate(MAX_INSTANCES);
    all
}

async fn watch(tx: &mut Tx, span: Span, healthy: usize) -> Result<(Watch, Currency, Amount)> {
    let (currency, mut watch) = (orgs::current(tx).await?.currency, Watch::new(tx, span, healthy).await?);
    let selection = Selection::all(span.from, span.to);
    rate_each(tx, currency, &selection, |rated| {
        watch.add(&rated);
        Ok(())
    })
    .await?;
    let credit = total(currency, watch.credits().rounded(currency).iter().map(|line| line.amount));
    Ok((watch, currency, credit))
}

impl Billing {
    pub async fn sla(&self, ctx: &Ctx, org: &Ref<OrgId>, query: &MonthQuery) -> Result<SlaReport> {
        let mut tx = self.store.read(ctx, Permission::UsageRead, Scope::Org(org)).await?;
        let span = so_far(&tx, query);
        let (watch, currency, credit) = watch(&mut tx, span, MAX_INSTANCES).await?;
        let promises = sqlx::query!("select id, name from offerings where not retired order by name")
            .map(|row| Promise { offering: row.name, tiers: watch.promised.tiers(row.id).to_vec() });
        let promises = promises.fetch_all(tx.conn()).await?;
        let instances = watch.instances.iter().map(|(&id, watched)| {
            let ((promised_seconds, down_seconds), credit_percent) =
                (watched.seconds(), watch.credit_percent(id));
            Availability {
                instance_id: id.into(),
                instance: watched.name.clone(),
                project: watched.project.clone(),
                offering: watched.offering.clone(),
                promised_seconds,
                down_seconds,
                percent: availability(promised_seconds, down_seconds),
                credit_percent,
                credit: watched.charges.cost().share(credit_percent).precise(),
                runs: union(watched.runs.iter().copied()),
                outages: watched.outages.clone(),
            }
        });
        let mut instances = Vec::from_iter(instances);
        instances.sort_by_key(|instance| (instance.percent, Reverse(instance.instance_id)));
        instances.truncate(MAX_INSTANCES);
        let reservations = reservations(&watch);
        Ok(SlaReport { from: span.from, to: span.to, currency, credit, promises, instances, reservations })
    }

    /// For the 500 orgs with the most downtime, in that order.
    pub async fn outage_costs(&self, ctx: &Ctx, query: &MonthQuery) -> Result<Vec<OutageCost>> {
        let mut tx = self.store.read(ctx, Permission::BillingRead, Scope::Installation).await?;
        let span = so_far(&tx, query);
        let hit = sqlx::query!(
            "select orgs.id, name
             from (select org_id, counts_against_sla, started_at, ended_at from downtime where purchase = 'on_demand'
                   union all
                   select s.org_id, counts_against_sla, started_at, least(ended_at, over_at)
                   from shortfalls s join reservations r on r.id = reservation_id) outages
             join orgs on orgs.id = org_id
             where counts_against_sla and greatest(started_at, $1) < least(ended_at, $2)
             group by orgs.id order by sum(least(ended_at, $2) - greatest(started_at, $1)) desc limit 500",
            span.from,
            span.to,
        );
        let (hit, mut costs) = (hit.fetch_all(tx.conn()).await?, Vec::new());
        drop(tx);
        for org in hit {
            let mut tx = self
                .store
                .read(ctx, Permission::BillingRead, Scope::Org(&OrgId::from(org.id).into()))
                .await?;
            let (watch, currency, credit) = watch(&mut tx, span, 0).await?;
            costs.push(OutageCost {
                org: org.name,
                currency,
                instances: watch.instances.len() as i64,
                down_seconds: watch.instances.values().map(|watched| watched.seconds().1).sum(),
                reservations: watch.reservations.keys().filter(|&&id| watch.was_down(id)).count() as i64,
                uncharged: uncharged(&mut tx, &watch, currency).await?.payable(currency),
                credit,
            });
        }
        Ok(costs)
    }
}

/// The cost of all the time that was promised, less that of the time that was charged.
async fn uncharged(tx: &mut Tx, watch: &Watch, currency: Currency) -> Result<Cost> {
    let (org, terms) = (tx.org()?, Terms::load(tx, currency).await?);
    let mut cost = Cost::default();
    for watched in watch.instances.values() {
        let (product, quantity) = (watched.offering_id, watched.quantity);
        let promised = watched.outages.iter().map(|outage| outage.span).chain(watched.runs.iter().copied());
        for Span { from, to } in union(promised) {
            let used = Use { product, purchase: Purchase::OnDemand, quantity, from, to, fixed: None };
            cost += terms.rate(org, used)?.iter().map(|charge| charge.cost).sum();
        }
        cost += watched.charges.cost().share((-Decimal::ONE_HUNDRED).into());
    }
    cost += watch.reservations.values().map(|reserved| reserved.uncharged).sum();
    Ok(cost)
}
