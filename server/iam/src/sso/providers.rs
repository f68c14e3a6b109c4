//! Connecting a provider.

use std::collections::BTreeMap;

use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, Tx, WriteTx};
use berth_types::{DisplayName, Name, OrgId, ProviderId, Ref};
use berth_wire::{
    access::OperatorRole,
    sso::{Provider, SetProvider},
};
use serde_json::json;

use crate::{Iam, access::roles, orgs, outside::OidcClient, people};

const MAX_SCOPES: usize = 20;
const MAX_OPERATOR_GROUPS: usize = 50;

type OperatorGroups = sqlx::types::Json<BTreeMap<String, OperatorRole>>;

pub(super) struct Stored {
    pub(super) provider: Provider,
    pub(super) org: Option<OrgId>,
    pub(super) client: OidcClient,
}

fn permission(scope: Scope<'_>) -> Permission {
    if matches!(scope, Scope::Org(_)) { Permission::SecurityManage } else { Permission::InstallationManage }
}

impl Iam {
    /// Each provider has its own, so that one cannot pass off another's answer as its own.
    pub fn redirect_uri(&self, org: Option<&str>) -> String {
        self.url(&org.map_or_else(|| "/sso/callback".to_owned(), |org| format!("/sso/{org}/callback")))
    }

    /// An org's provider, or with `None` the installation's.
    pub(super) async fn load_provider(
        &self,
        tx: &mut Tx,
        org: Option<&Ref<OrgId>>,
    ) -> Result<Option<Stored>> {
        let row = sqlx::query!(
            r#"select p.id, org_id, o.name as "org_name?", p.display_name, issuer, client_id, client_secret, scopes, groups_claim,
                      checks_second_factor, default_role, p.version,
                      operator_groups as "operator_groups: OperatorGroups"
               from providers p left join orgs o on o.id = org_id
               where org_id = $1 or o.name = $2 or num_nonnulls(org_id, $1, $2) = 0"#,
            org.and_then(Ref::uuid),
            org.and_then(Ref::name),
        );
        let Some(row) = row.fetch_optional(tx.conn()).await? else { return Ok(None) };
        let client = OidcClient {
            issuer: row.issuer.clone(),
            id: row.client_id.clone(),
            secret: tx.keyring().open(row.id, &row.client_secret)?,
            redirect_uri: self.redirect_uri(row.org_name.as_deref()),
            scopes: row.scopes.clone(),
            groups_claim: row.groups_claim.clone(),
        };
        let provider = Provider {
            id: row.id.into(),
            display_name: row.display_name,
            issuer: row.issuer,
            client_id: row.client_id,
            scopes: row.scopes,
            groups_claim: row.groups_claim,
            checks_second_factor: row.checks_second_factor,
            default_role: row.default_role,
            operator_groups: row.operator_groups.0,
            redirect_uri: client.redirect_uri.clone(),
            version: row.version,
        };
        Ok(Some(Stored { provider, org: row.org_id.map(Into::into), client }))
    }

    async fn own_provider(&self, tx: &mut Tx) -> Result<Option<Stored>> {
        let org = tx.org_if_any().map(Ref::Id);
        self.load_provider(tx, org.as_ref()).await
    }

    /// An org's, or the installation's.
    pub async fn provider(&self, ctx: &Ctx, scope: Scope<'_>) -> Result<Provider> {
        let mut tx = self.store.read(ctx, permission(scope), scope).await?;
        Ok(self.own_provider(&mut tx).await?.ok_or(Error::NotFound("provider"))?.provider)
    }

    pub async fn set_provider(&self, ctx: &Ctx, scope: Scope<'_>, request: SetProvider) -> Result<Provider> {
        ctx.require(permission(scope), scope)?;
        ctx.check_sensitive()?;
        check_request(&request, matches!(scope, Scope::Org(_)))?;
        self.limit_costly(ctx)?;
        self.shared
            .outside
            .oidc
            .check(request.issuer.as_str())
            .await
            .map_err(|cause| Error::invalid("issuer", cause))?;

        let mut tx = self.write_provider(ctx, scope).await?;
        let before = self.own_provider(&mut tx).await?;
        tx.check_version(before.as_ref().map_or(0, |before| before.provider.version))?;
        let default_role = request.default_role.as_ref().map(Name::as_str);
        roles::check_may_give(&mut tx, "default_role", default_role, None).await?;
        // Another issuer must not be handed the secret that was meant for this one.
        let kept = before.as_ref().filter(|before| before.client.issuer == request.issuer.as_str());
        let secret = request.client_secret.as_ref().or(kept.map(|before| &before.client.secret));
        let secret = secret.ok_or_else(|| Error::invalid("client_secret", "Enter the client's secret."))?;
        let id = before.as_ref().map_or_else(ProviderId::generate, |before| before.provider.id);
        let sealed = tx.keyring().seal(id.uuid(), secret)?;
        sqlx::query!(
            "with strangers as (delete from identities where provider_id = $1 and issuer <> $4)
             insert into providers (id, org_id, display_name, issuer, client_id, client_secret, scopes, groups_claim,
                                    checks_second_factor, default_role, operator_groups)
             values ($1, $2, $3, $4, $5, $6::bytea, $7, $8, $9, $10, $11)
             on conflict (id) do update
             set display_name = $3, issuer = $4, client_id = $5, client_secret = $6::bytea, scopes = $7, groups_claim = $8,
                 checks_second_factor = $9, default_role = $10, operator_groups = $11, version = providers.version + 1",
            id.uuid(),
            tx.org_if_any().map(OrgId::uuid),
            request.display_name.as_str(),
            request.issuer.as_str(),
            request.client_id.as_str(),
            sealed,
            &request.scopes.iter().map(ToString::to_string).collect::<Vec<_>>(),
            request.groups_claim.as_ref().map_or("groups", DisplayName::as_str),
            request.checks_second_factor,
            default_role,
            json!(request.operator_groups),
        )
        .execute(tx.conn())
        .await?;
        let provider = self.own_provider(&mut tx).await?.ok_or(Error::NotFound("provider"))?.provider;
        let described = |provider: Option<&Provider>, new_secret: bool| {
            let mut fields = provider.map_or_else(|| json!({}), |provider| json!(provider));
            fields["secret_replaced"] = new_secret.into();
            fields
        };
        let (was, is) = (
            described(before.as_ref().map(|before| &before.provider), false),
            described(Some(&provider), request.client_secret.is_some()),
        );
        tx.commit(Event::new("provider.set", id, &provider.display_name).changes(&was, &is), provider).await
    }

    /// Its links to accounts go with it, and so do the sessions and tokens that rested on it.
    pub async fn delete_provider(&self, ctx: &Ctx, scope: Scope<'_>) -> Result<()> {
        let mut tx = self.write_provider(ctx, scope).await?;
        let provider = self.own_provider(&mut tx).await?.ok_or(Error::NotFound("provider"))?.provider;
        tx.check_version(provider.version)?;
        if tx.org_if_any().is_some() && orgs::current(&mut tx).await?.require_sso {
            return Err(Error::conflict("in_use", "The org requires single sign-on. Turn that off first."));
        }
        sqlx::query!("delete from providers where id = $1", provider.id.uuid()).execute(tx.conn()).await?;
        if tx.org_if_any().is_none() {
            sqlx::query!(
                "update users set operator_role = null, role_from_provider = false where role_from_provider"
            )
            .execute(tx.conn())
            .await?;
            people::check_an_admin_is_left(&mut tx).await?;
        }
        tx.commit(Event::new("provider.delete", provider.id, provider.display_name), ()).await
    }

    async fn write_provider(&self, ctx: &Ctx, scope: Scope<'_>) -> Result<WriteTx> {
        let mut tx = self.store.write(ctx, permission(scope), scope).await?;
        ctx.check_sensitive()?;
        match tx.org_if_any() {
            Some(_) => drop(orgs::lock_open(&mut tx).await?),
            None => tx.lock_one(self.store.installation()).await?,
        }
        Ok(tx)
    }
}

fn check_request(request: &SetProvider, of_org: bool) -> Result<()> {
    roles::check_not_owner("default_role", request.default_role.as_ref())?;
    let (field, problem) = if request.scopes.len() > MAX_SCOPES
        || request.scopes.iter().any(|scope| scope.as_str().contains(' '))
    {
        ("scopes", format!("Use at most {MAX_SCOPES} scopes, each without spaces."))
    } else if request
        .client_secret
        .as_ref()
        .is_some_and(|secret| !(1..=1000).contains(&secret.expose().len()))
    {
        ("client_secret", "Use from 1 to 1,000 characters.".to_owned())
    } else if of_org && !request.operator_groups.is_empty() {
        ("operator_groups", "Only the installation's provider can make operators.".to_owned())
    } else if request.operator_groups.len() > MAX_OPERATOR_GROUPS {
        ("operator_groups", format!("Use at most {MAX_OPERATOR_GROUPS} groups."))
    } else if !of_org && request.default_role.is_some() {
        ("default_role", "Only an org's provider gives a role in an org.".to_owned())
    } else {
        return Ok(());
    };
    Err(Error::invalid(field, problem))
}
