//! Stock tools that know Berth only from its OpenAPI document: a validator, a fuzzer and a client generator.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    process::Stdio,
};

use berth_lab::{find_program, or_skip};
use tokio::process::Command;

use crate::{server::*, walk::things};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/api/outside_tools");

/// Operations after which the fuzzer's callers could do little else.
const LOCKING_OUT: &str = "^(close_org|request_closing|suspend_org|transfer_org|update_org|publish_terms|change_password|set_standing|(admin_)?create_signing_key|withdraw_image_version)$";

/// A program of the Python environment, to be run in `directory`.
fn tool(name: &str, directory: &Path) -> Option<Command> {
    let neighbour = or_skip(find_program("schemathesis"))?.canonicalize().unwrap();
    let mut command = Command::new(neighbour.with_file_name(name));
    command.current_dir(directory).env("PYTHONPATH", directory).env("PYTHONDONTWRITEBYTECODE", "1");
    command.env("NO_PROXY", "*").stdin(Stdio::null()).kill_on_drop(true);
    Some(command)
}

async fn output(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    let [printed, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{printed}\n{errors}");
    printed
}

/// A directory with the server's `openapi.json` in it.
async fn with_document(server: &Server) -> tempfile::TempDir {
    let (directory, document) = (tempfile::tempdir().unwrap(), server.stranger.get("/v1/openapi.json").await);
    fs::write(directory.path().join("openapi.json"), document.body.to_string()).unwrap();
    directory
}

#[tokio::test]
async fn every_operation_has_examples_that_fit_its_schemas() {
    let directory = with_document(&Server::without_nodes().await).await;
    let Some(mut python) = tool("python", directory.path()) else { return };
    python.arg(format!("{HERE}/check_examples.py")).arg("openapi.json");
    let faults = output(&mut python).await;
    assert!(faults.is_empty(), "add these to src/openapi/examples.toml:\n{faults}");
}

#[tokio::test]
async fn a_generated_python_client_orders_an_instance() {
    let server = Server::start().await;
    let directory = with_document(&server).await;
    let Some(mut generator) = tool("openapi-python-client", directory.path()) else { return };
    fs::write(directory.path().join("config.json"), json!({ "post_hooks": [] }).to_string()).unwrap();
    generator.args(["generate", "--path=openapi.json", "--config=config.json", "--meta=none"]);
    output(generator.arg("--output-path=berth_client")).await;

    let mut python = tool("python", directory.path()).unwrap();
    python.arg(format!("{HERE}/order_instance.py")).arg(format!("http://{}", server.address));
    let id = output(python.arg(server.owner.token())).await;
    let instance = server.owner.get(&format!("{INSTANCES}/from-python")).await.expect(200);
    assert_eq!((instance.text("id"), instance.text("state")), (id.trim(), "running"));
}

/// `FUZZ_SEED` and `FUZZ_EXAMPLES` make a different or a longer search.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn schemathesis_finds_no_fault_and_no_reply_that_departs_from_its_schema() {
    let server = Server::start().await;
    let directory = with_document(&server).await;
    let (things, person) = (things(&server).await, server.user("person@example.com").await);
    let callers = [("/v1/admin", &server.operator), ("/v1/me", &person), ("/", &server.owner)];
    let callers = callers.map(|(prefix, caller)| (prefix, caller.token()));
    let plan =
        json!({ "things": things, "callers": callers, "own_url": format!("https://{}", server.address) });
    let setting = |name, usual: &str| std::env::var(name).unwrap_or_else(|_| usual.to_owned());

    let passes: [&[&str]; 3] = [
        &["--exclude-method=DELETE", "--exclude-operation-id-regex", LOCKING_OUT],
        &["--include-method=DELETE", "--exclude-operation-id-regex", LOCKING_OUT],
        &["--include-operation-id-regex", LOCKING_OUT],
    ];
    for filter in passes {
        let Some(mut fuzzer) = tool("schemathesis", directory.path()) else { return };
        fuzzer.env("SCHEMATHESIS_HOOKS", format!("{HERE}/fuzz_hooks.py")).env("FUZZ_PLAN", plan.to_string());
        fuzzer.args(["run", "openapi.json", "--url", &format!("http://{}", server.address)]).args(filter);
        fuzzer.args(["--seed", &setting("FUZZ_SEED", "1"), "--max-examples", &setting("FUZZ_EXAMPLES", "3")]);
        fuzzer.args([
            "--checks=not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
            "--phases=examples,coverage,fuzzing",
            "--generation-database=none",
            "--generation-with-security-parameters=false",
            "--suppress-health-check=all",
            "--warnings=off",
            "--no-shrink",
        ]);
        output(&mut fuzzer).await;
    }

    // A run in which everything was refused would find nothing either.
    let statuses = fs::read_to_string(directory.path().join("statuses.tsv")).unwrap();
    let mut seen = BTreeMap::<_, BTreeSet<_>>::new();
    for (operation, status) in statuses.lines().filter_map(|line| line.split_once('\t')) {
        seen.entry(operation).or_default().insert(status);
    }
    assert_eq!(seen.len(), crate::routes::all().count());
    seen.retain(|_, statuses| !statuses.iter().any(|status| status.starts_with('2')));
    println!("{} requests; never served: {seen:#?}", statuses.lines().count());
    assert!(seen.len() * 5 < crate::routes::all().count(), "never served: {seen:#?}");
}
