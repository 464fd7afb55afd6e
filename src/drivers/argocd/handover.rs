//! What handing an app over to Argo CD writes.

use serde_json::{Value, json};

use super::application::is_automated;
use super::index::ApplicationIndex;
use super::request::{Definition, PreparedRequest, Request};
use crate::diagnose::describe::Tone;
use crate::drivers::action::{ActionError, ActionErrorKind};
use crate::model::annotations::LAST_APPLIED;
use crate::model::record::Record;
use crate::model::text::{self, shell_word};
use crate::model::tracking::{self, Tracking};
use crate::model::{AppName, Diagnostic, JsonExt, Object, fields, kinds};

/// The server allows 256 KiB for all of an object's annotations.
const ANNOTATIONS_LIMIT: usize = 250 * 1024;

pub struct Handover {
    /// As it is to be, or as it is.
    pub application: Object,
    pub exists: bool,
    tracking: Tracking,
    new_owner: AppName,
}

/// For an app of plain manifests. With no sync policy, Argo CD does nothing until it is asked.
pub fn definition(app: &AppName, project: &str, source: Value) -> Definition {
    let spec =
        json!({"project": project, "source": source, "destination": {"server": "https://kubernetes.default.svc"}});
    let application =
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": app}, "spec": spec});
    Definition { application, revision: None }
}

impl Handover {
    pub fn new(
        index: &ApplicationIndex,
        record: &Record,
        definition: Option<&Value>,
        homes: &[String],
    ) -> Result<Self, ActionError> {
        let (name, word) = (&record.app, shell_word(record.app.as_str()));
        let refusal = |kind: ActionErrorKind, message: String, fix: &str| kind.with(Diagnostic::new(message).fix(fix));
        if record.has_unfinished_work() {
            return Err(refusal(
                ActionErrorKind::Busy,
                format!("the last operation on {name} has not finished"),
                &format!("finish it, or run wavedeck abort {word}"),
            ));
        }
        let existing = index.application_managing(name, &record.namespace).map(|app| &app.object);
        let wanted = existing.map(tracking::home).or(definition.map(|body| body.text("/metadata/namespace")));
        let all: Vec<&Object> = index.inventory.argo_cd_settings().collect();
        let mut homes = wanted.into_iter().chain(homes.iter().map(String::as_str));
        let named = homes.find_map(|home| all.iter().find(|config| config.id().namespace == home));
        let settings = named.or(all.first().filter(|_| all.len() == 1)).copied();
        let Some(settings) = settings.filter(|_| index.inventory.catalog.get(&kinds::APPLICATION).is_some()) else {
            return Err(refusal(
                ActionErrorKind::Failed,
                "cannot tell which Argo CD is meant, so its tracking method is unknown".into(),
                "name its namespace with --argocd-namespace",
            ));
        };
        let application = match (existing, definition.cloned()) {
            (Some(existing), _) => existing.clone(),
            (None, Some(mut body)) => {
                for (path, value) in [
                    (&["metadata", "namespace"][..], &settings.id().namespace),
                    (&["spec", "destination", "namespace"], &record.namespace),
                ] {
                    if body.text(&format!("/{}", path.join("/"))).is_empty() {
                        body.put(path, value.as_str());
                    }
                }
                body.put(&["spec", "project"], body["spec"]["project"].as_str().unwrap_or("default").to_owned());
                Object::new(body)
            }
            (None, None) => {
                return Err(refusal(
                    ActionErrorKind::Input,
                    format!("there is no Application for {name}"),
                    "give the PATH that defines it, or --repo and --path",
                ));
            }
        };
        let destination = application.json().text("/spec/destination/namespace");
        if destination != record.namespace {
            return Err(refusal(
                ActionErrorKind::Input,
                format!("{name} was synced into {}, and its Application is for {destination}", record.namespace),
                "make the two agree",
            ));
        }
        let new_owner = tracking::app_name(application.id(), &settings.id().namespace);
        Ok(Self { application, exists: existing.is_some(), tracking: Tracking::of(Some(settings)), new_owner })
    }

    /// A merge patch for the metadata of one of the app's objects.
    pub fn stamp(&self, live: &Object) -> Value {
        let destination = self.application.json().text("/spec/destination/namespace");
        let mut metadata = self.tracking.stamp(&self.new_owner, live.id(), destination);
        let applied = last_applied(live, &metadata);
        metadata.put(&["annotations", LAST_APPLIED], applied);
        metadata
    }

    pub fn proposal(
        &self,
        record: &Record,
        request: &Request,
        objects: &[Object],
    ) -> Result<PreparedRequest, ActionError> {
        let spec = &self.application.json()["spec"];
        if is_automated(spec) && spec.flag("/syncPolicy/automated/prune") {
            let names = text::some_of(
                objects
                    .iter()
                    .filter(|object| record.unpruned.contains(object.uid()))
                    .map(|object| object.id().short()),
                5,
            );
            let synced =
                record.latest().filter(|last| last.has_succeeded() && !last.is_partial).map(|last| &last.revision);
            let is_as_synced = matches!(request, Request::Handover(Some(Definition { revision: Some(revision), .. })) if Some(revision) == synced);
            if !names.is_empty() || !is_as_synced {
                let what = if names.is_empty() {
                    "whatever has left the source since the last full sync".into()
                } else {
                    format!("what is no longer in the source: {names}")
                };
                let problem = Diagnostic::new(format!("Argo CD would at once prune {what}"));
                return Err(ActionErrorKind::Consent
                    .with(problem.fix(
                        "sync its PATH with --prune first and give that PATH here, or turn automated.prune off",
                    )));
            }
        }
        let mut proposal =
            PreparedRequest::new(&record.app, request, "Hand over", format!("Hand {} over to Argo CD", record.app));
        let sequel = if is_automated(spec) {
            "Auto-sync is on, so Argo CD may sync it at once."
        } else {
            "Argo CD syncs it when asked."
        };
        proposal.lead.push(format!("Nothing is deleted. {sequel}"));
        let definitions = objects.iter().filter(|object| object.id().kind == kinds::CRD).count();
        let lines = [
            Some(format!(
                "Mark {} as {}'s, by {}, and pass their fields to {}",
                text::count(objects.len() - definitions, "object"),
                self.new_owner,
                self.tracking.words(),
                tracking::MANAGER
            )),
            (definitions > 0).then(|| {
                format!(
                    "Remove the tracking id from {}, since Argo CD does not track CRDs",
                    text::count(definitions, "CRD")
                )
            }),
            Some("Write last-applied-configuration, so that a field which leaves the source is removed".into()),
            Some(format!("{} {}", if self.exists { "Keep" } else { "Create" }, self.application.id())),
            Some("Remove wavedeck's record of it".into()),
        ];
        proposal.lines = lines.into_iter().flatten().map(|line| (Tone::Plain, line)).collect();
        proposal.edits =
            objects.iter().map(|object| (object.clone(), json!({"metadata": self.stamp(object)}))).collect();
        proposal.creates = (!self.exists).then(|| self.application.clone());
        proposal.basis = json!([self.application.id(), spec, record.latest().map(|last| &last.id)]);
        Ok(proposal)
    }
}

/// Argo CD's client-side apply removes a field only if this annotation has it. None for a manifest that is too large
/// for it, which Argo CD can only apply on the server side.
fn last_applied(live: &Object, stamp: &Value) -> Option<String> {
    let (json, mut manifest) = (live.json(), fields::applied_by(live, tracking::MANAGER));
    let mut identity = json!({"apiVersion": json["apiVersion"], "kind": json["kind"], "metadata": stamp});
    identity["metadata"]["name"] = json["metadata"]["name"].clone();
    identity["metadata"]["namespace"] = json["metadata"]["namespace"].clone();
    crate::model::json::merge(&mut manifest, &identity);
    manifest.take_at(&["metadata", "annotations", LAST_APPLIED]);
    if live.id().kind == kinds::SECRET {
        let count = |object: &Value| object["data"].as_object().map_or(0, serde_json::Map::len);
        // A source that uses stringData would make Argo CD drop all of `data`, with the keys that others put there.
        if count(&manifest) < count(json) {
            manifest.take_at(&["data"]);
        }
        blank_values(&mut manifest);
    }
    let others =
        json["metadata"]["annotations"].as_object().into_iter().flatten().filter(|(key, _)| *key != LAST_APPLIED);
    let room = ANNOTATIONS_LIMIT.saturating_sub(others.map(|(key, value)| key.len() + value.text("").len()).sum());
    if live.id().kind == kinds::CONFIG_MAP && manifest.to_string().len() > room {
        blank_values(&mut manifest);
    }
    Some(manifest.to_string()).filter(|text| text.len() <= room)
}

/// Only the keys decide what is removed.
fn blank_values(manifest: &mut Value) {
    for section in ["data", "binaryData"] {
        let values = manifest.get_mut(section).and_then(Value::as_object_mut).into_iter().flatten();
        values.for_each(|(_, value)| *value = "".into());
    }
}
