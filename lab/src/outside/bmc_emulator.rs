//! PyPI's `sushy-tools`: a Redfish BMC with one fake server, which starts switched on. Like a real one,
//! it asks for a password and shows a self-signed certificate.

use std::{fs, net::Ipv4Addr, path::Path};

use anyhow::Result;
use berth_fleet::power::BmcAccess;
use berth_types::Secret;
use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    Home, find_program, free_port,
    process::{Launch, Process},
};

const USERNAME: &str = "berth";
const PASSWORD: &str = "lab-bmc-password";
/// By bcrypt at its lowest cost, since every request checks it.
const PASSWORD_HASH: &str = "$2b$04$I8Mes0fXkrCdUur3u/F6JeH.CbSCdB2GdLSPb2a7/aQ7/29uMThOe";

pub struct BmcEmulator {
    _process: Process,
    _home: Home,
    port: u16,
}

impl BmcEmulator {
    pub async fn start(directory: &Path) -> Result<Self> {
        let (program, home) = (find_program("sushy-emulator")?, Home::claim(directory).await?);
        let port = free_port()?;
        let own = rcgen::generate_simple_self_signed(["bmc.invalid".to_owned()])?;
        fs::write(home.join("certificate.pem"), own.cert.pem())?;
        fs::write(home.join("key.pem"), own.signing_key.serialize_pem())?;
        fs::write(home.join("users"), format!("{USERNAME}:{PASSWORD_HASH}\n"))?;
        let path = |name| json!(home.join(name).to_string_lossy());
        let server = json!({ "uuid": "0b6f1c1e-5d0a-4c57-9d55-3e1f6a7b8c90", "name": "gpu-01", "power_state": "On", "nics": [] });
        let settings = [
            ("LISTEN_IP", json!(Ipv4Addr::LOCALHOST)),
            ("LISTEN_PORT", json!(port)),
            ("SSL_CERT", path("certificate.pem")),
            ("SSL_KEY", path("key.pem")),
            ("AUTH_FILE", path("users")),
            ("STATE_DIR", path("state")),
            ("FAKE_SYSTEMS", json!([server])),
        ];
        // The file is Python, which reads these values as JSON does.
        let lines = settings.map(|(name, value)| format!("SUSHY_EMULATOR_{name} = {value}\n"));
        fs::write(home.join("settings.py"), lines.concat())?;

        let arguments = vec!["--fake".into(), "--config".into(), home.join("settings.py").into()];
        let launch = Launch::new(&program, arguments, Signal::SIGTERM);
        let mut process = Process::spawn(&home, launch).await?;
        process.listening(port).await?;
        Ok(Self { _process: process, _home: home, port })
    }

    /// What an operator has at first, which is no pin.
    pub fn access(&self) -> BmcAccess {
        BmcAccess {
            url: format!("https://127.0.0.1:{}", self.port),
            username: USERNAME.into(),
            password: Secret::new(PASSWORD),
            certificate_sha256: None,
        }
    }
}
