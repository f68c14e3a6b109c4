//! Service accounts: a place in one org for a program.

use berth_kernel::{Ctx, Error, Event, OnConstraint, Paging, Result, Tx, check_count};
use berth_types::{Name, OrgId, Ref, ServiceAccountId};
use berth_wire::{
    Page, PageQuery,
    credentials::{CreateServiceAccount, ServiceAccount},
    iam::UpdateMember,
};
use serde_json::json;

use super::{check_holds, reasons, roles};
use crate::Iam;

const MAX_ACCOUNTS: i64 = 1000;

macro_rules! select_accounts {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(ServiceAccount, "select id, name, role, created_at from service_accounts where org_id = $1 " + $rest $(, $arg)*)
    };
}

pub(crate) async fn find(tx: &mut Tx, account: &Ref<ServiceAccountId>) -> Result<ServiceAccount> {
    let found =
        select_accounts!("and (id = $2 or name = $3)", tx.org()?.uuid(), account.uuid(), account.name());
    found.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("service account"))
}

/// Whoever makes a key or a trust can act as the account, so they must hold all that it does.
pub(crate) async fn find_to_act_as(tx: &mut Tx, account: &Ref<ServiceAccountId>) -> Result<ServiceAccount> {
    let account = find(tx, account).await?;
    let holdings = reasons::holdings(tx, account.id.uuid(), account.role.as_deref()).await?;
    check_holds(tx, &holdings).map(|()| account)
}

async fn check_role<'a>(tx: &mut Tx, role: Option<&'a Name>) -> Result<Option<&'a str>> {
    roles::check_not_owner("role", role)?;
    let role = role.map(Name::as_str);
    roles::check_may_give(tx, "role", role, None).await.map(|()| role)
}

impl Iam {
    pub async fn service_accounts(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        page: &PageQuery,
    ) -> Result<Page<ServiceAccount>> {
        let mut tx = self.read_access(ctx, org).await?;
        let paging = Paging::<Name>::new(page)?;
        let accounts = select_accounts!(
            "and name > $2 order by name limit $3",
            tx.org()?.uuid(),
            paging.after_name(),
            paging.fetch()
        );
        Ok(paging.page(accounts.fetch_all(tx.conn()).await?, |account| account.name.clone()))
    }

    pub async fn service_account(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        account: &Ref<ServiceAccountId>,
    ) -> Result<ServiceAccount> {
        find(&mut self.read_access(ctx, org).await?, account).await
    }

    pub async fn create_service_account(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: CreateServiceAccount,
    ) -> Result<ServiceAccount> {
        let mut tx = self.write_access(ctx, org).await?;
        let role = check_role(&mut tx, request.role.as_ref()).await?;
        let (id, org) = (ServiceAccountId::generate(), tx.org()?.uuid());
        let count = sqlx::query_scalar!("select count(*) from service_accounts where org_id = $1", org);
        check_count(count.fetch_one(tx.conn()).await?, MAX_ACCOUNTS, "service accounts in an org")?;
        sqlx::query!(
            "insert into service_accounts (id, org_id, name, role, created_at) values ($1, $2, $3, $4, $5)",
            id.uuid(),
            org,
            request.name.as_str(),
            role,
            tx.now(),
        )
        .execute(tx.conn())
        .await
        .on_name_taken("service_accounts_name", "service account", &request.name)?;
        let account = find(&mut tx, &id.into()).await?;
        tx.commit(Event::new("service_account.create", id, &request.name).detail(json!(request)), account)
            .await
    }

    /// Its keys have the new role from their next request.
    pub async fn update_service_account(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        account: &Ref<ServiceAccountId>,
        request: UpdateMember,
    ) -> Result<ServiceAccount> {
        let mut tx = self.write_granting(ctx, org).await?;
        let (before, role) =
            (find(&mut tx, account).await?, check_role(&mut tx, request.role.as_ref()).await?);
        sqlx::query!("update service_accounts set role = $2 where id = $1", before.id.uuid(), role)
            .execute(tx.conn())
            .await?;
        let (account, detail) =
            (find(&mut tx, account).await?, json!({ "role": role, "previous_role": before.role }));
        tx.commit(Event::new("service_account.update", account.id, &account.name).detail(detail), account)
            .await
    }

    /// Its keys, trusts and bindings go with it.
    pub async fn delete_service_account(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        account: &Ref<ServiceAccountId>,
    ) -> Result<()> {
        let mut tx = self.write_access(ctx, org).await?;
        let account = find(&mut tx, account).await?;
        sqlx::query!("delete from service_accounts where id = $1", account.id.uuid())
            .execute(tx.conn())
            .await?;
        tx.commit(Event::new("service_account.delete", account.id, &account.name), ()).await
    }
}
