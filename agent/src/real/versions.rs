//! The versions of the container stack and the BMC, which only their own tools tell.

use std::path::Path;

use super::{
    cdi, host, text,
    tools::{ToolError, Tools},
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Versions {
    pub(crate) container_toolkit: Option<String>,
    pub(crate) dcgm: Option<String>,
    pub(crate) runtime: Option<String>,
    pub(crate) kubelet: Option<String>,
    pub(crate) bmc: Option<String>,
    pub(crate) cdi: bool,
}

impl Versions {
    pub(crate) async fn read(tools: &Tools, root: &Path) -> Self {
        let bmc = async {
            let printed = tools.ask("ipmitool", &["mc", "info"]).await.ok()?;
            host::fields(&printed, "Firmware Revision").find_map(text::known)
        };
        // Without a version it would count as not installed, and so as safe.
        let dcgm = async {
            match tools.ask("dcgmi", &["--version"]).await {
                Err(ToolError::Missing(_)) => None,
                answer => {
                    Some(answer.ok().as_deref().and_then(version).unwrap_or_else(|| "unknown".to_owned()))
                }
            }
        };
        let (toolkit, dcgm, runtime, kubelet, bmc) = tokio::join!(
            first(tools, &["nvidia-ctk", "nvidia-container-cli"]),
            dcgm,
            first(tools, &["containerd", "crio"]),
            first(tools, &["kubelet", "k3s", "rke2"]),
            bmc,
        );
        Self {
            container_toolkit: toolkit.map(|(_, version)| version),
            dcgm,
            runtime: runtime.map(|(name, version)| format!("{name} {version}")),
            kubelet: kubelet.map(|(_, version)| version),
            bmc,
            cdi: cdi::in_use(root),
        }
    }
}

/// The first of these programs that tells its version, and the version.
async fn first(tools: &Tools, names: &[&'static str]) -> Option<(&'static str, String)> {
    for name in names {
        if let Some(version) = tools.ask(name, &["--version"]).await.ok().as_deref().and_then(version) {
            return Some((name, version));
        }
    }
    None
}

fn version(printed: &str) -> Option<String> {
    let mut words = printed.split_whitespace().map(|word| word.trim_start_matches('v'));
    words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.')).map(str::to_owned)
}
