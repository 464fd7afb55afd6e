//! Spreads requests over at most 32 connections, and keeps room for the short ones.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::{Request, Response, Uri};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};
use tower::BoxError;

use super::connection::{Connection, SendError};
use super::dial::{Dialer, root_cause};
use crate::cluster::ConnectionLimits;

const MAX_CONNECTIONS: usize = 32;
/// Room for this many connections is kept for urgent requests, and as much again for ordinary ones.
const RESERVED_CONNECTIONS: usize = 2;
/// With 12 log streams and the reserved connections, this makes 32 over HTTP/1.1.
const WATCH_CONNECTIONS: usize = 16;
const REQUEST_CONNECTIONS: usize = 8;
/// The lowest limit that HTTP/2 recommends to servers.
const ASSUMED_STREAMS: usize = 100;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// HTTP/1.1 has no pings, so a connection that was not used for this long may be dead.
const HTTP1_IDLE_TIMEOUT: Duration = Duration::from_secs(15);
/// How often a request that the server did not process is sent again.
const MAX_RESENDS: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    /// Watches and logs.
    LongLived,
    Ordinary,
    /// Leases and the heartbeat.
    Urgent,
}

impl Priority {
    fn of(url: &Uri) -> Self {
        let mut query = url.query().unwrap_or_default().split('&');
        if query.any(|pair| pair == "watch=true" || pair == "follow=true") {
            Self::LongLived
        } else if url.path().ends_with("/version") || url.path().contains("/apis/coordination.k8s.io/") {
            Self::Urgent
        } else {
            Self::Ordinary
        }
    }

    /// A request does not join a connection that already carries this many.
    fn streams_of(self, streams: usize) -> usize {
        match self {
            Self::LongLived => streams - streams / 4,
            Self::Ordinary => streams - streams / 16,
            Self::Urgent => streams,
        }
    }

    /// How many connections may be filled by requests of this priority or a lower one.
    fn connections(self) -> usize {
        match self {
            Self::LongLived => MAX_CONNECTIONS - 2 * RESERVED_CONNECTIONS,
            Self::Ordinary => MAX_CONNECTIONS - RESERVED_CONNECTIONS,
            Self::Urgent => MAX_CONNECTIONS,
        }
    }
}

pub struct Pool {
    state: Mutex<State>,
    changed: Notify,
    /// One for each priority. They make requests wait in the order of their arrival.
    queues: [tokio::sync::Mutex<()>; 3],
    /// A socket outlives its entry for a moment, so the sockets are counted too.
    sockets: Arc<Semaphore>,
}

struct State {
    dialer: Arc<Dialer>,
    /// Oldest first.
    entries: BTreeMap<u64, Entry>,
    next_id: u64,
    /// What the server last allowed on one connection: 1 over HTTP/1.1.
    streams: usize,
}

/// None while the connection is being opened.
type Opened = Option<Result<Arc<Connection>, String>>;

struct Entry {
    opened: watch::Receiver<Opened>,
    streams: usize,
    /// By priority.
    requests: [usize; 3],
    /// It finishes its requests, and takes no new ones.
    is_draining: bool,
    last_used: Instant,
}

impl Entry {
    fn load(&self) -> usize {
        self.requests.iter().sum()
    }

    fn has_ended(&self) -> bool {
        match &*self.opened.borrow() {
            None => false,
            Some(Err(_)) => true,
            Some(Ok(connection)) => {
                let is_stale = self.load() == 0 && self.last_used.elapsed() > HTTP1_IDLE_TIMEOUT;
                connection.is_closed() || (is_stale && !connection.is_http2())
            }
        }
    }
}

impl State {
    fn remove_finished(&mut self) {
        self.entries.retain(|_, entry| {
            entry.is_draining |= entry.has_ended();
            !entry.is_draining || entry.load() > 0
        });
    }

    /// Watches and logs can keep a draining connection for a long time. Their readers reconnect by themselves.
    fn close_one_draining(&mut self) -> Option<()> {
        let is_closable =
            |entry: &Entry| entry.is_draining && entry.load() == entry.requests[Priority::LongLived as usize];
        let (&id, _) = self.entries.iter().find(|(_, entry)| is_closable(entry))?;
        self.entries.remove(&id).map(drop)
    }
}

impl Pool {
    pub fn new(dialer: Dialer) -> Arc<Self> {
        let state = State { dialer: Arc::new(dialer), entries: BTreeMap::new(), next_id: 0, streams: ASSUMED_STREAMS };
        Arc::new(Self {
            state: Mutex::new(state),
            changed: Notify::new(),
            queues: Default::default(),
            sockets: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a new client certificate, which only a new connection can present.
    pub fn replace_dialer(&self, dialer: Dialer) {
        let mut state = self.state();
        state.dialer = Arc::new(dialer);
        for entry in state.entries.values_mut() {
            entry.is_draining = true;
        }
        self.changed.notify_waiters();
    }

    pub fn limits(&self) -> ConnectionLimits {
        let (streams, most) = (self.state().streams, ConnectionLimits::MULTIPLEXED);
        ConnectionLimits {
            requests: most.requests.min(REQUEST_CONNECTIONS * Priority::Ordinary.streams_of(streams)),
            watches: most.watches.min(WATCH_CONNECTIONS * Priority::LongLived.streams_of(streams)),
        }
    }

    /// A request is sent again only if it is certain that the server did not process it.
    pub async fn send(
        self: &Arc<Self>,
        request: Request<Full<Bytes>>,
    ) -> Result<Response<BoxBody<Bytes, hyper::Error>>, BoxError> {
        let (priority, mut resends) = (Priority::of(request.uri()), 0);
        loop {
            let (slot, mut opened) = self.wait_for_slot(priority).await;
            let connection = opened.wait_for(Option::is_some).await?.clone().ok_or("the connection was closed")??;
            if !slot.confirm(&connection) {
                continue;
            }
            let error = match connection.send(request.clone()).await {
                Ok(response) => {
                    slot.note_limit(&connection);
                    // The slot is taken for as long as the body is.
                    let keep_slot = move |frame| {
                        let _ = &slot;
                        frame
                    };
                    return Ok(response.map(|body| body.map_frame(keep_slot).boxed()));
                }
                Err(SendError::Failed(error)) => return Err(error.into()),
                Err(SendError::Refused(error)) => {
                    slot.note_limit(&connection);
                    error
                }
                Err(SendError::Closing(error)) => {
                    slot.drain_connection();
                    error
                }
            };
            if resends == MAX_RESENDS {
                return Err(error.into());
            }
            drop((slot, opened, connection));
            sleep(Duration::from_millis(10) * resends * resends).await;
            resends += 1;
        }
    }

    async fn wait_for_slot(self: &Arc<Self>, priority: Priority) -> (Slot, watch::Receiver<Opened>) {
        let _first_in_queue = self.queues[priority as usize].lock().await;
        loop {
            let changed = self.changed.notified();
            if let Some(found) = self.take_slot(priority) {
                return found;
            }
            changed.await;
        }
    }

    /// A connection that is still being opened has slots too, so a burst of requests shares it.
    fn take_slot(self: &Arc<Self>, priority: Priority) -> Option<(Slot, watch::Receiver<Opened>)> {
        let mut state = self.state();
        state.remove_finished();
        for level in [Priority::LongLived, Priority::Ordinary].into_iter().filter(|level| *level >= priority) {
            let usable = state.entries.values().filter(|entry| !entry.is_draining);
            let taken: usize = usable.flat_map(|entry| &entry.requests[..=level as usize]).sum();
            if taken >= level.connections() * level.streams_of(state.streams) {
                return None;
            }
        }
        let has_room = |entry: &Entry| !entry.is_draining && entry.load() < priority.streams_of(entry.streams);
        let with_room = state.entries.iter().filter(|(_, entry)| has_room(entry));
        let id = match with_room.min_by_key(|(_, entry)| entry.opened.borrow().is_none()) {
            Some((id, _)) => *id,
            None => {
                if state.entries.len() >= MAX_CONNECTIONS {
                    state.close_one_draining()?;
                }
                self.open(&mut state)
            }
        };
        let entry = state.entries.get_mut(&id)?;
        entry.requests[priority as usize] += 1;
        Some((Slot { pool: self.clone(), id, priority }, entry.opened.clone()))
    }

    /// On a task of its own, since the request that asks may be given up while others wait for the connection.
    fn open(&self, state: &mut State) -> u64 {
        let (result, opened) = watch::channel(None);
        let (dialer, sockets, streams) = (state.dialer.clone(), self.sockets.clone(), state.streams);
        tokio::spawn(async move {
            let open = async { Connection::open(dialer, sockets.acquire_owned().await?, streams).await };
            let connection = match timeout(CONNECT_TIMEOUT, open).await {
                Ok(Ok(connection)) => {
                    tracing::debug!(http2 = connection.is_http2(), "connection opened");
                    Ok(Arc::new(connection))
                }
                Ok(Err(error)) => Err(root_cause(&*error)),
                Err(_) => Err(format!("no connection was made within {} s", CONNECT_TIMEOUT.as_secs())),
            };
            result.send_replace(Some(connection));
        });
        state.next_id += 1;
        let entry = Entry { opened, streams, requests: [0; 3], is_draining: false, last_used: Instant::now() };
        state.entries.insert(state.next_id, entry);
        state.next_id
    }
}

/// One request's share of a connection.
struct Slot {
    pool: Arc<Pool>,
    id: u64,
    priority: Priority,
}

impl Slot {
    /// False if the connection turned out to carry fewer requests than were waiting for it.
    fn confirm(&self, connection: &Connection) -> bool {
        if connection.is_http2() {
            return true;
        }
        self.note_limit(connection);
        self.pool.state().entries.get(&self.id).is_some_and(|entry| entry.load() == 1)
    }

    fn note_limit(&self, connection: &Connection) {
        let Some(streams) = connection.streams() else { return };
        let mut state = self.pool.state();
        state.streams = streams;
        if let Some(entry) = state.entries.get_mut(&self.id)
            && entry.streams != streams
        {
            entry.streams = streams;
            self.pool.changed.notify_waiters();
        }
    }

    fn drain_connection(&self) {
        if let Some(entry) = self.pool.state().entries.get_mut(&self.id) {
            entry.is_draining = true;
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.pool.state();
        if let Some(entry) = state.entries.get_mut(&self.id) {
            entry.requests[self.priority as usize] -= 1;
            entry.last_used = Instant::now();
        }
        state.remove_finished();
        self.pool.changed.notify_waiters();
    }
}
