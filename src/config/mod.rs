//! The optional config file.

mod keys;
pub mod yaml;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::Deserialize;

use self::yaml::File;
use crate::keys::Keymap;
use crate::model::id::namespace_name;
use crate::model::{Diagnostic, Origin};
use crate::source::health_dir::is_git_url;

const MOST_REVISIONS: usize = 50;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    pub theme: Option<String>,
    pub ascii: bool,
    pub mouse: Option<bool>,
    /// Names or patterns of the kubeconfig contexts on which every write is refused.
    pub read_only_contexts: Vec<String>,
    /// Names or patterns of namespaces that are never deleted.
    pub protected_namespaces: Vec<String>,
    pub state_namespace: Option<String>,
    /// A folder of health scripts, or the git URL of one.
    pub health_dir: Option<PathBuf>,
    /// The Helm to render with.
    pub helm: Option<PathBuf>,
    pub helm_secrets: bool,
    /// How many revisions of an app are stored for a rollback.
    pub revision_history_limit: Option<usize>,
    /// From an Application's destination server or name to a kubeconfig context.
    pub clusters: BTreeMap<String, String>,
    keys: keys::Entries,
    #[serde(skip)]
    pub keymap: Keymap,
    /// Only the UI loads the theme, and this is where it points if there is none of that name.
    #[serde(skip)]
    pub theme_origin: Option<Origin>,
}

pub fn folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("wavedeck"))
}

/// The config holds guards, so a folder that cannot be entered or a link to nothing must not pass for no config.
fn is_absent(path: &Path) -> bool {
    for part in path.ancestors() {
        match part.symlink_metadata() {
            Ok(_) => return part != path && part.exists(),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            // A container's user often has a HOME that is somebody else's, and so no config.
            Err(_) => {
                return std::env::home_dir().is_some_and(|home| part.starts_with(&home) && home.read_dir().is_err());
            }
        }
    }
    true
}

impl Config {
    /// Only a file that was named must exist.
    pub fn read(named: Option<&Path>) -> Result<Self, Diagnostic> {
        let usual = || Some(folder()?.join("config.yaml")).filter(|path| !is_absent(path));
        let Some(path) = named.map(Path::to_owned).or_else(usual) else { return Ok(Self::default()) };
        let file = File::open(&path)?;
        let config = file.parse::<Option<Self>>()?.unwrap_or_default();
        if let Some((name, Err(rule))) = config.state_namespace.as_ref().map(|name| (name, namespace_name(name))) {
            return Err(
                file.blame("stateNamespace", Diagnostic::new(format!("{name:?} cannot be a namespace")).fix(rule))
            );
        }
        if config.revision_history_limit > Some(MOST_REVISIONS) {
            let problem = Diagnostic::new("revisionHistoryLimit is too high");
            return Err(
                file.blame("revisionHistoryLimit", problem.fix(format!("write a number from 0 to {MOST_REVISIONS}")))
            );
        }
        // A guard that matches nothing would fail without a sound.
        for pattern in config.read_only_contexts.iter().chain(&config.protected_namespaces) {
            if let Err(error) = globset::Glob::new(pattern) {
                return Err(file.blame(
                    pattern,
                    Diagnostic::new(error.to_string()).fix("write a name, or a pattern such as \"prod-*\""),
                ));
            } else if pattern.contains(", ") {
                return Err(file.blame(
                    pattern,
                    Diagnostic::new(format!("{pattern:?} would be one name"))
                        .fix("give each name as an item of its own"),
                ));
            }
        }
        let is_foreign = |c: char| !c.is_ascii_lowercase() && !c.is_ascii_digit() && !"-*?[]{},!^".contains(c);
        if let Some(pattern) = config.protected_namespaces.iter().find(|pattern| pattern.contains(is_foreign)) {
            return Err(file.blame(
                pattern,
                Diagnostic::new(format!("{pattern:?} can match no namespace"))
                    .fix("use lower-case letters, digits, hyphens and wildcards"),
            ));
        }
        // The same config must work from any working folder.
        let health_dir = config.health_dir.clone().map(|location| match location.strip_prefix("~") {
            _ if is_git_url(&location.to_string_lossy()) => location,
            Ok(rest) => std::env::home_dir().unwrap_or_default().join(rest),
            Err(_) => path.parent().unwrap_or(Path::new("")).join(location),
        });
        let keymap = config.keys.to_keymap(&file)?;
        Ok(Self { health_dir, keymap, theme_origin: file.blame("theme", Diagnostic::new("")).origin, ..config })
    }
}
