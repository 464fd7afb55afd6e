//! The transport, against the real API server and against a plain HTTP/1.1 server.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use futures::{FutureExt, StreamExt};
use kube::config::Kubeconfig;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use super::{Kube, Login};
use crate::cluster::{ApiErrorKind, Cluster, Collection, ConnectionLimits, Detail};
use crate::model::GroupKind;

fn collection(group: &str, kind: &str) -> Collection {
    let plural = format!("{}s", kind.to_lowercase());
    Collection { kind: GroupKind::new(group, kind), version: "v1".into(), plural, namespace: "nowhere".into() }
}

/// Passes bytes to the real API server.
#[derive(Default)]
struct Relay {
    accepted: AtomicUsize,
    /// Makes each connection of that time silent for good.
    freeze: Notify,
}

async fn through_a_relay(login: Login) -> (Kube, Arc<Relay>) {
    let folder = std::env::var_os("WAVEDECK_TEST_CLUSTER").expect("this test needs a cluster: run it with tests/run");
    let path = Path::new(&folder).join("admin.kubeconfig");
    let server = Kubeconfig::read_from(&path).unwrap().clusters.remove(0).cluster.unwrap().server.unwrap();
    let (listener, relay) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(Relay::default()));
    let login =
        Login { kubeconfig: Some(path), server: Some(format!("https://{}", listener.local_addr().unwrap())), ..login };
    let shared = relay.clone();
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            shared.accepted.fetch_add(1, SeqCst);
            let mut far = TcpStream::connect(server.trim_start_matches("https://")).await.unwrap();
            let relay = shared.clone();
            tokio::spawn(async move {
                tokio::select! {
                    _ = copy_bidirectional(&mut near, &mut far) => {}
                    () = relay.freeze.notified() => std::future::pending().await,
                }
            });
        }
    });
    (login.connect().await.unwrap().cluster, relay)
}

#[tokio::test]
async fn a_burst_shares_one_connection_and_many_watches_share_a_few() {
    let (kube, relay) = through_a_relay(Login { request_timeout: Some(Duration::ZERO), ..Login::default() }).await;
    try_join_all((0..40).map(|_| kube.version())).await.unwrap();
    assert_eq!(relay.accepted.load(SeqCst), 1);

    let pods = collection("", "Pod");
    let _watches =
        try_join_all((0..kube.limits().watches).map(|_| kube.watch(&pods, Detail::Metadata, "0"))).await.unwrap();
    let connections = relay.accepted.load(SeqCst);
    assert!((2..=16).contains(&connections), "{connections}");
    kube.version().await.unwrap();
    assert_eq!(relay.accepted.load(SeqCst), connections);
}

#[tokio::test]
async fn a_silent_connection_is_noticed_and_replaced() {
    let (kube, relay) = through_a_relay(Login::default()).await;
    let mut watch = kube.watch(&collection("", "Pod"), Detail::Metadata, "0").await.unwrap();
    relay.freeze.notify_waiters();
    let failure = async { while watch.next().await.unwrap().is_ok() {} };
    tokio::time::timeout(Duration::from_secs(20), failure).await.unwrap();
    // The first request may still meet the old connection as it closes.
    kube.version().await.ok();
    kube.version().await.unwrap();
    assert_eq!(relay.accepted.load(SeqCst), 2);
}

/// The API server sends GOAWAY with each answer to a client that it does not know.
#[tokio::test]
async fn a_request_that_meets_a_goaway_is_sent_again() {
    let (kube, relay) = through_a_relay(Login { token: Some("unknown".into()), ..Login::default() }).await;
    let ask_often = || async {
        for _ in 0..10 {
            let error = kube.version().await.unwrap_err();
            assert_eq!(error.cause, ApiErrorKind::Unauthorized, "{}", error.message);
        }
    };
    join_all((0..4).map(|_| ask_often())).await;
    assert!(relay.accepted.load(SeqCst) > 1);
}

/// Answers leases and `/version`, and leaves every other answer unfinished.
async fn serve_http1(stream: TcpStream, unfinished: Arc<AtomicUsize>) -> Option<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    loop {
        let request = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        if request.contains("/version") || request.contains("/leases/") {
            writer.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}").await.ok()?;
        } else {
            unfinished.fetch_add(1, SeqCst);
            writer.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n").await.ok()?;
        }
    }
}

#[tokio::test]
async fn over_http1_there_are_32_connections_at_most_and_leases_never_wait() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let empty = tempfile::NamedTempFile::new().unwrap();
    let server = Some(listener.local_addr().unwrap().to_string());
    let login = Login { kubeconfig: Some(empty.path().into()), server, ..Login::default() };
    let kube = Arc::new(login.connect().await.unwrap().cluster);
    let (accepted, unfinished) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counters = (accepted.clone(), unfinished.clone());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            counters.0.fetch_add(1, SeqCst);
            tokio::spawn(serve_http1(stream, counters.1.clone()));
        }
    });

    let (pods, leases) = (collection("", "Pod"), collection("coordination.k8s.io", "Lease"));
    let mut watches = try_join_all((0..28).map(|_| kube.watch(&pods, Detail::Metadata, "0"))).await.unwrap();
    assert_eq!(kube.limits(), ConnectionLimits { requests: 8, watches: 16 });
    let mut one_more = kube.watch(&pods, Detail::Metadata, "0");
    assert!((&mut one_more).now_or_never().is_none());
    for _ in 0..10 {
        let (kube, pods) = (kube.clone(), pods.clone());
        tokio::spawn(async move { kube.get(&pods, "slow").await.ok() });
    }
    while unfinished.load(SeqCst) < 30 {
        tokio::task::yield_now().await;
    }
    try_join_all((0..50).map(|_| kube.get(&leases, "shop"))).await.unwrap();
    kube.version().await.unwrap();
    assert_eq!((accepted.load(SeqCst), unfinished.load(SeqCst)), (32, 30));

    watches.clear();
    assert!(one_more.await.is_ok());
}
