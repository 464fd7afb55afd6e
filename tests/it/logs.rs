//! Logs, through the real API server, from a stand-in for the kubelet's log endpoint.

use std::sync::Arc;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::support::bench::Bench;
use crate::support::cluster::{self, RUNTIME};
use crate::support::objects::*;

/// Registers a node on loopback. What is sent to the channel becomes the log of the first container that is asked for.
#[expect(deprecated, reason = "its provider is the one that kube brings")]
fn node(bench: &Bench) -> mpsc::UnboundedSender<&'static str> {
    let certificates =
        CertificateDer::pem_file_iter(cluster::folder().join("apiserver.crt")).unwrap().map(Result::unwrap).collect();
    let key = PrivateKeyDer::from_pem_file(cluster::folder().join("apiserver.key")).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(
        ServerConfig::builder().with_no_client_auth().with_single_cert(certificates, key).unwrap(),
    ));
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    let status = json!({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}});
    bench.create(&[object("v1", "Node", &bench.name).with("/spec/unschedulable", true).with("/status", status)]);

    let (sender, mut lines) = mpsc::unbounded_channel::<&str>();
    RUNTIME.spawn(async move {
        let mut stream = BufReader::new(acceptor.accept(listener.accept().await?.0).await?);
        let mut head = String::new();
        while stream.read_line(&mut head).await? > 2 {}
        assert!(head.contains("/containerLogs/") && head.contains("follow=true"), "{head}");
        stream.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n").await?;
        while let Some(text) = lines.recv().await {
            stream.write_all(format!("{:x}\r\n{text}\r\n", text.len()).as_bytes()).await?;
            stream.flush().await?;
        }
        stream.write_all(b"0\r\n\r\n").await?;
        stream.flush().await
    });
    sender
}

#[test]
fn a_hook_s_log_is_followed_as_text_and_outlasts_its_pod() {
    let bench = Bench::new();
    let log = node(&bench);
    let hook = job("migrate", "app:endless").hook("PreSync").policy("HookSucceeded");
    bench.source(&[hook
        .with("/spec/template/spec/nodeName", bench.name.as_str())
        .with("/spec/template/spec/terminationGracePeriodSeconds", 0)]);
    let mut ui = bench.terminal("@");
    log.send("first table\n").unwrap();
    ui.shows("A sync would run 1 hook").press("s").shows("Run PreSync").press("y").shows("waits for job/migrate");
    ui.press("l").shows("first table").shows("(following)");
    log.send("\x1b[2J\x1b]0;title\x07second table\n").unwrap();
    ui.shows("␛[2J␛]0;title␇").shows("second table").shows("first table");
    drop(log);
    ui.shows("the log has ended").press("q");
    bench.complete("migrate");
    bench.until_gone("jobs/migrate");
    ui.shows("Sync succeeded").press("l").shows("second table");
    cluster::delete(&format!("/api/v1/nodes/{}", bench.name));
}
