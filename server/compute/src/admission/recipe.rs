//! What a new instance is to run, checked and with its defaults filled in.

use berth_catalog::{images, offerings};
use berth_kernel::{Error, Result, Tx, check_range};
use berth_types::{ImageReference, ProjectId};
use berth_wire::{
    catalog::Offering,
    compute::{CreateInstance, Setup},
    storage::VolumeKind,
};
use uuid::Uuid;

use crate::{
    costs::{Labels, check_labels},
    secrets, volumes,
};

const MAX_VARIABLES: usize = 100;
/// At their largest they still fit in one of Kubernetes' Secrets.
const MAX_SECRETS: usize = 25;

pub(crate) struct Recipe {
    /// Its name in the catalog, or else the reference again.
    pub(crate) image: String,
    pub(crate) reference: ImageReference,
    pub(crate) command: Vec<String>,
    pub(crate) setup: Setup,
    pub(crate) root: bool,
    pub(crate) job: bool,
    pub(crate) volumes: Vec<Uuid>,
    pub(crate) labels: Labels,
}

impl Recipe {
    pub(crate) async fn of(
        tx: &mut Tx,
        project: ProjectId,
        request: &CreateInstance,
    ) -> Result<(Offering, Self)> {
        let offering =
            request.offering.as_ref().ok_or_else(|| Error::invalid("offering", "This field is required."))?;
        let offering = offerings::find(tx, offering).await.map_err(|error| error.in_field("offering"))?;
        check_range("idle_minutes", request.idle_minutes.unwrap_or(5), 5..=1440)?;
        let labels = request.labels.clone().unwrap_or_default();
        check_labels(&labels)?;
        let (setup, job) = (setup(tx, project, request).await?, request.job == Some(true));
        let given =
            request.command.as_deref().filter(|words| !words.is_empty()).map(images::words).transpose()?;

        let (image, reference, usual, root) = match &request.image {
            Some(own) if own.repository().starts_with("berth.invalid/") => {
                return Err(Error::invalid("image", "That registry is reserved. Choose another image."));
            }
            Some(own) if own.is_qualified() => (own.to_string(), own.clone(), Vec::new(), false),
            // A catalog image's command only keeps it alive.
            _ if job && given.is_none() && setup.startup_script.is_none() => {
                return Err(Error::invalid("command", "Give the job a command or a start-up script."));
            }
            named => {
                let name = named.as_ref().map_or(offering.default_image.as_str(), ImageReference::as_str);
                let name = name.parse().map_err(|_| {
                    Error::invalid("image", "Name an image in the catalog, or your own with its tag.")
                })?;
                let image = images::choose(tx, "image", &name, offering.gpu_vendor).await?;
                let reference = image.reference.parse().map_err(Error::internal)?;
                (image.name, reference, if job { Vec::new() } else { image.command }, image.root)
            }
        };

        let wanted = request.volumes.as_deref().unwrap_or_default();
        volumes::check_attachable_count(wanted.len())?;
        let mut volumes = Vec::new();
        for (place, volume) in wanted.iter().enumerate() {
            let found = volumes::find(tx, project, VolumeKind::Volume, volume).await;
            volumes.push(found.map_err(|error| error.in_field(&format!("volumes[{place}]")))?.id.uuid());
        }
        // They are locked in this order.
        volumes.sort();
        volumes.dedup();
        let (command, root) = (given.unwrap_or(usual), request.root.unwrap_or(root));
        Ok((offering, Self { image, reference, command, setup, root, job, volumes, labels }))
    }
}

async fn setup(tx: &mut Tx, project: ProjectId, request: &CreateInstance) -> Result<Setup> {
    let (env, secrets) =
        (request.env.clone().unwrap_or_default(), request.secrets.clone().unwrap_or_default());
    if env.len() > MAX_VARIABLES {
        return Err(Error::invalid("env", format!("Use at most {MAX_VARIABLES} variables.")));
    }
    if secrets.len() > MAX_SECRETS {
        return Err(Error::invalid("secrets", format!("Use at most {MAX_SECRETS} secrets.")));
    }
    if let Some(twice) = secrets.keys().find(|name| env.contains_key(name)) {
        return Err(Error::invalid("secrets", format!("{twice} is in env too. Set it only once.")));
    }
    let setup = Setup {
        env,
        secrets,
        startup_script: request.startup_script.clone(),
        token_audience: request.token_audience.clone(),
    };
    secrets::values(tx, project, &setup).await.map(|_| setup)
}
