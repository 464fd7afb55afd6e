//! A source of many apps, each with a namespace of its own.

use color_eyre::eyre::Result;
use serde_json::{Value, json};

use crate::objects::{Manifest, account, config_map, deployment, object, secret};
use crate::rig::Rig;

const URL: &str = "https://git.example.com/apps.git";
/// The arguments that read what [`define`] wrote.
pub const SOURCE: &str = "apps.yaml --repo-map https://git.example.com/apps.git=repo";

/// Its name, its folder in `repo` and its namespace are all `app-NUMBER`.
pub fn application(number: usize) -> Value {
    let name = format!("app-{number}");
    let spec = json!({"source": {"repoURL": URL, "path": name}, "destination": {"namespace": name}});
    object("argoproj.io/v1alpha1", "Application", &name).with("/spec", spec)
}

pub fn depending_on(application: Value, number: usize) -> Value {
    application.annotated("argocd.argoproj.io/depends-on-app", &format!("app-{number}"))
}

pub fn create_namespaces(rig: &Rig, apps: usize) -> Result<()> {
    let request = |app| ("/api/v1/namespaces".to_owned(), json!({"metadata": {"name": format!("app-{app}")}}));
    rig.call_all("POST", (0..apps).map(request))
}

pub fn define(rig: &Rig, apps: usize, manifests: &[Value]) -> Result<()> {
    for app in 0..apps {
        rig.documents(&format!("repo/app-{app}/all.yaml"), manifests.iter().cloned())?;
    }
    rig.documents("apps.yaml", (0..apps).map(application))
}

/// The kinds of a usual app. It has no pods, so that the control plane has little to do for it.
pub fn web_service(revision: &str) -> [Value; 5] {
    [
        config_map("web").with("/data/revision", revision),
        secret("web", "example"),
        account("web"),
        object("v1", "Service", "web").with("/spec/ports", json!([{"port": 80}])),
        deployment("web", "app").with("/spec/replicas", 0),
    ]
}
