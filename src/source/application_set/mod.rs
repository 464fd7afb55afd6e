//! Expands an ApplicationSet into Applications.

mod generators;
mod git_generator;
mod rolling_sync;
mod template;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use self::generators::{Generators, Unexpanded};
use self::template::Dialect;
use super::Input;
use super::installation::Installation;
use super::repos::Repos;
use crate::model::annotations::{self, SYNC_WAVE};
use crate::model::{Diagnostic, JsonExt, Manifest, json, text};

#[derive(Default)]
pub(super) struct Expanded {
    pub applications: Vec<Manifest>,
    /// One for each generator whose apps are unknown.
    pub errors: Vec<Diagnostic>,
}

pub(super) fn expand(
    set: &Manifest,
    repos: &Repos<'_>,
    installation: &Installation,
    warnings: &mut Vec<Diagnostic>,
) -> Expanded {
    let (spec, mut expanded) = (&set.body.at(&["spec"]).json(), Expanded::default());
    if !spec["generators"].is_array() {
        expanded.errors.push(Diagnostic::new("it has no generators").fix("add spec.generators, as a list"));
    }

    let (mut bodies, mut service) = (Vec::new(), None);
    for generator in &spec.list("/generators").iter().flat_map(generators::separated).collect::<Vec<_>>() {
        let mut generators =
            Generators { dialect: &Dialect::of(spec, generator), world: Some((repos, installation)), warnings };
        match generate(spec, generator, &mut generators) {
            Ok(generated) => bodies.extend(generated),
            Err(Unexpanded::NeedsService(kind)) => service = Some(kind),
            Err(Unexpanded::Failed(error)) => expanded.errors.push(error),
        }
    }
    if let Some(kind) = service {
        match live_applications(set, installation, &kind) {
            Ok(mut live) => {
                live.retain(|live| bodies.iter().all(|body| body["metadata"]["name"] != live["metadata"]["name"]));
                warnings.push(set.diagnostic(format!(
                    "the {kind} generator of {} needs an outside service, so its {} are taken from the cluster as they are, without any change to its template",
                    set.id.name,
                    text::count(live.len(), "Application")
                )));
                bodies.extend(live);
            }
            Err(error) => expanded.errors.push(error),
        }
    }
    if let Err(error) = rolling_sync::check(&spec["strategy"]) {
        // In an unknown order, none of its apps may run.
        bodies.clear();
        expanded.errors.push(error);
    }
    if bodies.is_empty() && expanded.errors.is_empty() {
        warnings.push(set.diagnostic(format!("the generators of {} give no Application", set.id.name)));
    }
    let unselected = rolling_sync::add_edges(&spec["strategy"], &mut bodies);
    if !unselected.is_empty() {
        let names = text::some_of(unselected, 5);
        warnings.push(set.diagnostic(format!(
            "no step of the RollingSync of {} selects {names}, so they wait for nothing",
            set.id.name
        )));
    }
    for body in bodies {
        match application(set, body) {
            Ok(application) => expanded.applications.push(application),
            Err(error) => expanded.errors.push(error),
        }
    }
    expanded
}

/// The names of a set's Applications, where its own manifest tells them all.
pub fn listed_names(set: &Value) -> Option<BTreeSet<String>> {
    let (spec, mut names) = (&set["spec"], BTreeSet::new());
    for generator in &spec.list("/generators").iter().flat_map(generators::separated).collect::<Vec<_>>() {
        let mut generators =
            Generators { dialect: &Dialect::of(spec, generator), world: None, warnings: &mut Vec::new() };
        let bodies = generate(spec, generator, &mut generators).ok()?;
        names.extend(bodies.iter().map(|body| body.text("/metadata/name").to_owned()));
    }
    Some(names)
}

fn live_applications(set: &Manifest, installation: &Installation, kind: &str) -> Result<Vec<Value>, Diagnostic> {
    let unknown = |why: &str| {
        Diagnostic::new(format!(
            "wavedeck cannot expand its {kind} generator, which needs an outside service, and {why}"
        ))
        .fix("let Argo CD make them first; --apply-applications applies the set for it")
    };
    let live = installation.applications_of(&set.id).map_err(|error| unknown(&error.message))?;
    if live.is_empty() {
        return Err(unknown("the cluster has no Application of this set"));
    }
    let definition = |object: &crate::model::Object| {
        let metadata = ["name", "labels", "annotations"].map(|key| (key, object.metadata()[key].clone()));
        json!({"metadata": metadata.into_iter().collect::<Value>(), "spec": object.json()["spec"]})
    };
    Ok(live.iter().map(definition).collect())
}

fn generate(spec: &Value, generator: &Value, generators: &mut Generators<'_>) -> Result<Vec<Value>, Unexpanded> {
    let (dialect, mut template) = (generators.dialect, spec["template"].clone());
    lay_over(&mut template, &generators::only_entry(generator)?.1["template"]);
    let mut bodies = Vec::new();
    for parameters in generators.run(generator, None)? {
        let mut body = dialect.render("template", &template, &parameters)?;
        if let Some(patch) = spec["templatePatch"].as_str() {
            let (patch, project) =
                (dialect.text("templatePatch", patch, &parameters)?, body["spec"]["project"].clone());
            if let Some(patch) = super::values(&Input::text("its templatePatch", &patch))?.first() {
                let [old, new] =
                    [&body, patch].map(|application| &application["spec"]["source"]["helm"]["valuesObject"]);
                if let Some((key, _)) =
                    new.as_object().into_iter().flatten().find(|(key, value)| value.is_object() && old[key].is_object())
                {
                    let problem = Diagnostic::new(format!(
                        "both its template and its templatePatch have valuesObject.{key}, which Argo CD cannot merge"
                    ));
                    return Err(problem.fix("keep that mapping in one of them").into());
                }
                json::merge(&mut body, patch);
            }
            // Argo CD lets no patch move an app to another project.
            body.put(&["spec", "project"], project);
        }
        let name = body.text("/metadata/name");
        if name.contains("{{") || name.contains("<no value>") {
            let problem = Diagnostic::new(format!("its template gives the name {name}"));
            let lacks_go_template = *dialect == Dialect::Plain && name.replace(' ', "").contains("{{.");
            let fix = if lacks_go_template { "set goTemplate: true" } else { "use a parameter that the generator has" };
            return Err(problem.fix(fix).into());
        }
        bodies.push(body);
    }
    Ok(bodies)
}

/// A generator's own template must spell out every required field, and leaves empty those that it does not change.
fn lay_over(template: &mut Value, own: &Value) {
    for (key, value) in own.as_object().into_iter().flatten() {
        match value {
            Value::Object(_) if key != "valuesObject" && template[key].is_object() => {
                lay_over(&mut template[key], value)
            }
            Value::Null | Value::Bool(false) => {}
            _ if *value == "" || *value == json!([]) => {}
            _ => template.put(&[key], value.clone()),
        }
    }
}

fn application(set: &Manifest, mut body: Value) -> Result<Manifest, Diagnostic> {
    body.put(&["apiVersion"], "argoproj.io/v1alpha1");
    body.put(&["kind"], "Application");
    body.put(&["metadata", "namespace"], &*set.id.namespace);
    if annotations::get(&body, SYNC_WAVE).is_none() {
        body.put(&["metadata", "annotations", SYNC_WAVE], set.wave.to_string());
    }
    let of_set = set.body.metadata_only();
    for key in [annotations::DEPENDS_ON_APP, annotations::DEPENDS_ON_PROJECT] {
        let names: Vec<&str> = annotations::names(&body, key).chain(annotations::names(&of_set, key)).collect();
        if !names.is_empty() {
            let names = names.join(",");
            body.put(&["metadata", "annotations", key], names);
        }
    }
    Manifest::new(body, set.origin.clone()).map_err(|bad| Diagnostic::new(bad.message).fix(bad.fix))
}
