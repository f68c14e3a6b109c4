//! Deleting several volumes, or several snapshots.

use berth_compute::VolumePath;
use berth_types::VolumeId;
use berth_wire::storage::{Volume, VolumeKind};

use crate::pages::{
    prelude::*,
    shared::several::{self, Question, Row, Stakes, Tally},
};

/// The kind that is ticked, with its noun, and its list's name and address.
fn kind(tenant: &Tenant) -> Result<(VolumeKind, &'static str, (&'static str, String))> {
    let project = tenant.project_paths()?;
    Ok(match tenant.form.given("action") {
        Some("snapshots") => (VolumeKind::Snapshot, "snapshot", ("Snapshots", project.snapshots())),
        _ => (VolumeKind::Volume, "volume", ("Volumes", project.volumes())),
    })
}

async fn ticked(tenant: &Tenant) -> Result<Vec<(VolumePath, Volume)>> {
    tenant.require(Permission::InstanceManage)?;
    let (kind, mut found) = (kind(tenant)?.0, Vec::new());
    for id in several::ids::<VolumeId>(tenant)? {
        let path =
            VolumePath { org: tenant.org.clone(), project: tenant.project_ref()?, kind, volume: id.into() };
        let volume = several::still_there(tenant.services.compute.volume(&tenant.ctx, &path).await)?;
        found.extend(volume.map(|volume| (path, volume)));
    }
    Ok(found)
}

pub async fn show(tenant: Tenant) -> Reply {
    let (volumes, (kind, noun, list)) = (ticked(&tenant).await?, kind(&tenant)?);
    let effect = match kind {
        VolumeKind::Volume => {
            "All the data in them is lost for good. Charging for them ends at once. Their snapshots stay, and are still charged."
        }
        VolumeKind::Snapshot => "All the data in them is lost for good. Charging for them ends at once.",
    };
    let row = |(_, one): &(_, Volume)| Row {
        id: one.id.to_string(),
        name: one.name.clone(),
        state: gib(one.size_gib).into_any(),
    };
    let question = Question { verb: "Delete", noun, list, effect, stakes: Stakes::Destruction };
    tenant.render(|| question.page(volumes.iter().map(row).collect(), || ().into_any())).await
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    let (volumes, (_, noun, (_, list))) = (ticked(&tenant).await?, kind(&tenant)?);
    let confirmed = several::confirm(&tenant, noun);
    let Some(()) = tenant.attempt(confirmed)? else { return show(tenant).await };
    let mut tally = Tally::default();
    for (path, volume) in &volumes {
        tally.add(
            &volume.name,
            tenant.services.compute.delete_volume(&tenant.writer_for(volume.id)?, path).await,
        )?;
    }
    tally.report(&tenant, &list, "Deleting", noun).await
}
