//! Carrying a command's output to its channel.

use berth_compute::orchestrator::Output;
use futures::{StreamExt, stream::BoxStream};
use russh::{ChannelWriteHalf, server::Msg};

const STDERR: u32 = 1;
/// As OpenSSH exits for a failure of its own.
const BROKEN: u32 = 255;

/// A `forwarded` channel has only data.
pub(crate) async fn carry(
    opened: Result<BoxStream<'static, Output>, String>,
    channel: ChannelWriteHalf<Msg>,
    forwarded: bool,
) -> Result<(), russh::Error> {
    let mut outputs = opened.unwrap_or_else(|reason| futures::stream::iter([Output::Broken(reason)]).boxed());
    while let Some(output) = outputs.next().await {
        match output {
            Output::Stdout(data) => channel.data_bytes(data).await?,
            _ if forwarded => {}
            Output::Stderr(data) => channel.extended_data_bytes(STDERR, data).await?,
            Output::Exit(code) => channel.exit_status(code).await?,
            Output::Broken(reason) => {
                channel.extended_data_bytes(STDERR, format!("berth: {reason}\r\n")).await?;
                channel.exit_status(BROKEN).await?;
            }
        }
    }
    channel.eof().await?;
    channel.close().await
}
