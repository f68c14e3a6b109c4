//! Telling people and scripts that `dev` is ready, and how to get in.

use std::{net::SocketAddr, sync::Arc};

use berth_console::{Demo, DemoProvider, DemoSignIn};
use berth_lab::{
    IdentityProvider, Mailbox, OPERATOR_EMAIL, PASSWORD, RealNode, demo::SIGN_INS, find_program,
};
use berth_types::Secret;
use serde_json::json;

use super::{data_dir::DataDir, infrastructure::Infrastructure};

fn sign_ins(dir: &DataDir) -> Vec<DemoSignIn> {
    let tenants = SIGN_INS.into_iter().filter(|_| dir.is_demo());
    let sign_ins = tenants.chain([("Operator", OPERATOR_EMAIL)]).map(|(label, email)| DemoSignIn {
        label: label.to_owned(),
        email: email.to_owned(),
        password: PASSWORD.to_owned(),
    });
    sign_ins.collect()
}

pub fn demo(dir: &DataDir, mailbox: &Mailbox, infrastructure: &Infrastructure) -> Demo {
    let mailbox = mailbox.clone();
    let provider = infrastructure.provider().map(|provider| DemoProvider {
        issuer: provider.issuer(),
        client_id: IdentityProvider::CLIENT_ID,
        client_secret: IdentityProvider::CLIENT_SECRET,
    });
    Demo {
        sign_ins: sign_ins(dir),
        mail: Arc::new(move || mailbox.all()),
        provider,
        real_region: RealNode::REGION,
    }
}

pub fn announce(
    dir: &DataDir,
    infrastructure: &Infrastructure,
    url: &str,
    ssh: SocketAddr,
    ports_url: &str,
    checkout_url: &str,
    operator_token: &Secret,
) -> anyhow::Result<()> {
    println!("\nBerth is ready at {url}\n\nSign in with the password {PASSWORD}:");
    for DemoSignIn { label, email, .. } in sign_ins(dir) {
        println!("  {email:<24}{label}");
    }
    println!("\n  API         {url}/v1/docs");
    println!("  SSH         ssh -p {} INSTANCE.PROJECT.ORG@{}", ssh.port(), ssh.ip());
    println!("  HTTP ports  {ports_url}");
    println!("  Mail        {url}/mailbox");
    println!("  Webhooks    sent only to this machine, such as to http://127.0.0.1:9000/");
    println!("  Cards       simulated, by a stand-in for Stripe");
    if let Some(provider) = infrastructure.provider() {
        println!("  Test IdP    {}", provider.issuer());
    }
    match infrastructure.kubeconfig() {
        Some(kubeconfig) => {
            let kubectl = find_program("kubectl").unwrap_or_else(|_| "kubectl".into());
            println!("  Kubernetes  {} --kubeconfig {} get pods -A", kubectl.display(), kubeconfig.display())
        }
        None => println!("  Kubernetes  not running: the in-memory orchestrator stands in for it"),
    }
    println!("  Data        {}", dir.path().display());
    let runs = match infrastructure.real_node() {
        Some(_) => format!("code runs only in the region {}. Order {}", RealNode::REGION, RealNode::OFFERING),
        None => "no code runs on them".to_owned(),
    };
    println!("\nThe GPU servers are simulated, and {runs}. Ctrl-C stops everything.");

    let mut ready = json!({ "url": url, "operator_token": operator_token, "database_url": infrastructure.database_url() });
    ready["ssh"] = json!({ "host": ssh.ip(), "port": ssh.port() });
    ready["ports_url"] = ports_url.into();
    ready["checkout_url"] = checkout_url.into();
    let pages = berth_console::route_list().into_iter().filter(|route| route.0 == axum::http::Method::GET);
    ready["pages"] = pages.map(|route| route.1).collect();
    if let Some(kubeconfig) = infrastructure.kubeconfig() {
        ready["kubeconfig"] = kubeconfig.to_string_lossy().into();
    }
    if let Some(provider) = infrastructure.provider() {
        ready["identity_provider"] = provider.issuer().into();
    }
    Ok(dir.publish_ready(&ready)?)
}
