//! Endpoints that refuse, hang, redirect or may not be called.

use std::time::Duration;

use berth_compute::WebhookSettings;
use berth_kernel::egress::Guard;

use super::{receiver::Behaviour, *};

const SOON: Duration = Duration::from_millis(20);
const NEVER: Duration = Duration::from_hours(1);

async fn start(change: impl FnOnce(&mut WebhookSettings)) -> (Server, Receiver) {
    let mut settings = without_nodes();
    change(&mut settings.services.webhooks);
    (Server::with(settings).await, Receiver::start().await)
}

fn statuses(delivery: &Answer) -> Vec<Value> {
    delivery["attempts"].as_array().unwrap().iter().map(|attempt| attempt["status"].clone()).collect()
}

#[tokio::test]
async fn a_refused_delivery_is_retried_under_its_id_holds_up_no_other_and_can_be_replayed() {
    let (server, receiver) = start(|settings| settings.retry_delays = vec![SOON, SOON, NEVER, NEVER]).await;
    let hook = Hook::new(&server, &receiver, "alerts", &["project.*"]).await;
    receiver.behave("alerts", Behaviour::Status(503));
    make_projects(&server, &["first"]).await;
    let tries = hook.until_received(3).await;
    let id = tries[0].header("webhook-id");
    for again in &tries {
        assert!(again.header("webhook-id") == id && again.body == tries[0].body);
        assert!(again.verifies(hook.created.text("secret")));
    }
    let waiting = hook.until(&format!("/deliveries/{id}"), |delivery| delivery["attempt_count"] == 3).await;
    assert_eq!((waiting.text("state"), statuses(&waiting)), ("pending", vec![json!(503); 3]));
    assert_eq!(waiting["attempts"][0]["response"], "<b>no\u{fffd}\u{fffd}</b>");
    let failing = hook.get("").await;
    assert!(failing["failing_since"].is_string() && failing["version"] == 1);

    // A replay that fails does not use up the last retry.
    for count in [4, 5] {
        hook.post(&format!("/deliveries/{id}/replay"), json!({})).await.expect(200);
        let replayed =
            hook.until(&format!("/deliveries/{id}"), |delivery| delivery["attempt_count"] == count).await;
        assert_eq!(replayed["state"], "pending");
    }

    receiver.behave("alerts", Behaviour::Status(200));
    make_projects(&server, &["second"]).await;
    hook.until("", |webhook| webhook["failing_since"].is_null()).await;
    assert_eq!(hook.get("/deliveries?state=pending").await.each("id"), [id]);
    let replay = async || {
        assert_eq!(
            hook.post(&format!("/deliveries/{id}/replay"), json!({})).await.expect(200)["state"],
            "pending"
        );
        hook.until_ended(id).await
    };
    assert_eq!(statuses(&replay().await), [200, 503, 503, 503, 503, 503]);
    assert_eq!(subjects(&hook.received()[5..]), ["second", "first"]);

    // One that has ended gets a single attempt, and the log keeps the latest.
    receiver.behave("alerts", Behaviour::Status(500));
    for _ in 0..16 {
        assert_eq!(replay().await["state"], "failed");
    }
    let last = replay().await;
    assert_eq!((&last["attempt_count"], statuses(&last).len()), (&json!(23), 20));
}

#[tokio::test]
async fn a_410_or_lasting_failure_disables_a_webhook_and_tells_the_org_but_one_bad_event_does_not() {
    let (server, receiver) = start(|settings| settings.retry_delays = vec![SOON, SOON]).await;
    let watcher = Hook::new(&server, &receiver, "watcher", &["webhook.disabled"]).await;
    let mut hooks = Vec::new();
    for (name, status) in [("gone", 410), ("failing", 500)] {
        receiver.behave(name, Behaviour::Status(status));
        hooks.push(Hook::new(&server, &receiver, name, &["project.created"]).await);
    }
    make_projects(&server, &["first"]).await;
    for (hook, attempts) in hooks.iter().zip([1, 3]) {
        let (name, disabled) =
            (hook.created.text("name"), hook.until("", |hook| hook["enabled"] == false).await);
        assert_eq!((disabled.text("disabled_reason"), hook.received().len()), (name, attempts));
        assert_eq!(hook.get("/deliveries").await.each("state"), ["failed"]);
        let mail =
            server.world.mailbox.take("owner@acme.example", &format!("{name} of acme was disabled")).await;
        assert!(mail.unwrap().text.contains(&format!("/orgs/acme/webhooks/{name}")));
    }
    for told in watcher.until_received(2).await {
        assert_eq!(told.event["data"]["reason"], told.event["data"]["name"]);
    }
    receiver.behave("gone", Behaviour::Status(200));
    assert_eq!(hooks[0].test().await["state"], "succeeded");
    let enabled = hooks[0].patch(json!({ "enabled": true })).await.expect(200);
    assert!(enabled["disabled_reason"].is_null());

    let (server, receiver) = start(|settings| settings.retry_delays = vec![NEVER]).await;
    let picky = Hook::new(&server, &receiver, "picky", &["project.created"]).await;
    receiver.behave("picky", Behaviour::Refuse("bad"));
    make_projects(&server, &["bad"]).await;
    picky.until("", |webhook| webhook["failing_since"].is_string()).await;
    server.sql("update webhooks set failing_since = now() - interval '2 hours'").await;
    assert_eq!(picky.test().await["state"], "succeeded");
    server.sql("update webhook_deliveries set next_attempt_at = now() where state = 'pending'").await;
    server.sql("update work set due_at = now(), version = version + 1 where queue = 'webhooks'").await;
    picky.until("/deliveries?state=failed", |log| log.each("attempt_count") == [2]).await;
    assert_eq!(picky.get("").await["enabled"], true);
}

#[tokio::test]
async fn hanging_endpoints_delay_neither_another_webhook_nor_another_org_nor_the_clock() {
    // Nothing here can be waiting for a timeout: every attempt that hangs is still open at the end.
    let (server, receiver) = start(|settings| settings.timeout = NEVER).await;
    let mut hanging = Vec::new();
    for org in ["acme", "one", "two"] {
        let owner = match org {
            "acme" => server.owner.clone(),
            _ => server.stranger.with_token(server.world.tenant(org, 8).await.unwrap().token.expose()),
        };
        for number in 0..19 {
            let name = format!("{org}-{number}");
            receiver.behave(&name, Behaviour::Hang);
            hanging
                .push(Hook::of(&owner, &format!("/v1/orgs/{org}/webhooks"), &receiver, &name, &["*"]).await);
        }
        for name in ["a", "b"] {
            owner.post(&format!("/v1/orgs/{org}/projects"), json!({ "name": name })).await.expect(201);
        }
    }
    for hook in &hanging {
        hook.until_received(1).await;
    }

    let other = server.other_owner().await;
    let own = Hook::new(&server, &receiver, "own", &["project.*"]).await;
    let foreign = Hook::of(&other, "/v1/orgs/other/webhooks", &receiver, "foreign", &["project.*"]).await;
    make_projects(&server, &["c"]).await;
    other.post("/v1/orgs/other/projects", json!({ "name": "d" })).await.expect(201);
    assert_eq!(subjects(&own.until_received(1).await), ["c"]);
    assert_eq!(subjects(&foreign.until_received(1).await), ["d"]);
    server.world.advance(time::Duration::DAY).await.unwrap();
    for hook in &hanging {
        assert_eq!(hook.received().len(), 1);
        assert!(hook.get("/deliveries").await.each("attempt_count").iter().all(|count| count == 0));
    }
}

#[tokio::test]
async fn an_attempt_follows_no_redirect_reads_a_bounded_answer_and_gives_up_on_silence() {
    let (server, receiver) = start(|settings| settings.timeout = Duration::from_secs(3)).await;
    let hook = Hook::new(&server, &receiver, "odd", &["project.*"]).await;
    let attempt = async |behaviour| {
        receiver.behave("odd", behaviour);
        let delivery = hook.test().await;
        assert_eq!(delivery["attempt_count"], 1);
        (delivery.text("state").to_owned(), delivery["attempts"][0].clone())
    };

    let (state, redirected) = attempt(Behaviour::Redirect).await;
    assert_eq!((&*state, &redirected["status"]), ("failed", &json!(307)));
    assert!(redirected["error"].as_str().unwrap().contains("no redirect is followed"));
    assert!(receiver.received("elsewhere").is_empty());
    let (state, endless) = attempt(Behaviour::Endless).await;
    assert_eq!((&*state, &endless["response"]), ("succeeded", &json!("x".repeat(1024))));
    let (state, silent) = attempt(Behaviour::Hang).await;
    assert_eq!((&*state, &silent["status"]), ("failed", &Value::Null));
    assert_eq!(silent["error"], "It could not be reached: it gave no answer in 3s.");

    receiver.behave("odd", Behaviour::Busy);
    make_projects(&server, &["later"]).await;
    hook.until("/deliveries?state=pending", |log| log.each("attempt_count") == [1]).await;
    let honoured =
        "select from webhook_deliveries where next_attempt_at - now() between '8 min' and '11 min'";
    server.sql(&format!("do $$ begin assert exists ({honoured}); end $$")).await;
}

#[tokio::test]
async fn events_beyond_the_backlog_wait_in_the_audit_log_and_old_deliveries_are_forgotten() {
    let (server, receiver) =
        start(|settings| (settings.backlog, settings.retry_delays) = (2, vec![NEVER])).await;
    let hook = Hook::new(&server, &receiver, "down", &["project.created"]).await;
    let witness = Hook::new(&server, &receiver, "witness", &["project.created"]).await;
    receiver.behave("down", Behaviour::Status(500));
    let names = ["a", "b", "c", "d", "e"];
    make_projects(&server, &names).await;
    witness.until_received(5).await;
    hook.until("/deliveries", |log| log.each("attempt_count") == [1, 1]).await;

    hook.patch(json!({ "url": receiver.url("mended") })).await.expect(200);
    hook.until("/deliveries?state=succeeded", |log| log.each("id").len() == 5).await;
    assert_eq!(subjects(&receiver.received("mended")), names);

    let (old, many) = (hook.created.text("name"), witness.created.text("name"));
    server
        .sql(&format!(
            "update webhook_deliveries set created_at = now() - interval '31 days'
             where payload->'data'->>'name' < 'c' and webhook_id = (select id from webhooks where name = '{old}');
             insert into webhook_deliveries (id, org_id, webhook_id, event_type, payload, state, next_attempt_at)
             select lpad(n::text, 32, '0')::uuid, org_id, id, 'project.created', '{{}}', 'failed', null
             from webhooks, generate_series(1, 10000) n where name = '{many}'"
        ))
        .await;
    // A replica tidies up as it starts.
    server.world.replica().await.unwrap();
    hook.until("/deliveries", |log| log.each("id").len() == 3).await;
    server.sql("do $$ begin assert (select count(*) from webhook_deliveries) = 10003; end $$").await;
    assert_eq!(witness.get("/deliveries?state=succeeded").await.each("id").len(), 5);
}

#[tokio::test]
async fn loopback_is_called_only_if_the_operator_allows_it() {
    let (allowed, forbidden) = (Receiver::start().await, Receiver::start().await);
    let mut settings = without_nodes();
    settings.services.webhooks.guard = allowed.address.to_string().parse::<Guard>().unwrap();
    let server = Server::with(settings).await;
    let hook = Hook::new(&server, &allowed, "alerts", &["key.*"]).await;
    assert_eq!(hook.test().await["state"], "succeeded");

    let refusal = hook.patch(json!({ "url": forbidden.url("alerts") })).await.expect_invalid("url");
    assert!(refusal.text("detail").contains("internal address"), "{}", refusal.body);
    // A name shows what it is only once it is resolved. The guard then refuses it, and nothing is dialled.
    hook.patch(json!({ "url": format!("https://localhost:{}/", forbidden.address.port()) }))
        .await
        .expect(200);
    let error = &hook.test().await["attempts"][0]["error"];
    assert!(error.as_str().unwrap().contains("internal address"), "{error}");
}
