//! An orchestrator without Kubernetes: for service tests, for large fleets, and for platforms that
//! have no control plane. Everything happens within the call, and is forgotten when the process ends.

mod disks;
mod state;
mod tenants;

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use async_trait::async_trait;
use berth_compute::orchestrator::{
    AddOns, Change, CheckPlan, ClusterNode, Command, Disk, Division, Files, MigProgress, NOTHING_RUNS,
    Network, Orchestrator, OrchestratorError, Output, Tenants, Workload, WorkloadKey, WorkloadState,
};
use berth_types::{OrgId, ProjectId, Secret, Version, VolumeId};
use berth_wire::{
    clusters::{ClusterCheck, Finding},
    health::CheckResult,
};
use futures::{
    StreamExt,
    future::ready,
    stream::{self, BoxStream},
};
use parking_lot::Mutex;
use tokio_stream::wrappers::BroadcastStream;

use self::{disks::Provisioner, state::State};
use super::{NodeSpec, SimulatedCluster};

#[derive(Clone, Default)]
pub struct MemoryCluster(Arc<Mutex<State>>, Arc<Mutex<tenants::Spaces>>);

/// What tests read and bring about.
impl MemoryCluster {
    /// The workload as it was asked for, with its latest token.
    pub fn given(&self, key: WorkloadKey) -> Option<Workload> {
        self.0.lock().given(key)
    }

    pub fn network(&self, project: ProjectId) -> Option<Network> {
        self.0.lock().networks.get(&project).cloned()
    }

    pub fn disk(&self, id: VolumeId) -> Option<Disk> {
        self.0.lock().disks.get(id).cloned()
    }

    pub fn disks(&self) -> Vec<Disk> {
        self.0.lock().disks.all().cloned().collect()
    }

    /// As its kubelet would, when a job ends or a container crashes.
    pub fn report(&self, key: WorkloadKey, state: WorkloadState) {
        self.0.lock().set_state(key, state);
    }

    /// Disks are neither finished nor grown until [`Self::mend_storage`].
    pub fn stall_storage(&self) {
        self.0.lock().disks.provisioner = Provisioner::Stuck;
    }

    /// Making and growing disks is refused until [`Self::mend_storage`].
    pub fn fill_storage(&self) {
        self.0.lock().disks.provisioner = Provisioner::Refusing;
    }

    pub fn mend_storage(&self) {
        self.0.lock().disks.provisioner = Provisioner::Working;
    }

    /// From now on every command prints this: in the checks of clusters' members, or else in workloads.
    pub fn answer_commands(&self, in_check: bool, text: &str) {
        self.0.lock().printed.insert(in_check, text.to_owned());
    }

    pub fn set_findings(&self, findings: Vec<Finding>) {
        self.0.lock().findings = Some(findings);
    }
}

#[async_trait]
impl SimulatedCluster for MemoryCluster {
    fn orchestrator(&self) -> Arc<dyn Orchestrator> {
        Arc::new(self.clone())
    }

    async fn add_node(&self, node: &NodeSpec) -> Result<()> {
        self.0.lock().add_node(node);
        Ok(())
    }

    async fn set_online(&self, node: &str, online: bool) -> Result<()> {
        self.0.lock().set_online(node, online)
    }

    async fn drop_workload(&self, key: WorkloadKey) -> Result<()> {
        self.0.lock().remove(key, true);
        Ok(())
    }
}

#[async_trait]
impl Orchestrator for MemoryCluster {
    async fn start_workload(&self, workload: &Workload) -> Result<(), OrchestratorError> {
        self.0.lock().start(workload)
    }

    async fn workload(&self, key: WorkloadKey) -> Result<Option<WorkloadState>, OrchestratorError> {
        Ok(self.0.lock().workload(key))
    }

    async fn open_gate(&self, key: WorkloadKey, image: &str) -> Result<(), OrchestratorError> {
        self.0.lock().open_gate(key, image);
        Ok(())
    }

    async fn remove_workload(&self, key: WorkloadKey, fenced: bool) -> Result<(), OrchestratorError> {
        self.0.lock().remove(key, fenced);
        Ok(())
    }

    async fn workloads(&self) -> Result<Vec<(WorkloadKey, WorkloadState)>, OrchestratorError> {
        Ok(self.0.lock().workloads())
    }

    async fn renew_token(&self, key: WorkloadKey, token: &Secret) -> Result<(), OrchestratorError> {
        self.0.lock().renew_token(key, token);
        Ok(())
    }

    async fn brief(&self, key: WorkloadKey, files: &Files) -> Result<(), OrchestratorError> {
        self.0.lock().brief(key, files);
        Ok(())
    }

    async fn set_network(
        &self,
        _: OrgId,
        project: ProjectId,
        network: &Network,
    ) -> Result<(), OrchestratorError> {
        self.0.lock().set_network(project, network);
        Ok(())
    }

    async fn make_disk(&self, disk: &Disk) -> Result<bool, OrchestratorError> {
        self.0.lock().make_disk(disk)
    }

    async fn grow_disk(&self, disk: &Disk) -> Result<(), OrchestratorError> {
        self.0.lock().disks.grow(disk)
    }

    async fn remove_disk(&self, disk: &Disk) -> Result<(), OrchestratorError> {
        self.0.lock().disks.remove(disk.id);
        Ok(())
    }

    async fn check(&self, _: &CheckPlan) -> Result<Vec<Finding>, OrchestratorError> {
        let skipped = |&check| Finding {
            check,
            result: CheckResult::Skipped,
            detail: "The cluster is simulated in memory, so nothing runs on it.".to_owned(),
        };
        Ok(self.0.lock().findings.clone().unwrap_or_else(|| ClusterCheck::ALL.iter().map(skipped).collect()))
    }

    async fn remove_project(&self, project: ProjectId) -> Result<(), OrchestratorError> {
        self.0.lock().remove_project(project);
        Ok(())
    }

    async fn dedicate_node(&self, node: &str, org: Option<OrgId>) -> Result<(), OrchestratorError> {
        self.0.lock().dedicate(node, org)
    }

    async fn divide_node(&self, node: &str, division: &Division) -> Result<(), OrchestratorError> {
        self.0.lock().configure_plugin(node, division.plugin_config.clone())
    }

    /// It has no GPU Operator.
    async fn mig_progress(&self, _: &str) -> Result<Option<MigProgress>, OrchestratorError> {
        Ok(None)
    }

    async fn select_driver(&self, _: &str, _: &Version) -> Result<(), OrchestratorError> {
        Err(OrchestratorError::Refused("The simulated cluster has no GPU Operator.".to_owned()))
    }

    async fn nodes(&self) -> Result<Vec<ClusterNode>, OrchestratorError> {
        Ok(self.0.lock().nodes())
    }

    async fn add_ons(&self, nodes: &[String]) -> Result<HashMap<String, AddOns>, OrchestratorError> {
        let state = self.0.lock();
        Ok(nodes.iter().map(|node| (node.clone(), state.add_ons(node))).collect())
    }

    async fn run(
        &self,
        _: WorkloadKey,
        command: Command,
    ) -> Result<BoxStream<'static, Output>, OrchestratorError> {
        let printed = self.0.lock().printed.get(&command.in_check).cloned();
        let printed = printed.ok_or_else(|| OrchestratorError::Refused(NOTHING_RUNS.to_owned()))?;
        Ok(stream::iter([Output::Stdout(printed.into()), Output::Exit(0)]).boxed())
    }

    async fn logs(&self, _: WorkloadKey, _: u32) -> Result<String, OrchestratorError> {
        Err(OrchestratorError::Refused(NOTHING_RUNS.to_owned()))
    }

    fn tenants(&self) -> &dyn Tenants {
        self
    }

    /// Like a watch, it begins with what exists.
    fn changes(&self) -> BoxStream<'static, Change> {
        let state = self.0.lock();
        let existing = state.workloads().into_iter().map(|(key, _)| Change::Workload(key));
        let later = BroadcastStream::new(state.subscribe()).filter_map(|change| ready(change.ok()));
        stream::iter(existing.chain([Change::Nodes])).chain(later).chain(stream::pending()).boxed()
    }
}
