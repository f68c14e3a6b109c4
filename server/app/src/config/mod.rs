//! The settings of `serve`. The comment on each key is its line in `docs/configuration.md`.

mod advisories;
mod capacity;
mod findings;
mod kubernetes;
mod ports;
pub mod reference;
mod source;
mod stripe;
mod wiring;

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use berth_compute::{ComputeSettings, MAX_QUOTA};
use berth_fleet::FleetSettings;
use berth_iam::IamSettings;
use berth_kernel::{StoreSettings, check_range};
use berth_telemetry::LogFormat;
use berth_types::{Currency, Name, Secret};
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

pub use self::source::read_text;
use self::{kubernetes::Kubernetes, ports::Ports, stripe::Stripe};
use crate::tls::TlsFiles;

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Required. `postgres://…`; add `?sslmode=verify-full` for TLS.
    pub database_url: String,
    /// For each replica's work, from 4 to 1,000. It opens two more for its lease and signals.
    database_connections: u32,
    /// The console and the API.
    #[schema(value_type = String)]
    pub listen: SocketAddr,
    /// Used in links; by default it follows from `listen`. With `https`, cookies are `Secure`. Passkeys are tied to its host.
    public_url: Option<String>,
    /// Addresses and networks, separated by commas, whose `X-Forwarded-For` is believed.
    trusted_proxies: String,
    /// See [Calling out](operating.md#calling-out).
    allowed_internal_addresses: String,
    /// Required. See [Keys](keys.md).
    #[schema(value_type = String)]
    encryption_keys: Option<Secret>,
    /// For orgs and prices that name none: AUD, CAD, CHF, DKK, EUR, GBP, INR, JPY, KRW, NOK, SEK, SGD or USD.
    #[schema(value_type = String)]
    currency: Currency,
    /// Of an org that has been given none. Sign-up starts open, so keep it small.
    default_gpu_quota: i32,
    /// The same as `default_gpu_quota`, for the CPUs of instances without a GPU.
    default_cpu_quota: i32,
    /// The same, for volumes, snapshots and the home disks of stopped instances.
    default_storage_quota_gib: i32,
    /// See the [API's limits](api.md#limits).
    rate_limits: bool,
    /// After this long, [names and addresses are erased](data.md#what-is-kept) from audit events. 0 keeps them.
    audit_names_days: u64,
    /// The longest support grant.
    support_hours: i32,
    /// Or `json`. Logs go to standard error, and `RUST_LOG` sets their level.
    #[schema(value_type = String)]
    pub log_format: LogFormat,
    advisories: advisories::Advisories,
    pub tls: Option<TlsFiles>,
    pub metrics: Option<Metrics>,
    pub agents: Agents,
    pub ssh: Option<Ssh>,
    pub ports: Option<Ports>,
    pub kubernetes: Option<Kubernetes>,
    instances: Instances,
    fleet: Fleet,
    capacity: capacity::Capacity,
    findings: findings::Findings,
    sessions: Sessions,
    mail: Option<Mail>,
    stripe: Option<Stripe>,
    pub clusters: BTreeMap<Name, Cluster>,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Agents {
    /// The agents' gateway.
    #[schema(value_type = String)]
    pub listen: SocketAddr,
    /// `HOST:PORT`, as the console tells agents to dial it. By default it follows from `agents.listen`.
    address: Option<String>,
    /// Without a heartbeat, before a node is held from sale.
    silence_seconds: u64,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Metrics {
    /// Where [Prometheus](monitoring.md) reads `/metrics`, and probes `/healthz` and `/readyz`, with no credential. Keep it private.
    #[schema(value_type = String)]
    pub listen: SocketAddr,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Ssh {
    /// The SSH gateway. Its host key is the same on every replica, and published at `/v1/ssh-gateway`.
    #[schema(value_type = String)]
    pub listen: SocketAddr,
    /// `HOST:PORT`, as tenants are told to dial it. By default it follows from `ssh.listen`.
    address: Option<String>,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Instances {
    /// The [helper's image](install.md#images), where every node can pull it. SFTP, port forwarding, HTTP ports and the cluster
    /// check's probes need it.
    helper_image: Option<String>,
    /// What [Slurm clusters](slurm.md#the-image) run. Without it, their orders must name an image.
    #[schema(value_type = String)]
    slurm_image: Option<berth_types::ImageReference>,
    /// IPv4 and IPv6 networks, separated by commas, that instances must not reach. Private ranges are blocked already, so list
    /// the public addresses of nodes, BMCs and the management network. Running instances get a change when the server starts.
    #[schema(value_type = String)]
    blocked_networks: Networks,
    /// Before `provisioning` becomes `failed`.
    start_deadline_seconds: u64,
    /// Before `stopping` or `deleting` is over for the tenant.
    removal_deadline_seconds: u64,
}

/// Written with commas between them. Each is kept as Kubernetes wants it, with no host bits.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(try_from = "String")]
struct Networks(Vec<String>);

impl TryFrom<String> for Networks {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let network = |entry| match berth_types::network(entry) {
            Ok(network) if network.prefix_len() > 0 => Ok(network.trunc().to_string()),
            Ok(_) => Err(format!("{entry} is the whole internet. Name smaller networks.")),
            Err(error) => Err(format!("{entry} is not a network. {error}")),
        };
        entries(&text).map(network).collect::<Result<_, _>>().map(Self)
    }
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Fleet {
    /// For a lost node to come back, before it is [switched off](repairs.md#remedies).
    fence_after_seconds: u64,
    /// For a power-off, a reset, a reboot, a validation or a new layout.
    remedy_deadline_seconds: u64,
    /// The greater of this and `fleet.remedy_limit_percent` is [how many nodes](repairs.md#the-limit) Berth drains by itself.
    remedy_limit_nodes: i64,
    /// See `fleet.remedy_limit_nodes`.
    remedy_limit_percent: i64,
    /// The notice that keeps maintenance out of the SLA.
    maintenance_notice_hours: u64,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Sessions {
    /// Without use, before a browser is signed out.
    idle_minutes: u64,
    /// Before it is signed out in any case.
    lifetime_hours: u64,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Mail {
    /// `smtps://…` for TLS, `smtp://HOST:587?tls=required` for STARTTLS, or plain `smtp://…` for a relay on the same host.
    /// Without it nobody can sign up, be invited or reset a password.
    #[schema(value_type = String)]
    url: Secret,
    /// The sender, such as `Example Cloud <cloud@example.com>`.
    from: String,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    /// By default `KUBECONFIG`, `~/.kube/config`, or the pod's own account. At least one cluster is required, and every replica
    /// must have the same ones.
    #[schema(value_type = String)]
    pub kubeconfig: Option<PathBuf>,
    /// By default the current one.
    pub context: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        let ComputeSettings { default_gpu_quota, default_cpu_quota, default_storage_quota_gib, .. } =
            ComputeSettings::default();
        Self {
            database_url: String::new(),
            database_connections: StoreSettings::default().max_connections,
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            public_url: None,
            trusted_proxies: String::new(),
            allowed_internal_addresses: String::new(),
            encryption_keys: None,
            support_hours: IamSettings::default().support_hours,
            currency: Currency::Usd,
            default_gpu_quota,
            default_cpu_quota,
            default_storage_quota_gib,
            rate_limits: true,
            audit_names_days: 0,
            log_format: LogFormat::default(),
            advisories: advisories::Advisories::default(),
            tls: None,
            metrics: None,
            agents: Agents::default(),
            ssh: None,
            ports: None,
            kubernetes: None,
            instances: Instances::default(),
            fleet: Fleet::default(),
            capacity: capacity::Capacity::default(),
            findings: findings::Findings::default(),
            sessions: Sessions::default(),
            mail: None,
            stripe: None,
            clusters: BTreeMap::new(),
        }
    }
}

impl Default for Agents {
    fn default() -> Self {
        let silence_seconds = FleetSettings::default().silence_after.as_secs();
        Self { listen: (Ipv4Addr::LOCALHOST, 8443).into(), address: None, silence_seconds }
    }
}

impl Default for Instances {
    fn default() -> Self {
        let ComputeSettings { start_deadline, removal_deadline, .. } = ComputeSettings::default();
        Self {
            helper_image: None,
            slurm_image: None,
            blocked_networks: Networks::default(),
            start_deadline_seconds: start_deadline.as_secs(),
            removal_deadline_seconds: removal_deadline.as_secs(),
        }
    }
}

impl Default for Fleet {
    fn default() -> Self {
        let ComputeSettings { remedies, maintenance_notice, .. } = ComputeSettings::default();
        Self {
            fence_after_seconds: remedies.fence_after.as_secs(),
            remedy_deadline_seconds: remedies.deadline.as_secs(),
            remedy_limit_nodes: remedies.limit_nodes,
            remedy_limit_percent: remedies.limit_percent,
            maintenance_notice_hours: maintenance_notice.as_secs() / 3600,
        }
    }
}

impl Default for Sessions {
    fn default() -> Self {
        let IamSettings { session_idle, session_lifetime, .. } = IamSettings::default();
        Self { idle_minutes: session_idle.as_secs() / 60, lifetime_hours: session_lifetime.as_secs() / 3600 }
    }
}

impl Config {
    pub fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        let variables = std::env::vars_os()
            .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
        let mut config: Self = source::read(file, variables)?;
        config.check()?;
        // A relative path in the file means one beside the file.
        let beside = file.and_then(Path::parent).unwrap_or(Path::new(""));
        for kubeconfig in config.clusters.values_mut().filter_map(|cluster| cluster.kubeconfig.as_mut()) {
            *kubeconfig = beside.join(&kubeconfig);
        }
        config.advisories.folder = config.advisories.folder.map(|folder| beside.join(folder));
        config.tls = config
            .tls
            .map(|tls| TlsFiles { certificate: beside.join(tls.certificate), key: beside.join(tls.key) });
        Ok(config)
    }

    fn check(&self) -> anyhow::Result<()> {
        ensure!(
            !self.database_url.is_empty(),
            "database_url: Set it in the --config file, or as BERTH_SERVER_DATABASE_URL."
        );
        ensure!(
            ["postgres://", "postgresql://"].iter().any(|scheme| self.database_url.starts_with(scheme)),
            "database_url: Use the form postgres://USER:PASSWORD@HOST/DATABASE."
        );
        if let Some(url) = &self.public_url {
            origin(url).context(
                "public_url: Use a scheme and a host with no path, such as https://cloud.example.com.",
            )?;
        }
        if let Some(address) = &self.agents.address {
            host_and_port(address).context("agents.address: Use the form HOST:PORT.")?;
        }
        if let Some(address) = self.ssh.as_ref().and_then(|ssh| ssh.address.as_ref()) {
            host_and_port(address).context("ssh.address: Use the form HOST:PORT.")?;
        }
        ensure!(
            self.instances
                .helper_image
                .as_ref()
                .is_none_or(|image| !image.is_empty() && image.bytes().all(|byte| byte.is_ascii_graphic())),
            "instances.helper_image: Use an image's reference, such as registry.example.com/berth-helper:1."
        );
        if let Some(ports) = &self.ports {
            ports.check(&self.public_url(self.listen)).context("ports.url")?;
            ensure!(
                self.instances.helper_image.is_some(),
                "instances.helper_image: Set it, since ports are reached through the helper."
            );
        }
        self.kubernetes.as_ref().map(Kubernetes::settings).transpose()?;
        self.advisories.check()?;
        self.trusted_proxies()?;
        self.outside()?;
        self.stripe.as_ref().map(Stripe::processor).transpose()?;
        check_range("audit_names_days", self.audit_names_days, 0..=36_500)?;
        check_range("support_hours", self.support_hours, 1..=168)?;
        check_range("sessions.idle_minutes", self.sessions.idle_minutes, 5..=43_200)?;
        check_range("sessions.lifetime_hours", self.sessions.lifetime_hours, 1..=2160)?;
        const DAY: u64 = 86_400;
        check_range("database_connections", self.database_connections, 4..=1000)?;
        check_range("default_gpu_quota", self.default_gpu_quota, 0..=MAX_QUOTA)?;
        check_range("default_cpu_quota", self.default_cpu_quota, 0..=MAX_QUOTA)?;
        check_range("default_storage_quota_gib", self.default_storage_quota_gib, 0..=MAX_QUOTA)?;
        check_range("agents.silence_seconds", self.agents.silence_seconds, 3..=3600)?;
        check_range("instances.start_deadline_seconds", self.instances.start_deadline_seconds, 10..=DAY)?;
        check_range("instances.removal_deadline_seconds", self.instances.removal_deadline_seconds, 10..=DAY)?;
        check_range("fleet.fence_after_seconds", self.fleet.fence_after_seconds, 0..=DAY)?;
        check_range("fleet.remedy_deadline_seconds", self.fleet.remedy_deadline_seconds, 60..=DAY)?;
        check_range("fleet.remedy_limit_nodes", self.fleet.remedy_limit_nodes, 0..=10_000)?;
        check_range("fleet.remedy_limit_percent", self.fleet.remedy_limit_percent, 0..=100)?;
        check_range("fleet.maintenance_notice_hours", self.fleet.maintenance_notice_hours, 0..=2160)?;
        self.findings.check()?;
        Ok(self.capacity.check()?)
    }
}

/// `None` unless it is `http` or `https`, a host and perhaps a port, and no more.
fn origin(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    (url.as_str() == format!("{}/", url.origin().ascii_serialization())).then_some(url)
}

/// The entries of a setting that has commas between them.
fn entries(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

fn host_and_port(address: &str) -> Option<(String, u16)> {
    let (host, port) =
        address.rsplit_once(':').filter(|(host, _)| !host.is_empty() && !host.contains(['/', ' ']))?;
    Some((host.trim_matches(['[', ']']).to_owned(), port.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_text_where_its_setting_is() {
        let read = |variables: &[(&str, &str)]| {
            let variables =
                variables.iter().map(|&(key, value)| (format!("BERTH_SERVER_{key}"), value.to_owned()));
            source::read::<Config>(None, variables)
        };
        let config = read(&[
            ("CLUSTERS__EAST__CONTEXT", "007"),
            ("CLUSTERS__WEST__CONTEXT", "true"),
            ("SUPPORT_HOURS", "7"),
        ])
        .unwrap();
        let contexts = Vec::from_iter(config.clusters.values().map(|cluster| cluster.context.as_deref()));
        assert_eq!((contexts, config.support_hours), (vec![Some("007"), Some("true")], 7));
        let refusal = read(&[("SUPPORT_HOURS", "true")]).unwrap_err().to_string();
        assert!(refusal.starts_with("support_hours (from BERTH_SERVER_SUPPORT_HOURS)"), "{refusal}");
    }

    #[test]
    fn blocked_networks_of_either_family_lose_their_host_bits() {
        let networks = |text: &str| Networks::try_from(text.to_owned()).map(|networks| networks.0);
        assert_eq!(
            networks("192.0.2.7/24, 198.51.100.1,2001:DB8::1/32,").unwrap(),
            ["192.0.2.0/24", "198.51.100.1/32", "2001:db8::/32"]
        );
        for bad in ["192.0.2.0/33", "nodes.example.com", "0.0.0.0/0", "::/0"] {
            assert!(networks(bad).unwrap_err().starts_with(bad));
        }
    }
}
