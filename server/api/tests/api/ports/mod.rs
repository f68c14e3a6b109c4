//! The proxy for instances' HTTP ports.

mod bridge;
mod tenant;

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use berth_iam::Browser;
use berth_kernel::{Ctx, Origin};
use berth_lab::{Answer, WorldSettings, eventually};
use futures::{SinkExt, StreamExt};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, client::IntoClientRequest},
};
use tokio_util::sync::CancellationToken;

use self::bridge::{Bridge, CLOSED, LISTENING};
use crate::server::*;

const VM: &str = "/v1/orgs/acme/projects/default/instances/vm";
const MEMBER: &str = "member@example.com";

/// The running instance `vm`, and the proxy in front of it.
struct Rig {
    server: Server,
    bridge: Arc<Bridge>,
    flooded: Arc<AtomicUsize>,
    proxy: SocketAddr,
    serving: JoinHandle<()>,
    shutdown: CancellationToken,
}

/// Someone at one port.
#[derive(Clone)]
struct Guest {
    proxy: SocketAddr,
    id: String,
    host: String,
    headers: BTreeMap<&'static str, String>,
}

impl Rig {
    async fn start() -> Self {
        let mut settings = WorldSettings { nodes: 1, ..WorldSettings::default() };
        let flooded = Arc::<AtomicUsize>::default();
        let (inner, to) = (settings.cluster.orchestrator(), tenant::start(flooded.clone()).await);
        let bridge = Arc::new(Bridge { inner, to, dials: AtomicUsize::new(0) });
        settings.orchestrator = Some(bridge.clone());
        settings.services.compute.ports_url = Some("https://*.ports.test".to_owned());
        settings.services.compute.helper_image = Some("helper".to_owned());
        let server = Server::with(settings).await;
        server.owner.post(INSTANCES, order("vm")).await.expect(201);
        server.world.settle().await.unwrap();

        let (listener, shutdown) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), CancellationToken::new());
        let (proxy, services) = (listener.local_addr().unwrap(), server.world.services.clone());
        let serving =
            tokio::spawn(berth_ports::serve(listener, services, Default::default(), shutdown.clone()));
        Self { server, bridge, flooded, proxy, serving, shutdown }
    }

    async fn open(&self, name: &str, port: u16, public: bool) -> Guest {
        let request = json!({ "port": port, "public": public });
        let port = self.server.owner.put(&format!("{VM}/ports/{name}"), request).await.expect(200);
        let host = port.text("url").strip_prefix("https://").unwrap().to_owned();
        Guest { proxy: self.proxy, id: port.text("id").to_owned(), host, headers: BTreeMap::new() }
    }

    /// What the console does for a member whom the proxy has sent to it. Answers the ticket.
    async fn ticket(&self, guest: &Guest, nonce: &str) -> String {
        let (services, origin) = (&self.server.world.services, Origin::new(None));
        let password = serde_json::from_value(json!({ "email": MEMBER, "password": PASSWORD })).unwrap();
        let session = services.iam.sign_in(&Ctx::anonymous(origin), "test", password).await.unwrap();
        let Browser::SignedIn(ctx) = services.iam.authenticate_browser(session, origin, true).await.unwrap()
        else {
            panic!("not signed in")
        };
        services.compute.port_ticket(&ctx, guest.id.parse().unwrap(), nonce).await.unwrap().1
    }

    async fn with_pass(&self, guest: &Guest) -> Guest {
        let entering = format!("/.berth/enter?ticket={}", self.ticket(guest, "n").await);
        let entered = guest.with("cookie", "__Host-berth_port_nonce=n").get(&entering).await.expect(303);
        guest.with("cookie", cookie(&entered))
    }
}

impl Guest {
    fn with(&self, name: &'static str, value: &str) -> Self {
        let mut guest = self.clone();
        guest.headers.insert(name, value.to_owned());
        guest
    }

    async fn as_holder(&self, caller: &Client) -> Self {
        let token = caller.post("/v1/me/tokens", json!({ "name": "ports" })).await.expect(201);
        self.with("authorization", &format!("Bearer {}", token.text("token")))
    }

    fn loading_a_page(&self) -> Self {
        self.with("sec-fetch-dest", "document")
    }

    fn client(&self) -> Client {
        let client = Client::new(format!("http://{}", self.proxy)).with_header("host", &self.host);
        self.headers.iter().fold(client, |client, (name, value)| client.with_header(name, value))
    }

    async fn get(&self, path: &str) -> Answer {
        self.client().get(path).await
    }

    /// A WebSocket that has been seen to work, or the status of its refusal.
    async fn socket(&self) -> Result<WebSocketStream<TcpStream>, u16> {
        let mut request = format!("ws://{}/socket", self.host).into_client_request().unwrap();
        for (name, value) in &self.headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        match tokio_tungstenite::client_async(request, TcpStream::connect(self.proxy).await.unwrap()).await {
            Ok((mut socket, _)) => {
                echo(&mut socket).await;
                Ok(socket)
            }
            Err(tungstenite::Error::Http(refusal)) => Err(refusal.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    /// Sends a request's first line and headers, and nothing more.
    async fn begin(&self, request: &str) -> BufReader<TcpStream> {
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut socket = BufReader::new(TcpStream::connect(self.proxy).await.unwrap());
        let head = format!("{request} HTTP/1.1\r\nhost: {}\r\n{headers}\r\n", self.host);
        socket.write_all(head.as_bytes()).await.unwrap();
        socket
    }
}

fn cookie(answer: &Answer) -> &str {
    answer.header("set-cookie").split(';').next().unwrap()
}

async fn echo(socket: &mut WebSocketStream<TcpStream>) {
    socket.send("hello".into()).await.unwrap();
    assert_eq!(socket.next().await.unwrap().unwrap(), "hello".into());
}

async fn read_past(socket: &mut BufReader<TcpStream>, wanted: &str) {
    let mut line = String::new();
    while !line.contains(wanted) {
        assert_ne!(socket.read_line(&mut line).await.unwrap(), 0, "no {wanted} in {line}");
    }
}

#[tokio::test]
async fn a_private_port_opens_to_the_tokens_of_those_who_manage_its_instance() {
    let rig = Rig::start().await;
    let (server, guest) = (&rig.server, rig.open("web", LISTENING, false).await);
    guest.get("/").await.expect_problem(401, "unauthenticated");
    guest.with("authorization", "Bearer berth_unknown").get("/").await.expect_problem(401, "unauthenticated");
    guest.with("authorization", "Bearer for-the-model").get("/").await.expect_problem(401, "unauthenticated");
    guest.as_holder(&server.member("viewer").await).await.get("/").await.expect_problem(403, "forbidden");
    for outsider in [&server.other_owner().await, &server.operator] {
        guest.as_holder(outsider).await.get("/").await.expect_problem(404, "not_found");
    }
    server.create("projects", json!({ "name": "second" })).await;
    server.create("service-accounts", json!({ "name": "ci", "role": "admin" })).await;
    let key = server.create("service-accounts/ci/keys", json!({ "name": "k", "project": "second" })).await;
    let narrow = guest.with("authorization", &format!("Bearer {}", key.text("token"))).get("/").await;
    assert!([403, 404].contains(&narrow.status), "{narrow:?}");
    assert_eq!(rig.bridge.dials.load(Ordering::SeqCst), 0);

    let owner = guest.as_holder(&server.owner).await;
    let owner = owner.with("x-forwarded-for", "192.0.2.7").with("connection", "x-hop").with("x-hop", "1");
    for _ in 0..20 {
        let seen = owner.get("/a%2Fb?c=d").await.expect(200);
        let headers = json!({
            "accept": "*/*", "user-agent": "Berth", "host": guest.host,
            "x-forwarded-for": "127.0.0.1", "x-forwarded-host": guest.host, "x-forwarded-proto": "https",
        });
        assert_eq!(seen.body, json!({ "target": "/a%2Fb?c=d", "headers": headers }));
    }
    assert!(rig.bridge.dials.load(Ordering::SeqCst) < 10, "links are not reused");
}

#[tokio::test]
async fn a_public_port_opens_to_anyone_until_it_is_made_private() {
    let rig = Rig::start().await;
    let guest = rig.open("web", LISTENING, true).await.with("origin", "https://elsewhere.test");
    let seen = guest.with("authorization", "Bearer for-the-model").get("/").await.expect(200);
    assert_eq!(seen["headers"]["authorization"], "Bearer for-the-model");
    let seen = guest.with("authorization", "bearer  berth_unknown").get("/").await.expect(200);
    assert_eq!(seen["headers"]["authorization"], Value::Null);
    let seen = guest.with("connection", "upgrade").with("upgrade", "h2c").get("/").await.expect(200);
    assert_eq!(seen["headers"]["upgrade"], Value::Null);
    read_past(&mut guest.with("x-big", &"x".repeat(64 << 10)).begin("GET /").await, "431").await;

    let mut socket = guest.socket().await.unwrap();
    assert_eq!(rig.open("web", LISTENING, false).await.host, guest.host);
    guest.get("/").await.expect(401);
    assert!(socket.next().await.is_none_or(|message| message.is_err()));
}

#[tokio::test]
async fn a_browser_gets_its_pass_by_way_of_the_console() {
    let rig = Rig::start().await;
    let member = rig.server.member("member").await;
    let guest = rig.open("web", LISTENING, false).await.loading_a_page();
    let sent = guest.get("/lab?file=a&b").await.expect(303);
    let nonce = cookie(&sent).strip_prefix("__Host-berth_port_nonce=").unwrap();
    let console = format!("http://{}/ports/{}", rig.server.address, guest.id);
    assert_eq!(sent.header("location"), format!("{console}?nonce={nonce}&next=%2Flab%3Ffile%3Da%26b"));
    let browser = guest.with("cookie", cookie(&sent));
    assert_eq!(cookie(&browser.get("/second-tab").await), cookie(&sent));

    let ticket = rig.ticket(&guest, nonce).await;
    let enter = |next: &str| format!("/.berth/enter?ticket={ticket}&next={next}");
    let neighbour = rig.open("other", LISTENING, false).await;
    let another_browser = guest.with("cookie", cookie(&guest.get("/").await));
    for stranger in [&guest, &another_browser, &neighbour.with("cookie", cookie(&sent))] {
        stranger.get(&enter("/")).await.expect(403);
    }
    for elsewhere in
        ["https://elsewhere.test", "//elsewhere.test", "/%5Celsewhere.test", "/%09/elsewhere.test"]
    {
        assert_eq!(browser.get(&enter(elsewhere)).await.expect(303).header("location"), "/");
    }
    let entered = browser.get(&enter("%2Flab%3Ffile%3Da%26b")).await.expect(303);
    assert_eq!(entered.header("location"), "/lab?file=a&b");
    assert!(entered.header("set-cookie").ends_with("; Path=/; HttpOnly; SameSite=Lax; Secure"));

    let jar = format!("a=1; {}; {}; b=2", cookie(&sent), cookie(&entered));
    let browser = guest.with("cookie", &jar);
    assert_eq!(browser.get("/lab").await.expect(200)["headers"]["cookie"], "a=1; b=2");
    neighbour.with("cookie", &jar).get("/").await.expect(401);
    guest.with("cookie", &format!("__Host-berth_port_pass={ticket}")).get("/").await.expect(303);
    member.delete("/v1/me/sessions").await.expect(204);
    browser.get("/lab").await.expect(303);
}

#[tokio::test]
async fn one_ports_pages_can_neither_use_nor_set_anothers_cookies() {
    let rig = Rig::start().await;
    rig.server.member("member").await;
    let browser = rig.with_pass(&rig.open("web", LISTENING, false).await).await;
    let own = browser.with("origin", &format!("https://{}", browser.host));
    own.socket().await.unwrap();
    own.with("sec-fetch-site", "same-origin").client().post("/", json!({})).await.expect(200);

    let (old, new) =
        (browser.with("origin", "https://other.ports.test"), browser.with("sec-fetch-site", "same-site"));
    assert_eq!(old.socket().await.err(), Some(403));
    old.client().post("/", json!({})).await.expect_problem(403, "forbidden");
    for destination in ["iframe", "image", "script", "empty"] {
        new.with("sec-fetch-dest", destination).get("/").await.expect_problem(403, "forbidden");
    }
    new.loading_a_page().client().post("/", json!({})).await.expect_problem(403, "forbidden");
    new.loading_a_page().get("/").await.expect(200);

    let answer = browser.get("/cookies").await.expect(200);
    assert_eq!(answer.headers.get_all("set-cookie").iter().collect::<Vec<_>>(), ["theme=domain; Path=/"]);
    assert_eq!(answer.header("clear-site-data"), "");
}

#[tokio::test]
async fn a_removed_member_loses_open_sockets_and_downloads_and_nobody_else_does() {
    let rig = Rig::start().await;
    let (guest, member) = (rig.open("web", LISTENING, false).await, rig.server.member("member").await);
    let (browser, program) = (rig.with_pass(&guest).await, guest.as_holder(&member).await);
    let mut owners = guest.as_holder(&rig.server.owner).await.socket().await.unwrap();
    let sockets = [browser.socket().await.unwrap(), program.socket().await.unwrap()];
    let mut download = program.begin("GET /flood").await;
    read_past(&mut download, "200 OK").await;

    rig.server.owner.delete(&format!("{ORG}/members/{}", id_of(&member).await)).await.expect(204);
    browser.get("/").await.expect_problem(404, "not_found");
    for mut socket in sockets {
        assert!(socket.next().await.is_none_or(|message| message.is_err()));
    }
    // The download is broken although nobody reads it, which only a write shows.
    let broken = async {
        while download.write_all(b" ").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), broken).await.expect("the download is still open");
    echo(&mut owners).await;

    rig.shutdown.cancel();
    assert!(owners.next().await.is_none_or(|message| message.is_err()));
    rig.serving.await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn bodies_stream_both_ways_and_a_reader_that_stalls_holds_up_only_its_own() {
    let rig = Rig::start().await;
    let guest = rig.open("web", LISTENING, true).await;
    let mut mirror = guest.with("transfer-encoding", "chunked").begin("POST /mirror").await;
    for word in ["first", "later"] {
        mirror.write_all(format!("5\r\n{word}\r\n").as_bytes()).await.unwrap();
        read_past(&mut mirror, word).await;
    }

    let mut stalled = guest.begin("GET /flood").await;
    read_past(&mut stalled, "200 OK").await;
    let flooded = || rig.flooded.load(Ordering::SeqCst);
    let upload = "0123456789abcdef".repeat(256 << 10) + "!";
    let at_rest = || async {
        let before = flooded();
        assert!(guest.client().send("POST", "/mirror", upload.clone()).await.body == upload);
        assert!(flooded() < 128 << 20, "the proxy keeps what its client does not read");
        Ok((flooded() == before).then_some(()))
    };
    eventually("the flood to back up", at_rest).await.unwrap();
}

#[tokio::test]
async fn each_reason_that_nothing_answers_is_named() {
    let rig = Rig::start().await;
    let (owner, guest) = (&rig.server.owner, rig.open("web", CLOSED, true).await);
    let told = async |guest: &Guest, status, words: &str| {
        let page = guest.loading_a_page().get("/").await.expect(status);
        assert!(page.header("content-type").starts_with("text/plain"));
        assert_eq!(page.body, format!("{}\n", guest.get("/").await.expect(status).text("detail")));
        assert!(page.body.to_string().contains(words), "{}", page.body);
    };
    told(&guest, 503, "Nothing answers on port 8889").await;
    told(&rig.open("web", 80, true).await, 503, "simulated").await;
    for host in ["ports.test", "web.ports.test", &guest.host.replace(".test", ".example"), &guest.host[1..]] {
        told(&Guest { host: host.to_owned(), ..guest.clone() }, 404, "No such port").await;
    }
    owner.post(&format!("{VM}/stop"), json!({})).await.expect(200);
    told(&guest, 409, "not running").await;

    let port = format!("{VM}/ports/web");
    assert_eq!(owner.get(&port).await.expect(200).header("etag"), "\"2\"");
    owner.with_header("if-match", "\"1\"").delete(&port).await.expect_problem(412, "stale");
    owner.delete(&port).await.expect(204);
    told(&guest, 404, "No such port").await;
}

#[tokio::test]
async fn only_a_read_is_sent_again_when_a_reused_link_turns_out_closed() {
    let rig = Rig::start().await;
    let guest = rig.open("web", LISTENING, true).await;
    guest.get("/").await.expect(200);
    guest.get("/flaky").await.expect(200);
    let refusal = guest.client().send("POST", "/flaky", "").await.expect_problem(503, "unavailable");
    assert!(refusal.text("detail").contains("hung up"), "{refusal:?}");
}
