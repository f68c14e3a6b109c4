//! Commands for an operator at the server's shell. They need its keys.

use std::{path::Path, process::ExitCode, sync::Arc};

use anyhow::Context;
use berth_compute::{Clusters, Services};
use berth_kernel::{Clock, Store, audit};
use berth_redfish::Redfish;
use berth_types::Email;

use crate::config::Config;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Key {
    /// The certificate authority of the agents and of tenants' kubeconfigs
    Authority,
    /// What signs audit logs and trust reports. Stop every server first
    Audit,
    /// What signs instances' identity tokens
    Issuer,
    /// The SSH gateway's host key
    Ssh,
}

async fn services(file: Option<&Path>) -> anyhow::Result<Services> {
    let config = Config::load(file)?;
    let connected = Store::connect(&config.database_url, Clock::real(), config.store_settings()?).await;
    let (store, verifier) = connected.context("could not open the database")?;
    let bmcs = Arc::new(Redfish::default());
    let services = Services::new(
        store,
        verifier,
        Clusters::new(),
        bmcs,
        config.outside()?,
        config.settings(config.listen, None)?,
    );
    // This fails unless the keys are the servers' own. A secret sealed under any other would be lost to them.
    services.audit.key().await?;
    Ok(services)
}

pub async fn rotate_keys(file: Option<&Path>) -> anyhow::Result<ExitCode> {
    let resealed = berth_kernel::reseal(&services(file).await?.store).await?;
    println!(
        "Moved {resealed} secrets to the first key. Once every server has that key first, the others can go."
    );
    Ok(ExitCode::SUCCESS)
}

pub async fn replace_key(file: Option<&Path>, key: Key) -> anyhow::Result<ExitCode> {
    let services = services(file).await?;
    match key {
        Key::Authority => {
            services.fleet.replace_authority().await?;
            println!("Restart every server. Each agent moves to the new authority when it next connects.");
        }
        Key::Audit => {
            let (key, broken) = audit::replace_key(&services.store).await?;
            println!("The logs are now signed with {key}. Tell tenants, who check their exports against it.");
            for log in broken {
                println!("The log of {log} was broken already, and has not been signed again.");
            }
        }
        Key::Issuer => {
            services.iam.replace_issuer_key().await?;
            println!("New tokens are signed with the new key. The old one is published for another hour.");
        }
        Key::Ssh => {
            let fingerprint = services.iam.replace_ssh_host_key().await?;
            println!(
                "Restart every server. Tenants' clients will then warn of the new host key, {fingerprint}."
            );
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn recover(file: Option<&Path>, email: &Email) -> anyhow::Result<ExitCode> {
    let link = services(file).await?.iam.recover(email).await?;
    println!(
        "Removed the second factors, sessions and tokens of {email}. Choose a new password within an hour at {link}"
    );
    Ok(ExitCode::SUCCESS)
}
