//! Objects that Helm, Flux or Argo CD manages. We write to one only after `--adopt`.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use crate::cluster::{ClusterHandle, retrying, scan};
use crate::model::fields::{self, FLUX_KUSTOMIZATION, FLUX_RELEASE, HELM_RELEASE, Marker};
use crate::model::text::shell_word;
use crate::model::tracking::{self, Tracking};
use crate::model::{AppName, JsonExt, Object, ObjectId, kinds};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Manager {
    Helm { release: String, namespace: String },
    Flux { kind: &'static str, name: String, namespace: String },
    ArgoCd { app: AppName },
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Helm { release, .. } => write!(f, "the Helm release {release}"),
            Self::Flux { kind, name, .. } => write!(f, "the Flux {kind} {name}"),
            Self::ArgoCd { app } => write!(f, "the Argo CD Application {app}"),
        }
    }
}

impl Manager {
    /// How to make the tool let go of its objects without deleting them.
    pub fn retirement(&self) -> String {
        let within = |namespace: &str| match namespace {
            "" => String::new(),
            namespace => format!(" -n {}", shell_word(namespace)),
        };
        match self {
            Self::Helm { release, namespace } => format!(
                "retire the release after the sync with kubectl delete secret{} -l {}. Do not run helm uninstall, which deletes the objects",
                within(namespace),
                shell_word(&format!("owner=helm,name={release}"))
            ),
            Self::Flux { kind, name, namespace } => format!(
                "before the sync, run flux suspend {} {}{}. Keep it suspended until you delete it, or Flux deletes the objects with it",
                kind.to_lowercase(),
                shell_word(name),
                within(namespace)
            ),
            Self::ArgoCd { app } => format!(
                "before the sync, run wavedeck argocd pause {0}. Retire the Application with argocd app delete {0} --cascade=false, which leaves the objects",
                shell_word(app.as_str())
            ),
        }
    }
}

/// The label `app.kubernetes.io/managed-by: Helm` does not count, since `helm template` writes it too.
pub fn helm_or_flux(object: &Object) -> Option<Manager> {
    let marked = |marker: Marker| {
        // Someone who took the object over before may have left the marker on it.
        marker.value(object).filter(|_| object.app().is_none() || fields::was_marked_since_our_write(object, marker))
    };
    for (marker, kind) in [(FLUX_RELEASE, "HelmRelease"), (FLUX_KUSTOMIZATION, "Kustomization")] {
        if let Some(name) = marked(marker) {
            let namespace = object.label(&format!("{}space", marker.key)).unwrap_or_default();
            return Some(Manager::Flux { kind, name: name.into(), namespace: namespace.into() });
        }
    }
    let namespace = object.annotation("meta.helm.sh/release-namespace").unwrap_or(&object.id().namespace);
    Some(Manager::Helm { release: marked(HELM_RELEASE)?.into(), namespace: namespace.into() })
}

/// What Argo CD's Applications claim in this cluster, beyond the objects that carry a tracking id.
#[derive(Debug, Default)]
pub struct ArgoCdClaims {
    listed: HashMap<ObjectId, AppName>,
    /// Each app, with the way that its installation tracks.
    tracking: Vec<(AppName, Tracking)>,
}

impl ArgoCdClaims {
    /// `applications` are those that deploy to this cluster.
    pub async fn read(api: &ClusterHandle, applications: &[Object]) -> Self {
        let mut settings = HashMap::new();
        for home in applications.iter().map(tracking::home).collect::<BTreeSet<_>>() {
            let id = ObjectId::new(kinds::CONFIG_MAP, home, tracking::SETTINGS);
            // Without the settings, both the annotation and the usual label count as a claim.
            let stored = retrying(scan::LIST_RETRY_TIMEOUT, || api.get(&id, None)).await.unwrap_or_default();
            settings.insert(home, Tracking::of(stored.as_ref()));
        }
        let mut claims = Self::default();
        for application in applications {
            let home = tracking::home(application);
            let name = tracking::app_name(application.id(), home);
            for resource in application.json().list("/status/resources") {
                claims.listed.insert(tracking::listed_id(resource), name.clone());
            }
            claims.tracking.extend(settings.get(home).map(|tracking| (name, tracking.clone())));
        }
        claims
    }

    /// Only such an object needs the claims to be read.
    pub fn may_claim(object: &Object) -> bool {
        object.app().is_none() || fields::was_written_by_argo_cd(object)
    }

    pub fn manager(&self, object: &Object) -> Option<Manager> {
        let application_managing = || {
            let mut apps = self.tracking.iter();
            let labelled = apps.find(|(app, tracking)| tracking.labelled(object).as_ref() == Some(app));
            let labelled = labelled.map(|(app, _)| app.clone());
            if object.app().is_some() {
                return labelled.filter(|app| fields::was_written_by_argo_cd(object) && Some(app) != object.app());
            }
            // An Argo CD in another cluster has no Application here, and shows only in the label and the fields.
            let remote = || Tracking::of(None).labelled(object).filter(|_| fields::was_written_by_argo_cd(object));
            labelled.or_else(|| self.listed.get(object.id()).cloned()).or_else(remote)
        };
        helm_or_flux(object).or_else(|| Some(Manager::ArgoCd { app: application_managing()? }))
    }
}

/// Why the object that is there now is not one that `app` was shown to write to. `planned` is what the plan found.
pub fn unplanned_takeover(app: &AppName, planned: Option<&Object>, live: &Object) -> Option<String> {
    let manager = helm_or_flux(live);
    if planned.is_some_and(|planned| planned.uid() == live.uid()) {
        let manager = manager.filter(|manager| planned.and_then(helm_or_flux).as_ref() != Some(manager))?;
        return Some(format!("{manager} has taken it over since the plan was made"));
    }
    let creator = match manager {
        Some(manager) => manager.to_string(),
        // Our own write, whose reply was lost.
        None if live.app() == Some(app) || is_made_unasked(live) => return None,
        None => fields::creator(live).unwrap_or("someone else").to_owned(),
    };
    Some(format!("{creator} has created it since the plan was made, so writing it would be a takeover"))
}

/// Whether it is still the same object, in the same hands.
pub fn has_same_owner(before: &Object, now: &Object) -> bool {
    before.uid() == now.uid() && before.app() == now.app() && helm_or_flux(before) == helm_or_flux(now)
}

/// The cluster, or this very run, makes these as a side effect of an earlier step.
fn is_made_unasked(object: &Object) -> bool {
    let (kind, creator) = (&object.id().kind, fields::creator(object));
    super::orphans::is_a_default(object)
        || (kind.pair() == ("", "Endpoints") && creator == Some("kube-controller-manager"))
        || (*kind == kinds::NAMESPACE && object.app().is_none() && creator == Some(fields::MANAGER))
}

/// Wider than [`helm_or_flux`]: any sign of those tools is enough not to call an object an orphan.
pub(super) fn any_sign_of_helm_or_flux(object: &Object) -> Option<String> {
    let stored_release = object.label("name").filter(|_| object.label("owner") == Some("helm"));
    match (helm_or_flux(object), stored_release) {
        (Some(Manager::Flux { name, .. }), _) => Some(format!("Flux manages it, as part of {name}")),
        (Some(Manager::Helm { release, .. }), _) => Some(format!("Helm manages it, in the release {release}")),
        (_, Some(release)) => Some(format!("Helm manages it, in the release {release}")),
        _ => (object.label("app.kubernetes.io/managed-by") == Some("Helm")).then(|| "Helm manages it".into()),
    }
}
