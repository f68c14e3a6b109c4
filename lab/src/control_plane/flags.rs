//! The command line of each program of the control plane.

use std::path::Path;

use super::credentials::Credentials;

/// Those that act on what Berth and its tenants create. The others would only slow the start.
const CONTROLLERS: &str = "namespace-controller,serviceaccount-controller,resourcequota-controller,\
                           node-lifecycle-controller,taint-eviction-controller,resourceclaim-controller,\
                           persistentvolume-binder-controller,persistentvolume-protection-controller,\
                           persistentvolumeclaim-protection-controller,garbage-collector-controller,\
                           root-ca-certificate-publisher-controller,job-controller,cronjob-controller,\
                           ttl-after-finished-controller,deployment-controller,replicaset-controller,\
                           statefulset-controller,daemonset-controller,ephemeral-volume-controller";

pub fn etcd(credentials: &Credentials, data: &Path, port: u16, peer_port: u16) -> Vec<String> {
    let (certificate, key) = (credentials.certificate.display(), credentials.key.display());
    let mut flags = vec![
        format!("--data-dir={}", data.display()),
        format!("--listen-client-urls=https://127.0.0.1:{port}"),
        format!("--advertise-client-urls=https://127.0.0.1:{port}"),
        format!("--listen-peer-urls=https://127.0.0.1:{peer_port}"),
        // A lone member still waits out an election before it serves.
        "--heartbeat-interval=20".into(),
        "--election-timeout=100".into(),
    ];
    for side in ["--", "--peer-"] {
        flags.extend([
            format!("{side}cert-file={certificate}"),
            format!("{side}key-file={key}"),
            format!("{side}trusted-ca-file={certificate}"),
            format!("{side}client-cert-auth"),
        ]);
    }
    flags
}

pub fn api_server(credentials: &Credentials, port: u16, etcd_port: u16) -> Vec<String> {
    let (certificate, key) = (credentials.certificate.display(), credentials.key.display());
    let mut flags = serving(credentials, port);
    flags.extend([
        format!("--etcd-servers=https://127.0.0.1:{etcd_port}"),
        format!("--etcd-cafile={certificate}"),
        format!("--etcd-certfile={certificate}"),
        format!("--etcd-keyfile={key}"),
        format!("--kubelet-certificate-authority={certificate}"),
        format!("--kubelet-client-certificate={certificate}"),
        format!("--kubelet-client-key={key}"),
        "--kubelet-preferred-address-types=InternalIP".into(),
        format!("--token-auth-file={}", credentials.tokens.display()),
        format!("--service-account-key-file={}", credentials.token_checking_key.display()),
        format!("--service-account-signing-key-file={}", credentials.token_signing_key.display()),
        "--service-account-issuer=https://kubernetes.default.svc".into(),
        "--service-cluster-ip-range=10.96.0.0/24".into(),
        "--authorization-mode=RBAC".into(),
        "--anonymous-auth=false".into(),
        // As in real clusters, so that it is pod security that refuses a privileged pod.
        "--allow-privileged".into(),
        // An endpoint may not be a loopback address.
        "--advertise-address=127.0.0.1".into(),
        "--endpoint-reconciler-type=none".into(),
        "--enable-priority-and-fairness=false".into(),
    ]);
    flags
}

pub fn audit(policy: &Path, webhook: &Path) -> [String; 3] {
    [
        format!("--audit-policy-file={}", policy.display()),
        format!("--audit-webhook-config-file={}", webhook.display()),
        "--audit-webhook-batch-max-wait=1s".into(),
    ]
}

pub fn scheduler(credentials: &Credentials, port: u16, kubeconfig: &Path) -> Vec<String> {
    let mut flags = serving(credentials, port);
    flags.extend([
        format!("--kubeconfig={}", kubeconfig.display()),
        "--leader-elect=false".into(),
        "--kube-api-qps=1000".into(),
        "--kube-api-burst=2000".into(),
    ]);
    flags
}

pub fn controller_manager(credentials: &Credentials, port: u16, kubeconfig: &Path) -> Vec<String> {
    let mut flags = scheduler(credentials, port, kubeconfig);
    flags.push(format!("--controllers={CONTROLLERS}"));
    flags
}

fn serving(credentials: &Credentials, port: u16) -> Vec<String> {
    vec![
        "--bind-address=127.0.0.1".into(),
        format!("--secure-port={port}"),
        format!("--tls-cert-file={}", credentials.certificate.display()),
        format!("--tls-private-key-file={}", credentials.key.display()),
        "--profiling=false".into(),
    ]
}
