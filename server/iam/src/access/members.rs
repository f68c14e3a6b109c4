//! Who is in an org, in which role. Changing someone needs all that their role holds, so only an
//! owner can make or unmake an owner. The last one stays.

use berth_kernel::{
    Ctx, Error, Event, OnConstraint, Paging, Permission, Result, Scope, Signal, Tx, WriteTx, check_count,
};
use berth_types::{GroupId, Name, OrgId, Ref, UserId};
use berth_wire::{
    Page, PageQuery,
    access::BuiltInRole,
    iam::{Member, TransferOrg, UpdateMember},
};
use serde_json::json;

use super::roles;
use crate::{Iam, scim::directory};

/// Every request loads its caller's roles, so their number is bounded.
const MAX_ORGS: i64 = 100;
pub(crate) const OWNER: &str = BuiltInRole::Owner.as_str();

macro_rules! select_members {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Member,
            r#"select u.id, email, display_name, m.role, joined_at, m.version,
                      array(select distinct role from bound_roles($1, u.id) order by 1) as "bound_roles!",
                      exists (select from factors where user_id = u.id) as "second_factor!"
               from members m join users u on u.id = m.user_id where org_id = $1 "# + $rest $(, $arg)*
        )
    };
}

/// Makes the calling user a member.
pub(crate) async fn join(tx: &mut WriteTx, org: OrgId, role: Option<&str>) -> Result<()> {
    check_count(tx.ctx().grants().len().try_into().ok(), MAX_ORGS, "orgs for a user")?;
    let user = tx.ctx().user()?;
    sqlx::query!(
        "insert into members (org_id, user_id, role, joined_at) values ($1, $2, $3, $4)",
        org.uuid(),
        user.uuid(),
        role,
        tx.now()
    )
    .execute(tx.conn())
    .await
    .on_constraint("members_pkey", || {
        Error::conflict("already_exists", "You are a member of this org already.")
    })?;
    directory::admit(tx, org, user).await
}

pub(super) async fn find(tx: &mut Tx, user: UserId) -> Result<Member> {
    let found = select_members!("and user_id = $2", tx.org()?.uuid(), user.uuid());
    found.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("member"))
}

pub(super) async fn list(tx: &mut Tx, group: Option<GroupId>, page: &PageQuery) -> Result<Page<Member>> {
    let paging = Paging::<UserId>::new(page)?;
    let members = select_members!(
        "and ($2::uuid is null or user_id in (select user_id from group_people where group_id = $2))
         and user_id > $3 order by user_id limit $4",
        tx.org()?.uuid(),
        group.map(GroupId::uuid),
        paging.above(),
        paging.fetch()
    );
    Ok(paging.page(members.fetch_all(tx.conn()).await?, |member| member.id))
}

async fn set_role(tx: &mut WriteTx, member: &Member, role: Option<&str>) -> Result<Event> {
    sqlx::query!(
        "update members set role = $3, version = version + 1 where org_id = $1 and user_id = $2",
        tx.org()?.uuid(),
        member.id.uuid(),
        role
    )
    .execute(tx.conn())
    .await?;
    check_an_owner_is_left(tx).await?;

    let change = json!({ "role": role, "previous_role": member.role });
    Ok(Event::about_person("member.update", member.id, &member.email).detail(change))
}

/// Their bindings, groups, and the credentials that the org's provider gave them go too. Hold the org's lock.
pub(crate) async fn remove(tx: &mut WriteTx, action: &'static str, user: UserId) -> Result<Event> {
    let (org, member) = (tx.org()?, find(tx, user).await?);
    sqlx::query!("delete from members where org_id = $1 and user_id = $2", org.uuid(), user.uuid())
        .execute(tx.conn())
        .await?;
    check_an_owner_is_left(tx).await?;

    tx.signal(Signal::Org(org));
    Ok(Event::about_person(action, user, member.email)
        .detail(json!({ "role": member.role, "bound_roles": member.bound_roles })))
}

async fn check_an_owner_is_left(tx: &mut Tx) -> Result<()> {
    let owner = sqlx::query_scalar!(
        "select user_id from members where org_id = $1 and role = $2 limit 1",
        tx.org()?.uuid(),
        OWNER
    );
    let refusal = || Error::conflict("last_owner", "An org needs an owner. Make someone else one first.");
    owner.fetch_optional(tx.conn()).await?.map(drop).ok_or_else(refusal)
}

async fn find_for_change(tx: &mut WriteTx, user: UserId) -> Result<Member> {
    let member = find(tx, user).await?;
    roles::check_may_give(tx, "role", member.role.as_deref(), None).await?;
    tx.check_version(member.version).map(|()| member)
}

impl Iam {
    pub async fn members(&self, ctx: &Ctx, org: &Ref<OrgId>, page: &PageQuery) -> Result<Page<Member>> {
        list(&mut self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await?, None, page).await
    }

    pub async fn member(&self, ctx: &Ctx, org: &Ref<OrgId>, user: UserId) -> Result<Member> {
        find(&mut self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await?, user).await
    }

    pub async fn update_member(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        user: UserId,
        request: UpdateMember,
    ) -> Result<Member> {
        let mut tx = self.write_granting(ctx, org).await?;
        let (before, role) = (find_for_change(&mut tx, user).await?, request.role.as_ref().map(Name::as_str));
        roles::check_may_give(&mut tx, "role", role, None).await?;
        let event = set_role(&mut tx, &before, role).await?;
        let member = find(&mut tx, user).await?;
        tx.commit(event, member).await
    }

    pub async fn remove_member(&self, ctx: &Ctx, org: &Ref<OrgId>, user: UserId) -> Result<()> {
        let mut tx = self.write_access(ctx, org).await?;
        find_for_change(&mut tx, user).await?;
        let event = remove(&mut tx, "member.remove", user).await?;
        tx.commit(event, ()).await
    }

    /// A member can leave even an org whose barrier they cannot pass.
    pub async fn leave_org(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<()> {
        let (user, grant) = (ctx.user()?, ctx.grant(org).ok_or(Error::NotFound("org"))?);
        let mut tx = self.shared.verifier.write_in(ctx, grant.org).await?;
        tx.lock_one(grant.org).await?;
        let event = remove(&mut tx, "member.leave", user).await?;
        tx.commit(event, ()).await
    }

    /// Answers the new owner.
    pub async fn transfer_org(&self, ctx: &Ctx, org: &Ref<OrgId>, request: TransferOrg) -> Result<Member> {
        let mut tx = self.write_locked(ctx, Permission::OrgOwn, org).await?;
        ctx.check_sensitive()?;
        let from = find(&mut tx, ctx.user()?).await?;
        let to = find(&mut tx, request.member).await.map_err(|error| error.in_field("member"))?;
        if from.id == to.id {
            return Err(Error::invalid("member", "Choose someone other than yourself."));
        }
        let promoted = set_role(&mut tx, &to, Some(OWNER)).await?;
        let demoted = set_role(&mut tx, &from, Some(BuiltInRole::Admin.as_str())).await?;
        tx.record(promoted).await?;
        tx.record(demoted).await?;
        let owner = find(&mut tx, to.id).await?;
        tx.commit(Event::about_person("org.transfer", to.id, to.email), owner).await
    }
}
