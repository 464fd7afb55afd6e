//! Pausing auto-sync. Each object in the chain records its pause in the write that pauses it, so a crash loses nothing.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::application::is_automated;
use super::{Application, ApplicationIndex, declared_relations};
use crate::cluster::Lookup;
use crate::model::{AppName, Diagnostic, JsonExt, Object, ObjectId, kinds, text};

const ANNOTATION: &str = "wavedeck.dev/hold";
const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    format: u32,
    pub by: String,
    pub since: Timestamp,
    /// The apps that it is paused for. It is resumed with the last of them.
    #[serde(rename = "for")]
    pub apps: BTreeSet<AppName>,
    /// An Application's `spec.syncPolicy.automated` as it was.
    pub earlier: Value,
}

/// An Application, or an ApplicationSet with the child that it must leave alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub id: ObjectId,
    pub child: Option<ObjectId>,
}

/// Argo CD before 3.1 has no `automated.enabled`, so there the whole block must go.
#[derive(Clone, Copy, PartialEq)]
pub enum Switch {
    Enabled,
    Block,
}

pub fn of(object: &Object) -> Option<Pause> {
    serde_json::from_str(object.annotation(ANNOTATION)?).ok().filter(|pause: &Pause| pause.format <= FORMAT)
}

/// None too where something has turned auto-sync on again.
pub fn in_force(app: &Application) -> Option<Pause> {
    of(&app.object).filter(|_| !app.has_auto_sync())
}

/// A damaged or newer record is never written over, since it holds the policy to go back to.
pub fn check(object: &Object) -> Result<(), Diagnostic> {
    let problem = Diagnostic::new(format!("the pause annotation of {} cannot be read", object.id()))
        .fix(format!("upgrade wavedeck, or restore its policy by hand and remove {ANNOTATION}"));
    if object.annotation(ANNOTATION).is_some() && of(object).is_none() { Err(problem) } else { Ok(()) }
}

/// The `automated` block that is in force once this pause ends, unless auto-sync stays off.
pub fn resumed_policy(object: &Object) -> Option<Value> {
    resumed_policy_after(object, &BTreeSet::new())
}

/// The same, once these other apps have been resumed.
pub fn resumed_policy_after(object: &Object, resumed: &BTreeSet<AppName>) -> Option<Value> {
    let pause = of(object).filter(|pause| {
        pause.apps.difference(resumed).count() == 1 && pause.earlier.is_object() && pause.earlier["enabled"] != false
    })?;
    let current = &object.json()["spec"]["syncPolicy"]["automated"];
    Some(if current.is_object() { current.clone() } else { pause.earlier })
}

impl Pause {
    pub fn new(by: &str, since: Timestamp, app: &AppName) -> Self {
        Self { format: FORMAT, by: by.into(), since, apps: [app.clone()].into(), earlier: Value::Null }
    }

    pub fn describe(&self, now: Timestamp) -> String {
        format!("paused by {} for {}, {} ago", self.by, text::some_of(&self.apps, 3), text::age(now, self.since))
    }
}

fn exemption(child: &str) -> Value {
    json!({"name": child, "jsonPointers": ["/spec/syncPolicy", format!("/metadata/annotations/{}", ANNOTATION.replace('/', "~1"))]})
}

/// Whether the set leaves this child's sync policy as it is.
pub(super) fn spares(set: &Object, child: &ObjectId) -> bool {
    let covers = |rule: &Value| {
        ["", &*child.name].contains(&rule.text("/name"))
            && rule
                .list("/jsonPointers")
                .iter()
                .any(|pointer| "/spec/syncPolicy/automated/enabled".starts_with(pointer.text("")))
    };
    set.json().list("/spec/ignoreApplicationDifferences").iter().any(covers)
}

impl Link {
    /// The merge patch that holds it.
    pub fn pause(&self, object: &Object, request: &Pause, switch: Switch) -> Value {
        let (spec, automated) = (&object.json()["spec"], &object.json()["spec"]["syncPolicy"]["automated"]);
        let mut pause = of(object).unwrap_or_else(|| Pause { earlier: automated.clone(), ..request.clone() });
        pause.apps.extend(request.apps.iter().cloned());
        let mut patch = json!({"metadata": {"annotations": {ANNOTATION: json!(pause).to_string()}}});
        if let Some(child) = &self.child {
            let with = |pointer: &str, item: Value| {
                spec.list(pointer).iter().filter(|known| **known != item).chain([&item]).cloned().collect::<Value>()
            };
            patch["spec"] = json!({"ignoreApplicationDifferences": with("/ignoreApplicationDifferences", exemption(&child.name)), "preservedFields": {"annotations": with("/preservedFields/annotations", ANNOTATION.into())}});
        } else if is_automated(spec) {
            patch.put(
                &["spec", "syncPolicy", "automated"],
                if switch == Switch::Enabled { json!({"enabled": false}) } else { Value::Null },
            );
        }
        patch
    }

    pub fn is_paused(&self, object: &Object, app: &AppName) -> bool {
        of(object).is_some_and(|pause| pause.apps.contains(app))
            && self.child.as_ref().map_or(!is_automated(&object.json()["spec"]), |child| spares(object, child))
    }

    pub fn words(&self) -> String {
        match &self.child {
            Some(child) => format!("{}: leave the sync policy of {} alone", self.id, child.name),
            None => format!("{}: turn auto-sync off", self.id),
        }
    }
}

/// The merge patch that ends this app's share in the pause. `is_paused` says whether a child of a set still is.
pub fn resume(object: &Object, app: &AppName, is_paused: impl Fn(&ObjectId) -> bool) -> Option<Value> {
    let (mut pause, spec) = (of(object)?, &object.json()["spec"]);
    pause.apps.remove(app).then_some(())?;
    let is_last = pause.apps.is_empty();
    let mut patch = json!({"metadata": {"annotations": {ANNOTATION: (!is_last).then(|| json!(pause).to_string())}}});
    if object.id().kind == kinds::APPLICATION_SET {
        let without = |pointer: &str, goes: &dyn Fn(&Value) -> bool| {
            Some(spec.list(pointer).iter().filter(|item| !goes(item)).collect::<Vec<_>>())
                .filter(|rest| !rest.is_empty())
        };
        let rules = without("/ignoreApplicationDifferences", &|rule| {
            let child = ObjectId::new(kinds::APPLICATION, &object.id().namespace, rule.text("/name"));
            *rule == exemption(&child.name) && (is_last || !is_paused(&child))
        });
        let preserved = without("/preservedFields/annotations", &|key| is_last && key == ANNOTATION);
        let fields = (preserved.is_some() || !spec["preservedFields"]["labels"].is_null())
            .then(|| json!({"annotations": preserved}));
        patch["spec"] = json!({"ignoreApplicationDifferences": rules, "preservedFields": fields});
    } else if is_last && pause.earlier.is_object() {
        // What else has been changed in the policy meanwhile stays.
        let restored = if spec["syncPolicy"]["automated"].is_object() {
            json!({"enabled": pause.earlier["enabled"]})
        } else {
            pause.earlier
        };
        patch.put(&["spec", "syncPolicy", "automated"], restored);
    }
    Some(patch)
}

impl ApplicationIndex {
    /// The app and all that would undo a pause of it, root first.
    pub fn chain(&self, app: &Application, switch: Switch) -> Result<Vec<Link>, Diagnostic> {
        let (mut links, mut below) = (vec![Link { id: app.object.id().clone(), child: None }], app.object.id().clone());
        for parent in self.managing_parents(&app.object) {
            let object = match self.inventory.lookup(&parent) {
                Lookup::Present(object) => object,
                Lookup::Absent => break,
                Lookup::Unknown(_) => {
                    return Err(Diagnostic::new(format!(
                        "cannot see {}, which would undo the pause",
                        mention(&parent)
                    ))
                    .fix("ask for permission to list and patch it"));
                }
            };
            if declared_relations::is_rolling(object) {
                let problem = Diagnostic::new(format!(
                    "{} starts syncs itself, by RollingSync, and that cannot be paused",
                    mention(&parent)
                ));
                return Err(problem.fix("change its strategy in the source first"));
            }
            let is_paused_for_it = of(object).is_some_and(|pause| pause.apps.contains(&app.name));
            if let Some((parent, child)) = self.app_at(&parent).zip(self.inventory.lookup(&below).object())
                && !is_paused_for_it
                && !parent.would_undo(child, switch)
            {
                return Ok(links);
            }
            let is_a_set = parent.kind == kinds::APPLICATION_SET;
            if is_a_set || object.json()["spec"]["syncPolicy"]["automated"].is_object() || of(object).is_some() {
                links.insert(0, Link { id: parent.clone(), child: is_a_set.then_some(below) });
            }
            below = parent;
        }
        match self
            .inventory
            .lookup(&below)
            .object()
            .and_then(Object::app)
            .filter(|parent| self.find(parent).is_none() && self.visibility_warning().is_some())
        {
            Some(parent) => Err(Diagnostic::new(format!("cannot see the parent {parent}, which may undo the pause"))
                .fix("ask for permission to list and patch it")),
            None => Ok(links),
        }
    }

    /// A pause that is incomplete or has been undone is made again, not resumed.
    pub fn is_fully_paused(&self, name: &AppName) -> bool {
        self.find(name).is_some_and(|(_, app)| {
            of(&app.object).is_some() && !app.has_auto_sync() && self.auto_sync_restorer(app).is_none()
        })
    }

    /// Every pause, with the object that carries it.
    pub fn pauses(&self) -> impl Iterator<Item = (&Object, Pause)> {
        [kinds::APPLICATION, kinds::APPLICATION_SET]
            .into_iter()
            .flat_map(|kind| self.inventory.of_kind(&kind, ""))
            .filter_map(|object| Some((object, of(object)?)))
    }

    /// What is paused for this app, in the order to resume it: the root last.
    pub fn paused_for(&self, app: &AppName) -> Vec<&Object> {
        let mut paused: Vec<&Object> =
            self.pauses().filter(|(_, pause)| pause.apps.contains(app)).map(|(object, _)| object).collect();
        paused.sort_by_cached_key(|object| std::cmp::Reverse(self.managing_parents(object).len()));
        paused
    }
}

pub(super) fn mention(parent: &ObjectId) -> String {
    format!("the {} {}", if parent.kind == kinds::APPLICATION { "parent" } else { "ApplicationSet" }, parent.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_whole() {
        let text =
            r#"{"format":1,"by":"op@host","since":"2026-01-01T00:00:00Z","for":["shop"],"earlier":{"prune":true}}"#;
        let carrier = |text: &str| Object::new(json!({"metadata": {"annotations": {ANNOTATION: text}}}));
        assert_eq!(json!(of(&carrier(text))), serde_json::from_str::<Value>(text).unwrap());
        assert!(check(&carrier(&text.replace(":1,", ":2,"))).is_err());
    }
}
