//! One deletion that is to be assessed.

use super::policy::DeleteContext;
use crate::model::options::Propagation;
use crate::model::{Object, SyncOptions};

#[derive(Clone, Debug)]
pub struct Deletion {
    pub object: Object,
    /// The object's own, over those of its app.
    pub options: SyncOptions,
    pub context: DeleteContext,
}

impl Deletion {
    /// For an object that no app's options bear on.
    pub fn of(object: &Object, context: DeleteContext) -> Self {
        Self { object: object.clone(), options: object.options(), context }
    }

    /// A hook's pods must never outlive it, so its options are ignored.
    pub(super) fn propagation(&self) -> Option<Propagation> {
        self.options.propagation.filter(|_| self.object.hook().is_none())
    }
}
