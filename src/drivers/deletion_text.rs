//! What the operator is shown before something is destroyed, whichever driver does it.

use super::proposal::Summary;
use super::styled_text::{StyledLine, plain, styled};
use crate::diagnose::describe::Tone;
use crate::diagnose::finalizer_risk;
use crate::health;
use crate::model::app::AppName;
use crate::model::id::ObjectId;
use crate::model::text::{self, capitalized};
use crate::model::{JsonExt, Object, kinds};
use crate::safety::{DeletionImpact, Extent, MassPrune, controller_cascade};

pub fn named_deletion(impact: &DeletionImpact) -> Summary {
    let id = impact.target().id();
    let why = impact.confirm_reason().unwrap_or_default();
    let heading = match impact.cascade.len() {
        _ if impact.extent == Extent::CascadeOnly => "Any of these may be deleted:".to_owned(),
        // Those in another cluster are judged one by one.
        0 if controller_cascade::is_finalized_application(impact.target()) => {
            "Its objects go with it, as the review has listed them.".to_owned()
        }
        0 if impact.unseen.is_empty() => "This deletes nothing else.".to_owned(),
        0 => "This deletes nothing else that can be seen:".to_owned(),
        count => format!("This also deletes {}:", text::count(count, "object")),
    };
    let lines = impact.lines().into_iter().map(|line| styled(format!("  {line}"), Tone::Busy));
    let (title, lead, verb) = match impact.extent {
        Extent::Whole => ("DELETE", format!("Deleting {id} cannot be undone: {why}."), "Delete"),
        Extent::CascadeOnly => ("UPDATE", format!("Updating {id} may delete data: {why}."), "Update"),
    };
    let users = impact.usage_line().map(|line| styled(format!("{}.", capitalized(&line)), Tone::Bad));
    Summary {
        title: format!("{title} {} {}", id.kind.kind, id.name),
        lead: vec![styled(lead, Tone::Bad.bold())],
        must_read: 1 + impact.details.len() + usize::from(users.is_some()),
        body: users.into_iter().chain([plain(heading)]).chain(lines).collect(),
        verb,
        destroys: true,
    }
}

pub fn mass_prune(app: Option<&AppName>, pruned: &[ObjectId], mass: MassPrune) -> Summary {
    Summary {
        title: format!(
            "Prune {} of {}",
            if mass.pruned == mass.tracked { "all" } else { "most" },
            app.map_or("the app", AppName::as_str)
        ),
        lead: vec![styled(format!("Warning: {}. Is the source complete?", mass.sentence()), Tone::Bad.bold())],
        body: pruned.iter().map(|id| plain(format!("− {id}"))).collect(),
        verb: "Allow",
        destroys: true,
        ..Summary::default()
    }
}

pub fn object_deletion(impacts: &[DeletionImpact], kept: &[DeletionImpact]) -> Summary {
    if let ([one], []) = (impacts, kept)
        && one.confirm_reason().is_some()
    {
        return named_deletion(one);
    }
    let mut body: Vec<StyledLine> = kept
        .iter()
        .map(|impact| {
            styled(
                format!("= {} stays: {}", impact.target().id(), impact.forbidden_reason().unwrap_or_default()),
                Tone::Faint,
            )
        })
        .collect();
    for impact in impacts {
        body.push(styled(format!("− {}", impact.target().id()), Tone::Bad));
        if impacts.len() == 1 && impact.target().id().kind == kinds::POD {
            body.push(styled("    Its logs, and the files that it keeps outside a PVC, are lost.", Tone::Busy));
        }
        let is_empty = impact.target().id().kind == kinds::NAMESPACE
            && impact.keep_reason.is_none()
            && impact.cascade.iter().all(|object| matches!(&*object.id.name, "default" | "kube-root-ca.crt"));
        body.extend(
            impact
                .description()
                .into_iter()
                .filter(|_| !is_empty)
                .map(|line| styled(format!("    {line}"), Tone::Busy)),
        );
    }

    let keeper_of_one = if let [one] = impacts { keeper(one.target()) } else { None };
    let is_guarded = impacts.iter().any(|impact| impact.confirm_reason().is_some());
    Summary {
        title: format!("{} {}", if is_guarded { "DELETE" } else { "Delete" }, count(impacts)),
        lead: [styled("This cannot be undone.", Tone::Bad.bold())].into_iter().chain(keeper_of_one).collect(),
        must_read: body.len(),
        body,
        verb: "Delete",
        destroys: true,
    }
}

/// Who keeps this object, and so what follows a change to it by hand.
pub fn keeper(object: &Object) -> Option<StyledLine> {
    let owner = object.metadata().list("/ownerReferences").first();
    let words = match (owner, object.app(), object.annotation("meta.helm.sh/release-name")) {
        (Some(owner), ..) => format!("It belongs to the {} {}.", owner.text("/kind"), owner.text("/name")),
        (_, Some(app), _) => format!("Its tracking id names the app {app}."),
        (_, _, Some(release)) => format!("It belongs to the Helm release {release}."),
        _ if object.id().kind == kinds::POD => "It has no owner, so nothing starts it again.".into(),
        _ => return None,
    };
    Some(plain(words))
}

pub fn delete_pod(pod: &Object) -> Summary {
    Summary {
        title: format!("Delete {}", pod.id().short()),
        lead: vec![plain(format!("{} is left on an old revision: {}.", pod.id(), health::of(pod).message))],
        body: vec![plain(
            "Its StatefulSet waits for it to be ready, and so never replaces it. Once it is deleted, it is made again from the current template, with the same PVCs.",
        )],
        verb: "Delete",
        destroys: true,
        ..Summary::default()
    }
}

pub fn finalizer_removal(object: &Object, finalizer: &str) -> Summary {
    Summary {
        title: format!("REMOVE a finalizer from {}", object.id().short()),
        lead: vec![
            plain(format!("{finalizer} on {}", object.id())),
            styled(finalizer_risk::of(finalizer), Tone::Bad.bold()),
        ],
        verb: "Remove",
        destroys: true,
        ..Summary::default()
    }
}

/// `3 namespaces`, or `3 objects`.
pub fn count(impacts: &[DeletionImpact]) -> String {
    let are_namespaces = impacts.iter().all(|impact| impact.target().id().kind == kinds::NAMESPACE);
    text::count(impacts.len(), if are_namespaces { "namespace" } else { "object" })
}
