//! The git repository of the demo's Applications.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::cluster::ClusterHandle;
use crate::drivers::Settings;
use crate::drivers::argocd::Rehearser;
use crate::model::revision::Commit;
use crate::model::{AppName, Diagnostic, JsonExt};
use crate::plan::AppPlan;
use crate::source::{Input, Source};
use crate::workspace::Rehearsal;

const WALLET: &str = include_str!("wallet.yaml");
const INVOICES: &str = include_str!("invoices.yaml");

pub struct Push {
    pub app: &'static str,
    /// In seconds since the simulation began.
    pub at: u64,
    pub commit: Commit,
    pub manifests: String,
}

/// Oldest first.
pub fn pushes() -> Vec<Push> {
    let push = |app, at, subject: &str, manifests: String| {
        let sha = format!("{:.40x}", Sha256::digest(&manifests));
        Push {
            app,
            at,
            commit: Commit { sha, subject: subject.into(), author: "release-bot".into(), dirty: false },
            manifests,
        }
    };
    let newer = WALLET.replace("wallet:4.1", "wallet:4.2");
    vec![
        push("wallet", 0, "Release wallet 4.1", WALLET.into()),
        push("wallet", 20, "Release wallet 4.2", newer.replace("vault:4.1", "vault:4.2-unpullable")),
        push("wallet", 150, "Revert the vault to 4.1", newer),
        push("invoices", 0, "Release invoices 4.1", INVOICES.into()),
        push("invoices", 200, "Use the new database driver", INVOICES.replace("invoices:4.1", "invoices:4.2-crashing")),
    ]
}

pub struct Repository(pub Settings);

#[async_trait]
impl Rehearser for Repository {
    async fn plan(
        &self,
        app: &AppName,
        definition: &Value,
        cluster: &ClusterHandle,
    ) -> Result<Arc<AppPlan>, Diagnostic> {
        let (path, revision) = (definition.text("/spec/source/path"), definition.text("/spec/source/targetRevision"));
        let push = pushes().into_iter().rfind(|push| push.app == path && push.commit.sha.starts_with(revision));
        let push = push.ok_or_else(|| Diagnostic::new(format!("the repository has no revision {revision}")))?;
        let source = Source {
            embedded: [(path.to_owned(), Input::text(path, &push.manifests))].into(),
            destinations: self.0.destinations.clone(),
            ..Source::default()
        };
        Rehearsal::new(&self.0, &source).plan(app, definition, cluster).await
    }

    fn has_checkout(&self, _: &str) -> bool {
        true
    }

    async fn commit(&self, _: &str, sha: &str, _: bool) -> Option<Commit> {
        pushes().into_iter().map(|push| push.commit).find(|commit| commit.sha == sha)
    }
}
