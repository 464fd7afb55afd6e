//! A loopback relay in front of the API server. It counts connections and bytes, and can add a delay.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::rig::Rig;

#[derive(Clone, Copy, PartialEq)]
pub enum Offer {
    /// TLS passes through, so the client and the server agree on the protocol.
    Http2,
    /// As a load balancer that ends TLS, and offers no HTTP/2 to either side.
    Http1Only,
}

impl Offer {
    pub fn words(self) -> &'static str {
        match self {
            Self::Http2 => "HTTP/2 offered",
            Self::Http1Only => "HTTP/1.1 only",
        }
    }
}

#[derive(Default)]
struct Counts {
    open: AtomicUsize,
    peak: AtomicUsize,
    downloaded: AtomicUsize,
}

pub struct Relay {
    /// Sends wavedeck through this relay.
    pub flag: String,
    counts: Arc<Counts>,
    task: JoinHandle<()>,
}

#[derive(Clone)]
struct Route {
    server: String,
    tls: Option<(TlsAcceptor, TlsConnector)>,
    round_trip: Duration,
    counts: Arc<Counts>,
}

impl Relay {
    pub fn start(rig: &Rig, offer: Offer, round_trip: Duration) -> Result<Self> {
        let listener = rig.runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let address = listener.local_addr()?;
        let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(rig.kubeconfig())?)?;
        let url =
            std::mem::replace(&mut kubeconfig["clusters"][0]["cluster"]["server"], format!("https://{address}").into());
        let file = format!("relay-{}.kubeconfig", address.port());
        rig.write(&file, &kubeconfig.to_string())?;

        let counts = Arc::new(Counts::default());
        let route = Route {
            server: url.as_str().and_then(|url| url.strip_prefix("https://")).ok_or_eyre("no server")?.to_owned(),
            tls: if offer == Offer::Http1Only { Some(tls_ends(rig)?) } else { None },
            round_trip,
            counts: counts.clone(),
        };
        let task = rig.runtime.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                let route = route.clone();
                route.counts.peak.fetch_max(route.counts.open.fetch_add(1, SeqCst) + 1, SeqCst);
                connections.spawn(async move {
                    route.serve(client).await.ok();
                    route.counts.open.fetch_sub(1, SeqCst);
                });
            }
        });
        Ok(Self { flag: format!("--kubeconfig={file}"), counts, task })
    }

    pub fn peak_connections(&self) -> usize {
        self.counts.peak.load(SeqCst)
    }

    pub fn downloaded_mib(&self) -> f64 {
        self.counts.downloaded.load(SeqCst) as f64 / 1024.0 / 1024.0
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The relay shows the test server's own certificate, which is for loopback.
#[expect(deprecated, reason = "its provider is the one that kube brings")]
fn tls_ends(rig: &Rig) -> Result<(TlsAcceptor, TlsConnector)> {
    let certificate = |name: &str| CertificateDer::from_pem_file(rig.cluster.join(name));
    let key = PrivateKeyDer::from_pem_file(rig.cluster.join("apiserver.key"))?;
    let server =
        ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate("apiserver.crt")?], key)?;
    let mut roots = RootCertStore::empty();
    roots.add(certificate("authority.crt")?)?;
    let client = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    Ok((Arc::new(server).into(), Arc::new(client).into()))
}

impl Route {
    async fn serve(&self, client: TcpStream) -> Result<()> {
        // TCP's own handshake.
        sleep(self.round_trip).await;
        let server = TcpStream::connect(&self.server).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        match &self.tls {
            None => self.join(client, server).await,
            Some((acceptor, connector)) => {
                self.join(acceptor.accept(client).await?, connector.connect("localhost".try_into()?, server).await?)
                    .await
            }
        }
    }

    async fn join(&self, client: impl AsyncRead + AsyncWrite, server: impl AsyncRead + AsyncWrite) -> Result<()> {
        let ((from_client, to_client), (from_server, to_server)) = (tokio::io::split(client), tokio::io::split(server));
        let (delay, uploaded) = (self.round_trip / 2, AtomicUsize::new(0));
        tokio::select! {
            result = copy(from_client, to_server, delay, &uploaded) => result,
            result = copy(from_server, to_client, delay, &self.counts.downloaded) => result,
        }
    }
}

/// Reading goes on while earlier bytes wait, so the delay does not limit the bandwidth.
async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    delay: Duration,
    total: &AtomicUsize,
) -> Result<()> {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1024);
    let read = async move {
        let mut buffer = vec![0; 32 * 1024];
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            total.fetch_add(count, SeqCst);
            sender.send((Instant::now() + delay, buffer[..count].to_vec())).await?;
        }
        Result::<()>::Ok(())
    };
    let write = async {
        while let Some((due, bytes)) = receiver.recv().await {
            if !delay.is_zero() {
                sleep_until(due).await;
            }
            to.write_all(&bytes).await?;
            to.flush().await?;
        }
        Ok(())
    };
    tokio::try_join!(read, write).map(drop)
}
