//! One HTTP/1.1 or HTTP/2 connection.

use std::error::Error;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use http::{Request, Response};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::{http1, http2};
use hyper::rt::Executor;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tower::BoxError;

use super::dial::{Dialer, Socket};

/// A ping is sent after this much silence.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
/// More than Linux gives a TCP connection, so a long list is as fast as over HTTP/1.1.
const STREAM_WINDOW: u32 = 8 << 20;
/// So large that streams which nobody reads do not stop the others.
const CONNECTION_WINDOW: u32 = 1 << 30;
/// Also stands for a server that sets no limit.
const MAX_STREAMS: usize = 1000;

type Http2Driver = Mutex<http2::Connection<TokioIo<Box<dyn Socket>>, Full<Bytes>, Tasks>>;

/// Dropping it closes the socket.
pub struct Connection {
    sender: Sender,
    dialer: Arc<Dialer>,
    _keeps_tasks_running: watch::Sender<()>,
}

enum Sender {
    Http1(tokio::sync::Mutex<http1::SendRequest<Full<Bytes>>>),
    Http2(http2::SendRequest<Full<Bytes>>, Weak<Http2Driver>),
}

pub enum SendError {
    /// The connection takes no more requests, and the server did not process this one.
    Closing(hyper::Error),
    /// The server did not process the request, but the connection is still good.
    Refused(hyper::Error),
    /// The server may have processed it.
    Failed(hyper::Error),
}

impl Connection {
    /// `permit` is held until the socket is closed. `streams` is assumed until the server states its limit.
    pub async fn open(dialer: Arc<Dialer>, permit: OwnedSemaphorePermit, streams: usize) -> Result<Self, BoxError> {
        let (socket, is_http2) = dialer.dial().await?;
        let (keeps_tasks_running, owner) = watch::channel(());
        let tasks = Tasks { owner, permit: Arc::new(permit) };
        let sender = if is_http2 {
            let (sender, driver) = http2::Builder::new(tasks.clone())
                .timer(TokioTimer::new())
                .keep_alive_interval(PING_INTERVAL)
                .keep_alive_timeout(PING_TIMEOUT)
                .keep_alive_while_idle(true)
                .initial_stream_window_size(STREAM_WINDOW)
                .initial_connection_window_size(CONNECTION_WINDOW)
                .initial_max_send_streams(streams)
                // Many watches can be dropped at once, and their last events must not count as protocol errors.
                .max_concurrent_reset_streams(MAX_STREAMS)
                .handshake(TokioIo::new(socket))
                .await?;
            // Shared, because only the driver knows the server's limit on streams.
            let driver = Arc::new(Mutex::new(driver));
            let sender = Sender::Http2(sender, Arc::downgrade(&driver));
            tasks.execute(poll_fn(move |context| {
                Pin::new(&mut *driver.lock().unwrap_or_else(PoisonError::into_inner)).poll(context)
            }));
            sender
        } else {
            let (sender, driver) = http1::handshake(TokioIo::new(socket)).await?;
            tasks.execute(driver);
            Sender::Http1(sender.into())
        };
        Ok(Self { sender, dialer, _keeps_tasks_running: keeps_tasks_running })
    }

    pub fn is_http2(&self) -> bool {
        matches!(self.sender, Sender::Http2(..))
    }

    /// How many requests it carries at once. None if it has ended.
    pub fn streams(&self) -> Option<usize> {
        let Sender::Http2(_, driver) = &self.sender else { return Some(1) };
        let streams = driver.upgrade()?.lock().ok()?.current_max_send_streams();
        Some(streams.clamp(1, MAX_STREAMS))
    }

    pub fn is_closed(&self) -> bool {
        match &self.sender {
            Sender::Http1(sender) => sender.try_lock().is_ok_and(|sender| sender.is_closed()),
            Sender::Http2(sender, _) => sender.is_closed(),
        }
    }

    pub async fn send(&self, mut request: Request<Full<Bytes>>) -> Result<Response<Incoming>, SendError> {
        let sent = match &self.sender {
            Sender::Http1(sender) => {
                self.dialer.adapt_to_http1(&mut request);
                let mut sender = sender.lock().await;
                sender.ready().await.map_err(SendError::Closing)?;
                sender.try_send_request(request).await
            }
            Sender::Http2(sender, _) => sender.clone().try_send_request(request).await,
        };
        sent.map_err(|mut failure| {
            let is_unsent = failure.take_message().is_some();
            let error = failure.into_error();
            let remote =
                error.source().and_then(|source| source.downcast_ref::<h2::Error>()).filter(|h2| h2.is_remote());
            let reason = remote.and_then(h2::Error::reason);
            // A graceful GOAWAY fails only the streams that come after the last one which the server processes.
            if is_unsent || (remote.is_some_and(h2::Error::is_go_away) && reason == Some(h2::Reason::NO_ERROR)) {
                SendError::Closing(error)
            } else if reason == Some(h2::Reason::REFUSED_STREAM) {
                SendError::Refused(error)
            } else {
                SendError::Failed(error)
            }
        })
    }
}

/// Runs the tasks of one connection, and ends them when the connection is dropped.
#[derive(Clone)]
struct Tasks {
    owner: watch::Receiver<()>,
    permit: Arc<OwnedSemaphorePermit>,
}

impl<F: Future + Send + 'static> Executor<F> for Tasks {
    fn execute(&self, task: F) {
        let (mut owner, permit) = (self.owner.clone(), self.permit.clone());
        tokio::spawn(async move {
            tokio::select! {
                _ = task => {}
                _ = owner.changed() => {}
            }
            drop(permit);
        });
    }
}
