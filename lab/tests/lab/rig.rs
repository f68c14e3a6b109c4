//! A cluster with one node, one org and one project, all of the test's own.

use std::{ops::Deref, path::Path, sync::Arc, time::Duration};

use berth_agent::SimulatedHardware;
use berth_compute::orchestrator::{
    Change, ClusterNode, Disk, DiskKind, Orchestrator, Workload, WorkloadKey, WorkloadState,
};
use berth_lab::{ControlPlane, KubernetesCluster, MemoryCluster, NodeSpec, SimulatedCluster};
use berth_types::{InstallationId, InstanceId, NodeId, OrgId, ProjectId, VolumeId};
use berth_wire::catalog::GpuVendor;
use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource};

/// Generous, because it is reached only by a test that fails.
const PATIENCE: Duration = Duration::from_secs(90);

pub struct Rig {
    pub cluster: Box<dyn SimulatedCluster>,
    pub orchestrator: Arc<dyn Orchestrator>,
    pub node: String,
    pub hardware: SimulatedHardware,
    pub org: OrgId,
    pub project: ProjectId,
}

impl Rig {
    pub async fn in_memory() -> Self {
        Self::on(Box::new(MemoryCluster::default())).await
    }

    async fn on(cluster: Box<dyn SimulatedCluster>) -> Self {
        let node = NodeId::generate().to_string().replace('_', "-");
        let spec = node_spec(&node, GpuVendor::Nvidia);
        cluster.add_node(&spec).await.unwrap();
        Self {
            orchestrator: cluster.orchestrator(),
            cluster,
            node,
            hardware: spec.hardware,
            org: OrgId::generate(),
            project: ProjectId::generate(),
        }
    }

    pub fn workload(&self, gpus: i32) -> Workload {
        Workload {
            key: WorkloadKey { project: self.project, instance: InstanceId::generate(), run: 1 },
            org: self.org,
            node: self.node.clone(),
            dedicated: false,
            gated: false,
            image: "registry.example.com/ml/pytorch:2.9".into(),
            command: vec![],
            helper_image: None,
            runtime_class: None,
            gpu_vendor: GpuVendor::Nvidia,
            slice: None,
            gpus,
            cpus: 4,
            memory_gib: 32,
            project_gpu_limit: 16,
            device_class: None,
            project_has_root: false,
            network: Default::default(),
            contents: Default::default(),
        }
    }

    pub fn volume(&self, from_snapshot: Option<VolumeId>) -> Disk {
        let kind = DiskKind::Volume { class: "lab-simulated".into(), shared: false, from_snapshot };
        Disk { id: VolumeId::generate(), org: self.org, project: self.project, size_gib: 10, kind }
    }

    /// Makes the disk and waits until it can be used.
    pub async fn made(&self, disk: Disk) -> Disk {
        eventually("the disk", async || self.orchestrator.make_disk(&disk).await.unwrap().then_some(()))
            .await;
        disk
    }

    /// Starts the workload and waits until it runs.
    pub async fn run(&self, workload: &Workload) -> WorkloadKey {
        self.orchestrator.start_workload(workload).await.unwrap();
        self.reaches(workload.key, Some(WorkloadState::Running)).await;
        workload.key
    }

    /// Starts the workload, waits until something is in its way, and answers what.
    pub async fn held_up(&self, workload: &Workload) -> String {
        self.orchestrator.start_workload(workload).await.unwrap();
        eventually("a reason for not starting", async || match self.state(workload.key).await {
            Some(WorkloadState::Starting { reason }) => reason,
            other => panic!("it should not start, but is {other:?}"),
        })
        .await
    }

    pub async fn state(&self, key: WorkloadKey) -> Option<WorkloadState> {
        self.orchestrator.workload(key).await.unwrap()
    }

    pub async fn reaches(&self, key: WorkloadKey, state: Option<WorkloadState>) {
        eventually(&format!("{state:?}"), async || (self.state(key).await == state).then_some(())).await;
    }

    pub async fn cluster_node(&self) -> ClusterNode {
        self.orchestrator.nodes().await.unwrap().into_iter().find(|node| node.name == self.node).unwrap()
    }
}

/// A rig on the shared control plane, with an administrator's view of it.
pub struct KubernetesRig {
    pub rig: Rig,
    pub admin: Client,
    pub installation: InstallationId,
    pub kubeconfig: &'static Path,
}

impl KubernetesRig {
    pub async fn new() -> Option<Self> {
        let (kubeconfig, installation) =
            (ControlPlane::shared().await?.kubeconfig(), InstallationId::generate());
        let cluster = KubernetesCluster::connect(kubeconfig, installation).await.unwrap();
        let admin = berth_kubernetes::client(Some(kubeconfig), None).await.unwrap();
        Some(Self { rig: Rig::on(Box::new(cluster)).await, admin, installation, kubeconfig })
    }

    pub fn all<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.admin.clone())
    }

    pub fn in_project<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.admin.clone(), &berth_compute::orchestrator::project_namespace(self.project))
    }
}

impl Deref for KubernetesRig {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

pub fn node_spec(name: &str, gpu_vendor: GpuVendor) -> NodeSpec {
    let model = if gpu_vendor == GpuVendor::Amd { "mi300x:8" } else { "h100:8" };
    let hardware = SimulatedHardware::new(model.parse().unwrap(), name);
    NodeSpec { name: name.into(), gpu_vendor, cpus: 64, memory_gib: 512, hardware }
}

pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let waiting = async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Reads up to the wanted change.
pub async fn hear(changes: &mut BoxStream<'static, Change>, wanted: Change) {
    let heard = changes.any(|change| std::future::ready(change == wanted));
    assert_eq!(tokio::time::timeout(PATIENCE, heard).await, Ok(true), "no {wanted:?} was announced");
}
