//! The in-memory cluster's nodes and workloads, and the parts of scheduler, quota and kubelet.
//! A change looks only at the workloads of one node.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use berth_compute::orchestrator::{
    AddOns, CHECKED, Change, ClusterNode, Disk, Files, NO_IMAGE, Network, OrchestratorError, Workload,
    WorkloadKey, WorkloadState,
};
use berth_types::{OrgId, ProjectId, Secret};
use berth_wire::clusters::Finding;
use tokio::sync::broadcast;

use super::disks::Disks;
use crate::cluster::{NodeSpec, SCRATCH_GIB, add_ons, pull_failure};

/// A listener that falls further behind misses changes.
const BACKLOG: usize = 16_384;
const UNSCHEDULABLE: &str = "Its node cannot take it yet.";

struct Node {
    spec: NodeSpec,
    online: bool,
    dedicated_to: Option<OrgId>,
    plugin_config: Option<String>,
}

struct Pod {
    workload: Workload,
    /// Whether its node has been given it, and so must confirm its removal.
    bound: bool,
    state: WorkloadState,
}

#[derive(Default)]
struct Project {
    pods: BTreeSet<WorkloadKey>,
    /// By vendor, as a ResourceQuota counts.
    gpus: HashMap<&'static str, i32>,
    closing: bool,
}

pub struct State {
    nodes: BTreeMap<String, Node>,
    pods: BTreeMap<WorkloadKey, Pod>,
    /// By the name of the node that they ask for, which need not exist.
    pinned: HashMap<String, BTreeSet<WorkloadKey>>,
    projects: HashMap<ProjectId, Project>,
    pub networks: HashMap<ProjectId, Network>,
    pub disks: Disks,
    /// What its check finds, if a test has said so.
    pub findings: Option<Vec<Finding>>,
    /// What commands print in a check and outside one, if a test has said so.
    pub printed: HashMap<bool, String>,
    changes: broadcast::Sender<Change>,
}

impl Default for State {
    fn default() -> Self {
        let (nodes, pods, pinned, projects, networks, disks, findings, printed) = Default::default();
        Self {
            nodes,
            pods,
            pinned,
            projects,
            networks,
            disks,
            findings,
            printed,
            changes: broadcast::Sender::new(BACKLOG),
        }
    }
}

impl State {
    pub fn subscribe(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }

    pub fn nodes(&self) -> Vec<ClusterNode> {
        let describe = |node: &Node| {
            let (gpus, slices) = node.spec.allocatable(node.plugin_config.as_deref());
            let (name, cpus, memory_gib) = (node.spec.name.clone(), node.spec.cpus, node.spec.memory_gib);
            ClusterNode {
                name,
                ready: node.online,
                cordoned: false,
                gpus,
                cpus,
                memory_gib,
                scratch_gib: SCRATCH_GIB,
                slices,
            }
        };
        self.nodes.values().map(describe).collect()
    }

    pub fn add_ons(&self, node: &str) -> AddOns {
        self.nodes.get(node).map(|node| add_ons::of(&node.spec)).unwrap_or_default()
    }

    pub fn workload(&self, key: WorkloadKey) -> Option<WorkloadState> {
        self.pods.get(&key).map(|pod| pod.state.clone())
    }

    pub fn workloads(&self) -> Vec<(WorkloadKey, WorkloadState)> {
        self.pods.iter().map(|(&key, pod)| (key, pod.state.clone())).collect()
    }

    pub fn given(&self, key: WorkloadKey) -> Option<Workload> {
        self.pods.get(&key).map(|pod| pod.workload.clone())
    }

    pub fn renew_token(&mut self, key: WorkloadKey, token: &Secret) {
        self.pods.entry(key).and_modify(|pod| pod.workload.contents.token = Some(token.clone()));
    }

    pub fn brief(&mut self, key: WorkloadKey, files: &Files) {
        let Some(pod) = self.pods.get_mut(&key) else { return };
        if let Some(member) = &mut pod.workload.contents.member {
            member.files = files.clone();
        }
        if pod.state == WorkloadState::Checking {
            let node = pod.workload.node.clone();
            self.set_state(key, WorkloadState::Starting { reason: None });
            self.settle(&node);
        }
    }

    pub fn set_network(&mut self, project: ProjectId, network: &Network) {
        if self.networks.get(&project).is_none_or(|present| present.version <= network.version) {
            self.networks.insert(project, network.clone());
        }
    }

    pub fn make_disk(&mut self, disk: &Disk) -> Result<bool, OrchestratorError> {
        let made = self.disks.make(disk)?;
        let pods = self.projects.get(&disk.project).into_iter().flat_map(|project| &project.pods);
        let nodes: BTreeSet<_> = pods.map(|key| self.pods[key].workload.node.clone()).collect();
        nodes.iter().for_each(|node| self.settle(node));
        Ok(made)
    }

    pub fn add_node(&mut self, spec: &NodeSpec) {
        let dedicated_to = self.nodes.get(&spec.name).and_then(|node| node.dedicated_to);
        self.nodes.insert(
            spec.name.clone(),
            Node { spec: spec.clone(), online: true, dedicated_to, plugin_config: None },
        );
        self.announce(Change::Nodes);
        self.settle(&spec.name);
    }

    pub fn set_online(&mut self, name: &str, online: bool) -> Result<()> {
        let node = self.nodes.get_mut(name).with_context(|| format!("there is no simulated node {name}"))?;
        node.online = online;
        self.announce(Change::Nodes);
        self.settle(name);
        Ok(())
    }

    pub fn configure_plugin(&mut self, name: &str, config: Option<String>) -> Result<(), OrchestratorError> {
        let missing = || OrchestratorError::Unavailable(format!("the cluster has no node {name}"));
        self.nodes.get_mut(name).ok_or_else(missing)?.plugin_config = config;
        self.announce(Change::Nodes);
        Ok(())
    }

    pub fn open_gate(&mut self, key: WorkloadKey, image: &str) {
        let Some(pod) = self.pods.get_mut(&key).filter(|pod| pod.state == WorkloadState::Gated) else {
            return;
        };
        (pod.workload.gated, pod.workload.image) = (false, image.to_owned());
        let node = pod.workload.node.clone();
        self.set_state(key, WorkloadState::Starting { reason: None });
        self.settle(&node);
    }

    pub fn dedicate(&mut self, name: &str, org: Option<OrgId>) -> Result<(), OrchestratorError> {
        let Some(node) = self.nodes.get_mut(name) else {
            let missing = format!("the cluster has no node {name}");
            return org.map_or(Ok(()), |_| Err(OrchestratorError::Unavailable(missing)));
        };
        node.dedicated_to = org;
        self.settle(name);
        Ok(())
    }

    pub fn start(&mut self, workload: &Workload) -> Result<(), OrchestratorError> {
        let key = workload.key;
        if self.pods.contains_key(&key) {
            return Ok(());
        }
        let project = self.projects.entry(key.project).or_default();
        if project.closing {
            return Err(OrchestratorError::Unavailable("the project's space is being removed".into()));
        }
        let used = project.gpus.entry(workload.gpu_vendor.as_str()).or_default();
        if *used + workload.gpus > workload.project_gpu_limit {
            return Err(OrchestratorError::Unavailable("exceeded quota: gpus".into()));
        }
        *used += workload.gpus;
        project.pods.insert(key);
        self.set_network(key.project, &workload.network);
        self.pinned.entry(workload.node.clone()).or_default().insert(key);
        let state = WorkloadState::Starting { reason: Some(UNSCHEDULABLE.into()) };
        self.pods.insert(key, Pod { workload: workload.clone(), bound: false, state });
        self.announce(Change::Workload(key));
        self.settle(&workload.node);
        Ok(())
    }

    pub fn remove(&mut self, key: WorkloadKey, force: bool) {
        let Some(pod) = self.pods.get(&key) else { return };
        let node = pod.workload.node.clone();
        if force || !pod.bound {
            self.forget(key);
        } else {
            self.set_state(key, WorkloadState::Terminating);
        }
        self.settle(&node);
    }

    pub fn remove_project(&mut self, id: ProjectId) {
        self.networks.remove(&id);
        self.disks.remove_project(id);
        let Some(project) = self.projects.get_mut(&id) else { return };
        project.closing = !project.pods.is_empty();
        for key in project.pods.clone() {
            self.remove(key, false);
        }
    }

    /// Does all that the scheduler and the node's kubelet would now do.
    fn settle(&mut self, name: &str) {
        let Some(online) = self.nodes.get(name).map(|node| node.online) else { return };
        let keys = |state: &Self, wanted: fn(&Pod) -> bool| -> Vec<_> {
            state.pinned_to(name).filter(|pod| wanted(pod)).map(|pod| pod.workload.key).collect()
        };
        if online {
            keys(self, |pod| pod.state == WorkloadState::Terminating)
                .into_iter()
                .for_each(|key| self.forget(key));
        }
        for key in keys(self, |pod| !pod.bound) {
            if self.fits(&self.pods[&key].workload, &self.nodes[name]) {
                self.pods.entry(key).and_modify(|pod| pod.bound = true);
                let gated = self.pods[&key].workload.gated;
                self.set_state(
                    key,
                    if gated { WorkloadState::Gated } else { WorkloadState::Starting { reason: None } },
                );
            }
        }
        if online {
            let waiting = |pod: &Pod| {
                pod.bound
                    && matches!(pod.state, WorkloadState::Gated | WorkloadState::Starting { reason: None })
            };
            keys(self, waiting).into_iter().for_each(|key| self.admit(key));
        }
    }

    fn admit(&mut self, key: WorkloadKey) {
        let workload = &self.pods[&key].workload;
        let (node, holder) = (&self.nodes[&workload.node].spec, key.holder());
        if !node.allocate(&holder, workload.slice.as_deref(), workload.gpus) || workload.gated {
            return;
        }
        let checked = workload.contents.member.as_ref().filter(|member| member.check_image.is_some());
        let state = match pull_failure(&workload.image) {
            _ if checked.is_some_and(|member| member.files[CHECKED].text.expose().is_empty()) => {
                WorkloadState::Checking
            }
            Some(_) => WorkloadState::Starting { reason: Some(NO_IMAGE.to_owned()) },
            None => {
                node.hardware.start(&holder, &workload.org.to_string());
                WorkloadState::Running
            }
        };
        self.set_state(key, state);
    }

    fn fits(&self, workload: &Workload, node: &Node) -> bool {
        let with_others = |amount: fn(&Workload) -> i32| {
            let bound = self.pinned_to(&workload.node).filter(|pod| pod.bound);
            amount(workload) + bound.map(|pod| amount(&pod.workload)).sum::<i32>()
        };
        let (whole, slices) = node.spec.allocatable(node.plugin_config.as_deref());
        let offered = workload.slice.as_ref().map_or(whole, |slice| slices.get(slice).copied().unwrap_or(0));
        let alike =
            self.pinned_to(&workload.node).filter(|pod| pod.bound && pod.workload.slice == workload.slice);
        let mut disks =
            workload.contents.mounts.iter().map(|mount| mount.volume).chain(workload.contents.home);
        node.dedicated_to == workload.dedicated.then_some(workload.org)
            && disks.all(|disk| self.disks.get(disk).is_some())
            && node.spec.gpu_vendor == workload.gpu_vendor
            && workload.gpus + alike.map(|pod| pod.workload.gpus).sum::<i32>() <= offered
            && with_others(|workload| workload.cpus) <= node.spec.cpus
            && with_others(|workload| workload.memory_gib) <= node.spec.memory_gib
    }

    fn pinned_to(&self, node: &str) -> impl Iterator<Item = &Pod> {
        self.pinned.get(node).into_iter().flatten().map(|key| &self.pods[key])
    }

    pub fn set_state(&mut self, key: WorkloadKey, state: WorkloadState) {
        if let Some(pod) = self.pods.get_mut(&key).filter(|pod| pod.state != state) {
            pod.state = state;
            self.announce(Change::Workload(key));
        }
    }

    fn forget(&mut self, key: WorkloadKey) {
        let Some(Pod { workload, .. }) = self.pods.remove(&key) else { return };
        if let Some(node) = self.nodes.get(&workload.node) {
            node.spec.hardware.release(&key.holder());
        }
        self.pinned.entry(workload.node).or_default().remove(&key);
        let project = self.projects.entry(key.project).or_default();
        *project.gpus.entry(workload.gpu_vendor.as_str()).or_default() -= workload.gpus;
        project.pods.remove(&key);
        if project.pods.is_empty() {
            self.projects.remove(&key.project);
        }
        self.announce(Change::Workload(key));
    }

    fn announce(&self, change: Change) {
        // It fails only when no one listens.
        let _ = self.changes.send(change);
    }
}
