//! Expands an ApplicationSet into Applications.

mod generators;
mod template;

use std::collections::BTreeSet;

use serde_json::Value;

use self::template::Dialect;
use super::Input;
use super::repos::Repos;
use crate::model::annotations::{self, SYNC_WAVE};
use crate::model::selector::Selector;
use crate::model::{Diagnostic, JsonExt, Manifest, json};

#[derive(Default)]
pub(super) struct Expanded {
    pub applications: Vec<Manifest>,
    /// One for each generator whose apps are unknown.
    pub errors: Vec<Diagnostic>,
}

pub(super) fn expand(set: &Manifest, repos: &Repos<'_>, warnings: &mut Vec<Diagnostic>) -> Expanded {
    let (spec, mut expanded) = (&set.body.at(&["spec"]).json(), Expanded::default());
    if spec.text("/strategy/type") == "RollingSync" {
        let problem = set.diagnostic(format!(
            "the RollingSync of the ApplicationSet {} is not followed, so its apps run side by side",
            set.id.name
        ));
        warnings.push(problem.fix("give them a sync-wave in the template"));
    }
    if !spec["generators"].is_array() {
        expanded.errors.push(Diagnostic::new("it has no generators").fix("add spec.generators, as a list"));
    }
    for generator in spec.list("/generators") {
        match generate(set, generator, Some(repos), warnings) {
            Ok(applications) => expanded.applications.extend(applications),
            Err(error) => expanded.errors.push(error),
        }
    }
    expanded
}

/// The names of a set's Applications, where its own manifest tells them all.
pub fn listed_names(set: &Value) -> Option<BTreeSet<String>> {
    let set = Manifest::new(set.clone(), None).ok()?;
    let mut names = BTreeSet::new();
    for generator in set.body.json().list("/spec/generators") {
        let applications = generate(&set, generator, None, &mut Vec::new()).ok()?;
        names.extend(applications.into_iter().map(|application| application.id.name));
    }
    Some(names)
}

fn generate(
    set: &Manifest,
    generator: &Value,
    repos: Option<&Repos<'_>>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Manifest>, Diagnostic> {
    let (spec, mut applications) = (&set.body.at(&["spec"]).json(), Vec::new());
    let dialect = Dialect::of(spec);
    let kinds: Vec<_> = generator.as_object().into_iter().flatten().filter(|(key, _)| *key != "selector").collect();
    let [(kind, settings)] = kinds[..] else {
        return Err(Diagnostic::new("an entry of its generators is empty, or holds several")
            .fix("make each generator an item of its own"));
    };
    let parameters = match kind.as_str() {
        "list" => generators::list(settings)?,
        "git" if let Some(repos) = repos => generators::git(settings, dialect, repos, warnings)?,
        _ => {
            let message = format!("wavedeck cannot expand its {kind} generator, so the apps that it makes are unknown");
            return Err(Diagnostic::new(message)
                .fix("use a list or git generator, or add --apply-applications to have Argo CD run it"));
        }
    };
    let mut template = spec["template"].clone();
    json::overlay(&mut template, &filled(&settings["template"]));
    for parameters in parameters.iter().filter(|parameters| selects(&generator["selector"], parameters)) {
        applications.push(application(set, dialect.render("template", &template, parameters)?, dialect, parameters)?);
    }
    Ok(applications)
}

/// A generator's own template must spell out every required field, and leaves empty those that it does not change.
fn filled(template: &Value) -> Value {
    match template {
        Value::Object(fields) => {
            fields.iter().filter(|(_, value)| *value != "").map(|(key, value)| (key.clone(), filled(value))).collect()
        }
        Value::Null => Value::Object(serde_json::Map::new()),
        other => other.clone(),
    }
}

fn application(set: &Manifest, mut body: Value, dialect: Dialect, parameters: &Value) -> Result<Manifest, Diagnostic> {
    if let Some(patch) = set.body.at(&["spec", "templatePatch"]).as_str() {
        for patch in
            super::values(&Input::text("its templatePatch", &dialect.text("templatePatch", patch, parameters)?))?
        {
            json::merge(&mut body, &patch);
        }
    }
    body.put(&["apiVersion"], "argoproj.io/v1alpha1");
    body.put(&["kind"], "Application");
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
    let name = body.text("/metadata/name");
    if name.contains("{{") || name.contains("<no value>") {
        return Err(Diagnostic::new(format!("its template gives the name {name}"))
            .fix("use a parameter that the generator has"));
    }
    Manifest::new(body, set.origin.clone()).map_err(|bad| Diagnostic::new(bad.message).fix(bad.fix))
}

fn selects(selector: &Value, parameters: &Value) -> bool {
    let flat = template::flattened(parameters);
    Selector::of(selector).matches(|key| flat.get(key).map(String::as_str))
}
