//! A second control plane, which Argo CD on the first deploys to.

use std::fs;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

use serde_json::{Value, json};

use super::argocd::Controller;
use super::bench::Bench;
use super::objects::{Manifest, documents, object};
use super::{audit, cluster, until};

pub struct Spoke {
    folder: PathBuf,
    running: Mutex<Option<Controller>>,
}

impl Spoke {
    /// It must be there before the Argo CD that is to reach it.
    pub fn start() -> Self {
        let name = format!("spoke-{}", fastrand::u32(..));
        let (folder, running) = (cluster::folder().join(&name), Controller::start("spoke", &name, ""));
        until(|| folder.join("ready").exists().then_some(()), || format!("the control plane in {}", folder.display()));
        Self { folder, running: Mutex::new(Some(running)) }
    }

    /// For the tests that do not stop it.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Spoke> = LazyLock::new(Spoke::start);
        &SHARED
    }

    /// Returns once it has ended.
    pub fn stop(&self) {
        self.running.lock().unwrap().take();
    }

    fn kubeconfig(&self, user: &str) -> Value {
        serde_json::from_slice(&fs::read(self.folder.join(format!("{user}.kubeconfig"))).unwrap()).unwrap()
    }

    pub fn server(&self) -> String {
        self.kubeconfig("admin")["clusters"][0]["cluster"]["server"].as_str().unwrap().into()
    }

    /// Makes the test's namespace here too, and gives the bench the contexts `hub`, which is current, and `spoke`.
    pub fn join(&self, bench: &mut Bench) {
        self.kubectl(bench, &format!("create namespace {}", bench.name));
        self.until(bench, "serviceaccounts/default", |_| true);
        let hub: Value = serde_json::from_slice(&fs::read(cluster::kubeconfig("wavedeck")).unwrap()).unwrap();
        let configs = [("hub", hub), ("spoke", self.kubeconfig("wavedeck"))];
        let entries = |list: &str| -> Value {
            configs.iter().map(|(name, config)| config[list][0].clone().with("/name", *name)).collect()
        };
        let contexts = ["hub", "spoke"].map(|name| json!({"name": name, "context": {"cluster": name, "user": name}}));
        let config = json!({"current-context": "hub", "clusters": entries("clusters"), "users": entries("users"), "contexts": contexts});
        fs::write(bench.kubeconfig.insert(bench.root.path().join("both.kubeconfig")), config.to_string()).unwrap();
    }

    /// Makes it the cluster `eu-1` of the test's Argo CD.
    pub fn register(&self, bench: &Bench) {
        let token = &self.kubeconfig("argocd")["users"][0]["user"]["token"];
        let config = json!({"bearerToken": token, "tlsClientConfig": {"insecure": true}}).to_string();
        bench.create(&[object("v1", "Secret", "eu-1")
            .with("/metadata/labels", json!({"argocd.argoproj.io/secret-type": "cluster"}))
            .with("/stringData", json!({"name": "eu-1", "server": self.server(), "config": config}))]);
    }

    fn try_kubectl(&self, bench: &Bench, line: &str, input: &str) -> Result<String, String> {
        let words: Vec<&str> = ["-n", &bench.name].into_iter().chain(line.split_whitespace()).collect();
        cluster::try_kubectl_in(&self.folder, &words, input)
    }

    /// In the test's namespace, unless the line names another.
    #[track_caller]
    pub fn kubectl(&self, bench: &Bench, line: &str) -> String {
        self.try_kubectl(bench, line, "").unwrap()
    }

    #[track_caller]
    pub fn create(&self, bench: &Bench, objects: &[Value]) {
        self.try_kubectl(bench, "create --validate=false -f -", &documents(objects)).unwrap();
    }

    #[track_caller]
    pub fn get(&self, bench: &Bench, what: &str) -> Option<Value> {
        match self.try_kubectl(bench, &format!("get --raw {}", bench.url(what)), "") {
            Err(message) if message.contains("(NotFound)") => None,
            text => Some(serde_json::from_str(&text.unwrap()).unwrap()),
        }
    }

    #[track_caller]
    pub fn until(&self, bench: &Bench, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        until(|| self.get(bench, what).filter(&holds), || format!("{what} is {:?}", self.get(bench, what)))
    }

    /// What wavedeck really wrote here, apart from its own state.
    pub fn writes(&self, bench: &Bench) -> Vec<String> {
        let all = audit::requests_in(&self.folder, &bench.name).into_iter();
        let ours = all.filter(|request| request.user == "wavedeck" && !request.is_dry_run && !request.is_for_state);
        ours.map(|request| request.what.replace(&bench.name, "@")).collect()
    }
}
