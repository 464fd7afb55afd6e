//! The URLs of the Helm plugin helm-secrets: `SCHEME://[?][BACKEND!][KEY?]FILE`.

use std::path::Path;

use super::Job;
use crate::model::Diagnostic;

pub(super) fn is_its_url(url: &str) -> bool {
    url.split_once("://").is_some_and(|(scheme, _)| scheme == "secrets" || scheme.starts_with("secrets+"))
}

struct Url<'a> {
    /// The `?` of a file that may be missing, and the backend.
    prefix: &'a str,
    /// The file that `secrets+age-import` or `secrets+gpg-import` names.
    key_file: Option<&'a str>,
    file: &'a str,
}

impl<'a> Url<'a> {
    /// None for a literal, which names no file.
    fn parse(url: &'a str) -> Option<Self> {
        let (scheme, whole) = url.split_once("://").filter(|(scheme, _)| *scheme != "secrets+literal")?;
        let rest = whole.strip_prefix('?').unwrap_or(whole);
        let rest = rest.split_once('!').map_or(rest, |(_, rest)| rest);
        let (key, file) = rest.split_once('?').filter(|_| scheme != "secrets").unwrap_or(("", rest));
        Some(Self { prefix: whole.strip_suffix(rest)?, key_file: scheme.ends_with("-import").then_some(key), file })
    }
}

pub(super) fn check_is_turned_on(job: &Job<'_>, user: &str) -> Result<(), Diagnostic> {
    if job.source.tools.uses_helm_secrets {
        return Ok(());
    }
    Err(Diagnostic::new(format!("{user} need the Helm plugin helm-secrets, which is not run unasked"))
        .fix("install that plugin, and add --helm-secrets"))
}

/// Argo CD resolves `$name/` only at the start of an entry, so after a scheme it would be dropped as a variable.
pub(super) fn check_has_no_reference(job: &Job<'_>, written: &str) -> Result<(), Diagnostic> {
    let Some(Url { file, .. }) = Url::parse(written).filter(|_| is_its_url(written)) else { return Ok(()) };
    match file.strip_prefix('$').and_then(|rest| rest.split_once('/')) {
        Some((name, _)) if job.references.contains_key(name) => {
            Err(Diagnostic::new(format!("in {written}, ${name} names no source, since it follows a scheme"))
                .fix(format!("write {file} alone; with --helm-secrets it is still decrypted")))
        }
        _ => Ok(()),
    }
}

/// The URL to give to Helm.
pub(super) fn usable(job: &Job<'_>, url: &str) -> Result<String, Diagnostic> {
    let Some(Url { prefix, key_file, file }) = Url::parse(url) else { return Ok(url.to_owned()) };
    // The plugin reads an Application's paths from the chart's folder, and those of flags from the user's.
    let base = if job.checkout.is_some() { job.folder } else { Path::new("") };
    if base.join(file).exists() {
        job.confine(&base.join(file))?;
    }
    // Such a key is mounted in the repo server's pod. Here the user's own keys decrypt.
    let lacks_key = key_file.is_some_and(|key| !base.join(key).exists());
    Ok(if lacks_key { format!("secrets://{prefix}{file}") } else { url.to_owned() })
}

/// The plugin's own words are mostly hidden, since what it has decrypted is unknown.
pub(super) fn advice(failure: &str) -> Option<&'static str> {
    let says = |signs: &[&str]| signs.iter().all(|sign| failure.contains(sign));
    match () {
        () if says(&["Failed to get the data key"]) => {
            Some("give sops a key that decrypts the values, as with SOPS_AGE_KEY_FILE")
        }
        () if says(&["sops", ": not found"]) || says(&["sops: command not found"]) => {
            Some("install sops, and put it on PATH")
        }
        () if says(&["[helm-secrets] File does not exist"]) => Some("correct the path of the encrypted file"),
        () if says(&["[helm-secrets]", "kubernetes secret"]) => {
            Some("check that kubectl's current context may read the key's Secret, or use secrets:// with your own keys")
        }
        () => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_taken_apart_as_the_plugin_does() {
        let parts = |url| Url::parse(url).map(|url| (url.prefix, url.key_file, url.file));
        assert_eq!(parts("secrets://?a.yaml"), Some(("?", None, "a.yaml")));
        assert_eq!(parts("secrets+age-import://?sops!/key?a.yaml"), Some(("?sops!", Some("/key"), "a.yaml")));
        assert_eq!(parts("secrets+gpg-import-kubernetes://argocd/keys#a?a.yaml"), Some(("", None, "a.yaml")));
        assert_eq!(parts("secrets+literal://vals!ref+echo://a"), None);
    }
}
