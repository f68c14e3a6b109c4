//! Webhooks whose endpoints work.

use berth_kernel::{Clock, Store, StoreSettings, audit::AuditLog};
use sqlx::{Connection, PgConnection};

use super::*;

#[tokio::test]
async fn an_orgs_events_arrive_signed_in_order_and_only_while_they_are_subscribed_to() {
    let (server, receiver) = (Server::start().await, Receiver::start().await);
    let other = server.other_owner().await;
    make_projects(&server, &["before"]).await;
    let hook =
        Hook::new(&server, &receiver, "alerts", &["project.created", "instance.*", "instance.running"]).await;
    other.post("/v1/orgs/other/projects", json!({ "name": "foreign" })).await.expect(201);
    server.owner.delete(&format!("{ORG}/projects/before")).await.expect(204);
    let vm = server.owner.post(INSTANCES, order("vm")).await.expect(201);

    let received = hook.until_received(2).await;
    let running = &received[1];
    let audited = &server.events("action=instance.running").await["items"][0];
    let data = json!({
        "id": vm["id"], "name": "vm", "project": "default", "org": "acme", "from": "provisioning",
        "event_id": audited["id"], "sequence": audited["sequence"],
    });
    assert_eq!(
        running.event,
        json!({ "type": "instance.running", "timestamp": "2027-01-15T10:00:00Z", "data": data })
    );
    assert_eq!(received[0].event["type"], "instance.created");
    assert_eq!(running.header("content-type"), "application/json");
    let secret = hook.created.text("secret");
    assert!(secret.starts_with("whsec_") && received.iter().all(|request| request.verifies(secret)));
    assert!(!Received { body: received[0].body.clone(), ..running.clone() }.verifies(secret));

    let logged = hook.until_ended(running.header("webhook-id")).await;
    assert_eq!((logged.text("state"), &logged["payload"]), ("succeeded", &running.event));
    assert_eq!((&logged["attempt_count"], &logged["attempts"][0]["status"]), (&json!(1), &json!(204)));
    let first = hook.get("/deliveries?limit=1").await;
    let second = hook.get(&format!("/deliveries?cursor={}", first.text("next_cursor"))).await;
    assert_eq!(
        [first.each("event_type"), second.each("event_type")],
        [["instance.running"], ["instance.created"]]
    );

    hook.patch(json!({ "enabled": false })).await.expect(200);
    make_projects(&server, &["missed"]).await;
    hook.patch(json!({ "enabled": true })).await.expect(200);
    // Two replicas follow the log from here on.
    server.world.replica().await.unwrap();
    let names = ["a", "b", "c", "d", "e", "f"];
    make_projects(&server, &names).await;
    assert_eq!(subjects(&hook.until_received(8).await[2..]), names);
    assert_eq!(hook.get("/deliveries").await.each("id").len(), 8);
}

#[tokio::test]
async fn a_secret_is_shown_once_signs_beside_its_successor_and_moves_to_a_new_encryption_key() {
    let [old_key, new_key] = ["1", "2"].map(|digit| digit.repeat(64));
    let mut settings = without_nodes();
    settings.store.keyring = format!("{old_key},{new_key}").parse().unwrap();
    let (server, receiver) = (Server::with(settings).await, Receiver::start().await);
    let keyed = server.owner.with_header("idempotency-key", "one");
    let once = async || Hook::of(&keyed, WEBHOOKS, &receiver, "token-in-path", &["key.*"]).await;
    let (hook, repeat) = (Hook { caller: server.owner.clone(), ..once().await }, once().await.created);
    assert_eq!((&repeat["id"], &repeat["secret"]), (&hook.created["id"], &Value::Null));
    let verified = async |secrets: [&str; 3]| {
        hook.test().await;
        secrets.map(|secret| hook.received().last().unwrap().verifies(secret))
    };

    let rotated = hook.post("/rotate", json!({})).await.expect(200);
    let (first, second) = (hook.created.text("secret"), rotated.text("secret"));
    assert!(first != second && rotated["previous_secret_expires_at"].is_string());
    let keyring = format!("{new_key},{old_key}").parse().unwrap();
    let rotating = StoreSettings { keyring, max_connections: 2, ..StoreSettings::default() };
    let (store, _) = Store::connect(&server.world.database.url(), Clock::real(), rotating).await.unwrap();
    AuditLog::new(store.clone(), false).key().await.unwrap();
    berth_kernel::reseal(&store).await.unwrap();
    let mut root = PgConnection::connect(&server.world.database.superuser_url()).await.unwrap();
    let sealed = sqlx::query_as("select previous_secret::bytea, secret::bytea from webhooks");
    let sealed: (Vec<u8>, Vec<u8>) = sealed.fetch_one(&mut root).await.unwrap();
    let (only_new, id): (berth_kernel::Keyring, berth_types::WebhookId) =
        (new_key.parse().unwrap(), repeat.text("id").parse().unwrap());
    assert_eq!(
        [sealed.0, sealed.1].map(|sealed| only_new.open::<String>(id.uuid(), &sealed).unwrap()),
        [first, second]
    );
    assert_eq!(verified([first, second, "whsec_AAAA"]).await, [true, true, false]);

    server.sql("update webhooks set previous_secret_expires_at = now()").await;
    assert_eq!(verified([first, second, "whsec_AAAA"]).await, [false, true, false]);
    let leaked = hook.post("/rotate", json!({ "overlap_hours": 0 })).await.expect(200);
    assert_eq!(verified([first, second, leaked.text("secret")]).await, [false, false, true]);

    let (events, read) = (server.events("action=webhook.").await, hook.get("").await);
    assert_eq!(events.each("action")[..3], ["webhook.create", "webhook.rotate", "webhook.test"]);
    assert_eq!(events["items"][0]["detail"]["origin"], format!("http://{}", receiver.address));
    for shown in [events.body, read.body, server.owner.get(WEBHOOKS).await.body] {
        assert!(!shown.to_string().contains("whsec_"), "{shown}");
    }
}

#[tokio::test]
async fn bad_input_is_refused_with_its_cause_and_a_stale_change_is_not_made() {
    let (server, receiver) = (Server::without_nodes().await, Receiver::start().await);
    let hook = Hook::new(&server, &receiver, "alerts", &["key.*"]).await;
    for (field, value, blamed, said) in [
        ("event_types", json!([]), "event_types", "from 1 to 100"),
        ("event_types", json!(vec!["*"; 101]), "event_types", "from 1 to 100"),
        (
            "event_types",
            json!(["*", "key.made"]),
            "event_types[1]",
            "no event type key.made. Use one of: key.created",
        ),
        ("event_types", json!(["gpu.*"]), "event_types[0]", "GET /v1/event-types"),
        ("event_types", json!(["inst*"]), "event_types[0]", "a wildcard such as instance.*"),
        ("url", json!("http://hooks.invalid/"), "url", "does not use https"),
        ("url", json!("https://me:pw@hooks.invalid/"), "url", "user name and password"),
    ] {
        let mut request = json!({ "name": "new", "url": receiver.url("new"), "event_types": ["*"] });
        request[field] = value.clone();
        for answer in [server.owner.post(WEBHOOKS, request).await, hook.patch(json!({ field: value })).await]
        {
            let refusal = answer.expect_invalid(blamed);
            assert!(refusal.text("detail").contains(said), "{}", refusal.body);
        }
    }
    hook.post("/rotate", json!({ "overlap_hours": 721 })).await.expect_invalid("overlap_hours");

    let guarded = server.owner.with_header("if-match", hook.created.header("etag"));
    let changed = guarded.patch(&hook.path, json!({ "event_types": ["org.*", "key.*"] })).await.expect(200);
    assert_eq!(
        (&changed["event_types"], &changed["url"]),
        (&json!(["org.*", "key.*"]), &hook.created["url"])
    );
    guarded.patch(&hook.path, json!({ "enabled": false })).await.expect_problem(412, "stale");
    guarded.delete(&hook.path).await.expect_problem(412, "stale");

    let create = async |name: &str| {
        server
            .owner
            .post(WEBHOOKS, json!({ "name": name, "url": receiver.url(name), "event_types": ["*"] }))
            .await
    };
    create("alerts").await.expect_problem(409, "already_exists");
    for number in 2..=20 {
        create(&format!("hook-{number}")).await.expect(201);
    }
    create("more").await.expect_problem(409, "too_many");
    server.owner.delete(&hook.path).await.expect(204);
    create("more").await.expect(201);

    server.owner.delete(ORG).await.expect(204);
    server.sql("do $$ begin assert not exists (select from webhooks); end $$").await;
}
