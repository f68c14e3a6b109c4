//! A project's secrets: values for instances' variables, and passwords for private registries.

use std::collections::BTreeMap;

use berth_iam::projects;
use berth_kernel::{Ctx, Error, Event, OnConstraint, Paging, Permission, Result, Scope, Tx, check_count};
use berth_types::{DisplayName, ImageReference, Name, OrgId, ProjectId, Ref, Repository, Secret, SecretId};
use berth_wire::{
    Page, PageQuery,
    compute::Setup,
    secrets::{ProjectSecret, SetSecret},
};
use serde_json::json;

use crate::{Compute, orchestrator::Login};

const MAX_SECRETS: i64 = 500;
const MAX_BYTES: usize = 32 << 10;

macro_rules! select_secrets {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            ProjectSecret,
            r#"select id, name, registry as "registry: _", username, updated_at, version from secrets where project_id = $1 "#
                + $rest $(, $arg)*
        )
    };
}

async fn find(tx: &mut Tx, project: ProjectId, name: &Name) -> Result<Option<ProjectSecret>> {
    Ok(select_secrets!("and name = $2", project.uuid(), name.as_str()).fetch_optional(tx.conn()).await?)
}

/// By variable. A secret that is missing is the fault of the field `secrets`.
pub(crate) async fn values(
    tx: &mut Tx,
    project: ProjectId,
    setup: &Setup,
) -> Result<BTreeMap<String, Secret>> {
    let mut values = BTreeMap::new();
    for (variable, name) in &setup.secrets {
        let found = sqlx::query!(
            "select id, value from secrets where project_id = $1 and name = $2",
            project.uuid(),
            name.as_str()
        );
        let missing = || Error::invalid("secrets", format!("The project has no secret named {name}."));
        let found = found.fetch_optional(tx.conn()).await?.ok_or_else(missing)?;
        values.insert(variable.to_string(), tx.keyring().open(found.id, &found.value)?);
    }
    Ok(values)
}

/// The most specific of those for the image's registry.
pub(crate) async fn login(tx: &mut Tx, project: ProjectId, image: &ImageReference) -> Result<Option<Login>> {
    let logins = sqlx::query!(
        r#"select id, value, registry as "registry!: Repository", username as "username!" from secrets
           where project_id = $1 and registry is not null order by length(registry) desc"#,
        project.uuid()
    );
    let found = logins.fetch_all(tx.conn()).await?.into_iter().find(|login| login.registry.holds(image));
    let Some(found) = found else { return Ok(None) };
    let password = tx.keyring().open(found.id, &found.value)?;
    Ok(Some(Login { registry: found.registry.host().to_owned(), username: found.username, password }))
}

/// For an instance whose order `named` its image so. A project's wrong password must not keep it from the catalog's.
pub(crate) async fn login_if_own(
    tx: &mut Tx,
    project: ProjectId,
    named: &str,
    image: &ImageReference,
) -> Result<Option<Login>> {
    if is_own_image(named) { login(tx, project, image).await } else { Ok(None) }
}

/// A catalog image is named by a DNS label.
pub(crate) fn is_own_image(named: &str) -> bool {
    named.parse::<ImageReference>().is_ok_and(|image| image.is_qualified())
}

fn check(request: &SetSecret) -> Result<()> {
    let value = request.value.expose();
    if value.is_empty() || value.len() > MAX_BYTES || value.contains('\0') {
        return Err(Error::invalid("value", "Use from 1 byte to 32 KiB of text, without NUL."));
    }
    match (&request.registry, &request.username) {
        (Some(_), None) => Err(Error::invalid("username", "A registry's password needs its user name.")),
        (None, Some(_)) => Err(Error::invalid("registry", "Name the registry that the user name is for.")),
        _ => Ok(()),
    }
}

impl Compute {
    pub async fn secrets(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        project: &Ref<ProjectId>,
        page: &PageQuery,
    ) -> Result<Page<ProjectSecret>> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(org)).await?;
        let (project, paging) =
            (projects::find(&mut tx, project).await?.id.uuid(), Paging::<Name>::new(page)?);
        let secrets = select_secrets!(
            "and name > $2 order by name limit $3",
            project,
            paging.after_name(),
            paging.fetch()
        );
        Ok(paging.page(secrets.fetch_all(tx.conn()).await?, |secret| secret.name.clone()))
    }

    pub async fn secret(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        project: &Ref<ProjectId>,
        name: &Name,
    ) -> Result<ProjectSecret> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(org)).await?;
        let project = projects::find(&mut tx, project).await?.id;
        find(&mut tx, project, name).await?.ok_or(Error::NotFound("secret"))
    }

    pub async fn set_secret(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        project: &Ref<ProjectId>,
        name: &Name,
        request: SetSecret,
    ) -> Result<ProjectSecret> {
        let (mut tx, project) = self.write_in_project(ctx, org, project).await?;
        check(&request)?;
        let before = find(&mut tx, project.id, name).await?;
        tx.check_version(before.as_ref().map_or(0, |secret| secret.version))?;
        let others = sqlx::query_scalar!(
            "select count(*) from secrets where project_id = $1 and name <> $2",
            project.id.uuid(),
            name.as_str()
        );
        check_count(others.fetch_one(tx.conn()).await?, MAX_SECRETS, "secrets in a project")?;
        let id = before.map_or_else(SecretId::generate, |secret| secret.id);
        sqlx::query!(
            "insert into secrets (id, org_id, project_id, name, value, registry, username, updated_at)
             values ($1, $2, $3, $4, $5::bytea, $6, $7, $8)
             on conflict (id) do update
             set value = excluded.value, registry = $6, username = $7, updated_at = $8, version = secrets.version + 1",
            id.uuid(),
            tx.org()?.uuid(),
            project.id.uuid(),
            name.as_str(),
            tx.keyring().seal(id.uuid(), &request.value)?,
            request.registry.as_ref().map(Repository::as_str),
            request.username.as_ref().map(DisplayName::as_str),
            tx.now(),
        )
        .execute(tx.conn())
        .await
        .on_constraint("secrets_registry", || Error::taken("registry", "Another secret is for this registry. Replace that one."))?;
        let secret = find(&mut tx, project.id, name).await?.ok_or(Error::NotFound("secret"))?;
        let detail = json!({ "project": project.name, "registry": request.registry });
        tx.commit(Event::new("secret.set", id, name).detail(detail), secret).await
    }

    pub async fn delete_secret(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        project: &Ref<ProjectId>,
        name: &Name,
    ) -> Result<()> {
        let (mut tx, project) = self.write_in_project(ctx, org, project).await?;
        let secret = find(&mut tx, project.id, name).await?.ok_or(Error::NotFound("secret"))?;
        tx.check_version(secret.version)?;
        let user = sqlx::query_scalar!(
            "select min(name) from instances, jsonb_each_text(setup -> 'secrets')
             where project_id = $1 and deleted_at is null and value = $2",
            project.id.uuid(),
            name.as_str()
        );
        if let Some(instance) = user.fetch_one(tx.conn()).await? {
            return Err(Error::conflict(
                "in_use",
                format!("The instance {instance} needs this secret to start. Delete that first."),
            ));
        }
        sqlx::query!("delete from secrets where id = $1", secret.id.uuid()).execute(tx.conn()).await?;
        tx.commit(Event::new("secret.delete", secret.id, name).detail(json!({ "project": project.name })), ())
            .await
    }
}
