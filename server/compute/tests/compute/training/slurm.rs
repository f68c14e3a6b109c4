//! What Berth gives a Slurm cluster and reads from it. No Slurm runs here: what `sacct` prints is made up.

use berth_lab::{MemoryCluster, World, WorldSettings, eventually};
use berth_wire::{slurm::SlurmUsage, training::ClusterState::*};
use serde_json::{Value, json};

use crate::shop::*;

const HEADER: &str = "JobIDRaw|Submit|Start|User|Account|ElapsedRaw|AllocTRES";

fn slurm(fields: Value) -> Value {
    with(json!({ "kind": "slurm" }), fields)
}

/// One node, whose Slurm is looked at often.
async fn often_read() -> (World, MemoryCluster) {
    let (mut settings, memory) = in_memory(WorldSettings { nodes: 1, ..WorldSettings::default() });
    settings.services.compute.slurm_period = std::time::Duration::from_millis(400);
    (World::with(settings).await.unwrap(), memory)
}

impl Shop {
    async fn until_logins(&self, memory: &MemoryCluster, wanted: &str) {
        let given = || async { Ok((self.file_of(memory, 0, "slurm_logins").await == wanted).then_some(())) };
        let reached = eventually(wanted, given).await;
        assert!(reached.is_ok(), "they are {}", self.file_of(memory, 0, "slurm_logins").await);
    }

    async fn showback(&self, query: Value) -> berth_kernel::Result<SlurmUsage> {
        self.services.compute.slurm_usage(&self.tenant.owner, &self.cluster_path(), &request(query)).await
    }

    async fn until_showback(&self, wanted: impl Fn(&SlurmUsage) -> bool) -> SlurmUsage {
        let read = || async { Ok(Some(self.showback(json!({})).await?).filter(&wanted)) };
        let reached = eventually("sacct to be read", read).await;
        assert!(reached.is_ok(), "it is {:?}", self.showback(json!({})).await);
        reached.unwrap()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_order_on_which_slurm_cannot_run_is_refused_or_fails_for_nothing() {
    let (mut settings, memory) = in_memory(WorldSettings::default());
    settings.services.compute.slurm_image = None;
    let world = World::with(settings).await.unwrap();
    let shop = Shop::open(&world, "acme", 16).await;
    assert_refused(shop.order_cluster(1, slurm(json!({}))).await, "set `instances.slurm_image`");
    assert_refused(shop.order_cluster(1, slurm(json!({ "command": ["train"] }))).await, "with sbatch");
    assert_refused(shop.order_cluster(1, slurm(json!({ "root": false }))).await, "Slurm runs as root");

    memory.answer_commands(false, "slurmd\n");
    shop.order_cluster(1, slurm(json!({ "image": "example.com/plain:1" }))).await.unwrap();
    let reason = shop.until_cluster(&world, Failed).await.state_reason.unwrap();
    assert!(reason.contains("Its image has no slurmd."), "{reason}");
    hours(&world, 1.0).await;
    assert_eq!(shop.total().await, "0.00");
}

#[tokio::test(flavor = "multi_thread")]
async fn slurm_is_told_of_members_that_come_fail_and_go_without_being_started_anew() {
    let (world, memory) = watched(3).await;
    let shop = Shop::open(&world, "acme", 24).await;
    let cluster = shop.run_cluster(&world, 2, slurm(json!({}))).await;
    let workload = shop.workload_of(&memory, 1).await;
    assert!(cluster.root && cluster.image == "slurm" && !workload.contents.own_image);
    assert!(workload.command[1].ends_with("slurm.sh") && !workload.contents.env.contains_key("NODE_RANK"));
    assert!(workload.contents.member.unwrap().files["munge.key"].private);
    let file = async |name| shop.file_of(&memory, 0, name).await;
    assert_eq!(shop.file_of(&memory, 1, "munge.key").await, file("munge.key").await);
    let problem = shop.until_showback(|usage| usage.problem.is_some()).await.problem.unwrap();
    assert!(problem.contains("simulated"), "{problem}");

    shop.resize(json!({ "nodes": 3 })).await.unwrap();
    shop.until_cluster(&world, Running).await;
    assert!(file("slurm.conf").await.contains("NodeName=train-2 NodeAddr=train-2.instances\n"));
    assert!(file("topology.conf").await.contains("train-2"));
    let whole = file("slurm_members").await;

    shop.yard_of(&world, &memory, 1).await.hold(true).await;
    shop.until_cluster(&world, Recovering).await;
    assert!(
        !file("slurm_members").await.contains("train-1 ") && file("slurm.conf").await.contains("train-1 ")
    );
    assert_eq!(file("run").await, "1");

    shop.resize(json!({ "nodes": 2 })).await.unwrap();
    shop.until_cluster(&world, Running).await;
    let members = file("slurm_members").await;
    assert_eq!(Vec::from_iter(members.lines().map(|line| whole.contains(line))), [true, false]);
    assert!(!file("slurm.conf").await.contains("train-2") && file("run").await == "1");
}

#[tokio::test(flavor = "multi_thread")]
async fn logins_follow_the_projects_people_and_are_never_given_to_another() {
    let (world, memory) = often_read().await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.new_project("other").await;
    shop.member(&world, "viewer", None).await;
    shop.member(&world, "admin", Some("other")).await;
    let member = shop.member(&world, "member", Some("default")).await.tenant.owner.user().unwrap();
    shop.run_cluster(&world, 1, slurm(json!({}))).await;
    shop.until_logins(&memory, "owner 10000 admin\nmember 10001 user\n").await;

    shop.services.iam.remove_member(&shop.tenant.owner, &shop.tenant.at(), member).await.unwrap();
    let namesake = world.create_user("member@elsewhere.example", "Namesake", false, None).await.unwrap();
    world.add_member(&shop.tenant, &namesake, Some("admin")).await.unwrap();
    shop.until_logins(&memory, "owner 10000 admin\nmember 10001 former\nmember2 10002 admin\n").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_are_counted_once_however_often_they_are_read_and_cut_at_a_periods_ends() {
    let (world, memory) = often_read().await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.run_cluster(&world, 1, slurm(json!({}))).await;
    let print = |rows: &str| memory.answer_commands(false, &format!("{HEADER}\n{rows}"));
    print(
        "1|90|100|ada|vision|50|gres/gpu:h100=2,gres/gpu=2\n2|95|None|bob|vision|0|\n3|96|96|bob|speech|10|gres/gpu=1\n",
    );
    shop.until_showback(|usage| usage.gpu_seconds == 110).await;

    // The first has run on and been requeued, and the third is no longer listed.
    print("1|90|100|ada|vision|60|gres/gpu=2\n1|160|170|ada|vision|5|gres/gpu=2\n");
    let usage = shop.until_showback(|usage| usage.jobs == 3).await;
    assert_eq!((usage.gpu_seconds, usage.problem, usage.read_until.is_some()), (140, None, true));
    let shares =
        usage.by_user.iter().chain(&usage.by_account).map(|share| (share.name.as_str(), share.gpu_seconds));
    assert_eq!(Vec::from_iter(shares), [("ada", 130), ("bob", 10), ("vision", 130), ("speech", 10)]);
    let period = json!({ "from": "1970-01-01T00:02:30Z", "to": "1970-01-01T00:02:52Z" });
    assert_eq!(shop.showback(period).await.unwrap().gpu_seconds, 24);
    assert_refused(shop.showback(json!({ "from": "2027-01-02", "to": "2027-01-01" })).await, "after `from`");

    print("4|200|200|ada|vision|soon|gres/gpu=1\n");
    let usage = shop.until_showback(|usage| usage.problem.is_some()).await;
    assert!(usage.gpu_seconds == 140 && usage.problem.unwrap().contains("line 2: `soon`"));

    shop.services.compute.delete_cluster(&shop.tenant.owner, &shop.cluster_path()).await.unwrap();
    hours(&world, 1.0).await;
    assert_eq!(code(shop.showback(json!({})).await), "not_found");
    shop.delete_project().await.unwrap();
}
