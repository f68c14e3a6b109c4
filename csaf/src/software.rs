//! What is known of a node.

use std::collections::BTreeMap;

use berth_types::Component;
use serde::{Deserialize, Serialize};

/// NVIDIA gives each line of GPUs its own affected and fixed drivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gpus {
    /// What NVIDIA's bulletins call Tesla.
    DataCenter,
    Workstation,
    GeForce,
    Amd,
}

impl Gpus {
    pub const NVIDIA: [Self; 3] = [Self::DataCenter, Self::Workstation, Self::GeForce];

    /// From the name that the driver gives an NVIDIA GPU.
    pub fn of_nvidia_model(model: &str) -> Self {
        let model = model.to_lowercase();
        let has = |word| model.contains(word);
        if has("geforce") || has("titan") {
            Self::GeForce
        } else if (has("rtx") || has("quadro")) && !has("server") {
            Self::Workstation
        } else {
            Self::DataCenter
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Software {
    pub gpus: Gpus,
    /// Each part that is or may be installed, with its version if that is known.
    pub parts: BTreeMap<Component, Option<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found<'a> {
    Absent,
    Unknown,
    Version(&'a str),
}

impl Software {
    pub fn found(&self, component: Component) -> Found<'_> {
        match self.parts.get(&component) {
            None => Found::Absent,
            Some(None) => Found::Unknown,
            Some(Some(version)) => Found::Version(version),
        }
    }
}
