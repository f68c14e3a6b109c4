//! Checking a trust report with nothing but its file and the key of the audit logs.

use serde::Deserialize;

use crate::audit::{Verdict, chosen_key, is_signed};

/// Unlike a map, this refuses a field that is there twice, or one that a reader might take for signed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Signed {
    berth_trust_report: u32,
    report: String,
    public_key: String,
    signature: String,
}

#[derive(Deserialize)]
struct Report {
    org: String,
    org_id: String,
    generated_at: String,
    patch_state: String,
    simulated: bool,
    audit_chain: Chain,
}

#[derive(Deserialize)]
struct Chain {
    length: i64,
    hash: String,
    fault: Option<String>,
}

/// What is signed. Its first word keeps it apart from all else that the key signs.
pub fn statement(report: &str) -> String {
    format!("berth-trust-report-1 {report}")
}

/// Without `public_key` the file's own is believed. The error says why the file cannot be read.
pub fn verify_report(file: &str, public_key: Option<&str>) -> Result<Verdict, &'static str> {
    let signed: Signed = serde_json::from_str(file.trim_start_matches('\u{feff}'))
        .map_err(|_| "it is not a signed trust report")?;
    if signed.berth_trust_report != 1 {
        return Err("it is in a newer format; use a newer version of this program");
    }
    let key = chosen_key(public_key, &signed.public_key)?;
    if !is_signed(&key, &statement(&signed.report), &hex::decode(&signed.signature).unwrap_or_default()) {
        return Ok(Verdict::Broken("it was altered, or is not signed by this key".to_owned()));
    }
    let Report { org, org_id, generated_at, patch_state, simulated, audit_chain: chain } =
        serde_json::from_str(&signed.report).map_err(|_| "what it signs is not a trust report")?;
    let simulated = if simulated { ", on simulated hardware" } else { "" };
    let fault = chain.fault.map(|fault| format!("; its audit chain is broken: {fault}")).unwrap_or_default();
    let summary =
        format!("the report on {org} ({org_id}) at {generated_at}: {patch_state}{simulated}{fault}");
    Ok(Verdict::Whole {
        // A file that brings its own key can say anything, and this goes to a terminal.
        summary: summary.escape_debug().to_string(),
        public_key: hex::encode(key),
        key_is_own: public_key.is_none(),
        end: format!("{}:{}", chain.length, chain.hash.escape_debug()),
    })
}
