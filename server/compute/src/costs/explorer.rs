//! An org's usage by project, offering, person or label, against the period before.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use berth_billing::{
    load::{Rated, Selection, rate_each},
    rating::Cost,
    reports::Days,
};
use berth_iam::{orgs, projects};
use berth_kernel::{Ctx, Error, Permission, Result, Scope};
use berth_types::{Name, OrgId, Ref};
use berth_wire::costs::{CostGroup, CostQuery, Costs, DayCost, Dimension, IdleGpus, IdleInstance, Period};
use time::Date;

use super::{
    attribution::{Owner, label_keys, owners},
    idle::{Idleness, Readings},
};
use crate::Compute;

const LISTED: usize = 100;

#[derive(Default)]
struct Tally {
    days: BTreeMap<Date, Cost>,
    previous: Cost,
    idle: Idleness,
}

impl Tally {
    fn cost(&self) -> Cost {
        self.days.values().copied().sum()
    }

    fn merged<'a>(tallies: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        for tally in tallies {
            tally.days.iter().for_each(|(day, cost)| *sum.days.entry(*day).or_default() += *cost);
            sum.previous += tally.previous;
            sum.idle += tally.idle;
        }
        sum
    }

    fn named(&self, name: Option<String>) -> CostGroup {
        CostGroup {
            name,
            amount: self.cost().precise(),
            previous_amount: self.previous.precise(),
            idle_amount: self.idle.amount(),
            gpu_seconds: self.cost().gpu_seconds,
            by_day: self
                .days
                .iter()
                .map(|(&day, cost)| DayCost {
                    day: day.midnight().assume_utc().into(),
                    amount: cost.precise(),
                })
                .collect(),
        }
    }
}

fn label_filter(query: &CostQuery) -> Result<Option<(Name, &str)>> {
    let Some(label) = &query.label else { return Ok(None) };
    let pair = label.as_str().split_once('=').and_then(|(key, value)| Some((key.parse().ok()?, value)));
    pair.map(Some).ok_or_else(|| Error::invalid("label", "Write it as KEY=VALUE, such as team=vision."))
}

impl Compute {
    pub async fn costs(&self, ctx: &Ctx, org: &Ref<OrgId>, query: &CostQuery) -> Result<Costs> {
        let mut tx = self.store.read(ctx, Permission::UsageRead, Scope::Org(org)).await?;
        let days = Days::of(Period { from: query.from, through: query.through }, tx.now())?;
        let (by, label) = (query.by.unwrap_or(Dimension::Project), label_filter(query)?);
        if query.key.is_some() != (by == Dimension::Label) {
            return Err(Error::invalid("key", "Name a label's key with by=label, and with nothing else."));
        }
        if let Some(project) = &query.project {
            projects::check_ever_existed(&mut tx, project)
                .await
                .map_err(|error| error.in_field("project"))?;
        }
        let (currency, length) = (orgs::current(&mut tx).await?.currency, days.to - days.from);
        let (end, readings) = (days.to.min(tx.now()).max(days.from), Readings::load(&mut tx, days).await?);

        let (mut groups, mut idle) = (BTreeMap::<Option<String>, Tally>::new(), BTreeMap::new());
        let between = |from, to| Selection { from, to, project: query.project.as_ref(), resources: &[] };
        let (label_keys, nobody) =
            (label_keys(&mut tx, &between(days.from - length, end), LISTED).await?, Owner::default());
        let asks_whose =
            matches!(by, Dimension::Person | Dimension::Label) || query.person.is_some() || label.is_some();
        for (from, to) in [(days.from, end), (days.from - length, end - length)] {
            let selection = between(from, to);
            let owners = if asks_whose { owners(&mut tx, &selection).await? } else { HashMap::new() };
            let add = |Rated { interval: used, charges, .. }: Rated| {
                let owner = owners.get(&used.resource_id).unwrap_or(&nobody);
                let value = |key| owner.labels.get(key).map(|value| value.as_str());
                for charges in charges.chunk_by(|one, next| owner.person(one.from) == owner.person(next.from))
                {
                    let person = owner.person(charges[0].from);
                    let is_theirs = |wanted: &str| person.is_some_and(|who| who.eq_ignore_ascii_case(wanted));
                    let wanted =
                        query.offering.as_ref().is_none_or(|offering| offering.as_str() == used.product)
                            && query.person.as_ref().is_none_or(|person| is_theirs(person.as_str()))
                            && label.as_ref().is_none_or(|(key, wanted)| value(key) == Some(wanted));
                    if !wanted {
                        continue;
                    }
                    let name = match by {
                        Dimension::Project => Some(used.project.as_str()),
                        Dimension::Offering => Some(used.product.as_str()),
                        Dimension::Person => person,
                        Dimension::Label => query.key.as_ref().and_then(value),
                    };
                    let tally = groups.entry(name.map(str::to_owned)).or_default();
                    if from < days.from {
                        tally.previous += charges.iter().map(|charge| charge.cost).sum();
                        continue;
                    }
                    charges
                        .iter()
                        .for_each(|charge| *tally.days.entry(charge.day.date()).or_default() += charge.cost);
                    let idleness = readings.during(&used, charges);
                    tally.idle += idleness;
                    if idleness.measured_gpu_seconds > 0 {
                        let names = || [&used.resource, &used.project, &used.product].map(String::clone);
                        idle.entry(used.resource_id).or_insert_with(|| (names(), Idleness::default())).1 +=
                            idleness;
                    }
                }
                Ok(())
            };
            rate_each(&mut tx, currency, &selection, add).await?;
        }
        drop(tx);

        let total = Tally::merged(groups.values());
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_cached_key(|(_, tally)| Reverse((tally.cost().precise(), tally.previous.precise())));
        let rest = groups.split_off(groups.len().min(LISTED));
        let idle = idle.into_iter().filter(|(_, (_, idleness))| idleness.gpu_seconds > 0);
        let mut instances =
            Vec::from_iter(idle.map(|(id, ([instance, project, offering], idleness))| IdleInstance {
                instance_id: id.into(),
                instance,
                project,
                offering,
                gpu_seconds: idleness.gpu_seconds,
                measured_gpu_seconds: idleness.measured_gpu_seconds,
                amount: idleness.amount(),
            }));
        instances.sort_by_key(|instance| Reverse(instance.amount));
        instances.truncate(LISTED);
        Ok(Costs {
            from: days.from.into(),
            through: days.last(),
            previous_from: (days.from - length).into(),
            currency,
            total: total.named(None),
            groups: groups.into_iter().map(|(name, tally)| tally.named(name)).collect(),
            others: (!rest.is_empty())
                .then(|| Tally::merged(rest.iter().map(|(_, tally)| tally)).named(None)),
            idle: IdleGpus {
                gpu_seconds: total.idle.gpu_seconds,
                measured_gpu_seconds: total.idle.measured_gpu_seconds,
                instances,
            },
            label_keys,
        })
    }
}
