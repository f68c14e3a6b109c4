//! From an offering in the price list to its order form, by way of signing up and founding an org if need be.

use berth_types::Name;

use crate::{
    http::{Caller, cookies::with_wish},
    pages::prelude::*,
};

pub async fn show(visit: Visit) -> Reply {
    let offering: Name = visit.param("offering")?;
    let lead = |visit: &Visit, page: &str| Ok(with_wish(visit.redirect(page)?, Some(&offering)));
    if !visit.is_signed_in() {
        return lead(&visit, "/sign-up");
    }
    let person = Person::admit(visit).await?;
    let Some(grant) = person.usual_org().await? else { return lead(&person, "/new-org") };
    let org = paths::OrgPaths::new(&grant.org_name);
    let page = match grant.barrier {
        Some(_) => None,
        None => Tenant::enter(Visit::clone(&person), grant).await?.paths_with(Permission::InstanceManage),
    };
    // The catalog says why someone cannot order.
    let page = page
        .map_or_else(|| org.catalog(), |project| paths::with(&project.new_instance(), "offering", &offering));
    lead(&person, &page)
}
