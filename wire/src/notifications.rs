//! What a person has been told, and how they want to be.

use berth_types::{NotificationId, OrgId, TimeZone, text_enum};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use utoipa::{IntoParams, ToSchema};

text_enum! {
    /// What a notification is about. `fleet` and `finance` are for operators.
    Topic {
        Instances = "instances",
        Incidents = "incidents",
        Reservations = "reservations",
        Approvals = "approvals",
        Budgets = "budgets",
        Webhooks = "webhooks",
        Fleet = "fleet",
        Finance = "finance",
        Billing = "billing",
        Security = "security",
    }
}

impl Topic {
    /// Missing one of the others can cost someone their data, or money that they did not agree to.
    pub const fn can_be_muted(self) -> bool {
        !matches!(self, Self::Billing | Self::Security)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Notification {
    pub id: NotificationId,
    /// The org that it was sent to. Without one, it was sent to operators.
    pub org_id: Option<OrgId>,
    pub topic: Topic,
    pub subject: String,
    pub text: String,
    /// The console's page to act on.
    pub path: String,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
    pub read: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct NotificationFilter {
    /// Only those that have been read, or only those that have not.
    pub read: Option<bool>,
    pub topic: Option<Topic>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MarkRead {
    /// Up to 500. Without this field, all are marked.
    pub ids: Option<Vec<NotificationId>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Preferences {
    pub time_zone: Option<TimeZone>,
    pub muted_topics: Vec<Topic>,
    pub version: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SetPreferences {
    /// For the console. Without one, it follows the browser.
    pub time_zone: Option<TimeZone>,
    /// These are not mailed, and still appear in the console. `billing` and `security` cannot be muted.
    #[serde(default)]
    pub muted_topics: Vec<Topic>,
}
