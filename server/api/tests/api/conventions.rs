use berth_lab::WorldSettings;

use crate::server::*;

async fn all_pages(client: &Client, list: &str, field: &str) -> Vec<Value> {
    let (mut seen, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = client.get(&format!("{list}limit=2&cursor={cursor}")).await.expect(200);
        assert!(page.each(field).len() <= 2);
        seen.extend(page.each(field));
        match page["next_cursor"].as_str() {
            Some(next) => cursor = next.to_owned(),
            None => return seen,
        }
    }
}

#[tokio::test]
async fn lists_page_filter_and_sort() {
    let server = Server::start().await;
    for name in ["b", "e", "a", "d", "cd"] {
        server.owner.post(INSTANCES, order(name)).await.expect(201);
    }
    server.owner.post(&format!("{INSTANCES}/e/stop"), json!({})).await.expect(200);
    server.world.settle().await.unwrap();

    let names = async |query: &str| all_pages(&server.owner, &format!("{INSTANCES}?{query}"), "name").await;
    assert_eq!(names("").await, ["cd", "d", "a", "e", "b"]);
    assert_eq!(names("sort=name&").await, ["a", "b", "cd", "d", "e"]);
    assert_eq!(names("state=stopped&").await, ["e"]);
    assert_eq!(names("search=D&").await, ["cd", "d"]);
    assert_eq!(
        all_pages(&server.owner, "/v1/orgs/acme/orders?", "instance_name").await,
        ["cd", "d", "a", "e", "b"]
    );

    let mut events = all_pages(&server.owner, "/v1/orgs/acme/audit-events?order=desc&", "sequence").await;
    events.reverse();
    assert_eq!(events, (1..=events.len()).collect::<Vec<_>>());
    assert_eq!(events, all_pages(&server.owner, "/v1/orgs/acme/audit-events?", "sequence").await);
}

#[tokio::test]
async fn a_path_takes_names_or_ids_and_an_instance_is_only_in_its_own_project() {
    let server = Server::start().await;
    let instance = server.owner.post(INSTANCES, order("vm")).await.expect(201);
    let (org, id) = (server.owner.get("/v1/orgs/acme").await, instance.text("id"));
    let by_ids =
        format!("/v1/orgs/{}/projects/{}/instances/{id}", org.text("id"), instance.text("project_id"));
    assert_eq!(server.owner.get(&by_ids).await.expect(200)["name"], "vm");

    server.owner.post("/v1/orgs/acme/projects", json!({ "name": "second" })).await.expect(201);
    server.owner.get(&format!("/v1/orgs/acme/projects/second/instances/{id}")).await.expect(404);
    server.owner.delete(&format!("/v1/orgs/acme/projects/second/instances/{id}")).await.expect(404);

    assert_eq!(server.owner.delete(&by_ids).await.expect(202)["state"], "deleting");
    server.world.settle().await.unwrap();
    server.owner.get(&by_ids).await.expect(404);
    server.owner.delete("/v1/orgs/acme/projects/default").await.expect(204);
}

#[tokio::test]
async fn if_match_guards_every_update() {
    let server = Server::start().await;
    let (owner, operator, title) = (&server.owner, &server.operator, json!({ "display_name": "New" }));
    let colleague = server.member("viewer").await.get("/v1/me").await;
    let updates = [
        (owner, "/v1/orgs/acme".to_owned(), title.clone()),
        (owner, "/v1/orgs/acme/projects/default".to_owned(), title.clone()),
        (owner, format!("/v1/orgs/acme/members/{}", colleague.text("id")), json!({ "role": "member" })),
        (operator, "/v1/admin/regions/lab-1".to_owned(), title.clone()),
        (operator, "/v1/admin/pools/lab-1-h100".to_owned(), json!({ "fabric": "RoCE" })),
        (operator, "/v1/admin/fabrics/lab-1-ib".to_owned(), json!({ "last_key": 5000 })),
        (operator, "/v1/admin/images/ubuntu".to_owned(), title.clone()),
        (operator, "/v1/admin/offerings/h100-1x".to_owned(), title),
    ];
    for (caller, path, change) in updates {
        let guarded = caller.with_header("if-match", caller.get(&path).await.expect(200).header("etag"));
        let updated = guarded.patch(&path, change.clone()).await.expect(200);
        guarded.patch(&path, change).await.expect_problem(412, "stale");
        assert_eq!(caller.get(&path).await.header("etag"), updated.header("etag"), "{path}");
    }

    let stale = owner.with_header("if-match", "\"999\"");
    owner.post(INSTANCES, order("vm")).await.expect(201);
    stale.delete(&format!("{INSTANCES}/vm")).await.expect_problem(412, "stale");
    stale
        .put("/v1/orgs/acme/projects/default/quotas/gpus", json!({ "limit": 1 }))
        .await
        .expect_problem(412, "stale");
}

#[tokio::test]
async fn usage_takes_times_and_dates_as_they_are_typed() {
    let server = Server::start().await;
    server.owner.post(INSTANCES, order("vm")).await.expect(201);
    server.world.advance(std::time::Duration::from_secs(16 * 3600).try_into().unwrap()).await.unwrap();
    for (query, total) in [
        ("", "32.00"),
        ("from=2027-01-16", "4.00"),
        ("to=2027-01-16", "28.00"),
        ("from=2027-01-16T02:00:00+01:00", "2.00"),
        ("from=2027-01-16T02:00:00%2B01:00&to=2030-01-01T00:00:00Z", "2.00"),
        ("from=2030-01-01", "0.00"),
    ] {
        let usage = server.owner.get(&format!("/v1/orgs/acme/usage?{query}")).await.expect(200);
        assert_eq!((usage.text("currency"), usage.text("total")), ("USD", total), "{query}");
    }
}

#[tokio::test]
async fn a_flood_is_told_when_to_come_back_and_holds_up_nobody_else() {
    let mut settings = WorldSettings { nodes: 0, ..WorldSettings::default() };
    settings.services.rate_limits = true;
    let server = Server::with(settings).await;
    // This route looks at its caller twice, and still the whole burst is allowed.
    for _ in 0..200 {
        server.stranger.post("/v1/admin/advisories", json!({})).await.expect(401);
    }
    for _ in 0..10_000 {
        let answer = server.stranger.get("/v1/me").await;
        if answer.status != 401 {
            assert_eq!(answer.expect_problem(429, "rate_limited").header("retry-after"), "1");
            server.owner.get("/v1/me").await.expect(200);
            return;
        }
    }
    panic!("the flood was never limited");
}
