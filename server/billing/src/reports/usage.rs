//! An org's cost so far, by line, project, instance, reservation, volume and day.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use berth_iam::{orgs, projects};
use berth_kernel::{Ctx, Error, Permission, Result, Scope, Tx};
use berth_types::{OrgId, Ref, StatedTime, month_start};
use berth_wire::{
    sla::Span,
    usage::{DayUsage, InstanceUsage, ProjectUsage, ReservationUsage, Usage, UsageQuery, VolumeUsage},
};
use time::Duration;
use uuid::Uuid;

use crate::{
    Billing,
    lines::{Lines, total},
    load::{self, Interval, Rated, Selection},
    rating::Cost,
};

/// The breakdown by instance grows with them.
const MAX_INTERVALS: usize = 250_000;

/// The time that the query is about, which is this month unless it says. Its project must have existed.
pub async fn span_of(tx: &mut Tx, query: &UsageQuery) -> Result<Span> {
    let (from, to) =
        (query.from.as_ref().map(StatedTime::instant), query.to.as_ref().map(StatedTime::instant));
    let now = tx.now();
    let from = from.unwrap_or_else(|| month_start(to.map_or(now, |to| now.min(to - Duration::SECOND))));
    let to = to.unwrap_or(now.max(from));
    if to < from {
        return Err(Error::invalid("to", "Use a time that is not before `from`."));
    }
    if let Some(project) = &query.project {
        projects::check_ever_existed(tx, project).await.map_err(|error| error.in_field("project"))?;
    }
    Ok(Span { from, to })
}

/// If the query names a cluster, all who are or were its members.
pub async fn members_of(tx: &mut Tx, query: &UsageQuery) -> Result<Option<BTreeSet<Uuid>>> {
    let Some(cluster) = query.cluster else { return Ok(None) };
    let members =
        sqlx::query_scalar!("select instance_id from cluster_members where cluster_id = $1", cluster.uuid());
    Ok(Some(members.fetch_all(tx.conn()).await?.into_iter().collect()))
}

impl Billing {
    pub async fn usage(&self, ctx: &Ctx, org: &Ref<OrgId>, query: &UsageQuery) -> Result<Usage> {
        let mut tx = self.store.read(ctx, Permission::UsageRead, Scope::Org(org)).await?;
        let Span { from, to } = span_of(&mut tx, query).await?;
        let currency = orgs::current(&mut tx).await?.currency;
        let instance = query.instance.map(Into::into);
        let selection =
            Selection { from, to, project: query.project.as_ref(), resources: instance.as_slice() };
        let (mut usage, mut lines) = (Vec::new(), Lines::default());
        let members = members_of(&mut tx, query).await?;
        let keep = |rated: Rated| {
            if members.as_ref().is_some_and(|members| !members.contains(&rated.interval.resource_id)) {
                return Ok(());
            }
            if usage.len() == MAX_INTERVALS {
                let detail = format!(
                    "A report covers at most {MAX_INTERVALS} intervals. Choose a shorter period, or one project."
                );
                return Err(Error::invalid("from", detail));
            }
            lines.add(&rated);
            usage.push(rated);
            Ok(())
        };
        load::rate_each(&mut tx, currency, &selection, keep).await?;
        drop(tx);

        let charged = usage.iter().filter(|rated| !rated.charges.is_empty());
        let sums = Vec::from_iter(
            charged.map(|rated| (&rated.interval, rated.charges.iter().map(|charge| charge.cost).sum())),
        );
        let resources = Vec::from_iter(
            group(sums.iter().map(|&(used, cost)| (used.resource_id, used, cost))).into_values(),
        );
        let lines = lines.rounded(currency);
        Ok(Usage {
            from,
            to,
            currency,
            total: total(currency, lines.iter().map(|line| line.amount)),
            gpu_seconds: lines.iter().map(|line| line.gpu_seconds).sum(),
            hourly_rate: total(currency, usage.iter().map(|rated| rated.hourly_rate)),
            lines,
            by_project: by_project(
                group(sums.iter().map(|&(used, cost)| (used.project_id, used, cost))).into_values(),
            ),
            by_instance: by_resource(
                &resources,
                |used| !used.is_storage && !used.is_reservation(),
                of_instance,
            ),
            by_reservation: by_resource(&resources, Interval::is_reservation, of_reservation),
            by_volume: by_resource(&resources, |used| used.is_storage, of_volume),
            by_day: by_day(&usage),
        })
    }
}

/// Adds up the costs that share a key, keeping one of their intervals for its names.
fn group<'a, K: Ord>(
    costs: impl Iterator<Item = (K, &'a Interval, Cost)>,
) -> BTreeMap<K, (&'a Interval, Cost)> {
    let mut groups = BTreeMap::new();
    for (key, interval, cost) in costs {
        groups.entry(key).or_insert((interval, Cost::default())).1 += cost;
    }
    groups
}

fn by_project<'a>(groups: impl Iterator<Item = (&'a Interval, Cost)>) -> Vec<ProjectUsage> {
    let mut projects: Vec<_> = groups
        .map(|(used, cost)| ProjectUsage {
            project_id: used.project_id,
            project: used.project.clone(),
            gpu_seconds: cost.gpu_seconds,
            amount: cost.precise(),
        })
        .collect();
    projects.sort_by_key(|project| Reverse(project.amount));
    projects
}

fn by_resource<T>(
    resources: &[(&Interval, Cost)],
    wanted: fn(&Interval) -> bool,
    describe: fn(&Interval, Cost) -> T,
) -> Vec<T> {
    let mut resources: Vec<_> = resources.iter().copied().filter(|(used, _)| wanted(used)).collect();
    resources.sort_by_cached_key(|(_, cost)| Reverse(cost.precise()));
    resources.into_iter().map(|(used, cost)| describe(used, cost)).collect()
}

fn of_instance(used: &Interval, cost: Cost) -> InstanceUsage {
    InstanceUsage {
        instance_id: used.resource_id.into(),
        instance: used.resource.clone(),
        project: used.project.clone(),
        offering: used.product.clone(),
        gpu_seconds: cost.gpu_seconds,
        unit_seconds: cost.unit_seconds,
        amount: cost.precise(),
    }
}

fn of_reservation(used: &Interval, cost: Cost) -> ReservationUsage {
    ReservationUsage {
        reservation_id: used.resource_id.into(),
        reservation: used.resource.clone(),
        project: used.project.clone(),
        offering: used.product.clone(),
        gpu_seconds: cost.gpu_seconds,
        unit_seconds: cost.unit_seconds,
        amount: cost.precise(),
    }
}

fn of_volume(used: &Interval, cost: Cost) -> VolumeUsage {
    VolumeUsage {
        volume_id: used.resource_id.into(),
        volume: used.resource.clone(),
        project: used.project.clone(),
        storage_class: used.product.clone(),
        gib_seconds: cost.unit_seconds,
        amount: cost.precise(),
    }
}

fn by_day(usage: &[Rated]) -> Vec<DayUsage> {
    let charges = usage.iter().flat_map(|Rated { interval: used, charges, .. }| {
        charges.iter().map(move |charge| ((charge.day.date(), used.project_id), used, charge.cost))
    });
    let groups = Vec::from_iter(group(charges).into_iter().map(|((day, _), sum)| (day, sum)));
    let days = groups.chunk_by(|a, b| a.0 == b.0).map(|projects| {
        let cost: Cost = projects.iter().map(|(_, (_, cost))| *cost).sum();
        DayUsage {
            day: projects[0].0.midnight().assume_utc(),
            gpu_seconds: cost.gpu_seconds,
            amount: cost.precise(),
            by_project: by_project(projects.iter().map(|(_, sum)| *sum)),
        }
    });
    days.collect()
}
