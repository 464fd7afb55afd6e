//! The last lines of a container's log, read once as evidence.

use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use tokio::time::timeout;

use super::{ApiErrorKind, ApiResult, ClusterHandle, LogRequest};
use crate::model::container::Container;
use crate::model::log_lines::is_a_stack_frame;
use crate::model::{Object, ObjectId, Uid, kinds, text};

/// Enough to reach past a long stack trace.
const LINES: usize = 400;
/// For a dump of every thread, whose reason stands at its very start.
const LINES_OF_A_DUMP: usize = 20_000;
const MOST_BYTES: usize = 4 << 20;
const LONGEST_LINE: usize = 2000;
/// A kubelet that is down must not hold up the answer.
const READ_TIMEOUT: Duration = Duration::from_secs(3);
/// The kubelet sends this with a success status, as if it were the log.
const DISCARDED: &str = "unable to retrieve container logs for";

/// One run of one container.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogKey {
    pub pod: ObjectId,
    uid: Uid,
    container: String,
    run: Run,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Run {
    Running { restarts: i64 },
    Ended { since: Option<Timestamp>, at: Option<Timestamp>, has_successor: bool },
}

/// The lines as the container wrote them, or why they cannot be read. Mask them before they are shown.
pub type LogTail = Result<Vec<String>, String>;

impl LogKey {
    pub fn of_running(pod: &Object, container: &Container<'_>) -> Self {
        Self::new(pod, container, Run::Running { restarts: container.restarts })
    }

    pub fn of_latest_exit(pod: &Object, container: &Container<'_>) -> Self {
        let (since, at) = container.latest_exit().map(|exit| (exit.started_at, exit.finished_at)).unwrap_or_default();
        Self::new(pod, container, Run::Ended { since, at, has_successor: container.is_running() })
    }

    fn new(pod: &Object, container: &Container<'_>, run: Run) -> Self {
        Self { pod: pod.id().clone(), uid: pod.uid().clone(), container: container.name.to_owned(), run }
    }

    /// The log of a run that has ended never changes.
    pub fn may_grow(&self) -> bool {
        matches!(self.run, Run::Running { .. })
    }
}

/// Splits off the time that the kubelet puts in front of each line.
pub fn split_time(line: &str) -> (Option<Timestamp>, &str) {
    let (time, rest) = line.split_once(' ').unwrap_or((line, ""));
    time.parse().map_or((None, line), |time| (Some(time), rest))
}

pub async fn read(api: &ClusterHandle, key: &LogKey) -> LogTail {
    let tail = timeout(READ_TIMEOUT, read_run(api, key)).await;
    tail.map_err(|_| "the kubelet did not answer in time".to_owned())?.map_err(|error| error.message)
}

async fn read_run(api: &ClusterHandle, key: &LogKey) -> ApiResult<Vec<String>> {
    let Run::Ended { since, at, has_successor } = key.run else { return Ok(request(api, key, false).await?.1) };
    // The container may have started or ended again since its status was written.
    let is_later =
        |began: Option<Timestamp>| began.zip(at).is_some_and(|(began, at)| began.as_second() > at.as_second());
    match request(api, key, has_successor).await {
        // A first restart is immediate, so lines from the second of the exit may be those of the next run.
        Ok((Some(began), lines))
            if !has_successor && since < at && at.is_some_and(|at| at.as_second() == began.as_second()) =>
        {
            let previous = request(api, key, true).await.ok().filter(|(began, _)| *began >= since && began.is_some());
            Ok(previous.map_or(lines, |(_, lines)| lines))
        }
        Ok((began, lines)) if has_successor || !(lines.is_empty() || is_later(began)) => Ok(lines),
        Err(error) if error.cause.is_refusal() => Err(error),
        first => request(api, key, !has_successor).await.or(first).map(|(_, lines)| lines),
    }
}

/// Also gives the time of the first line.
async fn request(api: &ClusterHandle, key: &LogKey, is_previous: bool) -> ApiResult<(Option<Timestamp>, Vec<String>)> {
    let is_a_message = |line: &String| !line.is_empty() && !is_a_stack_frame(line);
    let (began, lines) = download(api, key, is_previous, LINES).await?;
    if lines.len() < LINES || lines.iter().filter(|line| is_a_message(line)).count() > LINES / 10 {
        return Ok((began, lines));
    }
    let (began, mut lines) = download(api, key, is_previous, LINES_OF_A_DUMP).await?;
    lines.retain(is_a_message);
    Ok((began, lines.split_off(lines.len().saturating_sub(LINES))))
}

async fn download(
    api: &ClusterHandle,
    key: &LogKey,
    is_previous: bool,
    lines: usize,
) -> ApiResult<(Option<Timestamp>, Vec<String>)> {
    let request =
        LogRequest { pod: key.pod.clone(), container: key.container.clone(), lines, is_previous, follows: false };
    let transfer = async {
        let (mut chunks, mut bytes) = (api.cluster().logs(&request).await?, Vec::new());
        while let Some(chunk) = chunks.next().await.transpose()? {
            bytes.extend(chunk);
            if bytes.len() > MOST_BYTES {
                bytes.drain(..MOST_BYTES / 2);
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    let log = api.limited(&kinds::POD, transfer).await?;
    if log.starts_with(DISCARDED) {
        return Err(ApiErrorKind::NotFound.error("the node no longer has it"));
    }
    let lines = log.lines().map(|line| text::without_colours(split_time(line).1).chars().take(LONGEST_LINE).collect());
    Ok((log.lines().next().and_then(|line| split_time(line).0), lines.collect()))
}
