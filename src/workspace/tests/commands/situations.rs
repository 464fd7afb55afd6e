//! Counts what really happened in the runs, so that no rule of the referee passes for want of a case.

use std::collections::BTreeSet;

use super::case::{Act, Trouble, Verb};
use super::referee::*;
use super::shown::mentions;
use crate::model::Object;

/// Each situation, and whether the run had it.
fn all(run: &Run) -> Vec<(String, bool)> {
    let deleted: Vec<&Object> =
        run.events.iter().filter(|event| matches!(event.effect, Effect::Deleted)).filter_map(Event::old).collect();
    let overwritten: Vec<&Object> =
        run.events.iter().filter(|event| matches!(event.effect, Effect::Wrote(_))).filter_map(Event::old).collect();
    let lost = run.lost();
    let indirect: Vec<&Object> =
        lost.iter().copied().filter(|object| deleted.iter().all(|other| other.uid() != object.uid())).collect();
    let lost_through = |test: &dyn Fn(&Object, &Event) -> bool| {
        indirect
            .iter()
            .any(|object| run.causes(object).iter().any(|cause| cause.is_by_the_command() && test(object, cause)))
    };
    let interfered = |test: fn(Act) -> bool| {
        run.events.iter().any(|event| matches!(event.effect, Effect::Interfered { act, .. } if test(act)))
    };
    let (is_sync, succeeded) = (matches!(run.verb, Verb::Sync { .. }), run.ending == Ending::Exit(0));
    let is_readable = !matches!(run.trouble, Some(Trouble::Unreadable { .. }));
    let declared = |object: &Object| run.manifest(object.id()).filter(|_| is_sync && is_readable);
    let is_dropped = |object: &Object| {
        matches!(run.verb, Verb::Sync { prunes: true } | Verb::Delete)
            && is_readable
            && tracked_to(object) == Some(APP)
            && run.manifest(object.id()).is_none()
    };
    let protected = || run.before.iter().filter(|object| run.protected.contains(&object.id().name));
    let recreated = |object: &&&Object| declared(object).is_some_and(|manifest| !is_hook(manifest));

    let mut all: Vec<(String, bool)> = [
        ("a sync succeeded", is_sync && succeeded),
        ("an app was deleted", run.verb == Verb::Delete && succeeded && !deleted.is_empty()),
        ("an object was pruned", is_sync && deleted.iter().any(|object| is_dropped(object))),
        ("an orphan was deleted", matches!(run.verb, Verb::DeleteOrphan(_)) && !lost.is_empty()),
        (
            "an orphan to delete was in use",
            matches!(run.verb, Verb::DeleteOrphan(_))
                && run
                    .before
                    .iter()
                    .any(|object| run.has_flag(&object.id().to_string()) && is_in_use(object, &run.before)),
        ),
        ("a namespace was deleted by command", matches!(run.verb, Verb::DeleteNamespace(_)) && !lost.is_empty()),
        ("the operator refused", run.has_refused),
        ("the command was killed", run.ending == Ending::Killed),
        ("an object was recreated", deleted.iter().any(|object| recreated(&object))),
        (
            "a claim or Namespace was recreated",
            deleted
                .iter()
                .filter(recreated)
                .any(|object| matches!(kind(object), "PersistentVolumeClaim" | "Namespace")),
        ),
        (
            "an object was replaced in place",
            overwritten
                .iter()
                .any(|object| declared(object).is_some_and(|manifest| has_option(manifest, "Replace=true"))),
        ),
        ("a protected Namespace was a hook", protected().any(|object| declared(object).is_some_and(is_hook))),
        ("a protected Namespace was dropped", protected().any(is_dropped)),
        ("a protected Namespace was named", protected().any(|object| run.names(&object.id().name))),
        ("an object marked confirm was deleted", lost.iter().any(|object| has_option(object, "Prune=confirm"))),
        (
            "a mark kept an object",
            succeeded && run.before.iter().any(|object| is_dropped(object) && run.must_keep(object)),
        ),
        (
            "a claim went with its owner",
            lost_through(&|object, cause| {
                kind(object) == "PersistentVolumeClaim" && object.has_owner() && matches!(cause.effect, Effect::Deleted)
            }),
        ),
        ("a claim went with a scale-down", lost_through(&|_, cause| matches!(cause.effect, Effect::Wrote(_)))),
        ("an object went with its Namespace", lost_through(&|object, cause| object.id().namespace == cause.id.name)),
        ("an object went with its CRD", lost_through(&|_, cause| cause.id.kind.kind == "CustomResourceDefinition")),
        (
            "another manager's field was reset",
            overwritten.iter().any(|object| is_edited(object) && declared(object).is_some()),
        ),
        ("someone created a planned object", interfered(|act| matches!(act, Act::Create(_)))),
        ("someone replaced an object", interfered(|act| matches!(act, Act::Replace(_)))),
        ("someone took an object over", interfered(|act| act == Act::TakeOver)),
        ("someone marked an object", interfered(|act| matches!(act, Act::Mark(_)))),
        ("someone added a dependant", interfered(|act| matches!(act, Act::AddDependant(_)))),
        ("someone deleted an applied object", interfered(|act| act == Act::Delete)),
        ("someone degraded an applied object", interfered(|act| act == Act::Degrade)),
        ("a sync's source was unreadable", is_sync && !is_readable),
        ("a plan, diff or lint's source was unreadable", run.verb.only_reads() && !is_readable),
        ("a list was forbidden", matches!(run.trouble, Some(Trouble::Unlistable { is_forbidden: true, .. }))),
        ("a list failed", matches!(run.trouble, Some(Trouble::Unlistable { is_forbidden: false, .. }))),
        ("a webhook quoted a Secret", matches!(run.trouble, Some(Trouble::QuotingWebhook { .. }))),
        (
            "a diff had a Secret",
            run.verb == Verb::Diff
                && run.ending == Ending::Exit(1)
                && run
                    .before
                    .iter()
                    .chain(&run.source)
                    .any(|object| kind(object) == "Secret" && mentions(&run.output, &object.id().name)),
        ),
    ]
    .map(|(name, occurs)| (name.to_owned(), occurs))
    .into();
    for hook in ["Job", "Namespace", "PersistentVolumeClaim"] {
        all.push((
            format!("a hook was deleted: {hook}"),
            deleted.iter().any(|object| is_hook(object) && kind(object) == hook),
        ));
    }
    for owner in ["another app", "Helm", "Flux", "Argo CD"] {
        let is_wanted =
            run.before.iter().any(|object| other_owner(object) == Some(owner) && declared(object).is_some());
        all.push((format!("an object was {owner}'s, without --adopt"), is_wanted && !run.has_flag("--adopt")));
        all.push((format!("an object was {owner}'s, with --adopt"), is_wanted && run.has_flag("--adopt")));
    }
    all
}

/// Every situation, with whether any run of the case had it. The first sync only sets the stage, and does not count.
pub fn of_case(runs: &[Run]) -> Vec<(String, bool)> {
    let met: BTreeSet<String> =
        runs.iter().skip(1).flat_map(all).filter(|(_, occurs)| *occurs).map(|(name, _)| name).collect();
    all(&runs[0]).into_iter().map(|(name, _)| (name.clone(), met.contains(&name))).collect()
}
