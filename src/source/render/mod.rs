//! Renders one source of an Application, or a PATH that is a kustomization or a chart.

mod chart_files;
mod helm;
mod kustomize;
mod scratch;
mod secrets;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::application::{self, Application, Directory, Helm, Kustomize, Part};
use super::checkout::{self, Checkout, Place};
use super::files::{self, Bounds, File, Tool};
use super::program::Failure;
use super::redact::Redactor;
use super::repos::Repos;
use super::{Source, reader, unreadable_paths};
use crate::model::app::short_revision;
use crate::model::secret::HIDDEN;
use crate::model::{AppName, Diagnostic, json, repo_url};

/// What an app's sources gave.
#[derive(Default)]
pub struct Rendered {
    pub files: Vec<File>,
    pub warnings: Vec<Diagnostic>,
    /// Where they are, in a form that is the same on every machine.
    pub places: Vec<String>,
    pub objection: Option<Diagnostic>,
    /// Those that were read from disk.
    pub paths: Vec<PathBuf>,
}

struct Job<'a> {
    source: &'a Source,
    name: &'a AppName,
    namespace: &'a str,
    folder: &'a Path,
    /// None for a PATH, which may reach wherever its user likes.
    checkout: Option<&'a Checkout>,
    /// The repositories that `$name/` stands for.
    references: &'a HashMap<String, Arc<Checkout>>,
    variables: Vec<(&'static str, String)>,
}

impl Job<'_> {
    fn confine(&self, path: &Path) -> Result<PathBuf, Diagnostic> {
        self.checkout.map_or_else(
            || path.canonicalize().map_err(|error| checkout::unreadable(path, &error)),
            |checkout| checkout.confine(path),
        )
    }

    fn label(&self) -> Arc<str> {
        checkout::label(self.checkout, self.folder)
    }

    fn failed(&self, failure: &Failure, redactor: &Redactor, fix: &str) -> Diagnostic {
        let Failure::Failed(said) = failure else {
            return Diagnostic::at(&self.label(), 0, failure.to_string()).fix("install it, and put it on PATH");
        };
        let message = redactor.redact(said);
        let more = if message.contains(HIDDEN) { "; to see the hidden text, run that program yourself" } else { "" };
        Diagnostic::at(&self.label(), 0, message).fix(format!("{fix}{more}"))
    }

    /// Fills in `$ARGOCD_APP_NAME` and its like. `$$` is a dollar sign.
    fn expand(&self, text: &str) -> String {
        let mut variables: Vec<_> = self.variables.iter().collect();
        variables.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        let fill = |piece: &str| {
            variables.iter().fold(piece.to_owned(), |piece, (name, value)| {
                piece.replace(&format!("${{ARGOCD_APP_{name}}}"), value).replace(&format!("$ARGOCD_APP_{name}"), value)
            })
        };
        text.split("$$").map(fill).collect::<Vec<_>>().join("$")
    }

    fn run(&self, tool: Tool, part: &Part, rendered: &mut Rendered) -> Result<(), Diagnostic> {
        let mut paths = vec![self.folder.to_owned()];
        let (program, bytes) = match tool {
            Tool::Kustomize => {
                ("kustomize", kustomize::build(self, &part.kustomize, &mut paths, &mut rendered.warnings)?)
            }
            Tool::Helm => ("helm", helm::template(self, &part.helm, &mut paths, &mut rendered.warnings)?),
        };
        rendered.files.push(File {
            label: format!("{program}'s output for {}", self.label()).into(),
            bytes: bytes.into(),
            in_folder: false,
        });
        rendered
            .paths
            .extend(paths.into_iter().filter(|_| self.checkout.is_none_or(|checkout| checkout.place != Place::Cache)));
        Ok(())
    }
}

pub fn path(
    source: &Source,
    name: &AppName,
    folder: &Path,
    tool: Tool,
    rendered: &mut Rendered,
) -> Result<(), Diagnostic> {
    let job = Job {
        source,
        name,
        namespace: &source.namespace,
        folder,
        checkout: None,
        references: &HashMap::new(),
        variables: Vec::new(),
    };
    job.run(tool, &Part::default(), rendered)
}

pub fn application(
    source: &Source,
    repos: &Repos<'_>,
    app: &Application,
    namespace: &str,
) -> Result<Rendered, Diagnostic> {
    let parts: Vec<Part> =
        app.sources.iter().map(|written| application::typed(written, "source")).collect::<Result<_, _>>()?;
    let (mut rendered, mut references) = (Rendered::default(), HashMap::new());
    for part in parts.iter().filter(|part| !part.reference.is_empty()) {
        let checkout = repos.open(&part.repo_url, &part.target_revision)?;
        rendered.warnings.extend(checkout.note());
        references.insert(part.reference.clone(), checkout);
    }
    for (part, written) in parts.into_iter().zip(&app.sources) {
        let inside = part.path.clone().unwrap_or_default();
        let inside = inside.trim_start_matches("./").trim_end_matches('/');
        if let Some(input) = source.embedded.get(inside) {
            rendered.files.push(files::single(input)?);
            rendered.places.push(format!("{}//{inside}", repo_url::canonical(&part.repo_url)));
            continue;
        }
        let (checkout, place) = match &part.path {
            _ if !part.chart.is_empty() => (Arc::new(helm::pull(&part)?), part.chart.as_str()),
            None if app.sources.len() > 1 && !part.reference.is_empty() => continue,
            None => {
                return Err(Diagnostic::new("its source has neither a path nor a chart").fix("add spec.source.path"));
            }
            Some(_) => (repos.open(&part.repo_url, &part.target_revision)?, if inside == "." { "" } else { inside }),
        };
        let folder = checkout.confine(&checkout.root.join(if part.chart.is_empty() { inside } else { "" }))?;
        if let Some(gap) = unreadable_paths::on_disk(&folder, Some(&checkout)) {
            return Err(gap.diagnostic(Some(&checkout)));
        }
        rendered.places.push(format!("{}//{place}", repo_url::canonical(&part.repo_url)));
        rendered.warnings.extend(checkout.note());
        rendered.objection = rendered.objection.take().or_else(|| checkout.objection(&folder));
        let variables = vec![
            ("NAME", app.name.to_string()),
            ("NAMESPACE", namespace.to_owned()),
            ("PROJECT_NAME", app.project.clone()),
            ("REVISION", checkout.commit.clone()),
            ("REVISION_SHORT", short_revision(&checkout.commit).to_owned()),
            ("REVISION_SHORT_8", checkout.commit.chars().take(8).collect()),
            ("SOURCE_REPO_URL", part.repo_url.clone()),
            ("SOURCE_PATH", part.path.clone().unwrap_or_default()),
            ("SOURCE_TARGET_REVISION", part.target_revision.clone()),
        ];
        let job = Job {
            source,
            name: &app.name,
            namespace,
            folder: &folder,
            checkout: Some(&checkout),
            references: &references,
            variables,
        };
        let part: Part = application::typed(&overridden(&job, written)?, "source")?;
        match tool(&job, &part)? {
            Some(tool) => job.run(tool, &part, &mut rendered)?,
            None => {
                rendered.files.extend(files::read_directory(
                    Bounds { checkout: &checkout, top: &folder, options: &part.directory },
                    &mut rendered.warnings,
                )?);
                rendered.paths.extend((checkout.place != Place::Cache).then_some(folder));
            }
        }
    }
    let mut read = references.values().flat_map(|checkout| {
        rendered.paths.iter().filter(|path| path.starts_with(&checkout.root)).map(move |path| (checkout, path))
    });
    let objection =
        read.find_map(|(checkout, path)| checkout.objection(if path.is_dir() { path } else { path.parent()? }));
    Ok(Rendered { objection: rendered.objection.or(objection), ..rendered })
}

/// The source with the repository's own `.argocd-source` files merged over it.
fn overridden(job: &Job<'_>, written: &Value) -> Result<Value, Diagnostic> {
    let mut source = written.clone();
    let files = [".argocd-source.yaml".to_owned(), format!(".argocd-source-{}.yaml", job.name)]
        .map(|name| job.folder.join(name));
    for file in files.iter().filter(|file| file.symlink_metadata().is_ok()) {
        for patch in reader::documents(&files::at(job.checkout, &job.confine(file)?)?)? {
            json::merge(&mut source, &patch);
        }
    }
    Ok(source)
}

/// None for a plain directory.
fn tool(job: &Job<'_>, part: &Part) -> Result<Option<Tool>, Diagnostic> {
    if let Some(plugin) = &part.plugin {
        let message = format!(
            "its source needs the plugin {}, and wavedeck runs no plugins",
            plugin["name"].as_str().unwrap_or("that Argo CD picks for it")
        );
        return Err(
            Diagnostic::new(message).fix("render it yourself, and pipe the result to wavedeck with - as the PATH")
        );
    }
    match (
        part.helm != Helm::default() || !part.chart.is_empty(),
        part.kustomize != Kustomize::default(),
        part.directory != Directory::default(),
    ) {
        (false, false, false) => Ok(files::build_tool(job.folder)),
        (true, false, false) => Ok(Some(Tool::Helm)),
        (false, true, false) => Ok(Some(Tool::Kustomize)),
        (false, false, true) => Ok(None),
        _ => {
            Err(Diagnostic::new("its source has more than one of helm, kustomize and directory")
                .fix("keep one of them"))
        }
    }
}
