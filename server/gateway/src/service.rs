//! Enrolment, and a node's stream.

use berth_agent_proto::v1::{
    AgentMessage, EnrolRequest, EnrolResponse, ServerMessage, gateway_server::Gateway,
};
use berth_fabric::Fabrics;
use berth_fleet::Fleet;
use berth_kernel::Error;
use berth_types::Secret;
use tokio::sync::mpsc;
use tokio_stream::{StreamExt, wrappers::ReceiverStream};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming, codegen::BoxStream};
use tracing::Instrument;

use crate::{conversation::Conversation, messages::status};

const UNSENT_MESSAGES: usize = 16;

pub(crate) struct Service {
    pub(crate) fleet: Fleet,
    pub(crate) fabrics: Fabrics,
    pub(crate) stop: CancellationToken,
}

#[tonic::async_trait]
impl Gateway for Service {
    type AttendStream = BoxStream<ServerMessage>;

    async fn enrol(&self, request: Request<EnrolRequest>) -> Result<Response<EnrolResponse>, Status> {
        let EnrolRequest { token, signing_request_der, serial } = request.into_inner();
        let token = Secret::new(token);
        if Fabrics::is_enrolment_token(&token) {
            let identity = self.fabrics.enrol(&token, &signing_request_der).await.map_err(status)?;
            return Ok(Response::new(EnrolResponse {
                node_name: identity.fabric,
                certificate_pem: identity.certificate_pem,
                authority_pem: identity.authority_pem,
            }));
        }
        let identity =
            self.fleet.enrol(&token, &signing_request_der, serial.as_deref()).await.map_err(status)?;
        Ok(Response::new(EnrolResponse {
            node_name: identity.name,
            certificate_pem: identity.certificate_pem,
            authority_pem: identity.authority_pem,
        }))
    }

    async fn attend(
        &self,
        request: Request<Streaming<AgentMessage>>,
    ) -> Result<Response<Self::AttendStream>, Status> {
        let stream = self.fleet.open_stream(&certificate(&request)?).await.map_err(status)?;

        let span = tracing::info_span!("agent", node = stream.node_name());
        let (outgoing, unsent) = mpsc::channel(UNSENT_MESSAGES);
        let conversation = Conversation { stream, incoming: request.into_inner(), outgoing };
        tokio::spawn(
            self.stop
                .clone()
                .run_until_cancelled_owned(conversation.run(self.fleet.settings()))
                .instrument(span),
        );
        Ok(Response::new(Box::pin(ReceiverStream::new(unsent).map(|message| *message))))
    }
}

/// The one that the caller has proved to hold, in DER.
pub(crate) fn certificate<T>(request: &Request<T>) -> Result<Vec<u8>, Status> {
    request.peer_certs().and_then(|chain| Some(chain.first()?.to_vec())).ok_or_else(|| {
        status(Error::Unauthenticated("Connect with the certificate that `berth-agent enrol` received."))
    })
}
