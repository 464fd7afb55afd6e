//! The back end for a real API server.

mod client;
mod connect;
mod connection;
mod credentials;
mod dial;
mod discovery;
mod kubeconfig;
mod kubectl;
mod plugin;
mod pool;
mod proxy;
mod request;
#[cfg(test)]
mod tests;
mod tls;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::BoxStream;
use http::{Request, Response};
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::client::Body;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout, timeout_at};

pub use self::client::for_other_server;
pub use self::connect::{ConnectError, Contexts, Login};
pub use self::credentials::Credentials;
pub use self::dial::root_cause;
pub use self::kubectl::Kubectl;
pub use self::request::escaped;
use super::{
    ApiError, ApiErrorKind, ApiResult, Cluster, Collection, Detail, Listing, LogRequest, Mode, WatchEvent, Write,
};
use crate::model::{Catalog, JsonExt, Object};

/// Longer than the 30 s that an admission webhook may take.
const REQUEST_DEADLINE: Duration = Duration::from_secs(45);

pub struct Kube {
    credentials: Arc<Credentials>,
    /// For requests that end by themselves, so not for watches and logs.
    request_timeout: Duration,
}

impl Kube {
    /// Any answer but a success becomes an error. Unlike kube's own calls, this keeps `Retry-After`.
    async fn send(&self, request: http::Result<Request<Vec<u8>>>) -> ApiResult<Response<Body>> {
        let request =
            request.map_err(|error| ApiErrorKind::Invalid.error(format!("cannot form the request: {error}")))?;
        tracing::debug!(method = %request.method(), path = %request.uri(), "request");
        let identity = self.credentials.current(request.method() != http::Method::GET).await?;
        let response = identity.client.send(request.map(Body::from)).await.map_err(|error| unreachable(&error))?;
        match response.status() {
            http::StatusCode::UNAUTHORIZED if self.credentials.refused(&identity) => {
                return Err(ApiErrorKind::LoginNeeded.error("the credentials have expired"));
            }
            http::StatusCode::UNAUTHORIZED => {
                return Err(
                    ApiErrorKind::Unauthorized.error("the server refuses our credentials, which may have expired")
                );
            }
            _ => self.credentials.accepted(&identity),
        }
        if response.status().is_success() {
            return Ok(response);
        }
        let code = response.status().as_u16();
        let retry_after = response.headers().get(http::header::RETRY_AFTER);
        let retry_after = retry_after.and_then(|value| value.to_str().ok()?.parse().ok()).map(Duration::from_secs);
        let body = response.into_body().collect_bytes().await.map_err(|error| unreachable(&error))?;
        let error = match serde_json::from_slice::<Value>(&body) {
            Ok(status) => ApiError::from_status(code, status.text("/reason"), status.text("/message")),
            Err(_) if body.starts_with(b"Client sent an HTTP request to an HTTPS server") => {
                ApiError::from_status(code, "", "the server expects HTTPS; start its address with https://")
            }
            Err(_) => ApiError::from_status(code, "", &String::from_utf8_lossy(&body[..body.len().min(200)])),
        };
        Err(ApiError { retry_after, ..error })
    }

    async fn bytes(&self, request: http::Result<Request<Vec<u8>>>) -> ApiResult<impl Deref<Target = [u8]>> {
        let exchange =
            async { self.send(request).await?.into_body().collect_bytes().await.map_err(|error| unreachable(&error)) };
        timeout(self.request_timeout, exchange).await.map_err(|_| silent())?
    }

    async fn json(&self, request: http::Result<Request<Vec<u8>>>) -> ApiResult<Value> {
        parse(&self.bytes(request).await?)
    }
}

#[async_trait]
impl Cluster for Kube {
    async fn discover(&self) -> ApiResult<Catalog> {
        discovery::run(self).await
    }

    async fn version(&self) -> ApiResult<String> {
        Ok(self.json(request::read("/version", "application/json")).await?.text("/gitVersion").to_owned())
    }

    async fn list(&self, collection: &Collection, detail: Detail) -> ApiResult<Listing> {
        let (mut objects, mut token) = (Vec::new(), String::new());
        loop {
            let body = self.bytes(request::list(collection, detail, &token)).await?;
            let page: Page<'_> = parse(&body)?;
            // Item by item, so that a long list never lies in memory at its full size.
            for item in page.items.unwrap_or_default() {
                objects.push(detail.trim(typed(collection, parse(item.get().as_bytes())?)));
            }
            page.metadata.text("/continue").clone_into(&mut token);
            if token.is_empty() {
                return Ok(Listing { objects, version: page.metadata.text("/resourceVersion").to_owned() });
            }
        }
    }

    async fn watch(
        &self,
        collection: &Collection,
        detail: Detail,
        version: &str,
    ) -> ApiResult<BoxStream<'static, ApiResult<WatchEvent>>> {
        let response = timeout(REQUEST_DEADLINE, self.send(request::watch(collection, detail, version))).await;
        let lines = Lines {
            body: response.map_err(|_| silent())??.into_body(),
            buffer: Vec::new(),
            start: 0,
            deadline: Instant::now() + request::WATCH_LIFETIME + Duration::from_secs(5),
        };
        let events = futures::stream::try_unfold((lines, collection.clone()), |(mut lines, collection)| async {
            let Some(line) = lines.next().await? else { return Ok(None) };
            Ok(Some((watch_event(&collection, line)?, (lines, collection))))
        });
        Ok(events.boxed())
    }

    async fn get(&self, collection: &Collection, name: &str) -> ApiResult<Object> {
        Ok(typed(collection, self.json(request::get(collection, name)).await?))
    }

    async fn write(&self, collection: &Collection, name: &str, write: &Write, mode: Mode) -> ApiResult<Object> {
        let exchange = async {
            let (head, body) = self.send(request::write(collection, name, write, mode)).await?.into_parts();
            let written = Object::new(parse(&body.collect_bytes().await.map_err(|error| unreachable(&error))?)?);
            let warnings: Box<[String]> =
                head.headers.get_all(http::header::WARNING).iter().map(warning_text).collect();
            Ok(if warnings.is_empty() { written } else { written.with_warnings(warnings) })
        };
        timeout(self.request_timeout, exchange).await.map_err(|_| silent())?
    }

    async fn logs(&self, request: &LogRequest) -> ApiResult<BoxStream<'static, ApiResult<Vec<u8>>>> {
        let response = timeout(REQUEST_DEADLINE, self.send(request::logs(request))).await.map_err(|_| silent())??;
        Ok(response
            .into_body()
            .into_data_stream()
            .map(|chunk| chunk.map(Vec::from).map_err(|error| unreachable(&error)))
            .boxed())
    }

    async fn user(&self) -> ApiResult<Option<String>> {
        Ok(self.json(request::self_review()).await?["status"]["userInfo"]["username"].as_str().map(str::to_owned))
    }

    fn limits(&self) -> super::ConnectionLimits {
        self.credentials.limits()
    }

    fn credentials(&self) -> Option<Arc<Credentials>> {
        Some(self.credentials.clone())
    }

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: Value,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// The body of a watch: one JSON value on each line.
struct Lines {
    body: Body,
    buffer: Vec<u8>,
    start: usize,
    deadline: Instant,
}

impl Lines {
    async fn next(&mut self) -> ApiResult<Option<Value>> {
        let mut searched = self.start;
        loop {
            if let Some(offset) = self.buffer[searched..].iter().position(|byte| *byte == b'\n') {
                let line = &self.buffer[self.start..searched + offset];
                self.start = searched + offset + 1;
                return parse(line).map(Some);
            }
            self.buffer.drain(..self.start);
            (self.start, searched) = (0, self.buffer.len());
            let Some(frame) = timeout_at(self.deadline, self.body.frame()).await.map_err(|_| silent())? else {
                return Ok(None);
            };
            self.buffer.extend(frame.map_err(|error| unreachable(&error))?.into_data().unwrap_or_default());
        }
    }
}

fn watch_event(collection: &Collection, mut event: Value) -> ApiResult<WatchEvent> {
    let object = event.take_at(&["object"]).unwrap_or_default();
    match event.text("/type") {
        "ADDED" | "MODIFIED" => Ok(WatchEvent::Changed(typed(collection, object))),
        "DELETED" => Ok(WatchEvent::Removed(typed(collection, object))),
        "BOOKMARK" => Ok(WatchEvent::Bookmark(object.text("/metadata/resourceVersion").to_owned())),
        _ => {
            let code = object.int("/code").and_then(|code| code.try_into().ok()).unwrap_or(500);
            Err(ApiError::from_status(code, object.text("/reason"), object.text("/message")))
        }
    }
}

/// Items of a list carry no type, or that of a metadata wrapper.
fn typed(collection: &Collection, mut json: Value) -> Object {
    json.put(&["apiVersion"], collection.kind.api_version(&collection.version));
    json.put(&["kind"], &*collection.kind.kind);
    Object::new(json)
}

fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> ApiResult<T> {
    serde_json::from_slice(body).map_err(|error| ApiErrorKind::ServerError.error(format!("unreadable answer: {error}")))
}

/// The text of `299 - "spec.x: deprecated"`.
fn warning_text(header: &http::HeaderValue) -> String {
    let header = String::from_utf8_lossy(header.as_bytes());
    let quoted = header.split_once('"').and_then(|(_, rest)| rest.strip_suffix('"'));
    quoted.unwrap_or(&header).replace("\\\"", "\"").replace("\\\\", "\\")
}

fn silent() -> ApiError {
    ApiErrorKind::Unreachable.error("the API server did not answer in time")
}

fn unreachable(error: &kube::Error) -> ApiError {
    match error {
        // A plugin's output can hold a token, so it is not quoted.
        kube::Error::Auth(_) => {
            ApiErrorKind::Unauthorized.error("the kubeconfig's credentials could not be renewed; log in again")
        }
        _ => ApiErrorKind::Unreachable.error(format!("cannot reach the API server: {}", dial::root_cause(error))),
    }
}
