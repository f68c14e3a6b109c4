//! Invitations. The link goes only to the invited address, so it also shows that someone owns that address.

use berth_kernel::{
    Ctx, Error, Event, Paging, Permission, Permissions, Result, Scope, Tx, WriteTx, audit::Recorded,
    check_count, mail, token,
};
use berth_types::{InvitationId, Name, OrgId, Ref, Secret};
use berth_wire::{
    Page, PageQuery,
    account::Link,
    iam::{CreateInvitation, Invitation, Org},
};
use serde_json::json;
use time::{Duration, OffsetDateTime};

use super::{members, reasons, roles};
use crate::{Iam, orgs, people::users};

const LIFETIME: Duration = Duration::days(7);
const MAX_OPEN: i64 = 1000;

/// The invited address, and the org's display name.
pub(crate) async fn peek(tx: &mut Tx, secret: &Secret) -> Result<Option<(String, String)>> {
    let found = sqlx::query!(
        "select email, display_name from invitations join orgs on orgs.id = org_id where hash = $1 and expires_at > now()",
        token::hash(secret)
    );
    Ok(found.map(|row| (row.email, row.display_name)).fetch_optional(tx.conn()).await?)
}

/// Makes the calling user a member, and records that. It needs the system's access.
pub(crate) async fn accept(tx: &mut WriteTx, secret: &Secret) -> Result<(OrgId, Recorded)> {
    let (user, hash) = (tx.ctx().user()?, token::hash(secret));
    let unusable = || {
        Error::invalid(
            "token",
            "This invitation is used, expired, or for another address. Ask for a new one.",
        )
    };
    let org = sqlx::query_scalar!("select org_id from invitations where hash = $1", hash)
        .fetch_optional(tx.conn())
        .await?;
    let org = OrgId::from(org.ok_or_else(unusable)?);
    tx.lock_one(org).await?;
    let invited = sqlx::query!(
        "delete from invitations i using users u
         where hash = $1 and expires_at > now() and u.id = $2 and lower(u.email) = lower(i.email)
         returning i.role, u.email, invited_by, (
             select role from members where org_id = i.org_id and user_id = invited_by
             union all select role from service_accounts where id = invited_by
         ) as senders_role",
        hash,
        user.uuid(),
    );
    let invited = invited.fetch_optional(tx.conn()).await?.ok_or_else(unusable)?;
    // The grant happens now, so its sender must hold now what it gives.
    let held = reasons::holdings_in(tx, org, invited.invited_by, invited.senders_role.as_deref()).await?;
    let given = reasons::holdings_in(tx, org, user.uuid(), invited.role.as_deref()).await?;
    if held.lacks_of(&given.with(Permissions::of(&[Permission::AccessManage]), None)).is_some() {
        return Err(Error::invalid(
            "token",
            "Whoever sent this invitation can no longer give its role. Ask for a new one.",
        ));
    }
    members::join(tx, org, invited.role.as_deref()).await?;
    let event = Event::about_person("member.join", user, invited.email).in_orgs([org]);
    tx.record(event.detail(json!({ "role": invited.role, "method": "invitation" })))
        .await
        .map(|recorded| (org, recorded))
}

impl Iam {
    /// Those that can still be accepted.
    pub async fn invitations(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        page: &PageQuery,
    ) -> Result<Page<Invitation>> {
        let mut tx = self.store.read(ctx, Permission::AccessManage, Scope::Org(org)).await?;
        let paging = Paging::<InvitationId>::new(page)?;
        let invitations = sqlx::query_as!(
            Invitation,
            "select id, email, role, expires_at from invitations
             where org_id = $1 and id < $2 and expires_at > now() order by id desc limit $3",
            tx.org()?.uuid(),
            paging.below(),
            paging.fetch(),
        );
        Ok(paging.page(invitations.fetch_all(tx.conn()).await?, |invitation| invitation.id))
    }

    pub async fn create_invitation(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: CreateInvitation,
    ) -> Result<Invitation> {
        let mut tx = self.write_granting(ctx, org).await?;
        let (org, role) = (orgs::current(&mut tx).await?, request.role.as_ref().map(Name::as_str));
        roles::check_may_give(&mut tx, "role", role, None).await?;
        self.check_mail()?;
        self.shared.limits.invitations.check(&org.id)?;
        let standing = sqlx::query!(
            r#"select (select count(*) from invitations where org_id = $1 and expires_at > now()) as open,
                      exists (select from members join users on users.id = user_id
                              where org_id = $1 and lower(email) = lower($2)) as "member!""#,
            org.id.uuid(),
            request.email.as_str(),
        );
        let standing = standing.fetch_one(tx.conn()).await?;
        if standing.member {
            return Err(Error::taken("email", "They are a member already."));
        }
        check_count(standing.open, MAX_OPEN, "open invitations")?;

        let secret = token::mint("berth_invite_");
        let invitation = Invitation {
            id: InvitationId::generate(),
            email: request.email.to_string(),
            role: role.map(str::to_owned),
            expires_at: OffsetDateTime::now_utc().truncate_to_second() + LIFETIME,
        };
        sqlx::query!(
            "insert into invitations (id, org_id, email, role, hash, expires_at, invited_by) values ($1, $2, $3, $4, $5, $6, $7)
             on conflict (org_id, lower(email)) do update
             set id = $1, email = $3, role = $4, hash = $5, expires_at = $6, invited_by = $7",
            invitation.id.uuid(),
            org.id.uuid(),
            invitation.email,
            role,
            token::hash(&secret),
            invitation.expires_at,
            ctx.actor().uuid(),
        )
        .execute(tx.conn())
        .await?;
        // It names the org by its label: a display name is free text, and could pose as anyone.
        let (sender, url) = (
            ctx.actor().name().unwrap_or_default(),
            self.url(&format!("/invitation?token={}", secret.expose())),
        );
        let text =
            format!("{sender} invites you to the org {}. Accept within seven days:\n\n{url}\n", org.name);
        mail::send(&mut tx, &invitation.email, format!("You are invited to {}", org.name), text).await?;
        let event = Event::about_person("invitation.create", invitation.id, &invitation.email);
        tx.commit(event.detail(json!({ "role": role })), invitation).await
    }

    pub async fn delete_invitation(&self, ctx: &Ctx, org: &Ref<OrgId>, id: InvitationId) -> Result<()> {
        let mut tx = self.write_access(ctx, org).await?;
        let email = sqlx::query_scalar!(
            "delete from invitations where org_id = $1 and id = $2 returning email",
            tx.org()?.uuid(),
            id.uuid()
        );
        let email = email.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("invitation"))?;
        tx.commit(Event::about_person("invitation.delete", id, email), ()).await
    }

    /// Answers the org that the caller has joined.
    pub async fn accept_invitation(&self, ctx: &Ctx, request: Link) -> Result<Org> {
        ctx.user()?;
        users::check_unconfined(ctx)?;
        let mut tx = self.shared.verifier.write(ctx).await?;
        let (org, recorded) = accept(&mut tx, &request.token).await?;
        let org = orgs::find(&mut tx, org).await?;
        tx.commit(recorded, org).await
    }
}
