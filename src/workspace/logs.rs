//! Follows containers' logs into bounded buffers, which outlast the pods.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::state::Workspace;
use crate::cluster::{ApiResult, Backoff, ClusterHandle, LogRequest, log_tail};
use crate::diagnose::workload_pods;
use crate::model::container::{self, Container};
use crate::model::log_lines::KeyBlock;
use crate::model::masking::SecretValues;
use crate::model::secret::HIDDEN;
use crate::model::{Access, Object, ObjectId, Uid, text};

const LINES_KEPT: usize = 2000;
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

#[derive(Clone, Debug, PartialEq)]
pub struct LogLine {
    pub time: Option<Timestamp>,
    /// With its colours, and with credentials hidden.
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Buffer {
    lines: VecDeque<LogLine>,
    unfinished: Vec<u8>,
    secrets: Arc<SecretValues>,
    key_block: KeyBlock,
    pub dropped: usize,
    pub state: StreamState,
}

impl Buffer {
    pub fn lines(&self) -> impl Iterator<Item = LogLine> {
        let unfinished = (!self.unfinished.is_empty()).then(|| self.parse(&self.unfinished).0);
        self.lines.iter().cloned().chain(unfinished)
    }

    /// Also gives where the log stands after this line.
    fn parse(&self, bytes: &[u8]) -> (LogLine, KeyBlock) {
        let line = String::from_utf8_lossy(bytes);
        let (time, coloured) = log_tail::split_time(line.trim_end());
        // A colour between a name and its value must not keep that value from being found.
        let plain = text::without_colours(coloured);
        let mut key_block = self.key_block;
        let masked = if key_block.takes(&plain) { HIDDEN.to_owned() } else { self.secrets.mask(&plain) };
        (LogLine { time, text: if masked == plain { coloured.to_owned() } else { masked } }, key_block)
    }

    fn take_in(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend(piece.iter().take(LINE_BYTES.saturating_sub(self.unfinished.len())));
            if piece.ends_with(b"\n") {
                let bytes = std::mem::take(&mut self.unfinished);
                let (line, key_block) = self.parse(&bytes);
                self.lines.push_back(line);
                self.key_block = key_block;
            }
            if self.lines.len() > LINES_KEPT {
                self.lines.pop_front();
                self.dropped += 1;
            }
        }
    }
}

/// One container of one pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerId {
    pub pod: ObjectId,
    pub name: String,
}

/// A log to follow: the latest run of a container, or the one before its last restart.
pub struct Wanted {
    /// The object that the pod is, or belongs to.
    pub owner: Object,
    pub pod: Object,
    pub container: String,
    pub is_previous: bool,
}

/// One run of one container.
pub struct Stream {
    owner: (ObjectId, Uid),
    pub container: ContainerId,
    is_previous: bool,
    /// Tells it from the container's other runs.
    run: (Uid, i64),
    buffer: Arc<Mutex<Buffer>>,
    task: AbortHandle,
}

impl Stream {
    pub fn buffer(&self) -> MutexGuard<'_, Buffer> {
        lock(&self.buffer)
    }

    fn is_of(&self, wanted: &Wanted) -> bool {
        self.owner.0 == *wanted.owner.id()
            && self.container.pod == *wanted.pod.id()
            && self.container.name == wanted.container
            && self.is_previous == wanted.is_previous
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

impl Wanted {
    /// None while there is no such log.
    fn run(&self) -> Option<(Uid, i64)> {
        let container = container::of(&self.pod).into_iter().find(|container| container.name == self.container)?;
        let number = match self.is_previous {
            true => container.last_exit?.finished_at.map_or(container.restarts, |at| at.as_second()),
            false => container.has_run().then_some(container.restarts)?,
        };
        Some((self.pod.uid().clone(), number))
    }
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

    pub fn find(&self, owner: &ObjectId, container: &ContainerId, is_previous: bool) -> Option<&Stream> {
        self.of(owner).find(|stream| stream.container == *container && stream.is_previous == is_previous)
    }

    /// Opens those that are not open yet, as far as there is room.
    fn follow(&mut self, wanted: &[Wanted], secrets: &SecretValues) {
        for log in wanted.iter().take(STREAMS_KEPT / 2) {
            let Some(run) = log.run() else { continue };
            if self.streams.iter().any(|stream| stream.is_of(log) && stream.run == run) {
                continue;
            }
            let is_of_an_earlier_owner =
                |stream: &Stream| stream.owner.0 == *log.owner.id() && stream.owner.1 != *log.owner.uid();
            self.streams.retain(|stream| !stream.is_of(log) && !is_of_an_earlier_owner(stream));
            if self.streams.len() >= STREAMS_KEPT
                && let Some(oldest) = self.streams.iter().position(|stream| !wanted.iter().any(|log| stream.is_of(log)))
            {
                self.streams.remove(oldest);
            }
            self.streams.push(self.open(log, run, secrets));
        }
    }

    fn open(
        &self,
        Wanted { owner, pod, container, is_previous }: &Wanted,
        run: (Uid, i64),
        secrets: &SecretValues,
    ) -> Stream {
        let buffer =
            Arc::new(Mutex::new(Buffer { secrets: secrets.with_variables_of(pod).into(), ..Buffer::default() }));
        let reader = Reader { api: self.api.clone(), redraw: self.redraw.clone(), buffer: buffer.clone() };
        let (pod, is_previous) = (pod.id().clone(), *is_previous);
        let request = LogRequest {
            pod: pod.clone(),
            container: container.clone(),
            lines: LINES_KEPT,
            is_previous,
            follows: !is_previous,
        };
        Stream {
            owner: (owner.id().clone(), owner.uid().clone()),
            container: ContainerId { pod, name: container.clone() },
            task: tokio::spawn(reader.run(request)).abort_handle(),
            is_previous,
            run,
            buffer,
        }
    }
}

impl Workspace {
    pub fn logs(&self) -> &Logs {
        &self.logs
    }

    /// Follows the log on screen, and those of the running hooks, whose pods may be gone a moment after they end.
    pub fn follow_logs(&mut self, mut shown: Option<(Access, Wanted)>) {
        for (access, other) in &mut self.others {
            other.follow_logs(shown.take_if(|(shown, _)| shown == access));
        }
        let mut wanted = Vec::from_iter(shown.filter(|(shown, _)| shown == self.api.access()).map(|(_, log)| log));
        for hook in self.direct.running_hooks() {
            for pod in workload_pods::pods(self.direct.objects(), hook) {
                let log = |container: Container<'_>| Wanted {
                    owner: hook.clone(),
                    pod: pod.clone(),
                    container: container.name.into(),
                    is_previous: false,
                };
                wanted.extend(container::of(pod).into_iter().filter(Container::has_run).map(log));
            }
        }
        self.logs.follow(&wanted, self.direct.secret_values());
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

    async fn run(self, request: LogRequest) {
        let mut backoff = Backoff::default();
        while let Err(error) = self.read(&request).await {
            self.edit(|buffer| buffer.state = StreamState::Broken(error.message.clone()));
            if !error.cause.is_outage() {
                return;
            }
            sleep(backoff.next(error.retry_after)).await;
        }
        self.edit(|buffer| buffer.state = StreamState::Ended);
    }

    async fn read(&self, request: &LogRequest) -> ApiResult<()> {
        let mut chunks = self.api.cluster().logs(request).await?;
        self.edit(|buffer| *buffer = Buffer { secrets: buffer.secrets.clone(), ..Buffer::default() });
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
        let lines: Vec<String> = buffer.lines().map(|line| line.text).collect();
        assert_eq!((lines.len(), buffer.dropped, &*lines[0]), (LINES_KEPT + 1, 2 * LINES_KEPT, "line 4000"));
        assert_eq!(lines[LINES_KEPT].len(), LINE_BYTES);
    }

    #[test]
    fn every_line_of_a_private_key_is_hidden() {
        let mut buffer = Buffer::default();
        buffer.take_in(b"-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----\nready");
        assert_eq!(Vec::from_iter(buffer.lines().map(|line| line.text)), [HIDDEN, HIDDEN, HIDDEN, "ready"]);
    }

    #[test]
    fn a_line_keeps_its_time_and_colours_but_no_credential() {
        let mut buffer = Buffer::default();
        buffer.take_in(b"2026-01-02T03:04:05.6Z \x1b[31mred\x1b[0m\n\x1b[36mpassword\x1b[0m=hunter2");
        let lines: Vec<_> = buffer.lines().map(|line| (line.time.map(|time| time.to_string()), line.text)).collect();
        assert_eq!(
            lines,
            [(Some("2026-01-02T03:04:05.6Z".into()), "\x1b[31mred\x1b[0m".into()), (None, "password=(hidden)".into())]
        );
    }
}
