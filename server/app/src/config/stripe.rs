//! The Stripe account that cards are charged through.

use std::sync::Arc;

use berth_billing::payments::processor::Processor;
use berth_types::Secret;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::entries;

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Stripe {
    /// For [card payments](payments.md#setting-up-stripe).
    #[schema(value_type = String)]
    secret_key: Secret,
    /// Separated by commas, so that one can be replaced without a gap.
    #[schema(value_type = String)]
    webhook_secrets: Secret,
    /// Another address than Stripe's own for its API, such as a stand-in's.
    api_url: Option<String>,
}

impl Stripe {
    pub fn processor(&self) -> anyhow::Result<Arc<dyn Processor>> {
        let secrets = entries(self.webhook_secrets.expose());
        let stripe = berth_stripe::Stripe::new(
            &self.secret_key,
            secrets.map(Secret::new).collect(),
            self.api_url.as_deref(),
        );
        Ok(Arc::new(stripe.map_err(anyhow::Error::msg)?))
    }
}
