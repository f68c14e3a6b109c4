//! Quotas: limits on the GPUs, CPUs and storage that an org or a project holds.
//! Operators set an org's; its admins divide that among projects. An order must fit every one.
//! Projects whose quotas are shared must fit them together. Instances in reservations count against none.

use std::collections::BTreeMap;

use berth_iam::{orgs, projects};
use berth_kernel::{Ctx, Error, Event, Paging, Permission, Result, Scope, Tx, WriteTx, check_range};
use berth_types::{OrgId, ProjectId, Ref};
use berth_wire::{
    Limit, Page, PageQuery,
    catalog::Offering,
    compute::{Quota, QuotaResource, SetQuota},
    iam::Project,
};
use serde_json::json;

use crate::{Compute, ComputeSettings, admission::Ticket, calendar};

pub const MAX_QUOTA: i32 = 1_000_000;

/// A quota of the org, or of one of its projects.
struct Standing {
    project: Option<ProjectId>,
    quota: Quota,
}

/// The org's quotas for `resources`, then those of each project that has not been deleted.
async fn standings(
    tx: &mut Tx,
    settings: &ComputeSettings,
    projects: &[ProjectId],
    resources: &[QuotaResource],
) -> Result<Vec<Standing>> {
    let names: Vec<_> = resources.iter().map(ToString::to_string).collect();
    let rows = sqlx::query!(
        r#"select project as "project?: ProjectId", name as "resource!: QuotaResource", amount as "limit?", version as "version?",
                  shared is true as "shared!",
                  coalesce(case name
                      when 'storage_gib' then storage_used($1, project)
                      when 'cpus' then (select sum(cpus) from claims c where c.org_id = $1 and phase = 'active' and gpus = 0
                                          and reservation_id is null and c.project_id = coalesce(project, c.project_id))
                      else (select sum(active) from gpu_use u where u.org_id = $1 and name in ('gpus', 'gpus.' || gpu_model)
                              and u.project_id = coalesce(project, u.project_id))
                  end, 0)::integer as "used!"
           from (select null::uuid union all select id from projects where id = any($2) and deleted_at is null) owners (project)
           cross join unnest($3::text[]) with ordinality resources (name, place)
           left join quotas q on q.org_id = $1 and q.project_id is not distinct from project and q.resource = name
           order by project nulls first, place"#,
        tx.org()?.uuid(),
        &projects.iter().map(|project| project.uuid()).collect::<Vec<_>>(),
        &names,
    );
    let standings = rows.map(|row| {
        let default = match row.resource {
            _ if row.project.is_some() => None,
            QuotaResource::Gpus => Some(settings.default_gpu_quota),
            QuotaResource::GpusOf(_) => None,
            QuotaResource::Cpus => Some(settings.default_cpu_quota),
            QuotaResource::StorageGib => Some(settings.default_storage_quota_gib),
        };
        let quota = Quota {
            resource: row.resource,
            limit: row.limit.or(default),
            used: row.used,
            shared: row.shared,
            version: row.version.unwrap_or(0),
        };
        Standing { project: row.project, quota }
    });
    Ok(standings.fetch_all(tx.conn()).await?)
}

/// Refuses the ticket if it would pass any quota, or its project has gone. `claimed` is whether the
/// transaction has written its claim, which the sum of GPUs counts only at the commit, and that of CPUs at once.
pub(crate) async fn check(
    tx: &mut Tx,
    settings: &ComputeSettings,
    ticket: &Ticket<'_>,
    claimed: bool,
) -> Result<()> {
    let offering = &ticket.offering;
    let mut wanted =
        if ticket.reservation.is_some() { Vec::new() } else { wanted_by(offering, ticket.count(), claimed)? };
    // A stop is never refused, so this is what bounds the home disks that stopped instances keep.
    if !ticket.restarts() && offering.home_gib > 0 {
        wanted.push(Wanted { resource: QuotaResource::StorageGib, amount: 0, written: false });
    }
    if wanted.is_empty() {
        return projects::find(tx, &ticket.project.id.into()).await.map(drop);
    }
    check_room(tx, settings, ticket.project.id, &wanted).await
}

pub(crate) fn wanted_by(offering: &Offering, count: i32, claimed: bool) -> Result<Vec<Wanted>> {
    if offering.gpus == 0 {
        return Ok(vec![Wanted {
            resource: QuotaResource::Cpus,
            amount: offering.cpus * count,
            written: claimed,
        }]);
    }
    let resources =
        [QuotaResource::Gpus, QuotaResource::GpusOf(offering.gpu_model.parse().map_err(Error::internal)?)];
    Ok(resources.map(|resource| Wanted { resource, amount: offering.gpus * count, written: false }).into())
}

/// The limit and the use of all projects that share their quotas of the resource.
async fn pooled(tx: &mut Tx, resource: &QuotaResource) -> Result<(i32, i32)> {
    let sums = sqlx::query!(
        r#"select least(sum(amount), 2e9)::integer as "limit!", coalesce(sum(used), 0)::integer as "used!"
           from quotas q join projects p on p.id = project_id and deleted_at is null,
           lateral (
               select case resource when 'cpus'
                   then (select sum(cpus) from claims c
                         where c.org_id = $1 and c.project_id = p.id and phase = 'active' and gpus = 0 and reservation_id is null)
                   else (select sum(active) from gpu_use u
                         where u.org_id = $1 and u.project_id = p.id and resource in ('gpus', 'gpus.' || gpu_model))
               end
           ) counted (used)
           where q.org_id = $1 and resource = $2 and shared"#,
        tx.org()?.uuid(),
        resource.to_string(),
    );
    Ok(sums.map(|sums| (sums.limit, sums.used)).fetch_one(tx.conn()).await?)
}

pub(crate) struct Wanted {
    pub(crate) resource: QuotaResource,
    pub(crate) amount: i32,
    /// Whether it is counted as used already.
    pub(crate) written: bool,
}

/// To be sure of the answer, hold the org's lock.
pub(crate) async fn check_room(
    tx: &mut Tx,
    settings: &ComputeSettings,
    project: ProjectId,
    wanted: &[Wanted],
) -> Result<()> {
    let resources: Vec<_> = wanted.iter().map(|wanted| wanted.resource.clone()).collect();
    let standings = standings(tx, settings, &[project], &resources).await?;
    if !standings.iter().any(|standing| standing.project.is_some()) {
        return Err(Error::NotFound("project"));
    }
    for (Standing { project, quota }, wanted) in standings.into_iter().zip(wanted.iter().cycle()) {
        let Quota { resource, used, limit: Some(limit), shared, .. } = quota else { continue };
        let (limit, used) = if shared { pooled(tx, &resource).await? } else { (limit, used) };
        let (requested, used) = (wanted.amount, used - if wanted.written { wanted.amount } else { 0 });
        if used + requested > limit {
            let (scope, setter) =
                if project.is_some() { ("project", "an admin of the org") } else { ("org", "the operator") };
            let need = if requested > 0 { format!(", and this needs {requested}") } else { String::new() };
            let remedy = match resource {
                QuotaResource::StorageGib => "Delete a volume, a snapshot or a stopped instance",
                _ => "Stop an instance",
            };
            let whose = if shared { "projects' shared".to_owned() } else { format!("{scope}'s") };
            let detail = format!(
                "The {whose} {resource} quota is {limit}, with {used} in use{need}. {remedy}, or ask {setter} to raise the quota."
            );
            let limit = Limit {
                scope: scope.to_owned(),
                resource: resource.to_string(),
                limit: Some(limit),
                used: Some(used),
                requested,
                amount: None,
            };
            return Err(Error::OverLimit { code: "quota_exceeded", detail, limit: Box::new(limit) });
        }
    }
    Ok(())
}

/// How much more of a resource that is never shared the project can have. It is negative past a quota that has been lowered.
pub(crate) async fn room(
    tx: &mut Tx,
    settings: &ComputeSettings,
    project: ProjectId,
    resource: QuotaResource,
) -> Result<i32> {
    let standings = standings(tx, settings, &[project], &[resource]).await?;
    Ok(standings
        .iter()
        .filter_map(|Standing { quota, .. }| Some(quota.limit? - quota.used))
        .min()
        .unwrap_or(MAX_QUOTA))
}

/// The limit for the project's namespace: its quota, but never less than what has been admitted
/// or is still being removed, which the cluster counts too.
pub(crate) async fn backstop(
    tx: &mut Tx,
    settings: &ComputeSettings,
    org: OrgId,
    project: ProjectId,
) -> Result<i32> {
    let limit = sqlx::query_scalar!(
        r#"select greatest(
               least(
                   coalesce((select amount from quotas where org_id = $1 and project_id is null and resource = 'gpus'), $3),
                   (select amount from quotas where org_id = $1 and project_id = $2 and resource = 'gpus')
               ),
               (select sum(active + releasing) from gpu_use where org_id = $1 and project_id = $2)
           )::integer + (
               select coalesce(sum(gpus), 0) from claims
               where reservation_id is not null and phase in ('active', 'releasing') and project_id = $2
           )::integer as "limit!""#,
        org.uuid(),
        project.uuid(),
        settings.default_gpu_quota,
    );
    Ok(limit.fetch_one(tx.conn()).await?)
}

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
            standings(&mut tx, &self.shared.settings, projects, &resources).await?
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
        let all =
            standings(tx, &self.shared.settings, project.map(|project| project.id).as_slice(), resources)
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
