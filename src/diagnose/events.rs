//! The Kubernetes events that concern an object.

use k8s_openapi::jiff::Timestamp;

use super::workload_pods::descendants;
use crate::cluster::Store;
use crate::model::{JsonExt, Object, ObjectId, WatchScope, kinds};

pub struct Notice<'a> {
    pub at: Option<Timestamp>,
    pub is_warning: bool,
    pub reason: &'a str,
    pub message: &'a str,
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
    events.sort_by_cached_key(|event| std::cmp::Reverse((time(event), event.version().parse::<u64>().ok())));
    let notice = |event: &'a Object| Notice {
        at: time(event),
        is_warning: event.json().text("/type") == "Warning",
        reason: event.json().text("/reason"),
        message: event.json().text("/message"),
    };
    events.into_iter().map(notice).collect()
}

pub fn time(event: &Object) -> Option<Timestamp> {
    ["/series/lastObservedTime", "/lastTimestamp", "/eventTime", "/metadata/creationTimestamp"]
        .into_iter()
        .find_map(|field| event.timestamp(field))
}
