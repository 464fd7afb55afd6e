//! Opens one socket to the server: TCP, the proxy if there is one, and TLS.

use std::error::Error;
use std::sync::Arc;

use futures::FutureExt;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use kube::Config;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::pki_types::ServerName;
use tower::{BoxError, ServiceExt, service_fn};

use super::proxy::Proxy;
use super::tls;
use crate::model::server_url;

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub struct Dialer {
    server: Uri,
    server_name: Option<String>,
    proxy: Option<Proxy>,
    /// None if neither the server nor the proxy uses TLS.
    tls: Option<ClientConfig>,
}

impl Dialer {
    pub fn new(config: &Config, proxy: Option<Proxy>) -> Result<Self, String> {
        let server = config.cluster_url.clone();
        let uses_tls =
            server_url::is_https(&server) || proxy.as_ref().is_some_and(|proxy| server_url::is_https(&proxy.url));
        let tls = if uses_tls { Some(tls::client_config(config)?) } else { None };
        Ok(Self { server, server_name: config.tls_server_name.clone(), proxy, tls })
    }

    /// Also says whether the server chose HTTP/2.
    pub async fn dial(&self) -> Result<(Box<dyn Socket>, bool), BoxError> {
        let socket = match &self.proxy {
            None => tcp(&self.server).await?,
            Some(proxy) => self
                .through(proxy)
                .await
                .map_err(|error| format!("the proxy {} failed: {}", proxy.url, root_cause(&*error)))?,
        };
        if !server_url::is_https(&self.server) {
            return Ok((socket, false));
        }
        let name = self.server_name.clone().unwrap_or_else(|| server_url::host(&self.server));
        self.secure(socket, name, &["h2", "http/1.1"]).await
    }

    async fn through(&self, proxy: &Proxy) -> Result<Box<dyn Socket>, BoxError> {
        let mut socket = tcp(&proxy.url).await?;
        if server_url::is_https(&proxy.url) {
            socket = self.secure(socket, server_url::host(&proxy.url), &[]).await?.0;
        }
        if self.forwarding_proxy().is_some() {
            return Ok(socket);
        }
        let mut socket = Some(TokioIo::new(socket));
        let connected = service_fn(move |_| std::future::ready(socket.take().ok_or_else(already_used)));
        let tunnelled = if proxy.is_socks() {
            let mut socks = SocksV5::new(proxy.url.clone(), connected);
            if let Some((user, password)) = proxy.login.clone() {
                socks = socks.with_auth(user, password);
            }
            socks.oneshot(self.server.clone()).boxed().await?
        } else {
            let mut tunnel = Tunnel::new(proxy.url.clone(), connected);
            if let Some(authorization) = proxy.authorization() {
                tunnel = tunnel.with_auth(authorization);
            }
            tunnel.oneshot(self.server.clone()).boxed().await?
        };
        Ok(tunnelled.into_inner())
    }

    async fn secure(
        &self,
        socket: Box<dyn Socket>,
        name: String,
        protocols: &[&str],
    ) -> Result<(Box<dyn Socket>, bool), BoxError> {
        let mut config = self.tls.clone().ok_or("TLS is not set up")?;
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
        let name =
            ServerName::try_from(name.clone()).map_err(|_| format!("{name:?} is not a valid TLS server name"))?;
        let socket = TlsConnector::from(Arc::new(config)).connect(name, socket).await;
        let socket = socket.map_err(|error| tls::explain(&error))?;
        let is_http2 = socket.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok((Box::new(socket), is_http2))
    }

    /// Requests for an http:// server go to an HTTP proxy as they are. Many proxies tunnel only to TLS ports.
    fn forwarding_proxy(&self) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|proxy| !proxy.is_socks() && !server_url::is_https(&self.server))
    }

    /// HTTP/1.1 names the host in a header, and only a proxy is given the whole URL.
    pub fn adapt_to_http1<B>(&self, request: &mut Request<B>) {
        if let Some(host) = self.server.authority().and_then(|host| HeaderValue::from_str(host.as_str()).ok()) {
            request.headers_mut().insert(HOST, host);
        }
        if let Some(proxy) = self.forwarding_proxy() {
            request.headers_mut().extend(proxy.authorization().map(|value| (PROXY_AUTHORIZATION, value)));
        } else if let Some(path) = request.uri().path_and_query() {
            *request.uri_mut() = path.clone().into();
        }
    }
}

async fn tcp(url: &Uri) -> Result<Box<dyn Socket>, BoxError> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    Ok(Box::new(connector.oneshot(url.clone()).await?.into_inner()))
}

fn already_used() -> std::io::Error {
    std::io::Error::other("the connection to the proxy is already in use")
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let words =
        std::iter::successors(Some(error), |error| (*error).source()).take(16).last().unwrap_or(error).to_string();
    // rustls ends a message with a link that is meant for programmers.
    words.split(": https://docs.rs/").next().unwrap_or_default().to_owned()
}
