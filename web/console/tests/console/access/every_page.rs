//! What must hold on every page, with one of everything in the installation.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::Result;
use axum::http::Method;
use berth_console::route_list;
use berth_lab::{IdentityProvider, OPERATOR_EMAIL, ScratchDir, Tenant, World, WorldSettings, or_skip};
use berth_wire::search::FoundKind;
use serde_json::{Value, json};
use tracing::{Event, Subscriber, instrument::WithSubscriber};
use tracing_subscriber::{Layer, layer::Context, prelude::*};

use super::{
    audiences::{For, audience},
    furniture::furnish,
};
use crate::browser::{Browser, member, request};

struct Furnished {
    world: World,
    acme: Tenant,
    owner: Browser,
    operator: Browser,
    parameters: Vec<(&'static str, String)>,
    _scratch: ScratchDir,
}

impl Furnished {
    /// `None` means that the test is skipped.
    async fn start() -> Result<Option<Self>> {
        let _scratch = ScratchDir::new()?;
        let Some(provider) = or_skip(IdentityProvider::start(_scratch.path()).await).map(Arc::new) else {
            return Ok(None);
        };
        let world =
            World::with(WorldSettings { provider: Some(provider.clone()), ..WorldSettings::default() })
                .await?;
        let acme = world.tenant("acme", 8).await?;
        let mut parameters = crate::money::furnish(&world, &acme).await?;
        parameters.extend(furnish(&world, &acme, &provider.issuer()).await?);
        member(&world, &acme, "owner@example.com", "owner").await?;
        let owner = Browser::new(&world).signed_in("owner@example.com").await?;
        let operator = Browser::new(&world).signed_in(OPERATOR_EMAIL).await?;
        Ok(Some(Self { world, acme, owner, operator, parameters, _scratch }))
    }

    /// The path of each page of the two consoles, with someone who may open it.
    fn pages(&self) -> Vec<(String, Browser)> {
        let pages = route_list()
            .into_iter()
            .filter(|(method, path)| method == Method::GET && !path.ends_with("/events"));
        let page = |(method, pattern): (Method, &str)| {
            let browser = match audience(&method, pattern)? {
                For::Members(_) => &self.owner,
                For::Operators(_) => &self.operator,
                For::Users if ["/notifications", "/account", "/security", "/tokens"].contains(&pattern) => {
                    &self.owner
                }
                For::Anyone if ["/pricing", "/status", "/sign-in"].contains(&pattern) => &self.owner,
                For::Anyone | For::Users => return None,
            };
            let path = self
                .parameters
                .iter()
                .fold(pattern.to_owned(), |path, (name, value)| path.replace(name, value));
            Some((path, browser.clone()))
        };
        pages.filter_map(page).collect()
    }

    /// The fewer of two visits, since the first can fill a cache.
    async fn queries(&self) -> Result<BTreeMap<String, usize>> {
        self.world.settle().await?;
        // sqlx's log statement counts only from the second subscriber on, if another thread reaches it first.
        count(&mut self.owner.clone(), "/pricing").await?;
        let mut counts = BTreeMap::new();
        for (path, mut browser) in self.pages() {
            let fewest = count(&mut browser, &path).await?.min(count(&mut browser, &path).await?);
            counts.insert(path, fewest);
        }
        Ok(counts)
    }

    /// More rows for the lists of both consoles, of the same sorts as `furnish` makes.
    async fn add_rows(&self, round: &str, rows: usize) -> Result<()> {
        let (world, org, owner) = (&self.world, self.acme.at(), &self.acme.owner);
        let (iam, compute, operator, thing) =
            (&world.services.iam, &world.services.compute, &world.operator, "thing".parse()?);
        for number in 0..rows {
            let name = format!("{round}-{number}");
            let with = |mut fields: Value| {
                fields["name"] = json!(name);
                fields
            };
            let other = world.tenant(&name, 8).await?;
            let order = with(json!({ "offering": "h100-1x" }));
            compute.create_template(owner, &org, &thing, request(order.clone())?).await?;
            let volume = with(json!({ "storage_class": "standard", "size_gib": 1 }));
            compute.create_volume(owner, &org, &thing, request(volume.clone())?).await?;
            compute.create_volume(&other.owner, &other.at(), &"default".parse()?, request(volume)?).await?;
            compute
                .set_secret(owner, &org, &thing, &name.parse()?, request(json!({ "value": "x" }))?)
                .await?;
            member(world, &self.acme, &format!("{name}@example.com"), "viewer").await?;
            iam.create_project(owner, &org, request(with(json!({})))?).await?;
            iam.create_group(owner, &org, request(with(json!({})))?).await?;
            iam.create_binding(owner, &org, request(json!({ "group": name, "role": "viewer" }))?).await?;
            iam.create_service_account(owner, &org, request(with(json!({})))?).await?;
            world.services.catalog.create_region(operator, request(with(json!({})))?).await?;
            let pool = with(
                json!({ "region": name, "gpu_vendor": "nvidia", "gpu_model": "h100", "gpu_memory_gib": 80 }),
            );
            world.services.catalog.create_pool(operator, request(pool)?).await?;
            world.services.fleet.create_site(operator, request(with(json!({ "region": name })))?).await?;
            world
                .services
                .fleet
                .create_enrolment(operator, request(json!({ "node": name, "pool": name }))?)
                .await?;
            let incident = json!({ "kind": "other", "title": name, "message": "Test", "regions": ["lab-1"] });
            compute.create_incident(operator, request(incident)?).await?;
            world.simulate_refused_pod(operator, &name).await?;
            let more = request(json!({ "resource": "gpus", "limit": 16, "reason": "Test" }))?;
            compute.request_quota(&other.owner, &other.at(), more).await?;
        }
        Ok(())
    }
}

struct Counter(Arc<AtomicUsize>);

impl<S: Subscriber> Layer<S> for Counter {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if event.metadata().target() == "sqlx::query" {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// The statements that sqlx logs while this one request is answered.
async fn count(browser: &mut Browser, path: &str) -> Result<usize> {
    let counted = Arc::new(AtomicUsize::new(0));
    let answer = browser
        .get(path)
        .with_subscriber(tracing_subscriber::registry().with(Counter(counted.clone())))
        .await?;
    anyhow::ensure!(answer.status == 200, "{path} answered {}", answer.status);
    Ok(counted.load(Ordering::Relaxed))
}

#[tokio::test]
async fn no_page_makes_more_queries_for_more_rows() -> Result<()> {
    let Some(furnished) = Furnished::start().await? else { return Ok(()) };
    furnished.add_rows("few", 1).await?;
    let few = furnished.queries().await?;
    furnished.add_rows("many", 4).await?;
    let many = furnished.queries().await?;
    assert!(few.len() > 150 && few.values().all(|&queries| queries > 0), "{few:#?}");
    // A cache that ran out between the two visits costs a query or two, and a query for each row costs four.
    let grown: Vec<_> = many.iter().filter(|(path, queries)| **queries >= few[*path] + 4).collect();
    assert!(grown.is_empty(), "{grown:#?}");
    Ok(())
}

#[tokio::test]
async fn tenants_read_the_operators_name_and_every_match_of_a_search_leads_to_its_page() -> Result<()> {
    let Some(furnished) = Furnished::start().await? else { return Ok(()) };
    let brand = request(json!({ "name": "Nord", "support_email": "help@nord.example" }))?;
    furnished.world.services.iam.set_brand(&furnished.world.operator, brand).await?;
    let mut faults = Vec::new();
    for (path, mut browser) in furnished.pages().into_iter().filter(|page| !page.0.starts_with("/admin")) {
        let html = browser.get(&path).await?.html;
        if html.starts_with("<!DOCTYPE") {
            assert!(html.contains(" · Nord</title>") && html.contains("mailto:help@nord.example"), "{path}");
            faults.extend(
                html.find("Berth")
                    .map(|at| format!("{path}: {}", &html[at..html.ceil_char_boundary(at + 60)])),
            );
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");

    let ids = furnished.parameters.iter().map(|parameter| parameter.1.as_str());
    let texts: BTreeSet<_> = ids.chain(["example.com", "lab", "h100"]).collect();
    let mut pages = BTreeMap::new();
    for (place, browser) in [("/orgs/acme", &furnished.owner), ("/admin", &furnished.operator)] {
        for text in &texts {
            let found = browser.clone().get(&format!("{place}/search?briefly&text={text}")).await?.html;
            for one in serde_json::from_str::<Vec<BTreeMap<String, String>>>(&found)? {
                let kind =
                    one["group"].split(" in ").next().unwrap_or_default().to_lowercase().replace(' ', "_");
                pages
                    .insert(one["href"].clone() + "#" + &kind, (kind.parse::<FoundKind>()?, browser.clone()));
            }
        }
    }
    let kinds: BTreeSet<_> = pages.values().map(|page| page.0).collect();
    assert_eq!(Vec::from_iter(kinds), FoundKind::ALL);
    for (href, (_, mut browser)) in pages {
        assert_eq!(browser.get(&href).await?.status, 200, "{href}");
    }
    Ok(())
}
