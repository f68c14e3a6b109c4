//! The public keys of an org or of a pool.

use berth_catalog::pools;
use berth_iam::orgs;
use berth_kernel::{
    Ctx, Error, Event, OnConstraint, Paging, Permission, Result, Scope, WriteTx, check_count,
};
use berth_types::{OrgId, PoolId, Ref, SigningKeyId};
use berth_wire::{
    Page, PageQuery,
    signing::{CreateSigningKey, SigningKey},
};
use serde_json::json;
use uuid::Uuid;

use crate::Compute;

const MAX_KEYS: i64 = 20;

#[derive(Clone, Copy)]
pub enum KeyHolder<'a> {
    Org(&'a Ref<OrgId>),
    Pool(&'a Ref<PoolId>),
}

macro_rules! select_keys {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            SigningKey,
            "select id, name, (select name from pools where id = pool_id) as pool, public_key, fingerprint, created_at
             from signing_keys " + $rest $(, $arg)*
        )
    };
}

async fn find(tx: &mut WriteTx, holder: Uuid, key: &Ref<SigningKeyId>) -> Result<SigningKey> {
    let found = select_keys!("where holder = $1 and (id = $2 or name = $3)", holder, key.uuid(), key.name());
    found.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("signing key"))
}

fn event(action: &'static str, key: &SigningKey) -> Event {
    Event::new(action, key.id, &key.name).detail(json!({ "pool": key.pool, "fingerprint": key.fingerprint }))
}

impl Compute {
    /// An org's, or without one those of all pools. Oldest first.
    pub async fn signing_keys(
        &self,
        ctx: &Ctx,
        org: Option<&Ref<OrgId>>,
        page: &PageQuery,
    ) -> Result<Page<SigningKey>> {
        let mut tx = match org {
            Some(org) => {
                orgs::check_inside(ctx, org)?;
                self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await?
            }
            None => self.store.read(ctx, Permission::CatalogInspect, Scope::Installation).await?,
        };
        let paging = Paging::<SigningKeyId>::new(page)?;
        let keys = select_keys!(
            "where (holder = $1 or $1 is null and pool_id is not null) and id > $2 order by id limit $3",
            tx.org_if_any().map(OrgId::uuid),
            paging.above(),
            paging.fetch()
        );
        Ok(paging.page(keys.fetch_all(tx.conn()).await?, |key| key.id))
    }

    /// It binds what is launched from now on.
    pub async fn create_signing_key(
        &self,
        ctx: &Ctx,
        holder: KeyHolder<'_>,
        request: CreateSigningKey,
    ) -> Result<SigningKey> {
        let (mut tx, holder) = self.write_keys(ctx, holder).await?;
        let key = self.registries().and_then(|registries| registries.read_key(request.public_key.expose()));
        let key = key.map_err(|problem| Error::invalid("public_key", problem))?;
        let count = sqlx::query_scalar!("select count(*) from signing_keys where holder = $1", holder);
        check_count(count.fetch_one(tx.conn()).await?, MAX_KEYS, "signing keys")?;
        let (id, org) = (SigningKeyId::generate(), tx.org_if_any().map(OrgId::uuid));
        let inserted = sqlx::query!(
            "insert into signing_keys (id, org_id, pool_id, name, public_key, fingerprint, created_at)
             values ($1, $2, $3, $4, $5, $6, $7) on conflict on constraint signing_keys_once do nothing",
            id.uuid(),
            org,
            org.is_none().then_some(holder),
            request.name.as_str(),
            key.pem,
            key.fingerprint,
            tx.now(),
        );
        let inserted = inserted.execute(tx.conn()).await;
        if inserted.on_name_taken("signing_keys_name", "signing key", &request.name)?.rows_affected() == 0 {
            return Err(Error::taken("public_key", "This key has been added already."));
        }
        let key = find(&mut tx, holder, &id.into()).await?;
        tx.commit(event("signing_key.create", &key), key).await
    }

    /// Without the last one, no signature is required.
    pub async fn delete_signing_key(
        &self,
        ctx: &Ctx,
        holder: KeyHolder<'_>,
        key: &Ref<SigningKeyId>,
    ) -> Result<()> {
        let (mut tx, holder) = self.write_keys(ctx, holder).await?;
        let key = find(&mut tx, holder, key).await?;
        sqlx::query!("delete from signing_keys where id = $1", key.id.uuid()).execute(tx.conn()).await?;
        tx.commit(event("signing_key.delete", &key), ()).await
    }

    async fn write_keys(&self, ctx: &Ctx, holder: KeyHolder<'_>) -> Result<(WriteTx, Uuid)> {
        match holder {
            KeyHolder::Org(org) => {
                let mut tx = self.store.write(ctx, Permission::PolicyManage, Scope::Org(org)).await?;
                ctx.check_sensitive()?;
                let org = orgs::lock_open(&mut tx).await?.id;
                Ok((tx, org.uuid()))
            }
            KeyHolder::Pool(pool) => {
                let mut tx = self.store.write(ctx, Permission::CatalogManage, Scope::Installation).await?;
                let pool = pools::find(&mut tx, pool).await?.id;
                tx.lock_one(pool).await?;
                Ok((tx, pool.uuid()))
            }
        }
    }
}
