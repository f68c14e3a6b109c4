//! Projects, which divide an org. Deleting one is compute's job, as it must race no order.

use berth_kernel::{
    Ctx, Error, Event, OnConstraint, Paging, Permission, Result, Scope, Tx, WriteTx, check_count,
};
use berth_types::{Name, OrgId, ProjectId, Ref};
use berth_wire::{
    Page, PageQuery,
    iam::{CreateProject, Project, Retitle},
};
use serde_json::json;

use crate::Iam;

/// The project that every org starts with.
pub(crate) const FIRST: &str = "default";
const MAX_PROJECTS: i64 = 1000;

macro_rules! select_projects {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Project,
            "select id, name, display_name, created_at, version from projects where org_id = $1 and deleted_at is null "
                + $rest $(, $arg)*
        )
    };
}

/// A project of the transaction's org that has not been deleted, and that the transaction may reach.
pub async fn find(tx: &mut Tx, project: &Ref<ProjectId>) -> Result<Project> {
    let org = tx.org()?.uuid();
    let found = match project {
        Ref::Id(id) => select_projects!("and id = $2", org, id.uuid()).fetch_optional(tx.conn()).await?,
        Ref::Name(name) => {
            select_projects!("and name = $2", org, name.as_str()).fetch_optional(tx.conn()).await?
        }
    };
    let project = found.ok_or(Error::NotFound("project"))?;
    tx.check_project(project.id).map(|()| project)
}

/// For a call that serves either one project or the whole org.
pub async fn find_if_named(tx: &mut Tx, project: Option<&Ref<ProjectId>>) -> Result<Option<Project>> {
    match project {
        Some(project) => find(tx, project).await.map(Some),
        None => Ok(None),
    }
}

/// For what outlives a project.
pub async fn check_ever_existed(tx: &mut Tx, project: &Ref<ProjectId>) -> Result<()> {
    let found = sqlx::query_scalar!(
        "select id from projects where org_id = $1 and (id = $2 or name = $3) limit 1",
        tx.org()?.uuid(),
        project.uuid(),
        project.name(),
    );
    found.fetch_optional(tx.conn()).await?.map(drop).ok_or(Error::NotFound("project"))
}

/// Frees the project's name, and ends its bindings and keys. Its row stays, for its orders and usage.
pub async fn mark_deleted(tx: &mut WriteTx, project: ProjectId) -> Result<()> {
    let now = tx.now();
    sqlx::query!(
        "with bound as (delete from bindings where org_id = $3 and project_id = $1),
              keys as (delete from tokens where org_id = $3 and project_id = $1)
         update projects set deleted_at = $2 where id = $1",
        project.uuid(),
        now,
        tx.org()?.uuid(),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

pub(crate) async fn insert(tx: &mut WriteTx, request: &CreateProject) -> Result<(Project, Event)> {
    let (org, now) = (tx.org()?, tx.now());
    let project = sqlx::query_as!(
        Project,
        "insert into projects (id, org_id, name, display_name, created_at) values ($1, $2, $3, $4, $5)
         returning id, name, display_name, created_at, version",
        ProjectId::generate().uuid(),
        org.uuid(),
        request.name.as_str(),
        request.name.or_titled(&request.display_name),
        now,
    )
    .fetch_one(tx.conn())
    .await
    .on_name_taken("projects_name", "project", &request.name)?;
    let event = Event::new("project.create", project.id, &project.name).detail(json!(request));
    Ok((project, event))
}

impl Iam {
    pub async fn projects(&self, ctx: &Ctx, org: &Ref<OrgId>, page: &PageQuery) -> Result<Page<Project>> {
        let mut tx = self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await?;
        let (org, paging) = (tx.org()?.uuid(), Paging::<Name>::new(page)?);
        let projects = select_projects!(
            "and name > $2 order by name limit $3",
            org,
            paging.after_name(),
            paging.fetch()
        )
        .fetch_all(tx.conn())
        .await?;
        Ok(paging.page(projects, |project| project.name.clone()))
    }

    pub async fn project(&self, ctx: &Ctx, org: &Ref<OrgId>, project: &Ref<ProjectId>) -> Result<Project> {
        find(&mut self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await?, project).await
    }

    pub async fn create_project(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: CreateProject,
    ) -> Result<Project> {
        let mut tx = self.write_locked(ctx, Permission::ProjectManage, org).await?;
        let org = tx.org()?.uuid();
        let count = sqlx::query_scalar!(
            "select count(*) from projects where org_id = $1 and deleted_at is null",
            org
        );
        check_count(count.fetch_one(tx.conn()).await?, MAX_PROJECTS, "projects in an org")?;
        let (project, event) = insert(&mut tx, &request).await?;
        tx.commit(event, project).await
    }

    pub async fn update_project(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        project: &Ref<ProjectId>,
        request: Retitle,
    ) -> Result<Project> {
        let mut tx = self.store.write(ctx, Permission::ProjectManage, Scope::Org(org)).await?;
        let before = find(&mut tx, project).await?;
        let id = before.id;
        sqlx::query!(
            "update projects set display_name = $2, version = version + 1 where id = $1",
            id.uuid(),
            request.display_name.as_str()
        )
        .execute(tx.conn())
        .await?;
        let project = find(&mut tx, &id.into()).await?;
        tx.check_version(project.version - 1)?;
        tx.commit(Event::new("project.update", id, &project.name).changes(&before, &project), project).await
    }
}
