//! Custom resources whose finalizers nothing will remove once their operator is deleted.

use std::collections::HashSet;

use futures::future::join_all;

use super::assess::Assessor;
use super::impact::DeletionImpact;
use crate::cluster::{Detail, scan};
use crate::model::object::defined_kind;
use crate::model::{Diagnostic, Object, Uid, WatchScope, kinds, text};

const NAMED: usize = 20;

impl Assessor<'_> {
    /// One warning for each of the app's `crds` that has such objects, if `deleted` holds what may be its operator.
    pub async fn unhandled_finalizers(self, crds: &[Object], deleted: &[&DeletionImpact]) -> Vec<Diagnostic> {
        let going = || {
            deleted.iter().flat_map(|impact| {
                let cascade = impact.cascade.iter().map(|object| (&object.id, &object.uid));
                cascade.chain([(impact.target.id(), impact.target.uid())])
            })
        };
        let operators = [kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::DAEMON_SET];
        if !going().any(|(id, _)| operators.contains(&id.kind)) {
            return Vec::new();
        }
        let going: HashSet<&Uid> = going().map(|(_, uid)| uid).collect();
        let checks: Vec<_> = crds.iter().map(|crd| self.unhandled_finalizers_of(crd, &going)).collect();
        join_all(checks).await.into_iter().flatten().collect()
    }

    async fn unhandled_finalizers_of(self, crd: &Object, going: &HashSet<&Uid>) -> Option<Diagnostic> {
        let kind = defined_kind(crd.json());
        let message = match scan::list(self.api, &WatchScope::new(kind.clone(), ""), Detail::Metadata).await {
            Err(error) => {
                format!("cannot see whether objects of the kind {kind} still need this app's operator: {error}")
            }
            Ok(objects) => {
                let is_unhandled =
                    |object: &&Object| object.finalizers().next().is_some() && !going.contains(object.uid());
                let ids: Vec<_> = objects.iter().filter(is_unhandled).map(Object::id).collect();
                if ids.is_empty() {
                    return None;
                }
                format!(
                    "without this app's operator, nothing may remove the finalizers of {}: {}",
                    text::count(ids.len(), &format!("{} object", kind.kind)),
                    text::some_of(ids, NAMED)
                )
            }
        };
        Some(Diagnostic::new(message).fix("delete them first, while the operator still runs"))
    }
}
