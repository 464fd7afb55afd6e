//! `kustomize build`, with an Application's edits made to a copy of the kustomization.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::scratch::Scratch;
use super::{Job, chart_files, secrets};
use crate::model::{Diagnostic, JsonExt};
use crate::source::application::Kustomize;
use crate::source::files::{self, KUSTOMIZATIONS};
use crate::source::listing::Listing;
use crate::source::program::{self, Failure};
use crate::source::{reader, unreadable_paths, unusable_content};

/// The keys under which a kustomization names other files.
const REFERENCES: [&str; 16] = [
    "resources",
    "bases",
    "components",
    "crds",
    "generators",
    "transformers",
    "validators",
    "configurations",
    "patchesStrategicMerge",
    "path",
    "files",
    "envs",
    "env",
    "chartHome",
    "valuesFile",
    "additionalValuesFiles",
];

/// Adds to `paths` all that the build reads.
pub(super) fn build(
    job: &Job<'_>,
    options: &Kustomize,
    paths: &mut Vec<PathBuf>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<u8>, Diagnostic> {
    let folder = job.confine(job.folder)?;
    let (file, mut kustomization) = read(job, &folder)?
        .ok_or_else(|| Diagnostic::at(&job.label(), 0, "there is no kustomization here").fix("check the path"))?;
    edit(job, options, &mut kustomization)?;
    *paths = vec![folder.clone()];
    gather(job, &folder, &kustomization, paths)?;
    check(job, &folder, &kustomization, warnings)?;
    for base in paths.iter().skip(1) {
        if let Some((_, kustomization)) = read(job, base)? {
            check(job, base, &kustomization, warnings)?;
        }
    }

    let mut arguments = job.source.kustomize_args.clone();
    if arguments.iter().any(|argument| argument == "--enable-helm") {
        arguments.extend(
            (!options.kube_version.is_empty()).then(|| format!("--helm-kube-version={}", options.kube_version)),
        );
        arguments.extend(options.api_versions.iter().map(|version| format!("--helm-api-versions={version}")));
    }
    // With Helm enabled, kustomize unpacks charts beside the kustomization.
    let is_edited = *options != Kustomize::default();
    let scratch = (is_edited || !arguments.is_empty()).then(|| Scratch::of(paths)).transpose()?;
    scratch
        .as_ref()
        .filter(|_| is_edited)
        .map(|scratch| scratch.write(&file, kustomization.to_string().as_bytes()))
        .transpose()?;
    let place = scratch.as_ref().map_or(folder.clone(), |scratch| scratch.place_of(&folder));
    let run = |program: &str, verb: &str| program::run(Command::new(program).arg(verb).arg(&place).args(&arguments));
    let built = match run("kustomize", "build") {
        Err(missing @ Failure::Missing(_)) => run("kubectl", "kustomize")
            .map_err(|failure| if matches!(failure, Failure::Missing(_)) { missing } else { failure }),
        built => built,
    };
    built.map_err(|failure| {
        let failure = match (failure, &scratch) {
            (Failure::Failed(said), Some(scratch)) => Failure::Failed(scratch.unmask(&said)),
            (failure, _) => failure,
        };
        job.failed(&failure, &secrets::of_kustomization(&kustomization, paths), advice(&failure.to_string()))
    })
}

/// Refuses what kustomize would build without, or would fail on without naming the cause.
fn check(
    job: &Job<'_>,
    folder: &Path,
    kustomization: &Value,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(), Diagnostic> {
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
            warnings.extend(is_empty.then(|| reader::empty(&file.label)));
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
            chart_files::check(job, &local, warnings)?;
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
    let fields =
        value.as_object().into_iter().flatten().map(|(key, inner)| (REFERENCES.contains(&key.as_str()), inner));
    for (is_a_reference, inner) in fields.chain(value.list("").iter().map(|item| (false, item))) {
        let names = inner.list("").iter().chain([inner]).filter_map(Value::as_str).filter(|_| is_a_reference);
        for path in names
            .map(|name| folder.join(name.split_once('=').map_or(name, |(_, file)| file)))
            .filter(|path| path.exists())
        {
            let real = job.confine(&path)?;
            if !paths.contains(&real) {
                paths.push(real.clone());
                read(job, &real)?.map(|(_, base)| gather(job, &real, &base, paths)).transpose()?;
            }
        }
        gather(job, folder, inner, paths)?;
    }
    Ok(())
}

fn edit(job: &Job<'_>, options: &Kustomize, file: &mut Value) -> Result<(), Diagnostic> {
    for (key, value) in
        [("namePrefix", &options.name_prefix), ("nameSuffix", &options.name_suffix), ("namespace", &options.namespace)]
    {
        if !value.is_empty() {
            file.put(&[key], &**value);
        }
    }
    let mut add = |key: &str, items: Vec<Value>| {
        let is_replaced = |old: &&Value| old["name"].is_string() && items.iter().any(|new| new["name"] == old["name"]);
        let all: Vec<Value> =
            file[key].list("").iter().filter(|old| !is_replaced(old)).chain(&items).cloned().collect();
        if !items.is_empty() {
            file.put(&[key], all);
        }
    };
    add("images", options.images.iter().map(|written| image(&job.expand(written))).collect());
    let count = |replica: &Value| {
        replica["count"]
            .as_str()
            .and_then(|text| text.parse::<u64>().ok())
            .map_or(replica["count"].clone(), Value::from)
    };
    add(
        "replicas",
        options.replicas.iter().map(|replica| json!({"name": replica["name"], "count": count(replica)})).collect(),
    );
    add("patches", options.patches.clone());
    let mut components = Vec::new();
    for path in &options.components {
        if !options.ignore_missing_components || unreadable_paths::exists(&job.folder.join(path), job.checkout)? {
            components.push(json!(path));
        }
    }
    add("components", components);
    let labels = options.common_labels.iter().map(|(key, value)| (key, job.expand(value)));
    if options.label_without_selector {
        add(
            "labels",
            vec![
                json!({"pairs": labels.clone().collect::<Value>(), "includeTemplates": options.label_include_templates}),
            ],
        );
    }
    let labels = labels
        .filter(|_| !options.label_without_selector)
        .map(|pair| ("commonLabels", "forceCommonLabels", options.force_common_labels, pair));
    let annotations = options
        .common_annotations
        .iter()
        .map(|(key, value)| (key, if options.common_annotations_envsubst { job.expand(value) } else { value.clone() }));
    for (section, flag, is_forced, (key, value)) in labels.chain(
        annotations.map(|pair| ("commonAnnotations", "forceCommonAnnotations", options.force_common_annotations, pair)),
    ) {
        if !is_forced && !file[section][key].is_null() {
            return Err(Diagnostic::at(&job.label(), 0, format!("{key} is already in {section}"))
                .fix(format!("set {flag}: true to override it")));
        }
        file.put(&[section, key], value);
    }
    Ok(())
}

/// `old=new:tag`, `name:tag` or `name@digest`.
fn image(written: &str) -> Value {
    let (old, new) = written.split_once('=').map_or((None, written), |(old, new)| (Some(old), new));
    let (new, digest) = new.split_once('@').map_or((new, None), |(name, digest)| (name, Some(digest)));
    let (new, tag) =
        new.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or((new, None), |(name, tag)| (name, Some(tag)));
    let fields = [("name", old.or(Some(new))), ("newName", old.map(|_| new)), ("newTag", tag), ("digest", digest)];
    fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
