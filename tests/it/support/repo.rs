//! Git repositories, and the Application manifests that point at them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::bench::Bench;
use super::objects::*;

pub struct Repo {
    pub folder: PathBuf,
    /// Apps are named for the whole cluster, so each test's names start with its own.
    prefix: String,
}

impl Repo {
    pub fn new(bench: &Bench, name: &str) -> Self {
        Self::at(bench.root.path().join(name), &bench.name)
    }

    /// Makes it, unless it is there already.
    pub fn at(folder: PathBuf, prefix: &str) -> Self {
        let repo = Self { folder, prefix: prefix.into() };
        if !repo.folder.join(".git").exists() {
            fs::create_dir_all(&repo.folder).unwrap();
            repo.git(&["init", "--quiet", "--initial-branch=main"]);
        }
        repo
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=tester", "-c", "user.email=tester@example.com"])
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output = git.args(arguments).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.folder.display())
    }

    pub fn file(&self, path: &str, content: &str) -> &Self {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn objects(&self, folder: &str, objects: &[Value]) -> &Self {
        self.file(&format!("{folder}/app.yaml"), &documents(objects))
    }

    pub fn chart(&self, folder: &str, template: &str) -> &Self {
        self.file(&format!("{folder}/Chart.yaml"), "apiVersion: v2\nname: chart\nversion: 1.2.3\n");
        self.file(&format!("{folder}/templates/all.yaml"), template)
    }

    pub fn commit(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// The app `@-NAME`, from the folder NAME into the test's namespace.
    pub fn application(&self, name: &str) -> Value {
        let destination = json!({"server": "https://kubernetes.default.svc", "namespace": self.prefix});
        let spec = json!({"source": {"repoURL": self.url(), "path": name}, "destination": destination});
        object("argoproj.io/v1alpha1", "Application", &format!("{}-{name}", self.prefix)).with("/spec", spec)
    }

    /// Commits the objects, and gives the Application for them.
    pub fn app(&self, name: &str, objects: &[Value]) -> Value {
        self.objects(name, objects).commit();
        self.application(name)
    }

    pub fn after(&self, application: Value, apps: &[&str]) -> Value {
        let names: Vec<String> = apps.iter().map(|app| format!("{}-{app}", self.prefix)).collect();
        application.annotated("argocd.argoproj.io/depends-on-app", &names.join(", "))
    }
}

pub fn project(name: &str) -> Value {
    object("argoproj.io/v1alpha1", "AppProject", name)
}

/// Whether the step that holds the object `later` waits, directly or not, for the one that holds `earlier`.
pub fn waits(plan: &Value, later: &str, earlier: &str) -> bool {
    let steps = plan["steps"].as_array().unwrap();
    let holder = |name: &str| {
        steps
            .iter()
            .find(|step| step["resources"].as_array().unwrap().iter().any(|resource| resource["name"] == name))
            .unwrap_or_else(|| panic!("no {name} in {plan:#}"))
    };
    let mut reached = vec![&holder(later)["id"]];
    for step in steps.iter().rev() {
        if reached.contains(&&step["id"]) {
            reached.extend(step["after"].as_array().unwrap());
        }
    }
    reached[1..].contains(&&holder(earlier)["id"])
}
