//! Images that must be signed, in a real registry and by the real cosign.

use berth_compute::KeyHolder;
use berth_kernel::Result;
use berth_lab::{
    CosignKey, MemoryCluster, Registry, Servers, SignatureFormat::*, World, lab_servers, or_skip,
};
use berth_wire::{
    compute::{InstanceState::*, OrderState},
    signing::SigningKey,
    training::ClusterState,
};
use serde_json::{Value, json};

use crate::{shop::*, yard::Yard};

impl Shop {
    async fn add_key(&self, key: &str, text: &str) -> Result<SigningKey> {
        let body = request(json!({ "name": key, "public_key": text }));
        self.services
            .compute
            .create_signing_key(&self.tenant.owner, KeyHolder::Org(&self.tenant.at()), body)
            .await
    }

    async fn remove_key(&self, key: &str) {
        let (compute, org) = (&self.services.compute, self.tenant.at());
        compute
            .delete_signing_key(&self.tenant.owner, KeyHolder::Org(&org), &key.parse().unwrap())
            .await
            .unwrap();
    }

    /// What the cluster was given to run.
    async fn pulled(&self, memory: &MemoryCluster, name: &str) -> String {
        memory.given(key(&self.until(name, Running).await)).unwrap().image
    }
}

async fn require_in(world: &World, pool: &str, key: &CosignKey) {
    let (pool, body) =
        (pool.parse().unwrap(), request(json!({ "name": "vetted", "public_key": key.public })));
    world.services.compute.create_signing_key(&world.operator, KeyHolder::Pool(&pool), body).await.unwrap();
}

fn tag(pinned: &str) -> &str {
    pinned.split('@').next().unwrap()
}

fn of(name: &str, image: &str) -> Value {
    vm(json!({ "name": name, "image": image }))
}

#[tokio::test]
async fn an_org_with_a_key_runs_the_digest_that_the_key_signed_and_nothing_else() {
    let Some(registry) = or_skip(Registry::start(true).await) else { return };
    let (world, memory) = watched(2).await;
    let (acme, rival) = (Shop::open(&world, "acme", 24).await, Shop::open(&world, "rival", 8).await);
    let (release, signed) =
        (registry.new_key("release").await.unwrap(), registry.push("team/app:1").await.unwrap());
    registry.sign(&signed, &release, Bundle).await.unwrap();
    acme.add_key("release", &release.public).await.unwrap();

    assert_refused(acme.order_with(of("vm", tag(&signed))).await, "only with a login");
    let login =
        |password| json!({ "value": password, "registry": registry.host, "username": Registry::LOGIN.0 });
    acme.set_secret("login", login("wrong")).await.unwrap();
    assert_refused(acme.order_with(of("vm", tag(&signed))).await, "refused the project's login");
    acme.set_secret("login", login(Registry::LOGIN.1)).await.unwrap();
    acme.save_template(of("usual", tag(&signed))).await.unwrap();

    // Beside another org it starts behind a gate, and is still pulled with the project's login.
    rival.run("vm", "h100-1x").await;
    let instance = acme.run_with(json!({ "name": "vm", "template": "usual" })).await;
    let given = memory.given(key(&instance)).unwrap();
    assert_eq!(
        (&given.image, given.contents.own_image, given.contents.login.is_some()),
        (&signed, true, true)
    );
    assert_eq!(acme.actions("release").await, ["signing_key.create", "signing_key.verify"]);
    let report = acme.trust().await;
    assert_eq!(
        (&report.instances[0].image, report.instances[0].signed_by.join(" ")),
        (&signed, "release".to_owned())
    );

    // The queue keeps the digest, though the tag moves to an unsigned image meanwhile.
    acme.run_with(with(of("whole", &signed), json!({ "offering": "h100-8x" }))).await;
    let waiting = json!({ "offering": "h100-8x", "wait_until": in_minutes(&world, 60) });
    assert_eq!(acme.order_with(with(of("later", tag(&signed)), waiting)).await.unwrap().state, Queued);
    let unsigned = registry.push("team/app:1").await.unwrap();
    acme.delete("whole").await.unwrap();
    assert_eq!(acme.pulled(&memory, "later").await, signed);

    assert_refused(
        acme.order_with(of("new", tag(&signed))).await,
        &format!("{unsigned} has no such signature"),
    );
    let order = acme.orders().await.pop().unwrap();
    assert_eq!((order.state, order.code.as_deref()), (OrderState::Refused, Some("image_not_signed")));
    assert_eq!(
        code(acme.order_with(json!({ "name": "new", "template": "usual" })).await),
        "image_not_signed"
    );
    assert_eq!(code(acme.order_cluster(1, json!({ "image": unsigned })).await), "image_not_signed");
    assert_refused(
        acme.order_with(of("new", &format!("{}/team/app:2", registry.host))).await,
        "no such image",
    );
    // The lab's guard keeps it from Docker Hub, which has the catalog's image.
    assert_refused(acme.order("new", "h100-1x").await, "calls nothing but its own machine");

    acme.halt("vm").await;
    acme.start("vm").await.unwrap();
    assert_eq!(acme.pulled(&memory, "vm").await, signed);
    acme.halt("vm").await;
    drop(registry);
    let is_down = || async {
        Ok(acme
            .order_cluster(1, json!({ "image": signed }))
            .await
            .err()
            .filter(|error| error.code() == "image_not_checked"))
    };
    berth_lab::eventually("the registry to be gone", is_down).await.unwrap();
    assert_refused(acme.start("vm").await, "its registry could not be read");
    acme.remove_key("release").await;
    acme.resume("vm").await;
    assert_sound(&world).await;
}

#[tokio::test]
async fn a_key_that_comes_later_binds_every_launch_and_ends_nothing_that_runs() {
    let Some(registry) = or_skip(Registry::start(false).await) else { return };
    let (world, memory) = watched(2).await;
    let acme = Shop::open(&world, "acme", 24).await;
    let release = registry.new_key("release").await.unwrap();
    let (signed, unsigned) =
        (registry.push("app:good").await.unwrap(), registry.push("app:bad").await.unwrap());
    registry.sign(&signed, &release, Classic).await.unwrap();
    let busy = memory.given(key(&acme.run_with(of("good", tag(&signed))).await)).unwrap().node;
    acme.run_with(of("bad", tag(&unsigned))).await;
    acme.run_with(with(of("whole", tag(&unsigned)), json!({ "offering": "h100-8x" }))).await;
    let waiting = json!({ "offering": "h100-8x", "wait_until": in_minutes(&world, 60) });
    acme.order_with(with(of("later", tag(&unsigned)), waiting)).await.unwrap();

    require_in(&world, "lab-1-h100", &release).await;
    assert_eq!(acme.states(&world).await, "bad running, good running, later queued, whole running");
    acme.halt("whole").await;
    let reason = acme.until("later", Failed).await.state_reason.unwrap();
    assert!(
        reason.starts_with("The pool lab-1-h100 runs only images that are signed by the key vetted"),
        "{reason}"
    );
    assert_eq!(code(acme.start("whole").await), "image_not_signed");

    Yard::named(&world, busy).hold(true).await;
    acme.until("bad", Failed).await;
    assert_eq!(acme.states(&world).await, "bad failed, good running, later failed, whole stopped");
    assert_eq!(acme.pulled(&memory, "good").await, signed);
    world.mailbox.take("owner@acme.example", "bad in acme/default has stopped").await.unwrap();
    assert_sound(&world).await;
}

#[tokio::test]
async fn an_unsigned_image_goes_to_a_pool_without_keys_and_a_clusters_members_share_one_digest() {
    let Some(registry) = or_skip(Registry::start(false).await) else { return };
    let (world, memory) = watched(2).await;
    let (catalog, operator, acme) =
        (&world.services.catalog, &world.operator, Shop::open(&world, "acme", 32).await);
    let pool = json!({ "name": "open", "region": "lab-1", "gpu_vendor": "nvidia", "gpu_model": "h100", "gpu_memory_gib": 80, "sharing": "shared_kernel" });
    catalog.create_pool(operator, request(pool)).await.unwrap();
    world.start_servers(operator, &[Servers { pool: "open", ..lab_servers(1) }]).await.unwrap();
    let both = request(json!({ "pools": ["lab-1-h100", "open"] }));
    catalog.update_offering(operator, &"h100-1x".parse().unwrap(), both).await.unwrap();
    let (vetted, signed) = (registry.new_key("vetted").await.unwrap(), registry.push("app:1").await.unwrap());
    registry.sign(&signed, &vetted, Bundle).await.unwrap();
    require_in(&world, "lab-1-h100", &vetted).await;

    let plain = memory.given(key(&acme.run("plain", "h100-1x").await)).unwrap();
    assert_eq!((plain.node.starts_with("open"), &*plain.image), (true, "ubuntu:24.04"));
    acme.run_cluster(&world, 1, json!({ "image": tag(&signed) })).await;
    registry.push("app:1").await.unwrap();
    acme.resize(json!({ "nodes": 2 })).await.unwrap();
    acme.until_cluster(&world, ClusterState::Running).await;
    assert_eq!([acme.pulled(&memory, "train-0").await, acme.pulled(&memory, "train-1").await], [&*signed; 2]);
}

#[tokio::test]
async fn a_key_is_read_as_people_save_it_and_a_private_one_is_refused_unrepeated() {
    const KEY: &str = CosignKey::SAMPLE;
    let world = world(1).await;
    let acme = Shop::open(&world, "acme", 8).await;
    for (text, cause) in [
        ("-----BEGIN ENCRYPTED SIGSTORE PRIVATE KEY-----\ns3cret".to_owned(), "private key"),
        ("ssh-ed25519 s3cret".to_owned(), "begins with"),
        (KEY.repeat(2), "one key at a time"),
        (KEY.replace("MFkw", "AAAA"), "Use an ECDSA key"),
    ] {
        let refusal = acme.add_key("bad", &text).await.unwrap_err().to_string();
        assert!(refusal.contains(cause) && !refusal.contains("s3cret"), "{refusal}");
    }
    assert_eq!(acme.add_key("first", KEY).await.unwrap().public_key, KEY);
    for same in [
        format!("\u{feff}{}", KEY.replace('\n', "\r\n")),
        format!("\n  {}", KEY.trim()),
        KEY.replace('\n', " \n"),
    ] {
        assert_refused(acme.add_key("again", &same).await, "added already");
    }

    // A Kubernetes cluster's placeholders are Berth's own. Its tenant's pods are checked instead.
    acme.run_cluster(&world, 1, json!({ "kind": "kubernetes" })).await;
    let (member, shell) =
        (acme.path("train-0"), berth_compute::Program::Shell { line: None, terminal: None });
    let input = Box::pin(futures::stream::empty());
    let entered = acme.services.compute.open_session(&acme.tenant.owner, &member, &shell, input).await;
    assert_refused(entered.map(drop), "has no shell");
    acme.set_policy(json!({ "registries": ["registry.invalid"] })).await;
    assert_eq!(code(acme.order("vm", "h100-1x").await), "policy_denied");
}
