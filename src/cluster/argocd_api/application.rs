//! What Argo CD's API says of one Application. The paths and fields are those of the server's `/swagger.json`.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use serde_json::Value;

use super::Shared;
use super::connection::Connection;
use crate::cluster::kube::escaped;
use crate::cluster::{ApiErrorKind, ApiResult, LogRequest};
use crate::model::destination::ClusterList;
use crate::model::health::Health;
use crate::model::revision::Commit;
use crate::model::{JsonExt, Object, ObjectId, tracking};

const QUICK: Duration = Duration::from_secs(5);
const USUAL: Duration = Duration::from_secs(15);
/// The repo server may have to fetch and render.
const RENDERING: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct ApplicationApi {
    shared: Arc<Shared>,
    connection: Arc<Connection>,
    id: ObjectId,
}

/// An object in the app's tree.
#[derive(Clone, Debug)]
pub struct TreeNode {
    pub id: ObjectId,
    pub version: String,
    /// Empty for one that is missing.
    pub uid: String,
    pub resource_version: String,
    pub health: Option<Health>,
}

/// One object of Argo CD's last comparison. It hides a Secret's values, but keeps unequal ones unequal.
pub struct ManagedResource {
    pub id: ObjectId,
    pub is_hook: bool,
    pub is_modified: bool,
    pub target: Option<Value>,
    pub live: Option<Value>,
    /// The next two are without the fields that the app ignores.
    pub normalized_live: Option<Value>,
    pub predicted_live: Option<Value>,
}

/// Argo CD sends each object as JSON inside a string.
fn embedded(text: &Value) -> ApiResult<Option<Value>> {
    let text = text.as_str().filter(|text| !text.is_empty()).unwrap_or("null");
    serde_json::from_str(text).map_err(|_| ApiErrorKind::ServerError.error("Argo CD sent an object that is no JSON"))
}

impl ApplicationApi {
    pub(super) fn new(shared: Arc<Shared>, connection: Arc<Connection>, id: &ObjectId) -> Self {
        Self { shared, connection, id: id.clone() }
    }

    pub fn server(&self) -> &str {
        &self.connection.server
    }

    fn path(&self, rest: &str, query: &[(&str, &str)]) -> String {
        let query: String = query.iter().map(|(key, value)| format!("&{key}={}", escaped(value))).collect();
        format!("applications/{}{rest}?appNamespace={}{query}", escaped(&self.id.name), escaped(&self.id.namespace))
    }

    async fn get(&self, path: String, limit: Duration) -> ApiResult<Value> {
        self.connection.json(&path, limit).await.inspect_err(|error| self.shared.observe(error))
    }

    pub async fn application(&self) -> ApiResult<Value> {
        self.get(self.path("", &[]), QUICK).await
    }

    /// Those that the operator may see.
    pub async fn clusters(&self) -> ApiResult<ClusterList> {
        let list = self.get("clusters".into(), QUICK).await?;
        Ok(list.list("/items").iter().map(|item| (item.text("/name").into(), item.text("/server").into())).collect())
    }

    pub async fn tree(&self) -> ApiResult<Vec<TreeNode>> {
        let node = |node: &Value| TreeNode {
            id: tracking::listed_id(node),
            version: node.text("/version").into(),
            uid: node.text("/uid").into(),
            resource_version: node.text("/resourceVersion").into(),
            health: serde_json::from_value(node["health"]["status"].clone()).ok().map(|status| Health {
                status,
                message: node.text("/health/message").into(),
                is_checked: true,
            }),
        };
        Ok(self.get(self.path("/resource-tree", &[]), USUAL).await?.list("/nodes").iter().map(node).collect())
    }

    pub async fn managed_resources(&self) -> ApiResult<Vec<ManagedResource>> {
        let resource = |item: &Value| {
            Ok(ManagedResource {
                id: tracking::listed_id(item),
                is_hook: item.flag("/hook"),
                is_modified: item.flag("/modified"),
                target: embedded(&item["targetState"])?,
                live: embedded(&item["liveState"])?,
                normalized_live: embedded(&item["normalizedLiveState"])?,
                predicted_live: embedded(&item["predictedLiveState"])?,
            })
        };
        self.get(self.path("/managed-resources", &[]), RENDERING).await?.list("/items").iter().map(resource).collect()
    }

    /// With the hooks. Every value of a Secret reads the same. `revisions` has one for each source.
    pub async fn manifests(&self, revisions: &[String], is_multi_source: bool) -> ApiResult<Vec<Value>> {
        let positions: Vec<String> = (1..=revisions.len()).map(|position| position.to_string()).collect();
        let mut query = Vec::new();
        for (revision, position) in revisions.iter().zip(&positions) {
            query.push((if is_multi_source { "revisions" } else { "revision" }, &**revision));
            query.extend(is_multi_source.then_some(("sourcePositions", &**position)));
        }
        let answer = self.get(self.path("/manifests", &query), RENDERING).await?;
        answer.list("/manifests").iter().filter_map(|text| embedded(text).transpose()).collect()
    }

    /// `source` is the position of the source that has this commit, from 0.
    pub async fn commit(&self, sha: &str, source: usize) -> ApiResult<Commit> {
        let path = self.path(&format!("/revisions/{}/metadata", escaped(sha)), &[("sourceIndex", &source.to_string())]);
        let answer = self.get(path, QUICK).await?;
        Ok(Commit {
            sha: sha.to_owned(),
            subject: answer.text("/message").lines().next().unwrap_or_default().to_owned(),
            author: answer.text("/author").split(" <").next().unwrap_or_default().to_owned(),
            dirty: false,
        })
    }

    /// Argo CD reads it from the cluster now. None if it has gone.
    pub async fn object(&self, TreeNode { id, version, .. }: &TreeNode) -> ApiResult<Option<Object>> {
        let query = [
            ("namespace", &*id.namespace),
            ("resourceName", &id.name),
            ("group", &id.kind.group),
            ("version", version),
            ("kind", &id.kind.kind),
        ];
        match self.get(self.path("/resource", &query), USUAL).await {
            Ok(answer) => Ok(embedded(&answer["manifest"])?.map(Object::new)),
            Err(error) if error.cause == ApiErrorKind::NotFound || error.message.contains("not found as part of") => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    pub async fn events(&self, TreeNode { id, uid, .. }: &TreeNode) -> ApiResult<Vec<Object>> {
        let query = [("resourceNamespace", &*id.namespace), ("resourceName", &id.name), ("resourceUID", uid)];
        let typed = |event: &Value| {
            let mut event = event.clone();
            event.put(&["apiVersion"], "v1");
            event.put(&["kind"], "Event");
            Object::new(event)
        };
        match self.get(self.path("/events", &query), USUAL).await {
            Err(error) if error.message.contains("not found as part of") => Ok(Vec::new()),
            answer => Ok(answer?.list("/items").iter().map(typed).collect()),
        }
    }

    /// As the kubelet gives them, with the time in front of each line.
    pub async fn logs(&self, request: &LogRequest) -> ApiResult<BoxStream<'static, ApiResult<Vec<u8>>>> {
        let [lines, follows, is_previous] =
            [request.lines.to_string(), request.follows.to_string(), request.is_previous.to_string()];
        let query = [
            ("namespace", &*request.pod.namespace),
            ("podName", &request.pod.name),
            ("container", &request.container),
            ("tailLines", &lines),
            ("follow", &follows),
            ("previous", &is_previous),
        ];
        let path = self.path("/logs", &query);
        let body = self.connection.stream(&path, RENDERING).await.inspect_err(|error| self.shared.observe(error))?;
        let entries = body.into_data_stream().map_err(std::io::Error::other).into_async_read().lines();
        let connection = self.connection.clone();
        let line = move |entry: std::io::Result<String>| {
            let entry: Value =
                serde_json::from_str(&entry.map_err(|error| connection.unreachable(&error))?).unwrap_or_default();
            if let Some(message) = entry["error"]["message"].as_str() {
                return Err(ApiErrorKind::Invalid.error(format!("Argo CD says: {message}")));
            }
            let text = format!("{} {}\n", entry.text("/result/timeStampStr"), entry.text("/result/content"));
            Ok(if entry["result"].is_object() && !entry.flag("/result/last") { text.into_bytes() } else { Vec::new() })
        };
        Ok(entries.map(line).boxed())
    }
}
