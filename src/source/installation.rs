//! The Argo CD in the cluster, as far as its settings decide what an Application renders to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde_json::Value;

use super::Source;
use super::live_cluster::{Capabilities, LiveCluster, ReadError};
use super::parallel::in_parallel;
use crate::model::argocd_settings::{self, ArgoCdSettings};
use crate::model::tracking::{PARAMETERS, SETTINGS};
use crate::model::{Diagnostic, JsonExt, Object, ObjectId, WatchScope, destination, kinds};

/// With no Argo CD, or no cluster, it has Argo CD's defaults.
#[derive(Default)]
pub struct Installation {
    cluster: Option<Arc<dyn LiveCluster>>,
    /// Where `argocd-cm` is, or else where it was looked for first.
    namespace: String,
    has_settings: bool,
    pub settings: ArgoCdSettings,
    /// Set when there may be settings that this user cannot read.
    pub warning: Option<Diagnostic>,
    clusters: OnceLock<Result<Vec<RegisteredCluster>, Diagnostic>>,
}

/// A cluster that Argo CD deploys to, without its credentials.
#[derive(Clone, Debug)]
pub struct RegisteredCluster {
    pub name: String,
    pub server: String,
    pub project: String,
    /// The labels and annotations of its Secret.
    pub metadata: Value,
}

pub struct Installations<'a> {
    source: &'a Source,
    by_namespace: Mutex<HashMap<String, Result<Arc<Installation>, Diagnostic>>>,
}

impl<'a> Installations<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { source, by_namespace: Mutex::default() }
    }

    /// The one that would run a definition in this namespace, which may be empty.
    pub fn of(&self, namespace: &str) -> Result<Arc<Installation>, Diagnostic> {
        let mut known = self.by_namespace.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(namespace.to_owned()).or_insert_with(|| self.find(namespace).map(Arc::new)).clone()
    }

    fn find(&self, own: &str) -> Result<Installation, Diagnostic> {
        let Some(cluster) = &self.source.cluster else { return Ok(Installation::default()) };
        let others = self.source.argocd_namespaces.iter().map(String::as_str);
        let candidates: Vec<&str> = [own].into_iter().chain(others).filter(|name| !name.is_empty()).collect();
        let at = |namespace: &str| Installation {
            cluster: Some(cluster.clone()),
            namespace: namespace.to_owned(),
            ..Installation::default()
        };
        // One after the other, each would cost a round trip before anything is rendered.
        let answers =
            in_parallel(&candidates, |namespace| cluster.get(&ObjectId::new(kinds::CONFIG_MAP, namespace, SETTINGS)));
        let mut refusal = None;
        for (namespace, answer) in candidates.iter().zip(answers) {
            match answer {
                Ok(Some(found)) => {
                    let settings = ArgoCdSettings::read(found.json()).map_err(|why| {
                        Diagnostic::new(format!("in {}, {why}", found.id())).fix("correct that setting")
                    })?;
                    return Ok(Installation { settings, has_settings: true, ..at(namespace) });
                }
                Ok(None) => {}
                Err(ReadError::Forbidden(why)) => drop(refusal.get_or_insert(why)),
                Err(error) => return Err(unreadable("Argo CD's settings", &error)),
            }
        }
        let warning = refusal.and_then(|why| not_followed(&**cluster, &why));
        Ok(Installation { warning, ..at(candidates.first().unwrap_or(&"argocd")) })
    }
}

/// None in a cluster that has no Argo CD.
fn not_followed(cluster: &dyn LiveCluster, refusal: &str) -> Option<Diagnostic> {
    let serves_applications =
        |known: Capabilities| known.api_versions.iter().any(|api| api == "argoproj.io/v1alpha1/Application");
    cluster.capabilities().map_or(true, serves_applications).then(|| argocd_settings::not_followed(refusal))
}

fn unreadable(what: &str, error: &ReadError) -> Diagnostic {
    Diagnostic::new(format!("cannot read {what}: {error}")).fix(match error {
        ReadError::Forbidden(_) => "ask for that permission",
        ReadError::Failed(_) => "check the context and your connection",
    })
}

impl Installation {
    fn cluster(&self, needed_for: &str) -> Result<&dyn LiveCluster, Diagnostic> {
        self.cluster.as_deref().ok_or_else(|| {
            Diagnostic::new(format!("{needed_for} are known only in the cluster that Argo CD runs in"))
                .fix("run plan or diff against that cluster")
        })
    }

    /// Those that have a Secret, by the name of that.
    pub fn clusters(&self) -> Result<&[RegisteredCluster], Diagnostic> {
        let what = "the clusters that Argo CD deploys to";
        let read = || {
            let (cluster, mut found) = (self.cluster(what)?, Vec::new());
            let listed = cluster.list(&WatchScope::new(kinds::SECRET, &self.namespace));
            for listed in listed.map_err(|error| unreadable(what, &error))? {
                if destination::is_a_cluster_secret(&listed) {
                    let secret = cluster.get(listed.id()).map_err(|error| unreadable(what, &error))?;
                    found.extend(secret.as_ref().map(registered));
                }
            }
            Ok(found)
        };
        self.clusters.get_or_init(read).as_deref().map_err(Clone::clone)
    }

    /// Set when `clusters` may have looked in the wrong namespace.
    pub fn doubt_about_clusters(&self) -> Option<Diagnostic> {
        (!self.has_settings).then(|| {
            Diagnostic::new(format!(
                "no {SETTINGS} was found, so a clusters generator knows only this cluster and the cluster Secrets in {}",
                self.namespace
            ))
            .fix("if Argo CD runs in another namespace, name it with --argocd-namespace")
        })
    }

    /// The live Applications that this ApplicationSet has made.
    pub fn applications_of(&self, set: &ObjectId) -> Result<Vec<Object>, Diagnostic> {
        let what = "its Applications";
        let namespace = if set.namespace.is_empty() { &self.namespace } else { &set.namespace };
        let listed = self.cluster(what)?.list(&WatchScope::new(kinds::APPLICATION, namespace));
        let is_its_own = |application: &Object| {
            let mut owners = application.metadata().list("/ownerReferences").iter();
            owners.any(|owner| owner["kind"] == "ApplicationSet" && owner["name"] == *set.name)
                && !application.is_terminating()
        };
        Ok(listed.map_err(|error| unreadable(what, &error))?.into_iter().filter(is_its_own).collect())
    }

    /// Whether a star in the patterns of git file generators stops at a slash.
    pub fn has_new_file_globbing(&self, warnings: &mut Vec<Diagnostic>) -> Result<bool, Diagnostic> {
        let Some(cluster) = &self.cluster else { return Ok(false) };
        match cluster.get(&ObjectId::new(kinds::CONFIG_MAP, &self.namespace, PARAMETERS)) {
            Ok(found) => Ok(found.is_some_and(|found| {
                found.json()["data"]["applicationsetcontroller.enable.new.git.file.globbing"] == "true"
            })),
            Err(ReadError::Forbidden(why)) => {
                warnings.extend(not_followed(&**cluster, &why).filter(|_| self.warning.is_none()));
                Ok(false)
            }
            Err(error) => Err(unreadable("Argo CD's settings", &error)),
        }
    }
}

fn registered(secret: &Object) -> RegisteredCluster {
    let field = |key: &str| destination::secret_field(secret, key);
    let mut metadata = serde_json::json!({});
    for key in ["labels", "annotations"].into_iter().filter(|key| secret.metadata()[key].is_object()) {
        metadata.put(&[key], secret.metadata()[key].clone());
    }
    // It holds a copy of the credentials.
    metadata.take_at(&["annotations", crate::model::annotations::LAST_APPLIED]);
    RegisteredCluster { name: field("name"), server: field("server"), project: field("project"), metadata }
}
