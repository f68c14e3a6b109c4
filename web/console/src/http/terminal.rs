//! Carrying a shell in an instance to a browser's terminal, and its keys back.

use std::{collections::VecDeque, pin::Pin, time::Duration};

use berth_compute::{
    InstancePath, Program,
    orchestrator::{Input, Output},
};
use berth_islands::{Control, MAX_TYPED_BYTES};
use berth_kernel::Result;
use futures::{
    Sink, SinkExt, Stream, StreamExt,
    stream::{BoxStream, Peekable},
};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep, timeout},
};
use tokio_stream::wrappers::ReceiverStream;
use tokio_tungstenite::tungstenite::{self, Message};

use super::{
    Reply, Visit,
    socket::{Handshake, Socket},
};

/// Output waits in the instance while the browser is this many bytes behind.
const WINDOW: usize = 128 << 10;
/// Megabytes of a flood can be on their way when Ctrl-C ends it. If the browser is behind within this time
/// of one, they are skipped, as a terminal's driver drops what it has queued.
const INTERRUPTION: Duration = Duration::from_secs(2);
/// Skipping ends when the output pauses for the first of these, or after the second.
const SKIPPING: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(10)];
/// Messages that the shell has not read yet. Four of the largest pastes fit.
const BACKLOG: usize = 1024;
/// A browser answers a ping by itself, which also keeps proxies from closing a quiet connection.
const PING: Duration = Duration::from_secs(25);
const SILENCE: Duration = Duration::from_secs(120);
const FAREWELL: Duration = Duration::from_secs(5);
const CTRL_C: u8 = 3;
const LOST: &str = "The connection was lost.";

#[derive(Default)]
struct Lag {
    /// Bytes that were sent, and that the browser has not drawn.
    unseen: usize,
    interrupted_at: Option<Instant>,
}

pub async fn open(visit: &Visit, handshake: Handshake, path: &InstancePath) -> Reply {
    let (response, socket) = handshake.accept(MAX_TYPED_BYTES)?;
    let (path, visit) = (visit.services.compute.connect(&visit.ctx, path).await?, visit.clone());
    tokio::spawn(async move {
        if let Some(socket) = socket.await {
            attend(&visit, &path, socket).await;
        }
    });
    Ok(response)
}

async fn attend(visit: &Visit, path: &InstancePath, socket: Socket) {
    let (compute, ctx) = (&visit.services.compute, &visit.ctx);
    let ((mut sink, stream), (keys, typed)) = (socket.split(), mpsc::channel(BACKLOG));
    let lag = watch::Sender::default();
    let shell = async {
        let program = Program::Shell { line: None, terminal: Some("xterm-256color".to_owned()) };
        let output = compute.open_session(ctx, path, &program, ReceiverStream::new(typed).boxed()).await?;
        Ok(print(output, &mut sink, &lag).await.unwrap_or_else(|_| LOST.to_owned()))
    };
    let ended: Result<String> = tokio::select! {
        ended = shell => ended,
        ended = listen(stream, keys, &lag) => Ok(ended.to_owned()),
        refusal = compute.until_refused(ctx, path) => Ok(format!("Your access has ended. {refusal}")),
        () = visit.settings().shutdown.cancelled() => Ok("The server is restarting.".to_owned()),
    };
    let why = ended.unwrap_or_else(|error| error.into_problem(visit.origin.request_id).detail);
    let farewell = async {
        sink.send(Message::text(why)).await?;
        sink.close().await
    };
    timeout(FAREWELL, farewell).await.ok();
}

/// Answers why the shell has ended.
async fn print(
    output: BoxStream<'static, Output>,
    sink: &mut (impl Sink<Message, Error = tungstenite::Error> + Unpin),
    lag: &watch::Sender<Lag>,
) -> tungstenite::Result<String> {
    let (mut output, mut behind) = (output.peekable(), lag.subscribe());
    loop {
        let next = async {
            let interrupted = |lag: &Lag| lag.interrupted_at.is_some_and(|at| at.elapsed() < INTERRUPTION);
            behind.wait_for(|lag| lag.unseen < WINDOW || interrupted(lag)).await.map(drop).ok();
            if lag.borrow().unseen < WINDOW {
                return output.next().await;
            }
            lag.send_modify(|lag| lag.interrupted_at = None);
            Some(Output::Stdout(skip_to_the_end(Pin::new(&mut output)).await.into()))
        };
        let next = tokio::select! {
            next = next => next,
            () = sleep(PING) => {
                sink.send(Message::Ping(Default::default())).await?;
                continue;
            }
        };
        match next {
            Some(Output::Stdout(bytes) | Output::Stderr(bytes)) => {
                lag.send_modify(|lag| lag.unseen += bytes.len());
                sink.send(Message::Binary(bytes)).await?;
            }
            Some(Output::Exit(code)) => return Ok(format!("The shell has ended, with exit code {code}.")),
            Some(Output::Broken(reason)) => return Ok(reason),
            None => return Ok(LOST.to_owned()),
        }
    }
}

/// Reads what is on its way, and answers the last of it.
async fn skip_to_the_end(mut output: Pin<&mut Peekable<BoxStream<'static, Output>>>) -> Vec<u8> {
    let (deadline, mut last) = (Instant::now() + SKIPPING[1], VecDeque::new());
    while Instant::now() < deadline {
        let text = output.as_mut().next_if(|next| matches!(next, Output::Stdout(_)));
        let Ok(Some(Output::Stdout(bytes))) = timeout(SKIPPING[0], text).await else { break };
        last.extend(&bytes[..]);
        last.drain(..last.len().saturating_sub(WINDOW));
    }
    last.into()
}

/// It never waits for the shell, which may itself be waiting for a [`Control::Seen`] further on.
async fn listen(
    mut stream: impl Stream<Item = tungstenite::Result<Message>> + Unpin,
    keys: mpsc::Sender<Input>,
    lag: &watch::Sender<Lag>,
) -> &'static str {
    while let Ok(Some(Ok(message))) = timeout(SILENCE, stream.next()).await {
        let input = match message {
            Message::Binary(bytes) => {
                if bytes.contains(&CTRL_C) {
                    lag.send_modify(|lag| lag.interrupted_at = Some(Instant::now()));
                }
                Input::Data(bytes)
            }
            Message::Text(text) => match Control::parse(&text) {
                Some(Control::Size { columns, rows }) => Input::Resize { columns, rows },
                Some(Control::Seen(bytes)) => {
                    lag.send_modify(|lag| lag.unseen = lag.unseen.saturating_sub(bytes));
                    continue;
                }
                None => return "The page sent a message that the server does not know. Reload it.",
            },
            _ => continue,
        };
        if let Err(mpsc::error::TrySendError::Full(_)) = keys.try_send(input) {
            return "The program has stopped reading what is typed, and too much of it is waiting.";
        }
    }
    LOST
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, sink, stream};

    use super::*;

    #[tokio::test]
    async fn output_waits_until_the_browser_has_seen_what_went_before() {
        let endless = stream::repeat_with(|| Output::Stdout(vec![b'y'; 1024].into())).boxed();
        let (mut sink, lag) = (sink::drain().sink_map_err(|never| match never {}), watch::Sender::default());
        let mut printing = Box::pin(tokio::task::unconstrained(print(endless, &mut sink, &lag)));
        assert!(printing.as_mut().now_or_never().is_none());
        assert_eq!(lag.borrow().unseen, WINDOW);

        let seen = stream::iter([Ok(Message::text(Control::Seen(5000).to_string()))]);
        listen(seen, mpsc::channel(1).0, &lag).await;
        assert!(printing.as_mut().now_or_never().is_none());
        assert_eq!(lag.borrow().unseen, WINDOW - 5000 + 5 * 1024);
    }

    #[tokio::test]
    async fn ctrl_c_skips_to_the_end_of_a_flood() {
        let flood = stream::repeat_with(|| Output::Stdout(vec![b'y'; 1024].into())).take(10_000);
        let output = flood.chain(stream::iter([Output::Stdout("$ ".into()), Output::Exit(130)])).boxed();
        let (mut shown, lag) = (Vec::new(), watch::Sender::default());
        listen(stream::iter([Ok(Message::binary(vec![CTRL_C]))]), mpsc::channel(1).0, &lag).await;
        let mut sink = (&mut shown).sink_map_err(|never| match never {});
        assert!(tokio::task::unconstrained(print(output, &mut sink, &lag)).now_or_never().is_none());
        let shown: Vec<u8> = shown.into_iter().flat_map(Message::into_data).collect();
        assert!(shown.len() == 2 * WINDOW && shown.ends_with(b"y$ "), "{} bytes", shown.len());
    }

    #[tokio::test]
    async fn input_that_nothing_reads_ends_the_session() {
        let (keys, typed) = mpsc::channel(BACKLOG);
        let why =
            listen(stream::repeat_with(|| Ok(Message::binary(vec![b'y']))), keys, &watch::Sender::default())
                .await;
        assert!(why.contains("stopped reading") && typed.len() == BACKLOG, "{why}");
    }
}
