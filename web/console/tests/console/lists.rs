//! Acting on the rows of a list.

use anyhow::Result;
use berth_kernel::Scope;
use berth_lab::{OPERATOR_EMAIL, World};
use berth_wire::PageQuery;
use serde_json::json;

use crate::browser::{Browser, member, request};

const CHANGE: &str = "/orgs/acme/projects/default/change-instances";

/// The values of a list's boxes.
fn boxes(html: &str) -> Vec<String> {
    let values = html.split("name=\"id\" value=\"").skip(1);
    values.filter_map(|rest| rest.split('"').next()).map(str::to_owned).collect()
}

/// Sends the form for these rows, and answers the page that it ends on.
async fn act(browser: &mut Browser, path: &str, ids: &[String], fields: &[(&str, &str)]) -> Result<String> {
    let fields: Vec<_> = ids.iter().map(|id| ("id", id.as_str())).chain(fields.iter().copied()).collect();
    let answer = browser.submit(path, &fields).await?;
    Ok(if answer.status == 303 { browser.get(answer.location()).await?.html } else { answer.html })
}

#[tokio::test]
async fn one_refusal_does_not_hold_up_the_rest_and_a_repeat_orders_nothing() -> Result<()> {
    let world = World::start().await?;
    let (acme, rival, compute) =
        (world.tenant("acme", 8).await?, world.tenant("rival", 8).await?, &world.services.compute);
    let mut ids = Vec::new();
    for (tenant, name) in [(&acme, "a"), (&acme, "b"), (&acme, "c"), (&rival, "theirs")] {
        let order = request(json!({ "name": name, "offering": "h100-1x" }))?;
        ids.push(
            compute
                .create_instance(&tenant.owner, &tenant.at(), &"default".parse()?, order)
                .await?
                .id
                .to_string(),
        );
    }
    let states = async |tenant: &berth_lab::Tenant| -> Result<Vec<String>> {
        world.settle().await?;
        let filter = request(json!({ "sort": "name" }))?;
        let all =
            compute.instances(&tenant.owner, &tenant.at(), None, &filter, &PageQuery::default()).await?;
        Ok(all.items.iter().map(|one| one.state.to_string()).collect())
    };
    world.settle().await?;
    member(&world, &acme, "a@example.com", "member").await?;
    let mut browser = Browser::new(&world).signed_in("a@example.com").await?;
    assert_eq!(boxes(&browser.get("/orgs/acme/projects/default/instances?sort=name").await?.html), ids[..3]);

    assert!(
        act(&mut browser, CHANGE, &ids[..2], &[("action", "stop")]).await?.contains("Stopping 2 instances.")
    );
    assert_eq!(states(&acme).await?, ["stopped", "stopped", "running"]);
    assert!(
        browser.get(&format!("{CHANGE}?action=start&id={}", ids[0])).await?.html.contains("$2.00 an hour")
    );
    let quota = request(json!({ "limit": 2 }))?;
    compute.set_quota(&world.operator, &acme.at(), None, &"gpus".parse()?, Some(quota)).await?;
    for _ in 0..2 {
        let page = act(&mut browser, CHANGE, &ids[..2], &[("action", "start"), ("_key", "once")]).await?;
        assert!(
            page.contains("Ordered the start of 1 of 2 instances. b: ") && page.contains("quota"),
            "{page}"
        );
    }
    let filter = request(json!({ "state": "fulfilled" }))?;
    assert_eq!(states(&acme).await?, ["running", "stopped", "running"]);
    assert_eq!(
        compute
            .orders(&acme.owner, Scope::Org(&acme.at()), &filter, &PageQuery::default())
            .await?
            .items
            .len(),
        4
    );

    let unconfirmed =
        act(&mut browser, CHANGE, &ids[..3], &[("action", "delete"), ("confirm", "2 instances")]).await?;
    assert!(unconfirmed.contains("Type 3 instances to confirm."));
    assert_eq!(states(&acme).await?.len(), 3);
    act(&mut browser, CHANGE, &ids[1..], &[("action", "delete"), ("confirm", "3 instances")]).await?;
    assert_eq!(
        (states(&acme).await?, states(&rival).await?),
        (vec!["running".to_owned()], vec!["running".to_owned()])
    );
    Ok(())
}

#[tokio::test]
async fn volumes_nodes_sign_ups_and_findings_are_changed_together() -> Result<()> {
    let world = World::start().await?;
    let (acme, services) = (world.tenant("acme", 8).await?, &world.services);
    for name in ["a", "b"] {
        let volume = request(json!({ "name": name, "storage_class": "standard", "size_gib": 1 }))?;
        services.compute.create_volume(&acme.owner, &acme.at(), &"default".parse()?, volume).await?;
        let user =
            world.create_user(&format!("{name}@example.com"), "Test user", true, None).await?.user()?;
        services.iam.set_standing(&world.operator, user, request(json!({ "standing": "waiting" }))?).await?;
        world.simulate_refused_pod(&world.operator, name).await?;
    }
    member(&world, &acme, "member@example.com", "member").await?;
    let tenant = Browser::new(&world).signed_in("member@example.com").await?;
    let operator = Browser::new(&world).signed_in(OPERATOR_EMAIL).await?;

    // Each list shows two rows that can be ticked, and afterwards none.
    let volumes = "/orgs/acme/projects/default/volumes";
    for (browser, list, form, fields, said) in [
        (
            &tenant,
            volumes,
            "/orgs/acme/projects/default/delete-volumes",
            [("action", "volumes"), ("confirm", "2 volumes")],
            "Deleting 2 volumes.",
        ),
        (
            &operator,
            "/admin/nodes?held=false",
            "/admin/change-nodes",
            [("action", "hold"), ("reason", "Fans")],
            "Held 2 nodes.",
        ),
        (
            &operator,
            "/admin/nodes?held=true",
            "/admin/change-nodes",
            [("action", "release"), ("", "")],
            "Released 2 nodes.",
        ),
        (
            &operator,
            "/admin/users",
            "/admin/answer-sign-ups",
            [("action", "approve"), ("", "")],
            "Approved 2 sign-ups.",
        ),
        (
            &operator,
            "/admin/findings",
            "/admin/acknowledge-findings",
            [("note", "Drill"), ("", "")],
            "Acknowledged 2 findings.",
        ),
    ] {
        let mut browser = browser.clone();
        world.settle().await?;
        let ids = boxes(&browser.get(list).await?.html);
        let question =
            browser.get(&format!("{form}?{}={}&id={}", fields[0].0, fields[0].1, ids.join("&id="))).await?;
        assert_eq!(boxes(&question.html).len(), 2, "{form}");
        assert!(act(&mut browser, form, &ids, &fields).await?.contains(said), "{said}");
        world.settle().await?;
        assert_eq!(boxes(&browser.get(list).await?.html), [""; 0], "{list}");
    }
    Ok(())
}

#[tokio::test]
async fn an_ssh_key_can_be_deleted_on_a_narrow_screen() -> Result<()> {
    let world = World::start().await?;
    let mut browser = Browser::new(&world).signed_in(OPERATOR_EMAIL).await?;
    let key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJM0rwUG7Mxa0rtotDSa9AKev54g3aOO7iFTMnIH+YLt";
    assert_eq!(browser.submit("/new-ssh-key", &[("name", "laptop"), ("public_key", key)]).await?.status, 303);
    let html = browser.get("/ssh-keys").await?.html;
    let cell = html.split("<td ").find(|cell| cell.contains("row-actions")).unwrap_or_default();
    assert!(cell.starts_with("class=\"number\""), "{cell}");
    Ok(())
}
