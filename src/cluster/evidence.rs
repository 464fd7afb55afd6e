//! The logs that a diagnosis quotes, and what it has asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::Detail;
use super::log_tail::{LogKey, LogTail};
use crate::model::masking::SecretValues;
use crate::model::{Object, ObjectId, WatchScope};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    List(WatchScope, Detail),
    /// For a kind of which a cluster has too many to list for one.
    Object(ObjectId),
    Log(LogKey),
}

/// The part of an inventory that is no object.
#[derive(Debug, Default)]
pub struct Evidence {
    pub logs: BTreeMap<LogKey, Arc<LogTail>>,
    /// The objects that were asked for one by one, whether or not they were found.
    pub fetched: BTreeMap<ObjectId, Option<Object>>,
    /// They are hidden in whatever is quoted.
    pub secrets: Arc<SecretValues>,
    /// Set where a quote may be stored or passed on. The Secrets of a pod are then read with its log, to hide them too.
    pub reads_secrets: bool,
    /// A check does no I/O. It notes here what it would read, and is run again once that has arrived.
    asked: Mutex<BTreeSet<Need>>,
}

impl Evidence {
    pub fn ask(&self, need: Need) {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner).insert(need);
    }

    /// All that was asked for since the last call.
    pub fn take_needs(&self) -> BTreeSet<Need> {
        std::mem::take(&mut self.asked.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
