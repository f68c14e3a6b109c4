//! The consoles' pages, with 10,000 instances on 1,250 nodes in the middle of a month.

use std::time::{Duration, Instant};

use berth_lab::{Client, OPERATOR_EMAIL, PASSWORD, ScratchDir};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::{load, process::Dev, worker::until};

const ORGS: usize = 10;
const INSTANCES_AN_ORG: usize = 1000;
const VISITS: usize = 9;
const AIM: Duration = Duration::from_millis(50);
const SHOWN: usize = 20;
/// They show the calendar, which a large fleet's readers share for a second.
const AFTER_A_PAUSE: [&str; 2] = ["/pricing", "/admin"];
const PAUSE: Duration = Duration::from_millis(1100);
/// Streams and downloads.
const NO_PAGES: [&str; 3] = ["/events", "/export", "/journal"];

pub async fn run() {
    let dir = ScratchDir::new().unwrap();
    let mut dev =
        Dev::start(&dir, "--empty --orchestrator memory --nodes 1250 --clock 2027-04-01T00:00:00Z").await;
    let owner = fill(&dev).await;
    let browser = sign_in(&dev, &owner).await;
    let first = async |list| owner.get(list).await.each("id")[0].as_str().unwrap().to_owned();
    let (order, user) = (first("/v1/orgs/bench-0/orders").await, first("/v1/orgs/bench-0/members").await);
    let things = [
        ("{org}", "bench-0"),
        ("{project}", "default"),
        ("{instance}", "vm-0"),
        ("{order}", &order),
        ("{member}", &user),
        ("{user}", &user),
        ("{node}", "lab-1-h100-001"),
        ("{offering}", "h100-1x"),
        ("{pool}", "lab-1-h100"),
        ("{region}", "lab-1"),
        ("{site}", "lab-1"),
        ("{fabric}", berth_lab::LAB_FABRIC),
        ("{image}", "ubuntu"),
        ("{class}", "standard"),
        ("/admin/clusters/{cluster}", "/admin/clusters/lab"),
        ("/search", "/search?text=1"),
    ];

    let patterns = dev.ready["pages"].as_array().unwrap().iter().map(|pattern| pattern.as_str().unwrap());
    let patterns: Vec<_> =
        patterns.filter(|pattern| !NO_PAGES.iter().any(|end| pattern.ends_with(end))).collect();
    let mut medians = Vec::new();
    for pattern in &patterns {
        let path = things.iter().fold((*pattern).to_owned(), |path, (name, value)| path.replace(name, value));
        // What is left is about something that this installation does not have.
        if path.contains('{') || browser.get(&path).await.status != 200 {
            continue;
        }
        medians.push((median(&browser, &path, Duration::ZERO).await, path));
    }

    medians.sort();
    let millis = |time: Duration| format!("{:.1} ms", time.as_secs_f64() * 1000.0);
    println!(
        "\n{} of {} pages: {} are within {AIM:?} at the median, and the middle one takes {}. The slowest:",
        medians.len(),
        patterns.len(),
        medians.iter().filter(|page| page.0 <= AIM).count(),
        millis(medians[medians.len() / 2].0)
    );
    for (median, path) in medians.iter().rev().take(SHOWN) {
        println!("{path:<64}{:>12}", millis(*median));
    }
    for path in AFTER_A_PAUSE {
        println!(
            "{:<64}{:>12}",
            format!("{path}, after a pause"),
            millis(median(&browser, path, PAUSE).await)
        );
    }
    dev.process.end(Signal::SIGINT);
}

async fn median(browser: &Client, path: &str, pause: Duration) -> Duration {
    let mut times = Vec::new();
    for _ in 0..VISITS {
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        let started = Instant::now();
        browser.get(path).await.expect(200);
        times.push(started.elapsed());
    }
    times.sort();
    times[VISITS / 2]
}

/// Answers the first org's owner.
async fn fill(dev: &Dev) -> Client {
    let mut owners = Vec::new();
    for number in 0..ORGS {
        let org = format!("bench-{number}");
        let owner = dev.tenant(&org, INSTANCES_AN_ORG as u32).await;
        let instances = format!("/v1/orgs/{org}/projects/default/instances");
        let order = |n| json!({ "name": format!("vm-{n}"), "offering": "h100-1x" });
        load(INSTANCES_AN_ORG, async |n| drop(owner.post(&instances, order(n)).await.expect(201))).await;
        dev.advance(0).await;
        until(&owner, &format!("/v1/orgs/{org}/instance-counts"), |counts| {
            counts.each("state") == ["running"]
        })
        .await;
        owners.push(owner);
    }
    for _ in 0..15 {
        dev.advance(86_400).await;
    }
    owners.swap_remove(0)
}

/// The operator's browser, once they are an owner of the first org too.
async fn sign_in(dev: &Dev, owner: &Client) -> Client {
    owner
        .post("/v1/orgs/bench-0/invitations", json!({ "email": OPERATOR_EMAIL, "role": "owner" }))
        .await
        .expect(201);
    dev.advance(0).await;
    let mail = dev.operator.get("/v1/dev/mail").await.each("text");
    let token =
        mail.iter().find_map(|text| text.as_str()?.split_once("/invitation?token=")?.1.lines().next());
    dev.operator.post("/v1/me/memberships", json!({ "token": token })).await.expect(201);

    let cookie =
        |answer: berth_lab::Answer| answer.header("set-cookie").split(';').next().unwrap().to_owned();
    let csrf = cookie(dev.stranger.get("/sign-in").await);
    let fields =
        [("email", OPERATOR_EMAIL), ("password", PASSWORD), ("_csrf", csrf.split_once('=').unwrap().1)];
    let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    let session =
        cookie(dev.stranger.with_header("cookie", &csrf).send("POST", "/sign-in", form).await.expect(303));
    dev.stranger.with_header("cookie", &format!("{csrf}; {session}"))
}
