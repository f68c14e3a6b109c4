//! Whom tenants buy from.

use berth_types::{Colour, DisplayName, Email, WebUrl};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The operator, as the console, mail and invoices show it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Brand {
    pub name: String,
    pub colour: Option<Colour>,
    /// A PNG. The address changes with the picture.
    pub logo_url: Option<String>,
    pub support_email: Option<Email>,
    /// The terms in force, which are published at `/v1/admin/terms`.
    pub terms_url: Option<String>,
    pub privacy_url: Option<String>,
    pub legal_notice_url: Option<String>,
    pub version: i64,
}

impl Brand {
    /// The words and the address of each legal link that is set.
    pub fn legal_links(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let links = [
            ("Terms", &self.terms_url),
            ("Privacy", &self.privacy_url),
            ("Legal notice", &self.legal_notice_url),
        ];
        links.into_iter().filter_map(|(words, url)| Some((words, url.as_deref()?)))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SetBrand {
    pub name: DisplayName,
    /// For links, buttons and headings. It is made darker or lighter where text in it could not be read.
    pub colour: Option<Colour>,
    /// Where tenants ask for help, and where replies to mail go.
    pub support_email: Option<Email>,
    pub privacy_url: Option<WebUrl>,
    /// The page that says who the operator is in law.
    pub legal_notice_url: Option<WebUrl>,
}
