//! A loopback proxy in front of the API server, for requests that go wrong.

use std::sync::{Arc, Mutex};

use http_body_util::BodyExt;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};
use tokio::task::{JoinHandle, JoinSet};

use super::bench::Bench;
use super::cluster::{self, RUNTIME};

pub enum Treatment {
    Forward,
    /// Answers by itself with this status and `Retry-After: 1`.
    Refuse(u16),
    /// Forwards the request and hangs up.
    LoseReply,
    /// Hangs up without forwarding it.
    Reset,
    /// Says that all is well, and then nothing.
    Mute,
    /// Opens a watch, and ends it with the event that says its version is too old.
    Expire,
}

pub struct Proxy {
    cut: Arc<Notify>,
    frozen: watch::Sender<bool>,
    task: JoinHandle<()>,
    replies: Replies,
}

/// The bodies of the server's replies, as far as they were passed on.
type Replies = Arc<Mutex<Vec<u8>>>;

type Rule = dyn Fn(&str) -> Treatment + Send + Sync;

impl Proxy {
    /// Sends the bench's commands through a new proxy. `rule` is given `METHOD /path?query` of each request.
    pub fn before(bench: &mut Bench, rule: impl Fn(&str) -> Treatment + Send + Sync + 'static) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let kubeconfig = bench.root.path().join("proxy.kubeconfig");
        let server = format!("http://{}", listener.local_addr().unwrap());
        let config = json!({"current-context": "proxy", "clusters": [{"name": "proxy", "cluster": {"server": server}}],
            "users": [{"name": "proxy", "user": {}}], "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}]});
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        bench.kubeconfig = Some(kubeconfig);

        let (client, rule, cut) = (cluster::client("wavedeck"), Arc::new(rule), Arc::new(Notify::new()));
        let replies = Replies::default();
        let (cuts, log) = (cut.clone(), replies.clone());
        let (frozen, frost) = watch::channel(false);
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    Ok((stream, _)) = listener.accept() => drop(connections.spawn(until_frozen(serve(stream, client.clone(), rule.clone(), log.clone()), frost.clone()))),
                    () = cuts.notified() => connections.shutdown().await,
                }
            }
        });
        Self { cut, frozen, task, replies }
    }

    pub fn has_passed_on(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.replies.lock().unwrap()).contains(text)
    }

    /// As when a VPN drops: each connection of that time stays open, and silent for good.
    pub fn freeze(&self, is_frozen: bool) {
        self.frozen.send_replace(is_frozen);
    }

    /// Drops every open connection, watches included.
    pub fn cut(&self) {
        self.cut.notify_one();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn until_frozen(served: impl Future, mut frost: watch::Receiver<bool>) {
    let mut served = std::pin::pin!(served);
    tokio::select! {
        biased;
        _ = frost.wait_for(|is_frozen| *is_frozen) => {}
        _ = &mut served => return,
    }
    std::future::pending().await
}

async fn serve(stream: TcpStream, client: kube::Client, rule: Arc<Rule>, replies: Replies) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let mut line = String::new();
    stream.read_line(&mut line).await.ok()?;
    let (target, _) = line.rsplit_once(' ')?;
    let (method, uri) = target.split_once(' ')?;
    let (mut request, mut length) = (http::Request::builder().method(method).uri(uri), 0);
    loop {
        let mut header = String::new();
        stream.read_line(&mut header).await.ok()?;
        match header.trim_end().split_once(": ") {
            Some(("content-length", value)) => length = value.parse().ok()?,
            Some((name @ ("accept" | "content-type"), value)) => request = request.header(name, value),
            Some(_) => {}
            None => break,
        }
    }
    let mut body = vec![0; length];
    stream.read_exact(&mut body).await.ok()?;

    let treatment = rule(target);
    match treatment {
        Treatment::Forward | Treatment::LoseReply => {}
        Treatment::Reset => return None,
        Treatment::Refuse(code) => {
            let refusal =
                format!("HTTP/1.1 {code} Refused\r\nretry-after: 1\r\nconnection: close\r\n\r\nrefused with {code}");
            return stream.write_all(refusal.as_bytes()).await.ok();
        }
        Treatment::Expire => {
            let status =
                json!({"kind": "Status", "code": 410, "reason": "Expired", "message": "too old resource version"});
            let event = json!({"type": "ERROR", "object": status});
            let reply = format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{event}\n");
            return stream.write_all(reply.as_bytes()).await.ok();
        }
        Treatment::Mute => {
            stream.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n").await.ok()?;
            return std::future::pending().await;
        }
    }
    let response = client.send(request.body(body.into()).ok()?).await.ok()?;
    if let Treatment::LoseReply = treatment {
        return None;
    }
    // Chunked, so that a cut shows as an error and not as a clean end.
    let head = format!("HTTP/1.1 {}\r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n", response.status());
    stream.write_all(head.as_bytes()).await.ok()?;
    let mut body = response.into_body();
    while let Some(frame) = body.frame().await {
        let data = frame.ok()?.into_data().unwrap_or_default();
        if !data.is_empty() {
            replies.lock().unwrap().extend_from_slice(&data);
            stream.write_all(&[format!("{:x}\r\n", data.len()).as_bytes(), &data, b"\r\n"].concat()).await.ok()?;
        }
    }
    stream.write_all(b"0\r\n\r\n").await.ok()
}
