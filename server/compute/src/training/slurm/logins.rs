//! A login for everyone who may manage the project's instances.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
};

use berth_kernel::{Ctx, Error, Exempt, Permission, Permissions, Result, Tx, WriteTx};
use berth_types::{ProjectId, text_enum};
use berth_wire::{access::BuiltInRole, training::ClusterKind};
use uuid::Uuid;

use super::files::ENTER;
use crate::{
    Compute,
    instances::Record,
    orchestrator::CLUSTER_FILES,
    reconcile::RECONCILER,
    training::{CLUSTERS, Row},
};

/// Above the accounts of images.
const FIRST_UID: i32 = 10_000;
/// In a project, those of people who have left included.
const MAX_LOGINS: usize = 2000;

text_enum! {
    Standing {
        Admin = "admin",
        User = "user",
        Former = "former",
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Login {
    subject: Uuid,
    name: String,
    uid: i32,
    standing: Standing,
}

/// Its line in the members' file.
impl fmt::Display for Login {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} {}", self.name, self.uid, self.standing)
    }
}

impl Login {
    pub(crate) fn home(&self) -> String {
        format!("/home/{}", self.name)
    }

    /// The command that runs `words` as this login.
    pub(crate) fn running(&self, words: Vec<String>) -> Vec<String> {
        let (script, uid) = (format!("{CLUSTER_FILES}/{ENTER}"), self.uid.to_string());
        let enter = ["sh".to_owned(), script, self.name.clone(), uid, self.standing.to_string()];
        enter.into_iter().chain(words).collect()
    }
}

pub(super) async fn of_project(tx: &mut Tx, project: ProjectId) -> Result<Vec<Login>> {
    let query = sqlx::query_as!(
        Login,
        r#"select subject_id as subject, name, uid, standing as "standing: _" from slurm_logins where project_id = $1 order by uid"#,
        project.uuid()
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

/// Each one's id, address and standing, in the order in which they joined.
async fn people(tx: &mut Tx, cluster: &Row) -> Result<Vec<(Uuid, String, Standing)>> {
    let giving = |permission| {
        let roles = BuiltInRole::ALL.iter().filter(|&&role| Permissions::of_role(role).contains(permission));
        Vec::from_iter(roles.map(ToString::to_string))
    };
    let (to_use, to_administer) = (Permission::InstanceManage, Permission::OrderApprove);
    let rows = sqlx::query!(
        r#"with people as (
               select user_id, email, joined_at,
                      m.role || array(select b.role from bound_roles($1, user_id) b where coalesce(b.project_id, $2) = $2) as held
               from members m join users u on u.id = user_id where org_id = $1 and standing <> 'disabled'
           )
           select user_id as "id!", email as "email!",
                  held && ($5::text[] || array(select name from roles where org_id = $1 and $6 = any(permissions))) as "admin!"
           from people
           where held && ($3::text[] || array(select name from roles where org_id = $1 and $4 = any(permissions)))
           order by joined_at, user_id"#,
        cluster.org.uuid(),
        cluster.project.uuid(),
        &giving(to_use),
        to_use.as_str(),
        &giving(to_administer),
        to_administer.as_str(),
    );
    let rows = rows.fetch_all(tx.conn()).await?.into_iter();
    Ok(rows
        .map(|row| (row.id, row.email, if row.admin { Standing::Admin } else { Standing::User }))
        .collect())
}

/// Brings the project's logins into line with its people, and answers them. A `visitor` who is not among those, such as
/// an operator whom the org has let in, gets one that can submit no jobs.
pub(super) async fn follow_people(
    tx: &mut WriteTx,
    cluster: &Row,
    visitor: Option<Uuid>,
) -> Result<Vec<Login>> {
    tx.lock_one(cluster.project).await?;
    let (mut logins, mut people) = (of_project(tx, cluster.project).await?, people(tx, cluster).await?);
    let stranger = visitor.filter(|visitor| !people.iter().any(|person| person.0 == *visitor));
    people.extend(stranger.map(|visitor| (visitor, "visitor".to_owned(), Standing::Former)));

    let mut standings = BTreeMap::from_iter(people.iter().map(|person| (person.0, person.2)));
    let mut changed = Vec::new();
    for login in &mut logins {
        let standing = standings.remove(&login.subject).unwrap_or(Standing::Former);
        if std::mem::replace(&mut login.standing, standing) != standing {
            changed.push(login.clone());
        }
    }
    let mut names: HashSet<_> = logins.iter().map(|login| login.name.clone()).collect();
    let newcomers = people.into_iter().filter(|person| standings.contains_key(&person.0));
    let uids = logins.last().map_or(FIRST_UID, |login| login.uid + 1)..;
    for ((subject, address, standing), uid) in
        newcomers.zip(uids).take(MAX_LOGINS.saturating_sub(logins.len()))
    {
        let name = berth_slurm::login::name(&address, |name| names.contains(name));
        names.insert(name.clone());
        logins.push(Login { subject, name, uid, standing });
        changed.extend(logins.last().cloned());
    }
    if !changed.is_empty() {
        save(tx, cluster, &changed).await?;
    }
    Ok(logins)
}

async fn save(tx: &mut WriteTx, cluster: &Row, logins: &[Login]) -> Result<()> {
    let clusters = sqlx::query_scalar!(
        "with saved as (
             insert into slurm_logins select $1, $2, * from unnest($3::uuid[], $4::text[], $5::integer[], $6::text[])
             on conflict (project_id, subject_id) do update set standing = excluded.standing
         )
         select id from training_clusters where project_id = $2 and kind = 'slurm' and deleted_at is null",
        cluster.org.uuid(),
        cluster.project.uuid(),
        &logins.iter().map(|login| login.subject).collect::<Vec<_>>(),
        &logins.iter().map(|login| login.name.clone()).collect::<Vec<_>>(),
        &logins.iter().map(|login| login.uid).collect::<Vec<_>>(),
        &logins.iter().map(|login| login.standing.to_string()).collect::<Vec<_>>(),
    );
    let clusters = clusters.fetch_all(tx.conn()).await?;
    CLUSTERS.wake_all(tx, &clusters).await
}

/// As whom a caller who may enter the instance does so, if it is a Slurm cluster's member.
pub(crate) async fn login_for(compute: &Compute, ctx: &Ctx, record: &Record) -> Result<Option<Login>> {
    let Some(id) = record.training_cluster else { return Ok(None) };
    let (mut tx, caller) = (compute.store.write_as_system(RECONCILER).await?, ctx.actor().uuid());
    let cluster = Row::load(&mut tx, id).await?.ok_or(Error::NotFound("cluster"))?;
    match cluster.kind {
        ClusterKind::Slurm => {}
        // Its image is exempt from signatures and withdrawals because it runs nothing of the tenant's.
        ClusterKind::Kubernetes => {
            return Err(Error::conflict(
                "cluster_member",
                "A Kubernetes cluster's member has no shell. Use kubectl.",
            ));
        }
        ClusterKind::Instances => return Ok(None),
    }
    let own = follow_people(&mut tx, &cluster, Some(caller))
        .await?
        .into_iter()
        .find(|login| login.subject == caller);
    tx.commit(Exempt::Bookkeeping, ()).await?;
    let detail = || {
        format!("This project has had {MAX_LOGINS} Slurm logins, which is the limit. Use another project.")
    };
    own.map(Some).ok_or_else(|| Error::conflict("too_many", detail()))
}
