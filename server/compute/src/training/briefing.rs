//! The files through which members know each other, and learn when to start their command.

use berth_kernel::{Error, Exempt, Result, Tx, work::Next};
use berth_wire::{compute::InstanceState, training::ClusterKind};
use futures::{StreamExt, TryStreamExt, stream};
use ring::{digest, hmac};
use ssh_key::{LineEnding, PrivateKey, private::Ed25519Keypair};

use super::{Readiness, Row, decide::Standing, record::Member};
use crate::{
    Compute,
    orchestrator::{CHECKED, CLUSTER_FILES, File, Files, RUN_NUMBER, SSH_CONFIG},
    reconcile::RECONCILER,
};

const AT_ONCE: usize = 16;

/// The name by which the project's workloads reach a member.
pub(super) fn host(cluster: &Row, rank: i32) -> String {
    format!("{}-{rank}.instances", cluster.name)
}

/// It changes when any of them has a new workload, or has changed its state.
pub(super) fn digest_of(members: &[&Member]) -> Vec<u8> {
    let mut digest = digest::Context::new(&digest::SHA256);
    for member in members {
        digest.update(member.id.uuid().as_bytes());
        digest.update(&member.run.to_be_bytes());
        digest.update(&member.state_entered_at.unix_timestamp_nanos().to_be_bytes());
    }
    digest.finish().as_ref().to_vec()
}

/// One of the cluster's own keys, which is the same each time.
pub(super) fn key(tx: &Tx, cluster: &Row, purpose: &str) -> Result<[u8; 32]> {
    let seed: [u8; 32] = tx.keyring().open(cluster.id.uuid(), &cluster.seed)?;
    let derived = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &seed), purpose.as_bytes());
    derived.as_ref().try_into().map_err(Error::internal)
}

/// The private key and the public one, as OpenSSH reads them.
fn ssh_key(tx: &Tx, cluster: &Row, purpose: &str) -> Result<(File, String)> {
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&key(tx, cluster, purpose)?));
    let private = key.to_openssh(LineEnding::LF).map_err(Error::internal)?;
    Ok((File::private(private.as_str()), key.public_key().to_openssh().map_err(Error::internal)?))
}

/// Patterns for `CLUSTER-RANK` with `end` after it. They cover every rank, since a member never gets a newer copy of its
/// `ssh_config`. OpenSSH has no pattern for a digit, so all else that a name can hold is ruled out.
fn member_patterns(cluster: &str, end: &str) -> String {
    let ranks = ["?", "??", "???"].map(|rank| format!("{cluster}-{rank}{end}"));
    let others = ('a'..='z').chain(['-']).map(|other| format!("!{cluster}-*{other}*{end}"));
    Vec::from_iter(ranks.into_iter().chain(others)).join(",")
}

/// The port and the key's place are those of the members' first process.
fn ssh_config(cluster: &str) -> String {
    let (short, long) = (member_patterns(cluster, ""), member_patterns(cluster, ".instances"));
    format!(
        "Match host {short}\n  HostName %h.instances\nMatch host {long}\n  Port 2222\n  HostKeyAlias cluster\n  \
         IdentityFile /tmp/.berth-cluster/ssh_key\n  UserKnownHostsFile {CLUSTER_FILES}/known_hosts\n"
    )
}

/// Members that it is growing by are in them only once they have been handed over.
pub(super) async fn files(tx: &mut Tx, cluster: &Row, members: &[Member]) -> Result<Files> {
    let standing = Standing::new(members, cluster.nodes, cluster.settled);
    let (nodes, gpus) = (standing.core.len(), standing.core.iter().map(|member| member.gpus).sum::<i32>());
    let hosts =
        standing.core.iter().map(|member| format!("{} slots={}\n", host(cluster, member.rank), member.gpus));
    let ((own_key, authorized), (host_key, known)) =
        (ssh_key(tx, cluster, "ssh")?, ssh_key(tx, cluster, "sshd")?);
    let run = if standing.is_whole() { cluster.runs.to_string() } else { String::new() };
    let mut files = Files::from([
        ("hostfile", File::public(hosts.collect::<String>())),
        ("env", File::public(format!("export NNODES={nodes} PET_NNODES={nodes} WORLD_SIZE={gpus}\n"))),
        (RUN_NUMBER, File::public(run)),
        (CHECKED, File::public(if cluster.is_tested() { "yes" } else { "" })),
        (SSH_CONFIG, File::public(ssh_config(cluster.name.as_str()))),
        ("ssh_key", own_key),
        ("ssh_host_key", host_key),
        ("authorized_keys", File::public(format!("{authorized}\n"))),
        ("known_hosts", File::public(format!("cluster {known}\n"))),
    ]);
    if cluster.kind == ClusterKind::Slurm {
        super::slurm::add_files(tx, cluster, &standing.core, &mut files).await?;
    }
    Ok(files)
}

/// Gives the files to the members that are waiting for news, unless they have them.
pub(super) async fn bring_up_to_date(compute: &Compute, cluster: &Row, members: &[Member]) -> Result<Next> {
    let listens = |member: &&Member| match member.state {
        InstanceState::Provisioning => member.readiness == Some(Readiness::Checking) && cluster.is_tested(),
        state => state == InstanceState::Running,
    };
    let listeners = Vec::from_iter(members.iter().filter(listens));
    if listeners.is_empty() {
        return Ok(Next::Rest);
    }
    let files = files(&mut compute.store.read_as_system(RECONCILER).await?, cluster, members).await?;
    let mut digest = digest::Context::new(&digest::SHA256);
    digest.update(&digest_of(&listeners));
    for file in files.values() {
        digest.update(digest::digest(&digest::SHA256, file.text.expose().as_bytes()).as_ref());
    }
    let digest = digest.finish().as_ref().to_vec();
    if cluster.briefed.as_ref() == Some(&digest) {
        return Ok(Next::Rest);
    }

    let mut calls = Vec::new();
    for member in listeners {
        let orchestrator = compute.cluster(member.orchestrator.as_deref().unwrap_or_default())?;
        calls.push(orchestrator.brief(cluster.key(member), &files));
    }
    stream::iter(calls).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    sqlx::query!("update training_clusters set briefed = $2 where id = $1", cluster.id.uuid(), digest)
        .execute(tx.conn())
        .await?;
    tx.commit(Exempt::Bookkeeping, ()).await.map(|()| Next::Rest)
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use berth_lab::{ScratchDir, find_program, or_skip};

    #[test]
    fn only_members_get_the_clusters_ssh_settings() {
        let Some(ssh) = or_skip(find_program("ssh")) else { return };
        let dir = ScratchDir::new().unwrap();
        let config = dir.path().join("ssh_config");
        fs::write(&config, super::ssh_config("train")).unwrap();
        let assert_reaches = |name: &str, host: &str, port: u16| {
            let shown = Command::new(&ssh).arg("-G").arg("-F").arg(&config).arg(name).output().unwrap();
            let shown = String::from_utf8(shown.stdout).unwrap();
            for line in [format!("hostname {host}"), format!("port {port}")] {
                assert!(shown.lines().any(|shown| shown == line), "{name} lacks {line}: {shown}");
            }
        };
        assert_reaches("train-0", "train-0.instances", 2222);
        assert_reaches("train-511", "train-511.instances", 2222);
        assert_reaches("train-12.instances", "train-12.instances", 2222);
        for other in ["train-db", "train-db.instances", "train-1a", "train-1-2"] {
            assert_reaches(other, other, 22);
        }
    }
}
