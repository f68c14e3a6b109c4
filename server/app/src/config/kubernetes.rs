//! Where tenants' `kubectl` reaches Berth, and which add-ons it can use.

use std::net::SocketAddr;

use anyhow::{Context, ensure};
use berth_compute::KubernetesSettings;
use berth_ports::WEBHOOK_PATH;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::entries;

const MAX_KINDS: usize = 50;
/// Their objects are what keeps a tenant to its own nodes and its own VLAN.
const CLOSED_GROUPS: [&str; 2] = ["k8s.cni.cncf.io", "kueue.x-k8s.io"];

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Kubernetes {
    /// The proxy and the webhook for [tenants' Kubernetes](tenant-kubernetes.md#setting-it-up).
    #[schema(value_type = String)]
    pub listen: SocketAddr,
    /// `HOST:PORT`, as tenants' kubeconfigs have it.
    address: String,
    /// `HOST:PORT`, as the API servers dial it, if that differs.
    webhook_address: Option<String>,
    /// Add-ons' kinds that tenants may use, separated by commas, such as `rayjobs.ray.io`.
    #[serde(default)]
    kinds: String,
}

fn origin(address: &str) -> Option<String> {
    Some(super::origin(&format!("https://{address}"))?.origin().ascii_serialization())
}

fn is_of_an_add_on(kind: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
    };
    let group = kind.split_once('.').map_or("", |(_, group)| group);
    kind.split('.').all(is_label)
        && group.contains('.')
        && !kind.ends_with(".k8s.io")
        && !CLOSED_GROUPS.contains(&group)
}

impl Kubernetes {
    pub fn settings(&self) -> anyhow::Result<KubernetesSettings> {
        let url = origin(&self.address).context("kubernetes.address: Use the form HOST:PORT.")?;
        let webhook = origin(self.webhook_address.as_ref().unwrap_or(&self.address))
            .context("kubernetes.webhook_address: Use the form HOST:PORT.")?;
        let kinds = Vec::from_iter(entries(&self.kinds).map(str::to_owned));
        ensure!(kinds.len() <= MAX_KINDS, "kubernetes.kinds: Name at most {MAX_KINDS}.");
        for kind in &kinds {
            ensure!(
                is_of_an_add_on(kind),
                "kubernetes.kinds: {kind} cannot be opened. Name an add-on's kind as PLURAL.GROUP, such as rayjobs.ray.io, and none of Kubernetes, Kueue or Multus."
            );
        }
        Ok(KubernetesSettings { url, webhook_url: format!("{webhook}{WEBHOOK_PATH}"), kinds })
    }
}
