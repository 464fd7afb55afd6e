//! Reads and merges kubeconfig files, as kubectl does. They are never written.

use std::path::{Path, PathBuf};

use kube::config::{Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret;

use crate::model::Diagnostic;

pub fn paths(named: Option<&Path>) -> Vec<PathBuf> {
    match (named, std::env::var_os("KUBECONFIG").filter(|v| !v.is_empty())) {
        (Some(path), _) => vec![path.to_owned()],
        // As for kubectl, a listed file that does not exist is no error.
        (None, Some(list)) => std::env::split_paths(&list).filter(|path| path.exists()).collect(),
        (None, None) => {
            std::env::home_dir().map(|home| home.join(".kube/config")).filter(|p| p.exists()).into_iter().collect()
        }
    }
}

/// Gives an empty kubeconfig if there is no file.
pub fn read(named: Option<&Path>) -> Result<Kubeconfig, Diagnostic> {
    let mut merged = Kubeconfig::default();
    for path in &paths(named) {
        let next = Kubeconfig::read_from(path).map(without_empty_values);
        merged = next.and_then(|next| merged.merge(next)).map_err(|error| {
            let reason = match error {
                // The parser's message quotes the file, which holds credentials.
                KubeconfigError::Parse(error) => match error.location() {
                    Some(location) => format!("line {} is not valid", location.line()),
                    None => "it is not valid".to_owned(),
                },
                KubeconfigError::ReadConfig(error, _) => error.to_string(),
                other => other.to_string(),
            };
            Diagnostic::new(format!("cannot read the kubeconfig {}: {reason}", path.display()))
                .fix("fix it, or name another with --kubeconfig")
        })?;
    }
    Ok(merged)
}

/// To kubectl, an empty string is the same as no value.
fn without_empty_values(mut config: Kubeconfig) -> Kubeconfig {
    let mut texts = vec![&mut config.current_context, &mut config.kind, &mut config.api_version];
    let mut files = Vec::new();
    for context in config.contexts.iter_mut().filter_map(|named| named.context.as_mut()) {
        texts.extend([&mut context.user, &mut context.namespace]);
    }
    for cluster in config.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        texts.extend([&mut cluster.server, &mut cluster.proxy_url, &mut cluster.tls_server_name]);
        texts.push(&mut cluster.certificate_authority_data);
        files.push(&mut cluster.certificate_authority);
    }
    for user in config.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        texts.extend([&mut user.username, &mut user.impersonate, &mut user.impersonate_uid]);
        texts.push(&mut user.client_certificate_data);
        files.extend([&mut user.token_file, &mut user.client_certificate, &mut user.client_key]);
        for secret in [&mut user.token, &mut user.client_key_data] {
            secret.take_if(|secret| secret.expose_secret().is_empty());
        }
    }
    for text in texts {
        text.take_if(|text| text.is_empty());
    }
    for file in files {
        // kube has already joined an empty path to the kubeconfig's folder.
        file.take_if(|file| file.is_empty() || file.ends_with('/'));
    }
    config
}
