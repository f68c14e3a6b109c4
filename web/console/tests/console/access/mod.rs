//! Walks every route as every kind of caller, who must get in exactly where their permissions say.

pub mod audiences;
mod every_page;
mod furniture;

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Context, Result};
use axum::http::Method;
use berth_console::route_list;
use berth_kernel::{Permission::*, Permissions, Scope};
use berth_lab::{IdentityProvider, OPERATOR_EMAIL, ScratchDir, Tenant, World, WorldSettings, or_skip};
use berth_wire::{
    PageQuery,
    access::{BuiltInRole, OperatorRole},
    audit::{ActorKind, AuditEvent},
};
use serde_json::{Value, json};

use self::{
    audiences::{For, audience},
    furniture::furnish,
};
use crate::browser::{Browser, member, request, without_nodes};

/// Whom the routes that are about a person are about.
const COLLEAGUE: &str = "colleague@example.com";

/// Valid for most forms, so that a POST that got through would change something.
const FIELDS: [(&str, &str); 29] = [
    ("checks", "network_policy"),
    ("event_types", "project.*"),
    ("url", "https://hooks.invalid/"),
    ("from", "thing"),
    ("instance", "thing"),
    ("port", "80"),
    ("size_gib", "2"),
    ("storage_class", "standard"),
    ("to", "default"),
    ("value", "new"),
    ("name", "new"),
    ("display_name", "New"),
    ("offering", "h100-1x"),
    ("email", "new@example.com"),
    ("role", "admin"),
    ("resource", "gpus"),
    ("limit", "1"),
    ("reason", "None"),
    ("permissions", "audit.read"),
    ("standing", "guest"),
    ("mode", "invitation"),
    ("require_second_factor", "false"),
    ("action", "validate"),
    ("description", "None"),
    ("kind", "whole"),
    ("message", "None"),
    ("region", "lab-1"),
    ("resolution", "None"),
    ("state", "on"),
];

struct Caller {
    /// `None` for a stranger.
    email: Option<String>,
    browser: Browser,
    /// What they hold in the project of the walk, if they are in its org.
    as_member: Option<Permissions>,
    as_operator: Option<Permissions>,
}

impl Caller {
    /// The status that refuses them, with 401 for a redirect to the sign-in page.
    fn refusal(&self, audience: For) -> Option<u16> {
        let (held, needed) = match audience {
            For::Anyone => return None,
            _ if self.email.is_none() => return Some(401),
            For::Users => return None,
            For::Members(needed) => (self.as_member, needed),
            For::Operators(needed) => (self.as_operator, needed),
        };
        held.map_or(Some(404), |held| (!held.contains(needed)).then_some(403))
    }

    /// The status, and the page's links into either console.
    async fn visit(
        &mut self,
        method: &Method,
        path: &str,
        fields: &[(&str, &str)],
    ) -> Result<(u16, Vec<String>)> {
        let (status, headers, html) = if path.ends_with("/events") {
            let (parts, _) = self.browser.send("GET", path, String::new()).await?.into_parts();
            (parts.status.as_u16(), parts.headers, String::new())
        } else {
            let answer = if method == Method::GET {
                self.browser.get(path).await?
            } else {
                self.browser.submit(path, fields).await?
            };
            (answer.status, answer.headers, answer.html)
        };
        let to_sign_in = headers.get("location").is_some_and(|to| to.as_bytes().starts_with(b"/sign-in"));
        let links = html.split(" href=\"").skip(1).filter_map(|rest| rest.split(['"', '?']).next());
        let links = links.filter(|link| link.starts_with("/orgs/") || link.starts_with("/admin"));
        Ok((if to_sign_in { 401 } else { status }, links.map(str::to_owned).collect()))
    }
}

/// Every built-in role, none, a custom one, one in a project, every operator role, an operator under
/// a support grant, the owner of another org, and a stranger.
async fn callers(world: &World, acme: &Tenant) -> Result<Vec<Caller>> {
    let (iam, org, owner) = (&world.services.iam, acme.at(), &acme.owner);
    let email = |name: &str| format!("{name}@example.com");
    let mut people = Vec::new();
    for &role in BuiltInRole::ALL {
        member(world, acme, &email(role.as_str()), role).await?;
        people.push((email(role.as_str()), Some(Permissions::of_role(role)), None));
    }
    let custom = [InstanceRead, AuditRead, PolicyManage, QuotaRequest];
    iam.create_role(owner, &org, request(json!({ "name": "custom", "permissions": custom }))?).await?;
    member(world, acme, &email("custom"), "custom").await?;
    people.push((email("custom"), Some(Permissions::MEMBERSHIP.with(&custom)), None));
    for (name, bound) in [("no-role", Permissions::default()), ("in-project", Permissions::IN_PROJECTS)] {
        let user = world.create_user(&email(name), "Test user", true, None).await?;
        world.add_member(acme, &user, None).await?;
        if bound == Permissions::IN_PROJECTS {
            let binding = json!({ "member": user.user()?, "role": "admin", "project": "thing" });
            iam.create_binding(owner, &org, request(binding)?).await?;
        }
        people.push((email(name), Some(Permissions::MEMBERSHIP | bound), None));
    }
    for &role in OperatorRole::ALL {
        let email = email(&format!("operator-{role}"));
        world.create_user(&email, "Test user", true, Some(role)).await?;
        people.push((email, None, Some(Permissions::of_operator(role))));
    }
    let let_in = world.create_user(&email("let-in"), "Test user", true, Some(OperatorRole::Support)).await?;
    let grant = iam.request_support(&let_in, &org, request(json!({ "reason": "Test" }))?).await?;
    iam.approve_support(owner, &org, grant.id).await?;
    people.push((
        email("let-in"),
        Some(Permissions::of_role(BuiltInRole::Viewer)),
        Some(Permissions::of_operator(OperatorRole::Support)),
    ));
    member(world, &world.tenant("rival", 8).await?, &email("rival"), "owner").await?;
    people.push((email("rival"), None, None));

    let mut callers =
        vec![Caller { email: None, browser: Browser::new(world), as_member: None, as_operator: None }];
    for (email, as_member, as_operator) in people {
        let browser = Browser::new(world).signed_in(&email).await?;
        callers.push(Caller { email: Some(email), browser, as_member, as_operator });
    }
    Ok(callers)
}

/// The newest events of the org and of the installation that match the filter.
async fn events(world: &World, tenant: &Tenant, mut filter: Value) -> Result<Vec<AuditEvent>> {
    filter["order"] = "desc".into();
    let (audit, filter, all) = (&world.services.audit, request(filter)?, PageQuery::first(500));
    let own = audit.events(&tenant.owner, Scope::Org(&tenant.at()), &filter, &all).await?.items;
    Ok([own, audit.events(&world.operator, Scope::Installation, &filter, &all).await?.items].concat())
}

/// What people have changed. Exports and looks under a support grant are events too, but change nothing.
async fn changes(world: &World, tenant: &Tenant) -> Result<BTreeSet<String>> {
    let events = events(world, tenant, json!({ "outcome": "success" })).await?.into_iter();
    let changes = events
        .filter(|event| matches!(event.actor_kind, ActorKind::User | ActorKind::Operator))
        .filter(|event| !event.action.ends_with(".export") && event.action != "support.read");
    Ok(changes.map(|event| format!("{} {} by {:?}", event.id, event.action, event.actor_name)).collect())
}

#[tokio::test]
async fn every_route_lets_in_exactly_those_who_hold_its_permission() -> Result<()> {
    let scratch = ScratchDir::new()?;
    let Some(provider) = or_skip(IdentityProvider::start(scratch.path()).await).map(Arc::new) else {
        return Ok(());
    };
    let world =
        World::with(WorldSettings { provider: Some(provider.clone()), ..WorldSettings::default() }).await?;
    let acme = world.tenant("acme", 8).await?;
    let mut parameters = crate::money::furnish(&world, &acme).await?;
    parameters.extend(furnish(&world, &acme, &provider.issuer()).await?);
    let mut callers = callers(&world, &acme).await?;
    let mut routes = Vec::new();
    for (method, pattern) in route_list() {
        let audience = audience(&method, pattern).with_context(|| format!("say who may use {pattern}"))?;
        let path =
            parameters.iter().fold(pattern.to_owned(), |path, (name, value)| path.replace(name, value));
        assert!(!path.contains('{'), "furnish the world for {pattern}");
        routes.push((method, path, audience));
    }

    let (before, mut faults) = (changes(&world, &acme).await?, Vec::new());
    for caller in &mut callers {
        let (mut opened, mut offered) = (BTreeSet::new(), BTreeSet::new());
        for (method, path, audience) in &routes {
            let expected = match (caller.refusal(*audience), audience) {
                (Some(refusal), _) => refusal,
                (None, For::Members(_) | For::Operators(_)) if method == Method::GET => 200,
                (None, _) => continue,
            };
            let about_person = path.contains("/members/") || path.contains("/users/");
            let fields =
                [&FIELDS[..], &[("confirm", if about_person { COLLEAGUE } else { "thing" })]].concat();
            let (status, links) = caller.visit(method, path, &fields).await?;
            if status != expected {
                faults.push(format!(
                    "{method} {path} answered {:?} with {status}, not {expected}",
                    caller.email
                ));
            }
            if status == 200 {
                opened.insert(path.clone());
                offered.extend(links);
            }
        }
        for link in offered.difference(&opened) {
            let (status, _) = caller.visit(&Method::GET, link, &[]).await?;
            if status != 200 {
                faults
                    .push(format!("{:?} is offered a link to {link}, which answers {status}", caller.email));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    assert_eq!(Vec::from_iter(changes(&world, &acme).await?.difference(&before)), Vec::<&String>::new());
    for email in callers.iter().filter_map(|caller| caller.email.as_ref()) {
        let refusals = events(&world, &acme, json!({ "actor": email, "outcome": "refused" })).await?;
        assert!(!refusals.is_empty(), "no refusal of {email} is in an audit log");
    }

    // The same POSTs work for those who may, so the refusals above were not for a wrong path. A window is
    // there only until its instance is stopped.
    routes.sort_by_key(|(_, path, _)| !path.contains("/patch-windows/"));
    for (method, path, audience) in routes.iter().filter(|route| route.0 == Method::POST) {
        let allowed = callers.iter_mut().filter(|caller| caller.refusal(*audience).is_none());
        for (turn, caller) in
            allowed.filter(|_| matches!(audience, For::Members(_) | For::Operators(_))).enumerate()
        {
            // Without a time, a window would open.
            let (status, _) = caller.visit(method, path, &[("starts_at", "never")]).await?;
            let gone = turn > 0 && status == 404 && path.ends_with("/delete");
            if !gone && ![200, 303, 422].contains(&status) {
                faults.push(format!("POST {path} answered {:?} with {status}", caller.email));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    Ok(())
}

#[tokio::test]
async fn every_post_needs_the_csrf_token_and_the_consoles_own_origin() -> Result<()> {
    let world = without_nodes().await?;
    let mut browser = Browser::new(&world).signed_in(OPERATOR_EMAIL).await?;
    let other_browsers_token = Browser::new(&world).get("/sign-in").await?.hidden("_csrf")?;
    let mut other_site = browser.clone();
    other_site.headers.insert("sec-fetch-site", "same-site".parse()?);

    for (_, pattern) in route_list().into_iter().filter(|route| route.0 == Method::POST) {
        let path = pattern.replace(['{', '}'], "");
        let answers = [
            browser.post(&path, &[]).await?,
            browser.post(&path, &[("_csrf", &other_browsers_token)]).await?,
            other_site.submit(&path, &[]).await?,
        ];
        for answer in answers {
            assert!(
                answer.status == 403 && answer.html.contains("did not come from this console"),
                "{pattern}"
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_role_in_one_project_shows_nothing_of_another() -> Result<()> {
    let world = World::start().await?;
    let acme = world.tenant("acme", 8).await?;
    let (iam, org, owner) = (&world.services.iam, acme.at(), &acme.owner);
    iam.create_project(owner, &org, request(json!({ "name": "vision" }))?).await?;
    for (project, name) in [("default", "hidden-box"), ("vision", "shown-box")] {
        let order = request(json!({ "name": name, "offering": "h100-1x" }))?;
        world.services.compute.create_instance(owner, &org, &project.parse()?, order).await?;
    }
    let user = world.create_user(COLLEAGUE, "Test user", true, None).await?;
    world.add_member(&acme, &user, None).await?;
    let mut browser = Browser::new(&world).signed_in(COLLEAGUE).await?;
    let home = browser.get("/orgs/acme").await?.html;
    assert!(home.contains("Nothing to show") && !home.contains("-box") && !home.contains("Spend this month"));

    let binding = json!({ "member": user.user()?, "role": "member", "project": "vision" });
    iam.create_binding(owner, &org, request(binding)?).await?;
    for path in ["", "/orders", "/projects/vision/instances?in=org"] {
        let page = browser.get(&format!("/orgs/acme{path}")).await?.html;
        assert!(page.contains("shown-box") && !page.contains("hidden-box"), "{path}");
    }
    assert_eq!(browser.get("/orgs/acme/projects/default/instances").await?.status, 403);
    Ok(())
}

#[tokio::test]
async fn the_scim_button_never_strengthens_an_account_that_someone_else_made() -> Result<()> {
    let world = without_nodes().await?;
    let acme = world.tenant("acme", 8).await?;
    let (iam, org) = (&world.services.iam, acme.at());
    let admin = member(&world, &acme, "admin@example.com", "admin").await?;
    iam.create_service_account(&admin, &org, request(json!({ "name": "scim" }))?).await?;
    member(&world, &acme, "owner@example.com", "owner").await?;

    let mut browser = Browser::new(&world).signed_in("owner@example.com").await?;
    let answer = browser.submit("/orgs/acme/directory", &[]).await?;
    assert!(answer.status == 422 && answer.html.contains("lacks directory.manage"));
    assert_eq!(iam.service_account(&admin, &org, &"scim".parse()?).await?.role, None);
    Ok(())
}

#[tokio::test]
async fn an_operator_decides_who_gets_in_and_which_groups_are_operators() -> Result<()> {
    let scratch = ScratchDir::new()?;
    let Some(provider) = or_skip(IdentityProvider::start(scratch.path()).await).map(Arc::new) else {
        return Ok(());
    };
    let world =
        World::with(WorldSettings { provider: Some(provider.clone()), ..WorldSettings::default() }).await?;
    let (iam, operator) = (&world.services.iam, &world.operator);
    let mut browser = Browser::new(&world).signed_in(OPERATOR_EMAIL).await?;

    browser.submit("/admin/sign-up", &[("mode", "approval")]).await?;
    assert_eq!(iam.sign_up_policy().await?.mode.as_str(), "approval");
    let user = world.create_user(COLLEAGUE, "Test user", true, None).await?.user()?;
    iam.set_standing(operator, user, request(json!({ "standing": "waiting" }))?).await?;
    let waiting = "/admin/users?standing=waiting";
    assert!(browser.get("/admin").await?.html.contains(waiting));
    let standing = browser.get(waiting).await?.hidden("standing")?;
    let answer = browser
        .submit(&format!("/admin/users/{user}/standing"), &[("standing", &standing), ("next", waiting)])
        .await?;
    assert_eq!((answer.location(), iam.user(operator, user).await?.standing.as_str()), (waiting, "active"));

    let issuer = provider.issuer();
    let fields = |support_groups| {
        [
            ("display_name", "Staff"),
            ("issuer", issuer.as_str()),
            ("client_id", IdentityProvider::CLIENT_ID),
            ("client_secret", IdentityProvider::CLIENT_SECRET),
            ("admin_groups", r#""GPU admins", root"#),
            ("support_groups", support_groups),
        ]
    };
    assert!(
        browser.submit("/admin/sso", &fields("root")).await?.html.contains("List root under one role only.")
    );
    browser.submit("/admin/sso", &fields("desk")).await?;
    let groups = iam.provider(operator, Scope::Installation).await?.operator_groups;
    assert_eq!(json!(groups), json!({ "GPU admins": "admin", "root": "admin", "desk": "support" }));
    assert!(!browser.get("/admin/sso").await?.html.contains(IdentityProvider::CLIENT_SECRET));

    browser.submit("/admin/new-terms", &[("name", "2027-01"), ("url", "https://example.com/terms")]).await?;
    assert_eq!(iam.sign_up_policy().await?.terms.context("no terms")?.name, "2027-01");
    Ok(())
}
