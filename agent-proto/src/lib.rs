//! The protocol between agents and the gateway. `proto/` says how it may change.

mod codec;
pub mod receipt;

/// The name in every gateway's certificate, whatever its address. An agent trusts only its own
/// installation's authority, so the name need not tell installations apart.
pub const SERVER_NAME: &str = "gateway.berth.invalid";

/// The largest message that the gateway reads.
pub const MAX_MESSAGE_BYTES: usize = 512 * 1024;

/// The largest plan for a subnet, and the largest report on one.
pub const MAX_SUBNET_BYTES: usize = 16 << 20;

#[allow(clippy::large_enum_variant, reason = "generated, and a message is built only to be sent")]
pub mod v1 {
    tonic::include_proto!("berth.agent.v1");

    impl From<agent_message::Kind> for AgentMessage {
        fn from(kind: agent_message::Kind) -> Self {
            Self { kind: Some(kind) }
        }
    }

    impl From<server_message::Kind> for ServerMessage {
        fn from(kind: server_message::Kind) -> Self {
            Self { kind: Some(kind) }
        }
    }
}
