//! Users, orgs, projects, roles and credentials. It is the only service that can say who a caller is.
//!
//! Methods of [`Iam`] serve callers. The public modules' free functions serve higher services,
//! inside their transactions.

pub mod notices;
pub mod orgs;
pub mod outside;
pub mod projects;
pub mod scim;

mod access;
mod authenticate;
mod brand;
mod credentials;
mod factors;
mod inbox;
mod issuer;
mod limits;
mod lines;
mod one_time;
mod people;
mod recent;
mod sso;

use std::{sync::Arc, time::Duration};

pub use access::held_in_org;
pub use authenticate::Browser;
use berth_kernel::{Error, Exempt, Result, Store, Tasks, Verifier, mail, outbox};
use berth_types::Currency;
pub use brand::{Branding, Logo, MAX_LOGO_BYTES};
pub use factors::{Ceremony, Proof};
pub use inbox::{Glance, MOST_COUNTED};
pub use lines::{Party, Room, SESSION_COOKIE};
use outside::Outside;
pub use people::{ERASED, Invitee, NewUser};
pub use sso::{Departure, Return, SsoPurpose};

#[derive(Clone, Debug)]
pub struct IamSettings {
    /// Where people reach Berth, with no slash at the end.
    pub public_url: String,
    /// The host and port at which they reach the SSH gateway, if there is one.
    pub ssh_address: Option<(String, u16)>,
    pub operators_need_second_factor: bool,
    /// How long a browser stays signed in without use, and in any case.
    pub session_idle: Duration,
    pub session_lifetime: Duration,
    /// The longest that a support grant can last.
    pub support_hours: i32,
}

impl Default for IamSettings {
    fn default() -> Self {
        Self {
            public_url: "http://localhost".to_owned(),
            ssh_address: None,
            operators_need_second_factor: true,
            session_idle: Duration::from_secs(12 * 3600),
            session_lifetime: Duration::from_secs(7 * 86_400),
            support_hours: 8,
        }
    }
}

#[derive(Clone)]
pub struct Iam {
    store: Store,
    shared: Arc<Shared>,
}

struct Shared {
    verifier: Verifier,
    settings: IamSettings,
    /// For orgs that name none.
    currency: Currency,
    outside: Outside,
    passwords: people::Hasher,
    limits: limits::Limits,
    lines: lines::Lines,
    recent: recent::Recent,
    branding: brand::Kept,
    host_key: tokio::sync::OnceCell<ssh_key::PrivateKey>,
    issuer_key: issuer::Opened,
}

impl Iam {
    pub fn new(
        store: Store,
        verifier: Verifier,
        outside: Outside,
        settings: IamSettings,
        currency: Currency,
        rate_limits: bool,
    ) -> Self {
        let (passwords, limits) = (people::Hasher::new(), limits::Limits::new(rate_limits));
        Self {
            store,
            shared: Arc::new(Shared {
                verifier,
                settings,
                currency,
                outside,
                passwords,
                limits,
                lines: lines::Lines::new(rate_limits),
                recent: recent::Recent::new(),
                branding: Default::default(),
                host_key: Default::default(),
                issuer_key: Default::default(),
            }),
        }
    }

    pub fn start(&self, tasks: &Tasks) {
        mail::start(tasks, self.mailer());
        outbox::deliver(tasks, self, people::send_link);
        outbox::deliver(tasks, self, notices::deliver);
        tasks.every("expired credentials", Duration::from_secs(600), self, Self::forget_expired);
    }

    pub fn settings(&self) -> &IamSettings {
        &self.shared.settings
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.settings().public_url)
    }

    /// For a request that is of no use unless its mail can be sent.
    pub fn check_mail(&self) -> Result<()> {
        if self.shared.outside.mailer.is_some() {
            return Ok(());
        }
        Err(Error::conflict(
            "no_mail",
            "This installation cannot send mail. Ask the operator to set `mail.url`.",
        ))
    }

    async fn forget_expired(self) -> Result<()> {
        self.sessions().forget_expired().await?;
        let mut tx = self.store.write_as_system("housekeeping").await?;
        sqlx::query!(
            "with secrets as (delete from one_time_secrets where expires_at < now()),
                  devices as (delete from device_codes where expires_at < now()),
                  invited as (delete from invitations where expires_at < now())
             delete from tokens where not is_live(tokens)"
        )
        .execute(tx.conn())
        .await?;
        inbox::forget_old(&mut tx).await?;
        tx.commit(Exempt::Bookkeeping, ()).await
    }
}
