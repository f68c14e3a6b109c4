//! From a file's bytes to the parts of CSAF 2.0 that Berth reads.

use berth_types::printable;
use serde::Deserialize;
use serde_json::Value;

pub const MAX_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 64;

/// Why a file is not taken, as a sentence.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("The file is too large: a bulletin can be at most {} MiB.", MAX_BYTES >> 20)]
    TooLarge,
    #[error("The file is too large: it has over {0} {1}.")]
    TooMany(usize, &'static str),
    #[error("The file is nested too deeply: a bulletin can have at most {MAX_DEPTH} levels.")]
    TooDeep,
    #[error("The file is not text in UTF-8, or in UTF-16 with a byte-order mark.")]
    NotText,
    #[error("The file is empty. Send a CSAF 2.0 document.")]
    Empty,
    #[error("The file is not JSON, so it is not CSAF: {0}.")]
    NotJson(String),
    #[error("The file is a CVE record, not CSAF. Send the bulletin that it belongs to.")]
    CveRecord,
    #[error("The file is not CSAF 2.0: {0}.")]
    NotCsaf(String),
}

pub(crate) fn text(bytes: &[u8]) -> Result<String, Refusal> {
    let (text, _, garbled) = encoding_rs::UTF_8.decode(bytes);
    if garbled {
        return Err(Refusal::NotText);
    }
    Ok(text.into_owned())
}

pub(crate) fn json(text: &str) -> Result<Value, Refusal> {
    if text.trim().is_empty() {
        return Err(Refusal::Empty);
    }
    match serde_json::from_str(text) {
        Ok(value) if depth(&value) <= MAX_DEPTH => Ok(value),
        Err(error) if !error.to_string().starts_with("recursion limit") => {
            Err(Refusal::NotJson(error.to_string()))
        }
        _ => Err(Refusal::TooDeep),
    }
}

/// The parser's own limit keeps this recursion short.
fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Csaf, Refusal> {
    if bytes.len() > MAX_BYTES {
        return Err(Refusal::TooLarge);
    }
    let value = json(&text(bytes)?)?;
    let not_csaf = |cause: String| Refusal::NotCsaf(printable(&cause, 300));
    match &value["document"]["csaf_version"] {
        Value::String(version) if version == "2.0" => {
            serde_path_to_error::deserialize(value).map_err(|error| not_csaf(error.to_string()))
        }
        Value::Null if value["dataType"] == "CVE_RECORD" => Err(Refusal::CveRecord),
        Value::Null => Err(not_csaf("it has no `document.csaf_version`".to_owned())),
        other => Err(not_csaf(format!("its `document.csaf_version` is {other}"))),
    }
}

#[derive(Deserialize)]
pub(crate) struct Csaf {
    pub document: Head,
    #[serde(default)]
    pub product_tree: Tree,
    #[serde(default)]
    pub vulnerabilities: Vec<Vulnerability>,
}

#[derive(Deserialize)]
pub(crate) struct Head {
    pub title: String,
    pub publisher: Publisher,
    pub tracking: Tracking,
    #[serde(default)]
    pub aggregate_severity: Value,
}

#[derive(Deserialize)]
pub(crate) struct Publisher {
    pub name: String,
    pub namespace: String,
}

#[derive(Deserialize)]
pub(crate) struct Tracking {
    pub id: String,
    pub version: String,
    pub current_release_date: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Tree {
    pub branches: Vec<Branch>,
    pub full_product_names: Vec<FullName>,
    pub relationships: Vec<Relationship>,
    pub product_groups: Vec<Group>,
}

#[derive(Deserialize)]
pub(crate) struct Branch {
    pub category: String,
    pub name: String,
    pub product: Option<FullName>,
    #[serde(default)]
    pub branches: Vec<Branch>,
}

#[derive(Deserialize)]
pub(crate) struct FullName {
    pub name: String,
    pub product_id: String,
}

#[derive(Deserialize)]
pub(crate) struct Relationship {
    pub full_product_name: FullName,
    pub product_reference: String,
    pub relates_to_product_reference: String,
}

#[derive(Deserialize)]
pub(crate) struct Group {
    pub group_id: String,
    pub product_ids: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Vulnerability {
    pub cve: Option<String>,
    pub ids: Value,
    pub product_status: ProductStatus,
    pub flags: Vec<Flag>,
    pub scores: Vec<Value>,
}

/// A list under a misspelled name would be lost in silence, so none is allowed.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ProductStatus {
    pub known_affected: Vec<String>,
    pub first_affected: Vec<String>,
    pub last_affected: Vec<String>,
    pub fixed: Vec<String>,
    pub first_fixed: Vec<String>,
    pub known_not_affected: Vec<String>,
    pub under_investigation: Vec<String>,
    #[serde(rename = "recommended")]
    _recommended: Vec<String>,
}

/// Each kind of flag is a reason why its products are not affected.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Flag {
    pub product_ids: Vec<String>,
    pub group_ids: Vec<String>,
}
