//! An orchestrator that misbehaves on request, in front of a sound one.

use std::sync::Arc;

use async_trait::async_trait;
use berth_compute::orchestrator::*;
use berth_lab::{World, WorldSettings};
use berth_types::{OrgId, ProjectId, Secret, Version};
use berth_wire::clusters::Finding;
use futures::{StreamExt, future::BoxFuture, stream::BoxStream};
use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnStart {
    /// The workload is made, and the caller is told that the call failed.
    LoseReply,
    /// The call fails, and the request stays in flight, for the test to deliver.
    Delay,
    Hang,
    Refuse,
}

#[derive(Default)]
pub struct Script {
    /// What happens to the next starts. Those after them go through.
    pub starts: Vec<OnStart>,
    pub delayed: Vec<Workload>,
    pub watch_is_dead: bool,
    pub unreachable: bool,
    pub reads_hang: bool,
    /// Every workload that was passed on.
    pub started: Vec<Workload>,
    /// Holds up the last step of releasing a dedicated node.
    pub nodes_stay_dedicated: bool,
    /// Happens after Berth has decided to launch, and before the cluster has the workload.
    pub before_start: Option<BoxFuture<'static, ()>>,
    /// What a GPU Operator says, if there is one.
    pub mig_progress: Option<MigProgress>,
    pub divisions: Vec<Division>,
    /// The nodes whose drivers the GPU Operator was asked for, and their versions.
    pub drivers: Vec<(String, String)>,
    /// So many of the next changes to disks are made, and the caller is told that they failed.
    pub disk_replies_to_lose: u32,
    /// The words of each command that was run in a workload.
    pub commands: Vec<Vec<String>>,
    /// What every workload has printed.
    pub logs: Option<Result<String, OrchestratorError>>,
}

pub struct Unreliable {
    inner: Arc<dyn Orchestrator>,
    pub script: Arc<Mutex<Script>>,
}

impl Unreliable {
    pub async fn world(mut settings: WorldSettings) -> (World, Arc<Mutex<Script>>) {
        let script = Arc::<Mutex<Script>>::default();
        settings.services.compute.relist_period = std::time::Duration::from_millis(500);
        settings.orchestrator =
            Some(Arc::new(Self { inner: settings.cluster.orchestrator(), script: script.clone() }));
        (World::with(settings).await.unwrap(), script)
    }

    fn disk_reply<T>(&self, reply: Result<T, OrchestratorError>) -> Result<T, OrchestratorError> {
        let left = &mut self.script.lock().disk_replies_to_lose;
        let Some(fewer) = left.checked_sub(1) else { return reply };
        *left = fewer;
        Err(timed_out())
    }

    fn reach(&self) -> Result<&dyn Orchestrator, OrchestratorError> {
        if self.script.lock().unreachable { Err(timed_out()) } else { Ok(self.inner.as_ref()) }
    }
}

fn timed_out() -> OrchestratorError {
    OrchestratorError::Unavailable("timed out".to_owned())
}

#[async_trait]
impl Orchestrator for Unreliable {
    async fn start_workload(&self, workload: &Workload) -> Result<(), OrchestratorError> {
        let meanwhile = self.script.lock().before_start.take();
        if let Some(meanwhile) = meanwhile {
            meanwhile.await;
        }
        let next = self.script.lock().starts.pop();
        match next {
            None => {
                self.script.lock().started.push(workload.clone());
                self.reach()?.start_workload(workload).await
            }
            Some(OnStart::LoseReply) => self.inner.start_workload(workload).await.and(Err(timed_out())),
            Some(OnStart::Delay) => {
                let mut script = self.script.lock();
                script.delayed.push(workload.clone());
                script.starts.push(OnStart::Delay);
                Err(timed_out())
            }
            Some(OnStart::Hang) => std::future::pending().await,
            Some(OnStart::Refuse) => Err(OrchestratorError::Refused("a policy\0forbids it".to_owned())),
        }
    }

    async fn workload(&self, key: WorkloadKey) -> Result<Option<WorkloadState>, OrchestratorError> {
        if self.script.lock().reads_hang {
            return std::future::pending().await;
        }
        self.reach()?.workload(key).await
    }

    async fn open_gate(&self, key: WorkloadKey, image: &str) -> Result<(), OrchestratorError> {
        self.reach()?.open_gate(key, image).await
    }

    async fn remove_workload(&self, key: WorkloadKey, fenced: bool) -> Result<(), OrchestratorError> {
        self.reach()?.remove_workload(key, fenced).await
    }

    async fn divide_node(&self, node: &str, division: &Division) -> Result<(), OrchestratorError> {
        {
            let mut script = self.script.lock();
            script.divisions.push(division.clone());
            script.mig_progress = script.mig_progress.and(Some(MigProgress::Pending));
        }
        self.reach()?.divide_node(node, division).await
    }

    async fn mig_progress(&self, _: &str) -> Result<Option<MigProgress>, OrchestratorError> {
        Ok(self.script.lock().mig_progress)
    }

    async fn select_driver(&self, node: &str, version: &Version) -> Result<(), OrchestratorError> {
        self.script.lock().drivers.push((node.to_owned(), version.to_string()));
        Ok(())
    }

    async fn workloads(&self) -> Result<Vec<(WorkloadKey, WorkloadState)>, OrchestratorError> {
        self.reach()?.workloads().await
    }

    async fn add_ons(
        &self,
        nodes: &[String],
    ) -> Result<std::collections::HashMap<String, berth_fleet::AddOns>, OrchestratorError> {
        self.reach()?.add_ons(nodes).await
    }

    async fn renew_token(&self, key: WorkloadKey, token: &Secret) -> Result<(), OrchestratorError> {
        self.reach()?.renew_token(key, token).await
    }

    async fn brief(&self, key: WorkloadKey, files: &Files) -> Result<(), OrchestratorError> {
        self.reach()?.brief(key, files).await
    }

    async fn set_network(
        &self,
        org: OrgId,
        project: ProjectId,
        network: &Network,
    ) -> Result<(), OrchestratorError> {
        self.reach()?.set_network(org, project, network).await
    }

    async fn make_disk(&self, disk: &Disk) -> Result<bool, OrchestratorError> {
        self.disk_reply(self.reach()?.make_disk(disk).await)
    }

    async fn grow_disk(&self, disk: &Disk) -> Result<(), OrchestratorError> {
        self.disk_reply(self.reach()?.grow_disk(disk).await)
    }

    async fn remove_disk(&self, disk: &Disk) -> Result<(), OrchestratorError> {
        self.reach()?.remove_disk(disk).await
    }

    async fn check(&self, plan: &CheckPlan) -> Result<Vec<Finding>, OrchestratorError> {
        self.reach()?.check(plan).await
    }

    async fn remove_project(&self, project: ProjectId) -> Result<(), OrchestratorError> {
        self.reach()?.remove_project(project).await
    }

    async fn dedicate_node(&self, node: &str, org: Option<OrgId>) -> Result<(), OrchestratorError> {
        if org.is_none() && self.script.lock().nodes_stay_dedicated {
            return Err(timed_out());
        }
        self.reach()?.dedicate_node(node, org).await
    }

    async fn nodes(&self) -> Result<Vec<ClusterNode>, OrchestratorError> {
        self.reach()?.nodes().await
    }

    async fn run(
        &self,
        key: WorkloadKey,
        command: Command,
    ) -> Result<BoxStream<'static, Output>, OrchestratorError> {
        self.script.lock().commands.push(command.words.clone());
        self.reach()?.run(key, command).await
    }

    async fn logs(&self, key: WorkloadKey, lines: u32) -> Result<String, OrchestratorError> {
        let scripted = self.script.lock().logs.clone();
        match scripted {
            Some(logs) => logs,
            None => self.reach()?.logs(key, lines).await,
        }
    }

    fn tenants(&self) -> &dyn Tenants {
        self.inner.tenants()
    }

    fn changes(&self) -> BoxStream<'static, Change> {
        let script = self.script.clone();
        self.inner.changes().filter(move |_| std::future::ready(!script.lock().watch_is_dead)).boxed()
    }
}
