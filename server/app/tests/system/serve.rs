//! `serve`, `migrate` and `doctor`, on an operator's own Postgres and kubeconfig.

use berth_lab::{Client, ControlPlane, ScratchDir, TestDatabase, eventually};
use nix::sys::signal::Signal;
use serde_json::json;
use sqlx::{Connection, Executor, PgConnection};

use crate::process::*;

/// Posts the form at the link as a browser would, and answers the status.
async fn use_setup_link(serve: &Serve, link: &str, email: &str) -> u16 {
    let page = serve.stranger.get(link).await.expect(200);
    let html = page.body.as_str().unwrap();
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    for input in html
        .split("<input")
        .map(|rest| rest.split('>').next().unwrap())
        .filter(|input| input.contains("type=\"hidden\""))
    {
        let attribute = |name| {
            input
                .split(&format!(" {name}=\""))
                .nth(1)
                .and_then(|rest| rest.split('"').next())
                .unwrap_or_default()
        };
        form.append_pair(attribute("name"), attribute("value"));
    }
    form.extend_pairs([("email", email), ("display_name", "Operator"), ("password", "a long password")]);
    let browser = serve.stranger.with_header("cookie", page.header("set-cookie").split(';').next().unwrap());
    browser
        .with_header("content-type", "application/x-www-form-urlencoded")
        .send("POST", link, form.finish())
        .await
        .status
}

pub async fn sign_in(serve: &Serve, email: &str, code: Option<&str>) -> Client {
    let request = json!({ "email": email, "password": "a long password", "code": code });
    serve.stranger.with_token(serve.stranger.post("/v1/sign-in", request).await.expect(201).text("token"))
}

pub async fn add_authenticator(user: &Client) -> totp_rs::Totp {
    let offer = user.post("/v1/me/totp-offers", json!({})).await.expect(201);
    let app = totp_rs::Totp::from_url(offer.text("otpauth_url")).unwrap();
    let first =
        json!({ "token": offer["token"], "name": "Phone", "code": app.generate_current().to_string() });
    user.post("/v1/me/factors", first).await.expect(201);
    app
}

#[tokio::test]
async fn serve_makes_its_first_operator_by_a_one_time_link_and_shuts_down_cleanly() {
    let Some(control_plane) = ControlPlane::shared().await else { return };
    let (dir, database) = (ScratchDir::new().unwrap(), TestDatabase::create().await);
    let mut serve = Serve::start(&dir, &database.url(), control_plane.kubeconfig()).await;
    serve.stranger.get("/healthz").await.expect(200);
    let ready = serve.stranger.get("/readyz").await.expect(200);
    assert!(serve.process.output().contains(ready.header("x-request-id")));

    let output = serve.process.output();
    let link = output[output.find("/setup?token=").unwrap()..].lines().next().unwrap();
    assert_eq!(use_setup_link(&serve, &format!("{link}0"), "guess@example.com").await, 403);
    assert_eq!(use_setup_link(&serve, link, "first@example.com").await, 303);
    assert_eq!(use_setup_link(&serve, link, "second@example.com").await, 403);
    assert_eq!(
        serve.process.output().matches("berth_setup_").count(),
        1,
        "the log must not repeat the token"
    );

    let operator = sign_in(&serve, "first@example.com", None).await;
    operator.get("/v1/admin/orgs").await.expect_problem(403, "second_factor_required");
    add_authenticator(&operator).await;
    let sign_up = serve.stranger.post("/v1/sign-up", json!({ "email": "a@example.com" })).await;
    sign_up.expect_problem(409, "no_mail");
    serve.stranger.get("/mailbox").await.expect(404);
    assert!(operator.get("/v1/admin/orgs").await.expect(200).each("name").is_empty());
    operator.post("/v1/dev/clock", json!({ "advance_seconds": 1 })).await.expect(404);
    assert!(!serve.stranger.get("/sign-in").await.expect(200).body.to_string().contains("demo"));

    // The database goes away and comes back.
    let mut root = PgConnection::connect(&database.superuser_url()).await.unwrap();
    let admit = |limit: i32| {
        sqlx::AssertSqlSafe(format!(
            "update pg_database set datconnlimit = {limit} where datname = current_database(); commit;
             select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
        ))
    };
    for (limit, status) in [(0, 503), (-1, 200)] {
        root.execute(admit(limit)).await.unwrap();
        eventually("readiness", || async {
            Ok((serve.stranger.get("/readyz").await.status == status).then_some(()))
        })
        .await
        .unwrap();
        serve.stranger.get("/healthz").await.expect(200);
    }

    assert!(serve.process.end(Signal::SIGTERM).success(), "{}", serve.process.output());
    let again = Serve::start(&dir, &database.url(), control_plane.kubeconfig()).await;
    assert!(!again.process.output().contains("/setup"));
}

#[tokio::test]
async fn doctor_tells_a_sound_database_from_a_breach_and_from_one_it_cannot_check() {
    let database = TestDatabase::create().await;
    let run = |command: &str| outcome(&mut berth_server(&[command, "--database-url", &database.url()]));
    assert!(matches!(run("doctor"), (2, said) if said.contains("no Berth schema")));
    assert_eq!((run("migrate").0, run("migrate").0, run("doctor").0), (0, 0, 0));

    let mut root = PgConnection::connect(&database.superuser_url()).await.unwrap();
    root.execute("alter table instances disable row level security").await.unwrap();
    assert!(
        matches!(run("doctor"), (1, said) if said.contains("BREACH") && said.contains("instances does not"))
    );
}
