//! Argo CD's kinds and settings, and its real controller timed beside our own sync.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Instant;

use color_eyre::eyre::Result;
use serde_json::{Value, json};

use crate::objects::{Manifest, object, widget_crd};
use crate::rig::{Rig, config_map, until};

pub const APPLICATIONS: &str = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications";

/// The real CRDs if `WAVEDECK_ARGOCD_DATA` has them, and otherwise ones without a schema.
pub fn install(rig: &Rig) -> Result<()> {
    let crd = |kind: &str| {
        let plural = format!("{}s", kind.to_lowercase());
        widget_crd("argoproj.io")
            .with("/metadata/name", format!("{plural}.argoproj.io"))
            .with("/spec/names", json!({"kind": kind, "plural": plural}))
            .with("/spec/versions/0/name", "v1alpha1")
            .with("/spec/versions/0/subresources", Value::Null)
    };
    rig.documents("crds.yaml", ["Application", "AppProject", "ApplicationSet"].map(crd).into_iter())?;
    let crds = match std::env::var_os("WAVEDECK_ARGOCD_DATA") {
        Some(folder) => std::path::absolute(folder)?.join("crds-3.4.3"),
        None => PathBuf::from("crds.yaml"),
    };
    rig.run(&format!("kubectl apply --server-side -f {}", crds.display()))?;
    for plural in ["applications", "appprojects", "applicationsets"] {
        until(plural, || Ok(rig.get(&format!("/apis/argoproj.io/v1alpha1/{plural}")).is_ok()))?;
    }
    rig.namespace("argocd")?;

    let setting =
        |kind, name| object("v1", kind, name).with("/metadata/labels", json!({"app.kubernetes.io/part-of": "argocd"}));
    let anything = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
    let settings = [
        object("argoproj.io/v1alpha1", "AppProject", "default").with("/spec", anything),
        setting("ConfigMap", "argocd-cm"),
        setting("Secret", "argocd-secret").with("/stringData", json!({"server.secretkey": "test"})),
    ];
    rig.documents("settings.yaml", settings.into_iter())?;
    rig.run("kubectl create -n argocd -f settings.yaml").map(drop)
}

pub fn application(name: &str, url: &str, namespace: &str) -> Value {
    let spec = json!({"project": "default", "source": {"repoURL": url, "path": name, "targetRevision": "HEAD"},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace}});
    object("argoproj.io/v1alpha1", "Application", name).with("/spec", spec)
}

pub fn beside_our_sync(rig: &Rig) -> Result<()> {
    install(rig)?;
    rig.namespace("ours")?;
    rig.namespace("theirs")?;
    rig.documents("git/waves/all.yaml", (0..200).map(|number| config_map(number, number / 10)))?;
    for command in ["init", "add .", "-c user.name=bench -c user.email=bench@example.com commit -m waves"] {
        rig.run(&format!("git -C git {command}"))?;
    }
    let ours = rig.run("wavedeck sync git/waves --app ours -n ours --yes")?.seconds;

    // The control plane runs the controller until we hang up, and hangs up itself once that has ended.
    let mut controller = UnixStream::connect(rig.cluster.join("argocd.sock"))?;
    writeln!(controller, "application-controller argocd")?;
    let theirs = time_argo_cd(rig);
    controller.shutdown(Shutdown::Write)?;
    controller.read_to_end(&mut Vec::new())?;
    let theirs = theirs?;
    println!(
        "create 200 ConfigMaps in 20 waves: {ours:.2} s; Argo CD {theirs:.1} s with its default delay of 2 s between waves, ratio {:.3}",
        ours / theirs
    );
    Ok(())
}

/// Its start and its first comparison do not count.
fn time_argo_cd(rig: &Rig) -> Result<f64> {
    let (url, path) = (format!("file://{}/git", rig.scratch.path().display()), format!("{APPLICATIONS}/waves"));
    let until_status = |pointer: &str, value: &str| {
        until(&format!("{pointer} to be {value}"), || {
            Ok(serde_json::from_str::<Value>(&rig.get(&path)?)?["status"].pointer(pointer) == Some(&json!(value)))
        })
    };
    rig.runtime.block_on(rig.call("POST", APPLICATIONS, application("waves", &url, "theirs")))?;
    until_status("/sync/status", "OutOfSync")?;
    let began = Instant::now();
    rig.runtime.block_on(rig.call("PATCH", &path, json!({"operation": {"sync": {}}})))?;
    until_status("/operationState/phase", "Succeeded")?;
    Ok(began.elapsed().as_secs_f64())
}
