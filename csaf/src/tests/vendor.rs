//! Bulletins in NVIDIA's own shape.

use super::*;

/// For each flaw its rows: platform, product, affected versions and fixed version.
fn table(flaws: &[&[[&str; 4]]]) -> Bulletin {
    let id = |row: &[&str; 4], column: usize| format!("{} {} {}", row[0], row[1], row[column]);
    let mut rows = flaws.concat();
    rows.dedup();
    let platforms = rows.iter().map(|row| {
        let leaf = |column: usize| json!({
            "category": "product_version", "name": row[1], "product": { "name": row[column], "product_id": id(row, column) },
        });
        json!({ "category": "architecture", "name": row[0], "branches": [leaf(2), leaf(3)] })
    });
    let flaws = flaws.iter().map(|rows| {
        let ids = |column| Vec::from_iter(rows.iter().map(|row| id(row, column)));
        json!({ "product_status": { "known_affected": ids(2), "fixed": ids(3) } })
    });
    let tree = json!({ "branches": [{ "category": "vendor", "name": "NVIDIA", "branches": Vec::from_iter(platforms) }] });
    bulletin(&document(tree, flaws.collect()))
}

const R580: [&str; 4] = ["Linux(R580)", "Tesla", "All driver versions prior to 580.20.01", "580.20.01"];
const R535: [&str; 4] = ["Linux(R535)", "Tesla", "All driver versions prior to 535.90.01", "535.90.01"];

#[test]
fn a_driver_is_judged_within_its_branch_and_an_unlisted_branch_is_unknown() {
    let bulletin = table(&[&[R580, R535]]);
    for (version, verdict, reason) in [
        ("580.9.08", Affected, "prior to 580.20.01"),
        ("580.20.01", NotAffected, "has the fix"),
        ("535.100.01", NotAffected, "came with 535.90.01"),
        ("570.1.01", Unknown, "R570"),
        ("595.1.01", Unknown, "R595"),
        ("", Unknown, "not known"),
        ("580.20.01-beta", Unknown, "compared"),
    ] {
        expect(&bulletin, &node(&[(Driver, version)]), verdict, reason);
    }
    let old = node(&[(Driver, "535.1.01")]);
    assert_eq!(judge(&bulletin.flaws, &old).findings[0].fixed.unwrap().as_str(), "535.90.01");
}

#[test]
fn a_branchs_fix_covers_the_flaws_that_are_listed_only_for_other_branches() {
    let bulletin = table(&[&[R580], &[R535]]);
    expect(&bulletin, &node(&[(Driver, "580.20.01")]), NotAffected, "has the fix");
    let old = node(&[(Driver, "580.9.08")]);
    let verdicts: Vec<_> = judge(&bulletin.flaws, &old).by_flaw().map(Finding::verdict).collect();
    assert_eq!(verdicts, [Affected, Unknown]);
}

#[test]
fn only_the_rows_for_the_nodes_system_and_gpus_count() {
    let geforce = ["Linux(R580)", "GeForce", "All driver versions prior to 580.20.02", "580.20.02"];
    let windows = ["Windows(R580)", "Tesla", "All driver versions prior to 582.53", "582.53"];
    let guest =
        ["Linux(R580 vGPU 19)", "Guest driver", "580.30.01(All versions prior to vGPU 19.4)", "580.40.01"];
    let (bulletin, patched) = (table(&[&[R580, geforce, windows, guest]]), node(&[(Driver, "580.20.01")]));
    expect(&bulletin, &patched, NotAffected, "has the fix");
    let gpus = Gpus::of_nvidia_model("NVIDIA GeForce RTX 4090");
    expect(&bulletin, &Software { gpus, ..patched.clone() }, Affected, "580.20.02");
    expect(
        &bulletin,
        &Software { gpus: Gpus::Amd, ..node(&[(Driver, "6.12.12")]) },
        NotAffected,
        "another vendor",
    );
    expect(&table(&[&[windows, guest]]), &patched, NotAffected, "do not run");
    expect(&table(&[&[geforce]]), &patched, Unknown, "for these GPUs");
}

#[test]
fn what_is_unreadable_contradictory_or_left_out_is_never_safe() {
    for (affected, fixed, version, reason) in [
        ("The releases of last spring", "1.17.8", "1.18.0", "cannot be read"),
        ("up to and including 1.17.7", "the next release", "1.18.0", "cannot be read"),
        ("prior to 1.17.8", "1.17.8 (only without CDI)", "1.17.8", "cannot be read"),
        ("prior to 1.17.5 (1.18.0 only with CDI)", "1.17.5", "1.18.0", "cannot be read"),
        ("0.0 to 1.17.8", "1.17.8", "1.17.8", "also as safe"),
        ("All versions", "1.17.8", "1.18.0", "also as safe"),
        ("up to and including 1.17.5", "1.17.8", "1.17.6", "neither"),
        ("prior to 1.16.8", "1.17.8", "1.17.6", "neither"),
        ("1.17.7", "1.17.8", "1.17.6", "neither"),
    ] {
        let bulletin = table(&[&[["Linux", "NVIDIA Container Toolkit", affected, fixed]]]);
        expect(&bulletin, &node(&[(ContainerToolkit, version)]), Unknown, reason);
    }
    let slip = table(&[&[["Linux(R580)", "Tesla", "All driver versions prior to 508.20.01", "508.20.01"]]]);
    expect(&slip, &node(&[(Driver, "580.9.08")]), Unknown, "cannot be read");
    let firmware = table(&[&[R580, ["All", "ConnectX-7", "prior to 28.1", "28.1"]]]);
    expect(&firmware, &node(&[(Driver, "580.20.01")]), Unknown, "ConnectX-7");
    expect(&firmware, &node(&[(Driver, "580.9.08")]), Affected, "580.20.01");
}

#[test]
fn a_part_that_is_not_installed_is_safe_and_one_that_is_not_known_is_not() {
    let bulletin = table(&[&[["Linux", "NVIDIA GPU Operator", "up to and including 25.3.1", "25.3.2"]]]);
    expect(&bulletin, &node(&[]), NotAffected, "not installed");
    expect(&bulletin, &node(&[(GpuOperator, "")]), Unknown, "not known");
    expect(&bulletin, &node(&[(GpuOperator, "v25.3.1")]), Affected, "25.3.1");
}
