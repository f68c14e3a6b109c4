//! Setups, secrets, templates, volumes, ports and the terminal, and what the operator provides for them.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use berth_compute::{
    InstancePath,
    orchestrator::{Ending, WorkloadKey, WorkloadState},
};
use berth_lab::{MemoryCluster, OPERATOR_EMAIL, PASSWORD, Tenant, World, WorldSettings, eventually};
use berth_wire::{PageQuery, storage::VolumeKind};
use serde_json::json;

use crate::{
    browser::{Answer, Browser, member, request},
    forms::owner_of_acme,
};

const HOSTILE: &str = "</textarea><script>alert(1)</script>&amp;";
const ALL: &PageQuery = &PageQuery::first(100);

type Fields<'a> = &'a [(&'a str, &'a str)];

fn at(rest: &str) -> String {
    format!("/orgs/acme/projects/default/{rest}")
}

fn instance(tenant: &Tenant, name: &str) -> Result<InstancePath> {
    Ok(InstancePath { org: tenant.at(), project: "default".parse()?, instance: name.parse()? })
}

/// Sends a form that must be accepted, and answers the page that it leads to once the work is done.
async fn send(world: &World, browser: &mut Browser, path: &str, fields: Fields<'_>) -> Result<String> {
    let answer = browser.submit(path, fields).await?;
    ensure!(
        answer.status == 303,
        "{path} answered {}: {:?}",
        answer.status,
        answer.html.split_once("role=\"alert\"")
    );
    world.settle().await?;
    Ok(browser.get(answer.location()).await?.html)
}

/// The text of a text area, as a browser would send it.
fn text_area(page: &Answer, name: &str) -> Result<String> {
    let rest = page.html.split_once(&format!("id=\"field-{name}\"")).context("no such field")?.1;
    let html = rest
        .split_once(">\n")
        .and_then(|(_, rest)| rest.split_once("</textarea>"))
        .context("no text area")?
        .0;
    Ok(html_escape::decode_html_entities(html).replace("\r\n", "\n").replace('\n', "\r\n"))
}

#[tokio::test]
async fn a_setup_stays_text_and_survives_a_refusal_a_template_and_a_second_order() -> Result<()> {
    let (world, acme, mut browser) = owner_of_acme().await?;
    send(&world, &mut browser, &at("new-secret"), &[("name", "hub"), ("value", "hunter2")]).await?;
    let (script, env) = (format!("\r\n echo '{HOSTILE}'\r\n"), format!("A={HOSTILE}\r\nB=\"two\\nC=lines\""));
    let command = format!("sh -c '{HOSTILE}'");
    let texts =
        [("command", &*command), ("startup_script", &script), ("env", &env), ("secrets", "TOKEN=hub")];
    let rest = [("offering", "h100-1x"), ("own_image", "ghcr.io/acme/train:1"), ("idle_minutes", "30")];

    let refused = browser.submit(&at("new-instance"), &[&texts[..], &rest].concat()).await?;
    assert!(refused.status == 422 && !refused.html.contains("<script>alert"));
    assert_eq!(text_area(&refused, "startup_script")?, script);
    let fields = [&texts[..], &rest, &[("name", "first")]].concat();
    let page = send(&world, &mut browser, &at("new-instance"), &fields).await?;
    assert!(
        page.contains("&lt;script&gt;alert") && !page.contains("<script>alert") && !page.contains("hunter2")
    );

    for (form, query, name) in
        [("new-template", "instance=first", "saved"), ("new-instance", "template=saved", "second")]
    {
        let page = browser.get(&at(&format!("{form}?{query}"))).await?;
        assert!(
            page.html.contains("value=\"ghcr.io/acme/train:1\"") && page.html.contains("value=\"30\""),
            "{form}"
        );
        let shown = texts.iter().map(|(name, _)| text_area(&page, name)).collect::<Result<Vec<_>>>()?;
        let shown = texts.iter().zip(&shown).map(|((name, _), text)| (*name, text.as_str()));
        send(&world, &mut browser, &at(form), &Vec::from_iter(shown.chain(rest).chain([("name", name)])))
            .await?;
    }
    let second = world.services.compute.instance(&acme.owner, &instance(&acme, "second")?).await?;
    let expected = json!({
        "env": { "A": HOSTILE, "B": "two\nC=lines" }, "secrets": { "TOKEN": "hub" },
        "startup_script": script.replace('\r', ""), "token_audience": null,
    });
    assert_eq!((json!(second.setup), json!(second.command)), (expected, json!(["sh", "-c", HOSTILE])));
    Ok(())
}

#[tokio::test]
async fn a_bad_setup_is_explained_in_an_open_fold() -> Result<()> {
    let (_world, _, mut browser) = owner_of_acme().await?;
    for (field, typed, words) in [
        ("env", "A=1\r\nNVIDIA_VISIBLE_DEVICES=all", "Line 2: NVIDIA_VISIBLE_DEVICES could expose"),
        ("secrets", "A=missing", "no secret named missing"),
        ("own_image", "debian", "Add its tag"),
        ("idle_minutes", "1", "5"),
    ] {
        let answer = browser
            .submit(&at("new-instance"), &[("name", "a"), ("offering", "h100-1x"), (field, typed)])
            .await?;
        let error = answer
            .html
            .split_once(&format!("id=\"about-{field}\""))
            .and_then(|(_, rest)| rest.split_once("</p>"));
        assert!(
            error.is_some_and(|(error, _)| error.contains("\"error\"") && error.contains(words)),
            "{field}: {error:?}"
        );
        let main = answer.html.split_once("<main").unwrap().1;
        assert_eq!(main.matches("<details open").count(), 1, "{field}");
    }
    Ok(())
}

#[tokio::test]
async fn the_end_of_a_job_is_explained_at_the_top_of_its_page() -> Result<()> {
    let memory = MemoryCluster::default();
    let world =
        World::with(WorldSettings { cluster: Arc::new(memory.clone()), ..WorldSettings::default() }).await?;
    let acme = world.tenant("acme", 8).await?;
    member(&world, &acme, "owner@example.com", "owner").await?;
    let mut browser = Browser::new(&world).signed_in("owner@example.com").await?;
    let order = [("name", "train"), ("offering", "h100-1x"), ("job", "true"), ("command", "train")];
    send(&world, &mut browser, &at("new-instance"), &order).await?;

    let (compute, path) = (&world.services.compute, instance(&acme, "train")?);
    let job = compute.instance(&acme.owner, &path).await?;
    let ending = Ending { exit_code: Some(137), reason: "It ran out of <memory>.".to_owned(), at: None };
    memory.report(
        WorkloadKey { project: job.project_id, instance: job.id, run: 1 },
        WorkloadState::Finished(ending),
    );
    eventually("the job's end", || async {
        Ok(compute.instance(&acme.owner, &path).await?.state.can_start().then_some(()))
    })
    .await?;
    let page = browser.get(&at("instances/train")).await?.html;
    let top = page
        .split_once("notice bad")
        .and_then(|(_, rest)| rest.split_once("Cost so far"))
        .context("no notice")?
        .0;
    assert!(top.contains("It ran out of &lt;memory&gt;.") && top.contains("See the logs"), "{top}");
    assert!(page.contains("<code>137"));
    assert!(browser.get(&at("instances/train/logs")).await?.html.contains("ended with exit code 137"));
    Ok(())
}

#[tokio::test]
async fn a_secret_never_comes_back_and_is_not_replaced_by_a_new_one() -> Result<()> {
    let (world, acme, mut browser) = owner_of_acme().await?;
    let login = [("name", "hub"), ("registry", "ghcr.io"), ("username", "<b>me"), ("value", "hunter2")];
    let list = send(&world, &mut browser, &at("new-login"), &login).await?;
    assert!(list.contains("As &lt;b&gt;me") && !list.contains("hunter2"));
    for (form, name, words) in [
        ("new-secret", "hub", "is named hub"),
        ("new-secret", "Bad Name", "marked"),
        ("new-login", "other", "marked"),
    ] {
        let answer = browser.submit(&at(form), &[("name", name), ("value", "hunter2")]).await?;
        assert!(
            answer.status == 422 && answer.html.contains(words) && !answer.html.contains("hunter2"),
            "{form} {name}"
        );
    }
    let preview = browser.submit(&at("new-secret"), &[("value", "hunter2"), ("_preview", "1")]).await?;
    assert_eq!(preview.location(), at("new-secret"));
    let kept = world.services.compute.secrets(&acme.owner, &acme.at(), &"default".parse()?, ALL).await?.items;
    assert_eq!((kept.len(), kept[0].version, kept[0].username.as_deref()), (1, 1, Some("<b>me")));

    assert!(
        send(&world, &mut browser, &at("secrets/hub/delete"), &[("confirm", "hub")])
            .await?
            .contains("No secrets")
    );
    Ok(())
}

#[tokio::test]
async fn a_volume_is_grown_restored_and_attached_and_outlives_its_instance() -> Result<()> {
    let (world, acme, mut browser) = owner_of_acme().await?;
    let steps: [(&str, Fields, &str); 9] = [
        (
            "new-volume",
            &[("name", "data"), ("storage_class", "standard"), ("size_gib", "10")],
            "Not attached",
        ),
        ("volumes/data/grow", &[("size_gib", "20")], "20 GiB"),
        ("volumes/data/snapshot", &[("name", "monday")], "Of data"),
        ("new-volume", &[("name", "copy"), ("snapshot", "monday")], "Restored from"),
        ("new-instance", &[("name", "box"), ("offering", "cpu-4x"), ("volumes", "data")], "/mnt/data"),
        ("volumes/data/detach", &[("instance", "box")], "stopped or failed"),
        ("instances/box/stop", &[], "Stopped"),
        ("volumes/copy/attach", &[("instance", "box"), ("read_only", "true")], "Detach it from box first."),
        ("volumes/data/detach", &[("instance", "box")], "Not attached"),
    ];
    for (form, fields, words) in steps {
        assert!(send(&world, &mut browser, &at(form), fields).await?.contains(words), "{form}: {words}");
    }
    let orders = world
        .services
        .compute
        .orders(&acme.owner, berth_kernel::Scope::Org(&acme.at()), &Default::default(), ALL)
        .await?;
    let [.., snapshot, growth, _] = &orders.items[..] else { anyhow::bail!("{orders:?}") };
    for (order, words) in [
        (growth, ["10 GiB to 20 GiB", "A GiB-hour", "Volume grown", "/volumes/data\""]),
        (snapshot, ["Order for monday", "Storage class", "Snapshot ready", "/snapshots\""]),
    ] {
        let page = browser.get(&format!("/orgs/acme/orders/{}", order.id)).await?.html;
        assert!(words.iter().all(|word| page.contains(word)) && !page.contains("A GPU-hour"), "{words:?}");
    }
    let list = browser
        .get(&format!("/orgs/acme/orders?volume={}", growth.volume_id.context("no volume")?))
        .await?
        .html;
    assert!(list.contains("Larger volume") && !list.contains("New snapshot"));
    let warning = browser.get(&at("instances/box/delete")).await?.html;
    assert!(
        warning.contains("its home disk")
            && warning.contains("volumes are kept, and are still charged: copy.")
    );
    for (form, name) in [("instances/box", "box"), ("volumes/data", "data"), ("snapshots/monday", "monday")] {
        send(&world, &mut browser, &at(&format!("{form}/delete")), &[("confirm", name)]).await?;
    }
    let left = world
        .services
        .compute
        .volumes(&acme.owner, &acme.at(), &"default".parse()?, VolumeKind::Volume, ALL)
        .await?;
    assert_eq!(
        Vec::from_iter(left.items.iter().map(|volume| (&*volume.name, volume.size_gib))),
        [("copy", 20)]
    );
    Ok(())
}

#[tokio::test]
async fn a_private_port_hands_a_ticket_only_to_someone_who_may_open_it() -> Result<()> {
    let (world, acme, mut browser) = owner_of_acme().await?;
    send(&world, &mut browser, &at("new-instance"), &[("name", "box"), ("offering", "h100-1x")]).await?;
    let page =
        send(&world, &mut browser, &at("instances/box/new-port"), &[("name", "lab"), ("port", "8888")])
            .await?;
    let again = [("name", "lab"), ("port", "1"), ("public", "true")];
    assert_eq!(browser.submit(&at("instances/box/new-port"), &again).await?.status, 422);
    let compute = &world.services.compute;
    let port = compute.ports(&acme.owner, &instance(&acme, "box")?).await?.remove(0);
    let url = port.url.context("no URL")?;
    assert!(page.contains(&format!("href=\"{url}\"")) && !port.public);

    let (path, enter) = (
        format!("/ports/{}?nonce=n&next=%2Ftree%3Fa%3D1%26b", port.id),
        format!("{url}/.berth/enter?ticket="),
    );
    let answer = browser.get(&path).await?;
    let (ticket, next) = answer
        .location()
        .strip_prefix(&enter)
        .and_then(|rest| rest.split_once("&next="))
        .context("no ticket")?;
    assert!(compute.port_pass(port.id, ticket, "n").is_some() && next == "%2Ftree%3Fa%3D1%26b");
    let elsewhere = browser.get(&format!("/ports/{}?nonce=n&next=//example.com", port.id)).await?;
    assert!(elsewhere.location().ends_with("&next=%2F"));

    let mut stranger = Browser::new(&world);
    let sign_in = stranger.get(&path).await?.location().to_owned();
    let next = stranger.get(&sign_in).await?.hidden("next")?.replace("&amp;", "&");
    let fields = [("email", "owner@example.com"), ("password", PASSWORD), ("next", &next)];
    assert_eq!(stranger.submit("/sign-in", &fields).await?.location(), path);
    stranger.headers.insert("referer", "http://berth.example/sign-in".parse()?);
    assert!(stranger.get(&path).await?.headers["refresh"].to_str()?.starts_with(&format!("0; url={enter}")));

    member(&world, &acme, "viewer@example.com", "viewer").await?;
    member(&world, &world.tenant("rival", 0).await?, "rival@example.com", "owner").await?;
    for (email, status) in [("viewer@example.com", 403), ("rival@example.com", 404)] {
        assert_eq!(Browser::new(&world).signed_in(email).await?.get(&path).await?.status, status, "{email}");
    }
    Ok(())
}

#[tokio::test]
async fn only_the_consoles_own_pages_open_a_terminal() -> Result<()> {
    let (world, _, mut browser) = owner_of_acme().await?;
    send(&world, &mut browser, &at("new-instance"), &[("name", "box"), ("offering", "h100-1x")]).await?;
    let path = at("instances/box/terminal");
    assert!(browser.get(&path).await?.html.contains("role=\"application\""));

    browser.headers.insert("upgrade", "websocket".parse()?);
    browser.headers.insert("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==".parse()?);
    browser.headers.insert("host", "berth.example".parse()?);
    assert_eq!(browser.get(&path).await?.status, 403);
    for origin in ["http://lab.berth.example", "http://berth.example:8081", "https://berth.example", "null"] {
        browser.headers.insert("origin", origin.parse()?);
        assert_eq!(browser.get(&path).await?.status, 403, "{origin}");
    }
    // This client has no connection to hand over, which is the next thing that is checked.
    browser.headers.insert("origin", "http://berth.example".parse()?);
    assert!(browser.get(&path).await?.html.contains("over HTTP/1.1"));
    Ok(())
}

#[tokio::test]
async fn an_org_limits_its_images_and_joins_its_projects() -> Result<()> {
    let (world, acme, mut browser) = owner_of_acme().await?;
    let policy = [("registries", "ghcr.io/acme, quay.io"), ("require_digest", "true")];
    let page = send(&world, &mut browser, "/orgs/acme/policy/edit", &policy).await?;
    assert!(page.contains("ghcr.io/acme, quay.io") && page.contains("pinned by digest"));
    let order = [("name", "box"), ("offering", "h100-1x"), ("own_image", "ghcr.io/other/a:1")];
    assert!(browser.submit(&at("new-instance"), &order).await?.html.contains("See the policy"));

    world.services.iam.create_project(&acme.owner, &acme.at(), request(json!({ "name": "vision" }))?).await?;
    let rule = [("from", "default"), ("to", "vision"), ("port", "5432")];
    assert!(send(&world, &mut browser, "/orgs/acme/new-network-rule", &rule).await?.contains("TCP 5432"));
    let rule = world.services.compute.network_rules(&acme.owner, &acme.at(), ALL).await?.items[0].id;
    assert!(
        send(&world, &mut browser, &format!("/orgs/acme/network/{rule}/delete"), &[])
            .await?
            .contains("No rules")
    );
    Ok(())
}

#[tokio::test]
async fn an_operator_sells_storage_and_answers_for_a_cluster() -> Result<()> {
    let (world, _, mut tenant) = owner_of_acme().await?;
    let mut operator = Browser::new(&world).signed_in(OPERATOR_EMAIL).await?;
    let class = [
        ("name", "vault"),
        ("region", "lab-1"),
        ("kubernetes_class", "luks"),
        ("encrypted", "true"),
        ("kept_for", "acme"),
    ];
    assert!(send(&world, &mut operator, "/admin/new-storage-class", &class).await?.contains("No price yet"));
    let form = "/admin/storage-classes/vault/new-price";
    let unit = operator.get(form).await?.hidden("unit")?;
    let price = [("unit", &*unit), ("purchase", "on_demand"), ("amount", "0.0005")];
    assert!(send(&world, &mut operator, form, &price).await?.contains("In effect"));
    let catalog = tenant.get("/orgs/acme/catalog").await?.html;
    for words in
        ["Encrypted at rest", "$0.0005", "$36.00", "No GPU", "4,096 processes", "on a node of its own"]
    {
        assert!(catalog.contains(words), "{words}");
    }
    send(&world, &mut operator, "/admin/storage-classes/vault/retire", &[]).await?;
    assert!(!tenant.get("/orgs/acme/catalog").await?.html.contains("vault"));

    send(&world, &mut operator, "/admin/orgs/acme/restriction", &[("may_send_mail", "true")]).await?;
    assert!(tenant.get("/orgs/acme/network").await?.html.contains("the operator has allowed it"));

    assert!(
        !send(&world, &mut operator, "/admin/clusters/lab/withdraw", &[]).await?.contains("Accepted risks")
    );
    let form = "/admin/clusters/lab/accept";
    assert_eq!(operator.submit(form, &[("checks", "network_policy")]).await?.status, 422);
    let page =
        send(&world, &mut operator, form, &[("checks", "network_policy"), ("reason", HOSTILE)]).await?;
    assert!(page.contains("Accepted risks") && !page.contains("<script>alert"));
    let cluster = world.services.compute.kubernetes_cluster(&world.operator, &"lab".parse()?).await?;
    assert_eq!(
        (json!(cluster.accepted), cluster.accepted_because.as_deref()),
        (json!(["network_policy"]), Some(HOSTILE))
    );
    Ok(())
}
