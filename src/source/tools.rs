//! The user's choices about the programs that render.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use super::{Input, program};

#[derive(Clone, Default)]
pub struct Tools {
    /// None for the `helm` on PATH.
    pub helm: Option<PathBuf>,
    /// Values may go through the helm-secrets plugin.
    pub uses_helm_secrets: bool,
    pub kustomize_args: Vec<String>,
    /// For a chart that is given as a PATH.
    pub values_files: Vec<ValuesFile>,
    /// For the same chart: arguments such as `--set=a=b`.
    pub value_arguments: Vec<String>,
    pub helm_version: Arc<OnceLock<Option<String>>>,
}

#[derive(Clone, Debug)]
pub enum ValuesFile {
    Local(Input),
    Url(String),
}

impl Tools {
    pub(super) fn helm(&self) -> Command {
        Command::new(self.helm.as_deref().unwrap_or("helm".as_ref()))
    }

    /// Such as `4.2.0`. None if the program does not say.
    pub(super) fn helm_version(&self) -> Option<&str> {
        let ask = || {
            let said = program::run(self.helm().args(["version", "--short"])).ok()?;
            let said = String::from_utf8_lossy(&said);
            Some(said.trim().strip_prefix('v')?.split('+').next()?.to_owned())
        };
        self.helm_version.get_or_init(ask).as_deref()
    }

    pub(super) fn has_values(&self) -> bool {
        !self.values_files.is_empty() || !self.value_arguments.is_empty()
    }
}
