//! Renders one source of an Application, or a PATH that is a kustomization or a chart.

mod chart_files;
mod helm;
mod helm_release;
mod helm_secrets;
mod helm_values;
mod job;
mod jsonnet;
mod kustomize;
mod kustomize_edits;
mod kustomize_options;
mod scratch;
mod secrets;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use self::job::Job;
use super::application::{self, Application, Directory, Helm, Kustomize, Part};
use super::checkout::{Checkout, Place};
use super::files::{self, Bounds, File, Tool};
use super::repos::Repos;
use super::{Source, commit, packages, reader, unreadable_paths};
use crate::model::app::short_revision;
use crate::model::argocd_settings::ArgoCdSettings;
use crate::model::hook::HelmAction;
use crate::model::revision::Commit;
use crate::model::{AppName, Diagnostic, json, repo_url};

/// What an app's sources gave.
#[derive(Default)]
pub struct Rendered {
    pub files: Vec<File>,
    pub warnings: Vec<Diagnostic>,
    /// Where they are, in a form that is the same on every machine.
    pub places: Vec<String>,
    pub objection: Option<Diagnostic>,
    /// That of the first source which is in git.
    pub commit: Option<Commit>,
    /// Those that were read from disk.
    pub paths: Vec<PathBuf>,
    /// The version of the Helm that had a part in it.
    pub helm_version: Option<String>,
    /// For each chart that is a PATH: the label of its output, and what Helm would do with it now.
    pub releases: Vec<(Arc<str>, HelmAction)>,
}

impl Rendered {
    fn add_output(&mut self, job: &Job<'_>, program: &str, bytes: Vec<u8>, paths: Vec<PathBuf>) -> Arc<str> {
        let label: Arc<str> = format!("{program}'s output for {}", job.label()).into();
        self.files.push(File { label: label.clone(), bytes: bytes.into(), in_folder: false });
        self.add_paths(job, paths);
        if program == "helm" {
            self.helm_version = job.source.tools.helm_version().map(str::to_owned);
        }
        label
    }

    fn add_paths(&mut self, job: &Job<'_>, paths: Vec<PathBuf>) {
        if job.checkout.is_none_or(|checkout| checkout.place != Place::Cache) {
            self.paths.extend(paths);
        }
    }
}

fn job_for_path<'a>(
    source: &'a Source,
    name: &'a AppName,
    folder: &'a Path,
    (settings, references): &'a (ArgoCdSettings, HashMap<String, Arc<Checkout>>),
) -> Job<'a> {
    let (namespace, variables, warnings) = (&source.namespace, Vec::new(), Default::default());
    Job { source, settings, name, namespace, folder, checkout: None, references, variables, warnings }
}

pub fn path(
    source: &Source,
    name: &AppName,
    folder: &Path,
    tool: Tool,
    rendered: &mut Rendered,
) -> Result<(), Diagnostic> {
    let defaults = Default::default();
    let (job, mut paths) = (job_for_path(source, name, folder, &defaults), vec![folder.to_owned()]);
    match tool {
        Tool::Kustomize => {
            let bytes = kustomize::build(&job, &Kustomize::default(), &mut paths)?;
            rendered.add_output(&job, "kustomize", bytes, paths);
        }
        Tool::Helm => {
            let (bytes, action) = helm_release::template(&job, &mut paths)?;
            let label = rendered.add_output(&job, "helm", bytes, paths);
            rendered.releases.push((label, action));
        }
    }
    rendered.warnings.append(&mut job.warnings.take());
    Ok(())
}

/// The files of PATHs that are neither a kustomization nor a chart.
pub fn plain_paths(source: &Source, inputs: &[&super::Input], rendered: &mut Rendered) -> Result<(), Diagnostic> {
    let (defaults, name) = (Default::default(), AppName::from_cluster(""));
    let found = files::read(inputs, &mut rendered.warnings)?;
    for (top, file) in &found.jsonnet {
        jsonnet::evaluate(&job_for_path(source, &name, top, &defaults), file, &Default::default(), rendered)?;
    }
    rendered.files.extend(found.files);
    Ok(())
}

pub fn application(
    source: &Source,
    repos: &Repos<'_>,
    settings: &ArgoCdSettings,
    app: &Application,
    namespace: &str,
) -> Result<Rendered, Diagnostic> {
    let parts: Vec<Part> =
        app.sources.iter().map(|written| application::typed(written, "source")).collect::<Result<_, _>>()?;
    let (mut rendered, mut references) = (Rendered::default(), HashMap::new());
    for part in parts.iter().filter(|part| !part.reference.is_empty()) {
        if !part.chart.is_empty() {
            return Err(Diagnostic::new(format!("its source with ref: {} is a chart", part.reference))
                .fix("keep the values in a git repository, and give that source the ref"));
        }
        let checkout = repos.open(&part.repo_url, &part.target_revision)?;
        rendered.warnings.extend(checkout.note());
        if references.insert(part.reference.clone(), checkout).is_some() {
            return Err(Diagnostic::new(format!("two of its sources have ref: {}", part.reference)).fix("rename one"));
        }
    }
    let mut in_git = None;
    for (part, written) in parts.into_iter().zip(&app.sources) {
        let inside = part.path.trim_start_matches("./").trim_end_matches('/');
        if let Some(input) = source.embedded.get(inside) {
            rendered.files.push(files::single(input)?);
            rendered.places.push(format!("{}//{inside}", repo_url::canonical(&part.repo_url)));
            continue;
        }
        let is_oci = part.repo_url.starts_with("oci://");
        let place = if inside == "." { "" } else { inside };
        let (checkout, inside, place) = match () {
            () if !part.chart.is_empty() => (Arc::new(packages::chart(&source.tools, &part)?), "", part.chart.as_str()),
            () if is_oci => (Arc::new(packages::artifact(&source.tools, &part)?), inside, place),
            () if !part.path.is_empty() => (repos.open(&part.repo_url, &part.target_revision)?, inside, place),
            () if app.sources.len() > 1 && !part.reference.is_empty() => continue,
            () => {
                return Err(Diagnostic::new("its source has neither a path nor a chart")
                    .fix("add spec.source.path; the top of the repository is ."));
            }
        };
        in_git = in_git.or_else(|| checkout.description.is_some().then(|| checkout.clone()));
        let folder = checkout.confine(&checkout.root.join(inside))?;
        if let Some(gap) = unreadable_paths::on_disk(&folder, Some(&checkout)) {
            return Err(gap.diagnostic(Some(&checkout)));
        }
        rendered.places.push(format!("{}//{place}", repo_url::canonical(&part.repo_url)));
        rendered.warnings.extend(checkout.note());
        let is_at_another_commit =
            |other: &Arc<Checkout>| other.name == checkout.name && other.commit != checkout.commit;
        if part.helm.value_files.iter().any(|file| file.starts_with('$'))
            && references.values().any(is_at_another_commit)
        {
            let message = format!(
                "Argo CD would refuse {}, which takes its chart and its values from two revisions of {}",
                app.name, checkout.name
            );
            rendered.warnings.push(Diagnostic::new(message));
        }
        rendered.objection = rendered.objection.take().or_else(|| checkout.objection(&folder));
        let job = Job {
            source,
            settings,
            name: &app.name,
            namespace,
            folder: &folder,
            checkout: Some(&checkout),
            references: &references,
            variables: build_environment(app, namespace, &part, &checkout.commit),
            warnings: Default::default(),
        };
        run(&job, &checkout, &application::typed(&overridden(&job, written)?, "source")?, &mut rendered)?;
        rendered.warnings.append(&mut job.warnings.take());
    }
    let mut read = references.values().flat_map(|checkout| {
        rendered.paths.iter().filter(|path| path.starts_with(&checkout.root)).map(move |path| (checkout, path))
    });
    let objection =
        read.find_map(|(checkout, path)| checkout.objection(if path.is_dir() { path } else { path.parent()? }));
    let in_git =
        in_git.or_else(|| references.iter().min_by_key(|(name, _)| *name).map(|(_, checkout)| checkout.clone()));
    let commit = in_git.and_then(|checkout| commit_of(&checkout, &rendered.paths));
    Ok(Rendered { objection: rendered.objection.or(objection), commit, ..rendered })
}

fn commit_of(checkout: &Checkout, read: &[PathBuf]) -> Option<Commit> {
    let inside: Vec<PathBuf> = read.iter().filter(|path| path.starts_with(&checkout.root)).cloned().collect();
    let description = checkout.description.clone()?;
    Some(Commit { dirty: !inside.is_empty() && commit::is_dirty(&checkout.root, &inside), ..description })
}

fn build_environment(app: &Application, namespace: &str, part: &Part, revision: &str) -> Vec<(String, String)> {
    let variables = [
        ("NAME", app.name.as_str()),
        ("NAMESPACE", namespace),
        ("PROJECT_NAME", &app.project),
        ("REVISION", revision),
        ("REVISION_SHORT", short_revision(revision)),
        ("REVISION_SHORT_8", revision.get(..8).unwrap_or(revision)),
        ("SOURCE_REPO_URL", &part.repo_url),
        ("SOURCE_PATH", &part.path),
        ("SOURCE_TARGET_REVISION", &part.target_revision),
    ];
    variables.map(|(name, value)| (format!("ARGOCD_APP_{name}"), value.to_owned())).into()
}

fn run(job: &Job<'_>, checkout: &Checkout, part: &Part, rendered: &mut Rendered) -> Result<(), Diagnostic> {
    let mut paths = vec![job.folder.to_owned()];
    match tool(job, part)? {
        Some(Tool::Kustomize) => {
            let bytes = kustomize::build(job, &part.kustomize, &mut paths)?;
            rendered.add_output(job, "kustomize", bytes, paths);
        }
        Some(Tool::Helm) => {
            let bytes = helm::template(job, &part.helm, &mut paths)?;
            rendered.add_output(job, "helm", bytes, paths);
        }
        None if checkout.root.join(part.path.trim_end_matches('/')).is_symlink() => {
            let problem =
                job.error(format!("its path {} is a link, in which Argo CD would find no manifests", part.path));
            return Err(problem.fix("give the path of the folder itself"));
        }
        None => {
            let bounds = Bounds { checkout, top: job.folder, options: &part.directory };
            let found = files::read_directory(bounds, &mut rendered.warnings)?;
            for (_, file) in found.jsonnet.iter().filter(|_| job.settings.enables("jsonnet")) {
                jsonnet::evaluate(job, file, &part.directory.jsonnet, rendered)?;
            }
            rendered.files.extend(found.files);
            rendered.add_paths(job, paths);
        }
    }
    Ok(())
}

/// The source with the repository's own `.argocd-source` files merged over it.
fn overridden(job: &Job<'_>, written: &Value) -> Result<Value, Diagnostic> {
    let mut source = written.clone();
    let files = [".argocd-source.yaml".to_owned(), format!(".argocd-source-{}.yaml", job.name)]
        .map(|name| job.folder.join(name));
    for file in files.iter().filter(|file| file.symlink_metadata().is_ok()) {
        if let Some(patch) = reader::documents(&files::at(job.checkout, &job.confine(file)?)?)?.first() {
            json::merge(&mut source, &application::with_usual_case(patch));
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
    let tool = match (
        part.helm != Helm::default(),
        part.kustomize != Kustomize::default(),
        part.directory != Directory::default(),
    ) {
        (false, false, false) => files::build_tool(job.folder),
        (true, false, false) => Some(Tool::Helm),
        (false, true, false) => Some(Tool::Kustomize),
        (false, false, true) => None,
        _ => {
            return Err(Diagnostic::new("its source has more than one of helm, kustomize and directory")
                .fix("keep one of them"));
        }
    };
    Ok(tool.filter(|tool| match tool {
        Tool::Helm => job.settings.enables("helm"),
        Tool::Kustomize => job.settings.enables("kustomize"),
    }))
}
