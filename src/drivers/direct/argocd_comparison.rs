//! `diff` on an app that Argo CD runs: what Argo CD would change, and not what a takeover would.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::cluster::{ClusterHandle, retrying, scan, unreadable};
use crate::model::annotations::{SYNC_OPTIONS, TRACKING_ID};
use crate::model::argocd_settings::{self, ArgoCdSettings};
use crate::model::tracking::{self, INSTALLATION_ID, Tracking};
use crate::model::{App, AppName, Diagnostic, JsonExt, Manifest, Object, ObjectId, kinds};

#[derive(Debug)]
pub struct Comparison {
    /// What Argo CD counts as the app's objects, however it tracks them.
    pub listed: BTreeSet<ObjectId>,
    /// As it stands in tracking ids and labels.
    pub name: AppName,
    /// Set when Argo CD's settings cannot be read.
    pub warning: Option<Diagnostic>,
    tracking: Tracking,
}

impl Comparison {
    /// Also gives the app, with the live Application's namespace and rules if its source is no Application.
    pub async fn read(
        api: &ClusterHandle,
        application: &Object,
        app: &Arc<App>,
    ) -> Result<(Self, Arc<App>), Diagnostic> {
        let home = tracking::home(application);
        let id = ObjectId::new(kinds::CONFIG_MAP, home, tracking::SETTINGS);
        let (stored, warning) = match retrying(scan::LIST_RETRY_TIMEOUT, || api.get(&id, None)).await {
            Ok(stored) => (stored, None),
            // Without the settings, both the annotation and the usual label count as its marks.
            Err(error) if error.cause.is_refusal() => (None, Some(argocd_settings::not_followed(&error.message))),
            Err(error) => return Err(unreadable(&error)),
        };
        let comparison = Self {
            listed: application.json().list("/status/resources").iter().map(tracking::listed_id).collect(),
            name: tracking::app_name(application.id(), home),
            // Rendering an Application has warned of it already.
            warning: warning.filter(|_| app.definition.is_none()),
            tracking: Tracking::of(stored.as_ref()),
        };
        if app.definition.is_some() {
            return Ok((comparison, app.clone()));
        }
        let invalid =
            |why: String| Diagnostic::new(format!("cannot compare as Argo CD does: {why}")).fix("correct that setting");
        let settings =
            stored.map(|stored| ArgoCdSettings::read(stored.json())).transpose().map_err(invalid)?.unwrap_or_default();
        let own = application.json().list("/spec/ignoreDifferences").iter();
        let own = own.map(|rule| serde_json::from_value(rule.clone()).map_err(|error| invalid(error.to_string())));
        let mut app = App::clone(app);
        if let Some(namespace) =
            Some(application.json().text("/spec/destination/namespace")).filter(|name| !name.is_empty())
        {
            namespace.clone_into(&mut app.namespace);
        }
        app.ignored = [own.collect::<Result<_, _>>()?, settings.ignored.clone()].concat();
        settings.exclusions_at(application.json().text("/spec/destination/server")).skip_in(&mut app.manifests);
        Ok((comparison, Arc::new(app)))
    }

    /// The manifest with Argo CD's marks in place of ours.
    pub fn marked(&self, manifest: &Manifest, live: &Object) -> Manifest {
        let mut marked = Manifest { is_compared_as_argo_cd: true, ..manifest.clone() };
        // It applies the Namespace of `managedNamespaceMetadata` with a sync option of its own.
        let of_namespace = manifest.origin.is_none().then_some(SYNC_OPTIONS);
        for key in [TRACKING_ID, INSTALLATION_ID].into_iter().chain(of_namespace) {
            match live.annotation(key) {
                Some(value) => marked.body.put(&["metadata", "annotations", key], value),
                None => marked.body.remove(&["metadata", "annotations", key]),
            }
        }
        if let Some((key, value)) = self.tracking.own_label(&self.name, live).filter(|_| manifest.origin.is_some()) {
            marked.body.put(&["metadata", "labels", key], value);
        }
        marked
    }
}
