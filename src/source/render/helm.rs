//! `helm template`, and the fetching of a chart's dependencies. No release is ever made.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::scratch::Scratch;
use super::{Job, chart_files, helm_secrets, helm_values, secrets};
use crate::model::{Diagnostic, JsonExt, text};
use crate::source::application::Helm;
use crate::source::program::{self, Failure};
use crate::source::{files, reader};

/// Parts of the names of the template functions that give something new each time.
const CHANGING: [&str; 9] = ["rand", "uuid", "now", "genCA", "Cert", "genPrivateKey", "htpasswd", "bcrypt", "shuffle"];

/// A chart that has been checked, with all its dependencies at hand.
pub(super) struct Chart<'a> {
    job: &'a Job<'a>,
    folder: PathBuf,
    /// This one, and those that it takes from disk.
    charts: Vec<PathBuf>,
    repositories: Vec<String>,
    files: Vec<PathBuf>,
    /// Made when dependencies have to be fetched.
    copy: Option<Scratch>,
}

/// As Argo CD renders it. Adds to `paths` all that it reads.
pub(super) fn template(job: &Job<'_>, options: &Helm, paths: &mut Vec<PathBuf>) -> Result<Vec<u8>, Diagnostic> {
    let (mut chart, inline) = (Chart::open(job, paths)?, Scratch::of(&[])?);
    let arguments = [surroundings(job, options)?, helm_values::of_application(job, options, &inline, paths)?].concat();
    let output = chart.render(&arguments, &|_| {}).map_err(|failure| chart.explain(&failure, &arguments))?;
    chart.warn_if_it_changes(&output, &arguments, &|_| {}, "give the chart fixed values for those fields")?;
    if let Some(version) = job.source.tools.helm_version().filter(|version| !version.starts_with("3.")) {
        let message = format!(
            "charts are rendered with Helm {version}, and Argo CD 3.4 has Helm 3, which treats null values differently"
        );
        job.warn(Diagnostic::new(message).fix("to render with the Helm that your Argo CD has, add --helm PROGRAM"));
    }
    Ok(output)
}

pub(super) fn surroundings(job: &Job<'_>, options: &Helm) -> Result<Vec<String>, Diagnostic> {
    let or = |given: &str, usual: &str| if given.is_empty() { usual.to_owned() } else { given.to_owned() };
    let cluster = job.capabilities(&options.kube_version, &options.api_versions)?;
    let switches = [
        (!options.skip_crds, "--include-crds"),
        (options.skip_tests, "--skip-tests"),
        (options.skip_schema_validation, "--skip-schema-validation"),
    ];
    let mut arguments = vec![
        format!("--name-template={}", or(&options.release_name, job.name.as_str())),
        format!("--namespace={}", or(&options.namespace, job.namespace)),
    ];
    arguments.extend((!cluster.version.is_empty()).then(|| format!("--kube-version={}", cluster.version)));
    arguments.extend(cluster.api_versions.iter().map(|api| format!("--api-versions={api}")));
    arguments.extend(switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, switch)| switch.to_owned()));
    Ok(arguments)
}

impl<'a> Chart<'a> {
    pub fn open(job: &'a Job<'a>, paths: &mut Vec<PathBuf>) -> Result<Self, Diagnostic> {
        let folder = job.confine(job.folder)?;
        let mut charts = vec![folder.clone()];
        let repositories = dependencies(job, &folder, &mut charts)?;
        let mut files = Vec::new();
        for chart in &charts {
            files.extend(chart_files::check(job, chart)?);
        }
        paths.extend(charts.iter().skip(1).cloned());
        Ok(Self { job, folder, charts, repositories, files, copy: None })
    }

    /// False only if no template has one of these words. A dependency that is packed or fetched may have any.
    pub fn may_use(&self, words: &[&str]) -> bool {
        let is_packed = |file: &PathBuf| file.extension().is_some_and(|extension| extension == "tgz");
        self.copy.is_some() || self.files.iter().any(is_packed) || self.mentions(words)
    }

    pub fn mentions(&self, words: &[&str]) -> bool {
        let is_template =
            |file: &&PathBuf| file.iter().any(|part| part == "templates") || file.ends_with("values.yaml");
        let holds_one = |bytes: Vec<u8>| words.iter().any(|word| String::from_utf8_lossy(&bytes).contains(word));
        self.files.iter().filter(is_template).any(|file| std::fs::read(file).map_or(true, holds_one))
    }

    pub fn render(&mut self, arguments: &[String], prepare: &dyn Fn(&mut Command)) -> Result<Vec<u8>, Failure> {
        let mut helm = self.job.source.tools.helm();
        // Plugins read the paths in an Application from the chart's folder, and those of flags from the user's.
        if self.job.checkout.is_some() {
            helm.current_dir(&self.folder);
        }
        prepare(&mut helm);
        let place = self.copy.as_ref().map_or(self.folder.clone(), |copy| copy.place_of(&self.folder));
        match program::run(helm.arg("template").arg(place).args(arguments)) {
            Err(Failure::Failed(why)) if why.contains("missing in charts/ directory") && self.copy.is_none() => {
                let copy = Scratch::of(&self.charts).map_err(|error| Failure::Failed(error.to_string()))?;
                let built = self.build_dependencies(&copy);
                self.copy = Some(copy);
                built.and_then(|()| self.render(arguments, prepare))
            }
            rendered => rendered,
        }
    }

    pub fn explain(&self, failure: &Failure, arguments: &[String]) -> Diagnostic {
        let failure = match (failure, &self.copy) {
            (Failure::Failed(said), Some(copy)) => &Failure::Failed(copy.unmask(said)),
            _ => failure,
        };
        if failure.to_string().contains("error calling lookup") {
            // That is the server's refusal, so it holds nothing that a lookup has found.
            let others: Vec<String> =
                arguments.iter().filter(|argument| !argument.starts_with("--dry-run")).cloned().collect();
            let redactor = secrets::of_chart(&self.job.source.tools, &self.files, &others);
            return self.job.failed(failure, &redactor, "check that you may read what the chart looks up");
        }
        let uses_plugin = arguments.iter().any(|argument| argument.contains("=secrets"));
        let lacks_plugin = uses_plugin && ["://", "no such file"].iter().all(|sign| failure.to_string().contains(sign));
        let has_bad_name = failure.to_string().contains("invalid release name");
        let fix = match self.job.checkout {
            _ if uses_plugin && let Some(advice) = helm_secrets::advice(&failure.to_string()) => advice,
            _ if lacks_plugin => "check that Helm has the plugin helm-secrets",
            None if has_bad_name => "add --app with a name of at most 53 lower-case letters, digits and hyphens",
            Some(_) if has_bad_name => "set helm.releaseName to at most 53 lower-case letters, digits and hyphens",
            _ => "fix the chart or its values",
        };
        self.job.failed(failure, &secrets::of_chart(&self.job.source.tools, &self.files, arguments), fix)
    }

    /// Such a chart rewrites its passwords or certificates at every sync.
    pub fn warn_if_it_changes(
        &mut self,
        first: &[u8],
        arguments: &[String],
        prepare: &dyn Fn(&mut Command),
        fix: &str,
    ) -> Result<(), Diagnostic> {
        if !self.may_use(&CHANGING) {
            return Ok(());
        }
        let second = self.render(arguments, prepare).map_err(|failure| self.explain(&failure, arguments))?;
        let (first, second) = (String::from_utf8_lossy(first), String::from_utf8_lossy(&second));
        let unchanged: BTreeSet<&str> = second.split("\n# Source: ").collect();
        // A hook is made anew anyway.
        let changed = first.split("\n# Source: ").filter(|part| !unchanged.contains(part) && !part.contains("/hook"));
        let templates: BTreeSet<&str> = changed.filter_map(|part| part.lines().next()).collect();
        if !templates.is_empty() {
            let message = format!(
                "two renders of {} differ, so every sync changes those objects, and any password that they generate",
                text::some_of(templates, 4)
            );
            self.job.warn(self.job.error(message).fix(fix));
        }
        Ok(())
    }

    /// With a lock file, Helm insists that each repository be added first. That goes in a list of our own.
    fn build_dependencies(&self, copy: &Scratch) -> Result<(), Failure> {
        let (tools, refresh) = (&self.job.source.tools, self.repositories.is_empty().then_some("--skip-refresh"));
        let build = |command: &mut Command| {
            program::run(command.args(["dependency", "build"]).args(refresh).arg(copy.place_of(&self.folder))).map(drop)
        };
        match build(&mut tools.helm()) {
            Err(Failure::Failed(why)) if why.contains("no repository definition") => {
                let helm = || {
                    let mut helm = tools.helm();
                    helm.env("HELM_REPOSITORY_CONFIG", copy.place_of(Path::new(".helm/list")))
                        .env("HELM_REPOSITORY_CACHE", copy.place_of(Path::new(".helm/cache")));
                    helm
                };
                for (number, url) in self.repositories.iter().enumerate() {
                    program::run(helm().args(["repo", "add", &format!("r{number}"), url]))?;
                }
                build(&mut helm())
            }
            built => built,
        }
    }
}

/// Adds the charts that this one takes from disk, and gives the repositories of its others.
fn dependencies(job: &Job<'_>, chart: &Path, charts: &mut Vec<PathBuf>) -> Result<Vec<String>, Diagnostic> {
    let mut repositories = Vec::new();
    let older = Some(chart.join("requirements.yaml")).filter(|file| file.exists());
    for file in [chart.join("Chart.yaml")].into_iter().chain(older) {
        let descriptions = reader::documents(&files::at(job.checkout, &job.confine(&file)?)?)?;
        for dependency in descriptions.iter().flat_map(|description| description.list("/dependencies")) {
            let repository = dependency.text("/repository");
            let on_disk = repository.strip_prefix("file://").map(|path| chart.join(path));
            // A published chart has the dependency in charts/, and no longer the folder that it came from.
            let on_disk = on_disk.filter(|path| path.exists() || !is_vendored(chart, dependency.text("/name")));
            match on_disk.map(|path| job.confine(&path)).transpose()? {
                Some(local) if !charts.contains(&local) => {
                    charts.push(local.clone());
                    dependencies(job, &local, charts)?;
                }
                _ => repositories.extend(repository.starts_with("http").then(|| repository.to_owned())),
            }
        }
    }
    Ok(repositories)
}

fn is_vendored(chart: &Path, name: &str) -> bool {
    let is_it = |file: &str| file == name || (file.starts_with(&format!("{name}-")) && file.ends_with(".tgz"));
    let mut entries = std::fs::read_dir(chart.join("charts")).into_iter().flatten().flatten();
    entries.any(|entry| is_it(&entry.file_name().to_string_lossy()))
}
