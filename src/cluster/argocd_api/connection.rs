//! One GET to Argo CD's API server, and what its errors mean.

use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use serde_json::Value;
use tokio::time::timeout;

use super::session::Session;
use crate::cluster::kube::{for_other_server, root_cause};
use crate::cluster::{ApiError, ApiErrorKind, ApiResult};
use crate::model::{JsonExt, argocd_messages, text};

/// Argo CD's own limit for one message.
const MOST_BYTES: usize = 200 << 20;

pub struct Connection {
    pub server: String,
    client: kube::Client,
}

impl Connection {
    pub fn open(Session { server, config }: Session) -> Result<Arc<Self>, String> {
        let client =
            for_other_server(config).map_err(|why| format!("the session for {server} cannot be used: {why}"))?;
        Ok(Arc::new(Self { server, client }))
    }

    /// None of Argo CD's answers comes in pages.
    pub async fn json(&self, path: &str, limit: Duration) -> ApiResult<Value> {
        let exchange = async { self.body(self.send(path).await?).await };
        timeout(limit, exchange)
            .await
            .map_err(|_| self.silent(limit))??
            .ok_or_else(|| ApiErrorKind::ServerError.error(format!("{} does not answer as Argo CD does", self.server)))
    }

    pub async fn stream(&self, path: &str, limit: Duration) -> ApiResult<Body> {
        Ok(timeout(limit, self.send(path)).await.map_err(|_| self.silent(limit))??.into_body())
    }

    async fn send(&self, path: &str) -> ApiResult<Response<Body>> {
        tracing::debug!(path, "request to Argo CD's API");
        let request = Request::get(format!("/api/v1/{path}")).body(Body::empty());
        let request =
            request.map_err(|error| ApiErrorKind::Invalid.error(format!("cannot form the request: {error}")))?;
        let response = self.client.send(request).await.map_err(|error| self.unreachable(&error))?;
        let (status, server) = (response.status(), &self.server);
        if status.is_success() {
            return Ok(response);
        }
        let answer = self.body(response).await?.unwrap_or_default();
        let said = [answer.text("/message"), answer.text("/error/message")].into_iter().find(|said| !said.is_empty());
        let said = said.map(|said| text::clipped(&argocd_messages::redacted(said), 600));
        let words = said.clone().unwrap_or_else(|| format!("{server} answered {status}"));
        Err(match status {
            StatusCode::UNAUTHORIZED => ApiErrorKind::Unauthorized.error(format!(
                "your session at {server} has expired or was refused; run argocd login {}",
                text::shell_word(server)
            )),
            _ if status.is_redirection() => ApiErrorKind::Invalid
                .error(format!("{server} answers with a redirect, and your token is sent to no other address")),
            // Without a message, the answer is a proxy's.
            _ if said.is_none() => ApiErrorKind::ServerError.error(words),
            StatusCode::FORBIDDEN => ApiErrorKind::Forbidden.error(format!("Argo CD refuses that: {words}")),
            StatusCode::NOT_FOUND => ApiErrorKind::NotFound.error(words),
            StatusCode::BAD_REQUEST => ApiErrorKind::Invalid.error(words),
            _ => ApiErrorKind::ServerError.error(format!("Argo CD says: {words}")),
        })
    }

    /// None if it is no JSON object.
    async fn body(&self, response: Response<Body>) -> ApiResult<Option<Value>> {
        let body = Limited::new(response.into_body(), MOST_BYTES).collect().await;
        let bytes = body.map_err(|error| self.unreachable(&*error))?.to_bytes();
        Ok(serde_json::from_slice(&bytes).ok().filter(Value::is_object))
    }

    fn silent(&self, limit: Duration) -> ApiError {
        ApiErrorKind::Unreachable.error(format!("{} did not answer in {}", self.server, text::span(limit)))
    }

    pub fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> ApiError {
        let cause = root_cause(error);
        // The advice on a certificate is for a kubeconfig.
        let cause = match cause.split_once("; set ") {
            Some((fault, _)) => format!("{fault}; name the CA with --server-crt in ARGOCD_OPTS"),
            None => cause,
        };
        ApiErrorKind::Unreachable.error(format!("cannot reach {}: {cause}", self.server))
    }
}
