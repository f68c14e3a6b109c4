//! A database for one test, on a server that all tests of the process share.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use sqlx::{Connection, PgConnection};
use tokio::sync::OnceCell;

use super::{OWNER, Postgres, create};
use crate::ScratchDir;

/// Twice what the databases of the largest test program come to.
const ROOM: u128 = 11 << 30;

/// It holds nothing that belongs to a runtime, since each test has its own.
static SERVER: OnceCell<(Postgres, ScratchDir)> = OnceCell::const_new();
static MIGRATED: OnceCell<TestDatabase> = OnceCell::const_new();
static CREATED: AtomicU32 = AtomicU32::new(0);

/// It lasts until the process ends. Its commits are not flushed to disk.
pub struct TestDatabase {
    server: &'static Postgres,
    name: String,
}

impl TestDatabase {
    /// # Panics
    /// When Postgres is missing or does not start.
    pub async fn create() -> Self {
        Self::copy("template1").await.unwrap_or_else(|error| panic!("no database for this test: {error:#}"))
    }

    /// With Berth's schema. The migrations run once, so all of these have one installation id.
    ///
    /// # Panics
    /// As [`TestDatabase::create`], and when a migration fails.
    pub async fn migrated() -> Self {
        let migrate = || async {
            let template = Self::create().await;
            berth_kernel::migrate(&template.url()).await.map(|()| template)
        };
        let copy = async { Self::copy(&MIGRATED.get_or_try_init(migrate).await?.name).await };
        copy.await.unwrap_or_else(|error| panic!("no database for this test: {error:#}"))
    }

    async fn copy(template: &str) -> Result<Self> {
        let start = || async {
            let directory = ScratchDir::in_memory_if_room(ROOM)?;
            anyhow::Ok((Postgres::start_with(directory.path(), false).await?, directory))
        };
        let (server, _) = SERVER.get_or_try_init(start).await?;
        let name = format!("test_{}", CREATED.fetch_add(1, Ordering::Relaxed));
        let mut connection = PgConnection::connect(&server.superuser_url()).await?;
        create(
            &mut connection,
            format!("database {name} owner {OWNER} template {template} strategy file_copy"),
        )
        .await?;
        connection.close().await?;
        Ok(Self { server, name })
    }

    pub fn url(&self) -> String {
        self.server.owner_url(&self.name)
    }

    pub fn superuser_url(&self) -> String {
        self.server.superuser_url_of(&self.name)
    }
}
