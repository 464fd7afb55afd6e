//! `helm template`, and the fetching of charts and their dependencies. No release is ever made.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

use super::scratch::Scratch;
use super::{Job, chart_files, secrets};
use crate::model::{Diagnostic, JsonExt, repo_url};
use crate::source;
use crate::source::application::{Helm, Part};
use crate::source::checkout::{Checkout, Place};
use crate::source::listing::{self, Listing};
use crate::source::program::{self, Failure};
use crate::source::unusable_content::{Placeholder, SOPS_VALUE};
use crate::source::{Input, files, reader, repos, unreadable_paths};

/// Adds to `paths` all that it reads.
pub(super) fn template(
    job: &Job<'_>,
    options: &Helm,
    paths: &mut Vec<PathBuf>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<u8>, Diagnostic> {
    let chart = job.confine(job.folder)?;
    let mut charts = vec![chart.clone()];
    let repositories = dependencies(job, &chart, &mut charts)?;
    let mut files = Vec::new();
    for chart in &charts {
        files.extend(chart_files::check(job, chart, warnings)?);
    }
    paths.extend(charts.iter().skip(1).cloned());

    let inline = Scratch::of(&[])?;
    let arguments = [surroundings(job, options)?, values(job, options, &inline, paths)?].concat();
    let render = |chart: &Path| program::run(Command::new("helm").arg("template").arg(chart).args(&arguments));
    let rendered = match render(&chart) {
        Err(Failure::Failed(why)) if why.contains("missing in charts/ directory") => {
            let copy = Scratch::of(&charts)?;
            build_dependencies(&copy, &chart, &repositories)
                .and_then(|()| render(&copy.place_of(&chart)))
                .map_err(|failure| Failure::Failed(copy.unmask(&failure.to_string())))
        }
        rendered => rendered,
    };
    rendered
        .map_err(|failure| job.failed(&failure, &secrets::of_chart(&files, &arguments), "fix the chart or its values"))
}

/// Adds the charts that this one takes from disk, and gives the repositories of its others.
fn dependencies(job: &Job<'_>, chart: &Path, charts: &mut Vec<PathBuf>) -> Result<Vec<String>, Diagnostic> {
    let mut repositories = Vec::new();
    for description in reader::documents(&files::at(job.checkout, &job.confine(&chart.join("Chart.yaml"))?)?)? {
        for repository in description.list("/dependencies").iter().map(|dependency| dependency.text("/repository")) {
            match repository.strip_prefix("file://").map(|path| job.confine(&chart.join(path))).transpose()? {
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

/// With a lock file, Helm insists that each repository be added first. That goes in a list of our own.
fn build_dependencies(copy: &Scratch, chart: &Path, repositories: &[String]) -> Result<(), Failure> {
    let refresh = repositories.is_empty().then_some("--skip-refresh");
    let build = |command: &mut Command| {
        program::run(command.args(["dependency", "build"]).args(refresh).arg(copy.place_of(chart))).map(drop)
    };
    match build(&mut Command::new("helm")) {
        Err(Failure::Failed(why)) if why.contains("no repository definition") => {
            let helm = || {
                let mut helm = Command::new("helm");
                helm.env("HELM_REPOSITORY_CONFIG", copy.place_of(Path::new(".helm/list")))
                    .env("HELM_REPOSITORY_CACHE", copy.place_of(Path::new(".helm/cache")));
                helm
            };
            for (number, url) in repositories.iter().enumerate() {
                program::run(helm().args(["repo", "add", &format!("r{number}"), url]))?;
            }
            build(&mut helm())
        }
        built => built,
    }
}

fn surroundings(job: &Job<'_>, options: &Helm) -> Result<Vec<String>, Diagnostic> {
    let or = |given: &str, usual: &str| if given.is_empty() { usual.to_owned() } else { given.to_owned() };
    let cluster = job.source.capabilities.as_ref().map(|ask| ask()).transpose();
    let cluster = cluster.map_err(|why| {
        Diagnostic::at(&job.label(), 0, format!("cannot see the cluster, whose version the chart needs: {why}"))
            .fix("check the context and your connection")
    })?;
    let version = or(&options.kube_version, cluster.as_ref().map_or("", |cluster| &cluster.version));
    let apis = cluster
        .as_ref()
        .filter(|_| options.api_versions.is_empty())
        .map_or(&options.api_versions, |cluster| &cluster.api_versions);
    let switches = [
        (!options.skip_crds, "--include-crds"),
        (options.skip_tests, "--skip-tests"),
        (options.skip_schema_validation, "--skip-schema-validation"),
    ];
    let mut arguments = vec![
        format!("--name-template={}", or(&options.release_name, job.name.as_str())),
        format!("--namespace={}", or(&options.namespace, job.namespace)),
    ];
    arguments.extend((!version.is_empty()).then(|| format!("--kube-version={version}")));
    arguments.extend(apis.iter().map(|api| format!("--api-versions={api}")));
    arguments.extend(switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, switch)| switch.to_owned()));
    Ok(arguments)
}

fn values(
    job: &Job<'_>,
    options: &Helm,
    scratch: &Scratch,
    paths: &mut Vec<PathBuf>,
) -> Result<Vec<String>, Diagnostic> {
    let mut arguments = Vec::new();
    for written in options.value_files.iter().map(|written| job.expand(written)) {
        match written.split_once("://") {
            Some(("http" | "https", _)) => arguments.push(format!("--values={written}")),
            Some((scheme, _)) => {
                return Err(Diagnostic::new(format!(
                    "the values in {} need a Helm plugin for {scheme}://, and wavedeck runs no plugins",
                    repo_url::without_credentials(&written)
                ))
                .fix("decrypt them into a plain file"));
            }
            None => {
                let files = resolve(job, &written, options.ignore_missing_value_files, chart_files::check_values)?;
                arguments.extend(files.iter().map(|file| format!("--values={}", file.display())));
                paths.extend(files);
            }
        }
    }
    let inline = options.values_object.as_ref().map_or(options.values.clone(), ToString::to_string);
    if !inline.is_empty() {
        arguments.push(format!("--values={}", scratch.write(Path::new("values.yaml"), inline.as_bytes())?.display()));
    }
    for parameter in &options.parameters {
        let value = job.expand(&parameter.value);
        let value = if value.starts_with('{') && value.ends_with('}') {
            value
        } else {
            value.replace("\\,", ",").replace(',', "\\,")
        };
        arguments.push(format!(
            "--set{}={}={value}",
            if parameter.force_string { "-string" } else { "" },
            parameter.name
        ));
    }
    for parameter in &options.file_parameters {
        // A comma would let the name smuggle in a second file.
        let name = parameter.name.replace(['=', ','], "_");
        arguments.extend(
            resolve(job, &job.expand(&parameter.path), false, check_parameter)?
                .iter()
                .map(|file| format!("--set-file={name}={}", file.display())),
        );
    }
    Ok(arguments)
}

fn check_parameter(checkout: Option<&Checkout>, path: &Path) -> Result<(), Diagnostic> {
    let file = files::at(checkout, path)?;
    let is_encrypted = String::from_utf8_lossy(&file.bytes).contains(SOPS_VALUE);
    match Placeholder::by_signature(&file.bytes).or(is_encrypted.then_some(Placeholder::Sops)) {
        Some(placeholder) => Err(placeholder.diagnostic(&file.label)),
        None => Ok(()),
    }
}

/// A path is relative to the chart, to the repository after a slash, or to another source's after `$name/`.
fn resolve(
    job: &Job<'_>,
    written: &str,
    may_be_missing: bool,
    check: fn(Option<&Checkout>, &Path) -> Result<(), Diagnostic>,
) -> Result<Vec<PathBuf>, Diagnostic> {
    let (checkout, base, rest) = match (written.strip_prefix('$').and_then(|rest| rest.split_once('/')), job.checkout) {
        (Some((name, rest)), _) => {
            let unknown =
                || Diagnostic::new(format!("{written} names no source")).fix(format!("add a source with ref: {name}"));
            let checkout = job.references.get(name).ok_or_else(unknown)?;
            (&**checkout, checkout.root.as_path(), rest)
        }
        (None, Some(checkout)) => (
            checkout,
            if written.starts_with('/') { &checkout.root } else { job.folder },
            written.trim_start_matches('/'),
        ),
        (None, None) => return Ok(Vec::new()),
    };
    let mut candidates = vec![base.join(rest)];
    if let Some(wild) = rest.find(['*', '?', '[']) {
        let (fixed, pattern) = rest.split_at(rest[..wild].rfind('/').map_or(0, |slash| slash + 1));
        let glob = globset::GlobBuilder::new(pattern).literal_separator(true).build();
        let glob =
            glob.map_err(|error| Diagnostic::new(error.to_string()).fix("correct that pattern"))?.compile_matcher();
        if unreadable_paths::exists(&base.join(fixed), Some(checkout))? {
            let top = checkout.confine(&base.join(fixed))?;
            let is_match = |file: &Path| file.strip_prefix(&top).is_ok_and(|file| glob.is_match(file));
            let mut matches = Listing::of(&top, Some(checkout)).complete(Some(checkout), |gap| {
                let inside = gap.path.strip_prefix(&top).unwrap_or(&gap.path);
                is_match(&gap.path) || (gap.may_be_folder && listing::may_match_below(pattern, inside))
            })?;
            matches.retain(|file| is_match(file));
            candidates = if matches.is_empty() { candidates } else { matches };
        }
    }
    let mut files = Vec::new();
    for file in candidates {
        if !may_be_missing || unreadable_paths::exists(&file, Some(checkout))? {
            let real = checkout.confine(&file)?;
            check(Some(checkout), &real)?;
            files.push(real);
        }
    }
    Ok(files)
}

/// A chart from a Helm or OCI repository. One exact version is fetched once, and a range every time.
pub(super) fn pull(part: &Part) -> Result<Checkout, Diagnostic> {
    let (url, version) = (part.repo_url.trim_end_matches('/'), &part.target_revision);
    let name = format!("{}/{}", repo_url::canonical(url), part.chart);
    let trouble = |why: String| {
        Diagnostic::new(format!("cannot fetch the chart {name} {version}: {why}")).fix("check that helm can pull it")
    };
    let home = repos::cache()?.join(format!("charts/{:.16x}", Sha256::digest(&name)));
    let place_of = |version: &str| home.join(format!("{:.16x}", Sha256::digest(version)));
    let mut version = version.clone();
    if !place_of(&version).exists() {
        let draft = fs::create_dir_all(&home)
            .and_then(|()| tempfile::tempdir_in(&home))
            .map_err(|error| trouble(error.to_string()))?;
        let mut helm = Command::new("helm");
        helm.args(["pull", "--untar", &format!("--version={version}")])
            .arg("--untardir")
            .arg(draft.path())
            .args(part.helm.pass_credentials.then_some("--pass-credentials"));
        if url.starts_with("http") {
            helm.args([&format!("--repo={url}"), "--", &part.chart]);
        } else {
            helm.arg(format!("oci://{}/{}", url.trim_start_matches("oci://"), part.chart));
        }
        program::run(&mut helm).map_err(|failure| trouble(failure.to_string()))?;
        let chart = fs::read_dir(draft.path())
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .find(|folder| folder.join("Chart.yaml").exists());
        let chart = chart.ok_or_else(|| trouble("it holds no Chart.yaml".into()))?;
        version = source::values(&Input::Path(chart.join("Chart.yaml")))?
            .first()
            .map_or("", |description| description.text("/version"))
            .to_owned();
        // Another process may have got there first, with the same files.
        fs::rename(chart, place_of(&version)).ok();
    }
    let root = place_of(&version).canonicalize().map_err(|error| trouble(error.to_string()))?;
    Ok(Checkout { root, name, commit: version, place: Place::Cache })
}
