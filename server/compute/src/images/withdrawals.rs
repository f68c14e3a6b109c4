//! What becomes of the instances that have a withdrawn version of a catalog image.

use berth_catalog::{
    image_versions::{self, VersionWithdrawn},
    images,
};
use berth_iam::notices::{Notice, Readers, Topic};
use berth_kernel::{Error, Event, Exempt, Permission, Result, WriteTx};
use berth_types::{OrgId, ProjectId};
use serde_json::json;

use super::{
    orders::{grows, is_placeholder},
    set_reference,
};
use crate::{
    Compute,
    admission::{Subject, Ticket},
    projects,
    reconcile::RECONCILER,
};

const MAX_NAMED: usize = 20;

/// A start takes the image's current version instead, so that its disks are not stranded.
pub(crate) async fn replace_withdrawn(tx: &mut WriteTx, ticket: &mut Ticket<'_>) -> Result<()> {
    let (exempt, grows) = (is_placeholder(ticket), grows(ticket));
    let Subject::Existing(record) = &mut ticket.subject else { return Ok(()) };
    let withdrawn = sqlx::query_scalar!(
        r#"select exists (select from image_version_of($1, $2) where withdrawn_at is not null) as "withdrawn!""#,
        record.image,
        record.image_reference.as_str(),
    );
    if exempt || !withdrawn.fetch_one(tx.conn()).await? {
        return Ok(());
    }
    let image = images::find(tx, &record.image.parse().map_err(Error::internal)?).await?;
    let remedy = match image.withdrawal_reason {
        Some(_) => "There is no other version yet. Ask the operator for one.",
        None if grows => "Stop the cluster and start it, so that all its members get the current version.",
        None => {
            record.image_reference = image.reference.parse().map_err(Error::internal)?;
            return set_reference(tx, record.id, record.training_cluster, &record.image_reference).await;
        }
    };
    let detail = format!("The operator has withdrawn its version of the image {}. {remedy}", image.name);
    Err(Error::conflict("image_withdrawn", detail))
}

/// Tells each project that has the version, by mail and in its org's audit log.
pub(super) async fn announce(
    compute: Compute,
    VersionWithdrawn { image, number }: VersionWithdrawn,
) -> Result<()> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let version = image_versions::find(&mut tx, image, number).await?;
    let Some(reason) = &version.withdrawal_reason else { return Ok(()) };
    let holders = sqlx::query!(
        r#"select i.org_id as "org!: OrgId", i.project_id as "project!: ProjectId",
                  array_agg(distinct coalesce(c.name, i.name)) as "names!"
           from instances i left join training_clusters c on c.id = training_cluster_id, image_version_of(image, image_reference) v
           where image = $1 and number = $2 and i.deleted_at is null and i.state <> 'deleting' and kind is distinct from 'kubernetes'
           group by 1, 2"#,
        version.image,
        number,
    );
    for holder in holders.fetch_all(tx.conn()).await? {
        let (org, project) = projects::names(&mut tx, holder.project).await?;
        let (named, others) = holder.names.split_at(holder.names.len().min(MAX_NAMED));
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        let notice = Notice {
            topic: Topic::Security,
            readers: Readers::Holders(holder.org, Permission::InstanceManage),
            subject: format!(
                "Version {number} of the image {}, which {org}/{project} uses, is withdrawn",
                version.image
            ),
            text: format!(
                "The operator has withdrawn {}. The reason: {reason}\n\nIt is the image of {}{others}. What runs is left running. \
                 A stop and a start move it to the image's current version, once there is one that is not withdrawn.",
                version.reference,
                named.join(", "),
            ),
            path: format!("/orgs/{org}/projects/{project}/instances"),
        };
        notice.send(&mut tx).await?;
        let detail = json!({ "number": number, "reference": version.reference, "reason": reason, "project": project, "used_by": named });
        tx.record(Event::new("image.withdrawn", image, &version.image).detail(detail).in_orgs([holder.org]))
            .await?;
    }
    tx.commit(Exempt::Bookkeeping, ()).await
}
