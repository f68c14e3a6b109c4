//! One `serve` with TLS and its default periods, on a Postgres that syncs. Its nodes are simulated in this process.

use std::{fs, process::Command, time::Duration};

use berth_lab::{
    Client, ControlPlane, Fittings, LAB_FABRIC, Lab, OPERATOR_EMAIL, PASSWORD, Postgres, ScratchDir,
    free_port, lab_servers, stripe::StripeStandIn, within,
};
use nix::sys::signal::Signal;
use serde_json::json;
use sqlx::{AssertSqlSafe, PgPool};

use crate::{
    process::{Process, berth_server},
    replica, shop,
};

pub const INSTANCES: &str = "/v1/orgs/bench/projects/default/instances";
const PATIENCE: Duration = Duration::from_mins(20);

pub struct Rig {
    pub server: Process,
    pub url: String,
    /// Of the org `bench`, whose quota is never reached.
    pub owner: Client,
    pub lab: Lab,
    /// It sees past row-level security.
    pub database: PgPool,
    command: Vec<String>,
    stranger: Client,
    operator_token: String,
    _postgres: Postgres,
    pub dir: ScratchDir,
}

async fn serve(command: &[String], dir: &ScratchDir) -> Process {
    let mut program = Command::new(&command[0]);
    program.args(&command[1..]);
    Process::serving(program, dir.path()).await
}

impl Rig {
    /// With no control plane, it has the in-memory orchestrator.
    pub async fn start(nodes: u32, plane: Option<&ControlPlane>) -> anyhow::Result<Self> {
        berth_server::allow_many_connections();
        let dir = ScratchDir::new()?;
        let (postgres, file) =
            (Postgres::start(&dir.path().join("postgres")).await?, |name| dir.path().join(name));
        berth_kernel::migrate(&postgres.url()).await?;
        let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        fs::write(file("tls.crt"), pair.cert.pem())?;
        fs::write(file("tls.key"), pair.signing_key.serialize_pem())?;
        let [web, agents] = [free_port()?, free_port()?].map(|port| format!("127.0.0.1:{port}"));
        let url = format!("https://{web}");
        let mut settings = json!({
            "database_url": postgres.url(), "encryption_keys": "0".repeat(64), "rate_limits": false, "public_url": url,
            "listen": web, "agents": { "listen": agents }, "tls": { "certificate": file("tls.crt"), "key": file("tls.key") },
        });
        let path = file("berth.toml").display().to_string();
        let command = match plane {
            Some(plane) => {
                let cluster =
                    json!({ "kubeconfig": plane.kubeconfig(), "context": ControlPlane::BERTH_CONTEXT });
                settings["clusters"] = json!({ "lab": cluster });
                let program = berth_server(&[]).get_program().display().to_string();
                vec![program, "serve".into(), "--config".into(), path.clone()]
            }
            None => {
                let program = std::env::current_exe()?.display().to_string();
                vec![program, replica::ROLE.into(), path.clone(), postgres.superuser_url(), nodes.to_string()]
            }
        };
        fs::write(path, toml::to_string(&settings)?)?;
        let server = serve(&command, &dir).await;

        let fittings = Fittings { bmcs: plane.is_none(), ratings: true, ..Fittings::default() };
        let stripe = StripeStandIn::start().await?;
        let (lab, operator, token) =
            shop::stock(&postgres.url(), plane, agents, file("agents"), fittings, stripe).await?;
        lab.services.fabrics.delete_fabric(&operator, &LAB_FABRIC.parse()?).await?;
        lab.start_servers(&operator, &[lab_servers(nodes)]).await?;
        let tenant = lab.create_tenant(&operator, &"bench".parse()?, berth_compute::MAX_QUOTA).await?;

        let stranger = Client::trusting(&url, pair.cert.pem().as_bytes());
        let (owner, operator_token) = (stranger.with_token(tenant.token.expose()), token.expose().to_owned());
        let database = PgPool::connect(&postgres.superuser_url()).await?;
        let rig = Self {
            server,
            url,
            owner,
            lab,
            database,
            command,
            stranger,
            operator_token,
            _postgres: postgres,
            dir,
        };
        rig.settle().await;
        Ok(rig)
    }

    /// Kills the server, does `meanwhile`, and returns once another listens.
    pub async fn restart(&mut self, meanwhile: impl AsyncFnOnce(&Self)) {
        self.server.end(Signal::SIGKILL);
        meanwhile(self).await;
        self.server = serve(&self.command, &self.dir).await;
    }

    /// What it said of that when it started.
    pub fn cluster_memory(&self) -> String {
        self.server.output().lines().find(|line| line.starts_with(replica::CLUSTER_TAKES)).unwrap().to_owned()
    }

    pub async fn sql(&self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&self.database).await.unwrap();
    }

    pub async fn count(&self, query: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&self.database).await.unwrap()
    }

    pub async fn until_count(&self, query: &str, wanted: i64) {
        let reached = || async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            Ok((self.count(query).await == wanted).then_some(()))
        };
        within(PATIENCE, query, reached).await.unwrap();
    }

    pub async fn settle(&self) {
        self.until_count("select count(*) from work where due_at is not null and not stalled", 0).await;
    }

    pub async fn order(&self, name: &str) {
        self.owner.post(INSTANCES, json!({ "name": name, "offering": "h100-1x" })).await.expect(201);
    }

    /// The operator, with both a token and a browser's session. The database vouches for their second factor.
    pub async fn operator(&self) -> (Client, Client) {
        let cookies = |answer: &berth_lab::Answer| {
            let lines = answer.headers.get_all("set-cookie").into_iter();
            Vec::from_iter(lines.map(|line| line.to_str().unwrap().split(';').next().unwrap())).join("; ")
        };
        let page = self.stranger.get("/sign-in").await.expect(200);
        let token =
            page.body.as_str().unwrap().split(r#"name="_csrf" value=""#).nth(1).unwrap().split('"').next();
        let form = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("_csrf", token.unwrap()), ("email", OPERATOR_EMAIL), ("password", PASSWORD)])
            .finish();
        let browser = self.stranger.with_header("cookie", &cookies(&page));
        let signed_in = browser.send("POST", "/sign-in", form).await.expect(303);
        self.sql("update tokens set second_factor = true").await;
        (self.stranger.with_token(&self.operator_token), browser.with_header("cookie", &cookies(&signed_in)))
    }
}
