//! Bulletins as the standard has them.

use super::*;

/// Each version's id is its name.
fn versions(product: &str, versions: &[&str]) -> Value {
    let leaves = versions.iter().map(|version| {
        let category = if version.starts_with("vers:") { "product_version_range" } else { "product_version" };
        json!({ "category": category, "name": version, "product": { "name": format!("{product} {version}"), "product_id": version } })
    });
    let product = json!({ "category": "product_name", "name": product, "branches": Vec::from_iter(leaves) });
    json!({ "branches": [{ "category": "vendor", "name": "NVIDIA", "branches": [product] }] })
}

fn with_status(tree: &Value, status: Value) -> Bulletin {
    bulletin(&document(tree.clone(), json!([{ "cve": "CVE-2027-0001", "product_status": status }])))
}

#[track_caller]
fn expect_each(bulletin: &Bulletin, part: Component, cases: &[(&str, AdvisoryVerdict)]) {
    for (version, verdict) in cases {
        expect(bulletin, &node(&[(part, version)]), *verdict, "");
    }
}

#[test]
fn a_vers_range_has_both_its_ends() {
    let range = "vers:generic/>=1.15.0|<1.16.2|>=1.17.0|<1.17.8";
    let tree = versions("Container Toolkit", &[range, "1.16.2", "1.17.8"]);
    let bulletin = with_status(&tree, json!({ "known_affected": [range], "fixed": ["1.16.2", "1.17.8"] }));
    let cases = [
        ("1.14.9", NotAffected),
        ("1.15.0", Affected),
        ("1.16.3", NotAffected),
        ("1.17.7", Affected),
        ("1.18.0", NotAffected),
    ];
    expect_each(&bulletin, ContainerToolkit, &cases);
}

#[test]
fn a_drivers_range_without_a_branch_reaches_down_and_clears_only_its_own_branch() {
    let ranges = ["vers:generic/<580.20.01", "vers:generic/<570.50.01"];
    let bulletin = with_status(&versions("GPU Display Driver", &ranges), json!({ "known_affected": ranges }));
    let cases =
        [("535.1.01", Affected), ("570.50.01", NotAffected), ("580.9.08", Affected), ("595.1.01", Unknown)];
    expect_each(&bulletin, Driver, &cases);
}

#[test]
fn a_branchs_fix_does_not_hide_a_range_that_reaches_over_the_branch() {
    let names = ["vers:generic/<580.20.01", "570.50.01"];
    let status = json!({ "known_affected": [names[0]], "fixed": [names[1]] });
    expect_each(
        &with_status(&versions("GPU Display Driver", &names), status),
        Driver,
        &[("570.1.01", Affected)],
    );
}

#[test]
fn first_and_last_affected_versions_make_a_range() {
    let tree = versions("DCGM", &["4.1.0", "4.3.0", "4.4.0", "4.5.0"]);
    let status = json!({ "first_affected": ["4.1.0"], "last_affected": ["4.3.0"], "first_fixed": ["4.4.0"], "under_investigation": ["4.5.0"] });
    let cases = [
        ("4.0.0", NotAffected),
        ("4.2.0", Affected),
        ("4.3.1", Unknown),
        ("4.4.1", NotAffected),
        ("4.5.0", Unknown),
    ];
    expect_each(&with_status(&tree, status), Dcgm, &cases);
    expect_each(&with_status(&tree, json!({ "last_affected": ["4.3.0"] })), Dcgm, &[("3.0.0", Affected)]);
    expect_each(&with_status(&tree, json!({ "first_affected": ["4.3.0"] })), Dcgm, &[("9.0.0", Affected)]);
}

#[test]
fn relationships_groups_and_flags_are_followed() {
    let on = |system: &str| {
        json!({
            "category": "installed_on", "product_reference": "old", "relates_to_product_reference": system,
            "full_product_name": { "name": "It, on a system", "product_id": format!("on {system}") },
        })
    };
    let tree = json!({
        "full_product_names": [
            { "name": "NVIDIA GPU Operator prior to 25.3.2", "product_id": "old" },
            { "name": "NVIDIA GPU Operator 25.3.2", "product_id": "new" },
            { "name": "Ubuntu 24.04", "product_id": "ubuntu" },
            { "name": "Microsoft Windows Server", "product_id": "windows" },
        ],
        "relationships": [on("ubuntu"), on("windows"), on("on itself")],
        "product_groups": [{ "group_id": "safe", "product_ids": ["new"] }],
    });
    let old = node(&[(GpuOperator, "25.3.1")]);
    expect(
        &with_status(&tree, json!({ "known_affected": ["on ubuntu"] })),
        &old,
        Affected,
        "prior to 25.3.2",
    );
    expect(&with_status(&tree, json!({ "known_affected": ["on windows"] })), &old, NotAffected, "do not run");
    expect(
        &with_status(&tree, json!({ "known_affected": ["on on itself"] })),
        &old,
        Unknown,
        "never defines",
    );
    let flagged = bulletin(&document(
        tree,
        json!([{ "flags": [{ "label": "vulnerable_code_not_present", "group_ids": ["safe"] }] }]),
    ));
    expect_each(&flagged, GpuOperator, &[("25.3.2", NotAffected), ("25.3.1", Unknown)]);
}

#[test]
fn a_bulletin_that_names_no_products_is_unknown() {
    expect(&bulletin(&document(json!({}), json!([]))), &node(&[]), Unknown, "no vulnerabilities");
    expect(&with_status(&json!({}), json!({})), &node(&[]), Unknown, "which products");
}

#[test]
fn revisions_are_ordered_by_number_and_then_by_date() {
    let at =
        |revision: &str| Bulletin { revision: revision.into(), ..bulletin(&document(json!({}), json!([]))) };
    let date = at("1").released_at;
    assert!(at("9").is_older_than("10", None) && at("1.2.0").is_older_than("1.10.0", date));
    assert!(at("2.0.0-rc.1").is_older_than("2.0.0", date) && !at("2.0.0").is_older_than("2", date));
    assert!(at("2").is_older_than("2", date.map(|date| date + time::Duration::DAY)));
}
