//! The decision whether a caller gets a transaction, and which rows that transaction can reach.

use berth_types::{OrgId, ProjectId, Ref, UserId};
use berth_wire::access::OperatorRole;

use crate::{Actor, Ctx, Error, Grant, Permission, Permissions, Result};

/// What a transaction is about.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// If the caller holds the permission only in some projects, the transaction reaches only those.
    Org(&'a Ref<OrgId>),
    /// An org that the calling user is founding. The store picks its id.
    NewOrg,
    /// The calling user's own things.
    User,
    Installation,
}

/// The row-level security policy that a transaction runs under.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Public,
    User(UserId),
    /// With the only projects that it reaches, unless it reaches all.
    Tenant(OrgId, Option<Vec<ProjectId>>),
    Operator,
    System,
}

impl Ctx {
    /// What opening a transaction would check, for work that comes before one.
    pub fn require(&self, permission: Permission, scope: Scope<'_>) -> Result<()> {
        authorize(self, permission, scope).map(drop)
    }
}

pub(crate) fn authorize(ctx: &Ctx, permission: Permission, scope: Scope<'_>) -> Result<Access> {
    match (ctx.actor(), scope) {
        (Actor::System(_) | Actor::Node(_), _) => Ok(Access::System),
        (_, Scope::Installation) if permission == Permission::CatalogRead => Ok(Access::Public),
        (Actor::Anonymous, _) => Err(Ctx::no_credential()),
        (_, Scope::User) if permission == Permission::SelfManage => Ok(Access::User(ctx.user()?)),
        (_, Scope::NewOrg) if permission == Permission::SelfManage => {
            ctx.user().map(|_| Access::Tenant(OrgId::generate(), None))
        }
        (_, Scope::Installation) => {
            as_operator(ctx, permission, Permissions::of_operator(OperatorRole::Admin))
                .unwrap_or(Err(Error::NotFound("resource")))
        }
        (_, Scope::Org(org)) => {
            let grant = ctx.grant(org).filter(|_| Permissions::IN_ORGS.contains(permission));
            match (
                grant.map(|grant| as_tenant(grant, permission)),
                as_operator(ctx, permission, Permissions::OVER_ORGS),
            ) {
                (Some(Ok(access)), _) | (_, Some(Ok(access))) => Ok(access),
                (tenant, operator) => tenant.or(operator).unwrap_or(Err(Error::NotFound("org"))),
            }
        }
        _ => Err(Error::NotFound("resource")),
    }
}

fn as_tenant(grant: &Grant, permission: Permission) -> Result<Access> {
    match (grant.barrier, grant.refusal(permission, None)) {
        (Some(barrier), _) => Err(Error::Barred(barrier)),
        (None, Some(refusal)) => Err(Error::Forbidden(refusal)),
        (None, None) => Ok(Access::Tenant(grant.org, grant.holdings.projects_with(permission))),
    }
}

/// `None` unless the caller is an operator, and the permission is among the `possible` ones.
fn as_operator(ctx: &Ctx, permission: Permission, possible: Permissions) -> Option<Result<Access>> {
    let operator = ctx.operator().filter(|_| possible.contains(permission))?;
    Some(match (operator.barrier, operator.refusal(permission)) {
        (Some(barrier), _) => Err(Error::Barred(barrier)),
        (None, Some(refusal)) => Err(Error::Forbidden(refusal)),
        (None, None) => Ok(Access::Operator),
    })
}

impl Access {
    /// The statement that opens a transaction and sets its policy, in one round trip.
    /// Only fixed words and UUIDs go into it.
    pub(crate) fn begin(&self, ctx: &Ctx, mode: &'static str) -> String {
        let mut sql = format!("begin {mode}");
        let mut set = |name: &str, value: &dyn std::fmt::Display| {
            sql += &format!("; set local \"berth.{name}\" = '{value}'")
        };
        match self {
            Self::Public => set("access", &"public"),
            Self::Operator => set("access", &"operator"),
            Self::System => set("access", &"system"),
            Self::User(user) => {
                set("access", &"user");
                set("user", &user.uuid());
            }
            Self::Tenant(org, projects) => {
                set("access", &"tenant");
                set("org", &org.uuid());
                if let Some(projects) = projects {
                    let ids: Vec<_> = projects.iter().map(|project| project.uuid().to_string()).collect();
                    set("projects", &format_args!("{{{}}}", ids.join(",")));
                }
            }
        }
        if ctx.idempotency.is_some() {
            set("caller", &ctx.actor().uuid());
        }
        sql
    }
}

#[cfg(test)]
mod tests {
    use berth_wire::access::BuiltInRole;

    use super::*;
    use crate::{Barrier, Holdings, Identity, Operator};

    fn grant(role: BuiltInRole) -> Grant {
        Grant {
            org: OrgId::generate(),
            org_name: "acme".into(),
            org_display_name: "Acme".into(),
            role: Some(role.to_string()),
            holdings: Holdings::default().with(Permissions::of_role(role), None),
            barrier: None,
            support: false,
        }
    }

    fn user(role: Option<OperatorRole>, grants: &[Grant]) -> Ctx {
        let actor = Actor::User { id: UserId::generate(), email: "a@example.com".into() };
        let operator = role.map(|role| Operator { role, barrier: None });
        Ctx::new(Identity { actor, grants: grants.to_vec(), operator, credential: None }, None)
    }

    fn in_org(ctx: &Ctx, permission: Permission, org: OrgId) -> Result<Access, &'static str> {
        authorize(ctx, permission, Scope::Org(&org.into())).map_err(|error| error.code())
    }

    #[test]
    fn a_role_counts_in_its_own_org_only() {
        let grants = [grant(BuiltInRole::Viewer)];
        let (viewer, own) = (user(None, &grants), grants[0].org);
        assert_eq!(in_org(&viewer, Permission::InstanceRead, own), Ok(Access::Tenant(own, None)));
        assert_eq!(in_org(&viewer, Permission::InstanceManage, own), Err("forbidden"));
        assert_eq!(in_org(&viewer, Permission::InstanceRead, OrgId::generate()), Err("not_found"));
    }

    #[test]
    fn operators_see_bills_but_neither_workloads_nor_an_orgs_audit_log() {
        let (operator, org) = (user(Some(OperatorRole::Admin), &[]), OrgId::generate());
        assert_eq!(in_org(&operator, Permission::UsageRead, org), Ok(Access::Operator));
        assert_eq!(in_org(&operator, Permission::InstanceRead, org), Err("not_found"));
        assert_eq!(in_org(&operator, Permission::AuditRead, org), Err("not_found"));
        assert!(authorize(&operator, Permission::Reconcile, Scope::Installation).is_err());
        assert_eq!(
            in_org(&user(Some(OperatorRole::Hardware), &[]), Permission::UsageRead, org),
            Err("forbidden")
        );
    }

    #[test]
    fn an_owner_cannot_set_the_orgs_quota_or_pass_its_barrier() {
        let grants = [
            grant(BuiltInRole::Owner),
            Grant { barrier: Some(Barrier::SingleSignOn), ..grant(BuiltInRole::Owner) },
        ];
        let owner = user(None, &grants);
        assert_eq!(in_org(&owner, Permission::QuotaManage, grants[0].org), Err("not_found"));
        assert_eq!(in_org(&owner, Permission::OrgRead, grants[1].org), Err("sso_required"));
    }
}
