//! The layers that a request passes on its way to the pool: URL, compression, credentials and headers.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use http::header::AUTHORIZATION;
use http::{HeaderValue, Request};
use http_body_util::Full;
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use kube::{Client, Config};
use secrecy::ExposeSecret;
use tower::ServiceBuilder;
use tower_http::decompression::DecompressionLayer;

use super::dial::Dialer;
use super::pool::Pool;
use super::proxy::Proxy;

/// For a server that is no API server. It follows no redirect, so its token goes nowhere else.
pub fn for_other_server(config: Config) -> Result<Client, String> {
    let dialer = Dialer::new(&config, Proxy::from_environment(&config.cluster_url))?;
    build(config, Pool::new(dialer))
}

pub fn build(mut config: Config, pool: Arc<Pool>) -> Result<Client, String> {
    let token = BearerToken::take_from(&mut config.auth_info)?.map(Arc::new);
    // An auth provider's error can hold a token, so it is not quoted.
    let other_auth = config.auth_layer().map_err(|_| "its credentials could not be obtained")?;
    let headers = config.extra_headers_layer().map_err(|_| "the user or group to act as is not a valid name")?;
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(other_auth)
        .layer(headers)
        .service_fn(move |request: Request<Body>| {
            let (pool, token) = (pool.clone(), token.clone());
            async move {
                let (mut head, body) = request.into_parts();
                if let Some(token) = token {
                    head.headers.insert(AUTHORIZATION, token.header());
                }
                let body = Full::new(body.collect_bytes().await?);
                pool.send(Request::from_parts(head, body)).await
            }
        });
    Ok(Client::new(service, config.default_namespace))
}

/// kube's own layer panics on a token that does not fit a header, and does not trim a token file.
struct BearerToken {
    file: Option<String>,
    last: Mutex<HeaderValue>,
}

impl BearerToken {
    fn take_from(user: &mut AuthInfo) -> Result<Option<Self>, String> {
        let (token, file) = (user.token.take(), user.token_file.take());
        let first = match (&file, token) {
            (None, None) => return Ok(None),
            (Some(file), None) => read(file)?,
            (_, Some(token)) => header(token.expose_secret())?,
        };
        Ok(Some(Self { file, last: Mutex::new(first) }))
    }

    /// The file is read for each request. While it is missing or empty, the last token is used.
    fn header(&self) -> HeaderValue {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        // A second read of a pipe could block.
        if let Some(file) = self.file.as_ref().filter(|file| Path::new(file).is_file())
            && let Ok(current) = read(file)
        {
            *last = current;
        }
        last.clone()
    }
}

fn read(file: &str) -> Result<HeaderValue, String> {
    let token = std::fs::read_to_string(file).map_err(|error| format!("cannot read the tokenFile {file}: {error}"))?;
    if token.trim().is_empty() {
        return Err(format!("the tokenFile {file} is empty"));
    }
    header(&token)
}

fn header(token: &str) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| "its token contains a line break or another control character")?;
    value.set_sensitive(true);
    Ok(value)
}
