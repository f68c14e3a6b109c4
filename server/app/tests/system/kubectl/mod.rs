//! Tenants' Kubernetes clusters, through `kubectl` and the real API server.

mod add_ons;
mod drift;
mod guards;
mod real_node;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use berth_lab::{Client, ScratchDir, find_program, within};
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, process::Command};

use crate::{process::Dev, worker::until};

const PATIENCE: Duration = Duration::from_secs(120);

fn cluster_of(org: &str) -> String {
    format!("/v1/orgs/{org}/projects/default/clusters/train")
}

/// Orders `train`, and answers its id once it runs.
async fn order(api: &Client, org: &str, offering: &str) -> String {
    let order = json!({ "name": "train", "kind": "kubernetes", "offering": offering, "nodes": 1 });
    let id = api
        .post(&format!("/v1/orgs/{org}/projects/default/clusters"), order)
        .await
        .expect(201)
        .text("id")
        .to_owned();
    until(api, &cluster_of(org), |cluster| cluster["state"] == "running").await;
    id
}

/// A member of `acme` with a key of its own, and the path of that key.
async fn robot(dev: &Dev, owner: &Client, role: &str) -> (Client, String) {
    let accounts = "/v1/orgs/acme/service-accounts";
    owner.post(accounts, json!({ "name": role, "role": role })).await.expect(201);
    let key = owner.post(&format!("{accounts}/{role}/keys"), json!({ "name": "key" })).await.expect(201);
    (dev.stranger.with_token(key.text("token")), format!("{accounts}/{role}/keys/{}", key.text("id")))
}

fn job(name: &str, container: Value) -> Value {
    let pod = json!({ "restartPolicy": "Never", "containers": [container] });
    json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": name }, "spec": { "template": { "spec": pod } } })
}

fn claim(name: &str, class: &str, size: &str) -> Value {
    let spec = json!({ "storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": size } } });
    json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": { "name": name }, "spec": spec })
}

struct Kubectl {
    kubeconfig: PathBuf,
    cache: PathBuf,
}

impl Kubectl {
    fn with(dir: &ScratchDir, kubeconfig: &Path) -> Self {
        Self { kubeconfig: kubeconfig.to_owned(), cache: dir.path().join("cache") }
    }

    fn of_operator(dir: &ScratchDir, dev: &Dev) -> Self {
        Self::with(dir, Path::new(dev.ready["kubeconfig"].as_str().unwrap()))
    }

    /// With the kubeconfig exactly as it is fetched.
    async fn fetched(dir: &ScratchDir, api: &Client, org: &str) -> Self {
        let file = dir.path().join(berth_types::RequestId::generate().to_string());
        fs::write(
            &file,
            api.get(&format!("{}/kubeconfig", cluster_of(org))).await.expect(200).body.as_str().unwrap(),
        )
        .unwrap();
        Self::with(dir, &file)
    }

    fn command(&self, words: &str) -> Command {
        let mut kubectl = Command::new(find_program("kubectl").unwrap());
        kubectl.args(words.split(' ')).env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", &self.cache);
        kubectl.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        kubectl
    }

    /// What it prints, or what it complains of.
    async fn feed(&self, words: &str, input: impl ToString) -> Result<String, String> {
        let mut child = self.command(words).spawn().unwrap();
        // It may be refused before it reads.
        child.stdin.take().unwrap().write_all(input.to_string().as_bytes()).await.ok();
        let (output, text) = (child.wait_with_output().await.unwrap(), |bytes: &[u8]| {
            String::from_utf8_lossy(bytes).trim().to_owned()
        });
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    async fn run(&self, words: &str) -> String {
        self.feed(words, "").await.unwrap_or_else(|complaint| panic!("kubectl {words}: {complaint}"))
    }

    async fn refuses(&self, words: &str, input: impl ToString, why: &str) {
        let outcome = self.feed(words, input.to_string()).await;
        assert!(
            outcome.as_ref().is_err_and(|complaint| complaint.contains(why)),
            "{words} {}: {outcome:?}",
            input.to_string()
        );
    }

    async fn until(&self, words: &str, wanted: impl Fn(&str) -> bool) -> String {
        let look = || async { Ok(self.feed(words, "").await.ok().filter(|printed| wanted(printed))) };
        match within(PATIENCE, words, look).await {
            Ok(printed) => printed,
            Err(error) => panic!(
                "{error} It prints {:?}\n{:?}",
                self.feed(words, "").await,
                self.feed("get events", "").await
            ),
        }
    }

    /// The name of its cluster's one node.
    async fn node(&self) -> String {
        self.until("get nodes -o jsonpath={.items[*].metadata.name}", |names| !names.is_empty()).await
    }
}
