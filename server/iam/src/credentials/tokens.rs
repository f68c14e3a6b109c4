//! Making, listing and deleting credentials of any kind.

use berth_kernel::{Error, OnConstraint, Paging, Permissions, Result, Tx, WriteTx, check_count, token};
use berth_types::{OrgId, ProjectId, Ref, ServiceAccountId, StatedTime, TokenId, TrustId, UserId};
use berth_wire::{
    Page, PageQuery,
    credentials::{Token, TokenKind},
};
use time::{Duration, OffsetDateTime};
use uuid::Uuid;

const PREFIX: &str = "berth_";
/// For each holder and kind.
const MAX_TOKENS: i64 = 200;
const MAX_WORKLOAD_TOKENS: i64 = 10_000;

macro_rules! select_tokens {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query!(
            r#"select t.id, kind as "kind: TokenKind", t.name, hint, permissions, allowed_ips, t.created_at,
                      (select name from projects where id = project_id) as project,
                      stated_expires_at as "expires_at: StatedTime", last_used_at, last_used_ip
               from tokens t "# + $rest $(, $arg)*
        )
        .map(|row| Token {
            id: row.id.into(),
            kind: row.kind,
            name: row.name,
            hint: row.hint,
            permissions: row.permissions.map(|words| Permissions::named(&words).iter().collect()),
            project: row.project,
            allowed_ips: row.allowed_ips,
            created_at: row.created_at.truncate_to_second(),
            expires_at: row.expires_at,
            last_used_at: row.last_used_at.map(OffsetDateTime::truncate_to_second),
            last_used_ip: row.last_used_ip,
            token: None,
        })
    };
}

#[derive(Clone, Copy)]
pub(crate) enum Holder {
    User(UserId),
    ServiceAccount(OrgId, ServiceAccountId),
}

impl Holder {
    fn uuid(self) -> Uuid {
        match self {
            Self::User(id) => id.uuid(),
            Self::ServiceAccount(_, id) => id.uuid(),
        }
    }
}

impl From<UserId> for Holder {
    fn from(user: UserId) -> Self {
        Self::User(user)
    }
}

/// What was shown to get a credential. The table `tokens` explains each field.
#[derive(Default)]
pub(crate) struct Witness {
    pub(crate) second_factor: bool,
    pub(crate) confirmed_at: Option<OffsetDateTime>,
    pub(crate) vouched_by: Vec<Uuid>,
    pub(crate) second_factor_for: Vec<Uuid>,
    pub(crate) confined_to: Option<Uuid>,
    pub(crate) identity_id: Option<Uuid>,
}

impl Witness {
    pub(crate) fn just_now() -> Self {
        Self { confirmed_at: Some(OffsetDateTime::now_utc()), ..Self::default() }
    }

    /// What a token gets from the credential that makes it: all but its confirmation. The lock makes
    /// a recovery of the account either come first, or see the new token.
    pub(super) async fn inherited(tx: &mut WriteTx, user: UserId, from: TokenId) -> Result<Self> {
        tx.lock_one(user).await?;
        let witness = sqlx::query_as!(
            Self,
            "select second_factor, null::timestamptz as confirmed_at, vouched_by, second_factor_for, confined_to, identity_id
             from tokens where id = $1 and is_live(tokens)",
            from.uuid()
        );
        witness.fetch_optional(tx.conn()).await?.ok_or(Error::Unauthenticated("Sign in again."))
    }
}

pub(crate) struct Draft {
    pub(super) kind: TokenKind,
    pub(super) name: String,
    pub(super) witness: Witness,
    pub(super) expires_at: Option<StatedTime>,
    pub(super) idle_seconds: Option<i32>,
    pub(super) permissions: Option<Permissions>,
    pub(super) project: Option<ProjectId>,
    pub(super) allowed_ips: Vec<String>,
    pub(super) trust: Option<TrustId>,
    /// With its fingerprint.
    pub(super) public_key: Option<(String, String)>,
}

impl Draft {
    pub(crate) fn new(kind: TokenKind, name: impl ToString, witness: Witness) -> Self {
        Self {
            kind,
            name: name.to_string(),
            witness,
            expires_at: None,
            idle_seconds: None,
            permissions: None,
            project: None,
            allowed_ips: Vec::new(),
            trust: None,
            public_key: None,
        }
    }

    pub(crate) fn lasting(self, lifetime: Duration) -> Self {
        Self { expires_at: Some((OffsetDateTime::now_utc().truncate_to_second() + lifetime).into()), ..self }
    }

    pub(crate) async fn mint(self, tx: &mut WriteTx, holder: Holder) -> Result<Token> {
        if self.expires_at.as_ref().is_some_and(|time| time.instant() <= OffsetDateTime::now_utc()) {
            return Err(Error::invalid("expires_at", "Use a time in the future, or leave it out."));
        }
        self.make_room(tx, holder).await?;
        let (user, account, org) = match holder {
            Holder::User(id) => (Some(id.uuid()), None, None),
            Holder::ServiceAccount(org, id) => (None, Some(id.uuid()), Some(org.uuid())),
        };
        let has_secret = !matches!(self.kind, TokenKind::Browser | TokenKind::Ssh);
        let (id, secret) = (TokenId::generate(), has_secret.then(|| token::mint(PREFIX)));
        let (public_key, fingerprint) = self.public_key.unzip();
        let (witness, permissions) = (self.witness, self.permissions.map(Permissions::words));
        sqlx::query!(
            "insert into tokens (id, kind, user_id, service_account_id, org_id, name, hash, hint, created_at, expires_at,
                                 stated_expires_at, idle_seconds, permissions, project_id, allowed_ips, second_factor,
                                 confirmed_at, vouched_by, second_factor_for, confined_to, identity_id, trust_id,
                                 last_used_at, last_used_ip, public_key, fingerprint, first_expires_at)
             values ($1, $2, $3, $4, $5, $6, $7, $8, now(), $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21,
                     case when $2 = 'browser' then now() end, case when $2 = 'browser' then $22 end, $23, $24, $9)",
            id.uuid(),
            self.kind.as_str(),
            user,
            account,
            org,
            self.name,
            secret.as_ref().map(token::hash),
            secret.as_ref().map_or("", |secret| &secret.expose()[secret.expose().len() - 4..]),
            self.expires_at.as_ref().map(StatedTime::instant),
            self.expires_at.as_ref().map(StatedTime::as_str),
            self.idle_seconds,
            permissions.as_deref(),
            self.project.map(ProjectId::uuid),
            &self.allowed_ips,
            witness.second_factor,
            witness.confirmed_at,
            &witness.vouched_by,
            &witness.second_factor_for,
            witness.confined_to,
            witness.identity_id,
            self.trust.map(TrustId::uuid),
            tx.ctx().origin().and_then(|origin| origin.ip).map(|ip| ip.to_string()),
            public_key,
            fingerprint,
        )
        .execute(tx.conn())
        .await
        .on_constraint("tokens_fingerprint", || Error::taken("public_key", "This key has been added already."))?;
        let made = select_tokens!("where t.id = $1", id.uuid()).fetch_one(tx.conn()).await?;
        Ok(Token { token: secret, ..made })
    }

    /// Tokens that people name are refused at the limit. Of the others the oldest makes way, so
    /// that signing in always works.
    async fn make_room(&self, tx: &mut WriteTx, holder: Holder) -> Result<()> {
        let (holder, kind) = (holder.uuid(), self.kind.as_str());
        if matches!(self.kind, TokenKind::Personal | TokenKind::Key | TokenKind::Ssh) {
            let count = sqlx::query_scalar!(
                "select count(*) from tokens where holder_id = $1 and kind = $2 and is_live(tokens)",
                holder,
                kind
            );
            return check_count(count.fetch_one(tx.conn()).await?, MAX_TOKENS, "tokens for one holder");
        }
        let most = if self.kind == TokenKind::Workload { MAX_WORKLOAD_TOKENS } else { MAX_TOKENS };
        sqlx::query!(
            "delete from tokens where id in (
                 select id from tokens where holder_id = $1 and kind = $2 and confined_to is not distinct from $3
                 order by id desc offset $4
             )",
            holder,
            kind,
            self.witness.confined_to,
            most - 1,
        )
        .execute(tx.conn())
        .await?;
        Ok(())
    }
}

/// Those that still work, newest first, but no browsers or SSH keys. A confined caller sees only the tokens
/// that are confined as they are.
pub(super) async fn list(tx: &mut Tx, holder: Holder, page: &PageQuery) -> Result<Page<Token>> {
    let paging = Paging::<TokenId>::new(page)?;
    let tokens = select_tokens!(
        "where holder_id = $1 and hash is not null and is_live(t) and ($2::uuid is null or user_id is null or confined_to = $2)
           and t.id < $3 order by t.id desc limit $4",
        holder.uuid(),
        tx.ctx().confined_to().map(OrgId::uuid),
        paging.below(),
        paging.fetch()
    );
    Ok(paging.page(tokens.fetch_all(tx.conn()).await?, |token| token.id))
}

/// Names need not be unique, so that a token can be replaced by one of the same name.
pub(super) async fn find(tx: &mut Tx, holder: Holder, token: &Ref<TokenId>) -> Result<Token> {
    let found = select_tokens!(
        "where holder_id = $1 and hash is not null and is_live(t) and ($2::uuid is null or user_id is null or confined_to = $2)
           and (t.id = $3 or t.name = $4) limit 2",
        holder.uuid(),
        tx.ctx().confined_to().map(OrgId::uuid),
        token.uuid(),
        token.name()
    );
    let mut found = found.fetch_all(tx.conn()).await?;
    match found.pop() {
        Some(token) if found.is_empty() => Ok(token),
        Some(_) => {
            Err(Error::conflict("ambiguous_name", "Several tokens have this name. Use the id of one."))
        }
        None => Err(Error::NotFound("token")),
    }
}

pub(super) async fn delete(tx: &mut WriteTx, holder: Holder, token: &Ref<TokenId>) -> Result<Token> {
    let token = find(tx, holder, token).await?;
    sqlx::query!("delete from tokens where id = $1", token.id.uuid()).execute(tx.conn()).await?;
    Ok(token)
}
