//! Follows containers' logs into bounded buffers, which outlast the pods.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::sleep;

use crate::cluster::{ApiResult, Backoff, ClusterHandle};
use crate::model::{JsonExt, Object, ObjectId, Uid};

pub const LINES_KEPT: usize = 2000;
const LINE_BYTES: usize = 2000;
const STREAMS_KEPT: usize = 24;
/// A container that writes without end must not take the keyboard's share of the processor.
const READ_PAUSE: Duration = Duration::from_millis(1);

#[derive(Clone, Debug, Default, PartialEq)]
pub enum StreamState {
    #[default]
    Open,
    Ended,
    Broken(String),
}

#[derive(Debug, Default)]
pub struct Buffer {
    lines: VecDeque<String>,
    unfinished: Vec<u8>,
    pub dropped: usize,
    pub state: StreamState,
}

impl Buffer {
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let unfinished = (!self.unfinished.is_empty()).then(|| String::from_utf8_lossy(&self.unfinished).into_owned());
        self.lines.iter().cloned().chain(unfinished)
    }

    fn take_in(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend(piece.iter().take(LINE_BYTES.saturating_sub(self.unfinished.len())));
            if piece.ends_with(b"\n") {
                self.lines
                    .push_back(String::from_utf8_lossy(&std::mem::take(&mut self.unfinished)).trim_end().to_owned());
            }
            if self.lines.len() > LINES_KEPT {
                self.lines.pop_front();
                self.dropped += 1;
            }
        }
    }
}

/// One run of one container.
pub struct Stream {
    /// The app's object that the pod is, or belongs to.
    owner: (ObjectId, Uid),
    run: (Uid, String, i64),
    /// `pod/container`.
    pub label: String,
    buffer: Arc<Mutex<Buffer>>,
    task: AbortHandle,
}

impl Stream {
    pub fn buffer(&self) -> MutexGuard<'_, Buffer> {
        lock(&self.buffer)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn lock(buffer: &Mutex<Buffer>) -> MutexGuard<'_, Buffer> {
    buffer.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Logs {
    api: ClusterHandle,
    redraw: Arc<Notify>,
    /// Oldest first.
    streams: Vec<Stream>,
}

impl Logs {
    pub(super) fn new(api: ClusterHandle, redraw: Arc<Notify>) -> Self {
        Self { api, redraw, streams: Vec::new() }
    }

    pub fn of(&self, owner: &ObjectId) -> impl Iterator<Item = &Stream> {
        self.streams.iter().filter(move |stream| stream.owner.0 == *owner)
    }

    /// Follows the containers that have started in these pods, each given with its owner, as far as there is room.
    pub fn follow(&mut self, pods: &[(Object, Object)]) {
        let started = pods.iter().flat_map(|(owner, pod)| {
            let statuses = pod
                .json()
                .list("/status/initContainerStatuses")
                .iter()
                .chain(pod.json().list("/status/containerStatuses"));
            let has_run = statuses
                .filter(|status| status["state"]["waiting"].is_null() || status["lastState"]["terminated"].is_object());
            has_run.map(move |status| {
                (
                    owner,
                    pod,
                    (pod.uid().clone(), status.text("/name").to_owned(), status.int("/restartCount").unwrap_or(0)),
                )
            })
        });
        let wanted: Vec<_> = started.take(STREAMS_KEPT / 2).collect();
        for (owner, pod, run) in &wanted {
            if self.streams.iter().any(|stream| stream.run == *run && stream.owner.0 == *owner.id()) {
                continue;
            }
            self.streams.retain(|stream| stream.owner.0 != *owner.id() || stream.owner.1 == *owner.uid());
            if self.streams.len() >= STREAMS_KEPT
                && let Some(oldest) =
                    self.streams.iter().position(|stream| wanted.iter().all(|(_, _, run)| stream.run != *run))
            {
                self.streams.remove(oldest);
            }
            self.streams.push(self.open(owner, pod, run.clone()));
        }
    }

    fn open(&self, owner: &Object, pod: &Object, run: (Uid, String, i64)) -> Stream {
        let buffer = Arc::<Mutex<Buffer>>::default();
        let reader = Reader { api: self.api.clone(), redraw: self.redraw.clone(), buffer: buffer.clone() };
        let task = tokio::spawn(reader.run(pod.id().clone(), run.1.clone())).abort_handle();
        let restart = if run.2 > 0 { format!(", restart {}", run.2) } else { String::new() };
        Stream {
            owner: (owner.id().clone(), owner.uid().clone()),
            label: format!("{}/{}{restart}", pod.id().name, run.1),
            run,
            buffer,
            task,
        }
    }
}

struct Reader {
    api: ClusterHandle,
    redraw: Arc<Notify>,
    buffer: Arc<Mutex<Buffer>>,
}

impl Reader {
    fn edit(&self, change: impl FnOnce(&mut Buffer)) {
        change(&mut lock(&self.buffer));
        self.redraw.notify_one();
    }

    async fn run(self, pod: ObjectId, container: String) {
        let mut backoff = Backoff::default();
        while let Err(error) = self.read(&pod, &container).await {
            self.edit(|buffer| buffer.state = StreamState::Broken(error.message.clone()));
            if !error.cause.is_outage() {
                return;
            }
            sleep(backoff.next(error.retry_after)).await;
        }
        self.edit(|buffer| buffer.state = StreamState::Ended);
    }

    async fn read(&self, pod: &ObjectId, container: &str) -> ApiResult<()> {
        let mut chunks = self.api.cluster().logs(pod, container, LINES_KEPT).await?;
        self.edit(|buffer| *buffer = Buffer::default());
        while let Some(chunk) = chunks.next().await.transpose()? {
            self.edit(|buffer| buffer.take_in(&chunk));
            sleep(READ_PAUSE).await;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_without_end_or_without_line_breaks_stays_bounded() {
        let mut buffer = Buffer::default();
        (0..3 * LINES_KEPT).for_each(|n| buffer.take_in(format!("line {n}\r\n").as_bytes()));
        (0..100).for_each(|_| buffer.take_in(&[b'x'; 10_000]));
        let lines: Vec<String> = buffer.lines().collect();
        assert_eq!((lines.len(), buffer.dropped, &*lines[0]), (LINES_KEPT + 1, 2 * LINES_KEPT, "line 4000"));
        assert_eq!(lines[LINES_KEPT].len(), LINE_BYTES);
    }
}
