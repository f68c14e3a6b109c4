//! What an instance is given: secrets, a template, an identity, a network, and a cluster that has been checked.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use berth_compute::orchestrator::{Orchestrator, Workload};
use berth_lab::{MemoryCluster, WorldSettings};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::server::*;

async fn start() -> (Server, MemoryCluster) {
    let cluster = MemoryCluster::default();
    (
        Server::with(WorldSettings {
            nodes: 1,
            cluster: Arc::new(cluster.clone()),
            ..WorldSettings::default()
        })
        .await,
        cluster,
    )
}

async fn only_workload(server: &Server, cluster: &MemoryCluster) -> Workload {
    server.world.settle().await.unwrap();
    let [(key, _)] = cluster.workloads().await.unwrap()[..] else { panic!("not one workload") };
    cluster.given(key).unwrap()
}

#[tokio::test]
async fn a_secrets_value_reaches_its_instance_and_is_in_no_answer_or_table() {
    const VALUE: &str = "correct-horse-battery-staple";
    let (server, cluster) = start().await;
    let (owner, secret) =
        (server.owner.with_header("idempotency-key", "k"), format!("{PROJECT}/secrets/hub"));
    let mut order = order("vm");
    order["secrets"] = json!({ "HF_TOKEN": "hub" });
    owner.post(INSTANCES, order.clone()).await.expect_invalid("secrets");
    let answers = [
        owner.put(&secret, json!({ "value": VALUE })).await.expect(200),
        owner.put(&secret, json!({ "value": VALUE, "username": "me" })).await.expect_invalid("registry"),
        owner.put(&secret, json!({ "value": format!("{VALUE}\0") })).await.expect_invalid("value"),
        owner.put(&secret, json!({ "value": [VALUE] })).await.expect_invalid("value"),
        owner
            .put(&format!("{PROJECT}/secrets/HF_TOKEN"), json!({ "value": VALUE }))
            .await
            .expect_invalid("name"),
        owner.with_header("if-match", "\"0\"").put(&secret, json!({ "value": VALUE })).await.expect(412),
        server.member("viewer").await.put(&secret, json!({ "value": VALUE })).await.expect(403),
        owner.post(INSTANCES, order.clone()).await.expect(201),
        owner.post(INSTANCES, order).await.expect(201),
        owner.get(&secret).await.expect(200),
        owner.get(&format!("{PROJECT}/secrets")).await.expect(200),
        owner.delete(&secret).await.expect_problem(409, "in_use"),
        server.events("").await,
    ];
    assert_eq!(only_workload(&server, &cluster).await.contents.secrets["HF_TOKEN"].expose(), VALUE);
    for answer in answers {
        assert!(!format!("{answer:?}").contains(VALUE), "{answer:?}");
    }

    let mut root = PgConnection::connect(&server.world.database.superuser_url()).await.unwrap();
    let tables =
        sqlx::query_scalar::<_, String>("select tablename::text from pg_tables where schemaname = 'public'");
    let mut dump = String::new();
    for table in tables.fetch_all(&mut root).await.unwrap() {
        let rows = sqlx::query_scalar::<_, String>(AssertSqlSafe(format!("select t::text from {table} t")));
        dump.extend(rows.fetch_all(&mut root).await.unwrap());
    }
    let as_bytea: String = VALUE.bytes().map(|byte| format!("{byte:02x}")).collect();
    assert!(dump.contains("secret.set") && dump.contains("HF_TOKEN"));
    assert!(!dump.contains(VALUE) && !dump.contains(&as_bytea));
}

#[tokio::test]
async fn the_largest_secret_and_order_fit_in_a_request() {
    let server = Server::start().await;
    // JSON spends six bytes on each of these.
    let escaped = "\u{1b}".repeat(32 << 10);
    let secret = format!("{PROJECT}/secrets/big");
    server.owner.put(&secret, json!({ "value": escaped })).await.expect(200);
    server.owner.put(&secret, json!({ "value": format!("{escaped}x") })).await.expect_invalid("value");

    let mut order = order("vm");
    order["startup_script"] = escaped.into();
    order["env"] = (0..100).map(|n| (format!("V{n}"), "x".repeat(4 << 10))).collect();
    let instance = server.owner.post(INSTANCES, order.clone()).await.expect(201);
    assert!(instance["env"] == order["env"] && instance["startup_script"] == order["startup_script"]);
}

#[tokio::test]
async fn a_template_fills_in_what_an_order_leaves_out() {
    let server = Server::start().await;
    let saved = json!({ "name": "train", "offering": "h100-1x", "env": { "RATE": "0.1" }, "command": ["python", "train.py"] });
    server.create("projects/default/templates", saved.clone()).await;
    let template = format!("{PROJECT}/templates/train");
    assert_eq!(server.owner.get(&template).await["instance"], saved);

    let order = json!({ "name": "vm", "template": "train", "env": { "RATE": "0.2" } });
    let instance = server.owner.post(INSTANCES, order).await.expect(201);
    assert_eq!((&instance["command"], &instance["env"]), (&saved["command"], &json!({ "RATE": "0.2" })));
    server.owner.delete(&template).await.expect(204);
    server
        .owner
        .post(INSTANCES, json!({ "name": "next", "template": "train" }))
        .await
        .expect_invalid("template");
}

#[tokio::test]
async fn an_instances_token_is_verified_with_only_what_is_published() {
    let (server, cluster) = start().await;
    let mut order = order("vm");
    order["token_audience"] = "sts.example.com".into();
    let instance = server.owner.post(INSTANCES, order).await.expect(201);
    let token = only_workload(&server, &cluster).await.contents.token.unwrap();

    let (signed, signature) = token.expose().rsplit_once('.').unwrap();
    let bytes = |text: &str| BASE64.decode(text).unwrap();
    let part =
        |place| serde_json::from_slice::<Value>(&bytes(signed.split('.').nth(place).unwrap())).unwrap();
    let (header, claims) = (part(0), part(1));
    assert_eq!(claims["iss"], format!("http://{}", server.address));
    let discovery = server.stranger.get("/.well-known/openid-configuration").await.expect(200);
    assert_eq!(discovery["issuer"], claims["iss"]);
    assert_eq!(discovery["id_token_signing_alg_values_supported"], json!([header["alg"]]));
    let keys = Client::new(discovery.text("jwks_uri")).get("").await.expect(200);
    let key = keys["keys"].as_array().unwrap().iter().find(|key| key["kid"] == header["kid"]).unwrap();
    let [n, e] = ["n", "e"].map(|name| bytes(key[name].as_str().unwrap()));
    let key = RsaPublicKeyComponents { n, e };
    let verifies =
        |text: &str| key.verify(&RSA_PKCS1_2048_8192_SHA256, text.as_bytes(), &bytes(signature)).is_ok();
    assert!(verifies(signed) && !verifies(&format!("{signed}0")));

    let org = server.owner.get(ORG).await;
    assert_eq!(claims["sub"], [org.text("id"), instance.text("project_id"), instance.text("id")].join("/"));
    assert_eq!(claims["aud"], "sts.example.com");
    assert_eq!(claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap(), 3600);
    server.stranger.with_token(token.expose()).get(ORG).await.expect(401);
}

#[tokio::test]
async fn a_network_rule_reaches_the_cluster_and_leaves_it_again() {
    let (server, cluster) = start().await;
    server.create("projects", json!({ "name": "web" })).await;
    server.owner.post(INSTANCES, order("vm")).await.expect(201);
    let project = only_workload(&server, &cluster).await.key.project;
    let open_ports = async || {
        server.world.settle().await.unwrap();
        cluster.network(project).unwrap().incoming.iter().map(|peer| peer.port).collect::<Vec<_>>()
    };
    let (rules, rule) =
        (format!("{ORG}/network-rules"), json!({ "from": "web", "to": "default", "port": 8000 }));
    let made = server.owner.post(&rules, rule.clone()).await.expect(201);
    server.owner.post(&rules, rule).await.expect_problem(409, "already_exists");
    assert_eq!(open_ports().await, [Some(8000)]);
    server.owner.delete(&format!("{rules}/{}", made.text("id"))).await.expect(204);
    assert_eq!(open_ports().await, []);
}

#[tokio::test]
async fn a_second_org_gets_into_an_unproven_cluster_only_while_its_risks_are_accepted() {
    let server = Server::start().await;
    let (operator, other) = (&server.operator, server.other_owner().await);
    let (cluster, risks) = ("/v1/admin/clusters/lab", "/v1/admin/clusters/lab/accepted-risks");
    operator.delete(risks).await.expect(204);
    assert_eq!(operator.post(&format!("{cluster}/check"), json!({})).await.expect(200)["checking"], true);
    server.owner.post(INSTANCES, order("vm")).await.expect(201);
    server.world.settle().await.unwrap();
    let checked = operator.get(cluster).await.expect(200);
    assert_eq!((&checked["checking"], &checked["shareable"]), (&json!(false), &json!(false)));
    let theirs = INSTANCES.replace("acme", "other");
    other.post(&theirs, order("vm")).await.expect(409);

    operator.put(risks, json!({ "checks": ["version"], "reason": "A lab" })).await.expect_invalid("checks");
    operator.put(risks, json!({ "checks": checked["unproven"], "reason": "A lab" })).await.expect(200);
    assert_eq!(operator.get("/v1/admin/clusters").await.each("shareable"), [true]);
    other.post(&theirs, order("vm")).await.expect(201);
}
