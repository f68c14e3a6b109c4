//! Roles: the built-in ones, and those that an org defines.

use berth_kernel::{
    Ctx, Error, Event, Holdings, OnConstraint, Permission, Permissions, Result, Scope, Tx, WriteTx,
    check_count,
};
use berth_types::{DisplayName, Name, OrgId, ProjectId, Ref, RoleId};
use berth_wire::access::{BuiltInRole, CreateRole, Role, UpdateRole};
use serde_json::json;

use super::{check_holds, check_permissions};
use crate::Iam;

const MAX_ROLES: i64 = 100;

fn built_in(role: BuiltInRole) -> Role {
    let (name, permissions) = (role.to_string(), Permissions::of_role(role).iter().collect());
    Role { id: None, display_name: name[..1].to_uppercase() + &name[1..], name, permissions, version: 0 }
}

async fn all(tx: &mut Tx) -> Result<Vec<Role>> {
    let custom =
        sqlx::query!("select * from roles where org_id = $1 order by name", tx.org()?.uuid()).map(|row| {
            Role {
                id: Some(row.id.into()),
                name: row.name,
                display_name: row.display_name,
                permissions: Permissions::named(&row.permissions).iter().collect(),
                version: row.version,
            }
        });
    Ok(BuiltInRole::ALL.iter().copied().map(built_in).chain(custom.fetch_all(tx.conn()).await?).collect())
}

pub(super) async fn find(tx: &mut Tx, role: &Ref<RoleId>) -> Result<Role> {
    let is_it =
        |known: &Role| role.name() == Some(&known.name) || known.id.is_some_and(|id| *role == id.into());
    all(tx).await?.into_iter().find(is_it).ok_or(Error::NotFound("role"))
}

/// Checks that a role which a request names in `field` exists, and that the caller holds all that it gives.
pub(crate) async fn check_may_give(
    tx: &mut Tx,
    field: &str,
    role: Option<&str>,
    project: Option<ProjectId>,
) -> Result<()> {
    let Some(name) = role else { return Ok(()) };
    let role =
        find(tx, &name.parse().map_err(Error::internal)?).await.map_err(|error| error.in_field(field))?;
    check_holds(tx, &Holdings::default().with(Permissions::of(&role.permissions), project))
}

/// For anything but a member's own role.
pub(crate) fn check_not_owner(field: &str, role: Option<&Name>) -> Result<()> {
    if role.is_some_and(|role| role.as_str() == BuiltInRole::Owner.as_str()) {
        return Err(Error::invalid(
            field,
            "Only a person can own an org, as their own role. Use admin instead.",
        ));
    }
    Ok(())
}

/// What a custom role may hold. Owning an org is for its owners, who are counted.
fn check_definition(tx: &Tx, list: &[Permission]) -> Result<Permissions> {
    let permissions = check_permissions(list)?;
    if permissions.contains(Permission::OrgOwn) {
        return Err(Error::invalid("permissions", "Only the owner role can hold org.own."));
    }
    check_holds(tx, &Holdings::default().with(permissions, None)).map(|()| permissions)
}

async fn find_custom(tx: &mut WriteTx, role: &Ref<RoleId>) -> Result<(RoleId, Role)> {
    let role = find(tx, role).await?;
    let id = role.id.ok_or_else(|| {
        Error::conflict("built_in", "A built-in role cannot be changed. Create one of your own.")
    })?;
    check_holds(tx, &Holdings::default().with(Permissions::of(&role.permissions), None))?;
    tx.check_version(role.version).map(|()| (id, role))
}

impl Iam {
    /// The built-in ones, then the org's own by name.
    pub async fn roles(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<Vec<Role>> {
        all(&mut self.read_access(ctx, org).await?).await
    }

    pub async fn role(&self, ctx: &Ctx, org: &Ref<OrgId>, role: &Ref<RoleId>) -> Result<Role> {
        find(&mut self.read_access(ctx, org).await?, role).await
    }

    pub async fn create_role(&self, ctx: &Ctx, org: &Ref<OrgId>, request: CreateRole) -> Result<Role> {
        let mut tx = self.write_access(ctx, org).await?;
        let (id, permissions) = (RoleId::generate(), check_definition(&tx, &request.permissions)?);
        if request.name.as_str().parse::<BuiltInRole>().is_ok() {
            return Err(Error::name_taken("role", &request.name));
        }
        check_count(
            (all(&mut tx).await?.len() - BuiltInRole::ALL.len()).try_into().ok(),
            MAX_ROLES,
            "custom roles",
        )?;
        sqlx::query!(
            "insert into roles (id, org_id, name, display_name, permissions) values ($1, $2, $3, $4, $5)",
            id.uuid(),
            tx.org()?.uuid(),
            request.name.as_str(),
            request.name.or_titled(&request.display_name),
            &permissions.words(),
        )
        .execute(tx.conn())
        .await
        .on_name_taken("roles_name", "role", &request.name)?;
        let role = find(&mut tx, &id.into()).await?;
        tx.commit(Event::new("role.create", id, &role.name).detail(json!(request)), role).await
    }

    /// It counts at once for all who have the role.
    pub async fn update_role(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        role: &Ref<RoleId>,
        request: UpdateRole,
    ) -> Result<Role> {
        let mut tx = self.write_granting(ctx, org).await?;
        let (id, before) = find_custom(&mut tx, role).await?;
        let permissions = check_definition(&tx, request.permissions.as_ref().unwrap_or(&before.permissions))?;
        sqlx::query!(
            "update roles set display_name = coalesce($2, display_name), permissions = $3, version = version + 1 where id = $1",
            id.uuid(),
            request.display_name.as_ref().map(DisplayName::as_str),
            &permissions.words(),
        )
        .execute(tx.conn())
        .await?;
        let role = find(&mut tx, role).await?;
        let detail = json!({
            "display_name": role.display_name, "permissions": role.permissions, "previous_permissions": before.permissions,
        });
        tx.commit(Event::new("role.update", id, &role.name).detail(detail), role).await
    }

    pub async fn delete_role(&self, ctx: &Ctx, org: &Ref<OrgId>, role: &Ref<RoleId>) -> Result<()> {
        let mut tx = self.write_access(ctx, org).await?;
        let (id, role) = find_custom(&mut tx, role).await?;
        let user = sqlx::query_scalar!(
            "select 'a member' from members where org_id = $1 and role = $2
             union all select 'a service account' from service_accounts where org_id = $1 and role = $2
             union all select 'a binding' from bindings where org_id = $1 and role = $2
             union all select 'an invitation' from invitations where org_id = $1 and role = $2 and expires_at > now()
             union all select 'the identity provider' from providers where org_id = $1 and default_role = $2
             limit 1",
            tx.org()?.uuid(),
            role.name,
        );
        if let Some(user) = user.fetch_optional(tx.conn()).await?.flatten() {
            return Err(Error::conflict(
                "in_use",
                format!("The role {} is still used by {user}. Change that first.", role.name),
            ));
        }
        sqlx::query!("delete from roles where id = $1", id.uuid()).execute(tx.conn()).await?;
        tx.commit(
            Event::new("role.delete", id, role.name).detail(json!({ "permissions": role.permissions })),
            (),
        )
        .await
    }

    /// Everyone in an org can see who holds what in it. Operators cannot.
    pub(crate) async fn read_access(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<Tx> {
        crate::orgs::check_inside(ctx, org)?;
        self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await
    }
}
