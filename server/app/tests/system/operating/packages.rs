//! The Debian packages, unpacked outside the checkout: their units, and the server with its own settings file, TLS and PgBouncer.

use std::os::unix::fs::PermissionsExt;

use berth_lab::{ControlPlane, ScratchDir, TestDatabase, eventually, free_port};
use url::Url;

use super::*;
use crate::process::*;

/// Leaves a new pair for `localhost`, and answers the certificate.
fn certify(etc: &Path) -> String {
    let pair = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    fs::write(etc.join("tls.key"), pair.signing_key.serialize_pem()).unwrap();
    fs::write(etc.join("tls.crt"), format!("\u{feff}{}", pair.cert.pem().replace('\n', "\r\n"))).unwrap();
    pair.cert.pem()
}

/// With the URL that leads through it.
async fn bouncer(program: &Path, dir: &Path, database: &str) -> (Process, String) {
    let (mut url, port) = (Url::parse(database).unwrap(), free_port().unwrap());
    // It refuses to run as root.
    let user = if nix::unistd::geteuid().is_root() { "user = nobody" } else { "" };
    let settings = format!(
        "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
         pool_mode = session\nauth_type = plain\nauth_file = users\n{user}\n",
        url.port().unwrap()
    );
    fs::set_permissions(dir, fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(dir.join("pgbouncer.ini"), settings).unwrap();
    fs::write(dir.join("users"), format!("\"{}\" \"{}\"\n", url.username(), url.password().unwrap()))
        .unwrap();
    let mut command = Command::new(program);
    command.arg("pgbouncer.ini").current_dir(dir);
    let mut process = Process::start(command, dir);
    process.until(|process| process.output().contains("process up").then_some(())).await;
    url.set_port(Some(port)).unwrap();
    (process, url.into())
}

#[tokio::test]
async fn the_packaged_server_speaks_tls_from_behind_pgbouncer_and_takes_a_renewed_certificate() {
    let needed = ["helm", "dpkg-deb", "systemd-analyze", "pgbouncer", "curl", "dpkg-shlibdeps"];
    let Some([helm, dpkg, systemd, pgbouncer, curl, _]) = programs(needed) else { return };
    let Some(plane) = ControlPlane::shared().await else { return };
    let (dir, database) = (ScratchDir::new().unwrap(), TestDatabase::create().await);
    let (out, root) = (dir.path().join("dist"), dir.path().join("root"));
    let path = format!("{}:{}", helm.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let built = Path::new(env!("CARGO_BIN_EXE_berth-server")).parent().unwrap();
    let mut dist = Command::new(in_repository("scripts/dist.sh"));
    let made = succeed(dist.args([built, &out]).env("PATH", path).env("DIST_UNCOMPRESSED", "1"));
    let packages = Vec::from_iter(made.lines().filter(|name| name.ends_with(".deb")));
    assert_eq!(
        (packages.len(), fs::read_to_string(out.join("SHA256SUMS")).unwrap().lines().count()),
        (3, 5),
        "{made}"
    );
    for package in packages {
        succeed(Command::new(&dpkg).arg("--extract").args([&out.join(package), &root]));
    }
    for program in ["berth", "berth-agent"] {
        assert!(
            succeed(Command::new(root.join("usr/bin").join(program)).arg("--version")).starts_with(program)
        );
    }
    for name in ["berth-server.service", "berth-agent.service"] {
        let (unit, here) =
            (fs::read_to_string(root.join("lib/systemd/system").join(name)).unwrap(), dir.path().join(name));
        fs::write(&here, unit.replace("=/usr/bin/", &format!("={}/usr/bin/", root.display()))).unwrap();
        let (code, said) = outcome(Command::new(&systemd).arg("verify").arg(&here));
        assert!(code == 0 && !said.contains(name), "{said}");
    }
    succeed(
        Command::new(&systemd)
            .args(["security", "--offline=true", "--threshold=20"])
            .arg(dir.path().join("berth-server.service")),
    );

    let (_bouncer, url) = bouncer(&pgbouncer, dir.path(), &database.url()).await;
    let (etc, port) = (root.join("etc/berth"), free_port().unwrap());
    fs::write(etc.join("database_url"), format!("{url}\n")).unwrap();
    fs::write(
        etc.join("encryption_keys"),
        format!("\u{feff}{}\r\n{}\r\n\r\n", "a".repeat(64), "b".repeat(64)),
    )
    .unwrap();
    fs::copy(plane.kubeconfig(), etc.join("kubeconfig")).unwrap();
    let first = certify(&etc);
    let mut command = Command::new(root.join("usr/bin/berth-server"));
    command.args(["serve", "--config"]).arg(etc.join("berth.toml")).current_dir("/").env_clear();
    command.envs(
        ["AGENTS", "SSH", "METRICS"].map(|name| (format!("BERTH_SERVER_{name}__LISTEN"), "127.0.0.1:0")),
    );
    command.env("BERTH_SERVER_LISTEN", format!("127.0.0.1:{port}"));
    let mut server = Process::serving(command, dir.path()).await;

    let fetch = |trusted: &str, path: &str| {
        fs::write(dir.path().join("trusted"), trusted).unwrap();
        let mut curl = Command::new(&curl);
        curl.args(["--silent", "--fail", "--noproxy", "*", "--cacert"]).arg(dir.path().join("trusted"));
        let output = curl.arg(format!("https://localhost:{port}{path}")).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    };
    let page = fetch(&first, "/sign-in").unwrap();
    let style = page.split('"').find(|word| word.ends_with("/console.css")).unwrap();
    assert!(fetch(&first, style).unwrap().contains("--"));
    fs::write(etc.join("tls.key"), "half written").unwrap();
    server.until(|process| process.output().contains("tls.key: it holds no").then_some(())).await;
    assert!(fetch(&first, "/readyz").is_some());
    let second = certify(&etc);
    eventually("the new certificate", || async { Ok(fetch(&second, "/readyz")) }).await.unwrap();
    assert_eq!(fetch(&first, "/readyz"), None);
    assert!(!server.output().contains("database"), "{}", server.output());
}
