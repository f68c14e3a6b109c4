//! Workload identity: an outside OpenID Connect token, such as a CI job's, buys a short-lived token
//! of a service account that trusts it.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use berth_kernel::{Actor, Ctx, Error, Event, OnConstraint, Permission, Result, Scope, Tx, check_count};
use berth_types::{OrgId, Ref, Secret, ServiceAccountId, TrustId, printable};
use berth_wire::credentials::{CreateTrust, ExchangeToken, Token, TokenKind, Trust};
use serde_json::{Value, json};
use time::Duration;

use super::{Draft, Witness, tokens::Holder};
use crate::{Iam, access::service_accounts, one_time::keyed_by, orgs, outside::Claims};

const LIFETIME: Duration = Duration::HOUR;
const MAX_TRUSTS: i64 = 50;
const MAX_CLAIMS: usize = 20;

async fn trusts(tx: &mut Tx, account: ServiceAccountId) -> Result<Vec<Trust>> {
    let trusts = sqlx::query!(
        r#"select id, name, issuer, audience, subject, claims as "claims: sqlx::types::Json<BTreeMap<String, String>>"
           from trusts where service_account_id = $1 order by name"#,
        account.uuid()
    );
    let trusts = trusts.map(|row| Trust {
        id: row.id.into(),
        name: row.name,
        issuer: row.issuer,
        audience: row.audience,
        subject: row.subject,
        claims: row.claims.0,
    });
    Ok(trusts.fetch_all(tx.conn()).await?)
}

/// A star comes only after two whole parts: `repo:*` and `repo:acme*` would match strangers' repositories.
fn is_pattern(subject: &str) -> bool {
    let stem = subject.strip_suffix('*').filter(|stem| {
        stem.ends_with([':', '/']) && stem.split([':', '/']).filter(|part| !part.is_empty()).count() >= 2
    });
    !stem.unwrap_or(subject).contains('*')
}

fn matches(trust: &Trust, claims: &Claims) -> bool {
    let is = |name: &str, wanted: &str| match claims.get(name) {
        Some(Value::String(text)) => text == wanted,
        Some(Value::Array(items)) => items.iter().any(|item| item == wanted),
        Some(other @ (Value::Bool(_) | Value::Number(_))) => {
            serde_json::from_str::<Value>(wanted).is_ok_and(|value| value == *other)
        }
        _ => false,
    };
    let subject = claims.get("sub").and_then(Value::as_str).unwrap_or_default();
    trust.subject.strip_suffix('*').map_or(subject == trust.subject, |stem| subject.starts_with(stem))
        && is("iss", &trust.issuer)
        && is("aud", &trust.audience)
        && trust.claims.iter().all(|(name, wanted)| is(name, wanted))
}

/// What a token says of itself. It only picks the trust to check it against.
fn unverified(token: &Secret) -> Option<Claims> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.expose().split('.').nth(1)?).ok()?).ok()
}

impl Iam {
    pub async fn trusts(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        account: &Ref<ServiceAccountId>,
    ) -> Result<Vec<Trust>> {
        let mut tx = self.store.read(ctx, Permission::AccessManage, Scope::Org(org)).await?;
        let account = service_accounts::find(&mut tx, account).await?;
        trusts(&mut tx, account.id).await
    }

    pub async fn create_trust(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        account: &Ref<ServiceAccountId>,
        request: CreateTrust,
    ) -> Result<Trust> {
        let mut tx = self.write_granting(ctx, org).await?;
        let (org, account) =
            (orgs::current(&mut tx).await?, service_accounts::find_to_act_as(&mut tx, account).await?);
        check_count(
            trusts(&mut tx, account.id).await?.len().try_into().ok(),
            MAX_TRUSTS,
            "trusts for a service account",
        )?;
        if !is_pattern(request.subject.as_str()) {
            return Err(Error::invalid(
                "subject",
                "Use a whole subject, or end at least two of its parts with `:*` or `/*`, such as repo:acme/train:*.",
            ));
        }
        if request.claims.len() > MAX_CLAIMS {
            return Err(Error::invalid("claims", format!("Use at most {MAX_CLAIMS} claims.")));
        }
        let trust = Trust {
            id: TrustId::generate(),
            name: request.name.to_string(),
            issuer: request.issuer.to_string(),
            audience: request
                .audience
                .map_or_else(|| self.url(&format!("/orgs/{}", org.name)), |given| given.to_string()),
            subject: request.subject.to_string(),
            claims: request
                .claims
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect(),
        };
        sqlx::query!(
            "insert into trusts (id, org_id, service_account_id, name, issuer, audience, subject, claims)
             values ($1, $2, $3, $4, $5, $6, $7, $8)",
            trust.id.uuid(),
            org.id.uuid(),
            account.id.uuid(),
            trust.name,
            trust.issuer,
            trust.audience,
            trust.subject,
            json!(trust.claims),
        )
        .execute(tx.conn())
        .await
        .on_name_taken("trusts_name", "trust", &trust.name)?;
        let detail = json!({ "service_account": account.name, "trust": trust });
        tx.commit(Event::new("trust.create", trust.id, &trust.name).detail(detail), trust).await
    }

    /// The tokens that it bought end with it.
    pub async fn delete_trust(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        account: &Ref<ServiceAccountId>,
        trust: &Ref<TrustId>,
    ) -> Result<()> {
        let mut tx = self.write_access(ctx, org).await?;
        let account = service_accounts::find(&mut tx, account).await?;
        let deleted = sqlx::query!(
            r#"delete from trusts where service_account_id = $1 and (id = $2 or name = $3) returning id as "id: TrustId", name"#,
            account.id.uuid(),
            trust.uuid(),
            trust.name(),
        );
        let deleted = deleted.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("trust"))?;
        tx.commit(
            Event::new("trust.delete", deleted.id, deleted.name)
                .detail(json!({ "service_account": account.name })),
            (),
        )
        .await
    }

    /// Every refusal reads the same. The org's audit log has the reason.
    pub async fn exchange_token(&self, ctx: &Ctx, request: ExchangeToken) -> Result<Token> {
        const REFUSED: Error = Error::Unauthenticated(
            "This service account does not trust that token. The org's audit log says why.",
        );
        self.limit_costly(ctx)?;
        let mut tx = self.store.read_as_system("workload identity").await?;
        let account = sqlx::query!(
            r#"select s.id as "id: ServiceAccountId", s.name, org_id as "org: OrgId"
               from service_accounts s join orgs o on o.id = org_id
               where (o.id = $1 or o.name = $2) and (s.id = $3 or s.name = $4)"#,
            request.org.uuid(),
            request.org.name(),
            request.service_account.uuid(),
            request.service_account.name(),
        );
        let account = account.fetch_optional(tx.conn()).await?.ok_or(REFUSED)?;
        let trusts = trusts(&mut tx, account.id).await?;
        drop(tx);

        let token = Secret::new(request.token.expose().trim());
        let said = unverified(&token).unwrap_or_default();
        let trust = match trusts.iter().find(|trust| matches(trust, &said)) {
            Some(trust) => {
                self.shared.outside.oidc.verify(&trust.issuer, &trust.audience, &token).await.map(|_| trust)
            }
            None => Err("No trust matches its issuer, audience, subject and claims.".to_owned()),
        };
        let claim =
            |name| said.get(name).map(|value| printable(value.as_str().unwrap_or(&value.to_string()), 500));
        let mut detail = json!({ "issuer": claim("iss"), "audience": claim("aud"), "subject": claim("sub") });
        let event = Event::new("workload.sign_in", account.id, &account.name).in_orgs([account.org]);
        let trust = match trust {
            Ok(trust) => trust,
            Err(reason) => {
                detail["reason"] = printable(&reason, 500).into();
                let tx = self.shared.verifier.write(&ctx.clone().with_idempotency(None)).await?;
                return tx.commit(event.refused().detail(detail), ()).await.and(Err(REFUSED));
            }
        };
        let mut tx = self.shared.verifier.write(&keyed_by(ctx, token.expose())).await?;
        let actor = Actor::ServiceAccount { id: account.id, name: account.name };
        tx.act_as(&self.shared.verifier, self.without_grants(actor, ctx.origin_or_new()));
        let draft = Draft {
            trust: Some(trust.id),
            ..Draft::new(TokenKind::Workload, &trust.name, Witness::default())
        };
        let bought =
            draft.lasting(LIFETIME).mint(&mut tx, Holder::ServiceAccount(account.org, account.id)).await?;
        (detail["trust"], detail["credential"]) = (json!(trust.name), json!(bought.id));
        tx.commit(event.detail(detail), bought).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_only_for_the_rest_after_a_separator() {
        assert!(["repo:acme/train:ref:main", "repo:acme/*", "repo:acme/train:*"].into_iter().all(is_pattern));
        assert!(!["*", "repo:*", "repo:acme*", "repo:*/train", "repo:*:*"].into_iter().any(is_pattern));
    }
}
