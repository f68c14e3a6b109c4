//! Findings, for operators, and the audit webhook that some of them come from.

mod acknowledge;
mod finding;
mod list;
mod webhook;

use berth_wire::{
    PageQuery,
    findings::{FindingFilter, FindingState},
};

use crate::{
    pages::{prelude::*, shared::attention::Attention},
    routes::{Route, routes},
};

const LIST: &str = "/admin/findings";

pub fn table() -> Vec<Route> {
    routes! {
        form "/admin/acknowledge-findings" => acknowledge,
        page "/admin/findings" => list,
        form "/admin/findings/{finding}" => finding,
        form "/admin/clusters/{cluster}/audit-webhook" => webhook,
        post "/admin/clusters/{cluster}/audit-webhook/delete" => webhook::revoke,
    }
}

impl State for FindingState {
    fn tone(self) -> Tone {
        match self {
            Self::Open => Tone::Warning,
            Self::Undone => Tone::Good,
            Self::Ended => Tone::Plain,
        }
    }
}

pub async fn add_attention(operator: &Operator, attention: &mut Attention) -> Result<()> {
    let waiting = FindingFilter { acknowledged: Some(false), ..FindingFilter::default() };
    if let Some(latest) =
        operator.services.compute.findings(&operator.ctx, &waiting, &PageQuery::first(1)).await?.items.pop()
    {
        let detail = format!("The latest is about {}.", latest.subject);
        attention.add(
            Tone::Warning,
            LIST.to_owned(),
            "Findings wait to be acknowledged".to_owned(),
            Some(detail),
        );
    }
    Ok(())
}
