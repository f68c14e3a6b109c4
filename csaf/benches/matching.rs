//! How long 100 bulletins take to read and to match against 12,500 nodes. See `docs/performance.md`.

use std::{collections::HashMap, error::Error, hint::black_box, time::Instant};

use berth_csaf::{Gpus, Software, judge, read};
use berth_types::Component;
use serde_json::{Value, json};

const BULLETINS: usize = 100;
const NODES: usize = 12_500;
const FLAWS: usize = 15;
const RUNS: usize = 5;
const BRANCHES: [usize; 4] = [535, 570, 580, 595];

/// In NVIDIA's shape. Three in four are about the driver, in three branches, three lines of GPUs and two systems.
fn bulletin(number: usize) -> Vec<u8> {
    let mut rows = Vec::new();
    if number % 4 == 3 {
        for (product, series) in
            [("Container Toolkit", "1.17"), ("GPU Operator", "25.3"), ("Kubernetes Device Plugin", "0.17")]
        {
            let (last, fixed) = (format!("{series}.{}", number % 5), format!("{series}.{}", number % 5 + 1));
            rows.push((
                "Linux".to_owned(),
                product,
                format!("All versions up to and including {last}"),
                fixed,
            ));
        }
    } else {
        for branch in BRANCHES.iter().filter(|&&branch| branch != BRANCHES[number % 4]) {
            for system in ["Linux", "Windows"] {
                for line in ["Tesla", "GeForce", "NVIDIA RTX, Quadro, NVS"] {
                    let fixed = format!("{branch}.{}.01", 100 + number);
                    rows.push((
                        format!("{system}(R{branch})"),
                        line,
                        format!("All driver versions prior to {fixed}"),
                        fixed,
                    ));
                }
            }
        }
    }
    let ids = |status: &str| Vec::from_iter((0..rows.len()).map(|row| format!("{status}{row}")));
    let platforms = rows.iter().enumerate().map(|(row, (platform, product, affected, fixed))| {
        let leaf = |status: &str, name: &str| json!({
            "category": "product_version", "name": product, "product": { "name": name, "product_id": format!("{status}{row}") },
        });
        json!({ "category": "architecture", "name": platform, "branches": [leaf("a", affected), leaf("f", fixed)] })
    });
    let flaw = |flaw| {
        json!({
            "cve": format!("CVE-2027-{number}{flaw:02}"), "notes": [{ "text": "Made up. ".repeat(1000) }],
            "product_status": { "known_affected": ids("a"), "fixed": ids("f") }, "scores": [{ "cvss_v3": { "baseScore": 7.8 } }],
        })
    };
    let document = json!({
        "document": {
            "csaf_version": "2.0", "title": "Made up", "publisher": { "name": "Benchmark", "namespace": "https://vendor.example" },
            "tracking": { "id": number.to_string(), "version": "1" },
        },
        "product_tree": { "branches": [{ "category": "vendor", "name": "NVIDIA", "branches": Value::from_iter(platforms) }] },
        "vulnerabilities": Value::from_iter((0..FLAWS).map(flaw)),
    });
    format!("{document:#}").into_bytes()
}

/// The fleet's `number`th stack. No two are alike.
fn software(number: usize) -> Software {
    let parts = [
        (
            Component::Driver,
            format!("{}.{}.{:02}", BRANCHES[number % 4], 100 + number / 4 % 125, 1 + number / 500),
        ),
        (Component::ContainerToolkit, format!("1.17.{}", number % 7)),
        (Component::GpuOperator, format!("25.3.{}", number % 6)),
        (Component::DevicePlugin, format!("0.17.{}", number % 5)),
    ];
    Software {
        gpus: Gpus::DataCenter,
        parts: parts.into_iter().map(|(part, text)| (part, Some(text))).collect(),
    }
}

/// As the server does it: nodes with the same stack are judged once. Answers how many pairs have each verdict.
fn run(files: &[Vec<u8>], nodes: &[Software]) -> Result<[usize; 3], Box<dyn Error>> {
    let mut stacks = HashMap::<_, usize>::new();
    for node in nodes {
        *stacks.entry(node).or_default() += 1;
    }
    let mut counts = [0; 3];
    for file in files {
        let bulletin = read(file)?;
        for (software, nodes) in &stacks {
            let assessment = judge(&bulletin.flaws, software);
            black_box(assessment.by_flaw().max_by_key(|finding| finding.verdict()).map(ToString::to_string));
            counts[assessment.verdict() as usize] += nodes;
        }
    }
    Ok(counts)
}

fn main() -> Result<(), Box<dyn Error>> {
    let files: Vec<_> = (0..BULLETINS).map(bulletin).collect();
    println!("{BULLETINS} bulletins of {} KB in all, {NODES} nodes", files.concat().len() / 1000);
    for distinct in [50, 500] {
        let nodes: Vec<_> = (0..NODES).map(|node| software(node % distinct)).collect();
        let (mut seconds, mut counts) = (Vec::new(), [0; 3]);
        for _ in 0..RUNS {
            let started = Instant::now();
            counts = run(&files, &nodes)?;
            seconds.push(started.elapsed().as_secs_f64());
        }
        seconds.sort_by(f64::total_cmp);
        let ([safe, unknown, affected], median) = (counts, seconds[RUNS / 2]);
        println!(
            "{distinct} stacks: {median:.2} s ({:.2} to {:.2}); {affected} affected, {safe} not affected, {unknown} unknown",
            seconds[0],
            seconds[RUNS - 1]
        );
    }
    Ok(())
}
