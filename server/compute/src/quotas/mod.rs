//! Quotas: limits on the GPUs, CPUs and storage that an org or a project holds.
//! Operators set an org's; its admins divide that among projects. An order must fit every one.
//! Projects whose quotas are shared must fit them together. Instances in reservations count against none.

mod manage;

use berth_iam::projects;
use berth_kernel::{Error, Result, Tx};
use berth_types::{OrgId, ProjectId};
use berth_wire::{
    Limit,
    catalog::Offering,
    compute::{Quota, QuotaResource},
};
pub(crate) use manage::check_settable;

use crate::{ComputeSettings, admission::Ticket};

pub const MAX_QUOTA: i32 = 1_000_000;

/// A quota of the org, or of one of its projects.
struct Standing {
    project: Option<ProjectId>,
    quota: Quota,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Count {
    All,
    /// A project's use is left at zero where it has no quota. An order holds the org's lock meanwhile.
    Limited,
}

/// The org's quotas for `resources`, then those of each project that has not been deleted.
async fn standings(
    tx: &mut Tx,
    settings: &ComputeSettings,
    projects: &[ProjectId],
    resources: &[QuotaResource],
    count: Count,
) -> Result<Vec<Standing>> {
    let names: Vec<_> = resources.iter().map(ToString::to_string).collect();
    let rows = sqlx::query!(
        r#"select project as "project?: ProjectId", name as "resource!: QuotaResource", amount as "limit?", version as "version?",
                  shared is true as "shared!",
                  coalesce(case
                      when not $4 and project is not null and amount is null then 0
                      when name = 'storage_gib' then storage_used($1, project)
                      when name = 'cpus' then (select sum(cpus) from claims c where c.org_id = $1 and phase = 'active' and gpus = 0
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
        count == Count::All,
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
    let standings = standings(tx, settings, &[project], &resources, Count::Limited).await?;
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
    let standings = standings(tx, settings, &[project], &[resource], Count::Limited).await?;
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
