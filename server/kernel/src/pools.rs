//! A replica's connections to Postgres.

use std::time::Duration;

use sqlx::{
    Connection, Executor, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::{Error, Result};

/// Berth has about a thousand statements, and a page can use fifty.
const KEPT_STATEMENTS: usize = 256;
/// Postgres' own page cost is a spinning disk's. With that it reads whole tables to join a hundred rows.
const SESSION: &str = "set statement_timeout = '30s'; set idle_in_transaction_session_timeout = '30s';
                       set jit = off; set random_page_cost = 1.1";

pub(crate) fn server_at(url: &str) -> Result<PgConnectOptions> {
    // PgBouncer would refuse the connection for this setting, whose default has been exact since Postgres 12.
    Ok(url.parse::<PgConnectOptions>()?.extra_float_digits(None))
}

pub(crate) struct Pools {
    /// A pool hands out its connections in turn, and each has to prepare every statement anew. So transactions
    /// take these few while one is free.
    warm: PgPool,
    pub(crate) shared: PgPool,
    /// For the replica's lease and its listener, which must not queue behind requests.
    pub(crate) own: PgPool,
}

impl Pools {
    /// It opens two connections more than `most`.
    pub(crate) async fn connect(url: &str, most: u32) -> Result<Self> {
        let server = server_at(url)?.statement_cache_capacity(KEPT_STATEMENTS);
        // A pool hides why it cannot connect behind a timeout; one plain attempt names the cause.
        PgConnection::connect_with(&server).await.map_err(Error::internal)?.close().await?;
        let options = PgPoolOptions::new()
            .acquire_timeout(Duration::from_secs(10))
            .test_before_acquire(false)
            .before_acquire(|connection, meta| {
                let may_be_dead = meta.idle_for > Duration::from_secs(1);
                Box::pin(async move { Ok(!may_be_dead || connection.ping().await.is_ok()) })
            })
            .after_connect(|connection, _| {
                Box::pin(async move { connection.execute(SESSION).await.map(drop) })
            });
        let pool = |size: u32| options.clone().max_connections(size.max(1)).connect_lazy_with(server.clone());
        Ok(Self { warm: pool(most / 4), shared: pool(most - most / 4), own: pool(2) })
    }

    pub(crate) fn busy(&self) -> usize {
        [&self.warm, &self.shared]
            .iter()
            .map(|pool| (pool.size() as usize).saturating_sub(pool.num_idle()))
            .sum()
    }

    pub(crate) fn for_transaction(&self) -> &PgPool {
        let has_room =
            self.warm.num_idle() > 0 || self.warm.size() < self.warm.options().get_max_connections();
        if has_room { &self.warm } else { &self.shared }
    }
}
