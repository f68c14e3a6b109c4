//! This service's part of erasing a person or an org. A higher one does its own in the same transaction, and commits.

use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, WriteTx, audit};
use berth_types::{OrgId, Ref, UserId};
use berth_wire::account::Standing;
use serde_json::json;

use super::users;
use crate::{Iam, orgs};

/// What a record shows where it named someone who has been erased.
pub const ERASED: &str = "erased user";

impl Iam {
    /// Answers a transaction with the system's access and its event, and every address that the user had, in lower case.
    pub async fn begin_erasing_user(&self, ctx: &Ctx, user: UserId) -> Result<(WriteTx, Vec<String>)> {
        self.seal_for_erasure(ctx).await?;
        let (mut tx, found) = self.change_user(ctx, Permission::InstallationManage, user).await?;
        if found.standing != Standing::Disabled {
            return Err(Error::conflict(
                "invalid_state",
                "Only a disabled user can be erased. Disable them first.",
            ));
        }
        tx.elevate(&self.shared.verifier).await?;
        tx.lift_timeouts().await?;
        let orgs = users::orgs_of(&mut tx, Some(user)).await?;
        tx.lock(&Vec::from_iter(orgs.iter().map(|org| org.uuid()))).await?;
        let ownerless = sqlx::query_scalar!(
            "select name from members own join orgs on id = org_id
             where user_id = $1 and role = 'owner'
               and not exists (select from members where org_id = own.org_id and role = 'owner' and user_id <> $1)",
            user.uuid()
        );
        if let Some(org) = ownerless.fetch_optional(tx.conn()).await? {
            let detail =
                format!("They are the only owner of {org}. Enable them to transfer or close it first.");
            return Err(Error::conflict("last_owner", detail));
        }

        let mut had = audit::addresses_of(&mut tx, user).await?;
        had.push(found.email.to_lowercase());
        let addresses = sqlx::query_scalar!(
            r#"select distinct address as "address!" from unnest($2::text[]) address
               where not exists (select from users where lower(email) = address and id <> $1)"#,
            user.uuid(),
            &had,
        );
        let addresses = addresses.fetch_all(tx.conn()).await?;
        sqlx::query!(
            "with a as (delete from members where user_id = $1), b as (delete from tokens where user_id = $1),
                  c as (delete from factors where user_id = $1), d as (delete from recovery_codes where user_id = $1),
                  e as (delete from identities where user_id = $1), f as (delete from preferences where user_id = $1),
                  g as (delete from notifications where user_id = $1), h as (delete from invitations where lower(email) = any($2)),
                  i as (delete from one_time_secrets where user_id = $1 or lower(email) = any($2)),
                  j as (delete from directory_users where user_id = $1 or lower(email) = any($2)),
                  k as (update support_grants set operator_email = $3 where operator_id = $1)
             update users set email = id || '@erased.invalid', display_name = $3, password_hash = null, operator_role = null,
                              role_from_provider = false, managed_by = null, version = version + 1
             where id = $1",
            user.uuid(),
            &addresses,
            ERASED,
        )
        .execute(tx.conn())
        .await?;
        let events = audit::erase_person(&mut tx, user, &addresses).await?;
        let event = Event::new("user.erase", user, ERASED).detail(json!({ "events": events }));
        tx.record(event.in_orgs(orgs)).await.map(|_| (tx, addresses))
    }

    /// As [`Iam::begin_erasing_user`], for an org that has closed.
    pub async fn begin_erasing_org(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<(WriteTx, OrgId)> {
        self.seal_for_erasure(ctx).await?;
        let mut tx = self.store.write(ctx, Permission::InstallationManage, Scope::Installation).await?;
        let id = orgs::id_of(&mut tx, org).await?;
        tx.elevate(&self.shared.verifier).await?;
        tx.lift_timeouts().await?;
        let name = sqlx::query_scalar!(
            "with a as (delete from notifications where sent_in = $1), b as (delete from support_grants where org_id = $1)
             update orgs set display_name = name, version = version + 1 where id = $1 and closed_at is not null returning name",
            id.uuid()
        );
        let name = name.fetch_optional(tx.conn()).await?;
        let name = name
            .ok_or_else(|| Error::conflict("invalid_state", "Only an org that has closed can be erased."))?;
        let events = audit::erase_log(&mut tx, id).await?;
        let event = Event::new("org.erase", id, name).detail(json!({ "events": events }));
        tx.record(event.in_orgs([id])).await.map(|_| (tx, id))
    }

    async fn seal_for_erasure(&self, ctx: &Ctx) -> Result<()> {
        ctx.require(Permission::InstallationManage, Scope::Installation)?;
        ctx.check_sensitive()?;
        audit::seal_all(&self.store).await
    }
}
