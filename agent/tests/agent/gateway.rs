//! A gateway that hands each stream to the test.

use std::{convert::Infallible, sync::Arc};

use berth_agent::{Hardware, Identity};
use berth_agent_proto::{
    SERVER_NAME,
    receipt::Statement,
    v1::{self, agent_message::Kind, answer::Outcome, gateway_server, server_message, *},
};
use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertificateSigningRequestParams, CertifiedIssuer, IsCa, KeyPair,
};
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::{net::TcpListener, sync::mpsc, task::JoinHandle, time::timeout};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{
    Request, Response, Status, Streaming,
    transport::{self, Certificate, Server, ServerTlsConfig, server::TcpIncoming},
};

use crate::PATIENCE;

pub struct Gateway {
    pub address: String,
    pub token: String,
    pub state: TempDir,
    service: Arc<Service>,
    streams: mpsc::UnboundedReceiver<Stream>,
}

struct Service {
    authority: CertifiedIssuer<'static, KeyPair>,
    serial: Mutex<Option<String>>,
    streams: mpsc::UnboundedSender<Stream>,
}

pub struct Stream {
    pub certificate: Vec<u8>,
    incoming: Streaming<AgentMessage>,
    outgoing: mpsc::UnboundedSender<Result<ServerMessage, Status>>,
    /// What `next` has passed over, without heartbeats and readings.
    pub seen: Vec<Kind>,
}

pub struct Agent(pub JoinHandle<berth_agent::Result<Infallible>>);

impl Agent {
    pub async fn stop(self) {
        self.0.abort();
        assert!(self.0.await.unwrap_err().is_cancelled());
    }
}

#[tonic::async_trait]
impl gateway_server::Gateway for Service {
    type AttendStream = UnboundedReceiverStream<Result<ServerMessage, Status>>;

    async fn enrol(&self, request: Request<EnrolRequest>) -> Result<Response<EnrolResponse>, Status> {
        let request = request.into_inner();
        *self.serial.lock() = request.serial;
        let signing = CertificateSigningRequestParams::from_der(&request.signing_request_der.into()).unwrap();
        Ok(Response::new(EnrolResponse {
            node_name: "n1".to_owned(),
            certificate_pem: signing.signed_by(&self.authority).unwrap().pem(),
            authority_pem: self.authority.pem(),
        }))
    }

    async fn attend(
        &self,
        request: Request<Streaming<AgentMessage>>,
    ) -> Result<Response<Self::AttendStream>, Status> {
        let certificate = request.peer_certs().unwrap()[0].to_vec();
        let (outgoing, unsent) = mpsc::unbounded_channel();
        let stream = Stream { certificate, incoming: request.into_inner(), outgoing, seen: Vec::new() };
        self.streams.send(stream).ok();
        Ok(Response::new(unsent.into()))
    }
}

impl Gateway {
    pub async fn start() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "authority");
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let own =
            CertificateParams::new([SERVER_NAME.to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
        let tls = ServerTlsConfig::new()
            .identity(transport::Identity::from_pem(own.pem() + &authority.pem(), key.serialize_pem()))
            .client_ca_root(Certificate::from_pem(authority.pem()))
            .client_auth_optional(true);
        let token = format!("berth_enrol_00.{}", hex::encode(Sha256::digest(authority.der())));
        let (sender, streams) = mpsc::unbounded_channel();
        let service = Arc::new(Service { authority, serial: Mutex::default(), streams: sender });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let server = Server::builder().tls_config(tls).unwrap().serve_with_incoming(
            gateway_server::GatewayServer::from_arc(service.clone()),
            TcpIncoming::from(listener).with_nodelay(Some(true)),
        );
        tokio::spawn(server);
        Self { address, token, state: TempDir::new().unwrap(), service, streams }
    }

    pub async fn enrolled() -> Self {
        let gateway = Self::start().await;
        gateway.enrol().await;
        gateway
    }

    pub async fn enrol(&self) -> Identity {
        berth_agent::enrol(&self.address, &self.token, None, self.state.path()).await.unwrap()
    }

    pub fn enrolled_serial(&self) -> Option<String> {
        self.service.serial.lock().clone()
    }

    pub fn identity(&self) -> Identity {
        Identity::require(self.state.path()).unwrap()
    }

    pub fn certificate(&self, key_pem: &str, last_year: i32) -> rcgen::Certificate {
        let mut params = CertificateParams::default();
        params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        params.signed_by(&KeyPair::from_pem(key_pem).unwrap(), &self.service.authority).unwrap()
    }

    pub fn spawn(&self, hardware: impl Hardware + Send + 'static) -> Agent {
        let (address, state) = (self.address.clone(), self.state.path().to_owned());
        Agent(tokio::spawn(async move { berth_agent::run(&address, &state, &hardware).await }))
    }

    pub async fn accept(&mut self, reading_period_ms: u64) -> Stream {
        let stream = timeout(PATIENCE, self.streams.recv()).await.unwrap().unwrap();
        stream.send(server_message::Kind::Welcome(Welcome { heartbeat_period_ms: 50, reading_period_ms }));
        stream
    }

    pub async fn serve(&mut self, hardware: impl Hardware + Send + 'static) -> (Agent, Stream) {
        (self.spawn(hardware), self.accept(0).await)
    }
}

impl Stream {
    pub fn send(&self, message: server_message::Kind) {
        self.outgoing.send(Ok(message.into())).unwrap();
    }

    pub fn refuse(&self) {
        self.outgoing.send(Err(Status::unauthenticated("revoked"))).unwrap();
    }

    pub async fn next<T>(&mut self, pick: impl Fn(Kind) -> Option<T>) -> T {
        let found = async {
            loop {
                let kind = self.incoming.message().await.unwrap().unwrap().kind.unwrap();
                match (pick(kind.clone()), kind) {
                    (Some(found), _) => return found,
                    (None, Kind::Heartbeat(_) | Kind::Readings(_)) => {}
                    (None, kind) => self.seen.push(kind),
                }
            }
        };
        timeout(PATIENCE, found).await.unwrap()
    }

    pub async fn inventory(&mut self) -> Inventory {
        self.next(|kind| if let Kind::Inventory(inventory) = kind { Some(inventory) } else { None }).await
    }

    /// Of those that `next` has passed over.
    pub fn latest_inventory(&self) -> &Inventory {
        let mut latest_first = self.seen.iter().rev();
        latest_first.find_map(|kind| if let Kind::Inventory(one) = kind { Some(one) } else { None }).unwrap()
    }

    pub async fn fault(&mut self, wanted: impl Fn(&Fault) -> bool) -> Fault {
        self.next(|kind| if let Kind::Fault(fault) = kind { Some(fault).filter(&wanted) } else { None }).await
    }

    pub fn order(&self, id: &str, kind: command::Kind) {
        self.send(server_message::Kind::Command(Command {
            id: id.to_owned(),
            attempt: 1,
            kind: Some(kind),
            traceparent: None,
        }));
    }

    pub async fn answer(&mut self) -> Answer {
        self.next(|kind| if let Kind::Answer(answer) = kind { Some(answer) } else { None }).await
    }

    /// Under an id of its own.
    pub async fn run(&mut self, kind: command::Kind) -> Answer {
        self.order(&rand::random::<u64>().to_string(), kind);
        self.answer().await
    }

    /// Each is checked against the certificate that opened the stream.
    pub fn statements(&self, answer: &Answer) -> Vec<Statement> {
        let (_, certificate) = x509_parser::parse_x509_certificate(&self.certificate).unwrap();
        let key = UnparsedPublicKey::new(
            &ECDSA_P256_SHA256_ASN1,
            &certificate.public_key().subject_public_key.data,
        );
        let statement = |receipt: &Receipt| {
            key.verify(receipt.statement.as_bytes(), &receipt.signature).unwrap();
            serde_json::from_str(&receipt.statement).unwrap()
        };
        answer.receipts.iter().map(statement).collect()
    }
}

/// Empty for a success.
pub fn failure(answer: &Answer) -> &str {
    match answer.outcome.as_ref().unwrap() {
        Outcome::Success(_) => "",
        Outcome::Failure(failure) => &failure.text,
    }
}

pub const RESET: command::Kind = command::Kind::Reset(Reset {});
pub const VALIDATE: command::Kind = command::Kind::Validate(Validate {});
pub const REBOOT: command::Kind = command::Kind::Reboot(Reboot {});

pub fn wipe(devices: &[&str]) -> command::Kind {
    command::Kind::Wipe(Wipe { devices: devices.iter().map(|&device| device.to_owned()).collect() })
}

pub fn partition(slices: &[(&str, i32)]) -> command::Kind {
    let slices = slices.iter().map(|&(profile, start)| Placement { profile: profile.to_owned(), start });
    command::Kind::Partition(v1::Partition { slices: slices.collect() })
}
