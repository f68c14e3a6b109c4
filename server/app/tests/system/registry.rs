//! A private registry on loopback, with one image: this machine's busybox and rsync, whose own command is a shell.

use std::{fs, path::Path, process::Command};

use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri, header},
    response::IntoResponse,
};
use berth_lab::find_program;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const LOGIN: (&str, &str) = ("robot", "s3cret");
const AUTHORIZATION: &str = "Basic cm9ib3Q6czNjcmV0";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const LAYER: &str = r#"mkdir -p root/bin root/etc root/usr root/tmp; chmod 1777 root/tmp; cp "$0" "$1" root/bin
for name in $("$0" --list); do [ -e "root/bin/$name" ] || ln -s busybox "root/bin/$name"; done
ldd "$1" | grep -o '/[^ ]*' | xargs cp --parents --dereference --target-directory root
printf 'root:x:0:0::/root:/bin/sh\n_apt:x:42:65534::/:/bin/sh\n' >root/etc/passwd; echo nogroup:x:65534: >root/etc/group
chmod -R a+rX root; tar -C root -c ."#;

/// Answers its host. The image is `team/tools:1`.
pub async fn start(directory: &Path) -> String {
    let programs = ["busybox", "rsync"].map(|program| find_program(program).unwrap());
    let layer =
        Command::new("sh").args(["-ec", LAYER]).args(programs).current_dir(directory).output().unwrap();
    assert!(layer.status.success(), "{}", String::from_utf8_lossy(&layer.stderr));
    let store = |kind: &str, bytes: &[u8]| -> Value {
        fs::write(directory.join("blob"), bytes).unwrap();
        let sum = Command::new("sha256sum").arg(directory.join("blob")).output().unwrap().stdout;
        let digest = format!("sha256:{}", String::from_utf8_lossy(&sum[..64]));
        fs::rename(directory.join("blob"), directory.join(&digest)).unwrap();
        json!({ "mediaType": kind, "digest": digest, "size": bytes.len() })
    };
    let layer = store("application/vnd.oci.image.layer.v1.tar", &layer.stdout);
    // Like a bare shell, it stays up only while its input is open. Without the trap, a first process ignores SIGTERM, and
    // holds its node for the 30 seconds of its grace period.
    let command = ["sh", "-c", "trap exit TERM; read -r _"];
    let config = json!({
        "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
        "os": "linux",
        "config": { "Env": ["PATH=/bin", "NVIDIA_VISIBLE_DEVICES=all"], "Cmd": command },
        "rootfs": { "type": "layers", "diff_ids": [layer["digest"]] },
    });
    let config = store("application/vnd.oci.image.config.v1+json", config.to_string().as_bytes());
    let manifest =
        json!({ "schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer] }).to_string();
    store(MANIFEST, manifest.as_bytes());
    fs::write(directory.join("1"), manifest).unwrap();

    let directory = directory.to_owned();
    let serve = async move |uri: Uri, headers: HeaderMap| {
        if headers.get(header::AUTHORIZATION).is_none_or(|given| given != AUTHORIZATION) {
            return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, r#"Basic realm="test""#)])
                .into_response();
        }
        match fs::read(directory.join(uri.path().rsplit('/').next().unwrap())) {
            Ok(bytes) => ([(header::CONTENT_TYPE, MANIFEST)], bytes).into_response(),
            Err(_) => StatusCode::NOT_FOUND.into_response(),
        }
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = format!("localhost:{}", listener.local_addr().unwrap().port());
    tokio::spawn(axum::serve(listener, Router::new().fallback(serve)).into_future());
    host
}
