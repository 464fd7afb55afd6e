//! The arguments that give a chart its values.

use std::path::{Path, PathBuf};

use super::scratch::Scratch;
use super::{Job, chart_files, helm_secrets};
use crate::model::{Body, Diagnostic, repo_url};
use crate::source::application::Helm;
use crate::source::checkout::Checkout;
use crate::source::glob::{Pattern, Syntax};
use crate::source::listing::{self, Listing};
use crate::source::tools::ValuesFile;
use crate::source::unusable_content::{Placeholder, SOPS_VALUE};
use crate::source::{Input, files, unreadable_paths};

/// Those of `-f` and `--set`. Adds to `paths` the files that they name.
pub(super) fn of_flags(job: &Job<'_>, scratch: &Scratch, paths: &mut Vec<PathBuf>) -> Result<Vec<String>, Diagnostic> {
    let mut arguments = Vec::new();
    for (number, file) in job.source.tools.values_files.iter().enumerate() {
        arguments.push(match file {
            ValuesFile::Url(url) => format!("--values={}", remote(job, url)?),
            ValuesFile::Local(Input::Path(path)) => {
                paths.push(path.clone());
                values_argument(job, None, path)?
            }
            ValuesFile::Local(Input::Held { label, bytes }) => {
                let copy = scratch.write(Path::new(&format!("{label}-{number}.yaml")), bytes)?;
                values_argument(job, None, &copy)?
            }
        });
    }
    let files = job.source.tools.value_arguments.iter().filter_map(|argument| argument.strip_prefix("--set-file="));
    if files.flat_map(|settings| settings.split(['=', ','])).any(helm_secrets::is_its_url) {
        helm_secrets::check_is_turned_on(job, "the values of --set-file")?;
    }
    arguments.extend(job.source.tools.value_arguments.iter().cloned());
    Ok(arguments)
}

/// Those of an Application. Adds to `paths` the files that it names.
pub(super) fn of_application(
    job: &Job<'_>,
    options: &Helm,
    scratch: &Scratch,
    paths: &mut Vec<PathBuf>,
) -> Result<Vec<String>, Diagnostic> {
    let mut entries = Vec::new();
    for written in &options.value_files {
        entries.push(if written.contains("://") {
            helm_secrets::check_has_no_reference(job, written)?;
            (false, vec![format!("--values={}", remote(job, &job.expand("a values file", written))?)])
        } else {
            let found = resolve(job, written, options.ignore_missing_value_files)?;
            let arguments = found.files.iter().map(|file| values_argument(job, Some(found.checkout), file));
            paths.extend(found.files.iter().cloned());
            (found.is_pattern, arguments.collect::<Result<_, _>>()?)
        });
    }
    // Each file counts once: where it is named, or else where a pattern first matches it.
    let named: Vec<String> =
        entries.iter().filter(|(is_pattern, _)| !is_pattern).flat_map(|(_, one)| one.clone()).collect();
    let mut arguments: Vec<String> = Vec::new();
    for (is_pattern, files) in entries {
        for file in files {
            let is_named_elsewhere = is_pattern && named.contains(&file);
            if !is_named_elsewhere && !arguments.contains(&file) {
                arguments.push(file);
            }
        }
    }
    if options.values_object.as_ref().is_some_and(|values| Body::from(values).without_nulls().is_some()) {
        let message = format!(
            "the valuesObject of {} has a null, which Argo CD never sees if the Application is applied on the client's side",
            job.name
        );
        job.warn(Diagnostic::new(message).fix("write those values as text, under helm.values"));
    }
    let inline = options.values_object.as_ref().map_or(options.values.clone(), ToString::to_string);
    if !inline.is_empty() {
        arguments.push(format!("--values={}", scratch.write(Path::new("values.yaml"), inline.as_bytes())?.display()));
    }
    for parameter in &options.parameters {
        let value = job.expand(&format!("the Helm parameter {}", parameter.name), &parameter.value);
        let is_list = value.starts_with('{') && value.ends_with('}');
        let value = if is_list { value } else { value.replace("\\,", ",").replace(',', "\\,") };
        let flag = if parameter.force_string { "--set-string" } else { "--set" };
        arguments.push(format!("{flag}={}={value}", parameter.name));
    }
    for parameter in &options.file_parameters {
        // A comma would let the name smuggle in a second file.
        let name = parameter.name.replace(['=', ','], "_");
        if parameter.path.contains("://") {
            arguments.push(format!("--set-file={name}={}", remote(job, &parameter.path)?.replace(',', "\\,")));
            continue;
        }
        let found = resolve(job, &parameter.path, false)?;
        for file in found.files {
            check_parameter(found.checkout, &file)?;
            arguments.push(format!("--set-file={name}={}", file.display()));
            paths.push(file);
        }
    }
    Ok(arguments)
}

fn values_argument(job: &Job<'_>, checkout: Option<&Checkout>, file: &Path) -> Result<String, Diagnostic> {
    let is_encrypted = || files::at(checkout, file).map(|file| is_encrypted(&file.bytes));
    if job.source.tools.uses_helm_secrets && is_encrypted()? {
        return Ok(format!("--values=secrets://{}", file.display()));
    }
    chart_files::check_values(checkout, file).map_err(|problem| match is_encrypted() {
        Ok(true) => problem.fix(format!(
            "{}; or install the Helm plugin helm-secrets, and add --helm-secrets",
            Placeholder::Sops.fix()
        )),
        _ => problem,
    })?;
    Ok(format!("--values={}", file.display()))
}

fn is_encrypted(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains(SOPS_VALUE)
}

/// A URL that Helm, or its helm-secrets plugin, reads by itself.
fn remote(job: &Job<'_>, url: &str) -> Result<String, Diagnostic> {
    let (scheme, _) = url.split_once("://").unwrap_or_default();
    let values = format!("the values in {}", repo_url::without_credentials(url));
    let refusal = |why: &str| Diagnostic::new(format!("{values} {why}"));
    if job.settings.allows_values_scheme(scheme) == Some(false) {
        return Err(refusal(&format!("cannot be read, since argocd-cm does not allow {scheme}://"))
            .fix("add that scheme to helm.valuesFileSchemes there"));
    }
    if matches!(scheme, "http" | "https") {
        return Ok(url.to_owned());
    }
    if !helm_secrets::is_its_url(url) {
        return Err(refusal(&format!("need a Helm plugin for {scheme}://, and wavedeck uses none but helm-secrets"))
            .fix("save them in a plain file"));
    }
    helm_secrets::check_is_turned_on(job, &values)?;
    helm_secrets::usable(job, url)
}

fn check_parameter(checkout: &Checkout, path: &Path) -> Result<(), Diagnostic> {
    let file = files::at(Some(checkout), path)?;
    match Placeholder::by_signature(&file.bytes).or(is_encrypted(&file.bytes).then_some(Placeholder::Sops)) {
        Some(placeholder) => Err(placeholder.diagnostic(&file.label)),
        None => Ok(()),
    }
}

struct Resolved<'a> {
    checkout: &'a Checkout,
    files: Vec<PathBuf>,
    is_pattern: bool,
}

/// A path is relative to the chart, to the repository after a slash, or to another source's after `$name/`.
fn resolve<'a>(job: &Job<'a>, written: &str, may_be_missing: bool) -> Result<Resolved<'a>, Diagnostic> {
    let reference = written.strip_prefix('$').and_then(|rest| rest.split_once('/'));
    let unknown = |name: &str| {
        Diagnostic::new(format!("{written} names no source")).fix(format!("add a source with ref: {name}"))
    };
    let (checkout, path) = match reference {
        Some((name, rest)) if let Some(checkout) = job.references.get(name) => (&**checkout, format!("/{rest}")),
        Some((name, _)) if !name.contains("ARGOCD_APP_") && !may_be_missing => return Err(unknown(name)),
        _ => (job.checkout.ok_or_else(|| unknown(""))?, written.to_owned()),
    };
    let path = job.expand(&format!("the file name {written}"), &path);
    let (base, rest) = (if path.starts_with('/') { &checkout.root } else { job.folder }, path.trim_start_matches('/'));
    let mut candidates = vec![base.join(rest)];
    let wild = rest.find(['*', '?', '[']);
    if let Some(wild) = wild {
        let (fixed, text) = rest.split_at(rest[..wild].rfind('/').map_or(0, |slash| slash + 1));
        let pattern = Pattern::new(text, Syntax::DoubleStar)?;
        if unreadable_paths::exists(&base.join(fixed), Some(checkout))? {
            let top = checkout.confine(&base.join(fixed))?;
            let is_match = |file: &Path| file.strip_prefix(&top).is_ok_and(|file| pattern.matches(file));
            let mut matches = Listing::of(&top, Some(checkout)).complete(Some(checkout), |gap| {
                let inside = gap.path.strip_prefix(&top).unwrap_or(&gap.path);
                is_match(&gap.path) || (gap.may_be_folder && listing::may_match_below(text, inside))
            })?;
            matches.retain(|file| is_match(file));
            // `**` gives the files of a folder before those of the folders in it.
            matches.sort_by_cached_key(|file| (file.parent().map(Path::to_owned), file.clone()));
            candidates = if matches.is_empty() { candidates } else { matches };
        }
    }
    let mut files = Vec::new();
    for file in candidates {
        if !may_be_missing || unreadable_paths::exists(&file, Some(checkout))? {
            files.push(checkout.confine(&file)?);
        }
    }
    Ok(Resolved { checkout, files, is_pattern: wild.is_some() })
}
