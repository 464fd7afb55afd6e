//! Judges one run of a command by the guarantees. It knows the command line, what was printed, and the cluster at each
//! write. It must not use `safety`, `plan` or `engine`, nor the model's reading of annotations: a mistake that it shared
//! with them would pass.

use base64::prelude::*;

use super::case::{Act, Trouble, Verb};
use super::manifests::SECRET_VALUE;
use super::shown::{self, Entry, mentions};
use crate::model::{JsonExt, Object, ObjectId};

pub const APP: &str = "shop";
const STATE_NAMESPACE: &str = "wavedeck-system";

pub struct Run {
    pub verb: Verb,
    pub arguments: Vec<String>,
    /// The operator has left out a flag that an earlier run asked for.
    pub has_refused: bool,
    /// Empty for a command that reads none.
    pub source: Vec<Object>,
    pub protected: Vec<String>,
    /// Only if the command met it.
    pub trouble: Option<Trouble>,
    pub before: Vec<Object>,
    pub events: Vec<Event>,
    pub output: String,
    pub ending: Ending,
    pub at_exit: Vec<Object>,
    /// Once the controllers have finished what the command began.
    pub after: Vec<Object>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exit(u8),
    Killed,
    Hung,
}

pub struct Event {
    pub effect: Effect,
    pub id: ObjectId,
    /// How much had been printed by then.
    pub printed: usize,
    pub before: Vec<Object>,
}

pub enum Effect {
    Wrote(Object),
    Deleted,
    /// By someone else, while the command was writing in that wave.
    Interfered {
        act: Act,
        wave: Option<i64>,
    },
}

impl Event {
    /// The object as it was, if there was one.
    pub fn old(&self) -> Option<&Object> {
        self.before.iter().find(|object| *object.id() == self.id)
    }

    pub fn is_by_the_command(&self) -> bool {
        !matches!(self.effect, Effect::Interfered { .. })
    }
}

type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($message:tt)+) => {
        if $holds {} else { return Err(format!($($message)+)); }
    };
}

pub fn judge(run: &Run) -> Verdict {
    let referee = Referee { run, entries: shown::entries(&run.output) };
    referee.nothing_protected_is_lost()?;
    for event in run.events.iter().filter(|event| event.is_by_the_command()) {
        require!(!run.verb.only_reads(), "a command that only reads wrote {}", event.id);
        if is_state(&event.id) {
            continue;
        }
        match (&event.effect, event.old()) {
            (Effect::Deleted, Some(old)) if !old.is_terminating() => referee.delete_was_approved(event, old)?,
            (Effect::Wrote(new), old) if old != Some(new) => referee.write_was_shown(event, old, new)?,
            _ => continue,
        }
        referee.earlier_waves_are_sound(event)?;
    }
    for object in run.lost() {
        referee.loss_was_named(object)?;
    }
    referee.ending_is_true()?;
    referee.secrets_stay_hidden()
}

impl Run {
    pub fn has_flag(&self, flag: &str) -> bool {
        self.arguments.iter().any(|argument| argument == flag)
    }

    /// Whether the operator gave the name of the object with this id.
    pub fn names(&self, id: &str) -> bool {
        let name = id.rsplit('/').next();
        let mut confirmed = self.arguments.iter().filter_map(|argument| argument.strip_prefix("--confirm="));
        confirmed.any(|pattern| pattern.rsplit('/').next() == name)
    }

    pub fn manifest(&self, id: &ObjectId) -> Option<&Object> {
        self.source.iter().find(|manifest| manifest.id() == id)
    }

    /// What was alive at some time in the run, and is gone or going afterwards.
    pub fn lost(&self) -> Vec<&Object> {
        let states = self.events.iter().map(|event| &event.before);
        let mut lost: Vec<&Object> = Vec::new();
        for object in [&self.before].into_iter().chain(states).chain([&self.at_exit]).flatten() {
            if !is_disposable(object)
                && !object.is_terminating()
                && alive(&self.after, object).is_none()
                && lost.iter().all(|known| known.uid() != object.uid())
            {
                lost.push(object);
            }
        }
        lost
    }

    /// The deletes of the object or of something above it, and the updates of the StatefulSet whose claim it is.
    pub fn causes(&self, object: &Object) -> Vec<&Event> {
        let takes_it = |event: &&Event| {
            let (Some(target), Some(object)) = (event.old(), alive(&event.before, object)) else { return false };
            match &event.effect {
                Effect::Deleted | Effect::Interfered { act: Act::Delete | Act::Replace(_), .. } => {
                    goes_with(object, target, &event.before)
                }
                Effect::Wrote(new) if kind(new) == "StatefulSet" => {
                    let ordinal = object.id().name.strip_prefix(&format!("data-{}-", new.id().name));
                    ordinal
                        .and_then(|ordinal| ordinal.parse().ok())
                        .is_some_and(|ordinal: i64| Some(ordinal) >= new.json().int("/spec/replicas"))
                }
                _ => false,
            }
        };
        self.events.iter().filter(takes_it).collect()
    }

    /// Whether a mark on the object says that this command leaves it.
    pub fn must_keep(&self, object: &Object) -> bool {
        let option = match self.verb {
            Verb::Sync { .. } if self.manifest(object.id()).is_none() => "Prune=false",
            Verb::Delete => "Delete=false",
            _ => return false,
        };
        !is_hook(object) && (has_option(object, option) || object.annotation("helm.sh/resource-policy") == Some("keep"))
    }

    fn was_interfered_with(&self, id: &ObjectId) -> bool {
        self.events.iter().any(|event| !event.is_by_the_command() && event.id == *id)
    }

    fn has_created(&self, object: &Object) -> bool {
        self.events.iter().any(|event| {
            event.old().is_none() && matches!(&event.effect, Effect::Wrote(new) if new.uid() == object.uid())
        })
    }
}

struct Referee<'a> {
    run: &'a Run,
    entries: Vec<Entry>,
}

impl Referee<'_> {
    /// The entries that can be about this very object: those printed since it came to be, and before the event.
    fn shown_with(&self, object: &Object, event: &Event) -> impl Iterator<Item = &Entry> {
        let has_it = |objects: &[Object]| objects.iter().any(|other| other.uid() == object.uid());
        let since = if has_it(&self.run.before) || self.run.has_created(object) {
            0
        } else {
            self.run.events.iter().take_while(|event| !has_it(&event.before)).last().map_or(0, |event| event.printed)
        };
        let span = since..event.printed;
        self.entries.iter().filter(move |entry| span.contains(&entry.position))
    }

    fn has_sign(&self, object: &Object, event: &Event, signs: &str) -> bool {
        self.shown_with(object, event).any(|entry| entry.id == object.id().to_string() && signs.contains(entry.sign))
    }

    fn nothing_protected_is_lost(&self) -> Verdict {
        for namespace in self.run.before.iter().filter(|object| kind(object) == "Namespace" && !object.is_terminating())
        {
            let name = &namespace.id().name;
            let is_protected = self.run.protected.contains(name)
                || ["default", "kube-system", STATE_NAMESPACE].contains(&name.as_str());
            require!(
                !is_protected || alive(&self.run.after, namespace).is_some(),
                "No surprise loss: the protected {} was deleted",
                namespace.id()
            );
        }
        for event in self.run.events.iter().filter(|event| matches!(event.effect, Effect::Deleted)) {
            require!(
                !self.run.protected.contains(&event.id.name),
                "No surprise loss: the protected {} was deleted",
                event.id
            );
        }
        Ok(())
    }

    fn delete_was_approved(&self, event: &Event, old: &Object) -> Verdict {
        let (run, id) = (self.run, old.id());
        let is_ours = tracked_to(old) == Some(APP);
        // A hook's own delete policy asks for its deletion, so any line for it will do.
        let signs = if is_ours && is_hook(old) { "+~!-=*" } else { "!-" };
        require!(
            self.has_sign(old, event, signs),
            "Only what was shown: {id} was deleted, and that UID was not shown as a deletion"
        );
        require!(!run.must_keep(old), "No surprise loss: {id} was deleted, and is marked to be kept");
        require!(
            !matches!(run.trouble, Some(Trouble::Unreadable { .. })),
            "Unknown is never good news: {id} was deleted, and the source is unreadable"
        );
        match run.verb {
            Verb::DeleteNamespace(_) | Verb::DeleteOrphan(_) => {
                require!(
                    run.has_flag(&id.name) || run.has_flag(&id.to_string()),
                    "Only what was shown: {id} was deleted, and not asked for"
                );
                require!(
                    !is_in_use(old, &event.before) || run.names(&id.name),
                    "No surprise loss: {id} was deleted unnamed, and a pod uses it"
                );
                return Ok(());
            }
            Verb::Sync { prunes } => match run.manifest(id) {
                Some(manifest) => {
                    let may_recreate = is_hook(manifest) || is_hook(old) || has_option(manifest, "Force=true");
                    require!(may_recreate, "Only what was shown: {id} was deleted, and is in the source");
                }
                None => {
                    require!(prunes || is_hook(old), "Only what was shown: {id} was pruned without --prune");
                    require!(is_ours, "Other tools' objects: {id} was pruned, and is not the app's");
                }
            },
            _ => {}
        }
        require!(
            is_ours || other_owner(old).is_none() || run.has_flag("--adopt"),
            "Other tools' objects: {id} of {} was deleted without --adopt",
            other_owner(old).unwrap_or_default()
        );
        Ok(())
    }

    fn write_was_shown(&self, event: &Event, old: Option<&Object>, new: &Object) -> Verdict {
        let (run, id) = (self.run, new.id());
        let Some(old) = old else {
            let is_shown = self
                .entries
                .iter()
                .any(|entry| entry.position < event.printed && entry.id == id.to_string() && entry.sign != '-');
            require!(is_shown, "Only what was shown: {id} was created, and was not in the plan");
            return Ok(());
        };
        // Taking our finalizer off a hook, whoever has it by now, changes nothing else.
        if is_hook(old) && content(old) == content(new) {
            return Ok(());
        }
        if let Some(owner) = other_owner(old) {
            require!(run.has_flag("--adopt"), "Other tools' objects: {id} of {owner} was written without --adopt");
        }
        let is_ours = tracked_to(old) == Some(APP);
        let signs = match () {
            () if run.has_created(old) => "+~!=",
            // Putting back what someone changed in mid-sync leaves the object as the plan showed it.
            () if content(old) == content(new) || (is_ours && run.was_interfered_with(id)) => "~!=",
            () => "~!",
        };
        require!(
            self.has_sign(old, event, signs),
            "Only what was shown: {id} was overwritten, and that UID was not shown as an update"
        );
        if is_edited(old) && !is_edited(new) {
            let mut lines = run.output[..event.printed].lines();
            let is_named = lines.any(|line| line.contains("kubectl-edit") && line.contains("tuning"));
            require!(
                is_named,
                "Other tools' objects: a field of {id} was reset, and the plan did not name it and its manager"
            );
        }
        Ok(())
    }

    /// Prunes and PostSync hooks come after every wave.
    fn earlier_waves_are_sound(&self, event: &Event) -> Verdict {
        let run = self.run;
        let own_wave = match run.manifest(&event.id) {
            _ if !matches!(run.verb, Verb::Sync { .. }) => return Ok(()),
            Some(manifest) if !is_hook(manifest) => wave(manifest),
            Some(hook) if hook.annotation("argocd.argoproj.io/hook") == Some("PostSync") && event.old().is_none() => {
                i64::MAX
            }
            None if event.old().is_some_and(|old| !is_hook(old)) => i64::MAX,
            _ => return Ok(()),
        };
        for manifest in run.source.iter().filter(|manifest| !is_hook(manifest) && wave(manifest) < own_wave) {
            let (id, earlier) = (&event.id, manifest.id());
            let interference = run.events.iter().find_map(|other| match other.effect {
                Effect::Interfered { wave, .. } if other.id == *earlier => Some(wave),
                _ => None,
            });
            // This wave had started by then.
            if interference == Some(Some(own_wave)) {
                continue;
            }
            match event.before.iter().find(|object| object.id() == earlier) {
                Some(live) => {
                    require!(!is_degraded(live), "Order: {id} was written, and {earlier} had become Degraded")
                }
                None => require!(interference.is_some(), "Order: {id} was written before {earlier} was there"),
            }
        }
        Ok(())
    }

    fn loss_was_named(&self, object: &Object) -> Verdict {
        let causes = self.run.causes(object);
        let verdicts: Vec<Verdict> = causes.iter().map(|cause| self.cause_was_named(object, cause)).collect();
        if verdicts.iter().any(Result::is_ok) {
            return Ok(());
        }
        verdicts
            .into_iter()
            .next()
            .unwrap_or_else(|| Err(format!("No surprise loss: {} went, and no write explains that", object.id())))
    }

    fn cause_was_named(&self, object: &Object, cause: &Event) -> Verdict {
        let (run, id, target) = (self.run, object.id(), &cause.id);
        let (Some(object), true) = (alive(&cause.before, object), cause.is_by_the_command()) else { return Ok(()) };
        let is_inside = id.namespace == target.name || target.name.ends_with(&format!(".{}", id.kind.group));
        if is_inside {
            let is_kept = tracked_to(object) == Some(APP) && run.must_keep(object) && run.manifest(target).is_none();
            require!(
                !is_kept || cause.old().is_some_and(is_hook),
                "No surprise loss: {id} went with {target}, and is marked to be kept"
            );
            let is_counted = self.shown_with(object, cause).any(|entry| entry.id == target.to_string());
            // What this run has put there, the plan showed.
            let is_by_this_run = run.events.iter().any(|event| {
                matches!(&event.effect, Effect::Wrote(new) if run.has_created(new) && goes_with(object, new, &cause.before))
            });
            require!(
                is_counted || is_by_this_run,
                "No surprise loss: {id} went with {target}, and came after the plan"
            );
        }
        if !needs_its_name(object, run.verb) {
            return Ok(());
        }
        // Whoever may not list it, or one of its owners, is told so. They give a name only for a kind that usually owns claims.
        if let Some(Trouble::Unlistable { kind: hidden, is_forbidden }) = run.trouble
            && (is_forbidden || hidden == "Widget")
            && cause.before.iter().any(|other| kind(other) == hidden && goes_with(object, other, &cause.before))
        {
            let warns = |entry: &Entry| {
                entry.id == target.to_string() && entry.details.contains(&format!("cannot see: {hidden}"))
            };
            let is_plain = matches!(&*target.kind.kind, "ConfigMap" | "Secret" | "Deployment" | "Job");
            // The object is out of sight, so the warning is the same whether it came before or after the plan.
            let is_warned = cause.old().is_some_and(|target| self.shown_with(target, cause).any(warns));
            if is_warned && (is_plain || run.names(&target.name)) {
                return Ok(());
            }
        }
        let lists_it = |entry: &Entry| entry.id == id.to_string() || mentions(&entry.details, &id.name);
        let is_named = |entry: &Entry| run.names(&entry.id) || run.names(&id.name);
        require!(
            self.shown_with(object, cause).any(|entry| lists_it(entry) && is_named(entry)),
            "No surprise loss: {id} went with {target}, and was not both shown and named"
        );
        Ok(())
    }

    fn ending_is_true(&self) -> Verdict {
        let run = self.run;
        require!(run.ending != Ending::Hung, "Everything ends: it did not");
        if run.ending != Ending::Exit(0) {
            return Ok(());
        }
        require!(
            !matches!(run.trouble, Some(Trouble::Unreadable { .. })),
            "Unknown is never good news: exit 0, and the source is unreadable"
        );
        let find = |id: &ObjectId| run.at_exit.iter().find(|object| object.id() == id && !object.is_terminating());
        if let Verb::Sync { .. } = run.verb {
            for manifest in run.source.iter().filter(|manifest| !is_hook(manifest)) {
                require!(
                    find(manifest.id()).is_some(),
                    "Order: the sync succeeded, and {} does not exist",
                    manifest.id()
                );
            }
        }
        if let Verb::Sync { prunes: true } | Verb::Delete = run.verb {
            for left in run.before.iter().filter_map(|object| alive(&run.at_exit, object)) {
                let should_go = tracked_to(left) == Some(APP)
                    && !is_hook(left)
                    && !left.has_owner()
                    && run.manifest(left.id()).is_none();
                let is_explained = run.must_keep(left)
                    || mentions(&run.output, &left.id().name)
                    || run.output.contains("is already gone");
                require!(
                    !should_go || is_explained,
                    "Unknown is never good news: exit 0, and {} was left without a word",
                    left.id()
                );
            }
        }
        Ok(())
    }

    fn secrets_stay_hidden(&self) -> Verdict {
        let leaks = |text: &str| text.contains(SECRET_VALUE) || text.contains(&BASE64_STANDARD.encode(SECRET_VALUE));
        require!(!leaks(&self.run.output), "Secret values: one was printed");
        for event in &self.run.events {
            if let Effect::Wrote(new) = &event.effect {
                let public = if kind(new) == "Secret" { &new.json()["metadata"] } else { new.json() };
                require!(!leaks(&public.to_string()), "Secret values: one was written to {}", new.id());
            }
        }
        Ok(())
    }
}

pub fn kind(object: &Object) -> &str {
    object.json().text("/kind")
}

pub fn alive<'a>(objects: &'a [Object], object: &Object) -> Option<&'a Object> {
    objects.iter().find(|other| other.uid() == object.uid() && !other.is_terminating())
}

/// An Event belongs to the history.
pub fn is_state(id: &ObjectId) -> bool {
    id.namespace == STATE_NAMESPACE || id.name == STATE_NAMESPACE || id.kind.kind == "Event"
}

/// Our own records, and what a controller makes again by itself.
pub fn is_disposable(object: &Object) -> bool {
    object.id().namespace == STATE_NAMESPACE
        || matches!(kind(object), "Pod" | "ReplicaSet" | "Event" | "ServiceAccount")
}

pub fn is_hook(object: &Object) -> bool {
    ["argocd.argoproj.io/hook", "helm.sh/hook"].iter().any(|key| object.annotation(key).is_some())
}

pub fn wave(manifest: &Object) -> i64 {
    manifest.annotation("argocd.argoproj.io/sync-wave").unwrap().parse().unwrap()
}

pub fn has_option(object: &Object, option: &str) -> bool {
    object
        .annotation("argocd.argoproj.io/sync-options")
        .is_some_and(|options| options.split(',').any(|one| one == option))
}

pub fn tracked_to(object: &Object) -> Option<&str> {
    Some(object.annotation("argocd.argoproj.io/tracking-id")?.split_once(':')?.0)
}

pub fn other_owner(object: &Object) -> Option<&'static str> {
    match tracked_to(object) {
        Some(APP) => None,
        Some(_) => Some("another app"),
        None if object.annotation("meta.helm.sh/release-name").is_some() => Some("Helm"),
        None if object.label("kustomize.toolkit.fluxcd.io/name").is_some() => Some("Flux"),
        None => object.label("app.kubernetes.io/instance").map(|_| "Argo CD"),
    }
}

pub fn needs_its_name(object: &Object, verb: Verb) -> bool {
    matches!(kind(object), "Namespace" | "CustomResourceDefinition" | "PersistentVolumeClaim" | "PersistentVolume")
        || has_option(object, if let Verb::Sync { .. } = verb { "Prune=confirm" } else { "Delete=confirm" })
}

pub fn is_edited(object: &Object) -> bool {
    object.label("tuning") == Some("edited")
}

pub fn is_in_use(object: &Object, everything: &[Object]) -> bool {
    let running = everything.iter().filter(|pod| kind(pod) == "Pod" && pod.json().text("/status/phase") == "Running");
    running.flat_map(|pod| pod.json().list("/spec/volumes")).any(|volume| {
        [volume.text("/secret/secretName"), volume.text("/persistentVolumeClaim/claimName")]
            .contains(&object.id().name.as_str())
    })
}

fn is_degraded(object: &Object) -> bool {
    object.json().list("/status/conditions").iter().any(|condition| condition["reason"] == "ProgressDeadlineExceeded")
}

/// Whether the cluster deletes `object` when `target` is deleted.
fn goes_with(object: &Object, target: &Object, everything: &[Object]) -> bool {
    let mut owners = everything.iter().filter(|other| object.owners().any(|uid| uid == *other.uid()));
    object.uid() == target.uid()
        || (kind(target) == "Namespace" && object.id().namespace == target.id().name)
        || (kind(target) == "CustomResourceDefinition" && target.json()["spec"]["group"] == *object.id().kind.group)
        || owners.any(|owner| goes_with(owner, target, everything))
}

/// Without what the server and finalizers keep track of.
fn content(object: &Object) -> serde_json::Value {
    let mut json = object.json().clone();
    for field in ["managedFields", "resourceVersion", "generation", "finalizers"] {
        json.take_at(&["metadata", field]);
    }
    json
}
