//! One test's own corner: a folder of manifests, and an app and a namespace of the same unique name.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::audit::{self, Request};
use super::process::{self, Finished, Running};
use super::pty::Pty;
use super::{cluster, objects, until};

pub struct Bench {
    pub name: String,
    pub root: TempDir,
    /// None when the test has no cluster.
    pub kubeconfig: Option<PathBuf>,
    audit_start: Cell<usize>,
    turn: Option<Rc<cluster::Turn>>,
}

impl Drop for Bench {
    fn drop(&mut self) {
        if self.turn.is_some() && !std::thread::panicking() {
            cluster::remove_applications(&self.name);
        }
    }
}

impl Bench {
    pub fn without_cluster() -> Self {
        let root = tempfile::Builder::new().prefix("t").rand_bytes(10).tempdir().unwrap();
        let name = root.path().file_name().unwrap().to_str().unwrap().to_lowercase();
        fs::create_dir(root.path().join(&name)).unwrap();
        Self { name, root, kubeconfig: None, audit_start: Cell::new(0), turn: None }
    }

    pub fn without_namespace() -> Self {
        let mut bench = Self::without_cluster();
        (bench.kubeconfig, bench.turn) = (Some(cluster::kubeconfig("wavedeck")), Some(cluster::turn(false)));
        bench
    }

    /// For a fault that reaches the whole cluster. No other test runs beside this one.
    pub fn alone() -> Self {
        let _turn = cluster::turn(true);
        Self::new()
    }

    pub fn new() -> Self {
        let bench = Self::without_namespace();
        bench.create(&[objects::namespace(&bench.name)]);
        bench.until("serviceaccounts/default", |_| true);
        bench
    }

    /// An API group of this test's own.
    pub fn group(&self) -> String {
        format!("{}.example.com", self.name)
    }

    /// `path` is inside the source folder.
    pub fn file(&self, path: &str, content: impl AsRef<[u8]>) {
        let (draft, path) = (self.root.path().join("draft"), self.root.path().join(&self.name).join(path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// `path` is inside the user's config folder.
    pub fn configure(&self, path: &str, text: &str) {
        let path = self.root.path().join(".config/wavedeck").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn source(&self, objects: &[Value]) {
        self.file("app.yaml", objects::documents(objects));
    }

    /// `@` stands for the test's name, which is also the source's path.
    pub fn arguments(&self, line: &str) -> Vec<String> {
        let mut arguments: Vec<String> = line.split_whitespace().map(|word| word.replace('@', &self.name)).collect();
        // The stand-in's containers never restart, so watching them for that would only make each sync slower.
        if line.starts_with("sync ") && !line.contains("--settle") && !cluster::has_node() {
            arguments.push("--settle=0s".into());
        }
        if let Some(kubeconfig) = &self.kubeconfig {
            arguments.push(format!("--kubeconfig={}", kubeconfig.display()));
            if !line.contains("-n ") {
                arguments.push(format!("--namespace={}", self.name));
            }
        }
        arguments
    }

    pub fn start(&self, line: &str) -> Running {
        process::start(self.root.path(), &self.arguments(line), b"")
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Finished {
        self.start(line).finish()
    }

    pub fn pipe(&self, line: &str, input: &[u8]) -> Finished {
        process::start(self.root.path(), &self.arguments(line), input).finish()
    }

    pub fn terminal(&self, line: &str) -> Pty {
        Pty::start(self.root.path(), &self.arguments(line), 80, 24)
    }

    /// Syncs these objects, and leaves what that took out of the audit log.
    #[track_caller]
    pub fn given(&self, objects: &[Value]) {
        self.source(objects);
        self.run("sync @ --yes").exits(0);
        self.forget_requests();
    }

    /// Gives the user `limited` these verbs on these resources, in this namespace only.
    pub fn permit(&self, verbs: &str, resources: &str) {
        let name = format!("limited-{}", fastrand::u32(..));
        cluster::kubectl(&["create", "role", &name, "-n", &self.name, "--verb", verbs, "--resource", resources], "");
        cluster::kubectl(&["create", "rolebinding", &name, "-n", &self.name, "--role", &name, "--user", "limited"], "");
        let (verb, resource) = (verbs.split(',').next().unwrap(), resources.split(',').next().unwrap());
        until(
            || cluster::try_kubectl(&["auth", "can-i", verb, resource, "-n", &self.name, "--as", "limited"], "").ok(),
            || "the permission".into(),
        );
    }

    /// Makes objects as someone else would.
    #[track_caller]
    pub fn create(&self, objects: &[Value]) {
        cluster::kubectl(&["create", "--validate=false", "-n", &self.name, "-f", "-"], &objects::documents(objects));
    }

    /// Like [`Self::create`], for objects that name their namespaces.
    #[track_caller]
    pub fn create_anywhere(&self, objects: &[Value]) {
        cluster::kubectl(&["create", "--validate=false", "-f", "-"], &objects::documents(objects));
    }

    /// The URL of `pods/web` in this test's namespace, or of a cluster-scoped object.
    pub fn url(&self, what: &str) -> String {
        let (group, name) = (self.group(), &self.name);
        match what.split('/').next().unwrap() {
            "namespaces" | "persistentvolumes" => format!("/api/v1/{what}"),
            "customresourcedefinitions" => format!("/apis/apiextensions.k8s.io/v1/{what}"),
            "deployments" | "statefulsets" | "replicasets" => format!("/apis/apps/v1/namespaces/{name}/{what}"),
            "clusterroles" => format!("/apis/rbac.authorization.k8s.io/v1/{what}"),
            "workflows" | "applications" | "applicationsets" | "appprojects" => {
                format!("/apis/argoproj.io/v1alpha1/namespaces/{name}/{what}")
            }
            "jobs" => format!("/apis/batch/v1/namespaces/{name}/{what}"),
            "widgets" => format!("/apis/{group}/v1/namespaces/{name}/{what}"),
            _ => format!("/api/v1/namespaces/{name}/{what}"),
        }
        .replace('@', name)
    }

    pub fn get(&self, what: &str) -> Option<Value> {
        cluster::get(&self.url(what))
    }

    #[track_caller]
    pub fn live(&self, what: &str) -> Value {
        self.get(what).unwrap_or_else(|| panic!("{what} does not exist"))
    }

    #[track_caller]
    pub fn is_untouched(&self, what: &str) -> bool {
        self.live(what)["metadata"]["deletionTimestamp"].is_null()
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        until(|| self.get(what).filter(&holds), || format!("{what} is {:?}", self.get(what)))
    }

    #[track_caller]
    pub fn patch(&self, what: &str, patch: Value) {
        cluster::patch(&self.url(what), patch);
    }

    #[track_caller]
    pub fn delete(&self, what: &str) {
        cluster::delete(&self.url(what));
    }

    #[track_caller]
    pub fn lift(&self, what: &str) {
        self.patch(what, json!({"metadata": {"finalizers": null}}));
    }

    /// The app's record, lease or kept hooks: `plural` is `configmaps`, `leases` or `secrets`.
    pub fn state_url(&self, plural: &str) -> Option<String> {
        let root = if plural == "leases" { "/apis/coordination.k8s.io/v1" } else { "/api/v1" };
        let all = format!("{root}/namespaces/wavedeck-system/{plural}");
        let items = cluster::get(&all).unwrap()["items"].as_array().unwrap().clone();
        let ours = items.iter().find(|item| item["metadata"]["annotations"]["wavedeck.dev/app"] == *self.name)?;
        Some(format!("{all}/{}", ours["metadata"]["name"].as_str().unwrap()))
    }

    pub fn record_url(&self) -> Option<String> {
        self.state_url("configmaps")
    }

    pub fn lease_holder(&self) -> Option<String> {
        Some(cluster::get(&self.state_url("leases")?)?["spec"]["holderIdentity"].as_str()?.to_owned())
    }

    /// Oldest first.
    #[track_caller]
    pub fn outcomes(&self) -> Vec<String> {
        self.record().unwrap()["history"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["outcome"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn until_record(&self, holds: impl Fn(&Value) -> bool) {
        until(|| self.record().filter(&holds), || format!("the record is {:?}", self.record()));
    }

    pub fn names(&self, plural: &str) -> Vec<String> {
        self.live(plural)["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["metadata"]["name"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn until_gone(&self, what: &str) {
        until(|| self.get(what).is_none().then_some(()), || format!("the end of {:?}", self.get(what)));
    }

    /// Waits for a pod whose name starts so, and gives `pods/NAME`.
    #[track_caller]
    pub fn pod_of(&self, prefix: &str) -> String {
        format!(
            "pods/{}",
            until(
                || self.names("pods").into_iter().find(|name| name.starts_with(prefix)),
                || format!("a pod of {prefix}")
            )
        )
    }

    /// Ends the pod of a Job whose image is `manual` or `endless`.
    #[track_caller]
    pub fn complete(&self, prefix: &str) {
        self.patch(&format!("{}/status", self.pod_of(prefix)), json!({"status": {"phase": "Succeeded"}}));
    }

    pub fn record(&self) -> Option<Value> {
        serde_json::from_str(cluster::get(&self.record_url()?)?["data"]["record.json"].as_str()?).ok()
    }

    pub fn forget_requests(&self) {
        self.audit_start.set(audit::requests(&self.name).len());
    }

    /// Without those for our own state, and with `@` for the test's name.
    pub fn requests(&self) -> Vec<Request> {
        let requests = audit::requests(&self.name).split_off(self.audit_start.get()).into_iter();
        let shortened = requests.map(|request| Request { what: request.what.replace(&self.name, "@"), ..request });
        shortened.filter(|request| !request.is_for_state).collect()
    }

    /// What wavedeck really wrote, in order.
    pub fn writes(&self) -> Vec<String> {
        let ours = self.requests().into_iter().filter(|request| matches!(&*request.user, "wavedeck" | "limited"));
        ours.filter(|request| !request.is_dry_run).map(|request| request.what).collect()
    }

    /// Like [`Self::writes`], without the lifting of hooks' finalizers.
    pub fn acts(&self) -> Vec<String> {
        let writes = self.writes();
        let is_release = |what: &String| {
            what.strip_prefix("patch ")
                .is_some_and(|target| target.starts_with("jobs/") || target.starts_with("workflows/"))
        };
        writes.into_iter().filter(|what| !is_release(what)).collect()
    }

    /// Real writes by anyone, as `user verb resource/name`.
    pub fn timeline(&self) -> Vec<String> {
        let real = self.requests().into_iter().filter(|request| !request.is_dry_run);
        real.map(|request| format!("{} {}", request.user, request.what)).collect()
    }

    #[track_caller]
    pub fn assert_order(&self, expected: &[&str]) {
        let timeline = self.timeline();
        let first = |entry: &&str| {
            timeline.iter().position(|seen| seen == entry).unwrap_or_else(|| panic!("no {entry} in {timeline:#?}"))
        };
        assert!(expected.iter().map(first).is_sorted(), "{expected:#?} are out of order in {timeline:#?}");
    }

    #[track_caller]
    pub fn assert_never_wrote(&self) {
        assert_eq!((self.writes(), self.record()), (Vec::new(), None));
    }
}
