//! What a sheet would change in the fleet. Everything here is pure.

use std::collections::{BTreeMap, HashMap, HashSet};

use berth_types::{Name, RegionId};
use berth_wire::{
    FieldError,
    estate::{ImportEffect, ImportedRow},
    power::Rating,
};

use super::sheet::Row;
use crate::sheet::refuse;

/// What there is, by name.
pub(super) struct Estate {
    /// Each with its region, and that region's name.
    pub(super) pools: HashMap<String, (RegionId, String)>,
    pub(super) sites: HashMap<String, RegionId>,
    /// By site and rack.
    pub(super) racks: HashSet<(String, String)>,
    pub(super) nodes: HashMap<String, Known>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Known {
    pub(super) name: String,
    pub(super) pool: String,
    pub(super) serial: Option<String>,
    pub(super) site: Option<String>,
    pub(super) rack: Option<String>,
    pub(super) position: Option<i32>,
    pub(super) gpus: Option<i32>,
    pub(super) rated_watts: Option<i32>,
    pub(super) idle_watts: Option<i32>,
    pub(super) enrolled: bool,
}

#[derive(Default)]
pub(super) struct Plan {
    /// The new ones, each with its display name.
    pub(super) sites: BTreeMap<String, (RegionId, String)>,
    pub(super) racks: BTreeMap<(String, String), String>,
    pub(super) nodes: Vec<Change>,
}

pub(super) struct Change {
    pub(super) row: ImportedRow,
    pub(super) wanted: Known,
}

pub(super) fn make(
    estate: &Estate,
    rows: Vec<Row>,
    default_pool: Option<&Name>,
) -> Result<Plan, Vec<FieldError>> {
    if default_pool.is_some_and(|pool| !estate.pools.contains_key(pool.as_str())) {
        return Err(vec![FieldError {
            field: "pool".to_owned(),
            detail: "There is no such pool.".to_owned(),
        }]);
    }
    // A node keeps its serial number unless the sheet gives it another.
    let renumbered: HashSet<_> =
        rows.iter().filter(|row| row.serial.is_some()).map(|row| row.name.to_string()).collect();
    let kept = estate.nodes.values().filter(|node| !renumbered.contains(&node.name));
    let serials: HashMap<_, _> =
        kept.filter_map(|node| Some((node.serial.as_ref()?.to_uppercase(), &node.name))).collect();

    let (mut plan, mut errors) = (Plan::default(), Vec::new());
    for row in rows {
        let field = format!("row {}", row.row);
        let outcome = match row.serial.as_ref().and_then(|serial| serials.get(&serial.to_uppercase())) {
            Some(other) => Err(format!("The node {other} has this serial number.")),
            None => plan.add(estate, row, default_pool),
        };
        errors.extend(outcome.err().map(|detail| FieldError { field, detail }));
    }
    refuse(errors, "rows").map(|()| plan)
}

impl Plan {
    fn add(&mut self, estate: &Estate, row: Row, default_pool: Option<&Name>) -> Result<(), String> {
        let known = estate.nodes.get(row.name.as_str());
        let before = known.cloned().unwrap_or_default();
        let pool = row
            .pool
            .map(|pool| pool.to_lowercase())
            .or(known.map(|node| node.pool.clone()))
            .or(default_pool.map(Name::to_string));
        let pool = pool.ok_or("It has no pool. Add a `pool` column, or choose a pool for the import.")?;
        let (region, region_name) =
            estate.pools.get(&pool).ok_or_else(|| format!("There is no pool named {pool}."))?;
        if before.enrolled && pool != before.pool {
            return Err(format!("It has enrolled in the pool {}. To move it, enrol it again.", before.pool));
        }

        let named_site = row.site.as_ref().map(|site| site.name.to_string());
        let (site, rack) = match row.rack {
            Some(rack) => {
                let site = named_site.or(before.site.clone()).unwrap_or_else(|| region_name.clone());
                let place = (site.clone(), rack.name.to_string());
                if !estate.racks.contains(&place) {
                    self.racks.entry(place).or_insert(rack.display_name);
                }
                (Some(site), Some(rack.name.to_string()))
            }
            None if before.site.is_some() && named_site.is_some() && named_site != before.site => {
                return Err("It moves to another site. Name its rack there.".to_owned());
            }
            // A node is in a site only by way of a rack.
            None => (before.site.clone(), before.rack.clone()),
        };
        if let Some(site) = &site {
            let title = || row.site.map_or_else(|| site.clone(), |label| label.display_name);
            let found = estate
                .sites
                .get(site)
                .unwrap_or_else(|| &self.sites.entry(site.clone()).or_insert_with(|| (*region, title())).0);
            if found != region {
                return Err(format!("The site {site} is in another region than the pool {pool}."));
            }
        }

        let rated_watts = row.rated_watts.or(before.rated_watts);
        let idle_watts = row.idle_watts.or(before.idle_watts);
        match (rated_watts, idle_watts) {
            (Some(_), None) | (None, Some(_)) => {
                return Err("It has no rating yet. Give both `rated_watts` and `idle_watts`.".to_owned());
            }
            (Some(rated), Some(idle)) if idle > rated => {
                return Err(format!("Its idle watts, {idle}, are above its rated watts, {rated}."));
            }
            _ => {}
        }

        let wanted = Known {
            name: row.name.to_string(),
            pool,
            serial: row.serial.or(before.serial.clone()),
            site,
            rack,
            position: row.position.or(before.position),
            gpus: row.gpus.or(before.gpus),
            rated_watts,
            idle_watts,
            enrolled: before.enrolled,
        };
        let changes: Vec<_> = before.fields().into_iter().zip(wanted.fields()).filter_map(describe).collect();
        let effect = match known {
            None => ImportEffect::Create,
            Some(_) if changes.is_empty() => ImportEffect::Unchanged,
            Some(_) => ImportEffect::Update,
        };
        self.nodes.push(Change {
            row: ImportedRow { row: row.row, name: wanted.name.clone(), effect, changes },
            wanted,
        });
        Ok(())
    }
}

type Field = (&'static str, Option<String>);

fn describe(((field, before), (_, after)): (Field, Field)) -> Option<String> {
    match (before, after?) {
        (None, after) => Some(format!("{field}: {after}")),
        (Some(before), after) => (before != after).then(|| format!("{field}: {before} → {after}")),
    }
}

impl Known {
    pub(super) fn rating(&self) -> Option<Rating> {
        Some(Rating { rated_watts: self.rated_watts?, idle_watts: self.idle_watts? })
    }

    fn fields(&self) -> [Field; 8] {
        let number = |value: Option<i32>| value.map(|value| value.to_string());
        [
            ("pool", Some(self.pool.clone()).filter(|pool| !pool.is_empty())),
            ("serial", self.serial.clone()),
            ("site", self.site.clone()),
            ("rack", self.rack.clone()),
            ("position", number(self.position)),
            ("gpus", number(self.gpus)),
            ("rated_watts", number(self.rated_watts)),
            ("idle_watts", number(self.idle_watts)),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_that_leaves_out_bad_rows_says_how_many_there_are() {
        let file = (0..60).fold("name\n".to_owned(), |file, n| file + &format!("n{n}\n"));
        let rows = crate::import::sheet::read(file.as_bytes()).unwrap().rows;
        let (pools, sites, racks, nodes) = Default::default();
        let errors = make(&Estate { pools, sites, racks, nodes }, rows, None).err().unwrap();
        assert!(errors[49].detail.starts_with("It has no pool."), "{errors:?}");
        assert_eq!(errors[50].detail, "These are the first 50 of 60 bad rows.");
    }
}
