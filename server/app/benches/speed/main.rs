//! `make bench`. `cargo bench --workspace --bench speed -- PART` runs one part, and `-- scale NODES…` those sizes.
//! `docs/performance.md` explains the method.
#![allow(clippy::unwrap_used, reason = "a failed step should end the benchmark")]

mod cli;
mod closing;
mod cluster;
mod copying;
mod machine;
mod peer;
#[path = "../../tests/system/process.rs"]
#[allow(dead_code, reason = "the tests use more of it")]
mod process;
mod replica;
mod rig;
mod scale;
#[path = "../../tests/system/shop.rs"]
mod shop;
mod spread;
#[path = "../../tests/system/worker.rs"]
#[allow(dead_code, reason = "the tests use more of it")]
mod worker;

const PARTS: [&str; 7] = ["peer", "start", "scale", "copy", "close", "cluster", "cli"];

fn main() {
    let words = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    match words.split_first() {
        Some((part, rest)) if part == replica::ROLE => replica::run(rest),
        Some((part, rest)) => run(part, rest),
        None => PARTS.iter().for_each(|part| run(part, &[])),
    }
}

#[tokio::main]
async fn run(part: &str, rest: &[String]) {
    match part {
        "peer" => peer::load::run().await,
        "start" => peer::start::run().await,
        "scale" => scale::run(rest).await,
        "copy" => copying::run().await,
        "close" => closing::run().await,
        "cluster" => cluster::run().await,
        "cli" => cli::run().await,
        _ => panic!("there is no part {part}: name one of {}", PARTS.join(", ")),
    }
}
