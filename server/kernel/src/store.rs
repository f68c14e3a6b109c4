//! The only way to the database. It hides the pool, and hands out a transaction only to a caller
//! who has a permission in a scope.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use berth_types::{InstallationId, OrgId, ReplicaId};
use sqlx::{AssertSqlSafe, Connection, PgPool};
use tokio::sync::OnceCell;
use tower_sessions_sqlx_store::PostgresStore;

use crate::{
    Clock, Ctx, Error, Identity, Keyring, Origin, Permission, Result, Scope, Signal, Subscription, Tx,
    WriteTx,
    audit::Signer,
    authorize::{Access, authorize},
    crowd::Crowd,
    pools::Pools,
    schema,
    signal::Signals,
};

/// A tenant's writes touch a few rows by key, and planning them each time would cost more than running
/// them. A kept plan must not scan a table just because it was small when the plan was made.
const TENANT_WRITE: &str =
    "read write; set local plan_cache_mode = force_generic_plan; set local enable_seqscan = off";

#[derive(Clone, Debug)]
pub struct StoreSettings {
    pub max_connections: u32,
    /// How long after its last renewal a replica counts as dead, and others take over its work.
    pub replica_lease: Duration,
    /// A store that only checks the data needs no keys.
    pub keyring: Keyring,
    /// For how long audit events keep their names and addresses, unless for ever.
    pub audit_names_kept: Option<Duration>,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            max_connections: 16,
            replica_lease: Duration::from_secs(10),
            keyring: Keyring::default(),
            audit_names_kept: None,
        }
    }
}

#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    pools: Pools,
    clock: Clock,
    signals: Signals,
    installation: InstallationId,
    replica: ReplicaId,
    settings: StoreSettings,
    signer: OnceCell<Signer>,
    /// Each of tenants' writes is in it, from when it asks for a connection.
    crowd: Crowd,
}

impl Store {
    /// The [`Verifier`] comes only from here, and belongs to the service that checks credentials.
    pub async fn connect(url: &str, clock: Clock, settings: StoreSettings) -> Result<(Self, Verifier)> {
        let pools = Pools::connect(url, settings.max_connections).await?;
        let crowd = Crowd::of(settings.max_connections as usize / 2);
        let installation = schema::installation(&pools.shared).await?;
        let (signals, replica) = (Signals::new(), ReplicaId::generate());
        let signer = OnceCell::new();
        let store =
            Self(Arc::new(Inner { pools, clock, signals, installation, replica, settings, signer, crowd }));
        Ok((store.clone(), Verifier(store)))
    }

    pub async fn read(&self, ctx: &Ctx, permission: Permission, scope: Scope<'_>) -> Result<Tx> {
        self.begin(ctx, permission, authorize(ctx, permission, scope)?, scope, "read only").await
    }

    /// Open it before checking anything that can change: a repeated request ends here, with
    /// [`Error::Repeated`], and must not be refused for the effects of its first time.
    pub async fn write(&self, ctx: &Ctx, permission: Permission, scope: Scope<'_>) -> Result<WriteTx> {
        let access = authorize(ctx, permission, scope)?;
        let mode = if matches!(access, Access::Tenant(..)) { TENANT_WRITE } else { "read write" };
        let tx = self.begin(ctx, permission, access, scope, mode).await?;
        WriteTx::new(tx).await
    }

    /// [`Store::read`] for a named part of Berth, across all orgs.
    pub async fn read_as_system(&self, name: &'static str) -> Result<Tx> {
        self.read(&Ctx::system(name), Permission::Reconcile, Scope::Installation).await
    }

    /// [`Store::write`] for a named part of Berth, across all orgs.
    pub async fn write_as_system(&self, name: &'static str) -> Result<WriteTx> {
        self.write(&Ctx::system(name), Permission::Reconcile, Scope::Installation).await
    }

    /// A write with the system's access, in the caller's name.
    pub(crate) async fn write_for(&self, ctx: &Ctx) -> Result<WriteTx> {
        WriteTx::new(
            self.begin(ctx, Permission::Reconcile, Access::System, Scope::Installation, "read write").await?,
        )
        .await
    }

    async fn begin(
        &self,
        ctx: &Ctx,
        permission: Permission,
        access: Access,
        scope: Scope<'_>,
        mode: &'static str,
    ) -> Result<Tx> {
        let _writer = (mode == TENANT_WRITE).then(|| self.0.crowd.join(Instant::now()));
        let mut inner =
            self.0.pools.for_transaction().begin_with(AssertSqlSafe(access.begin(ctx, mode))).await?;
        let org = match (&access, scope) {
            (Access::Tenant(org, _), _) => Some(*org),
            (_, Scope::Org(org)) => {
                let query = sqlx::query_scalar!(
                    "select id from orgs where id = $1 or name = $2",
                    org.uuid(),
                    org.name()
                );
                Some(OrgId::from(query.fetch_optional(&mut *inner).await?.ok_or(Error::NotFound("org"))?))
            }
            _ => None,
        };
        Ok(Tx { inner, ctx: ctx.clone(), permission, access, org, store: self.clone(), _writer })
    }

    /// Whether the database answers.
    pub async fn ping(&self) -> Result<()> {
        Ok(self.pool().acquire().await?.ping().await?)
    }

    pub fn subscribe(&self, signal: Signal) -> Subscription {
        self.0.signals.subscribe(signal)
    }

    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub fn installation(&self) -> InstallationId {
        self.0.installation
    }

    /// This process, as the `replicas` table knows it.
    pub fn replica(&self) -> ReplicaId {
        self.0.replica
    }

    pub fn keyring(&self) -> &Keyring {
        &self.0.settings.keyring
    }

    /// The first call opens a transaction of its own. [`crate::Tasks::start`] makes it.
    pub(crate) async fn signer(&self) -> Result<&Signer> {
        self.0.signer.get_or_try_init(|| Signer::load_or_create(self)).await
    }

    pub(crate) fn pool(&self) -> &PgPool {
        &self.0.pools.shared
    }

    /// For how long so many requests have been writing that they could use half of the connections.
    pub(crate) fn crowded_for(&self) -> Option<Duration> {
        self.0.crowd.age(Instant::now())
    }

    pub(crate) fn busy_connections(&self) -> usize {
        self.0.pools.busy()
    }

    pub(crate) fn own_pool(&self) -> &PgPool {
        &self.0.pools.own
    }

    pub(crate) fn signals(&self) -> &Signals {
        &self.0.signals
    }

    pub(crate) fn settings(&self) -> &StoreSettings {
        &self.0.settings
    }
}

/// The right to look up credentials before there is a caller, and to say who the caller is.
pub struct Verifier(Store);

impl Verifier {
    pub fn vouch(&self, identity: impl Into<Arc<Identity>>, origin: Origin) -> Ctx {
        Ctx::new(identity, Some(origin))
    }

    /// For `resolve_caller`. Row-level security shows any other query nothing.
    pub async fn connection(&self) -> Result<sqlx::pool::PoolConnection<sqlx::Postgres>> {
        Ok(self.0.pool().acquire().await?)
    }

    /// A write that a secret in the request justifies, rather than the caller's grants.
    pub async fn write(&self, ctx: &Ctx) -> Result<WriteTx> {
        self.0.write_for(ctx).await
    }

    /// [`Verifier::write`], within one org.
    pub async fn write_in(&self, ctx: &Ctx, org: OrgId) -> Result<WriteTx> {
        let access = Access::Tenant(org, None);
        WriteTx::new(self.0.begin(ctx, Permission::Reconcile, access, Scope::NewOrg, "read write").await?)
            .await
    }

    pub fn sessions(&self) -> PostgresStore {
        PostgresStore::new(self.0.pool().clone())
    }
}
