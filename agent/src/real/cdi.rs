//! NVIDIA's specification for the Container Device Interface. It names the driver's libraries by version and each
//! GPU and slice by UUID, so containers fail to start from one that is out of date.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use berth_agent_proto::v1::Inventory;

use super::RealHardware;
use crate::{Attempt, Device};

const DIRECTORIES: [&str; 2] = ["etc/cdi", "var/run/cdi"];
const RUNTIME_CONFIG: &str = "etc/nvidia-container-runtime/config.toml";
/// What `nvidia-ctk cdi generate` writes. The device plugin keeps its own, whose kind ends the same, up to date itself.
const KIND: &str = "nvidia.com/gpu";
const MAX_FILES: usize = 256;
const MAX_BYTES: u64 = 4 << 20;

struct Specification {
    path: PathBuf,
    kind: String,
    text: String,
}

/// The value of each `name` in YAML, JSON or TOML, outside comments.
fn values<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let parts =
        text.lines().flat_map(|line| line.split('#').next().unwrap_or_default().split([',', '{', '}']));
    let bare = |word: &'a str| word.trim().trim_matches(['"', '\'']);
    parts.filter_map(move |part| {
        let (key, value) = part.split_once([':', '='])?;
        (bare(key) == name).then(|| bare(value))
    })
}

fn read(path: &Path) -> Option<String> {
    let mut text = String::new();
    File::open(path).ok()?.take(MAX_BYTES).read_to_string(&mut text).ok().map(|_| text)
}

fn specifications(root: &Path) -> impl Iterator<Item = Specification> {
    let files = DIRECTORIES.into_iter().flat_map(|directory| fs::read_dir(root.join(directory))).flatten();
    let paths = files.flatten().map(|file| file.path()).take(MAX_FILES);
    paths.filter(|path| path.extension().is_some_and(|end| end == "yaml" || end == "json")).filter_map(
        |path| {
            let text = read(&path)?;
            let kind = values(&text, "kind").find(|kind| kind.ends_with(KIND))?.to_owned();
            Some(Specification { path, kind, text })
        },
    )
}

/// Whether there is a specification of NVIDIA's GPUs, and the runtime has not been set to a mode that ignores it.
pub(super) fn in_use(root: &Path) -> bool {
    let config = read(&root.join(RUNTIME_CONFIG)).unwrap_or_default();
    specifications(root).next().is_some()
        && !values(&config, "mode").any(|mode| mode == "legacy" || mode == "csv")
}

/// All that a specification depends on.
fn ingredients(inventory: &Inventory) -> Vec<String> {
    let devices = inventory.gpus.iter().flat_map(Device::all_of).map(Device::uuid);
    let versions = [inventory.driver_version(), inventory.container_toolkit_version()];
    versions.into_iter().chain(devices).map(str::to_owned).collect()
}

impl RealHardware {
    /// Generates each specification anew if the node has changed. `false` if it has none.
    pub(super) async fn refresh_cdi(&self) -> Attempt<bool> {
        let mut generated_from = self.cdi.lock().await;
        let inventory = self.reports.inventory.borrow().clone();
        let Some(inventory) = inventory.filter(|inventory| inventory.driver_version.is_some()) else {
            return Ok(false);
        };
        let (now, mut any) = (ingredients(&inventory), false);
        let ours: Vec<_> = specifications(&self.settings.root).filter(|found| found.kind == KIND).collect();
        for Specification { path, text, .. } in ours {
            any = true;
            // An agent that has just started knows of no change, but can see one that a reboot has brought.
            let stale = match &*generated_from {
                Some(then) => *then != now,
                None => !text.contains(inventory.driver_version()),
            };
            if stale {
                let _turn = self.gpu_turn.lock().await;
                self.tools
                    .ask("nvidia-ctk", &["cdi", "generate", &format!("--output={}", path.display())])
                    .await?;
            }
        }
        *generated_from = Some(now);
        Ok(any)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_in_yaml_json_and_toml_but_not_in_a_comment() {
        for text in
            ["a: b\r\nkind: x/gpu\r\n", r#"{"a":"b","kind":"x/gpu"}"#, "#kind = \"y\"\n kind = 'x/gpu' # z"]
        {
            assert_eq!(values(text, "kind").collect::<Vec<_>>(), ["x/gpu"], "{text}");
        }
    }
}
