//! An Application's `kustomize` options, made with the commands that Argo CD runs and in their order.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::Job;
use crate::model::{Diagnostic, JsonExt};
use crate::source::application::Kustomize;
use crate::source::program::{self, Failure};
use crate::source::{Input, unreadable_paths};

pub(super) struct Edits {
    /// Each is what follows `kustomize edit`.
    commands: Vec<Vec<String>>,
    pub patches: Vec<Value>,
    pub components: Vec<String>,
}

impl Edits {
    pub fn of(job: &Job<'_>, options: &Kustomize) -> Result<Self, Diagnostic> {
        let mut commands = Vec::new();
        let mut add = |verb: [&str; 2], switches: &[(bool, &str)], items: Vec<String>| {
            let switches = switches.iter().filter(|(is_on, _)| *is_on).map(|(_, switch)| *switch);
            let start = verb.into_iter().chain(switches).chain(["--"]).map(str::to_owned);
            if items.iter().any(|item| !item.is_empty()) {
                commands.push(start.chain(items).collect());
            }
        };
        let pairs = |noun: &str, pairs: &BTreeMap<String, String>, expands: bool| {
            let pair = |(key, value): (&String, &String)| {
                let value = if expands { job.expand(&format!("the {noun} {key}"), value) } else { value.clone() };
                format!("{key}:{value}")
            };
            pairs.iter().map(pair).collect::<Vec<_>>()
        };
        let count = |replica: &Value| {
            let count = &replica["count"];
            format!("{}={}", replica.text("/name"), count.as_str().map_or_else(|| count.to_string(), str::to_owned))
        };
        add(["set", "nameprefix"], &[], vec![options.name_prefix.clone()]);
        add(["set", "namesuffix"], &[], vec![options.name_suffix.clone()]);
        add(["set", "image"], &[], options.images.iter().map(|image| job.expand("an image", image)).collect());
        add(["set", "replicas"], &[], options.replicas.iter().map(count).collect());
        let switches = [
            (options.force_common_labels, "--force"),
            (options.label_without_selector, "--without-selector"),
            (options.label_include_templates, "--include-templates"),
        ];
        add(["add", "label"], &switches, pairs("label", &options.common_labels, true));
        let annotations = pairs("annotation", &options.common_annotations, options.common_annotations_envsubst);
        add(["add", "annotation"], &[(options.force_common_annotations, "--force")], annotations);
        add(["set", "namespace"], &[], vec![options.namespace.clone()]);

        let mut components = Vec::new();
        for path in &options.components {
            if path.contains(['*', '[']) && !options.ignore_missing_components {
                return Err(job
                    .error(format!("its component {path} is a pattern, which wavedeck does not expand"))
                    .fix("name each folder"));
            }
            if !options.ignore_missing_components || unreadable_paths::exists(&job.folder.join(path), job.checkout)? {
                components.push(path.clone());
            }
        }
        Ok(Self { commands, patches: options.patches.clone(), components })
    }

    pub fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.patches.is_empty() && self.components.is_empty()
    }

    /// `file` is a kustomization in a scratch copy.
    pub fn make(&self, file: &Path) -> Result<(), Failure> {
        let edit = || {
            let mut command = Command::new("kustomize");
            command.arg("edit").current_dir(file.parent().unwrap_or(file));
            command
        };
        for arguments in &self.commands {
            program::run(edit().args(arguments))?;
        }
        // Argo CD adds these to the file itself.
        if !self.patches.is_empty() {
            let read = crate::source::values(&Input::Path(file.to_owned()));
            let mut content =
                read.map_err(|error| Failure::Failed(error.message))?.into_iter().next().unwrap_or_default();
            content.put(&["patches"], [content.list("/patches"), &self.patches].concat());
            std::fs::write(file, content.to_string())?;
        }
        if !self.components.is_empty() {
            program::run(edit().args(["add", "component", "--"]).args(&self.components))?;
        }
        Ok(())
    }
}
