//! The sets of parameters that a generator gives.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::git_generator;
use super::template::Dialect;
use crate::model::destination::IN_CLUSTER_SERVER;
use crate::model::selector::Selector;
use crate::model::{Diagnostic, JsonExt};
use crate::source::go_template::normalized;
use crate::source::installation::{Installation, RegisteredCluster};
use crate::source::repos::Repos;
use crate::source::{self, Input};

const NEED_A_SERVICE: [&str; 4] = ["pullRequest", "scmProvider", "plugin", "clusterDecisionResource"];
/// A matrix of matrices grows quickly.
const MAX_PARAMETER_SETS: usize = 100_000;

pub enum Unexpanded {
    /// The generator of this kind asks a service that only Argo CD is set up for.
    NeedsService(String),
    Failed(Diagnostic),
}

impl From<Diagnostic> for Unexpanded {
    fn from(error: Diagnostic) -> Self {
        Self::Failed(error)
    }
}

pub struct Generators<'a> {
    pub dialect: &'a Dialect,
    /// None where only the set's own manifest is at hand.
    pub world: Option<(&'a Repos<'a>, &'a Installation)>,
    pub warnings: &'a mut Vec<Diagnostic>,
}

/// An entry at the top may hold several generators, which share its selector.
pub fn separated(entry: &Value) -> Vec<Value> {
    let kinds = entry.as_object().into_iter().flatten().filter(|(key, _)| *key != "selector");
    let each: Vec<Value> =
        kinds.map(|(kind, settings)| json!({kind: settings, "selector": entry["selector"]})).collect();
    if each.is_empty() { vec![entry.clone()] } else { each }
}

/// A generator's kind and settings.
pub fn only_entry(generator: &Value) -> Result<(&str, &Value), Diagnostic> {
    let entries = generator.as_object().into_iter().flatten();
    match entries.filter(|(key, settings)| *key != "selector" && !settings.is_null()).collect::<Vec<_>>()[..] {
        [(kind, settings)] => Ok((kind, settings)),
        _ => Err(Diagnostic::new("an entry of its generators is empty, or holds several")
            .fix("make each generator an item of its own")),
    }
}

fn selector_of(holder: &Value) -> Result<Selector, Diagnostic> {
    Selector::checked(&holder["selector"]).map_err(|why| {
        Diagnostic::new(format!("in a selector of its generators, {why}")).fix("correct that expression")
    })
}

impl Generators<'_> {
    /// `outer` are the parameters of a matrix's first generator, for its second.
    pub fn run(&mut self, generator: &Value, outer: Option<&Value>) -> Result<Vec<Value>, Unexpanded> {
        let (kind, written) = only_entry(generator)?;
        if NEED_A_SERVICE.contains(&kind) {
            return Err(Unexpanded::NeedsService(kind.to_owned()));
        }
        let mut settings = written.clone();
        if let Some(outer) = outer {
            settings.take_at(&["template"]);
            // Its `values` see only its own parameters.
            let values = settings.take_at(&["values"]).unwrap_or_default();
            settings = self.dialect.render(kind, &settings, outer)?;
            settings.put(&["values"], values);
        }
        let mut sets = match (kind, self.world) {
            ("list", _) => self.list(&settings)?,
            ("matrix", _) => self.matrix(&settings)?,
            ("merge", _) => self.merge(&settings)?,
            ("git", Some((repos, installation))) => {
                let found = git_generator::run(&settings, self.dialect, repos, installation, self.warnings)?;
                found.into_iter().map(|set| self.with_values(&settings, set)).collect::<Result<_, _>>()?
            }
            ("clusters", Some((_, installation))) => {
                let sets = self.clusters(&settings, installation.clusters()?)?;
                self.warnings.extend(installation.doubt_about_clusters());
                sets
            }
            _ => {
                let message =
                    format!("wavedeck cannot expand its {kind} generator, so the apps that it makes are unknown");
                let fix = "check that name, or add --apply-applications to have Argo CD run it";
                return Err(Diagnostic::new(message).fix(fix).into());
            }
        };
        let selector = selector_of(generator)?;
        sets.retain(|set| {
            let flat = self.dialect.as_labels(set);
            selector.matches(|key| flat.get(key).map(String::as_str))
        });
        Ok(sets)
    }

    fn list(&self, settings: &Value) -> Result<Vec<Value>, Diagnostic> {
        if !settings["elements"].is_array() && !settings["elementsYaml"].is_string() {
            return Err(Diagnostic::new("its list generator has no elements").fix("add elements, as a list"));
        }
        let mut sets = settings.list("/elements").to_vec();
        for set in sets.iter_mut().filter(|_| *self.dialect == Dialect::Plain) {
            let values = set.take_at(&["values"]).unwrap_or_default();
            for (key, value) in values.as_object().into_iter().flatten() {
                set.put(&[&format!("values.{key}")], value.clone());
            }
            if let Some((key, _)) = set.as_object().into_iter().flatten().find(|(_, value)| !value.is_string()) {
                return Err(Diagnostic::new(format!("{key} in an element of its list generator is not text"))
                    .fix("put it in quotes, or set goTemplate: true"));
            }
        }
        match source::values(&Input::text("its elementsYaml", settings.text("/elementsYaml")))?.into_iter().next() {
            Some(Value::Array(more)) => sets.extend(more),
            None | Some(Value::Null) => {}
            Some(_) => {
                return Err(Diagnostic::new("its elementsYaml is not a list").fix("start each element with a dash"));
            }
        }
        if !sets.iter().all(Value::is_object) {
            return Err(
                Diagnostic::new("an element of its list generator is not a mapping").fix("write it as key: value")
            );
        }
        Ok(sets)
    }

    fn clusters(&self, settings: &Value, registered: &[RegisteredCluster]) -> Result<Vec<Value>, Diagnostic> {
        let selector = selector_of(settings)?;
        if let Some(value) = selector.impossible_value() {
            return Err(Diagnostic::new(format!("its clusters generator selects {value:?}, which no label can be"))
                .fix("write the label's value, or use the operator Exists for any value"));
        }
        let describe = |name: &str, server: &str, project: &str| json!({"name": name, "nameNormalized": normalized(name), "server": server, "project": project});
        let mut sets = Vec::new();
        for cluster in
            registered.iter().filter(|cluster| selector.matches(|key| cluster.metadata["labels"][key].as_str()))
        {
            let mut set = describe(&cluster.name, &cluster.server, &cluster.project);
            set.put(&["metadata"], cluster.metadata.clone());
            sets.push(self.dialect.shaped(set));
        }
        // It has no Secret, and so no labels.
        if selector == Selector::default() && registered.iter().all(|cluster| cluster.server != IN_CLUSTER_SERVER) {
            sets.push(describe("in-cluster", IN_CLUSTER_SERVER, ""));
        }
        let sets: Vec<Value> = sets.into_iter().map(|set| self.with_values(settings, set)).collect::<Result<_, _>>()?;
        Ok(if settings.flag("/flatList") {
            vec![json!({"clusters": Some(sets).filter(|sets| !sets.is_empty())})]
        } else {
            sets
        })
    }

    fn with_values(&self, settings: &Value, mut set: Value) -> Result<Value, Diagnostic> {
        let mut values = json!({});
        for (key, value) in settings["values"].as_object().into_iter().flatten() {
            values.put(&["values", key], self.dialect.text(&format!("values.{key}"), value.text(""), &set)?);
        }
        for (key, value) in self.dialect.shaped(values).as_object().into_iter().flatten() {
            set.put(&[key], value.clone());
        }
        Ok(set)
    }

    fn matrix(&mut self, settings: &Value) -> Result<Vec<Value>, Unexpanded> {
        let [first, second] = settings.list("/generators") else {
            let problem = Diagnostic::new("its matrix generator does not have exactly two generators");
            return Err(problem.fix("give it two; one of them may be another matrix").into());
        };
        let mut sets = Vec::new();
        for outer in self.run(first, None)? {
            for mut set in self.run(second, Some(&outer))? {
                let mut shared = outer.as_object().into_iter().flatten().filter(|(key, _)| set.get(key).is_some());
                if let (Dialect::Plain, Some((key, _))) =
                    (self.dialect, shared.find(|(key, value)| set[key] != **value))
                {
                    let problem =
                        Diagnostic::new(format!("the two generators of its matrix give different values for {key}"));
                    return Err(problem.fix("rename one; for git generators, set pathParamPrefix").into());
                }
                override_with(&mut set, &outer);
                sets.push(set);
            }
            if sets.len() > MAX_PARAMETER_SETS {
                let problem =
                    Diagnostic::new(format!("its matrix passes the limit of {MAX_PARAMETER_SETS} combinations"));
                return Err(problem.fix("split the ApplicationSet").into());
            }
        }
        Ok(sets)
    }

    fn merge(&mut self, settings: &Value) -> Result<Vec<Value>, Unexpanded> {
        let (keys @ [_, ..], [first, others @ ..]) = (settings.list("/mergeKeys"), settings.list("/generators")) else {
            return Err(Diagnostic::new("its merge generator lacks mergeKeys or generators").fix("add them").into());
        };
        if others.is_empty() {
            return Err(Diagnostic::new("its merge generator has only one generator")
                .fix("give it two or more")
                .into());
        }
        let by_key = |sets: Vec<Value>| {
            let mut keyed = BTreeMap::new();
            for set in sets {
                let key: Value = keys.iter().map(|key| set[key.text("")].clone()).collect();
                if keyed.insert(key.to_string(), set).is_some() {
                    return Err(Diagnostic::new(format!(
                        "in its merge generator, two sets of parameters have the mergeKeys {key}"
                    ))
                    .fix("choose keys that tell them apart; with goTemplate, a nested key cannot be one"));
                }
            }
            Ok(keyed)
        };
        let mut base = by_key(self.run(first, None)?)?;
        for other in others {
            for (key, overrides) in by_key(self.run(other, None)?)? {
                base.entry(key).and_modify(|set| override_with(set, &overrides));
            }
        }
        Ok(base.into_values().collect())
    }
}

/// Mappings merge. Anything else replaces, null included.
fn override_with(target: &mut Value, overrides: &Value) {
    match (target, overrides) {
        (Value::Object(target), Value::Object(overrides)) => {
            for (key, value) in overrides {
                override_with(target.entry(key).or_insert(Value::Null), value);
            }
        }
        (target, _) => *target = overrides.clone(),
    }
}
