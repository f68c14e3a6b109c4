//! What the console remembers about a browser. Whether it is signed in is decided by its credential,
//! of which only the id is kept here. Before signing in, nothing is stored but a trip to a provider.

use berth_compute::Services;
use berth_iam::SESSION_COOKIE;
use berth_kernel::{Error, Result};
use berth_types::TokenId;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use time::Duration;
use tower_sessions::{Expiry, SessionManagerLayer, SessionStore, cookie::SameSite};

use crate::ConsoleSettings;

/// As long as the service waits for a browser to come back from a provider.
const TRIP_LIMIT: Duration = Duration::minutes(15);

const CREDENTIAL: &str = "credential";
const FLASH: &str = "flash";
const PLACE: &str = "place";
const TRIP: &str = "trip";

pub fn layer(
    services: &Services,
    settings: &ConsoleSettings,
) -> SessionManagerLayer<impl SessionStore + Clone + use<>> {
    let lifetime = services.iam.settings().session_lifetime.try_into().unwrap_or(Duration::WEEK);
    SessionManagerLayer::new(services.iam.sessions())
        .with_name(format!("{}{SESSION_COOKIE}", if settings.is_https() { "__Host-" } else { "" }))
        .with_secure(settings.is_https())
        .with_http_only(true)
        // With `Strict`, a link from another site would arrive signed out.
        .with_same_site(SameSite::Lax)
        .with_expiry(Expiry::OnInactivity(lifetime))
}

/// A message for the page after a redirect.
#[derive(Serialize, Deserialize)]
pub enum Flash {
    Done(String),
    Refused(String),
}

/// The org and project that were last looked at, by name.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub org: String,
    pub project: Option<String>,
}

/// A visit to an identity provider that this browser has set out on.
#[derive(Serialize, Deserialize)]
pub struct Trip {
    pub state: String,
    pub next: Option<String>,
    /// Whether it adds to the present sign-in, rather than replacing it.
    pub linking: bool,
}

#[derive(Clone)]
pub struct Session(pub(super) tower_sessions::Session);

impl Session {
    pub(super) async fn credential(&self) -> Result<Option<TokenId>> {
        self.0.get(CREDENTIAL).await.map_err(Error::internal)
    }

    pub(super) async fn begin(&self, credential: TokenId) -> Result<()> {
        self.renew().await?;
        self.0.clear().await;
        self.0.insert(CREDENTIAL, credential).await.map_err(Error::internal)
    }

    /// A new id makes worthless any that was planted or seen before.
    pub async fn renew(&self) -> Result<()> {
        self.0.cycle_id().await.map_err(Error::internal)
    }

    pub(super) async fn end(&self) -> Result<()> {
        self.0.flush().await.map_err(Error::internal)
    }

    pub async fn set_out(&self, trip: Trip) -> Result<()> {
        if self.credential().await?.is_none() {
            self.0.set_expiry(Some(Expiry::OnInactivity(TRIP_LIMIT)));
        }
        self.0.insert(TRIP, trip).await.map_err(Error::internal)
    }

    /// The trip that `state` belongs to, if it is this browser's. Someone else's leaves its own open.
    pub async fn come_back(&self, state: &str) -> Result<Option<Trip>> {
        let trip: Option<Trip> = self.0.get(TRIP).await.map_err(Error::internal)?;
        if !trip.is_some_and(|trip| trip.state.as_bytes().ct_eq(state.as_bytes()).into()) {
            return Ok(None);
        }
        self.0.remove(TRIP).await.map_err(Error::internal)
    }

    pub async fn flash(&self, flash: Flash) -> Result<()> {
        self.0.insert(FLASH, flash).await.map_err(Error::internal)
    }

    pub async fn take_flash(&self) -> Result<Option<Flash>> {
        // Removing counts as a change even when there is nothing to remove.
        if self.0.get_value(FLASH).await.map_err(Error::internal)?.is_none() {
            return Ok(None);
        }
        self.0.remove(FLASH).await.map_err(Error::internal)
    }

    pub async fn place(&self) -> Result<Option<Place>> {
        self.0.get(PLACE).await.map_err(Error::internal)
    }

    pub async fn remember(&self, place: Place) -> Result<()> {
        self.0.insert(PLACE, place).await.map_err(Error::internal)
    }
}
