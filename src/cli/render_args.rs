//! The flags for the programs that render.

use std::path::{self, PathBuf};

use clap::Args;

use crate::config::Config;
use crate::model::Diagnostic;
use crate::source::Input;
use crate::source::tools::{Tools, ValuesFile};

#[derive(Clone, Debug, Default, PartialEq, Args)]
pub struct RenderArgs {
    /// For a chart given as PATH: a file or URL of values; of several, the last wins
    #[arg(short = 'f', long = "values", value_name = "VALUES", value_delimiter = ',')]
    pub values_files: Vec<String>,
    /// For a chart given as PATH: set values, as Helm does
    #[arg(long, value_name = "K=V")]
    pub set: Vec<String>,
    /// Like --set, for values that must stay text
    #[arg(long, value_name = "K=V")]
    pub set_string: Vec<String>,
    /// Like --set, with a value in JSON
    #[arg(long, value_name = "K=JSON")]
    pub set_json: Vec<String>,
    /// Like --set, with a file's text as the value
    #[arg(long, value_name = "K=FILE")]
    pub set_file: Vec<String>,
    /// Like --set, with commas and backslashes as they are
    #[arg(long, value_name = "K=V")]
    pub set_literal: Vec<String>,
    /// The Helm to render with [default: helm]
    #[arg(long, value_name = "PROGRAM")]
    pub helm: Option<PathBuf>,
    /// Let the Helm plugin helm-secrets decrypt values
    #[arg(long)]
    pub helm_secrets: bool,
    /// Pass this to kustomize build, such as --enable-helm
    #[arg(long = "kustomize-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub kustomize_args: Vec<String>,
}

impl RenderArgs {
    /// Reads the values that come through a pipe.
    pub fn tools(&self, config: &Config) -> Result<Tools, Diagnostic> {
        let open = |written: &String| {
            if written.contains("://") {
                Ok(ValuesFile::Url(written.clone()))
            } else {
                Input::open(written.into()).map(ValuesFile::Local)
            }
        };
        // Helm runs in the chart's folder.
        let anchored = |program: &PathBuf| match path::absolute(program) {
            Ok(whole) if program.components().count() > 1 => whole,
            _ => program.clone(),
        };
        let flagged =
            |flag: &str, items: &[String]| items.iter().map(|item| format!("{flag}={item}")).collect::<Vec<_>>();
        Ok(Tools {
            helm: self.helm.as_ref().or(config.helm.as_ref()).map(anchored),
            uses_helm_secrets: self.helm_secrets || config.helm_secrets,
            kustomize_args: self.kustomize_args.clone(),
            values_files: self.values_files.iter().map(open).collect::<Result<_, _>>()?,
            value_arguments: [
                flagged("--set", &self.set),
                flagged("--set-string", &self.set_string),
                flagged("--set-json", &self.set_json),
                flagged("--set-file", &self.set_file),
                flagged("--set-literal", &self.set_literal),
            ]
            .concat(),
            ..Tools::default()
        })
    }
}
