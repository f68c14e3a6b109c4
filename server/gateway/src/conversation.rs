//! One open stream. Its messages are handled in order, so an agent occupies at most one database
//! connection. Any failure ends it: both sides send again whatever was not answered.

use std::{pin::pin, time::Duration};

use berth_agent_proto::v1::{
    self, AgentMessage, FaultRecorded, ServerMessage, Welcome, agent_message, server_message,
};
use berth_fleet::{AgentStream, FleetSettings};
use berth_kernel::Error;
use tokio::{sync::mpsc, time::sleep};
use tonic::{Code, Status, Streaming};

use crate::messages::{self, status};

pub(crate) struct Conversation {
    pub(crate) stream: AgentStream,
    pub(crate) incoming: Streaming<AgentMessage>,
    /// Boxed, since a channel keeps room for dozens of items even while it is empty.
    pub(crate) outgoing: mpsc::Sender<Box<Result<ServerMessage, Status>>>,
}

impl Conversation {
    pub(crate) async fn run(mut self, settings: FleetSettings) {
        let Err(end) = self.converse(settings).await else { return };
        if matches!(end.code(), Code::InvalidArgument | Code::OutOfRange | Code::ResourceExhausted) {
            tracing::warn!(reason = end.message(), "refused an agent's report");
        } else {
            tracing::debug!(reason = end.message(), "an agent's stream ended");
        }
        // An agent that is gone, or not reading, does without the reason.
        self.outgoing.try_send(Box::new(Err(end))).ok();
    }

    /// Its steps are boxed, or every waiting stream would keep room for the largest.
    async fn converse(&mut self, settings: FleetSettings) -> Result<(), Status> {
        let millis = |period: Duration| period.as_millis().try_into().unwrap_or(u64::MAX);
        let (heartbeat_period_ms, reading_period_ms) =
            (millis(settings.heartbeat_period()), millis(settings.reading_period));
        self.send(server_message::Kind::Welcome(Welcome { heartbeat_period_ms, reading_period_ms })).await?;
        let mut renewal = pin!(sleep(self.stream.renewal_due_in()));
        loop {
            tokio::select! {
                () = &mut renewal => {
                    let certified = Box::pin(self.stream.renew_certificate()).await.map_err(status)?;
                    self.send(server_message::Kind::Renewal(messages::renewal(certified))).await?;
                    renewal.set(sleep(self.stream.renewal_due_in()));
                }
                command = self.stream.next_command() => {
                    self.send(server_message::Kind::Command(messages::command(command.map_err(status)?))).await?;
                }
                message = self.incoming.message() => match message? {
                    Some(message) => Box::pin(self.receive(message)).await?,
                    None => return Ok(()),
                },
            }
        }
    }

    async fn receive(&mut self, message: AgentMessage) -> Result<(), Status> {
        self.stream.heartbeat();
        match message.kind {
            Some(agent_message::Kind::Inventory(inventory)) => {
                let inventory = messages::inventory(inventory).map_err(status)?;
                self.stream.report_inventory(inventory).await.map_err(status)
            }
            Some(agent_message::Kind::Fault(fault)) => self.receive_fault(fault).await,
            Some(agent_message::Kind::Answer(answer)) => {
                self.stream.answer(messages::answer(answer).map_err(status)?).await.map_err(status)
            }
            Some(agent_message::Kind::Holders(holders)) => {
                self.stream.report_holders(&messages::holders(holders)).await.map_err(status)
            }
            Some(agent_message::Kind::Readings(readings)) => {
                match self.stream.report_readings(messages::readings(readings)) {
                    Err(Error::TooFast { .. }) => Ok(()),
                    other => other.map_err(status),
                }
            }
            Some(agent_message::Kind::Heartbeat(_)) | None => Ok(()),
        }
    }

    /// A fault that comes too fast, or is of a kind for a newer server, stays with the agent.
    async fn receive_fault(&mut self, fault: v1::Fault) -> Result<(), Status> {
        let Some(fault) = messages::fault(fault) else { return Ok(()) };
        match self.stream.report_fault(&fault).await {
            Ok(()) => self.send(server_message::Kind::FaultRecorded(FaultRecorded { id: fault.id })).await,
            Err(Error::TooFast { .. }) => Ok(()),
            Err(error) => Err(status(error)),
        }
    }

    async fn send(&mut self, message: server_message::Kind) -> Result<(), Status> {
        self.outgoing
            .send(Box::new(Ok(message.into())))
            .await
            .map_err(|_| Status::cancelled("The agent has gone."))
    }
}
