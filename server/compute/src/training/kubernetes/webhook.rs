//! What the API server is told to change in a tenant's pod or volume claim.

use berth_kernel::{Error, Result};
use berth_types::ImageReference;
use serde_json::Value;

use super::{Row, claims, space};
use crate::{
    Compute, images,
    orchestrator::{Terms, cluster_of_namespace},
    policy,
    reconcile::RECONCILER,
};

impl Compute {
    /// Answers an AdmissionReview. It changes nothing in Berth, so it does not ask who calls.
    pub async fn review_admission(&self, review: &Value) -> Result<Value> {
        let unknown = || Error::NotFound("namespace");
        let id =
            review["request"]["namespace"].as_str().and_then(cluster_of_namespace).ok_or_else(unknown)?;
        let mut tx = self.store.read_as_system(RECONCILER).await?;
        let (cluster, orchestrator) =
            (Row::load(&mut tx, id).await?, space::orchestrator(&mut tx, id).await?);
        let (cluster, orchestrator) = cluster.zip(orchestrator).ok_or_else(unknown)?;
        drop(tx);

        let mut tx = space::read_in(self, cluster.org).await?;
        let (policy, has_vlan) = (policy::load(&mut tx).await?.0, space::vlan(&mut tx, id).await?.is_some());
        let classes = claims::classes(&mut tx, id, &orchestrator).await?;
        let catalog_images = sqlx::query_scalar!("select reference from images").fetch_all(tx.conn()).await?;
        let tenants = self.cluster(&orchestrator)?.tenants();
        let signed_images =
            images::vet_pod(self, tx, (&cluster, &orchestrator), &policy, tenants.new_images(review)).await?;
        let has_rules = policy.require_digest || !policy.registries.is_empty();
        let refuse_image = |image: &str| match image.parse::<ImageReference>() {
            Ok(image) => policy::check_image(&policy, &image).err().map(|refusal| refusal.to_string()),
            Err(error) => {
                has_rules.then(|| format!("The org's policy cannot be applied to this image. {error}"))
            }
        };
        let terms = Terms {
            cluster: id,
            org: cluster.org,
            has_vlan,
            classes,
            catalog_images,
            refuse_image: &refuse_image,
            signed_images,
        };
        Ok(tenants.amend(&terms, review)?)
    }
}
