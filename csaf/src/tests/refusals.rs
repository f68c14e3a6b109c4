//! Files that are not taken, and ways of saving one that change nothing.

use super::*;

#[test]
fn a_file_that_is_no_bulletin_is_refused_with_the_cause() {
    let whole = document(json!({}), json!([{}]));
    let changed = |pointer: &str, value: Value| {
        let mut changed = whole.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        changed.to_string().into_bytes()
    };
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!([inner]));
    for (file, cause) in [
        (b" \r\n".to_vec(), "empty"),
        (b"<cvrfdoc/>".to_vec(), "not JSON"),
        (whole.to_string().as_bytes()[..50].to_vec(), "line 1 column 50"),
        (b"\x1f\x8b\x08".to_vec(), "not text"),
        (b"[]".to_vec(), "no `document.csaf_version`"),
        (br#"{"dataType": "CVE_RECORD"}"#.to_vec(), "CVE record"),
        (changed("/document/csaf_version", json!("2.1")), "is \"2.1\""),
        (changed("/document/tracking", json!({ "version": "1" })), "document.tracking: missing field `id`"),
        (changed("/document/tracking/id", json!(" ")), "tracking.id` is empty"),
        (changed("/document/tracking/version", json!("final")), "neither an integer"),
        (
            changed("/vulnerabilities/0", json!({ "product_status": { "known_afected": ["a"] } })),
            "known_afected",
        ),
        (changed("/vulnerabilities", json!(vec![json!({}); 1001])), "over 1000 vulnerabilities"),
        (changed("/vulnerabilities/0", json!({ "notes": nested(70) })), "nested too deeply"),
        (vec![b'['; 100_000], "nested too deeply"),
        (vec![b' '; MAX_BYTES + 1], "at most 4 MiB"),
    ] {
        let refusal = read(&file).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
}

#[test]
fn a_bulletin_is_the_same_however_it_was_saved() {
    let mut whole = document(json!({}), json!([{ "cve": "CVE-2027-0001" }]));
    whole["document"]["title"] = json!("Ä\0 title\r\non two lines");
    let (plain, windows) = (bulletin(&whole), format!("\u{feff}{whole:#}\n").replace('\n', "\r\n"));
    assert!(plain.title.starts_with('Ä') && !plain.title.contains(char::is_control));
    assert_eq!(read(windows.as_bytes()).unwrap(), plain);
    assert_eq!(read(&Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes))).unwrap(), plain);
}
