//! The keys of service accounts.

use berth_kernel::{Ctx, Error, Event, Permission, Permissions, Result, Scope, check_range};
use berth_types::{OrgId, Ref, ServiceAccountId, TokenId, rfc3339};
use berth_wire::{
    Page, PageQuery,
    credentials::{CreateKey, RotateKey, Token, TokenKind},
};
use serde_json::json;
use time::{Duration, OffsetDateTime};

use super::{
    Draft, Witness,
    tokens::{self, Holder},
};
use crate::{
    Iam,
    access::{check_permissions, service_accounts},
    projects,
};

const MAX_NETWORKS: usize = 50;

impl Iam {
    pub async fn keys(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        account: &Ref<ServiceAccountId>,
        page: &PageQuery,
    ) -> Result<Page<Token>> {
        let mut tx = self.store.read(ctx, Permission::AccessManage, Scope::Org(org)).await?;
        let holder = Holder::ServiceAccount(tx.org()?, service_accounts::find(&mut tx, account).await?.id);
        tokens::list(&mut tx, holder, page).await
    }

    pub async fn create_key(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        account: &Ref<ServiceAccountId>,
        request: CreateKey,
    ) -> Result<Token> {
        let mut tx = self.write_granting(ctx, org).await?;
        let account = service_accounts::find_to_act_as(&mut tx, account).await?;
        if request.allowed_ips.len() > MAX_NETWORKS {
            return Err(Error::invalid("allowed_ips", format!("Use at most {MAX_NETWORKS} networks.")));
        }
        let project = projects::find_if_named(&mut tx, request.project.as_ref()).await;
        let draft = Draft {
            expires_at: request.expires_at.clone(),
            permissions: request.permissions.as_deref().map(check_permissions).transpose()?,
            project: project.map_err(|error| error.in_field("project"))?.map(|project| project.id),
            allowed_ips: request.allowed_ips.iter().map(ToString::to_string).collect(),
            ..Draft::new(TokenKind::Key, &request.name, Witness::default())
        };
        let holder = Holder::ServiceAccount(tx.org()?, account.id);
        let key = draft.mint(&mut tx, holder).await?;
        let mut detail = json!(request);
        detail["service_account"] = account.name.into();
        tx.commit(Event::new("key.create", key.id, &key.name).detail(detail), key).await
    }

    /// Makes a key like this one, and has this one expire after the overlap.
    pub async fn rotate_key(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        account: &Ref<ServiceAccountId>,
        key: &Ref<TokenId>,
        request: RotateKey,
    ) -> Result<Token> {
        let mut tx = self.write_granting(ctx, org).await?;
        let account = service_accounts::find_to_act_as(&mut tx, account).await?;
        let holder = Holder::ServiceAccount(tx.org()?, account.id);
        let old = tokens::find(&mut tx, holder, key).await?;
        if old.kind != TokenKind::Key {
            return Err(Error::conflict(
                "invalid_state",
                "A workload's token is not rotated. Exchange for a new one.",
            ));
        }
        let (overlap, now) =
            (request.overlap_hours.unwrap_or(24), OffsetDateTime::now_utc().truncate_to_second());
        check_range("overlap_hours", overlap, 0..=720)?;
        let old_end = old.expires_at.as_ref().map(|time| time.instant());
        let ends = old_end.into_iter().fold(now + Duration::hours(overlap.into()), Ord::min);
        let row = sqlx::query!(
            "update tokens set expires_at = $2, stated_expires_at = $3 where id = $1 returning project_id, first_expires_at",
            old.id.uuid(),
            ends,
            rfc3339(ends),
        );
        let row = row.fetch_one(tx.conn()).await?;
        let lifetime = row.first_expires_at.map(|end| end - old.created_at);
        let draft = Draft {
            project: row.project_id.map(Into::into),
            expires_at: request.expires_at.or(lifetime.map(|lifetime| (now + lifetime).into())),
            permissions: old.permissions.as_deref().map(Permissions::of),
            allowed_ips: old.allowed_ips,
            ..Draft::new(TokenKind::Key, &old.name, Witness::default())
        };
        let key = draft.mint(&mut tx, holder).await?;
        let detail = json!({
            "service_account": account.name, "successor": key.id, "expires_at": rfc3339(ends), "previous_expires_at": old.expires_at,
        });
        tx.commit(Event::new("key.rotate", old.id, &old.name).detail(detail), key).await
    }

    pub async fn delete_key(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        account: &Ref<ServiceAccountId>,
        key: &Ref<TokenId>,
    ) -> Result<()> {
        let mut tx = self.write_access(ctx, org).await?;
        let account = service_accounts::find(&mut tx, account).await?;
        let holder = Holder::ServiceAccount(tx.org()?, account.id);
        let key = tokens::delete(&mut tx, holder, key).await?;
        tx.commit(
            Event::new("key.delete", key.id, key.name).detail(json!({ "service_account": account.name })),
            (),
        )
        .await
    }
}
