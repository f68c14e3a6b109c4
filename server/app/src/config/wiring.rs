//! What the services are given, made of the settings.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use berth_api::TrustedProxies;
use berth_compute::{ComputeSettings, RemedySettings, Settings, WebhookSettings};
use berth_dns::SystemDns;
use berth_fabric::FabricSettings;
use berth_fleet::FleetSettings;
use berth_iam::{IamSettings, outside::Outside};
use berth_kernel::{
    StoreSettings,
    egress::{Egress, Guard},
    mail::Mailer,
};
use berth_oidc::OpenId;
use berth_smtp::Smtp;
use berth_ufm::UfmClient;

use super::{Config, Kubernetes, Ports, Stripe, host_and_port};

impl Config {
    /// Where browsers reach the server, given where it is `listening`.
    pub fn public_url(&self, listening: SocketAddr) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        self.public_url
            .as_ref()
            .map_or_else(|| format!("{scheme}://{listening}"), |url| url.trim_end_matches('/').to_owned())
    }

    /// Where agents reach it.
    pub fn agent_address(&self, listening: SocketAddr) -> String {
        self.agents.address.clone().unwrap_or_else(|| listening.to_string())
    }

    pub fn trusted_proxies(&self) -> anyhow::Result<TrustedProxies> {
        self.trusted_proxies.parse().context("trusted_proxies")
    }

    pub fn store_settings(&self) -> anyhow::Result<StoreSettings> {
        let keys = self.encryption_keys.as_ref().context(
            "encryption_keys: Set it in the --config file, or as BERTH_SERVER_ENCRYPTION_KEYS. `openssl rand -hex 32` makes one.",
        )?;
        let keyring = keys.expose().parse().context("encryption_keys")?;
        let audit_names_kept =
            (self.audit_names_days > 0).then(|| Duration::from_hours(24 * self.audit_names_days));
        Ok(StoreSettings {
            max_connections: self.database_connections,
            keyring,
            audit_names_kept,
            ..StoreSettings::default()
        })
    }

    pub(super) fn guard(&self) -> anyhow::Result<Guard> {
        self.allowed_internal_addresses.parse().context("allowed_internal_addresses")
    }

    pub fn outside(&self) -> anyhow::Result<Outside> {
        let smtp = self
            .mail
            .as_ref()
            .map(|mail| Smtp::new(mail.url.expose(), &mail.from))
            .transpose()
            .map_err(anyhow::Error::msg)?;
        let mailer = smtp.map(|smtp| Arc::new(smtp) as Arc<dyn Mailer>);
        Ok(Outside { mailer, dns: Arc::new(SystemDns), oidc: Arc::new(OpenId(Egress::new(self.guard()?))) })
    }

    pub fn settings(
        &self,
        listening: SocketAddr,
        ssh_listening: Option<SocketAddr>,
    ) -> anyhow::Result<Settings> {
        let stated = self.ssh.as_ref().and_then(|ssh| host_and_port(ssh.address.as_ref()?));
        let iam = IamSettings {
            ssh_address: stated.or(ssh_listening.map(|address| (address.ip().to_string(), address.port()))),
            public_url: self.public_url(listening),
            operators_need_second_factor: true,
            session_idle: Duration::from_secs(self.sessions.idle_minutes * 60),
            session_lifetime: Duration::from_secs(self.sessions.lifetime_hours * 3600),
            support_hours: self.support_hours,
        };
        let fleet = FleetSettings {
            silence_after: Duration::from_secs(self.agents.silence_seconds),
            ..FleetSettings::default()
        };
        let compute = ComputeSettings {
            default_gpu_quota: self.default_gpu_quota,
            default_cpu_quota: self.default_cpu_quota,
            default_storage_quota_gib: self.default_storage_quota_gib,
            ports_url: self.ports.as_ref().and_then(Ports::url),
            kubernetes: self.kubernetes.as_ref().map(Kubernetes::settings).transpose()?,
            blocked_networks: self.instances.blocked_networks.0.clone(),
            helper_image: self.instances.helper_image.clone(),
            registries: Some(Arc::new(berth_cosign::Cosign::new(self.guard()?))),
            slurm_image: self.instances.slurm_image.clone(),
            start_deadline: Duration::from_secs(self.instances.start_deadline_seconds),
            removal_deadline: Duration::from_secs(self.instances.removal_deadline_seconds),
            maintenance_notice: Duration::from_hours(self.fleet.maintenance_notice_hours),
            capacity: self.capacity.settings(),
            findings: self.findings.settings(),
            remedies: RemedySettings {
                fence_after: Duration::from_secs(self.fleet.fence_after_seconds),
                deadline: Duration::from_secs(self.fleet.remedy_deadline_seconds),
                limit_nodes: self.fleet.remedy_limit_nodes,
                limit_percent: self.fleet.remedy_limit_percent,
            },
            ..ComputeSettings::default()
        };
        let processor = self.stripe.as_ref().map(Stripe::processor).transpose()?;
        Ok(Settings {
            currency: self.currency,
            rate_limits: self.rate_limits,
            advisories: self.advisories.settings(self.guard()?),
            iam,
            fleet,
            fabric: FabricSettings { ufm: Some(Arc::new(UfmClient::default())), ..FabricSettings::default() },
            compute,
            webhooks: WebhookSettings { guard: self.guard()?, ..WebhookSettings::default() },
            processor,
        })
    }
}
