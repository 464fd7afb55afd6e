//! The test cluster, as its administrator sees it.

use std::cell::RefCell;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::{Rc, Weak};
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use kube::Client;
use kube::config::Kubeconfig;
use serde_json::Value;
use tokio::runtime::Runtime;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
static ADMIN: LazyLock<Client> = LazyLock::new(|| client("admin"));

pub enum Turn {
    Shared { _guard: RwLockReadGuard<'static, ()> },
    Alone { _guard: RwLockWriteGuard<'static, ()> },
}

/// The benches of one test share a turn.
pub fn turn(is_alone: bool) -> Rc<Turn> {
    static CLUSTER: RwLock<()> = RwLock::new(());
    thread_local!(static HELD: RefCell<Weak<Turn>> = RefCell::default());
    HELD.with_borrow(Weak::upgrade).unwrap_or_else(|| {
        let turn = Rc::new(match is_alone {
            true => Turn::Alone { _guard: CLUSTER.write().unwrap_or_else(PoisonError::into_inner) },
            false => Turn::Shared { _guard: CLUSTER.read().unwrap_or_else(PoisonError::into_inner) },
        });
        HELD.set(Rc::downgrade(&turn));
        turn
    })
}

pub fn folder() -> PathBuf {
    std::env::var_os("WAVEDECK_TEST_CLUSTER").expect("this test needs a cluster: run it with tests/run").into()
}

/// Whether a real kubelet runs the pods.
pub fn has_node() -> bool {
    std::env::var_os("WAVEDECK_TEST_NODE").is_some()
}

pub fn kubeconfig(user: &str) -> PathBuf {
    folder().join(format!("{user}.kubeconfig"))
}

pub fn client(user: &str) -> Client {
    let _runtime = RUNTIME.enter();
    Client::try_from(Kubeconfig::read_from(kubeconfig(user)).unwrap()).unwrap()
}

#[track_caller]
fn call(request: http::request::Builder, body: String) -> Option<Value> {
    match RUNTIME.block_on(ADMIN.request::<Value>(request.body(body.into()).unwrap())) {
        Err(kube::Error::Api(status)) if status.code == 404 => None,
        answer => Some(answer.unwrap()),
    }
}

#[track_caller]
pub fn get(path: &str) -> Option<Value> {
    call(http::Request::get(path), String::new())
}

#[track_caller]
pub fn patch(path: &str, patch: Value) {
    try_patch(path, &patch).unwrap_or_else(|| panic!("{path} does not exist"));
}

#[track_caller]
fn try_patch(path: &str, patch: &Value) -> Option<Value> {
    let request = http::Request::patch(format!("{path}?fieldManager=tester"))
        .header("content-type", "application/merge-patch+json");
    call(request, patch.to_string())
}

#[track_caller]
pub fn delete(path: &str) {
    call(http::Request::delete(path), String::new()).unwrap_or_else(|| panic!("{path} does not exist"));
}

/// Removes a finished test's Applications, which every later test would have to list. Its controllers have ended.
pub fn remove_applications(namespace: &str) {
    for plural in ["applicationsets", "applications", "appprojects"] {
        let path = format!("/apis/argoproj.io/v1alpha1/namespaces/{namespace}/{plural}");
        let Some(list) = get(&path) else { continue };
        for name in list["items"].as_array().into_iter().flatten().filter_map(|item| item["metadata"]["name"].as_str())
        {
            try_patch(&format!("{path}/{name}"), &serde_json::json!({"metadata": {"finalizers": null}}));
            call(http::Request::delete(format!("{path}/{name}")), String::new());
        }
    }
}

/// Installs one of Argo's kinds, with no schema. As in Argo CD, only an ApplicationSet's status is a subresource.
pub fn install_argo_kind(kind: &str) {
    use super::objects::{Manifest, documents, widget_crd};
    let plural = format!("{}s", kind.to_lowercase());
    let crd = widget_crd("argoproj.io")
        .with("/metadata/name", format!("{plural}.argoproj.io"))
        .with("/spec/names", serde_json::json!({"kind": kind, "plural": plural}));
    let mut crd = crd.with("/spec/versions/0/name", "v1alpha1");
    if kind != "ApplicationSet" {
        crd = crd.with("/spec/versions/0/subresources", Value::Null);
    }
    super::until(
        || try_kubectl(&["apply", "--server-side", "-f", "-"], &documents(std::slice::from_ref(&crd))).ok(),
        || format!("the CRD of {kind}"),
    );
    super::until(|| get(&format!("/apis/argoproj.io/v1alpha1/{plural}")), || format!("the kind {kind}"));
}

/// Fails with kubectl's message.
pub fn try_kubectl(arguments: &[&str], input: &str) -> Result<String, String> {
    try_kubectl_in(&folder(), arguments, input)
}

/// `folder` is that of a control plane.
pub fn try_kubectl_in(folder: &Path, arguments: &[&str], input: &str) -> Result<String, String> {
    let mut command = Command::new("kubectl");
    command
        .arg("--kubeconfig")
        .arg(folder.join("admin.kubeconfig"))
        .arg("--cache-dir")
        .arg(folder.join("kubectl-cache"))
        .args(arguments);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[track_caller]
pub fn kubectl(arguments: &[&str], input: &str) -> String {
    try_kubectl(arguments, input).unwrap()
}

/// A real release of a chart that holds this text.
#[track_caller]
pub fn helm_install(bench: &super::bench::Bench, release: &str, template: &str) {
    let chart = bench.root.path().join(format!("chart-of-{release}"));
    std::fs::create_dir_all(chart.join("templates")).unwrap();
    std::fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: chart, version: 1.0.0}").unwrap();
    std::fs::write(chart.join("templates/all.yaml"), template).unwrap();
    let mut helm = std::process::Command::new("helm");
    helm.args(["install", release, "-n", &bench.name]).arg(chart).env("HOME", bench.root.path());
    let output = helm.env("KUBECONFIG", kubeconfig("admin")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
