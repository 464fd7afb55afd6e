//! The Kubernetes events that concern an object.

use jiff::Timestamp;

use super::workload_pods::descendants;
use crate::cluster::Store;
use crate::model::{JsonExt, Object, ObjectId, WatchScope, kinds};

pub struct Notice<'a> {
    pub at: Option<Timestamp>,
    pub is_warning: bool,
    pub reason: &'a str,
    pub message: &'a str,
    pub count: i64,
    pub reporter: &'a str,
    /// Such as `spec.containers{app}`.
    field_path: &'a str,
}

impl Notice<'_> {
    /// `Back-off pulling image (3 times)`.
    pub fn words(&self) -> String {
        let message = self.message.trim();
        if self.count > 1 { format!("{message} ({} times)", self.count) } else { message.to_owned() }
    }

    /// One that names no container is about them all.
    pub fn is_about(&self, container: &str) -> bool {
        self.field_path.is_empty() || self.field_path.ends_with(&format!("{{{container}}}"))
    }

    /// A warning that a healthy start also brings.
    pub fn is_routine(&self) -> bool {
        matches!(
            self.reason,
            "FailedScheduling" | "DNSConfigForming" | "MissingClusterDNS" | "FailedToRetrieveImagePullSecret"
        ) || self.message.contains("failed to sync")
            || self.message.contains("the object has been modified")
    }
}

/// Events about cluster-scoped objects are filed in `default`.
pub fn scope(id: &ObjectId) -> WatchScope {
    WatchScope::new(kinds::EVENT, if id.namespace.is_empty() { "default" } else { &id.namespace })
}

/// About the object and what it owns, newest first.
pub fn about<'a>(store: &'a Store, object: &Object) -> Vec<Notice<'a>> {
    let family: Vec<&str> =
        descendants(store, object).into_iter().chain([object]).map(|o| o.uid().0.as_str()).collect();
    let mut events: Vec<&Object> = store.objects(&scope(object.id())).collect();
    events.retain(|event| family.contains(&event.json().text("/involvedObject/uid")));
    newest_first(events)
}

pub fn newest_first<'a>(mut events: Vec<&'a Object>) -> Vec<Notice<'a>> {
    events.sort_by_cached_key(|event| std::cmp::Reverse((time(event), event.version().parse::<u64>().ok())));
    let notice = |event: &'a Object| Notice {
        at: time(event),
        is_warning: event.json().text("/type") == "Warning",
        reason: event.json().text("/reason"),
        message: event.json().text("/message"),
        count: event.json().int("/series/count").or(event.json().int("/count")).unwrap_or(1),
        reporter: event.json()["source"]["component"].as_str().unwrap_or(event.json().text("/reportingComponent")),
        field_path: event.json().text("/involvedObject/fieldPath"),
    };
    events.into_iter().map(notice).collect()
}

fn time(event: &Object) -> Option<Timestamp> {
    ["/series/lastObservedTime", "/lastTimestamp", "/eventTime", "/metadata/creationTimestamp"]
        .into_iter()
        .find_map(|field| event.timestamp(field))
}
