//! Keeps one scope current: list, watch, and start over when that fails.

use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::client::Client;
use super::store::Update;
use super::watch_budget::{Priority, WatchBudget};
use super::{ApiErrorKind, ApiResult, Backoff, Detail, retrying};
use crate::model::WatchScope;

/// How often to look for a kind that is missing or forbidden, unless woken sooner.
const SLOW_RETRY: Duration = Duration::from_secs(30);
/// A shorter outage while listing is not worth reporting.
const LIST_RETRY_TIMEOUT: Duration = Duration::from_secs(5);

/// What one watch asks the server for. No `version` means the preferred one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WatchTarget {
    pub scope: WatchScope,
    pub detail: Detail,
    pub version: Option<String>,
}

/// Never returns. `wake` ends a wait early, for when the caller knows that the scope can be read.
pub async fn follow(
    api: Client,
    target: WatchTarget,
    budget: &WatchBudget,
    priority: Priority,
    wake: &Notify,
    report: impl Fn(Update),
) {
    let WatchTarget { scope, detail, version } = target;
    let mut backoff = Backoff::default();
    let mut version = version.as_deref();
    loop {
        let began = Instant::now();
        let Err(error) = tokio::select! {
            biased;
            () = api.heartbeat.until_reconnected() => continue,
            ended = list_and_watch(&api, &scope, detail, version, (budget, priority), &report) => ended,
        };
        if began.elapsed() > SLOW_RETRY {
            backoff = Backoff::default();
        }
        tracing::debug!(%scope, %error, "watch ended");
        let wait = match error.cause {
            ApiErrorKind::KindMissing | ApiErrorKind::NotFound => {
                // Only discovery can tell a kind that is gone from a version that was retired.
                match api.discover().await.map(|catalog| catalog.get(&scope.kind).cloned()) {
                    Ok(None) if !api.catalog().unavailable.contains(&*scope.kind.group) => {
                        report(Update::KindMissing);
                        SLOW_RETRY
                    }
                    Ok(Some(info)) => {
                        version = version.filter(|version| info.serves(version));
                        backoff.next(None)
                    }
                    _ => {
                        report(Update::Lost(error.clone()));
                        backoff.next(None)
                    }
                }
            }
            // The server is well, and has only forgotten the past.
            ApiErrorKind::Expired => backoff.next(None),
            ApiErrorKind::Forbidden => {
                report(Update::Lost(error.clone()));
                SLOW_RETRY
            }
            _ => {
                report(Update::Lost(error.clone()));
                backoff.next(error.retry_after)
            }
        };
        tokio::select! {
            () = sleep(wait) => {}
            () = wake.notified(), if error.retry_after.is_none() => {}
        }
    }
}

async fn list_and_watch(
    api: &Client,
    scope: &WatchScope,
    detail: Detail,
    version: Option<&str>,
    (budget, priority): (&WatchBudget, Priority),
    report: impl Fn(Update),
) -> ApiResult<Infallible> {
    let collection = retrying(LIST_RETRY_TIMEOUT, || api.collection(scope, version)).await?;
    // Without room for a watch, the scope is listed again and again.
    let (mut reached, _slot) = loop {
        let began = Instant::now();
        let listing = retrying(LIST_RETRY_TIMEOUT, || api.list_at(&collection, detail)).await?;
        let slot = budget.take_slot(api.cluster().limits().watches, priority, listing.objects.is_empty());
        let version = listing.version.clone();
        report(Update::Listed(listing));
        match slot {
            Some(slot) => break (version, slot),
            None => budget.until_next_list(priority, began.elapsed()).await,
        }
    };

    let mut backoff = Backoff::default();
    // One refusal must not undo a list that has only just come.
    let mut retry_timeout = LIST_RETRY_TIMEOUT;
    loop {
        let opened = Instant::now();
        let mut events =
            retrying(std::mem::take(&mut retry_timeout), || api.watch(&collection, detail, &reached)).await?;
        while let Some(event) = events.next().await {
            let event = event?;
            event.version().clone_into(&mut reached);
            report(Update::Event(event));
        }
        // The server ends every watch in time. One that ends at once must not be reopened in a tight loop.
        if opened.elapsed() < Duration::from_secs(1) {
            sleep(backoff.next(None)).await;
        } else {
            backoff = Backoff::default();
        }
    }
}
