//! PyPI's `aiosmtpd`, keeping what it receives in a maildir.

use std::{fs, path::Path};

use anyhow::Result;
use nix::sys::signal::Signal;

use crate::{
    Home, find_program,
    process::{Launch, Process},
};

pub struct SmtpServer {
    _process: Process,
    home: Home,
}

impl SmtpServer {
    pub async fn start(directory: &Path, port: u16) -> Result<Self> {
        let (program, home) = (find_program("aiosmtpd")?, Home::claim(directory).await?);
        let flags =
            ["--nosetuid", "--listen", &format!("127.0.0.1:{port}"), "--class", "aiosmtpd.handlers.Mailbox"]
                .map(Into::into);
        let arguments = flags.into_iter().chain([home.join("mail").into()]).collect();
        let launch = Launch::new(&program, arguments, Signal::SIGTERM);
        let mut process = Process::spawn(&home, launch).await?;
        process.listening(port).await?;
        Ok(Self { _process: process, home })
    }

    /// Each whole message, with quoted-printable's line breaks and equals signs undone.
    pub fn messages(&self) -> Vec<String> {
        let files = self.home.join("mail/new").read_dir().into_iter().flatten().flatten();
        files
            .flat_map(|file| fs::read_to_string(file.path()))
            .map(|text| text.replace("=\n", "").replace("=3D", "="))
            .collect()
    }
}
