//! The storage classes, retired ones included.

use super::retirement;
use crate::pages::{
    prelude::*,
    shared::{names::named_link, storage},
};

pub async fn show(operator: Operator) -> Reply {
    let classes =
        operator.services.catalog.storage_classes(&operator.ctx, &operator.sortable_paging()).await?;
    let page = || {
        let table = Sorted::page(&classes).named(|one| &one.name).by("Name", |one| &one.name).by("Region", |one| &one.region).table("Storage classes")
            .column("Name", |class| named_link(paths::admin("storage-classes", &class.name), &class.name, &class.display_name))
            .column("State", |class| retirement::badge(class.retired))
            .column("Region", |class| class.region.clone())
            .wide()
            .column("Encryption", |class| storage::encryption(class.encrypted))
            .wide()
            .column("Volumes", |class| two_lines(storage::abilities(class), class.holds_homes.then(|| "Holds home disks".to_owned())))
            .wide()
            .column("Kept for", |class| or_dash(class.kept_for.clone()))
            .or(view! { <Empty icon=LuHardDrive title="No storage classes" text="Without one, there are neither volumes nor home disks." /> });
        let unless = operator.lacks(Permission::CatalogManage);
        Page::new("Storage classes")
            .lede("The kinds of disk that volumes and home disks are made of.")
            .actions(view! { <LinkButton href="/admin/new-storage-class" label="New storage class" icon=LuPlus look=Look::Primary unless=unless /> })
            .body(table)
    };
    operator.render(page).await
}
