//! A project's volumes, and their snapshots.

use berth_wire::storage::{Volume, VolumeKind};

use crate::pages::prelude::*;

async fn load(tenant: &Tenant, kind: VolumeKind) -> Result<berth_wire::Page<Volume>> {
    tenant.require(Permission::InstanceRead)?;
    tenant
        .services
        .compute
        .volumes(&tenant.ctx, &tenant.org, &tenant.project_ref()?, kind, &tenant.sortable_paging())
        .await
}

fn tabs(project: &paths::ProjectPaths) -> AnyView {
    let pages = vec![("Volumes", project.volumes()), ("Snapshots", project.snapshots())];
    view! { <Sections label="Storage" pages=pages /> }.into_any()
}

fn standing(volume: &Volume) -> AnyView {
    two_lines(state(volume.state), volume.state_reason.clone())
}

pub async fn show(tenant: Tenant) -> Reply {
    let (volumes, project) = (load(&tenant, VolumeKind::Volume).await?, tenant.project_paths()?);
    let lede = format!("Disks of the project {} that outlive its instances.", tenant.project()?.name);
    let page = || {
        let table = Sorted::page(&volumes).named(|one| &one.name).by("Name", |one| &one.name).by("State", |one| one.state).by("Size", |one| one.size_gib).by("Created", |one| one.created_at).table("Volumes").choosing(project.delete_volumes(), &[("volumes", "Delete")], |one| ticking(&tenant, one))
            .keyed(|volume| volume.id)
            .column("Name", |volume| two_lines(link(project.volume(&volume.name), &volume.name), volume.shared.then(|| "Shared".to_owned())))
            .column("State", standing)
            .wide()
            .column("Class", |volume| two_lines(volume.storage_class.clone(), Some(volume.region.clone())))
            .wide()
            .column("Attached to", |volume| or_dash(joined(&volume.instances)))
            .number("Size", |volume| gib(volume.size_gib))
            .wide()
            .number("Created", |volume| when(volume.created_at))
            .or(view! { <Empty icon=LuHardDrive title="No volumes" text="Create one for data sets and checkpoints, then attach it to an instance." /> });
        let unless = tenant.lacks(Permission::InstanceManage);
        Page::new("Volumes")
            .live()
            .lede(lede)
            .actions(view! { <LinkButton href=project.new_volume() label="New volume" icon=LuPlus look=Look::Primary unless=unless /> })
            .body((tabs(&project), table))
    };
    tenant.render(page).await
}

pub async fn snapshots(tenant: Tenant) -> Reply {
    let (snapshots, project) = (load(&tenant, VolumeKind::Snapshot).await?, tenant.project_paths()?);
    let unless = tenant.lacks(Permission::InstanceManage);
    let page = || {
        let table = Sorted::page(&snapshots).named(|one| &one.name).by("Name", |one| &one.name).by("Size", |one| one.size_gib).by("Taken", |one| one.created_at).table("Snapshots").choosing(project.delete_volumes(), &[("snapshots", "Delete")], |one| ticking(&tenant, one))
            .keyed(|snapshot| snapshot.id)
            .column("Name", |snapshot| two_lines(strong(&snapshot.name), snapshot.source.as_ref().map(|volume| format!("Of {volume}"))))
            .column("State", standing)
            .wide()
            .column("Class", |snapshot| snapshot.storage_class.clone())
            .wide()
            .number("Size", |snapshot| gib(snapshot.size_gib))
            .wide()
            .number("Taken", |snapshot| when(snapshot.created_at))
            .actions(|snapshot| {
                let restore = paths::with(&project.new_volume(), "snapshot", &snapshot.name);
                let delete = format!("{}/delete", project.snapshot(&snapshot.name));
                view! {
                    <LinkButton href=restore label="Restore" look=Look::Quiet unless=unless.clone() />
                    <LinkButton href=delete label="Delete" look=Look::Quiet unless=unless.clone() />
                }
            })
            .or(view! { <Empty icon=LuCamera title="No snapshots" text="Take one on a volume's page, if its storage class has them." /> });
        Page::new("Snapshots")
            .under("Volumes", project.volumes())
            .live()
            .lede("Each is charged, and counts against quota, at its volume's size. Restoring makes a new volume.")
            .body((tabs(&project), table))
    };
    tenant.render(page).await
}

fn ticking(tenant: &Tenant, volume: &Volume) -> Option<(String, String)> {
    tenant.lacks(Permission::InstanceManage).is_none().then(|| (volume.id.to_string(), volume.name.clone()))
}
