//! Two incidents from the field: a hung sync with a revert behind it, and installs that ran beside a delete.

use serde_json::Value;

use crate::support::bench::Bench;
use crate::support::cluster;
use crate::support::objects::*;

fn registry(image: &str) -> [Value; 2] {
    [workload("StatefulSet", "registry", image), config_map("next").wave(1).with("/data/image", image)]
}

#[test]
fn a_revert_supersedes_a_hung_sync_and_names_the_pod_that_holds_it_up() {
    let bench = Bench::new();
    bench.given(&registry("registry:1"));
    bench.source(&registry("registry:unpullable"));
    bench.run("sync @ --yes --timeout 4s").exits(5).says(&["timed out"]);
    let hung = bench.start("sync @ --yes");
    hung.says("cannot pull registry:unpullable");

    bench.source(&registry("registry:1"));
    bench.run("sync @ --yes").exits(4).says(&["--supersede"]);
    let revert = bench.start("sync @ --yes --supersede");
    hung.finish().exits(5).says(&["superseded: by tester@"]);
    let command = format!("kubectl delete pod registry-0 -n {}", bench.name);
    revert.says(&command);
    let output = revert.output();
    let printed = output.lines().find_map(|line| line.split_once("recover: kubectl ")).unwrap().1;
    cluster::kubectl(&printed.split(' ').collect::<Vec<_>>(), "");
    revert.finish().exits(0);
    assert_eq!(bench.outcomes(), ["succeeded", "timed-out", "superseded", "succeeded"]);
    assert_eq!(
        bench.writes(),
        ["patch statefulsets/registry", "patch statefulsets/registry", "delete pods/registry-0"]
    );
}

#[test]
fn an_operator_aborts_a_hung_sync_for_its_revert_and_frees_the_pod() {
    let bench = Bench::new();
    bench.given(&registry("registry:1"));
    bench.source(&registry("registry:unpullable"));
    let mut ui = bench.terminal("@");
    ui.shows("Wave 0 is next").press("r").shows("Run 2 steps").press("y").shows("cannot pull registry:unpullable");
    ui.press("f").shows("No pod is left on an old revision");
    bench.source(&registry("registry:1"));
    ui.shows("Press a to abort and sync it").press("a").shows("y Abort and sync").shows("o Only abort");
    ui.press("y")
        .shows("Press f to delete pod/registry-0")
        .press("f")
        .shows("Delete pod/registry-0?")
        .press("y")
        .shows("Sync succeeded");
    assert_eq!(
        bench.writes(),
        ["patch statefulsets/registry", "patch statefulsets/registry", "delete pods/registry-0"]
    );
    bench.run("history @").exits(0).says(&["superseded it", "chose to delete pod/registry-0"]);
}

/// A kind of hook, and a controller for it that has stalled.
#[derive(Clone, Copy)]
enum Runner {
    Job,
    Workflow,
}

impl Runner {
    fn plural(self) -> &'static str {
        match self {
            Self::Job => "jobs",
            Self::Workflow => "workflows",
        }
    }

    fn stalled(self, name: &str, revision: usize) -> Value {
        let object = match self {
            Self::Job => job(name, &format!("installer:{revision}")).with("/spec/managedBy", "example.com/stalled"),
            Self::Workflow => object("argoproj.io/v1alpha1", "Workflow", name).with("/spec/revision", revision),
        };
        generated(object)
    }
}

fn installs_never_run_beside_the_delete(runner: Runner) {
    let bench = Bench::new();
    let (plural, uninstall) = (runner.plural(), job("uninstall", "app").hook("PreDelete"));
    let install = |revision: usize| runner.stalled("install-", revision).hook("PreSync");
    bench.source(&[install(0).with("/spec/activeDeadlineSeconds", 1), uninstall.clone(), config_map("one")]);
    bench.run("sync @ --yes").exits(1).says(&["passed its activeDeadlineSeconds of 1s"]);

    // A crash leaves its hook, and so have two syncs by another tool.
    bench.source(&[install(1), uninstall, config_map("one")]);
    let sync = bench.start("sync @ --yes");
    sync.says("PreSync started");
    bench.until_record(|record| record["operation"]["hooks"].is_object());
    drop(sync);
    let (group, kind) = match runner {
        Runner::Job => ("batch", "Job"),
        Runner::Workflow => ("argoproj.io", "Workflow"),
    };
    for name in ["install-a", "install-b"] {
        let tracking = format!("{0}:{group}/{kind}:{0}/{name}", bench.name);
        bench.create(&[install(2).with("/metadata/name", name).annotated("argocd.argoproj.io/tracking-id", &tracking)]);
    }
    let installs = bench.names(plural);
    assert_eq!(installs.len(), 3, "{installs:?}");
    let owned = pod("worker", "app:manual").owned_by(&bench.live(&format!("{plural}/install-a")));
    bench.create(&[owned.with("/metadata/ownerReferences/0/blockOwnerDeletion", true).held()]);

    bench.forget_requests();
    let delete = bench.start("delete @ --yes");
    bench.until("pods/worker", |pod| pod["metadata"]["deletionTimestamp"].is_string());
    delete.says("/install-a waiting: Terminating");
    bench.run("sync @ --yes").exits(4).says(&["is being deleted"]);
    assert_eq!(bench.get("jobs/uninstall"), None);
    bench.lift("pods/worker");
    delete.finish().exits(0);
    for name in &installs {
        bench.assert_order(&[&format!("wavedeck delete {plural}/{name}"), "wavedeck create jobs/uninstall"]);
        assert_eq!(bench.get(&format!("{plural}/{name}")), None);
    }
}

#[test]
fn stalled_install_jobs_are_gone_before_the_delete_job_starts() {
    installs_never_run_beside_the_delete(Runner::Job);
}

#[test]
fn stalled_install_workflows_are_gone_before_the_delete_job_starts() {
    cluster::install_argo_kind("Workflow");
    installs_never_run_beside_the_delete(Runner::Workflow);
}
