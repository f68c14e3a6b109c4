//! Stand-ins for the outside systems that Berth needs, and real ones for tests to start.

mod bmc_emulator;
mod identity_provider;
mod mailbox;
mod registry;
mod smtp_server;
pub mod stripe;

use std::sync::Arc;

use async_trait::async_trait;
use berth_iam::outside::{Dns, Outside};
use berth_kernel::egress::{Egress, Guard};
use berth_oidc::OpenId;
pub use bmc_emulator::BmcEmulator;
pub use identity_provider::IdentityProvider;
pub use mailbox::Mailbox;
pub use registry::{CosignKey, Registry, SignatureFormat};
pub use smtp_server::SmtpServer;

/// Mail stays in `mailbox`, and the only internal address that can be called is `provider`'s.
pub fn outside(mailbox: &Mailbox, provider: Option<&IdentityProvider>) -> Outside {
    let guard: Guard = provider.and_then(|provider| provider.address().parse().ok()).unwrap_or_default();
    Outside {
        mailer: Some(Arc::new(mailbox.clone())),
        dns: Arc::new(ExampleDns),
        oidc: Arc::new(OpenId(Egress::new(guard))),
    }
}

/// Asks no name server. Every domain under `.example` has whichever record is looked for, and no other does.
struct ExampleDns;

#[async_trait]
impl Dns for ExampleDns {
    async fn has_text(&self, name: &str, _: &str) -> Result<bool, String> {
        Ok(name.ends_with(".example"))
    }
}
