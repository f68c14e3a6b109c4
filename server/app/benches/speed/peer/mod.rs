//! Berth beside kube-apiserver.

pub mod load;
pub mod start;
mod wrk;

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use berth_lab::{Client, ControlPlane, ScratchDir, eventually};
use serde_json::{Value, json};

use crate::spread::Spread;

const PODS: &str = "/api/v1/namespaces/peer/pods";

/// A control plane with the namespace `peer`, whose ResourceQuota is never reached.
struct Peer {
    url: String,
    admin: Client,
    plane: ControlPlane,
    dir: ScratchDir,
}

impl Peer {
    async fn start() -> Self {
        let dir = ScratchDir::new().unwrap();
        let plane = ControlPlane::start(dir.path()).await.unwrap();
        let config: Value = serde_json::from_slice(&fs::read(plane.kubeconfig()).unwrap()).unwrap();
        let text = |pointer| config.pointer(pointer).unwrap().as_str().unwrap();
        let certificate =
            BASE64_STANDARD.decode(text("/clusters/0/cluster/certificate-authority-data")).unwrap();
        let url = text("/clusters/0/cluster/server").to_owned();
        let admin = Client::trusting(&url, &certificate)
            .with_token(text("/users/0/user/token"))
            .with_header("content-type", "application/json");

        admin.post("/api/v1/namespaces", json!({ "metadata": { "name": "peer" } })).await.expect(201);
        let hard = json!({ "requests.nvidia.com/gpu": "1000000" });
        let quota = json!({ "metadata": { "name": "gpus" }, "spec": { "hard": hard } });
        admin.post("/api/v1/namespaces/peer/resourcequotas", quota).await.expect(201);
        let ready = || async {
            let quota = admin.get("/api/v1/namespaces/peer/resourcequotas/gpus").await;
            let account = admin.get("/api/v1/namespaces/peer/serviceaccounts/default").await;
            Ok((quota["status"]["used"].is_object() && account.status == 200).then_some(()))
        };
        eventually("the namespace", ready).await.unwrap();
        Self { url, admin, plane, dir }
    }
}

fn heading(what: &str, last: &str) {
    println!("\n{what:<28}{:>24}{:>24}{last:>22}", "Berth", "Kubernetes");
}

/// Each pair is Berth's figure and the peer's, from one round.
fn compare(what: &str, pairs: &[(f64, f64)], between: fn(f64, f64) -> f64) {
    let (ours, theirs) =
        (Spread::of(pairs.iter().map(|pair| pair.0)), Spread::of(pairs.iter().map(|pair| pair.1)));
    let between = Spread::of(pairs.iter().map(|&(ours, theirs)| between(ours, theirs)));
    println!("{what:<28}{ours:>24.0}{theirs:>24.0}{between:>22.2}");
}
