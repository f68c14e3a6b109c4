//! Tokens and certificates.

use std::os::unix::fs::PermissionsExt;

use berth_agent::{Error, Identity};
use berth_agent_proto::v1::EnrolRequest;
use berth_catalog::{Catalog, CatalogSettings};
use berth_wire::{PageQuery, fleet::HoldKind};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair};
use serde_json::json;
use tokio::time::timeout;
use tonic::{Code, transport};

use crate::{
    agent::{BareStream, Machine, client, enrol},
    site::{PATIENCE, Site, ctx, fleet_on, from},
};

async fn usable_tokens(site: &Site) -> usize {
    site.fleet.enrolments(&ctx(), &PageQuery::default()).await.unwrap().items.len()
}

#[tokio::test]
async fn a_token_works_once_even_when_two_agents_race() {
    let site = Site::new().await;
    let (one, other, token) = (site.replica().await, site.replica().await, site.token("n1").await);
    assert!(token.starts_with("berth_enrol_"));

    let outcomes = tokio::join!(enrol(&one, &token), enrol(&other, &token));
    assert!(
        matches!(outcomes, (Ok(_), Err(Error::Refused(_))) | (Err(Error::Refused(_)), Ok(_))),
        "{outcomes:?}"
    );
    assert_eq!(site.events("n1", "node.enrol").await.len(), 1);
    assert_eq!(usable_tokens(&site).await, 0);
}

#[tokio::test]
async fn an_expired_token_is_refused() {
    let site = Site::new().await;
    let (replica, token) = (site.replica().await, site.token("n1").await);
    sqlx::query!("update enrolments set expires_at = now()").execute(&site.sql).await.unwrap();
    assert_eq!(usable_tokens(&site).await, 0);
    assert!(matches!(enrol(&replica, &token).await, Err(Error::Refused(_))));
}

#[tokio::test]
async fn a_token_is_withdrawn_by_deleting_it_or_by_making_another() {
    let site = Site::new().await;
    let (replica, first) = (site.replica().await, site.token("n1").await);
    let second = site.enrolment("n1", "h100").await.unwrap();
    assert!(matches!(enrol(&replica, &first).await, Err(Error::Refused(_))));

    site.fleet.delete_enrolment(&ctx(), second.id).await.unwrap();
    assert!(matches!(enrol(&replica, second.token.unwrap().expose()).await, Err(Error::Refused(_))));
}

#[tokio::test]
async fn a_new_rack_does_not_go_into_a_site_of_another_region() {
    let site = Site::new().await;
    let settings = CatalogSettings { currency: from(json!("USD")), clusters: from(json!([])) };
    let catalog = Catalog::new(site.store.clone(), settings);
    catalog.create_region(&ctx(), from(json!({ "name": "lab-2" }))).await.unwrap();
    site.fleet.create_site(&ctx(), from(json!({ "name": "lab-1", "region": "lab-2" }))).await.unwrap();
    let request = from(json!({ "node": "n1", "pool": "h100", "rack": "r1" }));
    let token = site.fleet.create_enrolment(&ctx(), request).await.unwrap().token.unwrap();
    let error = enrol(&site.replica().await, token.expose()).await.unwrap_err();
    assert!(error.to_string().contains("in another region"), "{error}");
    assert_eq!(usable_tokens(&site).await, 1);
}

#[tokio::test]
async fn a_token_is_not_sent_to_a_server_whose_authority_it_does_not_name() {
    let (site, elsewhere) = tokio::join!(Site::new(), Site::new());
    let error = enrol(&elsewhere.replica().await, &site.token("n1").await).await.unwrap_err();
    assert!(error.to_string().contains("not the installation that issued the token"), "{error}");
}

#[tokio::test]
async fn the_identity_is_one_private_file_and_a_bad_directory_does_not_cost_the_token() {
    let site = Site::new().await;
    let (replica, token, home) = (site.replica().await, site.token("n1").await, tempfile::tempdir().unwrap());
    std::fs::write(home.path().join("file"), "").unwrap();
    let refused = berth_agent::enrol(&replica.address, &token, None, &home.path().join("file/state")).await;
    assert!(matches!(refused, Err(Error::File { .. })));

    let state = home.path().join("state");
    berth_agent::enrol(&replica.address, &token, None, &state).await.unwrap();
    let modes =
        state.read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600]);
    assert_eq!(Identity::load(&state).unwrap().unwrap().node, "n1");
}

#[tokio::test]
async fn the_server_decides_what_a_certificate_says() {
    let site = Site::new().await;
    let replica = site.replica().await;
    let mut client = client(&replica, Machine::enrolled(&site, &replica, "n1").await.trust());
    let token = site.token("n2").await;
    let garbled = client
        .enrol(EnrolRequest { token: token.clone(), signing_request_der: vec![1, 2, 3], serial: None })
        .await;
    assert_eq!(garbled.unwrap_err().code(), Code::InvalidArgument);

    let mut wishes = CertificateParams::new([berth_agent_proto::SERVER_NAME.to_owned()]).unwrap();
    wishes.distinguished_name.push(DnType::CommonName, site.node("n1").await.id.to_string());
    wishes.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let signing_request_der = wishes
        .serialize_request(&KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap())
        .unwrap()
        .der()
        .to_vec();
    let granted =
        client.enrol(EnrolRequest { token, signing_request_der, serial: None }).await.unwrap().into_inner();

    let (_, pem) = x509_parser::pem::parse_x509_pem(granted.certificate_pem.as_bytes()).unwrap();
    let certificate = pem.parse_x509().unwrap();
    assert_eq!(certificate.subject().to_string(), format!("CN={}", site.node("n2").await.id));
    assert!(!certificate.is_ca() && certificate.subject_alternative_name().unwrap().is_none());
    assert!(!certificate.extended_key_usage().unwrap().unwrap().value.server_auth);
}

#[tokio::test]
async fn a_stream_needs_a_certificate_from_this_installation() {
    let (site, elsewhere) = tokio::join!(Site::new(), Site::new());
    let replica = site.replica().await;
    let machine = Machine::enrolled(&site, &replica, "n1").await;
    assert_eq!(BareStream::open(&replica, machine.trust()).await.unwrap_err().code(), Code::Unauthenticated);

    let foreign = Machine::enrolled(&elsewhere, &elsewhere.replica().await, "n1").await.identity;
    let foreign = transport::Identity::from_pem(foreign.certificate_pem, foreign.key_pem);
    let refusal = BareStream::open(&replica, machine.trust().identity(foreign)).await.unwrap_err();
    assert_ne!(refusal.code(), Code::Unauthenticated, "it should not get past the handshake");
    machine.bare_stream(&replica).await;
}

#[tokio::test]
async fn enrolling_again_keeps_the_node_and_shuts_out_its_earlier_agent() {
    let site = Site::new().await;
    let replica = site.replica().await;
    let (_, earlier_agent) = Machine::on_sale(&site, &replica, "n1").await;
    let id = site.node("n1").await.id;

    let successor = Machine::enrolled(&site, &replica, "n1").await;
    assert!(matches!(timeout(PATIENCE, earlier_agent).await.unwrap().unwrap(), Err(Error::Refused(_))));
    assert_eq!(site.holds("n1").await, [HoldKind::AwaitingAgent, HoldKind::Unvalidated]);

    let _agent = successor.run(&replica);
    assert_eq!(site.until_holds("n1", &[]).await.id, id);
}

#[tokio::test]
async fn a_node_changes_pool_only_once_its_cluster_has_let_it_go() {
    let site = Site::new().await;
    let replica = site.replica().await;
    let _running = Machine::on_sale(&site, &replica, "n1").await;
    assert_eq!(site.enrolment("n1", "l40s").await.unwrap_err().code(), "node_in_other_pool");
    assert_eq!(site.enrolment("n2", "no-such-pool").await.unwrap_err().code(), "invalid");

    site.cluster_lists(&[]).await;
    enrol(&replica, site.enrolment("n1", "l40s").await.unwrap().token.unwrap().expose()).await.unwrap();
    assert_eq!(site.node("n1").await.pool, "l40s");
}

#[tokio::test]
async fn replicas_that_start_together_share_one_authority() {
    let site = Site::new().await;
    let authority = async || {
        let fleet = fleet_on(&site.store, site.settings);
        fleet.server_identity("gateway.example").await.unwrap().authority_pem
    };
    let (first, second, third) = tokio::join!(authority(), authority(), authority());
    assert!(first == second && second == third);
    assert_eq!(site.events("agents", "authority.create").await.len(), 1);
}
