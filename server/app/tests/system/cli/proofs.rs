//! Checking audit exports and cleaning receipts, with no server in reach.

use std::fs;

use berth_lab::eventually;

use super::shell::Shell;

pub async fn exports_and_receipts_are_checked_offline(shell: &Shell) {
    shell
        .run("berth instance create box --offering h100-1x --wait; berth instance delete box --yes --wait")
        .await;
    let cleaned = || async { Ok((!shell.run("berth receipt list").await.is_empty()).then_some(())) };
    eventually("a receipt", cleaned).await.unwrap();
    let fetch = "berth audit export -o log.jsonl; berth audit key --columns public_key >key
        berth receipt list --json >all.json; berth receipt authority --json >authority.json
        berth receipt view $(berth receipt list --columns id --limit 1) --json >one.json
        berth trust-report export --json >trust.json; berth trust-report view";
    shell.run(fetch).await;
    let (offline, org) = (Shell::new(&shell.home), shell.run("berth org view --columns id").await);

    let verdict = offline.run("berth audit verify log.jsonl --public-key $(cat key)").await;
    assert!(verdict.starts_with("ok     events 1 to") && verdict.contains(&org), "{verdict}");
    assert_eq!(offline.run("berth-server verify-audit log.jsonl --public-key $(cat key)").await, verdict);
    // As PowerShell's `>` saves it.
    let log = format!(
        "\u{feff}{}",
        fs::read_to_string(shell.home.join("log.jsonl")).unwrap().replace('\n', "\r\n")
    );
    fs::write(shell.home.join("wide"), log.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .unwrap();
    assert_eq!(offline.run("berth audit verify wide --public-key $(cat key)").await, verdict);
    offline.fails("sed 3d log.jsonl | berth audit verify -", 1, "event 2 is missing").await;
    offline
        .fails("sed s/instance.create/instance.start/ log.jsonl | berth audit verify -", 1, "was altered")
        .await;
    let verdict = offline.run("berth trust-report verify trust.json --public-key $(cat key)").await;
    assert!(verdict.starts_with("ok     the report on") && verdict.contains(&org), "{verdict}");
    offline.fails("sed s/org_/org-/ trust.json | berth trust-report verify -", 1, "was altered").await;
    offline.fails("berth trust-report verify all.json", 2, "not a signed trust report").await;
    offline.fails("berth audit verify all.json", 2, "not an export's header").await;

    let verdicts = offline.run("berth receipt verify one.json all.json --authority authority.json").await;
    assert!(
        verdicts.lines().count() > 1 && verdicts.lines().all(|line| line.starts_with("ok ")),
        "{verdicts}"
    );
    assert!(verdicts.contains("simulated) was cleaned at"), "{verdicts}");
    for (change, fault) in [
        (r"/statement/s/GPU-/GPU-0/", "its statement was altered"),
        (r#"/^  "device"/s/GPU-/GPU-0/"#, "its fields differ"),
        (r#"s/"simulated": true/"simulated": false/"#, "its fields differ"),
    ] {
        offline
            .fails(
                &format!("sed '{change}' one.json | berth receipt verify - --authority authority.json"),
                1,
                fault,
            )
            .await;
    }
    fs::write(shell.home.join("other.pem"), another_authority()).unwrap();
    offline
        .fails("berth receipt verify one.json --authority other.pem", 1, "not issued by this authority")
        .await;
    offline
        .fails("berth receipt verify one.json --authority one.json", 2, "no authority's certificate")
        .await;
    offline.fails("echo [] | berth receipt verify - --authority authority.json", 2, "holds no receipt").await;
}

fn another_authority() -> String {
    let mut params = rcgen::CertificateParams::default();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem()
}
