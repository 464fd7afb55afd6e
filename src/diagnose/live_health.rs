//! The health of an object, and of a whole app, as it stands in the store.

use crate::cluster::{Lookup, Store};
use crate::health::{self, Health, Status};
use crate::model::ObjectId;
use crate::model::annotations::IGNORE_HEALTHCHECK;
use crate::plan::{AppPlan, ProblemKind};

pub fn object(store: &Store, id: &ObjectId) -> Health {
    of_lookup(store.lookup(id))
}

pub fn of_lookup(lookup: Lookup<'_>) -> Health {
    match lookup {
        Lookup::Present(object) => health::of(object),
        Lookup::Absent => Status::Missing.because("not in the cluster"),
        Lookup::Unknown(why) => Status::Unknown.because(format!("cannot see it: {why}")),
    }
}

/// The worst of its objects. As in Argo CD, an app is Missing only when none of them exists.
pub fn app(store: &Store, plan: &AppPlan) -> Status {
    if plan.problems.iter().any(|problem| problem.kind == ProblemKind::Unseen) {
        return Status::Unknown;
    }
    let counts = |id: &&ObjectId| {
        store.lookup(id).object().is_none_or(|live| live.annotation(IGNORE_HEALTHCHECK) != Some("true"))
    };
    let tracked = plan.items().filter(|item| item.is_part_of_the_app());
    let statuses = tracked.map(|item| &item.id).filter(counts).map(|id| object(store, id).status);
    statuses.filter(|status| *status != Status::Missing).max().unwrap_or(Status::Missing)
}
