//! Making and removing a tenant's namespace, and reading its volume claims.

use berth_compute::orchestrator::{OrchestratorError, TenantSpace, VolumeClaim, tenant_namespace};
use berth_types::{TrainingClusterId, VolumeId};
use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration,
    core::v1::{Namespace, PersistentVolumeClaim, Pod, ResourceQuota, ServiceAccount},
    networking::v1::NetworkPolicy,
    rbac::v1::{Role, RoleBinding},
    resource::v1::ResourceClaimTemplate,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::nodes::has_ended;
use crate::{
    Kubernetes,
    disks::is_bound,
    error::{classify, missing},
    manifest::{
        member, network,
        tenant::{FABRIC, MANAGER, Tenant, VIEWER},
    },
    quantity,
    space::{Object, Space},
};

const KUEUE: &str = "kueue.x-k8s.io";
const CLAIM_PROTECTION: &str = "kubernetes.io/pvc-protection";
const MIB: f64 = (1u64 << 20) as f64;

fn volume_claim(claim: &PersistentVolumeClaim) -> Option<VolumeClaim> {
    let gib = |size| Some((quantity::whole(size, MIB)?.saturating_add(1023) / 1024).max(1));
    let spec = claim.spec.as_ref()?;
    let requested_gib = gib(spec.resources.as_ref()?.requests.as_ref()?.get("storage")?)?;
    let bound = claim.status.as_ref().filter(|_| is_bound(claim));
    let given = bound.and_then(|status| gib(status.capacity.as_ref()?.get("storage")?));
    Some(VolumeClaim {
        id: VolumeId::from(claim.uid()?.parse::<uuid::Uuid>().ok()?),
        name: claim.name_any(),
        kubernetes_class: spec.storage_class_name.clone()?,
        requested_gib,
        bound_gib: given.map(|given| given.min(requested_gib)),
    })
}

impl Kubernetes {
    /// What guards the namespace comes before the roles that open it.
    pub(super) async fn furnish(&self, wanted: &TenantSpace) -> Result<(), OrchestratorError> {
        let (space, cluster) = (self.space(wanted.org, wanted.project), wanted.cluster);
        let tenant = Tenant { owner: space.owner, space: wanted };
        space.ensure(&self.all::<MutatingWebhookConfiguration>(), tenant.webhook()).await?;
        space.guard(&self.all::<Namespace>(), tenant.namespace()).await?;
        self.guard_tenant(&space, &tenant).await?;
        let attachments = Api::<DynamicObject>::namespaced_with(
            self.client.clone(),
            &tenant.name(),
            &member::attachments(),
        );
        match &wanted.vlan {
            Some(vlan) => space.ensure(&attachments, tenant.attachment(vlan)).await?,
            None => self.delete(attachments, FABRIC, false).await?,
        }
        for template in tenant.claim_templates() {
            space.make(&self.of_tenant::<ResourceClaimTemplate>(cluster), template).await?;
        }
        self.bind_roles(&space, &tenant).await?;
        self.make_queues(&space, &tenant).await
    }

    pub(crate) async fn guard_tenant(
        &self,
        space: &Space,
        tenant: &Tenant<'_>,
    ) -> Result<(), OrchestratorError> {
        let TenantSpace { cluster, network, .. } = tenant.space;
        for policy in [network::default_deny(space.owner), network::allow(space.owner, network)] {
            space.guard(&self.of_tenant::<NetworkPolicy>(*cluster), policy).await?;
        }
        space.guard(&self.of_tenant::<ResourceQuota>(*cluster), tenant.quota()).await
    }

    pub(crate) async fn bind_roles(
        &self,
        space: &Space,
        tenant: &Tenant<'_>,
    ) -> Result<(), OrchestratorError> {
        let cluster = tenant.space.cluster;
        for role in [VIEWER, MANAGER] {
            space.make(&self.of_tenant::<ServiceAccount>(cluster), tenant.service_account(role)).await?;
            // Applied, since only then does RBAC know the name of a Role that is being created.
            let (kinds, params) = (tenant.opened_kinds(role), PatchParams::apply("berth").force());
            let name = kinds["metadata"]["name"].as_str().unwrap_or_default();
            self.of_tenant::<Role>(cluster)
                .patch(name, &params, &Patch::Apply(&kinds))
                .await
                .map_err(classify)?;
            for binding in tenant.bindings(role) {
                space.guard(&self.of_tenant::<RoleBinding>(cluster), binding).await?;
            }
        }
        Ok(())
    }

    /// Its ResourceFlavors, ClusterQueues and LocalQueues, in the version that it prefers. `None` without Kueue.
    async fn kueue(&self) -> Result<Option<[ApiResource; 3]>, OrchestratorError> {
        let request = http::Request::get(format!("/apis/{KUEUE}")).body(Vec::new());
        let request = request.map_err(|error| classify(kube::Error::HttpError(error)))?;
        let group: Value = match self.client.request(request).await {
            Err(error) if missing(&error) => return Ok(None),
            found => found.map_err(classify)?,
        };
        Ok(group["preferredVersion"]["version"].as_str().map(|version| {
            ["ResourceFlavor", "ClusterQueue", "LocalQueue"]
                .map(|kind| ApiResource::from_gvk(&GroupVersionKind::gvk(KUEUE, version, kind)))
        }))
    }

    async fn make_queues(&self, space: &Space, tenant: &Tenant<'_>) -> Result<(), OrchestratorError> {
        let Some(hardware) = &tenant.space.hardware else { return Ok(()) };
        let Some(kinds) = self.kueue().await? else { return Ok(()) };
        for (kind, mut object) in kinds.iter().zip(tenant.queues(hardware)) {
            (object["apiVersion"], object["kind"]) = (json!(kind.api_version), json!(kind.kind));
            let api: Api<DynamicObject> = match kind.kind.as_str() {
                "LocalQueue" => Api::namespaced_with(self.client.clone(), &tenant.name(), kind),
                _ => Api::all_with(self.client.clone(), kind),
            };
            space.ensure(&api, object).await?;
        }
        Ok(())
    }

    pub(super) async fn claims(
        &self,
        cluster: TrainingClusterId,
    ) -> Result<Vec<VolumeClaim>, OrchestratorError> {
        self.list_in(self.of_tenant(cluster), ListParams::default(), volume_claim).await
    }

    /// A finalizer of the tenant's own would keep its volumes, which nobody pays for any more.
    pub(super) async fn clear(&self, cluster: TrainingClusterId) -> Result<bool, OrchestratorError> {
        let name = tenant_namespace(cluster);
        self.delete(self.all::<Namespace>(), &name, false).await?;
        for kind in self.kueue().await?.iter().flat_map(|kinds| &kinds[..2]).rev() {
            self.delete(Api::<DynamicObject>::all_with(self.client.clone(), kind), &name, false).await?;
        }
        let (pods, claims) =
            (self.of_tenant::<Pod>(cluster), self.of_tenant::<PersistentVolumeClaim>(cluster));
        let ended =
            self.list_in(pods.clone(), ListParams::default(), |pod| has_ended(pod).then(|| pod.name_any()));
        for pod in ended.await? {
            leave_finalizers(&pods, &pod, &[]).await?;
        }
        let left = self.list_in(claims.clone(), ListParams::default(), |claim| {
            Some((claim.name_any(), claim.finalizers().to_vec()))
        });
        let left = left.await?;
        for (claim, finalizers) in &left {
            let kept = Vec::from_iter(
                finalizers.iter().map(String::as_str).filter(|name| *name == CLAIM_PROTECTION),
            );
            if kept.len() < finalizers.len() {
                leave_finalizers(&claims, claim, &kept).await?;
            }
        }
        Ok(left.is_empty())
    }
}

async fn leave_finalizers<K: Object>(
    api: &Api<K>,
    name: &str,
    kept: &[&str],
) -> Result<(), OrchestratorError> {
    let patch = Patch::Merge(json!({ "metadata": { "finalizers": kept } }));
    match api.patch(name, &PatchParams::default(), &patch).await {
        Err(error) if missing(&error) => Ok(()),
        patched => patched.map(drop).map_err(classify),
    }
}
