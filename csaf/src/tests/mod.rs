//! Whole bulletins against whole nodes.

mod refusals;
mod samples;
mod standard;
mod vendor;

use berth_types::{
    AdvisoryVerdict::{self, *},
    Component::{self, *},
};
use serde_json::{Value, json};

use crate::*;

/// A data-centre node that has only these parts.
fn node(parts: &[(Component, &str)]) -> Software {
    let parts = parts
        .iter()
        .map(|(part, version)| (*part, Some(version.to_string()).filter(|text| !text.is_empty())));
    Software { gpus: Gpus::DataCenter, parts: parts.collect() }
}

fn document(product_tree: Value, vulnerabilities: Value) -> Value {
    json!({
        "document": {
            "csaf_version": "2.0", "title": "A made-up bulletin",
            "publisher": { "name": "NVIDIA (made up)", "namespace": "https://vendor.example" },
            "tracking": { "id": "T-1", "version": "1.0.0", "current_release_date": "2027-01-01T00:00:00Z" },
        },
        "product_tree": product_tree,
        "vulnerabilities": vulnerabilities,
    })
}

fn bulletin(document: &Value) -> Bulletin {
    read(document.to_string().as_bytes()).unwrap()
}

#[track_caller]
fn expect(bulletin: &Bulletin, software: &Software, verdict: AdvisoryVerdict, reason: &str) {
    let assessment = judge(&bulletin.flaws, software);
    let reasons: Vec<_> =
        assessment.by_flaw().map(|finding| (finding.verdict(), finding.to_string())).collect();
    assert_eq!(assessment.verdict(), verdict, "{software:?}: {reasons:#?}");
    assert!(reasons.iter().any(|found| found.0 == verdict && found.1.contains(reason)), "{reasons:#?}");
}
