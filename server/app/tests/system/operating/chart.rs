//! The Helm chart, in a real API server. No kubelet runs its pods, so the test starts the server as one of them would be.

use berth_lab::{Client, ControlPlane, ScratchDir, TestDatabase, eventually, free_port};
use serde_json::{Value, json};

use super::*;
use crate::process::*;

#[tokio::test]
async fn the_chart_installs_restricted_pods_whose_settings_start_a_server_under_its_role() {
    let Some([helm, kubectl]) = programs(["helm", "kubectl"]) else { return };
    let Some(()) = or_skip(ControlPlane::installed()) else { return };
    let dir = ScratchDir::new().unwrap();
    let plane = ControlPlane::start(&dir.path().join("plane")).await.unwrap();
    let tool = |program: &Path, words: &str| {
        let mut command = Command::new(program);
        command.env("KUBECONFIG", plane.kubeconfig()).env("HOME", dir.path()).current_dir(dir.path());
        command.args(words.split(' '));
        command
    };
    let kubectl = |words: &str| succeed(&mut tool(&kubectl, words));
    let list = |words: &str| {
        let mut list: Value = serde_json::from_str(&kubectl(&format!("get {words} -o json"))).unwrap();
        serde_json::from_value::<Vec<Value>>(list["items"].take()).unwrap()
    };
    // The lab has applied what the chart is to bring.
    kubectl("delete validatingadmissionpolicies,validatingadmissionpolicybindings --all --wait=false");
    for kind in ["clusterroles", "clusterrolebindings"] {
        let names = kubectl(&format!("get {kind} -o name"));
        let own = Vec::from_iter(names.lines().filter(|name| name.contains("/berth-")));
        kubectl(&format!("delete --wait=false {}", own.join(" ")));
    }
    kubectl("delete serviceaccount berth-server -n berth-system");
    kubectl("label namespace berth-system pod-security.kubernetes.io/enforce=restricted");

    let values = json!({
        "images": { "registry": "registry.example.com" },
        "secret": { "more": ["mail.url"] },
        "agent": { "nodeSelector": { "nvidia.com/gpu.present": "true" } },
        "settings": {
            "public_url": "https://cloud.example.com", "default_storage_quota_gib": 1_000_000, "rate_limits": false,
            "agents": { "address": "cloud.example.com:8443" }, "ssh": { "address": "cloud.example.com:2222" },
            "ports": { "url": "https://*.example.net" }, "kubernetes": { "address": "cloud.example.com:6443" },
            "mail": { "from": "\"Cloud\" <cloud@example.com>" },
        },
    });
    fs::write(dir.path().join("values.json"), values.to_string()).unwrap();
    let release = |verb: &str, more: &str| {
        let mut command = tool(&helm, &format!("{verb} berth"));
        outcome(
            command.arg(in_repository("deploy/helm/berth")).args(format!("-f values.json {more}").split(' ')),
        )
    };
    for (wrong, named) in [
        ("-n default", "namespace berth-system"),
        ("-n berth-system --set replica=3", "replica"),
        ("-n berth-system --set settings.agents.address=nowhere", "agents/address"),
        ("-n berth-system --set settings.database_url=postgres://", "database_url"),
    ] {
        let (code, said) = release("install", wrong);
        assert!(code != 0 && said.contains(named), "{said}");
    }
    let (code, said) = release("install", "-n berth-system");
    assert_eq!(code, 0, "{said}");

    let admitted = || async { Ok(Some(list("pods -n berth-system")).filter(|pods| pods.len() == 3)) };
    let pod = eventually("three pods to pass the Restricted level", admitted).await.unwrap().remove(0);
    assert_eq!(list("poddisruptionbudgets -n berth-system")[0]["spec"]["maxUnavailable"], 1);
    let node = json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "gpu-1", "labels": { "nvidia.com/gpu.present": "true" } } });
    fs::write(dir.path().join("node.json"), node.to_string()).unwrap();
    kubectl("create -f node.json");
    eventually("the agent's pod", || async { Ok(list("pods -n berth-agent").pop()) }).await.unwrap();
    let may = |deed: &str| {
        let ask = format!("auth can-i {deed} --as system:serviceaccount:berth-system:berth-server");
        outcome(&mut tool(&find_program("kubectl").unwrap(), &ask)).0 == 0
    };
    assert_eq!(
        ["list pods -A", "get secrets -n berth-system", "delete nodes"].map(may),
        [true, false, false]
    );

    // The migration's Job would wait for a kubelet, so its pod is only put to the API server.
    fs::write(dir.path().join("hook.yaml"), succeed(&mut tool(&helm, "get hooks berth -n berth-system")))
        .unwrap();
    kubectl("create -f hook.yaml -n berth-system --dry-run=server --warnings-as-errors");
    let (code, said) =
        release("upgrade", "-n berth-system --no-hooks --set tlsSecret=tls,restorePolicies=true");
    assert_eq!(code, 0, "{said}");

    let (database, port) = (TestDatabase::create().await, free_port().unwrap());
    let secrets = [
        ("database_url", database.url()),
        ("encryption_keys", "a".repeat(64)),
        ("mail.url", "smtp://127.0.0.1:1".into()),
    ];
    secrets.into_iter().for_each(|(name, value)| fs::write(dir.path().join(name), value).unwrap());
    fs::write(
        dir.path().join("berth.toml"),
        kubectl("get configmap berth-server -n berth-system -o jsonpath={.data.*}"),
    )
    .unwrap();
    let mut command = berth_server(&["serve", "--config", "berth.toml"]);
    for variable in pod["spec"]["containers"][0]["env"].as_array().unwrap() {
        let value = variable["value"].as_str().unwrap().replace("/run/berth/secret/", "");
        command.env(
            variable["name"].as_str().unwrap(),
            if value.starts_with("0.0.0.0:") { "127.0.0.1:0" } else { &value },
        );
    }
    command
        .current_dir(dir.path())
        .env("KUBECONFIG", plane.kubeconfig())
        .env("BERTH_SERVER_CLUSTERS__MAIN__CONTEXT", ControlPlane::BERTH_CONTEXT)
        .env("BERTH_SERVER_METRICS__LISTEN", format!("127.0.0.1:{port}"));
    let _server = Process::serving(command, dir.path()).await;
    let stranger = Client::new(format!("http://127.0.0.1:{port}"));
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        stranger
            .get(pod["spec"]["containers"][0][probe]["httpGet"]["path"].as_str().unwrap())
            .await
            .expect(200);
    }
    // The first sweep, after which a baseline exists, compares the role and the policies with the server's own.
    let sql = sqlx::PgPool::connect_lazy(&database.superuser_url()).unwrap();
    let swept = || async { Ok(sqlx::query("select from cluster_baselines").fetch_optional(&sql).await?) };
    eventually("the first sweep", swept).await.unwrap();
    let drift = sqlx::query_scalar::<_, String>(
        "select subject || ': ' || detail from findings where kind = 'drift'",
    );
    assert_eq!(drift.fetch_all(&sql).await.unwrap(), [""; 0]);

    succeed(&mut tool(&helm, "uninstall berth -n berth-system"));
    kubectl("get validatingadmissionpolicy berth-pods");
    plane.stop().await;
}
