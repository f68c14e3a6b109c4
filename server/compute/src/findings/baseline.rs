//! What a cluster was last seen to have, of the things that Berth watches and does not own.

use std::collections::{BTreeMap, BTreeSet};

use berth_kernel::{Result, Tx, WriteTx};
use berth_wire::findings::FindingKind;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::types::Json;

use super::{Course, Sighting};
use crate::orchestrator::{Fact, Inspection};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Baseline {
    /// Each subject's kind and value.
    facts: BTreeMap<String, (FindingKind, String)>,
    /// The privileged workloads that the first sweep found.
    pub(super) residents: BTreeSet<String>,
}

impl Baseline {
    /// With its version. Read it before the cluster, or an older view of that could pass for a change.
    pub(super) async fn load(tx: &mut Tx, cluster: &str) -> Result<Option<(Self, i64)>> {
        let row = sqlx::query!(
            r#"select baseline as "baseline: Json<Baseline>", version from cluster_baselines where cluster = $1"#,
            cluster
        );
        Ok(row.map(|row| (row.baseline.0, row.version)).fetch_optional(tx.conn()).await?)
    }

    /// Answers `false` if another replica has replaced `version` first.
    pub(super) async fn save(&self, tx: &mut WriteTx, cluster: &str, version: Option<i64>) -> Result<bool> {
        let saved = sqlx::query!(
            "insert into cluster_baselines as b (cluster, baseline) values ($1, $2)
             on conflict (cluster) do update set baseline = $2, version = b.version + 1 where b.version = $3",
            cluster,
            json!(self),
            version,
        );
        Ok(saved.execute(tx.conn()).await?.rows_affected() > 0)
    }

    /// The baseline that follows `earlier`, and what is to be said of the difference.
    pub(super) fn after(earlier: Option<&Self>, inspection: &Inspection) -> (Self, Vec<Sighting>) {
        let entry = |fact: &Fact| (fact.subject.clone(), (fact.kind, fact.value.clone()));
        let facts = BTreeMap::from_iter(inspection.facts.iter().map(entry));
        let Some(earlier) = earlier else {
            let residents = inspection.residents.clone();
            let detail = format!(
                "These were there when Berth first looked, and count as the installation's own: {}.",
                Vec::from_iter(residents.iter().map(String::as_str)).join(", ")
            );
            let said = Sighting::new(
                FindingKind::ForeignPod,
                Course::Once,
                "The cluster's privileged workloads",
                &detail,
            );
            let said = Vec::from_iter((!residents.is_empty()).then_some(said));
            return (Self { facts, residents }, said);
        };
        let changed = inspection.facts.iter().filter_map(|fact| {
            let detail = match earlier.facts.get(&fact.subject) {
                Some((_, before)) if *before == fact.value => return None,
                Some((_, before)) => format!("It had {before}, and now has {}.", fact.value),
                // A node has joined, or a ConfigMap can be read for the first time.
                None if fact.kind == FindingKind::GpuConfiguration => return None,
                None => format!("It is new, and has {}.", fact.value),
            };
            Some(Sighting {
                node: fact.node.clone(),
                ..Sighting::new(fact.kind, Course::Once, &fact.subject, &detail)
            })
        });
        let gone = earlier
            .facts
            .iter()
            .filter(|(subject, (kind, _))| {
                *kind == FindingKind::DevicePlugin && !facts.contains_key(*subject)
            })
            .map(|(subject, (kind, _))| Sighting::new(*kind, Course::Once, subject, "It was deleted."));
        let said = changed.chain(gone).collect();
        (Self { facts, residents: earlier.residents.clone() }, said)
    }
}

#[cfg(test)]
mod tests {
    use FindingKind::*;

    use super::*;

    fn seen(facts: &[(FindingKind, &str, &str)], resident: &str) -> Inspection {
        let fact = |&(kind, subject, value): &(_, &str, &str)| Fact {
            kind,
            subject: subject.into(),
            value: value.into(),
            node: None,
        };
        Inspection {
            facts: facts.iter().map(fact).collect(),
            residents: [resident.into()].into(),
            ..Inspection::default()
        }
    }

    #[test]
    fn the_first_look_takes_what_is_there_and_each_later_change_is_said_once() {
        let first = [(DevicePlugin, "a", "1"), (OperatorBinding, "b", "1"), (GpuConfiguration, "c", "1")];
        let (baseline, said) = Baseline::after(None, &seen(&first, "cni"));
        assert!(said.len() == 1 && said[0].detail.ends_with("own: cni."), "{said:?}");

        let later = seen(
            &[(OperatorBinding, "d", "1"), (GpuConfiguration, "c", "2"), (GpuConfiguration, "e", "1")],
            "miner",
        );
        let (baseline, said) = Baseline::after(Some(&baseline), &later);
        assert_eq!(
            Vec::from_iter(said.iter().map(|one| format!("{}: {}", one.subject, one.detail))),
            ["d: It is new, and has 1.", "c: It had 1, and now has 2.", "a: It was deleted."]
        );
        assert_eq!(baseline.residents, ["cni".to_owned()].into());
        assert_eq!(Baseline::after(Some(&baseline), &later), (baseline, vec![]));
    }
}
