//! One folder that is to be rendered, with what every tool needs to know about it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};

use crate::model::argocd_settings::ArgoCdSettings;
use crate::model::secret::HIDDEN;
use crate::model::{AppName, Diagnostic};
use crate::source::Source;
use crate::source::checkout::{self, Checkout};
use crate::source::live_cluster::Capabilities;
use crate::source::program::Failure;
use crate::source::redact::Redactor;

/// What Go's `os.Expand` takes for a variable.
static VARIABLE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\$(?:\{([^}]*)\}|\{|([*#$@!?0-9-])|([A-Za-z0-9_]+))").ok());

pub(super) struct Job<'a> {
    pub source: &'a Source,
    pub settings: &'a ArgoCdSettings,
    pub name: &'a AppName,
    pub namespace: &'a str,
    pub folder: &'a Path,
    /// None for a PATH, which may reach wherever its user likes.
    pub checkout: Option<&'a Checkout>,
    /// The repositories that `$name/` stands for.
    pub references: &'a HashMap<String, Arc<Checkout>>,
    /// Argo CD's build environment, such as `ARGOCD_APP_NAME`.
    pub variables: Vec<(String, String)>,
    pub warnings: RefCell<Vec<Diagnostic>>,
}

impl Job<'_> {
    pub fn confine(&self, path: &Path) -> Result<PathBuf, Diagnostic> {
        self.checkout.map_or_else(
            || path.canonicalize().map_err(|error| checkout::unreadable(path, &error)),
            |checkout| checkout.confine(path),
        )
    }

    pub fn label(&self) -> Arc<str> {
        checkout::label(self.checkout, self.folder)
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(&self.label(), 0, message)
    }

    pub fn warn(&self, warning: Diagnostic) {
        self.warnings.borrow_mut().push(warning);
    }

    pub fn failed(&self, failure: &Failure, redactor: &Redactor, fix: &str) -> Diagnostic {
        let Failure::Failed(said) = failure else {
            return self.error(failure.to_string()).fix("install it, and put it on PATH");
        };
        let message = redactor.redact(said);
        let more = if message.contains(HIDDEN) { "; to see the hidden text, run that program yourself" } else { "" };
        self.error(message).fix(format!("{fix}{more}"))
    }

    /// Fills in variables as Argo CD does: `$$` is a dollar sign, and an unknown one is empty.
    /// `place` names the text in a warning, since the text itself may be a password.
    pub fn expand(&self, place: &str, text: &str) -> String {
        let Some(variable) = &*VARIABLE else { return text.to_owned() };
        let mut has_lost_text = false;
        let expanded = variable.replace_all(text, |found: &Captures<'_>| {
            let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
            let known = self.variables.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str());
            let value = if name == "$" { Some("$") } else { known };
            has_lost_text |= value.is_none();
            value.unwrap_or_default().to_owned()
        });
        if has_lost_text {
            let message = format!(
                "in {place} of {}, a $ starts no known variable, so it and its word are dropped, as in Argo CD",
                self.name
            );
            self.warn(Diagnostic::new(message).fix("write $$ for a dollar sign"));
        }
        expanded.into_owned()
    }

    /// The version and the APIs to render for. Those that are given replace the cluster's.
    pub fn capabilities(&self, version: &str, api_versions: &[String]) -> Result<Capabilities, Diagnostic> {
        let live = self.source.cluster.as_ref().map(|cluster| cluster.capabilities()).transpose().map_err(|why| {
            self.error(format!("cannot see the cluster, whose version the chart needs: {why}"))
                .fix("check the context and your connection")
        })?;
        let mut chosen = live.unwrap_or_default();
        if self.checkout.is_some() {
            chosen.api_versions = std::mem::take(&mut chosen.stored_api_versions);
        }
        if !version.is_empty() {
            version.clone_into(&mut chosen.version);
        }
        if !api_versions.is_empty() {
            chosen.api_versions = api_versions.to_vec();
        }
        // Argo CD keeps only the numbers. With a suffix such as `-eks-a737599`, it would count as a pre-release.
        if self.checkout.is_some() {
            let numbers = chosen.version.trim().trim_start_matches('v');
            let end = numbers.find(|c: char| !c.is_ascii_digit() && c != '.').filter(|end| *end > 0);
            chosen.version = numbers[..end.unwrap_or(numbers.len())].to_owned();
        }
        Ok(chosen)
    }
}
