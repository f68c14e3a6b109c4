//! The API on a port, and callers of it.

use std::{net::SocketAddr, time::Duration};

use berth_api::{Listener, TrustedProxies};
pub use berth_lab::Client;
use berth_lab::{World, WorldSettings};
pub use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

pub const PASSWORD: &str = "a long password";
pub const ORG: &str = "/v1/orgs/acme";
pub const PROJECT: &str = "/v1/orgs/acme/projects/default";
pub const INSTANCES: &str = "/v1/orgs/acme/projects/default/instances";

pub struct Server {
    pub world: World,
    pub address: SocketAddr,
    pub stranger: Client,
    pub operator: Client,
    /// The owner of the org `acme`, which has a quota of 8 GPUs.
    pub owner: Client,
}

impl Server {
    pub async fn start() -> Self {
        Self::with(WorldSettings::default()).await
    }

    /// For tests that run no instance, since nodes take a while to go on sale.
    pub async fn without_nodes() -> Self {
        Self::with(WorldSettings { nodes: 0, ..WorldSettings::default() }).await
    }

    pub async fn with(mut settings: WorldSettings) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        settings.services.iam.public_url = format!("http://{address}");
        let world = World::with(settings).await.unwrap();
        let (api, _) = berth_api::router(world.services.clone(), berth_api::Routes::new());
        let proxies: TrustedProxies = "127.0.0.1".parse().unwrap();
        let app = berth_api::guarded(api, world.services.clone(), proxies.clone());
        let listener = Listener { patience: Duration::from_secs(600), ..Listener::plain(listener, proxies) };
        tokio::spawn(listener.serve(app, Default::default()));

        let stranger = Client::new(format!("http://{address}"));
        let operator = stranger.with_token(world.operator_token.expose());
        let owner = stranger.with_token(world.tenant("acme", 8).await.unwrap().token.expose());
        Self { world, address, stranger, operator, owner }
    }

    pub async fn other_owner(&self) -> Client {
        self.stranger.with_token(self.world.tenant("other", 8).await.unwrap().token.expose())
    }

    /// The token in the next mail to this address with these words in its subject.
    pub async fn mailed(&self, to: &str, subject: &str) -> String {
        self.world.mailbox.token(to, subject).await.unwrap().expose().to_owned()
    }

    pub async fn try_sign_in(&self, email: &str, code: Option<&str>) -> berth_lab::Answer {
        self.stranger.post("/v1/sign-in", json!({ "email": email, "password": PASSWORD, "code": code })).await
    }

    pub async fn sign_in(&self, email: &str, code: Option<&str>) -> Client {
        self.holder(self.try_sign_in(email, code).await)
    }

    /// Whoever holds the token that has just been made.
    #[track_caller]
    pub fn holder(&self, made: berth_lab::Answer) -> Client {
        self.stranger.with_token(made.expect(201).text("token"))
    }

    async fn sign_up(&self, email: &str, subject: &str) -> Client {
        self.stranger.post("/v1/users", sign_up(&self.mailed(email, subject).await)).await.expect(201);
        self.sign_in(email, None).await
    }

    /// A new user, signed in.
    pub async fn user(&self, email: &str) -> Client {
        self.stranger.post("/v1/sign-up", json!({ "email": email })).await.expect(202);
        self.sign_up(email, "Finish creating").await
    }

    /// A new user with this role in `acme`, whose address is `ROLE@example.com`.
    pub async fn member(&self, role: &str) -> Client {
        let invitation =
            json!({ "email": format!("{role}@example.com"), "role": (role != "none").then_some(role) });
        let invited = self.owner.post("/v1/orgs/acme/invitations", invitation).await.expect(201);
        self.sign_up(invited.text("email"), "You are invited").await
    }

    /// A new operator.
    pub async fn staff(&self, role: &str) -> Client {
        let user = self.user(&format!("{role}@operator.example")).await;
        let path = format!("/v1/admin/users/{}/operator-role", id_of(&user).await);
        self.operator.put(&path, json!({ "role": role })).await.expect(200);
        user
    }

    /// Creates something in `acme`, as its owner.
    pub async fn create(&self, list: &str, body: Value) -> berth_lab::Answer {
        self.owner.post(&format!("{ORG}/{list}"), body).await.expect(201)
    }

    /// The events of `acme` that pass a filter, oldest first.
    pub async fn events(&self, filter: &str) -> berth_lab::Answer {
        self.owner.get(&format!("{ORG}/audit-events?limit=500&{filter}")).await.expect(200)
    }

    /// Behind Berth's back, such as to let real time pass.
    pub async fn sql(&self, statements: &str) {
        let mut root = PgConnection::connect(&self.world.database.superuser_url()).await.unwrap();
        root.execute(AssertSqlSafe(statements)).await.unwrap();
    }
}

pub async fn id_of(caller: &Client) -> String {
    caller.get("/v1/me").await.expect(200).text("id").to_owned()
}

pub fn sign_up(token: &str) -> Value {
    json!({ "token": token, "password": PASSWORD, "display_name": "Test user" })
}

pub fn order(name: &str) -> serde_json::Value {
    json!({ "name": name, "offering": "h100-1x" })
}

pub fn volume(name: &str, size_gib: i32) -> Value {
    json!({ "name": name, "storage_class": "standard", "size_gib": size_gib })
}
