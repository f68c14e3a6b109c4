//! Support grants: an operator asks, the org approves, and the access lapses by itself.

use berth_kernel::{Ctx, Error, Event, Paging, Permission, Result, Scope, Tx, WriteTx, check_range};
use berth_types::{OrgId, Ref, SupportGrantId, rfc3339};
use berth_wire::{
    Page, PageQuery,
    access::{BuiltInRole, RequestSupport, SupportAccess, SupportGrant, SupportState},
};
use serde_json::json;

use crate::{
    Iam,
    notices::{Notice, Readers, Topic},
    orgs,
};

macro_rules! select_grants {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            SupportGrant,
            r#"select g.id, o.name as org, operator_email as operator, reason, access as "access: _", hours,
                      case when state in ('requested', 'active') and expires_at <= now() then 'lapsed' else state end
                          as "state!: _",
                      g.created_at, date_trunc('second', expires_at) as "expires_at!"
               from support_grants g join orgs o on o.id = org_id
               where ($1::uuid is null or org_id = $1) "# + $rest $(, $arg)*
        )
    };
}

async fn find(tx: &mut Tx, id: SupportGrantId) -> Result<SupportGrant> {
    let found = select_grants!("and g.id = $2", tx.org()?.uuid(), id.uuid());
    found.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("support grant"))
}

/// Approves a request, or else denies it or ends the access.
async fn decide(mut tx: WriteTx, id: SupportGrantId, approve: bool) -> Result<SupportGrant> {
    tx.lock_one(id).await?;
    let (state, action) = match (find(&mut tx, id).await?.state, approve) {
        (SupportState::Requested, true) => (SupportState::Active, "support.approve"),
        (SupportState::Requested, false) => (SupportState::Denied, "support.deny"),
        (SupportState::Active, false) => (SupportState::Ended, "support.end"),
        (state, _) => {
            return Err(Error::conflict("invalid_state", format!("This support grant is {state} already.")));
        }
    };
    sqlx::query!(
        "update support_grants set state = $2, expires_at = now() + make_interval(hours => hours * $3::boolean::integer) where id = $1",
        id.uuid(),
        state.as_str(),
        approve,
    )
    .execute(tx.conn())
    .await?;
    let grant = find(&mut tx, id).await?;
    let detail = json!({ "access": grant.access, "expires_at": rfc3339(grant.expires_at) });
    tx.commit(Event::about_person(action, id, &grant.operator).in_installation().detail(detail), grant).await
}

impl Iam {
    /// An org's, or for an operator everyone's. Newest first.
    pub async fn support_grants(
        &self,
        ctx: &Ctx,
        scope: Scope<'_>,
        page: &PageQuery,
    ) -> Result<Page<SupportGrant>> {
        let permission =
            if matches!(scope, Scope::Org(_)) { Permission::OrgRead } else { Permission::SupportRequest };
        let mut tx = self.store.read(ctx, permission, scope).await?;
        let (org, paging) = (tx.org_if_any().map(OrgId::uuid), Paging::<SupportGrantId>::new(page)?);
        let grants =
            select_grants!("and g.id < $2 order by g.id desc limit $3", org, paging.below(), paging.fetch());
        Ok(paging.page(grants.fetch_all(tx.conn()).await?, |grant| grant.id))
    }

    /// It replaces the caller's earlier request to the org, if that is still open.
    pub async fn request_support(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: RequestSupport,
    ) -> Result<SupportGrant> {
        let mut tx = self.write_locked(ctx, Permission::SupportRequest, org).await?;
        ctx.check_sensitive()?;
        let (id, org, most) =
            (SupportGrantId::generate(), orgs::current(&mut tx).await?, self.settings().support_hours);
        if ctx.grant(&org.id.into()).is_some_and(|grant| !grant.support) {
            return Err(Error::conflict(
                "already_exists",
                "You are a member of this org, so ask it for a role instead.",
            ));
        }
        let (hours, access) = (request.hours.unwrap_or(most), request.access.unwrap_or(SupportAccess::Read));
        check_range("hours", hours, 1..=most)?;
        let operator = ctx.actor().name().unwrap_or_default();
        sqlx::query!(
            "with replaced as (
                 update support_grants set expires_at = least(expires_at, now())
                 where org_id = $2 and operator_id = $3 and state = 'requested'
             )
             insert into support_grants (id, org_id, operator_id, operator_email, reason, access, hours, state, created_at, expires_at)
             values ($1, $2, $3, $4, $5, $6, $7, 'requested', $8, now() + interval '7 days')",
            id.uuid(),
            org.id.uuid(),
            ctx.user()?.uuid(),
            operator,
            request.reason.as_str(),
            access.as_str(),
            hours,
            tx.now(),
        )
        .execute(tx.conn())
        .await?;
        let notice = Notice {
            topic: Topic::Security,
            readers: Readers::Holders(org.id, Permission::SupportApprove),
            subject: format!("The operator asks for access to {}", org.name),
            text: format!("{operator} asks to {access} your instances for {hours} hours: {}", request.reason),
            path: format!("/orgs/{}/support", org.name),
        };
        notice.send(&mut tx).await?;
        let (grant, detail) =
            (find(&mut tx, id).await?, json!({ "reason": request.reason, "access": access, "hours": hours }));
        tx.commit(Event::about_person("support.request", id, operator).detail(detail), grant).await
    }

    pub async fn approve_support(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        id: SupportGrantId,
    ) -> Result<SupportGrant> {
        let mut tx = self.store.write(ctx, Permission::SupportApprove, Scope::Org(org)).await?;
        ctx.check_sensitive()?;
        let given = role_for(find(&mut tx, id).await?.access).to_string();
        super::roles::check_may_give(&mut tx, "access", Some(&given), None).await?;
        decide(tx, id, true).await
    }

    /// Denies a request, or ends the access at once.
    pub async fn end_support(&self, ctx: &Ctx, org: &Ref<OrgId>, id: SupportGrantId) -> Result<SupportGrant> {
        decide(self.store.write(ctx, Permission::SupportApprove, Scope::Org(org)).await?, id, false).await
    }
}

/// The role whose permissions a grant gives.
pub(crate) fn role_for(access: SupportAccess) -> BuiltInRole {
    match access {
        SupportAccess::Read => BuiltInRole::Viewer,
        SupportAccess::Manage => BuiltInRole::Member,
    }
}
