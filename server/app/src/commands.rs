//! The command line.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use clap::{Args, Parser};

use crate::{
    config::{self, Config},
    dev, doctor, serve, upkeep, verify_audit,
};

/// The control plane of Berth, which turns GPU servers into a cloud.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Serve the console, the API and the agents, on your own Postgres and Kubernetes.
    Serve(ConfigFile),
    /// Run everything on this machine, with simulated GPU servers.
    Dev(dev::Options),
    /// Bring the database's schema up to date. `serve` does this too when it starts.
    Migrate(Database),
    /// Check the stored data's invariants. Exits with 1 on a breach, and 2 if it could not check.
    Doctor(Database),
    /// Check an exported audit log, offline. Exits with 1 if it was altered, and 2 if it cannot be read.
    VerifyAudit(verify_audit::Options),
    /// Encrypt every stored secret under the first of `encryption_keys`.
    RotateKeys(ConfigFile),
    /// Replace a key that Berth has made itself.
    ReplaceKey {
        key: upkeep::Key,
        #[command(flatten)]
        file: ConfigFile,
    },
    /// Print every setting with its default, in Markdown.
    Settings,
    /// Let a locked-out user back in: remove their second factors, and print a link to reset their password.
    Recover {
        email: berth_types::Email,
        #[command(flatten)]
        file: ConfigFile,
    },
}

#[derive(Args)]
struct ConfigFile {
    /// A TOML file. Variables that start with BERTH_SERVER_ override it.
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Args)]
struct Database {
    /// Used instead of the configuration's `database_url`.
    #[arg(long, value_name = "URL")]
    database_url: Option<String>,
    #[command(flatten)]
    file: ConfigFile,
}

impl Database {
    fn url(self) -> anyhow::Result<String> {
        match self.database_url {
            Some(url) => Ok(url),
            None => Ok(Config::load(self.file.config.as_deref())?.database_url),
        }
    }
}

#[tokio::main]
pub async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(file) => serve::run(file.config.as_deref(), None).await,
        Command::Dev(options) => dev::run(options).await,
        Command::VerifyAudit(options) => verify_audit::run(&options),
        Command::RotateKeys(file) => upkeep::rotate_keys(file.config.as_deref()).await,
        Command::ReplaceKey { key, file } => upkeep::replace_key(file.config.as_deref(), key).await,
        Command::Settings => config::reference::print(),
        Command::Recover { email, file } => upkeep::recover(file.config.as_deref(), &email).await,
        Command::Migrate(database) => migrate(database).await,
        Command::Doctor(database) => async { doctor::run(&database.url()?).await }.await,
    };
    berth_telemetry::finish();
    outcome.unwrap_or_else(|error| {
        eprintln!("berth-server: {error:#}");
        ExitCode::from(2)
    })
}

async fn migrate(database: Database) -> anyhow::Result<ExitCode> {
    berth_kernel::migrate(&database.url()?).await.context("could not migrate the database")?;
    println!("The schema is up to date.");
    Ok(ExitCode::SUCCESS)
}
