//! Links. Names are DNS labels and ids are plain, so neither needs escaping in a path.
//!
//! A page that creates something sits beside its list, never under it: `new` is a valid name.

use std::fmt::Display;

macro_rules! pages {
    ($($name:ident = $path:literal),+ $(,)?) => {$(
        pub fn $name(&self) -> String {
            format!("{}{}", self.0, $path)
        }
    )+};
}

#[derive(Clone)]
pub struct OrgPaths(String);

impl OrgPaths {
    pub fn new(org: &str) -> Self {
        Self(format!("/orgs/{org}"))
    }

    pages! {
        home = "",
        audit = "/audit",
        billing = "/billing",
        bindings = "/bindings",
        budgets = "/budgets",
        catalog = "/catalog",
        close = "/close",
        costs = "/costs",
        directory = "/directory",
        events = "/events",
        groups = "/groups",
        invitations = "/invitations",
        invite = "/invite",
        invoices = "/invoices",
        members = "/members",
        network = "/network",
        new_binding = "/new-binding",
        new_group = "/new-group",
        new_network_rule = "/new-network-rule",
        new_project = "/new-project",
        new_reservation = "/new-reservation",
        new_role = "/new-role",
        new_service_account = "/new-service-account",
        new_webhook = "/new-webhook",
        orders = "/orders",
        patch_windows = "/patch-windows",
        payments = "/payments",
        policy = "/policy",
        projects = "/projects",
        quota_requests = "/quota-requests",
        quotas = "/quotas",
        quotes = "/quotes",
        receipts = "/receipts",
        request_quota = "/request-quota",
        reservations = "/reservations",
        roles = "/roles",
        search = "/search",
        service_accounts = "/service-accounts",
        settings = "/settings",
        sla = "/sla",
        sso = "/sso",
        support = "/support",
        top_up = "/top-up",
        transfer = "/transfer",
        trust = "/trust",
        usage = "/usage",
        webhooks = "/webhooks",
    }

    pub fn project(&self, project: &str) -> ProjectPaths {
        ProjectPaths(format!("{}/projects/{project}", self.0))
    }

    pub fn order(&self, order: impl Display) -> String {
        format!("{}/orders/{order}", self.0)
    }

    pub fn quote(&self, quote: impl Display) -> String {
        format!("{}/quotes/{quote}", self.0)
    }

    /// By id, because a later reservation can have the same name.
    pub fn reservation(&self, reservation: berth_types::ReservationId) -> String {
        format!("{}/reservations/{reservation}", self.0)
    }

    pub fn member(&self, member: impl Display) -> String {
        format!("{}/members/{member}", self.0)
    }

    pub fn group(&self, group: impl Display) -> String {
        format!("{}/groups/{group}", self.0)
    }

    pub fn role(&self, role: impl Display) -> String {
        format!("{}/roles/{role}", self.0)
    }

    pub fn invitation(&self, invitation: impl Display) -> String {
        format!("{}/invitations/{invitation}", self.0)
    }

    pub fn webhook(&self, webhook: impl Display) -> String {
        format!("{}/webhooks/{webhook}", self.0)
    }

    pub fn service_account(&self, account: impl Display) -> String {
        format!("{}/service-accounts/{account}", self.0)
    }
}

#[derive(Clone)]
pub struct ProjectPaths(String);

impl ProjectPaths {
    pages! {
        settings = "",
        change_instances = "/change-instances",
        clusters = "/clusters",
        delete = "/delete",
        delete_volumes = "/delete-volumes",
        instances = "/instances",
        new_cluster = "/new-cluster",
        new_instance = "/new-instance",
        new_login = "/new-login",
        new_secret = "/new-secret",
        new_template = "/new-template",
        new_volume = "/new-volume",
        quota = "/quota",
        secrets = "/secrets",
        snapshots = "/snapshots",
        templates = "/templates",
        volumes = "/volumes",
    }

    pub fn cluster(&self, cluster: impl Display) -> String {
        format!("{}/clusters/{cluster}", self.0)
    }

    pub fn secret(&self, secret: impl Display) -> String {
        format!("{}/secrets/{secret}", self.0)
    }

    pub fn snapshot(&self, snapshot: impl Display) -> String {
        format!("{}/snapshots/{snapshot}", self.0)
    }

    pub fn template(&self, template: impl Display) -> String {
        format!("{}/templates/{template}", self.0)
    }

    pub fn volume(&self, volume: impl Display) -> String {
        format!("{}/volumes/{volume}", self.0)
    }

    pub fn instance(&self, instance: impl Display) -> String {
        format!("{}/instances/{instance}", self.0)
    }
}

/// The operator's page for one of `kind`, such as `nodes`.
pub fn admin(kind: &str, name: impl Display) -> String {
    format!("/admin/{kind}/{name}")
}

/// Leads to the order form of an offering, whoever follows it.
pub fn order(offering: impl Display) -> String {
    format!("/order/{offering}")
}

/// Leaves out the parameters that have no value.
pub fn with_query<K: AsRef<str>, V: AsRef<str>>(
    path: &str,
    parameters: impl IntoIterator<Item = (K, Option<V>)>,
) -> String {
    let given = parameters.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

pub fn with(path: &str, name: &str, value: impl Display) -> String {
    with_query(path, [(name, Some(value.to_string()))])
}

/// `next` if it is a path on this site. Browsers take `//host` and `/\host` for other sites, and
/// drop tabs and line breaks before they look.
pub fn local(next: Option<&str>) -> Option<&str> {
    next.filter(|next| {
        let plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        plain && next.len() <= 2000 && next.starts_with('/') && !next.starts_with("//")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_on_this_site_are_followed() {
        assert!(local(Some("/orgs/acme/usage?month=2027-01")).is_some());
        for next in
            ["https://example.com", "//example.com", "/\\example.com", "/\t/example.com", "javascript:1", ""]
        {
            assert_eq!(local(Some(next)), None, "{next:?}");
        }
    }

    #[test]
    fn a_query_is_escaped_and_has_no_empty_parts() {
        assert_eq!(with_query("/a", [("x", Some("b&c d")), ("y", None)]), "/a?x=b%26c+d");
        assert_eq!(with_query("/a", [("x", None::<&str>)]), "/a");
    }
}
