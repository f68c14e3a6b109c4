//! Listing and setting quotas.

use std::collections::BTreeMap;

use berth_iam::{orgs, projects};
use berth_kernel::{Ctx, Error, Event, Paging, Permission, Result, Scope, Tx, WriteTx, check_range};
use berth_types::{OrgId, ProjectId, Ref};
use berth_wire::{
    Page, PageQuery,
    compute::{Quota, QuotaResource, SetQuota},
    iam::Project,
};
use serde_json::json;

use super::{Count, MAX_QUOTA, Standing, standings};
use crate::{Compute, calendar};

/// Those that the org or any of its projects has a limit on or has used, in order.
async fn resources(tx: &mut Tx) -> Result<Vec<QuotaResource>> {
    let resources = sqlx::query_scalar!(
        r#"select resource as "resource!: QuotaResource" from quotas where org_id = $1
               union select 'gpus.' || gpu_model from gpu_use where org_id = $1
               union values ('gpus'), ('cpus'), ('storage_gib')"#,
        tx.org()?.uuid()
    );
    let mut resources = resources.fetch_all(tx.conn()).await?;
    resources.sort();
    Ok(resources)
}

fn is_listed(quota: &Quota) -> bool {
    quota.resource == QuotaResource::Gpus || quota.limit.is_some() || quota.used > 0
}

impl Compute {
    /// [`Compute::quotas`] for several projects at once.
    pub async fn quotas_of_projects(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        projects: &[ProjectId],
    ) -> Result<BTreeMap<ProjectId, Vec<Quota>>> {
        let mut tx = self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await?;
        let (resources, mut found) = (resources(&mut tx).await?, BTreeMap::<_, Vec<_>>::new());
        for Standing { project, quota } in
            standings(&mut tx, &self.shared.settings, projects, &resources, Count::All).await?
        {
            if let Some(project) = project.filter(|_| is_listed(&quota)) {
                found.entry(project).or_default().push(quota);
            }
        }
        Ok(found)
    }

    /// The org's quotas, or one project's: `gpus`, then each other that has a limit or is in use.
    pub async fn quotas(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        project: Option<&Ref<ProjectId>>,
        page: &PageQuery,
    ) -> Result<Page<Quota>> {
        let mut tx = self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await?;
        let project = projects::find_if_named(&mut tx, project).await?;
        let paging = Paging::<QuotaResource>::new(page)?;
        let resources = resources(&mut tx).await?;
        let mut quotas = self.own_quotas(&mut tx, project.as_ref(), &resources).await?;
        quotas.retain(is_listed);
        quotas.retain(|quota| paging.after.as_ref().is_none_or(|after| quota.resource > *after));
        Ok(paging.page(quotas, |quota| quota.resource.clone()))
    }

    /// Sets a project's quota as an admin, or the org's own as an operator. With no request it
    /// removes the limit; the org's then goes back to the installation's default.
    pub async fn set_quota(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        project: Option<&Ref<ProjectId>>,
        resource: &QuotaResource,
        request: Option<SetQuota>,
    ) -> Result<Quota> {
        let permission = if project.is_some() { Permission::ProjectManage } else { Permission::QuotaManage };
        let mut tx = self.store.write(ctx, permission, Scope::Org(org)).await?;
        let (quota, event) = self.change_quota(&mut tx, project, resource, request).await?;
        tx.commit(event, quota).await
    }

    pub(crate) async fn change_quota(
        &self,
        tx: &mut WriteTx,
        project: Option<&Ref<ProjectId>>,
        resource: &QuotaResource,
        request: Option<SetQuota>,
    ) -> Result<(Quota, Event)> {
        let org = orgs::lock_open(tx).await?;
        let project = projects::find_if_named(tx, project).await?;
        let before = self.own_quota(tx, project.as_ref(), resource).await?;
        tx.check_version(before.version)?;
        save(tx, project.as_ref(), resource, request.as_ref()).await?;
        calendar::wake_later(tx).await?;

        let quota = self.own_quota(tx, project.as_ref(), resource).await?;
        let action = if request.is_some() { "quota.set" } else { "quota.remove" };
        let event = match &project {
            Some(project) => Event::new(action, project.id, &project.name),
            None => Event::new(action, org.id, &org.name),
        };
        let detail = json!({ "resource": resource, "limit": quota.limit, "shared": quota.shared, "previous_limit": before.limit });
        Ok((quota, event.detail(detail)))
    }

    async fn own_quotas(
        &self,
        tx: &mut Tx,
        project: Option<&Project>,
        resources: &[QuotaResource],
    ) -> Result<Vec<Quota>> {
        let all = standings(
            tx,
            &self.shared.settings,
            project.map(|project| project.id).as_slice(),
            resources,
            Count::All,
        )
        .await?;
        Ok(all
            .into_iter()
            .filter(|standing| standing.project.is_some() == project.is_some())
            .map(|standing| standing.quota)
            .collect())
    }

    async fn own_quota(
        &self,
        tx: &mut Tx,
        project: Option<&Project>,
        resource: &QuotaResource,
    ) -> Result<Quota> {
        self.own_quotas(tx, project, std::slice::from_ref(resource))
            .await?
            .pop()
            .ok_or(Error::NotFound("quota"))
    }
}

async fn save(
    tx: &mut WriteTx,
    project: Option<&Project>,
    resource: &QuotaResource,
    request: Option<&SetQuota>,
) -> Result<()> {
    let (org, project) = (tx.org()?.uuid(), project.map(|project| project.id.uuid()));
    let name = resource.to_string();
    let Some(&SetQuota { limit, shared }) = request else {
        sqlx::query!(
            "delete from quotas where org_id = $1 and project_id is not distinct from $2 and resource = $3",
            org,
            project,
            name
        )
        .execute(tx.conn())
        .await?;
        return Ok(());
    };
    check_settable(tx, resource, limit).await?;
    if shared == Some(true) && (project.is_none() || *resource == QuotaResource::StorageGib) {
        return Err(Error::invalid("shared", "Only a project's quota of GPUs or CPUs can be shared."));
    }
    sqlx::query!(
        "insert into quotas (org_id, project_id, resource, amount, shared) values ($1, $2, $3, $4, $5::boolean is true)
         on conflict on constraint quotas_once do update set amount = $4, shared = coalesce($5, quotas.shared), version = excluded.version",
        org,
        project,
        name,
        limit,
        shared,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// A mistyped model would limit nothing, and nobody would notice.
pub(crate) async fn check_settable(tx: &mut Tx, resource: &QuotaResource, limit: i32) -> Result<()> {
    check_range("limit", limit, 0..=MAX_QUOTA)?;
    let QuotaResource::GpusOf(model) = resource else { return Ok(()) };
    let pool = sqlx::query_scalar!("select id from pools where gpu_model = $1 limit 1", model.as_str());
    let unknown =
        || Error::invalid("resource", "No pool has this GPU model. See the catalog for the models on sale.");
    pool.fetch_optional(tx.conn()).await?.map(drop).ok_or_else(unknown)
}
