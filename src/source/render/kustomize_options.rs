//! The options of `kustomize build`: the user's own, and those of `argocd-cm` that run no other program.

use super::Job;
use crate::model::Diagnostic;
use crate::source::application::Kustomize;

const HARMLESS: [&str; 7] = [
    "--enable-helm",
    "--load-restrictor",
    "--reorder",
    "--enable-managedby-label",
    "--helm-api-versions",
    "--helm-kube-version",
    "--helm-debug",
];

fn name_of(option: &str) -> &str {
    option.split('=').next().unwrap_or(option)
}

pub(super) fn has(arguments: &[String], name: &str) -> bool {
    arguments.iter().any(|argument| name_of(argument) == name && !argument.ends_with("=false"))
}

/// With each option's value joined to it.
fn joined(words: &[&str]) -> Vec<String> {
    let mut options: Vec<String> = Vec::new();
    for word in words {
        match options.last_mut() {
            Some(option) if !word.starts_with('-') => *option = format!("{option}={word}"),
            _ => options.push((*word).to_owned()),
        }
    }
    options
}

/// `has_generators` says whether a kustomization names anything that a plugin could run.
pub(super) fn arguments(job: &Job<'_>, options: &Kustomize, has_generators: bool) -> Result<Vec<String>, Diagnostic> {
    let (tools, mut arguments) = (&job.source.tools, Vec::new());
    let mut withheld = Vec::new();
    for option in joined(&job.settings.kustomize_build_options(&options.version)) {
        if HARMLESS.contains(&name_of(&option)) {
            arguments.push(option);
        } else if !has(&tools.kustomize_args, name_of(&option)) && name_of(&option) != "--helm-command" {
            withheld.push(option);
        }
    }
    // Without its option, kustomize passes over some plugins in silence.
    if has_generators && !withheld.is_empty() {
        let flags: Vec<String> = withheld.iter().map(|option| format!("--kustomize-arg={option}")).collect();
        let message = format!("argocd-cm builds with {}, which lets the repository run programs", withheld.join(" "));
        return Err(job.error(message).fix(format!("if you trust the repository, add {}", flags.join(" "))));
    }
    arguments.extend(tools.kustomize_args.iter().cloned());
    if has(&arguments, "--enable-helm") {
        let mut defaults: Vec<String> = Vec::new();
        defaults.extend(tools.helm.iter().map(|helm| format!("--helm-command={}", helm.display())));
        // A PATH is built as kustomize alone would build it.
        if job.checkout.is_some() {
            let cluster = job.capabilities(&options.kube_version, &options.api_versions)?;
            defaults.extend((!cluster.version.is_empty()).then(|| format!("--helm-kube-version={}", cluster.version)));
            defaults.extend(cluster.api_versions.iter().map(|version| format!("--helm-api-versions={version}")));
        }
        defaults.retain(|option| !has(&tools.kustomize_args, name_of(option)));
        arguments.extend(defaults);
    }
    if !options.version.is_empty() {
        let message =
            format!("it asks for kustomize {}, and is built with the kustomize on your PATH", options.version);
        job.warn(job.error(message));
    }
    Ok(arguments)
}
