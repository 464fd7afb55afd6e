//! Where a source lives, in a form that is the same for every clone of its repository.

use std::path::Path;

use super::files::{PIPE, STDIN};
use super::{Input, git};
use crate::model::repo_url;

pub fn of(inputs: &[Input]) -> String {
    let mut places: Vec<String> = inputs
        .iter()
        .map(|input| match input {
            Input::Held { label, .. } => label.to_string(),
            Input::Path(path) => {
                let path = path.canonicalize().unwrap_or_else(|_| path.clone());
                in_repository(&path).unwrap_or_else(|| path.to_string_lossy().into_owned())
            }
        })
        .collect();
    places.sort();
    places.dedup();
    places.join(", ")
}

/// Every pipe has the same identity, so nothing tells one from another.
pub fn includes_a_pipe(identity: &str) -> bool {
    identity.split(", ").any(|place| place == STDIN || place == PIPE)
}

fn in_repository(path: &Path) -> Option<String> {
    let root = git::root_of(path)?;
    let remotes = git::remotes(root);
    let (_, url) = remotes.iter().find(|(name, _)| name == "origin").or(remotes.first())?;
    Some(format!("{}//{}", repo_url::canonical(url), path.strip_prefix(root).ok()?.to_string_lossy()))
}
