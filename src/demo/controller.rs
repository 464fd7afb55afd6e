//! Stands in for Argo CD's application controller, in the demo. A contract suite holds it to the real one.
//!
//! One pass is a pure function of an Application and its namespace. It has no retries, sync windows, hoisting or delete policies.

use serde_json::{Value, json};

const TRACKING: &str = "argocd.argoproj.io/tracking-id";
const PHASES: [&str; 3] = ["PreSync", "Sync", "PostSync"];

pub struct Pass<'a> {
    pub application: &'a Value,
    /// Each revision with its manifests. The last is the head.
    pub history: &'a [(String, Vec<Value>)],
    pub live: &'a [Value],
    pub now: &'a str,
}

#[derive(Default)]
pub struct Writes {
    /// A merge patch for the Application, guarded by its version. The rest follows only if that succeeds.
    pub patch: Option<Value>,
    pub deletes: Vec<Value>,
    pub applies: Vec<Value>,
}

#[derive(Clone)]
struct Task {
    /// The phase and the wave.
    step: (usize, i64),
    object: Value,
    is_prune: bool,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

fn annotation<'a>(object: &'a Value, key: &str) -> &'a str {
    text(&object["metadata"]["annotations"][format!("argocd.argoproj.io/{key}")])
}

fn wave(object: &Value) -> i64 {
    annotation(object, "sync-wave").parse().unwrap_or(0)
}

fn is_hook(object: &Value) -> bool {
    !annotation(object, "hook").is_empty()
}

fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

fn entry(object: &Value) -> Value {
    let (group, version) = text(&object["apiVersion"]).split_once('/').unwrap_or(("", "v1"));
    json!({"group": group, "version": version, "kind": object["kind"], "namespace": text(&object["metadata"]["namespace"]), "name": object["metadata"]["name"]})
}

fn names(entry: &Value, object: &Value) -> bool {
    entry["kind"] == object["kind"] && entry["name"] == object["metadata"]["name"]
}

fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(part)) => part.iter().all(|(key, value)| holds(&whole[key], value)),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(whole, part)| holds(whole, part))
        }
        _ => whole == part,
    }
}

fn health(object: &Value) -> &'static str {
    let (status, wanted) = (&object["status"], object["spec"]["replicas"].as_i64().unwrap_or(1));
    let has = |condition: &str| {
        items(&status["conditions"]).iter().any(|found| found["type"] == condition && found["status"] == "True")
    };
    let is_rolled_out = |ready: &str| {
        status["observedGeneration"] == object["metadata"]["generation"]
            && [ready, "updatedReplicas", "replicas"].iter().all(|count| status[count] == wanted)
    };
    let is_well = match text(&object["kind"]) {
        "Job" if has("Failed") => return "Degraded",
        "Job" => has("Complete"),
        "Pod" => has("Ready"),
        "Deployment" => is_rolled_out("availableReplicas"),
        "StatefulSet" => is_rolled_out("readyReplicas"),
        _ => true,
    };
    if is_well && !is_terminating(object) { "Healthy" } else { "Progressing" }
}

fn difference(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let changed = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key));
    changed
        .map(|key| {
            (key.clone(), difference(old.get(key).unwrap_or(&Value::Null), new.get(key).unwrap_or(&Value::Null)))
        })
        .collect()
}

fn remove(object: &mut Value, key: &str) {
    object.as_object_mut().map(|fields| fields.remove(key));
}

impl Pass<'_> {
    pub fn run(&self) -> Writes {
        let (mut app, mut writes) = (self.application.clone(), Writes::default());
        if app["operation"].is_object() {
            self.operate(&mut app, &mut writes);
        } else if is_terminating(&app) {
            self.cascade(&mut app, &mut writes);
        }
        self.compare(&mut app);
        if !self.application["operation"].is_object() && !is_terminating(&app) {
            self.sync_by_itself(&mut app);
        }
        let mut patch = difference(self.application, &app);
        patch["metadata"]["resourceVersion"] = app["metadata"]["resourceVersion"].clone();
        Writes { patch: (app != *self.application).then_some(patch), ..writes }
    }

    fn head(&self) -> &str {
        self.history.last().map_or("", |(revision, _)| revision)
    }

    fn targets(&self, revision: &str) -> Vec<Value> {
        let (name, home) =
            (text(&self.application["metadata"]["name"]), text(&self.application["spec"]["destination"]["namespace"]));
        let stamped = |manifest: &Value| {
            let (mut target, id) = (manifest.clone(), entry(manifest));
            if target["kind"] != "Namespace" {
                target["metadata"]["namespace"] = home.into();
            }
            target["metadata"]["annotations"][TRACKING] =
                format!("{name}:{}/{}:{home}/{}", text(&id["group"]), text(&id["kind"]), text(&id["name"])).into();
            target
        };
        self.history
            .iter()
            .filter(|(known, _)| known == revision)
            .flat_map(|(_, manifests)| manifests)
            .map(stamped)
            .collect()
    }

    fn find(&self, target: &Value) -> Option<&Value> {
        self.live.iter().find(|live| names(&entry(target), live))
    }

    fn tracked(&self) -> impl Iterator<Item = &Value> + Clone {
        let name = text(&self.application["metadata"]["name"]);
        self.live.iter().filter(move |live| {
            annotation(live, "tracking-id").split(':').next() == Some(name)
                && live["metadata"]["ownerReferences"].is_null()
        })
    }

    fn extraneous(&self, targets: &[Value]) -> Vec<&Value> {
        self.tracked()
            .filter(|live| !is_hook(live) && !targets.iter().any(|target| names(&entry(target), live)))
            .collect()
    }

    fn is_approved(&self, since: &Value) -> bool {
        Some(annotation(self.application, "deletion-approved")).is_some_and(|at| !at.is_empty() && at >= text(since))
    }

    fn compare(&self, app: &mut Value) {
        let targets = self.targets(self.head());
        let declared = targets
            .iter()
            .filter(|target| !is_hook(target))
            .map(|target| (target, self.find(target).is_some_and(|live| holds(live, target)), false));
        let extraneous = self.extraneous(&targets).into_iter().chain(self.tracked().filter(|live| is_hook(live)));
        let resource = |(object, is_synced, is_stray): (&Value, bool, bool)| {
            let mut resource = entry(object);
            let facts = [
                ("status", (!is_hook(object)).then(|| json!(if is_synced { "Synced" } else { "OutOfSync" }))),
                ("hook", is_hook(object).then_some(Value::Bool(true))),
                ("requiresPruning", is_stray.then_some(Value::Bool(true))),
                ("syncWave", (wave(object) != 0 && (!is_stray || is_hook(object))).then(|| json!(wave(object)))),
                (
                    "requiresDeletionConfirmation",
                    annotation(object, "sync-options").contains("=confirm").then_some(Value::Bool(true)),
                ),
            ];
            facts
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?)))
                .for_each(|(key, value)| resource[key] = value);
            resource
        };
        let mut resources: Vec<Value> =
            declared.chain(extraneous.map(|live| (live, false, true))).map(resource).collect();
        resources.sort_by_key(|resource| (resource["kind"].to_string(), resource["name"].to_string()));
        let is_synced = resources.iter().all(|resource| resource["status"] != "OutOfSync");
        let healths: Vec<&str> = self.tracked().filter(|live| !is_hook(live)).map(health).collect();
        let worst = ["Degraded", "Progressing", "Healthy"]
            .into_iter()
            .find(|status| healths.contains(status))
            .unwrap_or("Missing");
        let compared = json!({"destination": app["spec"]["destination"], "source": app["spec"]["source"]});
        app["status"]["sync"] = json!({"status": if is_synced { "Synced" } else { "OutOfSync" }, "revision": self.head(), "comparedTo": compared});
        (app["status"]["health"]["status"], app["status"]["resources"]) = (worst.into(), resources.into());
        app["status"]["controllerNamespace"] = app["metadata"]["namespace"].clone();
        // The real controller dates only the comparisons that read the source.
        if !annotation(app, "refresh").is_empty()
            || app["status"]["sync"]["revision"] != self.application["status"]["sync"]["revision"]
        {
            app["status"]["reconciledAt"] = self.now.into();
        }
        if let Some(annotations) = app["metadata"].get_mut("annotations") {
            ["argocd.argoproj.io/refresh", "argocd.argoproj.io/refresh-timestamp"]
                .into_iter()
                .for_each(|key| remove(annotations, key));
        }
    }

    fn sync_by_itself(&self, app: &mut Value) {
        let (automated, last) = (&app["spec"]["syncPolicy"]["automated"], &app["status"]["operationState"]);
        let prunes = automated["prune"] == true;
        let is_due = items(&app["status"]["resources"])
            .iter()
            .any(|resource| resource["status"] == "OutOfSync" && (prunes || resource["requiresPruning"] != true));
        let may_repeat = last["syncResult"]["revision"] != self.head()
            || (last["phase"] == "Succeeded" && automated["selfHeal"] == true);
        if automated.is_object() && automated["enabled"] != false && is_due && may_repeat {
            app["operation"] =
                json!({"initiatedBy": {"automated": true}, "sync": {"revision": self.head(), "prune": prunes}});
            remove(&mut app["status"], "operationState");
        }
    }

    /// In the order they run. Prune waves are mirrored among themselves.
    fn tasks(&self, request: &Value, revision: &str) -> Vec<Task> {
        let (targets, selection) = (self.targets(revision), items(&request["resources"]));
        let is_selected = |object: &Value| match is_hook(object) {
            true => selection.is_empty() && request["syncStrategy"]["apply"].is_null(),
            false => selection.is_empty() || selection.iter().any(|entry| names(entry, object)),
        };
        let doomed: Vec<&Value> = self.extraneous(&targets).into_iter().filter(|live| is_selected(live)).collect();
        let waves: std::collections::BTreeSet<i64> = doomed.iter().map(|live| wave(live)).collect();
        let mirrored = |live: &Value| {
            waves.iter().zip(waves.iter().rev()).find(|(own, _)| **own == wave(live)).map_or(0, |(_, other)| *other)
        };
        let phase = |target: &Value| PHASES.iter().position(|phase| *phase == annotation(target, "hook")).unwrap_or(1);
        let prunes =
            doomed.iter().map(|live| Task { step: (1, mirrored(live)), object: Value::clone(live), is_prune: true });
        let applies = targets.iter().filter(|target| is_selected(target)).map(|target| Task {
            step: (phase(target), wave(target)),
            object: target.clone(),
            is_prune: false,
        });
        let mut tasks: Vec<Task> = prunes.chain(applies).collect();
        tasks.sort_by_key(|task| task.step);
        tasks
    }

    fn operate(&self, app: &mut Value, writes: &mut Writes) {
        let mut state = app["status"]["operationState"].clone();
        let (phase, message) = match text(&state["phase"]) {
            "Terminating" => {
                writes.deletes =
                    self.tracked().filter(|live| is_hook(live) && health(live) == "Progressing").cloned().collect();
                ("Failed".into(), "Operation terminated".into())
            }
            "Running" => self.advance(&mut state, writes),
            _ => {
                let revision = app["operation"]["sync"]["revision"].as_str().unwrap_or(self.head());
                let result = json!({"revision": revision, "source": app["spec"]["source"], "resources": []});
                state = json!({"operation": app["operation"], "startedAt": self.now, "syncResult": result});
                ("Running".to_owned(), String::new())
            }
        };
        if phase == "Succeeded" && state["operation"]["sync"]["resources"].is_null() {
            let earlier = items(&app["status"]["history"]);
            let entry = json!({"id": earlier.len(), "revision": state["syncResult"]["revision"], "source": state["syncResult"]["source"], "deployStartedAt": state["startedAt"], "deployedAt": self.now, "initiatedBy": state["operation"]["initiatedBy"]});
            app["status"]["history"] = earlier.iter().cloned().chain([entry]).collect();
        }
        if phase == "Succeeded" || phase == "Failed" {
            state["finishedAt"] = self.now.into();
            remove(app, "operation");
        }
        (state["phase"], state["message"]) = (phase.into(), message.into());
        app["status"]["operationState"] = state;
    }

    /// Gives the phase and the message. The last step is waited for only if it is a hook.
    fn advance(&self, state: &mut Value, writes: &mut Writes) -> (String, String) {
        let (request, mut results) =
            (state["operation"]["sync"].clone(), items(&state["syncResult"]["resources"]).to_vec());
        let mut pending = self.tasks(&request, text(&state["syncResult"]["revision"]));
        pending.retain(|task| !results.iter().any(|result| names(result, &task.object)));
        let waiting = |what: &str, entry: &Value| {
            (
                "Running".into(),
                format!(
                    "waiting for {what} {}/{}/{}",
                    text(&entry["group"]),
                    text(&entry["kind"]),
                    text(&entry["name"])
                ),
            )
        };
        let mut blocked_reason = None;
        for result in &mut results {
            let (live, is_a_hook) = (self.live.iter().find(|live| names(result, live)), result["hookType"].is_string());
            match live.map(health) {
                Some(_) if result["status"] == "Pruned" && !pending.is_empty() => {
                    blocked_reason = Some(waiting("deletion of", result))
                }
                _ if result["hookPhase"] != "Running" || (pending.is_empty() && !is_a_hook) => {}
                Some("Healthy") => result["hookPhase"] = "Succeeded".into(),
                Some("Degraded") => {
                    (result["hookPhase"], blocked_reason) = (
                        "Failed".into(),
                        Some(("Failed".into(), "one or more synchronization tasks completed unsuccessfully".into())),
                    )
                }
                _ => {
                    blocked_reason = blocked_reason
                        .or(Some(waiting(if is_a_hook { "completion of hook" } else { "healthy state of" }, result)))
                }
            }
        }
        let step: Vec<&Task> = pending.iter().filter(|task| task.step == pending[0].step).collect();
        let options =
            |task: &Task, option: &str| task.is_prune && annotation(&task.object, "sync-options").contains(option);
        let unconfirmed =
            step.iter().find(|task| options(task, "Prune=confirm") && !self.is_approved(&state["startedAt"]));
        blocked_reason =
            blocked_reason.or(unconfirmed.map(|task| waiting("pruning confirmation of", &entry(&task.object))));
        let earlier_hooks: Vec<&Value> = step
            .iter()
            .filter(|task| blocked_reason.is_none() && is_hook(&task.object))
            .filter_map(|task| self.find(&task.object))
            .collect();
        writes.deletes.extend(earlier_hooks.iter().filter(|hook| !is_terminating(hook)).map(|hook| Value::clone(hook)));
        blocked_reason = blocked_reason.or(earlier_hooks.first().map(|hook| waiting("deletion of", &entry(hook))));
        for task in step.iter().filter(|_| blocked_reason.is_none()) {
            let mut result = entry(&task.object);
            let (status, phase, message) = match task.is_prune {
                true if request["prune"] != true || options(task, "Prune=false") => {
                    ("PruneSkipped", "Succeeded", "ignored")
                }
                true => ("Pruned", "Succeeded", "pruned"),
                false => ("Synced", "Running", "applied"),
            };
            writes.deletes.extend((status == "Pruned").then(|| task.object.clone()));
            writes.applies.extend((status == "Synced").then(|| task.object.clone()));
            (result["status"], result["hookPhase"], result["syncPhase"]) =
                (status.into(), phase.into(), PHASES[task.step.0].into());
            result["message"] = message.into();
            if is_hook(&task.object) {
                result["hookType"] = PHASES[task.step.0].into();
            }
            results.push(result);
        }
        state["syncResult"]["resources"] = results.into();
        blocked_reason.unwrap_or(match step.is_empty() {
            true => ("Succeeded".into(), "successfully synced (all tasks run)".into()),
            false => ("Running".into(), "one or more tasks are running".into()),
        })
    }

    fn cascade(&self, app: &mut Value, writes: &mut Writes) {
        let left: Vec<&Value> =
            self.tracked().filter(|live| !annotation(live, "sync-options").contains("Delete=false")).collect();
        let is_unconfirmed = left.iter().any(|live| annotation(live, "sync-options").contains("=confirm"))
            && !self.is_approved(&app["metadata"]["deletionTimestamp"]);
        match left.iter().map(|live| wave(live)).max() {
            _ if is_unconfirmed || left.iter().any(|live| is_terminating(live)) => {}
            Some(highest) => writes.deletes = left.into_iter().filter(|live| wave(live) == highest).cloned().collect(),
            None => remove(&mut app["metadata"], "finalizers"),
        }
    }
}
