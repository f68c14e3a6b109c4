//! Too many requests at once. Nothing here is timed: a refusal is quick if it comes while the cause still lasts.

use berth_lab::{WorldSettings, eventually};
use futures::{StreamExt, stream::FuturesUnordered};
use sqlx::{Connection, Executor, PgConnection};
use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::server::*;

async fn limited() -> Server {
    let mut settings = WorldSettings { nodes: 1, ..WorldSettings::default() };
    (settings.services.rate_limits, settings.store.max_connections) = (true, 32);
    Server::with(settings).await
}

/// Clients that never finish their bodies.
async fn dawdlers(server: &Server, address: &str, count: usize, bytes: usize) -> Vec<TcpStream> {
    let head = format!(
        "POST /v1/sign-in HTTP/1.1\r\nhost: berth\r\nx-forwarded-for: {address}\r\ncontent-length: {bytes}\r\n\r\n{{"
    );
    let mut open = Vec::new();
    for _ in 0..count {
        open.push(TcpStream::connect(server.address).await.unwrap());
        open.last_mut().unwrap().write_all(head.as_bytes()).await.unwrap();
    }
    open
}

#[tokio::test]
async fn slow_clients_fill_only_their_own_addresses_room_and_that_for_large_bodies() {
    let server = limited().await;
    let answers = async |caller: &Client, body: &str, status: u16| {
        let answered = || async {
            Ok(Some(caller.send("GET", "/v1/brand", body).await).filter(|answer| answer.status == status))
        };
        eventually(&format!("a {status}"), answered).await.unwrap()
    };
    let (mut open, large) = (Vec::new(), " ".repeat(70_000));
    for address in ["192.0.2.1", "192.0.2.2", "192.0.2.3"] {
        open.extend(dawdlers(&server, address, 195, 9).await);
        answers(&server.stranger.with_header("x-forwarded-for", address), "", 429).await;
    }
    server.owner.post(INSTANCES, order("vm")).await.expect(201);
    open.clear();

    for address in ["192.0.2.4", "192.0.2.5"] {
        open.extend(dawdlers(&server, address, 130, large.len()).await);
    }
    answers(&server.owner, &large, 503).await;
    server.owner.post(INSTANCES, order("second")).await.expect(201);
    open.clear();
    answers(&server.owner, &large, 200).await;
}

#[tokio::test]
async fn a_server_that_is_full_says_so_and_is_still_alive() {
    let server = Server::without_nodes().await;
    let mut root = PgConnection::connect(&server.world.database.superuser_url()).await.unwrap();
    root.execute("begin; lock table templates").await.unwrap();
    let templates = format!("{PROJECT}/templates");
    let mut flood = FuturesUnordered::from_iter((0..520).map(|_| server.owner.get(&templates)));
    for _ in 0..8 {
        let busy = flood.next().await.unwrap().expect_problem(503, "unavailable");
        assert!(busy.text("detail").starts_with("The server is busy") && busy.header("retry-after") == "1");
    }
    server.stranger.get("/healthz").await.expect(200);
    root.execute("rollback").await.unwrap();
    assert!(flood.any(async |answer| answer.status == 200).await);
}

#[tokio::test]
async fn an_org_whose_requests_pile_up_is_refused_while_another_orders() {
    let server = limited().await;
    let other = server.other_owner().await;
    server.owner.get(INSTANCES).await.expect(200);
    let mut root = PgConnection::connect(&server.world.database.superuser_url()).await.unwrap();
    root.execute("begin; lock table templates").await.unwrap();
    let templates = format!("{PROJECT}/templates");
    let mut flood = FuturesUnordered::from_iter((0..140).map(|_| server.owner.get(&templates)));
    // 16 are at work, and 112 wait.
    for _ in 0..12 {
        flood.next().await.unwrap().expect_problem(429, "rate_limited");
    }
    other.post("/v1/orgs/other/projects/default/instances", order("vm")).await.expect(201);
    root.execute("rollback").await.unwrap();
    assert_eq!(flood.map(|answer| answer.status).collect::<Vec<_>>().await, [200; 128]);
}

#[tokio::test]
async fn a_crowd_of_addresses_leaves_room_for_a_credential_that_has_worked() {
    let server = limited().await;
    server.owner.get(INSTANCES).await.expect(200);
    let crowd = |caller: &Client, count: usize| {
        let one = |number| caller.with_header("x-forwarded-for", &format!("192.0.2.{}", number % 40));
        FuturesUnordered::from_iter((0..count).map(one).map(async |caller| caller.get(INSTANCES).await))
    };
    let mut root = PgConnection::connect(&server.world.database.superuser_url()).await.unwrap();
    // No token can be looked up, so only the server's memory tells it whose a request is.
    root.execute("begin; lock table tokens").await.unwrap();
    let mut strangers = crowd(&server.stranger.with_token("made-up"), 520);
    for _ in 0..8 {
        strangers.next().await.unwrap().expect_problem(503, "unavailable");
    }
    let mut own = crowd(&server.owner, 136);
    for _ in 0..8 {
        own.next().await.unwrap().expect_problem(429, "rate_limited");
    }
    root.execute("rollback").await.unwrap();
    assert_eq!(own.map(|answer| answer.status).collect::<Vec<_>>().await, [200; 128]);
}
