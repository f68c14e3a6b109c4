//! One client's requests: signing in, and opening and feeding channels.

use std::collections::HashMap;

use berth_compute::{Program, Services, orchestrator::Input};
use berth_kernel::Origin;
use bytes::Bytes;
use futures::StreamExt;
use russh::{
    Channel, ChannelId, ChannelOpenFailure, ChannelWriteHalf, Error, Pty,
    server::{Auth, ChannelOpenHandle, Handler, Msg, PublicKeyOffer, Session, VerifiedPublicKey},
};
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::{
    access::{self, Visit},
    backlog::{Backlog, Share},
    channel::carry,
};

const MAX_CHANNELS: usize = 128;

type Queued = (Input, Share);

pub(crate) struct Connection {
    services: Services,
    origin: Origin,
    visit: Option<Visit>,
    signed_in: Option<oneshot::Sender<Visit>>,
    channels: HashMap<ChannelId, Line>,
    backlog: Backlog,
}

struct Line {
    input: mpsc::UnboundedSender<Queued>,
    terminal: Option<String>,
    /// Until its program is asked for.
    idle: Option<(ChannelWriteHalf<Msg>, mpsc::UnboundedReceiver<Queued>)>,
    task: Option<AbortOnDropHandle<Result<(), Error>>>,
}

impl Connection {
    pub(crate) fn new(services: Services, origin: Origin, signed_in: oneshot::Sender<Visit>) -> Self {
        let (channels, backlog) = Default::default();
        Self { services, origin, visit: None, signed_in: Some(signed_in), channels, backlog }
    }

    async fn open(&mut self, channel: Channel<Msg>, reply: ChannelOpenHandle, forward: Option<Program>) {
        self.channels.retain(|_, line| line.task.as_ref().is_none_or(|task| !task.is_finished()));
        if self.channels.len() == MAX_CHANNELS {
            return reply.reject(ChannelOpenFailure::ResourceShortage).await;
        }
        // Without its reading half, russh queues nothing for the channel, and only calls this handler.
        let (id, (_, output), (input, queue)) = (channel.id(), channel.split(), mpsc::unbounded_channel());
        self.channels.insert(id, Line { input, terminal: None, idle: Some((output, queue)), task: None });
        reply.accept().await;
        if let Some(program) = forward {
            self.start(id, |_| program);
        }
    }

    /// A channel runs one program. Answers whether this is it.
    fn start(&mut self, id: ChannelId, program: impl FnOnce(Option<String>) -> Program) -> bool {
        let (Some(line), Some(visit)) = (self.channels.get_mut(&id), self.visit.clone()) else {
            return false;
        };
        let Some((output, queue)) = line.idle.take() else { return false };
        let program = program(line.terminal.clone());
        let forwarded = matches!(program, Program::Tcp { .. } | Program::Unix { .. });
        let input = UnboundedReceiverStream::new(queue).map(|(input, _share)| input).boxed();
        let request_id = self.origin.request_id;
        let task = async move {
            let opened = visit.open(program, input).await;
            carry(opened.map_err(|error| error.into_problem(request_id).detail), output, forwarded).await
        };
        line.task = Some(AbortOnDropHandle::new(tokio::spawn(task.in_current_span())));
        true
    }

    async fn feed(&mut self, id: ChannelId, input: Input) -> Result<(), Error> {
        let bytes = if let Input::Data(data) = &input { data.len() } else { 0 };
        let share = self.backlog.add(bytes).await.ok_or(Error::Disconnect)?;
        // It fails once the command has ended.
        self.channels.get(&id).map(|line| line.input.send((input, share)));
        Ok(())
    }
}

/// For a fault of the server's during a sign-in. A rejection would tell the client that its key is wrong.
fn hang_up(fault: berth_kernel::Error) -> Error {
    tracing::error!(%fault, "could not check a sign-in");
    Error::Disconnect
}

fn answer(session: &mut Session, id: ChannelId, granted: bool) -> Result<(), Error> {
    if granted { session.channel_success(id) } else { session.channel_failure(id) }
}

fn resize(columns: u32, rows: u32) -> Input {
    let clamp = |count: u32| count.try_into().unwrap_or(u16::MAX);
    Input::Resize { columns: clamp(columns), rows: clamp(rows) }
}

impl Handler for Connection {
    type Error = Error;

    async fn auth_publickey_offered(&mut self, user: &str, offer: PublicKeyOffer<'_>) -> Result<Auth, Error> {
        let iam = &self.services.iam;
        let worth_asking = access::path(user).is_some() && iam.limit_address(self.origin).is_ok();
        let known = worth_asking && iam.knows_ssh_key(offer.public_key).await.map_err(hang_up)?;
        Ok(if known { Auth::Accept } else { Auth::reject() })
    }

    async fn auth_publickey(&mut self, user: &str, key: VerifiedPublicKey<'_>) -> Result<Auth, Error> {
        let visit = match Visit::begin(&self.services, key.public_key, user, self.origin).await {
            Ok(visit) => visit,
            Err(fault) if fault.status() >= 500 => return Err(hang_up(fault)),
            Err(refusal) => {
                tracing::info!(?user, %refusal, "refused");
                return Ok(Auth::reject());
            }
        };
        self.visit = Some(visit.clone());
        tracing::info!(user, "signed in");
        self.signed_in.take().map(|signed_in| signed_in.send(visit).ok());
        Ok(Auth::Accept)
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Error> {
        self.open(channel, reply, None).await;
        Ok(())
    }

    async fn channel_open_direct_tcpip(
        &mut self,
        channel: Channel<Msg>,
        host: &str,
        port: u32,
        _: &str,
        _: u32,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Error> {
        if let Ok(port) = port.try_into() {
            self.open(channel, reply, Some(Program::Tcp { host: host.to_owned(), port })).await;
        }
        Ok(())
    }

    async fn channel_open_direct_streamlocal(
        &mut self,
        channel: Channel<Msg>,
        path: &str,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Error> {
        self.open(channel, reply, Some(Program::Unix { path: path.to_owned() })).await;
        Ok(())
    }

    async fn pty_request(
        &mut self,
        id: ChannelId,
        kind: &str,
        columns: u32,
        rows: u32,
        _: u32,
        _: u32,
        _: &[(Pty, u32)],
        session: &mut Session,
    ) -> Result<(), Error> {
        let line = self.channels.get_mut(&id).filter(|line| line.idle.is_some() && kind.len() <= 100);
        answer(session, id, line.map(|line| line.terminal = Some(kind.to_owned())).is_some())?;
        self.window_change_request(id, columns, rows, 0, 0, session).await
    }

    async fn window_change_request(
        &mut self,
        id: ChannelId,
        columns: u32,
        rows: u32,
        _: u32,
        _: u32,
        _: &mut Session,
    ) -> Result<(), Error> {
        if self.channels.get(&id).is_some_and(|line| line.terminal.is_some()) {
            self.feed(id, resize(columns, rows)).await?;
        }
        Ok(())
    }

    async fn shell_request(&mut self, id: ChannelId, session: &mut Session) -> Result<(), Error> {
        answer(session, id, self.start(id, |terminal| Program::Shell { line: None, terminal }))
    }

    async fn exec_request(&mut self, id: ChannelId, line: &[u8], session: &mut Session) -> Result<(), Error> {
        let line = String::from_utf8(line.to_vec()).ok();
        answer(session, id, line.is_some() && self.start(id, |terminal| Program::Shell { line, terminal }))
    }

    async fn subsystem_request(
        &mut self,
        id: ChannelId,
        name: &str,
        session: &mut Session,
    ) -> Result<(), Error> {
        answer(session, id, name == "sftp" && self.start(id, |_| Program::Sftp))
    }

    async fn env_request(
        &mut self,
        id: ChannelId,
        _: &str,
        _: &str,
        session: &mut Session,
    ) -> Result<(), Error> {
        answer(session, id, false)
    }

    async fn x11_request(
        &mut self,
        id: ChannelId,
        _: bool,
        _: &str,
        _: &str,
        _: u32,
        session: &mut Session,
    ) -> Result<(), Error> {
        answer(session, id, false)
    }

    async fn data(&mut self, id: ChannelId, data: &[u8], _: &mut Session) -> Result<(), Error> {
        self.feed(id, Input::Data(Bytes::copy_from_slice(data))).await
    }

    /// As with OpenSSH, it does not hang up a terminal.
    async fn channel_eof(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Error> {
        if self.channels.get(&id).is_some_and(|line| line.terminal.is_none()) {
            self.feed(id, Input::End).await?;
        }
        Ok(())
    }

    async fn channel_close(&mut self, id: ChannelId, _: &mut Session) -> Result<(), Error> {
        self.channels.remove(&id);
        Ok(())
    }

    fn adjust_window(&mut self, _: ChannelId, _: u32) -> u32 {
        self.backlog.window()
    }
}
