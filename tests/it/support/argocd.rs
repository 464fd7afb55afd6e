//! An Argo CD in a test's namespace: its CRDs, its settings, its repositories and its controllers.
//!
//! It never polls. A push is noticed after a refresh, which [`ArgoCd::update`] asks for.

mod api_server;
mod real;
mod stand_in;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::sync::Once;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub use self::api_server::ApiServer;
pub use self::real::Controller;
use self::stand_in::StandIn;
use super::bench::Bench;
use super::cluster;
use super::objects::{Manifest, object};
use super::repo::Repo;

pub const WEB: &str = "applications/@-web";
const REFRESH: &str = "argocd.argoproj.io/refresh";

/// The real CRDs where they are at hand, and otherwise ones without a schema.
pub fn install_kinds() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        match std::env::var_os("WAVEDECK_ARGOCD_DATA").map(|folder| PathBuf::from(folder).join("crds-3.4.3")) {
            Some(folder) => {
                cluster::kubectl(&["apply", "--server-side", "-f", folder.to_str().unwrap()], "");
            }
            None => ["Application", "AppProject", "ApplicationSet"].into_iter().for_each(cluster::install_argo_kind),
        }
        let served = || {
            cluster::try_kubectl(&["api-resources", "--api-group=argoproj.io", "-o", "name"], "").unwrap_or_default()
        };
        let is_complete = |kinds: &String| {
            ["applications.", "applicationsets.", "appprojects."].iter().all(|plural| kinds.contains(plural))
        };
        super::until(|| Some(served()).filter(is_complete), served);
    });
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Against {
    Real,
    StandIn,
}

pub struct ArgoCd {
    namespace: String,
    root: PathBuf,
    stand_in: Option<StandIn>,
    controller: RefCell<Option<Controller>>,
    set_controller: RefCell<Option<Controller>>,
}

impl ArgoCd {
    /// With the real application controller.
    pub fn start(bench: &Bench) -> Self {
        Self::start_against(bench, Against::Real)
    }

    pub fn start_against(bench: &Bench, against: Against) -> Self {
        install_kinds();
        let anything = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}]});
        let setting = |kind: &str, name: &str| {
            object("v1", kind, name).with("/metadata/labels", json!({"app.kubernetes.io/part-of": "argocd"}))
        };
        // Other tests install kinds that cannot be listed, which would fail every comparison.
        let groups = ["", "apps", "batch", "argoproj.io", "apiextensions.k8s.io", &format!("*{}", bench.group())];
        let inclusions = json!([{"apiGroups": groups, "kinds": ["*"], "clusters": ["*"]}]).to_string();
        bench.create(&[
            object("argoproj.io/v1alpha1", "AppProject", "default").with("/spec", anything),
            setting("ConfigMap", "argocd-cm").with("/data", json!({"resource.inclusions": inclusions})),
            setting("Secret", "argocd-secret").with("/stringData", json!({"server.secretkey": "test"})),
        ]);
        let argo = Self {
            namespace: bench.name.clone(),
            root: bench.root.path().into(),
            stand_in: (against == Against::StandIn).then(|| StandIn::start(&bench.name)),
            controller: RefCell::default(),
            set_controller: RefCell::default(),
        };
        argo.start_controller("");
        argo
    }

    /// Returns once it has ended.
    pub fn stop_controller(&self) {
        self.controller.take();
        if let Some(stand_in) = &self.stand_in {
            stand_in.state.blocking_lock().is_stopped = true;
        }
    }

    /// Starts it again, with these flags after the usual ones.
    pub fn start_controller(&self, flags: &str) {
        self.stop_controller();
        match &self.stand_in {
            Some(stand_in) => stand_in.state.blocking_lock().is_stopped = false,
            None => {
                self.controller.replace(Some(Controller::start("application-controller", &self.namespace, flags)));
            }
        }
    }

    /// Argo CD fails a sync if it happens to look at a new CRD before that is established. Start the controller after this.
    pub fn take_crds_for_healthy(&self, bench: &Bench) {
        let key = "resource.customizations.health.apiextensions.k8s.io_CustomResourceDefinition";
        bench.patch("configmaps/argocd-cm", json!({"data": {key: "return {status = 'Healthy'}"}}));
    }

    pub fn start_set_controller(&self) {
        self.start_set_controller_with("");
    }

    pub fn start_set_controller_with(&self, flags: &str) {
        self.set_controller.replace(Some(Controller::start("applicationset-controller", &self.namespace, flags)));
    }

    pub fn stop_set_controller(&self) {
        self.set_controller.take();
    }

    /// Argo CD takes a delete hook for done if it looks again before its cache has the hook that it just created.
    pub fn has_passed_over_a_delete_hook(&self) -> bool {
        self.log().contains("already exists, skipping")
    }

    /// Waits until Argo CD either waits for the delete hooks of this phase, or has passed over one.
    pub fn waits_for_delete_hooks(&self, phase: &str) -> bool {
        let waits = || self.log().contains(&format!("{phase} hooks to complete"));
        super::until(|| (waits() || self.has_passed_over_a_delete_hook()).then_some(()), || format!("{phase} hooks"));
        !self.has_passed_over_a_delete_hook()
    }

    fn log(&self) -> String {
        self.controller.borrow().as_ref().unwrap().log()
    }

    /// The repository of `@-NAME`, whose manifests are in the folder NAME.
    pub fn repo(&self, name: &str) -> Repo {
        Repo::at(self.root.join(format!("git-{name}")), &self.namespace)
    }

    /// The Application `@-NAME`, which deploys into the test's namespace.
    pub fn application(&self, name: &str) -> Value {
        self.repo(name).application(name).with("/spec/project", "default")
    }

    /// Commits these as the source of `@-NAME`, and gives the commit.
    pub fn push(&self, name: &str, manifests: &[Value]) -> String {
        let revision = self.repo(name).objects(name, manifests).commit();
        if let Some(stand_in) = &self.stand_in {
            let histories = &mut stand_in.state.blocking_lock().histories;
            histories
                .entry(format!("{}-{name}", self.namespace))
                .or_default()
                .push((revision.clone(), manifests.to_vec()));
        }
        revision
    }

    /// Has an Application, such as [`WEB`], compared with its source, and gives it as it then is.
    #[track_caller]
    pub fn refresh(&self, bench: &Bench, application: &str) -> Value {
        bench.patch(application, json!({}).annotated(REFRESH, "normal"));
        let is_pending = |app: &Value| !app["metadata"]["annotations"][REFRESH].is_null();
        until_reminding(bench, application, is_pending, |app| !is_pending(app))
    }

    /// Waits until the Application has been compared with this commit, which is the head of its source.
    #[track_caller]
    pub fn compare(&self, bench: &Bench, application: &str, revision: &str) {
        // A comparison that was under way takes the request for a refresh off too.
        super::until(
            || (self.refresh(bench, application)["status"]["sync"]["revision"] == revision).then_some(()),
            || format!("{revision} in {}", bench.live(application)),
        );
    }

    /// Like [`until_message`], after a change to a project. An idle controller reads that only at the next refresh.
    #[track_caller]
    pub fn refresh_until_message(&self, bench: &Bench, words: &str) {
        super::until(
            || has_message(&self.refresh(bench, WEB), words).then_some(()),
            || format!("{words:?} in {}", bench.live(WEB)),
        );
    }

    /// Pushes to `@-web`, and waits until that has been compared.
    #[track_caller]
    pub fn update(&self, bench: &Bench, manifests: &[Value]) -> String {
        let revision = self.push("web", manifests);
        self.compare(bench, WEB, &revision);
        revision
    }

    /// Pushes a file that is no YAML to `@-web`, and waits until Argo CD has failed on it.
    #[track_caller]
    pub fn push_typo(&self, bench: &Bench) {
        self.repo("web").file("web/app.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: [one\n").commit();
        super::until(
            || (self.refresh(bench, WEB)["status"]["sync"]["status"] == "Unknown").then_some(()),
            || format!("an error in {}", bench.live(WEB)),
        );
    }

    /// Has `@-web` synced to these with pruning, until it waits for this. Gives the commit.
    #[track_caller]
    pub fn hang(&self, bench: &Bench, manifests: &[Value], wait: &str) -> String {
        let revision = self.update(bench, manifests);
        request_sync(bench, WEB, json!({"revision": revision, "prune": true}));
        until_message(bench, wait);
        revision
    }
}

/// As Argo CD's API server would for the user `ci`.
#[track_caller]
pub fn request_sync(bench: &Bench, application: &str, sync: Value) {
    let operation = json!({"sync": sync, "initiatedBy": {"username": "ci"}});
    bench.patch(application, json!({"operation": operation, "status": {"operationState": null}}));
}

/// Terminates the operation on `@-web`, and gives the Application once that has ended, unless it is gone.
#[track_caller]
pub fn terminate(bench: &Bench) -> Option<Value> {
    let state = |app: &Value| app["status"]["operationState"].clone();
    let began = state(&bench.live(WEB))["startedAt"].clone();
    super::until(
        || {
            let Some(app) = bench.get(WEB) else { return Some(None) };
            assert_eq!(state(&app)["startedAt"], began, "another operation has begun: {app}");
            // The controller can write Running back over this, so it is not sent just once.
            if state(&app)["phase"] == "Running" {
                let patch = json!([
                    {"op": "test", "path": "/status/operationState/phase", "value": "Running"},
                    {"op": "replace", "path": "/status/operationState/phase", "value": "Terminating"},
                ]);
                let name = format!("application/{}-web", bench.name);
                cluster::try_kubectl(&["patch", "-n", &bench.name, &name, "--type=json", "-p", &patch.to_string()], "")
                    .ok();
            }
            (app["operation"].is_null() && state(&app)["finishedAt"].is_string()).then_some(Some(app))
        },
        || format!("the end of the operation in {:?}", bench.get(WEB)),
    )
}

/// Waits until the message of the operation on `@-web` holds these words.
#[track_caller]
pub fn until_message(bench: &Bench, words: &str) -> Value {
    until_reminding(bench, WEB, is_requested, |app| has_message(app, words))
}

fn is_requested(app: &Value) -> bool {
    app["operation"].is_object() && app["status"]["operationState"].is_null()
}

/// The controller can miss a request that comes just after its own write, until the Application changes again.
#[track_caller]
fn until_reminding(
    bench: &Bench,
    application: &str,
    is_pending: impl Fn(&Value) -> bool,
    holds: impl Fn(&Value) -> bool,
) -> Value {
    let asked = Cell::new(Instant::now());
    bench.until(application, |app| {
        if is_pending(app) && asked.get().elapsed() > Duration::from_secs(5) {
            asked.set(Instant::now());
            bench.patch(application, json!({}).annotated("example.com/reminder", &fastrand::u64(..).to_string()));
        }
        holds(app)
    })
}

fn has_message(app: &Value, words: &str) -> bool {
    app["status"]["operationState"]["message"].as_str().is_some_and(|text| text.contains(words))
}

/// Waits until the operation that was asked for has ended, in whatever way.
#[track_caller]
pub fn until_ended(bench: &Bench, application: &str) -> Value {
    until_reminding(bench, application, is_requested, |app| {
        app["operation"].is_null() && app["status"]["operationState"]["finishedAt"].is_string()
    })
}

/// Waits until the Application is idle, Synced and Healthy.
#[track_caller]
pub fn until_synced(bench: &Bench, application: &str) -> Value {
    until_reminding(bench, application, is_requested, |app| {
        let status = &app["status"];
        app["operation"].is_null()
            && status["operationState"]["phase"] == "Succeeded"
            && status["sync"]["status"] == "Synced"
            && status["health"]["status"] == "Healthy"
    })
}

/// The operations that wavedeck has asked for, in order, from the audit log.
pub fn requested_operations(bench: &Bench) -> Vec<Value> {
    let is_accepted = |code: Option<u64>| code == Some(200);
    let writes = bench.requests().into_iter().filter(|request| !request.is_dry_run && is_accepted(request.code));
    writes.map(|request| request.body["operation"].clone()).filter(Value::is_object).collect()
}

/// A commit as wavedeck prints it.
pub fn short(revision: &str) -> &str {
    &revision[..7]
}

/// A real Argo CD that has synced these objects as `@-web`.
pub fn synced(objects: &[Value]) -> (Bench, ArgoCd) {
    synced_against(Against::Real, objects)
}

pub fn synced_against(against: Against, objects: &[Value]) -> (Bench, ArgoCd) {
    let bench = Bench::new();
    let argo = ArgoCd::start_against(&bench, against);
    let revision = argo.push("web", objects);
    bench.create(&[argo.application("web").with("/operation", json!({"sync": {"revision": revision}}))]);
    until_synced(&bench, WEB);
    bench.forget_requests();
    (bench, argo)
}

/// Checks that each `wavedeck` command in this output is one that the binary accepts, and gives how many there are.
#[track_caller]
pub fn assert_commands_parse(output: &str) -> usize {
    let offline = Bench::without_cluster();
    let verbs =
        ["abort", "argocd", "why", "status", "history", "sync", "namespaces", "terminating", "rollback", "report"];
    let mut count = 0;
    for rest in output.lines().flat_map(|line| line.split("wavedeck ").skip(1)) {
        let command = rest.split([',', ';']).next().unwrap().split(". ").next().unwrap().trim_end_matches(['.', ' ']);
        if verbs.contains(&command.split(' ').next().unwrap()) {
            // With no kubeconfig, a command that parses gets as far as looking for one.
            offline.run(command).says(&["there is no kubeconfig"]);
            count += 1;
        }
    }
    count
}
