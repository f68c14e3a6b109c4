//! How many requests are under way at once, and behind whom each waits. `docs/api.md` lists the limits.
//!
//! Finding out whose a request is takes the database, which a flood could fill. So each replica remembers whose each
//! credential was when it last worked, and the request waits in that party's line before it is looked up. All others
//! share a part of the room. What is remembered grants nothing.

use std::net::IpAddr;

use berth_kernel::{Ctx, Origin, Result, Turn, Turns};
use berth_types::{OrgId, Ref};
use hashlink::LruCache;
use parking_lot::Mutex;

use crate::Iam;

/// The console's. Over HTTPS it has the prefix `__Host-`.
pub const SESSION_COOKIE: &str = "berth_session";
const CREDENTIALS_REMEMBERED: usize = 50_000;

/// Whose requests take turns.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Party {
    Org(OrgId),
    /// A user or a service account, outside any org of theirs.
    Caller(uuid::Uuid),
    Address(Option<IpAddr>),
}

/// A request's places, which last until it is dropped.
#[must_use]
pub struct Room {
    _own: Option<Turn<Party>>,
    _among_strangers: Option<Turn<()>>,
    _among_all: Turn<()>,
}

pub(crate) struct Lines {
    /// From their first byte, so a slow body counts.
    open: Turns<Party>,
    /// Those whose bodies are too large to be waited for without a limit.
    large: Turns<()>,
    /// Those that have all arrived, which a slow client cannot fill.
    whole: Turns<()>,
    /// By whose they seem to be.
    arriving: Turns<Party>,
    /// Those whose credential has not worked here lately, or that have none.
    strangers: Turns<()>,
    /// By whose they turn out to be. Others wait for the database behind only so many of one party's requests.
    working: Turns<Party>,
    /// By [`Origin::presented`]. Unlike `Recent`, it has sessions too, and outlasts every change to access: its key is
    /// too short to prove anything, and a flood must not turn everyone into a stranger.
    known: Mutex<LruCache<u64, Party>>,
}

impl Lines {
    pub(crate) fn new(enforced: bool) -> Self {
        Self {
            open: Turns::new(enforced, 192, 0),
            large: Turns::new(true, 256, 0),
            whole: Turns::new(true, 512, 0),
            arriving: Turns::new(enforced, 16, 112),
            strangers: Turns::new(enforced, 96, 416),
            working: Turns::new(enforced, 16, 112),
            known: Mutex::new(LruCache::new(CREDENTIALS_REMEMBERED)),
        }
    }

    pub(crate) fn forget(&self, origin: Origin) {
        if let Some(presented) = origin.presented {
            self.known.lock().remove(&presented);
        }
    }
}

impl Iam {
    /// For each request, before its body is read. Keep the answer until the request has its own.
    pub async fn open_request(&self, origin: Origin) -> Result<Turn<Party>> {
        self.shared.lines.open.take(Party::Address(origin.network())).await
    }

    /// Before its credential is looked up: for a request that is `whole`, or one with a large body still to come.
    pub async fn make_room(&self, origin: Origin, whole: bool) -> Result<Room> {
        let lines = &self.shared.lines;
        if !whole {
            let among_all = lines.large.take_shared().await?;
            return Ok(Room { _own: None, _among_strangers: None, _among_all: among_all });
        }
        let known = origin.presented.and_then(|presented| lines.known.lock().get(&presented).cloned());
        let is_stranger = known.is_none();
        Ok(Room {
            _own: Some(lines.arriving.take(known.unwrap_or(Party::Address(origin.network()))).await?),
            _among_strangers: if is_stranger { Some(lines.strangers.take_shared().await?) } else { None },
            _among_all: lines.whole.take_shared().await?,
        })
    }

    /// For each request, before it is worked on. `org` is the one that it names.
    pub async fn take_turn(
        &self,
        origin: Origin,
        ctx: &Ctx,
        org: Option<&Ref<OrgId>>,
    ) -> Result<Turn<Party>> {
        let party = match (org.and_then(|org| ctx.grant(org)), ctx.credential()) {
            (Some(grant), _) => Party::Org(grant.org),
            (None, Some(_)) => Party::Caller(ctx.actor().uuid()),
            (None, None) => Party::Address(origin.network()),
        };
        if let Some(presented) = origin.presented.filter(|_| ctx.credential().is_some()) {
            self.shared.lines.known.lock().insert(presented, party.clone());
        }
        self.shared.lines.working.take(party).await
    }
}
