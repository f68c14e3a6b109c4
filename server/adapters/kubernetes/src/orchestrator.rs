//! The calls to the API server behind each method of [`Orchestrator`].
//!
//! An object is read before it is written, to see whose it is. The write then names the version or
//! the uid that was read, so it cannot land on another object of the same name.

use std::{collections::HashMap, path::Path};

use async_trait::async_trait;
use berth_compute::orchestrator::{
    AddOns, Change, CheckPlan, ClusterNode, Command, Disk, Division, Files, MAX_LOG_BYTES, MigProgress,
    NOTHING_RUNS, Network, Orchestrator, OrchestratorError, Output, Tenants, Warden, Workload, WorkloadKey,
    WorkloadState, project_namespace,
};
use berth_types::{InstallationId, OrgId, ProjectId, Secret, Version};
use berth_wire::clusters::Finding;
use futures::{
    AsyncReadExt, StreamExt,
    stream::{self, BoxStream},
};
use k8s_openapi::api::core::v1::{Namespace, Node, Pod};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ListParams, LogParams, Patch, PatchParams, Preconditions},
    runtime::watcher,
};
use parking_lot::Mutex;
use serde_json::json;

use crate::{
    ConnectError, Timeouts, add_ons, check, dedication, division,
    error::{classify, lost_race, missing},
    exec, framed, labels,
    manifest::{
        Owner,
        pod::{CONTAINER, INSTALLER},
    },
    nodes,
    space::{Notes, Object, Space},
    status,
    warden::Seen,
    watch::differences,
};

const PAGE_SIZE: u32 = 500;
/// A kubelet answers 200 before it opens a log. If that fails, as when the container is being removed, the error is the body.
const KUBELET_EXCUSES: [&str; 3] = [
    "unable to retrieve container logs for ",
    "failed to try resolving symlinks in path ",
    "failed to open log file ",
];

/// One cluster, as one installation sees it.
pub struct Kubernetes {
    pub(crate) client: Client,
    pub(crate) installation: InstallationId,
    timeouts: Timeouts,
    pub(crate) notes: Notes,
    pub(crate) seen: Mutex<Seen>,
}

impl Kubernetes {
    /// The cluster need not be up. See [`crate::client`] for what `None` means.
    pub async fn connect(
        kubeconfig: Option<&Path>,
        context: Option<&str>,
        installation: InstallationId,
    ) -> Result<Self, ConnectError> {
        Ok(Self::new(crate::client(kubeconfig, context).await?, installation, Timeouts::default()))
    }

    pub fn new(client: Client, installation: InstallationId, timeouts: Timeouts) -> Self {
        Self { client, installation, timeouts, notes: Notes::default(), seen: Mutex::default() }
    }

    pub(crate) fn pods(&self, key: WorkloadKey) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &key.namespace())
    }

    pub(crate) fn space(&self, org: OrgId, project: ProjectId) -> Space {
        let owner = Owner { installation: self.installation, org, project };
        Space { client: self.client.clone(), owner, notes: self.notes.clone(), restoring: false }
    }

    pub(crate) fn all<K: Object<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.client.clone())
    }

    pub(crate) async fn in_time<T>(
        &self,
        call: impl Future<Output = Result<T, OrchestratorError>>,
    ) -> Result<T, OrchestratorError> {
        let limit = self.timeouts.call;
        let late = |_| OrchestratorError::Unavailable(format!("no answer within {limit:?}"));
        tokio::time::timeout(limit, call).await.map_err(late)?
    }

    async fn dedicate(&self, name: &str, org: Option<OrgId>) -> Result<(), OrchestratorError> {
        let nodes = self.all::<Node>();
        loop {
            let Some(node) = nodes.get_opt(name).await.map_err(classify)? else {
                let missing = format!("the cluster has no node {name}");
                return org.map_or(Ok(()), |_| Err(OrchestratorError::Unavailable(missing)));
            };
            let Some(patch) = dedication::patch(&node, self.installation, org)? else { return Ok(()) };
            let written = nodes.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await;
            if !written.as_ref().is_err_and(lost_race) {
                return written.map(drop).map_err(classify);
            }
        }
    }

    /// `None` also when the object of that name is someone else's.
    pub(crate) async fn get<K: Object>(
        &self,
        api: &Api<K>,
        name: &str,
    ) -> Result<Option<K>, OrchestratorError> {
        let found = api.get_opt(name).await.map_err(classify)?;
        Ok(found.filter(|object| labels::belongs_to(self.installation, object)))
    }

    async fn open(&self, key: WorkloadKey, image: &str) -> Result<(), OrchestratorError> {
        let (pods, name) = (self.pods(key), key.pod());
        let Some(pod) = self.get(&pods, &name).await?.filter(status::is_gated) else { return Ok(()) };
        let patch = json!({ "metadata": { "uid": pod.uid() }, "spec": { "containers": [{ "name": CONTAINER, "image": image }] } });
        pods.patch(&name, &PatchParams::default(), &Patch::Strategic(patch)).await.map(drop).map_err(classify)
    }

    /// For a call that goes through the workload's kubelet, and is told whether the pod has the helper.
    async fn reach<T, F: Future<Output = kube::Result<T>>>(
        &self,
        key: WorkloadKey,
        call: impl FnOnce(bool) -> F,
    ) -> Result<T, OrchestratorError> {
        let gone = || OrchestratorError::Refused("Its workload is gone.".to_owned());
        let spec = self.get(&self.pods(key), &key.pod()).await?.and_then(|pod| pod.spec).ok_or_else(gone)?;
        let node =
            self.all::<Node>().get_metadata(&spec.node_name.ok_or_else(gone)?).await.map_err(classify)?;
        if node.labels().contains_key(labels::SIMULATED) {
            return Err(OrchestratorError::Refused(NOTHING_RUNS.to_owned()));
        }
        let has_helper = spec.init_containers.iter().flatten().any(|container| container.name == INSTALLER);
        call(has_helper).await.map_err(|error| OrchestratorError::Unavailable(error.to_string()))
    }

    async fn exec(
        &self,
        key: WorkloadKey,
        command: Command,
        has_helper: bool,
    ) -> kube::Result<BoxStream<'static, Output>> {
        let (pods, pod) = (self.pods(key), key.pod());
        if has_helper && !command.terminal && !command.in_check {
            exec::run(&self.client, &pods, &pod, framed::command(command)).await.map(framed::outputs)
        } else {
            exec::run(&self.client, &pods, &pod, command).await
        }
    }

    /// The API's own limit would keep the start, and it is the end that matters.
    async fn tail(&self, key: WorkloadKey, lines: u32) -> kube::Result<String> {
        let params = LogParams {
            container: Some(CONTAINER.to_owned()),
            tail_lines: Some(lines.into()),
            ..LogParams::default()
        };
        let (mut log, mut kept) =
            (Box::pin(self.pods(key).log_stream(&key.pod(), &params).await?), Vec::new());
        while (&mut log)
            .take(MAX_LOG_BYTES as u64)
            .read_to_end(&mut kept)
            .await
            .map_err(kube::Error::ReadEvents)?
            > 0
        {
            kept.drain(..kept.len().saturating_sub(MAX_LOG_BYTES));
        }
        Ok(String::from_utf8_lossy(&kept).into_owned())
    }

    async fn divide(&self, name: &str, wanted: &Division) -> Result<(), OrchestratorError> {
        for patch in division::patches(wanted) {
            self.all::<Node>()
                .patch(name, &PatchParams::default(), &Patch::Merge(patch))
                .await
                .map_err(classify)?;
        }
        Ok(())
    }

    /// With `force`, it does not wait for the object's node.
    pub(crate) async fn delete<K: Object>(
        &self,
        api: Api<K>,
        name: &str,
        force: bool,
    ) -> Result<(), OrchestratorError> {
        let found = self.get(&api, name).await?;
        let Some(object) = found.filter(|object| force || object.meta().deletion_timestamp.is_none()) else {
            return Ok(());
        };
        let same = Preconditions { uid: object.uid(), resource_version: None };
        let params = DeleteParams { grace_period_seconds: force.then_some(0), ..DeleteParams::default() };
        match api.delete(name, &params.preconditions(same)).await {
            Err(error) if missing(&error) => Ok(()),
            deleted => deleted.map(drop).map_err(classify),
        }
    }

    /// Keeps only a summary of each page, since whole objects are large.
    pub(crate) async fn list<K: Object<DynamicType = ()>, T>(
        &self,
        params: ListParams,
        summarise: fn(&K) -> Option<T>,
    ) -> Result<Vec<T>, OrchestratorError> {
        self.list_in(self.all(), params, summarise).await
    }

    pub(crate) async fn list_in<K: Object, T>(
        &self,
        api: Api<K>,
        params: ListParams,
        summarise: fn(&K) -> Option<T>,
    ) -> Result<Vec<T>, OrchestratorError> {
        let (mut params, mut summaries) = (params.limit(PAGE_SIZE), Vec::new());
        loop {
            let page = match self.in_time(async { Ok(api.list(&params).await) }).await? {
                // The cluster is older than this kind.
                Err(error) if missing(&error) => return Ok(summaries),
                page => page.map_err(classify)?,
            };
            summaries.extend(page.items.iter().filter_map(summarise));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(summaries);
            }
        }
    }
}

#[async_trait]
impl Orchestrator for Kubernetes {
    async fn start_workload(&self, workload: &Workload) -> Result<(), OrchestratorError> {
        self.in_time(self.start(workload)).await
    }

    async fn workload(&self, key: WorkloadKey) -> Result<Option<WorkloadState>, OrchestratorError> {
        let pod = self.in_time(self.get(&self.pods(key), &key.pod())).await?;
        Ok(pod.as_ref().map(status::workload_state))
    }

    async fn open_gate(&self, key: WorkloadKey, image: &str) -> Result<(), OrchestratorError> {
        self.in_time(self.open(key, image)).await
    }

    async fn remove_workload(&self, key: WorkloadKey, fenced: bool) -> Result<(), OrchestratorError> {
        self.in_time(self.remove(key, fenced)).await
    }

    async fn workloads(&self) -> Result<Vec<(WorkloadKey, WorkloadState)>, OrchestratorError> {
        self.list(ListParams::default().labels(&labels::selector(self.installation)), status::workload).await
    }

    async fn renew_token(&self, key: WorkloadKey, token: &Secret) -> Result<(), OrchestratorError> {
        self.in_time(self.renew(key, token)).await
    }

    async fn brief(&self, key: WorkloadKey, files: &Files) -> Result<(), OrchestratorError> {
        self.in_time(self.replace_files(key, files)).await
    }

    async fn set_network(
        &self,
        org: OrgId,
        project: ProjectId,
        network: &Network,
    ) -> Result<(), OrchestratorError> {
        let space = self.space(org, project);
        self.in_time(space.open()).await?;
        self.in_time(space.fence(network)).await
    }

    async fn make_disk(&self, disk: &Disk) -> Result<bool, OrchestratorError> {
        self.in_time(self.make(disk)).await
    }

    async fn grow_disk(&self, disk: &Disk) -> Result<(), OrchestratorError> {
        self.in_time(self.grow(disk)).await
    }

    async fn remove_disk(&self, disk: &Disk) -> Result<(), OrchestratorError> {
        self.in_time(self.discard(disk)).await
    }

    async fn check(&self, plan: &CheckPlan) -> Result<Vec<Finding>, OrchestratorError> {
        check::run(self, plan).await
    }

    async fn remove_project(&self, project: ProjectId) -> Result<(), OrchestratorError> {
        self.in_time(self.delete(self.all::<Namespace>(), &project_namespace(project), false)).await
    }

    async fn dedicate_node(&self, node: &str, org: Option<OrgId>) -> Result<(), OrchestratorError> {
        self.in_time(self.dedicate(node, org)).await
    }

    async fn divide_node(&self, node: &str, division: &Division) -> Result<(), OrchestratorError> {
        self.in_time(self.divide(node, division)).await
    }

    async fn mig_progress(&self, node: &str) -> Result<Option<MigProgress>, OrchestratorError> {
        let found = self.in_time(async { self.all::<Node>().get(node).await.map_err(classify) }).await?;
        Ok(division::progress(&found))
    }

    async fn select_driver(&self, node: &str, version: &Version) -> Result<(), OrchestratorError> {
        self.in_time(self.label_driver(node, version)).await
    }

    async fn nodes(&self) -> Result<Vec<ClusterNode>, OrchestratorError> {
        let (listed, claimable) = tokio::try_join!(
            self.list(ListParams::default(), |node| Some(nodes::cluster_node(node))),
            self.list(ListParams::default(), nodes::claimable_gpus),
        )?;
        Ok(nodes::with_claimable(listed, claimable))
    }

    async fn add_ons(&self, nodes: &[String]) -> Result<HashMap<String, AddOns>, OrchestratorError> {
        let others = ListParams::default().labels(&format!("!{}", labels::INSTALLATION));
        let present = others.fields(status::NOT_OVER);
        Ok(add_ons::by_node(nodes, self.list(present, add_ons::of_pod).await?))
    }

    async fn run(
        &self,
        key: WorkloadKey,
        command: Command,
    ) -> Result<BoxStream<'static, Output>, OrchestratorError> {
        self.in_time(self.reach(key, |has_helper| self.exec(key, command, has_helper))).await
    }

    async fn logs(&self, key: WorkloadKey, lines: u32) -> Result<String, OrchestratorError> {
        let text = self.in_time(self.reach(key, |_| self.tail(key, lines))).await?;
        match KUBELET_EXCUSES.iter().any(|excuse| text.starts_with(excuse)) && !text.contains('\n') {
            true => Err(OrchestratorError::Unavailable("its node could not read them".to_owned())),
            false => Ok(text),
        }
    }

    fn tenants(&self) -> &dyn Tenants {
        self
    }

    fn warden(&self) -> Option<&dyn Warden> {
        Some(self)
    }

    fn changes(&self) -> BoxStream<'static, Change> {
        let Timeouts { call, watch_seconds } = self.timeouts;
        let everything = watcher::Config::default().timeout(watch_seconds).page_size(PAGE_SIZE);
        let ours = everything.clone().labels(&labels::selector(self.installation));
        let workloads = differences(self.all(), ours, call, status::workload).map(Change::Workload);
        let nodes = differences(self.all(), everything, call, |node: &Node| {
            Some((node.name_any(), nodes::cluster_node(node)))
        });
        // One hint serves for all the nodes of a list.
        stream::select(workloads, nodes.ready_chunks(PAGE_SIZE as usize).map(|_| Change::Nodes)).boxed()
    }
}
