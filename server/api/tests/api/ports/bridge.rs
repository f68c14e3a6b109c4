//! A cluster in which the helper's connections to port 8888 lead to a server of the test's own.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use berth_compute::orchestrator::*;
use berth_types::{OrgId, ProjectId, Secret};
use berth_wire::clusters::Finding;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio::{io::AsyncWriteExt, net::TcpStream};
use tokio_util::io::ReaderStream;

pub const LISTENING: u16 = 8888;
/// Every other is left to the simulated node.
pub const CLOSED: u16 = 8889;

pub struct Bridge {
    pub inner: Arc<dyn Orchestrator>,
    pub to: SocketAddr,
    pub dials: AtomicUsize,
}

impl Bridge {
    async fn connect(&self, mut input: BoxStream<'static, Input>) -> BoxStream<'static, Output> {
        self.dials.fetch_add(1, Ordering::SeqCst);
        let (from, mut to) = TcpStream::connect(self.to).await.unwrap().into_split();
        tokio::spawn(async move {
            while let Some(Input::Data(data)) = input.next().await
                && to.write_all(&data).await.is_ok()
            {}
        });
        let output = ReaderStream::new(from).map(|chunk| chunk.map_or(Output::Exit(1), Output::Stdout));
        output.chain(stream::iter([Output::Exit(0)])).boxed()
    }
}

macro_rules! bridge_and_pass_on {
    ($($name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {
        #[async_trait::async_trait]
        impl Orchestrator for Bridge {
            async fn run(&self, key: WorkloadKey, command: Command) -> Result<BoxStream<'static, Output>, OrchestratorError> {
                assert_eq!(command.words[..3], [HELPER, "tcp", "localhost"]);
                match command.words[3].parse().unwrap() {
                    LISTENING => Ok(self.connect(command.input).await),
                    CLOSED => Ok(stream::iter([Output::Stderr("Connection refused".into()), Output::Exit(1)]).boxed()),
                    _ => self.inner.run(key, command).await,
                }
            }

            fn tenants(&self) -> &dyn berth_compute::orchestrator::Tenants {
                self.inner.tenants()
            }

            fn changes(&self) -> BoxStream<'static, Change> {
                self.inner.changes()
            }

            $(async fn $name(&self, $($argument: $type),*) -> Result<$answer, OrchestratorError> {
                self.inner.$name($($argument),*).await
            })*
        }
    };
}

bridge_and_pass_on! {
    start_workload(workload: &Workload) -> ();
    workload(key: WorkloadKey) -> Option<WorkloadState>;
    open_gate(key: WorkloadKey, image: &str) -> ();
    remove_workload(key: WorkloadKey, fenced: bool) -> ();
    workloads() -> Vec<(WorkloadKey, WorkloadState)>;
    renew_token(key: WorkloadKey, token: &Secret) -> ();
    brief(key: WorkloadKey, files: &Files) -> ();
    set_network(org: OrgId, project: ProjectId, network: &Network) -> ();
    make_disk(disk: &Disk) -> bool;
    grow_disk(disk: &Disk) -> ();
    remove_disk(disk: &Disk) -> ();
    check(plan: &CheckPlan) -> Vec<Finding>;
    select_driver(node: &str, version: &berth_types::Version) -> ();
    remove_project(project: ProjectId) -> ();
    dedicate_node(node: &str, org: Option<OrgId>) -> ();
    divide_node(node: &str, division: &Division) -> ();
    mig_progress(node: &str) -> Option<MigProgress>;
    nodes() -> Vec<ClusterNode>;
    add_ons(nodes: &[String]) -> std::collections::HashMap<String, berth_compute::orchestrator::AddOns>;
    logs(key: WorkloadKey, lines: u32) -> String;
}
