//! Whose word is taken for the client's address.

use berth_api::TrustedProxies;

fn client(proxies: &str, peer: &str, forwarded: &[&str]) -> String {
    let name = axum::http::HeaderName::from_static("x-forwarded-for");
    let headers = forwarded.iter().map(|value| (name.clone(), value.parse().unwrap())).collect();
    proxies.parse::<TrustedProxies>().unwrap().client(peer.parse().unwrap(), &headers).to_string()
}

#[test]
fn only_what_trusted_proxies_added_is_believed() {
    assert_eq!(client("", "10.0.0.1", &["192.0.2.7"]), "10.0.0.1");
    assert_eq!(client("10.0.0.0/8", "192.0.2.9", &["192.0.2.7"]), "192.0.2.9");
    assert_eq!(client("10.0.0.0/8", "::ffff:10.0.0.1", &["192.0.2.1, 192.0.2.7"]), "192.0.2.7");
    assert_eq!(client("10.0.0.1, 10.0.0.2", "10.0.0.1", &["192.0.2.1", "192.0.2.7, 10.0.0.2"]), "192.0.2.7");
    assert_eq!(client("10.0.0.1", "10.0.0.1", &["192.0.2.7, nonsense"]), "10.0.0.1");
}
