//! Simulated GPU servers: each is a real agent on simulated hardware, a simulated kubelet and a simulated BMC.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use async_trait::async_trait;
use berth_agent::{Identity, SimulatedHardware};
use berth_compute::Services;
use berth_fabric::Guid;
use berth_fleet::power::{BmcAccess, Bmcs, PowerReading};
use berth_kernel::Ctx;
use berth_wire::{catalog::GpuVendor, fleet::PowerState, power::Rating};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::{NodeSpec, SimulatedCluster, fabric::Host, world::request};

/// Followed by a node's name. Nothing is ever sent there.
const BMC_URL: &str = "https://simulated-bmc.invalid/";
const GPUS: i32 = 8;
const CPUS: i32 = 192;
const MEMORY_GIB: i32 = 2000;
const NODES_IN_A_RACK: u32 = 4;
/// Made up, and the same for every model.
const RATING: Rating = Rating { rated_watts: 10_200, idle_watts: 1900 };

/// The eight-GPU servers of one pool.
#[derive(Clone, Copy, Debug)]
pub struct Servers {
    pub pool: &'static str,
    /// One of the agent's simulated models.
    pub gpu_model: &'static str,
    pub gpu_vendor: GpuVendor,
    pub count: u32,
}

impl Servers {
    /// They count from 1.
    pub fn name(self, number: u32) -> String {
        format!("{}-{number:03}", self.pool)
    }
}

pub struct SimulatedFleet {
    cluster: Arc<dyn SimulatedCluster>,
    gateway: String,
    /// Holds each agent's key and certificate.
    dir: PathBuf,
    fittings: Fittings,
    servers: Mutex<BTreeMap<String, Server>>,
}

/// What the servers have, beyond their GPUs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fittings {
    /// Whether Berth is told of their BMCs.
    pub bmcs: bool,
    /// Whether Berth is told what they draw.
    pub ratings: bool,
    pub reboot_time: Duration,
}

struct Server {
    hardware: SimulatedHardware,
    powered: bool,
    /// Whether its agent and kubelet can reach anything. Its BMC has a network of its own.
    connected: bool,
    agent: Option<AbortOnDropHandle<()>>,
}

impl SimulatedFleet {
    pub fn new(
        cluster: Arc<dyn SimulatedCluster>,
        gateway: String,
        dir: PathBuf,
        fittings: Fittings,
    ) -> Arc<Self> {
        Arc::new(Self { cluster, gateway, dir, fittings, servers: Mutex::default() })
    }

    pub fn cluster(&self) -> &dyn SimulatedCluster {
        self.cluster.as_ref()
    }

    /// Starts the pool's `number`th server, and enrols it unless an earlier run has.
    pub(crate) async fn start(
        &self,
        services: &Services,
        operator: &Ctx,
        servers: Servers,
        number: u32,
    ) -> anyhow::Result<()> {
        let name = servers.name(number);
        let (node, rack) =
            (name.parse()?, format!("{}-r{:02}", servers.pool, number.div_ceil(NODES_IN_A_RACK)));
        let hardware = SimulatedHardware::new(format!("{}:{GPUS}", servers.gpu_model).parse()?, &name);
        hardware.reboot_takes(self.fittings.reboot_time);
        let is_new = self
            .enrol(services, operator, json!({ "node": name, "pool": servers.pool, "rack": rack }))
            .await?;
        hardware.remember_in(&self.dir.join(&name));
        if !is_new {
            // Simulated hardware remembers only its software.
            hardware.apply_layout(&services.compute.layout(operator, &node).await?.slices);
        }
        let (gpu_vendor, cpus, memory_gib) = (servers.gpu_vendor, CPUS, MEMORY_GIB);
        self.cluster
            .add_node(&NodeSpec {
                name: name.clone(),
                gpu_vendor,
                cpus,
                memory_gib,
                hardware: hardware.clone(),
            })
            .await?;
        self.add(&name, hardware)?;
        if is_new && self.fittings.bmcs {
            let bmc = json!({ "url": format!("{BMC_URL}{name}"), "username": "simulated", "password": "simulated" });
            services.fleet.set_bmc(operator, &node, request(bmc)?).await?;
        }
        if is_new && self.fittings.ratings {
            services.compute.rate_node(operator, &node, RATING).await?;
        }
        Ok(())
    }

    /// Answers whether the node is new. One from an earlier run keeps its identity.
    pub(crate) async fn enrol(
        &self,
        services: &Services,
        operator: &Ctx,
        enrolment: Value,
    ) -> anyhow::Result<bool> {
        let dir = self.dir.join(enrolment["node"].as_str().context("no node")?);
        if Identity::load(&dir)?.is_some() {
            return Ok(false);
        }
        let token = services.fleet.create_enrolment(operator, request(enrolment)?).await?.token;
        berth_agent::enrol(&self.gateway, token.context("no enrolment token")?.expose(), None, &dir).await?;
        Ok(true)
    }

    /// Starts the agent of an enrolled node.
    pub(crate) fn add(&self, node: &str, hardware: SimulatedHardware) -> anyhow::Result<()> {
        self.servers
            .lock()
            .insert(node.to_owned(), Server { hardware, powered: true, connected: true, agent: None });
        self.set_agent_running(node, true)
    }

    pub fn names(&self) -> Vec<String> {
        self.servers.lock().keys().cloned().collect()
    }

    /// In the order of their numbers, which may have more than three digits.
    pub(crate) fn hosts(&self) -> Vec<Host> {
        let mut hosts: Vec<_> =
            self.names().into_iter().map(|name| (name.clone(), self.port_guids(&name))).collect();
        hosts.sort_by_key(|(name, _)| {
            name.rsplit_once('-').map(|(pool, number)| (pool.to_owned(), number.parse::<u32>().ok()))
        });
        hosts
    }

    /// What the node's agent reports, or nothing if it is not simulated here.
    pub fn port_guids(&self, node: &str) -> Vec<Guid> {
        let ports = self.servers.lock().get(node).map(|server| server.hardware.inventory().ports);
        ports.into_iter().flatten().filter_map(|port| port.guid?.parse().ok()).collect()
    }

    /// `None` unless the node is simulated here and its agent is running.
    pub fn hardware(&self, node: &str) -> Option<SimulatedHardware> {
        self.servers
            .lock()
            .get(node)
            .filter(|server| server.agent.is_some())
            .map(|server| server.hardware.clone())
    }

    /// Cuts off or brings back the node's agent and its kubelet. Answers whether they now run.
    pub(crate) async fn set_online(&self, node: &str, online: bool) -> anyhow::Result<bool> {
        self.change(node, |server| server.connected = online).await
    }

    async fn change(&self, node: &str, change: impl FnOnce(&mut Server)) -> anyhow::Result<bool> {
        let up = {
            let mut servers = self.servers.lock();
            let server = servers.get_mut(node).context("not a simulated node")?;
            change(server);
            server.powered && server.connected
        };
        self.set_agent_running(node, up)?;
        self.cluster.set_online(node, up).await.map(|()| up)
    }

    pub fn set_agent_running(&self, node: &str, running: bool) -> anyhow::Result<()> {
        let mut servers = self.servers.lock();
        let server = servers.get_mut(node).context("not a simulated node")?;
        match server.agent {
            None if running => server.agent = Some(self.run(node, server.hardware.clone())),
            Some(_) if !running => server.agent = None,
            _ => {}
        }
        Ok(())
    }

    /// The agent, and the device plugin, which tells the kubelet of each new layout.
    fn run(&self, node: &str, hardware: SimulatedHardware) -> AbortOnDropHandle<()> {
        let (gateway, dir, cluster, node) =
            (self.gateway.clone(), self.dir.join(node), self.cluster.clone(), node.to_owned());
        let mut layouts = hardware.layouts();
        layouts.mark_unchanged();
        let plugin = async move {
            while layouts.changed().await.is_ok() {
                cluster.set_online(&node, true).await.ok();
            }
        };
        AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::select! {
                Err(error) = berth_agent::run(&gateway, &dir, &hardware) => tracing::warn!(%error, "a simulated agent has stopped"),
                () = plugin => {}
            }
        }))
    }
}

const NO_SUCH_BMC: &str = "The lab calls only its own simulated BMCs.";

#[async_trait]
impl Bmcs for SimulatedFleet {
    async fn read(&self, bmc: &BmcAccess) -> Result<PowerReading, String> {
        let servers = self.servers.lock();
        let server = bmc.url.strip_prefix(BMC_URL).and_then(|node| servers.get(node)).ok_or(NO_SUCH_BMC)?;
        let (state, watts) = match server.powered {
            true => (PowerState::On, RATING.idle_watts + 550 * server.hardware.pods().len() as i32),
            false => (PowerState::Off, 30),
        };
        Ok(PowerReading {
            state,
            watts: Some(watts),
            serials: vec![server.hardware.serial()],
            firmware: Some("simulated".to_owned()),
        })
    }

    async fn switch(&self, bmc: &BmcAccess, on: bool) -> Result<(), String> {
        let switch = |server: &mut Server| {
            if !std::mem::replace(&mut server.powered, on) && on {
                server.hardware.power_cycle();
            }
        };
        let node = bmc.url.strip_prefix(BMC_URL).ok_or(NO_SUCH_BMC)?;
        self.change(node, switch).await.map(drop).map_err(|error| error.to_string())
    }
}
