//! `ssh`, `logs -f` and `run` on real containers.

use berth_lab::Client;
use nix::sys::signal::Signal;

use super::shell::{Shell, ended, line_with, send};
use crate::{
    process::Dev,
    worker::{PROJECT, Worker, until},
};

/// The owner's instance `vm` is running.
pub async fn on_the_real_node(dev: &Dev, owner: &Worker) {
    let config = owner.home.join("100% my config");
    let shell =
        Shell::new(&owner.home).signed_in(dev, &owner.api).with("BERTH_CONFIG_DIR", config.to_str().unwrap());
    ssh_needs_no_setup(&shell).await;
    following_prints_each_line_once(&shell).await;
    a_short_command_loses_nothing(&shell).await;
    only_vm_remains(&owner.api).await;
    an_interrupted_one_is_deleted(&shell).await;
    only_vm_remains(&owner.api).await;
}

/// The node may have room for only one more, so this waits for that too.
async fn only_vm_remains(api: &Client) {
    until(api, &format!("{PROJECT}/instances"), |instances| instances.each("name") == ["vm"]).await;
    until(api, "/v1/offerings/real-1x", |offering| offering["available"] != 0).await;
}

async fn ssh_needs_no_setup(shell: &Shell) {
    let options = "-o IdentityAgent=none -o BatchMode=yes";
    shell
        .fails(&format!("echo in | berth ssh vm -i key {options} -- 'cat; hostname; exit 7'"), 7, "in\nvm")
        .await;
    let configured =
        format!("berth ssh-config -i key >berth.conf; ssh -F berth.conf {options} vm.default.acme hostname");
    assert_eq!(shell.run(&configured).await, "vm");
}

async fn following_prints_each_line_once(shell: &Shell) {
    assert!(shell.run("berth logs vm").await.contains("Started, with the simulated GPU"));
    let mut logs = shell.start("exec berth logs -f vm");
    line_with(&mut logs.stdout, "Started").await;
    for words in ["again", "again", "last"] {
        shell.run(&format!("ssh -F config gateway 'echo {words} >/proc/1/fd/1'")).await;
        assert_eq!(line_with(&mut logs.stdout, "").await, words);
    }
}

async fn a_short_command_loses_nothing(shell: &Shell) {
    // Debian 12's containerd drops what it has not read when a container ends. The last word has no line's end, so it
    // still reaches the log only then.
    let line =
        "berth run --offering real-1x --env WORD=end -- sh -c 'seq 3000; printf $WORD; sleep 3; exit 3'";
    let (printed, _) = ended(shell.start(line), 3, line).await;
    assert_eq!(printed, (1..=3000).map(|n| format!("{n}\n")).collect::<String>() + "end");
}

async fn an_interrupted_one_is_deleted(shell: &Shell) {
    let mut run = shell
        .start("exec berth run --offering real-1x -- sh -c 'trap exit TERM; echo begun; sleep 900 & wait'");
    line_with(&mut run.stdout, "begun").await;
    send(&run, Signal::SIGINT);
    ended(run, 130, "an interrupted run").await;
}
