//! The demo's stand-in for the application controller, on the real API server.

#[path = "../../../../src/demo/controller.rs"]
mod controller;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use crate::support::cluster::{self, RUNTIME};
use crate::support::objects::Manifest;

const PLURALS: [(&str, &str); 7] = [
    ("api/v1", "configmaps"),
    ("api/v1", "pods"),
    ("api/v1", "persistentvolumeclaims"),
    ("apis/apps/v1", "deployments"),
    ("apis/apps/v1", "statefulsets"),
    ("apis/batch/v1", "jobs"),
    ("apis/argoproj.io/v1alpha1", "applications"),
];

#[derive(Default)]
pub struct State {
    /// Each revision with its manifests, by an Application's name.
    pub histories: BTreeMap<String, Vec<(String, Vec<Value>)>>,
    pub is_stopped: bool,
}

pub struct StandIn {
    /// Held for the length of a pass.
    pub state: Arc<Mutex<State>>,
    task: JoinHandle<()>,
}

impl StandIn {
    pub fn start(namespace: &str) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let (driver, shared) =
            (Driver { client: cluster::client("argocd"), namespace: namespace.into() }, state.clone());
        let task = RUNTIME.spawn(async move {
            loop {
                let state = shared.lock().await;
                if !state.is_stopped {
                    driver.pass(&state).await;
                }
                drop(state);
                tokio::time::sleep(Duration::from_millis(150)).await;
            }
        });
        Self { state, task }
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Driver {
    client: kube::Client,
    namespace: String,
}

impl Driver {
    async fn call(&self, method: Method, url: &str, media: &str, body: &Value) -> Option<Value> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        let request =
            http::Request::builder().method(method).uri(url).header("content-type", format!("application/{media}"));
        let answer = self.client.request(request.body(body).unwrap()).await;
        answer.inspect_err(|error| eprintln!("Argo CD stand-in: {url}: {error}")).ok()
    }

    fn url(&self, object: &Value) -> String {
        let [version, kind, name] =
            [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]].map(|part| part.as_str().unwrap());
        let place = if kind == "Namespace" { String::new() } else { format!("/namespaces/{}", self.namespace) };
        format!("/{}/{version}{place}/{}s/{name}", if version == "v1" { "api" } else { "apis" }, kind.to_lowercase())
    }

    async fn list(&self, path: &str) -> Option<Vec<Value>> {
        let list = self.call(Method::GET, path, "json", &Value::Null).await?;
        let kind = list["kind"].as_str()?.trim_end_matches("List");
        Some(
            list["items"]
                .as_array()?
                .iter()
                .map(|item| item.clone().with("/kind", kind).with("/apiVersion", list["apiVersion"].clone()))
                .collect(),
        )
    }

    async fn patch(&self, object: &Value, patch: &Value) -> Option<Value> {
        self.call(Method::PATCH, &format!("{}?fieldValidation=Strict", self.url(object)), "merge-patch+json", patch)
            .await
    }

    async fn pass(&self, state: &State) -> Option<()> {
        let paths = PLURALS.map(|(root, plural)| format!("/{root}/namespaces/{}/{plural}", self.namespace));
        let extra = format!("/api/v1/namespaces?fieldSelector=metadata.name%3D{}-extra", self.namespace);
        let lists: Option<Vec<_>> = futures::future::join_all(paths.iter().chain([&extra]).map(|path| self.list(path)))
            .await
            .into_iter()
            .collect();
        let (live, now) = (lists?.concat(), format!("{:.0}", jiff::Timestamp::now()));
        for application in live.iter().filter(|object| object["kind"] == "Application") {
            let Some(history) = state.histories.get(application["metadata"]["name"].as_str()?) else { continue };
            let writes = controller::Pass { application, history, live: &live, now: &now }.run();
            if let Some(patch) = writes.patch {
                self.patch(application, &patch).await?;
            }
            for doomed in writes.deletes {
                self.call(Method::DELETE, &self.url(&doomed), "json", &json!({"propagationPolicy": "Background"}))
                    .await;
            }
            for target in writes.applies {
                self.call(
                    Method::PATCH,
                    &format!("{}?fieldManager=argocd-controller&force=true", self.url(&target)),
                    "apply-patch+yaml",
                    &target,
                )
                .await;
            }
        }
        Some(())
    }
}
