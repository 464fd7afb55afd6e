//! `kustomize build`, with an Application's edits made to a copy of the kustomization.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::kustomize_edits::Edits;
use super::scratch::Scratch;
use super::{Job, chart_files, kustomize_options, secrets};
use crate::model::{Diagnostic, JsonExt};
use crate::source::application::Kustomize;
use crate::source::files::{self, KUSTOMIZATIONS};
use crate::source::kustomization::referenced_names;
use crate::source::listing::Listing;
use crate::source::program::{self, Failure};
use crate::source::{Input, reader, unreadable_paths, unusable_content};

/// Adds to `paths` all that the build reads.
pub(super) fn build(job: &Job<'_>, options: &Kustomize, paths: &mut Vec<PathBuf>) -> Result<Vec<u8>, Diagnostic> {
    let folder = job.confine(job.folder)?;
    let (file, mut kustomization) =
        read(job, &folder)?.ok_or_else(|| job.error("there is no kustomization here").fix("check the path"))?;
    let edits = Edits::of(job, options)?;
    // Only to know what the build will read.
    kustomization.put(&["patches"], [kustomization.list("/patches"), &edits.patches].concat());
    kustomization.put(&["components"], [kustomization.list("/components"), json!(edits.components).list("")].concat());
    *paths = vec![folder.clone()];
    gather(job, &folder, &kustomization, paths)?;
    check(job, &folder, &kustomization)?;
    let mut has_plugins = names_plugins(&kustomization, &folder);
    for base in paths.iter().skip(1).filter(|base| !base.is_symlink()) {
        if let Some((_, kustomization)) = read(job, base)? {
            check(job, base, &kustomization)?;
            has_plugins |= names_plugins(&kustomization, base);
        }
    }

    let arguments = kustomize_options::arguments(job, options, has_plugins)?;
    // With Helm enabled, kustomize unpacks charts beside the kustomization.
    let needs_copy = !edits.is_empty() || kustomize_options::has(&arguments, "--enable-helm");
    // A plugin may read any file of the repository.
    let all = job.checkout.filter(|_| kustomize_options::has(&arguments, "--enable-exec"));
    let copied = all.map_or_else(|| paths.clone(), |checkout| vec![checkout.root.clone()]);
    let scratch = needs_copy.then(|| Scratch::of(&copied)).transpose()?;
    let place = |path: &Path| scratch.as_ref().map_or(path.to_owned(), |scratch| scratch.place_of(path));
    let run = |program: &str, verb: &str| {
        let mut command = Command::new(program);
        program::run(command.arg(verb).arg(place(&folder)).args(&arguments).envs(job.variables.iter().cloned()))
    };
    let built = edits.make(&place(&file)).and_then(|()| match run("kustomize", "build") {
        Err(missing @ Failure::Missing(_)) => run("kubectl", "kustomize")
            .map_err(|failure| if matches!(failure, Failure::Missing(_)) { missing } else { failure }),
        built => built,
    });
    built.map_err(|failure| {
        let failure = match (failure, &scratch) {
            (Failure::Failed(said), Some(scratch)) => Failure::Failed(scratch.unmask(&said)),
            (failure, _) => failure,
        };
        job.failed(&failure, &secrets::of_kustomization(&kustomization, paths), advice(&failure.to_string()))
    })
}

/// Kustomize's own generators and transformers can be listed there too, and need no option.
fn names_plugins(kustomization: &Value, folder: &Path) -> bool {
    let is_plugin = |entry: &Value| {
        let file = folder.join(entry.text(""));
        let input = if file.is_file() { Input::Path(file) } else { Input::text("", entry.text("")) };
        let is_built_in = |configs: Vec<Value>| configs.iter().all(|config| config["apiVersion"] == "builtin");
        !crate::source::values(&input).is_ok_and(is_built_in)
    };
    ["/generators", "/transformers", "/validators"].iter().any(|key| kustomization.list(key).iter().any(is_plugin))
}

/// Refuses what kustomize would build without, or would fail on without naming the cause.
fn check(job: &Job<'_>, folder: &Path, kustomization: &Value) -> Result<(), Diagnostic> {
    let named = |list: &Value| -> Vec<PathBuf> {
        let names = list.list("").iter().chain([list]).filter_map(Value::as_str).filter(|name| !name.contains(':'));
        names.map(|name| folder.join(name.split_once('=').map_or(name, |(_, file)| file))).collect()
    };
    for path in ["resources", "bases", "components"].iter().flat_map(|key| named(&kustomization[key])) {
        if !unreadable_paths::exists(&path, job.checkout)? {
            continue;
        }
        if let Some(gap) = unreadable_paths::on_disk(&path, job.checkout) {
            return Err(gap.diagnostic(job.checkout));
        }
        if path.is_file() {
            let file = files::at(job.checkout, &path)?;
            let is_empty = unusable_content::real_text(&file)?.trim().is_empty();
            job.warnings.borrow_mut().extend(is_empty.then(|| reader::empty(&file.label)));
        }
    }
    // A generator would take the text of a link for the file's content.
    let generators = kustomization.list("/secretGenerator").iter().chain(kustomization.list("/configMapGenerator"));
    let inputs: Vec<PathBuf> =
        generators.flat_map(|from| [named(&from["files"]), named(&from["envs"])].concat()).collect();
    if !inputs.is_empty() {
        Listing::of(folder, job.checkout).complete(job.checkout, |gap| inputs.contains(&gap.path))?;
    }
    let home = folder.join(kustomization["helmGlobals"]["chartHome"].as_str().unwrap_or("charts"));
    for chart in kustomization.list("/helmCharts") {
        let local = home.join(chart.text("/name"));
        if chart.text("/repo").is_empty() && unreadable_paths::exists(&local, job.checkout)? {
            chart_files::check(job, &local)?;
        }
        for values in [named(&chart["valuesFile"]), named(&chart["additionalValuesFiles"])].concat() {
            if unreadable_paths::exists(&values, job.checkout)? {
                chart_files::check_values(job.checkout, &values)?;
            }
        }
    }
    Ok(())
}

fn advice(message: &str) -> &'static str {
    match () {
        () if message.contains("--enable-helm") => "add --kustomize-arg=--enable-helm",
        () if message.contains("is not in or below") => {
            "move that file below the kustomization, or add --kustomize-arg=--load-restrictor=LoadRestrictionsNone"
        }
        () if message.contains("already in kustomization file") => {
            "to override it, set forceCommonLabels or forceCommonAnnotations to true"
        }
        () if message.contains("plugin") => {
            "no plugin is run unasked; to allow it, add --kustomize-arg=--enable-alpha-plugins, and for a program --kustomize-arg=--enable-exec"
        }
        () => "fix the kustomization",
    }
}

fn read(job: &Job<'_>, folder: &Path) -> Result<Option<(PathBuf, Value)>, Diagnostic> {
    let Some(file) = KUSTOMIZATIONS.iter().map(|name| folder.join(name)).find(|file| file.is_file()) else {
        return Ok(None);
    };
    let content =
        reader::documents(&files::at(job.checkout, &job.confine(&file)?)?)?.into_iter().next().unwrap_or_default();
    Ok(Some((file, content)))
}

/// Kustomize itself lets a base be anywhere, so each reference is checked here.
fn gather(job: &Job<'_>, folder: &Path, value: &Value, paths: &mut Vec<PathBuf>) -> Result<(), Diagnostic> {
    for path in referenced_names(value).into_iter().map(|name| folder.join(name)).filter(|path| path.exists()) {
        let real = job.confine(&path)?;
        // A copy needs the links on the way too.
        for link in path.ancestors().filter(|part| part.is_symlink()) {
            let place = link.parent().and_then(|parent| Some(parent.canonicalize().ok()?.join(link.file_name()?)));
            paths.extend(place.filter(|place| !paths.contains(place)));
        }
        if !paths.contains(&real) {
            paths.push(real.clone());
            read(job, &real)?.map(|(_, base)| gather(job, &real, &base, paths)).transpose()?;
        }
    }

    Ok(())
}
