//! Kubeconfigs, variables and flags that work with kubectl.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::support::bench::Bench;
use crate::support::cluster::{self, RUNTIME};
use crate::support::objects::*;
use crate::support::process::{BINARY, Finished};
use crate::support::proxy::{Proxy, Treatment};
use crate::support::pty::Pty;
use crate::support::until;

const SERVER: &str = "/clusters/0/cluster/server";
const USER: &str = "/users/0/user";

fn kubeconfig(user: &str) -> Value {
    serde_json::from_str(&fs::read_to_string(cluster::kubeconfig(user)).unwrap()).unwrap()
}

fn value(pointer: &str) -> String {
    kubeconfig("wavedeck").pointer(pointer).unwrap().as_str().unwrap().to_owned()
}

fn token() -> String {
    value("/users/0/user/token")
}

fn write(bench: &Bench, name: &str, content: impl ToString) {
    fs::write(bench.root.path().join(name), content.to_string()).unwrap();
}

fn command(bench: &Bench, program: &str, line: &str, variables: &[(&str, &str)]) -> Finished {
    let mut command = Command::new(program);
    command.args(line.split_whitespace()).current_dir(bench.root.path()).stdin(Stdio::null()).env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", bench.root.path());
    let output =
        command.env("KUBECONFIG", "config").env("WAVEDECK_LOG", "log").envs(variables.to_vec()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
}

fn status(bench: &Bench, config: &Value, flags: &str, variables: &[(&str, &str)]) -> Finished {
    write(bench, "config", config);
    command(bench, BINARY, &format!("status --state-namespace {} {flags}", bench.name), variables)
}

/// Both wavedeck and kubectl get in.
#[track_caller]
fn connects(bench: &Bench, config: &Value, flags: &str, variables: &[(&str, &str)]) {
    status(bench, config, flags, variables).exits(0);
    command(bench, "kubectl", &format!("get --raw /api/v1/namespaces/default {flags}"), variables).exits(0);
}

fn plugin(script: &str) -> Value {
    json!({"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", "command": "sh", "args": ["-c", script]})
}

#[test]
fn an_empty_value_is_no_value() {
    let bench = Bench::without_namespace();
    let mut config = kubeconfig("wavedeck").with("/contexts/0/context/namespace", "");
    for field in ["tokenFile", "client-certificate", "client-key-data", "as"] {
        config = config.with(&format!("{USER}/{field}"), "");
    }
    for field in ["proxy-url", "tls-server-name", "certificate-authority-data"] {
        config = config.with(&format!("/clusters/0/cluster/{field}"), "");
    }
    write(&bench, "first", json!({"current-context": ""}));
    connects(&bench, &config, "", &[("KUBECONFIG", "first:config")]);
    bench.source(&[config_map(&bench.name)]);
    let plan = command(&bench, BINARY, &format!("plan {} -o json", bench.name), &[]);
    plan.exits(0).says(&["\"default\""]);
}

#[test]
fn a_small_command_uses_one_connection() {
    let bench = Bench::without_namespace();
    status(&bench, &kubeconfig("wavedeck"), "", &[]).exits(0);
    let log = fs::read_to_string(bench.root.path().join("log")).unwrap();
    assert_eq!(log.matches("connection opened").count(), 1, "{log}");
}

#[test]
fn a_server_without_a_scheme_is_plain_http_and_a_bad_one_is_named() {
    let mut bench = Bench::without_namespace();
    let _proxy = Proxy::before(&mut bench, |_| Treatment::Forward);
    let plain: Value = serde_json::from_slice(&fs::read(bench.kubeconfig.as_ref().unwrap()).unwrap()).unwrap();
    let plain = plain.pointer(SERVER).unwrap().as_str().unwrap().trim_start_matches("http://");
    connects(&bench, &kubeconfig("wavedeck").with(SERVER, plain), "", &[]);
    let with_server = |server: &str| kubeconfig("wavedeck").with(SERVER, server);
    let tls_server = with_server(value(SERVER).trim_start_matches("https://"));
    status(&bench, &tls_server, "", &[]).exits(1).says(&["start its address with https://"]);
    for server in ["/", "ftp://127.0.0.1", "127.0.0.1:port"] {
        status(&bench, &with_server(server), "", &[]).exits(2).says(&["its server is not a URL"]);
    }
}

#[test]
fn a_token_file_is_trimmed_and_read_again() {
    let mut bench = Bench::new();
    write(&bench, "token", format!("{}\n", token()));
    connects(&bench, &kubeconfig("wavedeck").with(USER, json!({"tokenFile": "token"})), "", &[]);
    bench.kubeconfig = Some(bench.root.path().join("config"));
    bench.source(&[pod("gate", "app:manual"), config_map("after").wave(1)]);
    let sync = bench.start("sync @ --yes");
    sync.says("/gate waiting");
    write(&bench, "next", format!("{}\n", kubeconfig("limited")["users"][0]["user"]["token"].as_str().unwrap()));
    fs::rename(bench.root.path().join("next"), bench.root.path().join("token")).unwrap();
    bench.patch("pods/gate/status", json!({"status": {"phase": "Succeeded"}}));
    until(|| sync.output().contains("limited").then_some(()), || sync.output());
}

#[test]
fn a_plugin_shows_its_prompt_at_once_although_input_is_piped() {
    let bench = Bench::without_namespace();
    write(&bench, "credential", json!({"kind": "ExecCredential", "status": {"token": token()}}));
    let waiting = plugin("echo Enter the code ABCD >&2; until [ -e entered ]; do sleep 0.1; done; cat credential");
    write(&bench, "config", kubeconfig("wavedeck").with(USER, json!({"exec": waiting})));
    let mut status = Pty::start_after_pipe(
        bench.root.path(),
        &["status", "--kubeconfig", "config", "--state-namespace", &bench.name].map(String::from),
    );
    status.shows("Enter the code ABCD");
    write(&bench, "entered", "");
    status.exits(0);
}

#[test]
fn a_plugin_runs_only_without_a_token_and_its_failure_is_explained() {
    let bench = Bench::without_namespace();
    let failing = plugin("echo secret-output; echo Your session has ended >&2; exit 3");
    connects(&bench, &kubeconfig("wavedeck").with("/users/0/user/exec", failing.clone()), "", &[]);
    let with_plugin = |plugin: Value| kubeconfig("wavedeck").with(USER, json!({"exec": plugin}));
    connects(&bench, &with_plugin(failing.clone()), &format!("--token {}", token()), &[]);
    let failed = status(&bench, &with_plugin(failing), "", &[]).exits(2).says(&["Your session has ended"]);
    assert!(!failed.all().contains("secret-output"));
    let missing = plugin("").with("/command", "no-such-plugin").with("/installHint", "Install it\nwith brew.");
    status(&bench, &with_plugin(missing), "", &[]).exits(2).says(&["is not installed. Install it with brew."]);
}

#[test]
fn flags_replace_parts_of_the_kubeconfig_or_all_of_it() {
    let bench = Bench::without_namespace();
    let (good, server, token) = (kubeconfig("wavedeck"), value(SERVER), token());
    let mut config = good.clone().with(SERVER, "https://127.0.0.1:1").with(USER, json!({"token": "wrong"}));
    for list in ["clusters", "users"] {
        config[list].as_array_mut().unwrap().push(good[list][0].clone().with("/name", "other"));
    }
    connects(&bench, &config, "--cluster other --user other --request-timeout 1m30s", &[]);
    connects(&bench, &config, &format!("--server {server} --token {token}"), &[]);
    let alone = format!("--server {server} --token {token} --insecure-skip-tls-verify");
    connects(&bench, &config, &alone, &[("KUBECONFIG", "missing")]);
    connects(&bench, &good, "--as someone --as-group one --as-group system:masters", &[]);
    status(&bench, &good, "--as-group one", &[]).exits(2).says(&["add --as USER"]);
    status(&bench, &config, "--user othre", &[]).exits(2).says(&["no user \"othre\"", "did you mean other?"]);
    status(&bench, &good, "--token a\u{1}b", &[]).exits(2).says(&["control character"]);
    assert!(!fs::read_to_string(bench.root.path().join("log")).unwrap().contains(&token));
}

#[test]
fn a_printed_command_names_the_same_cluster_and_user_but_no_token() {
    let bench = Bench::new();
    let (server, token) = (value(SERVER), token());
    let flags = format!("--server {server} --as someone --as-group system:masters");
    write(&bench, "config", kubeconfig("wavedeck"));
    let line = format!("namespaces --leftover --older-than 0s {flags} --token {token}");
    let report = command(&bench, BINARY, &line, &[]).exits(0);
    assert!(!report.all().contains(&token));
    report.says(&[&format!("--context test-cluster {flags} --token \"${{TOKEN:?}}\"")]);
}

#[test]
fn flags_do_not_lead_around_a_read_only_context() {
    let bench = Bench::without_namespace();
    let mut config = kubeconfig("wavedeck").with("/current-context", "dev");
    let additions = [
        ("contexts", json!({"name": "dev", "context": {"cluster": "dev", "user": "wavedeck"}})),
        ("clusters", json!({"name": "dev", "cluster": {"server": "https://127.0.0.1:1"}})),
    ];
    for (list, entry) in additions {
        config[list].as_array_mut().unwrap().push(entry);
    }
    write(&bench, "config", config);
    write(&bench, "settings", "readOnlyContexts: [test-*]");
    let respelled = value(SERVER).replace("https://127.0.0.1", "LOCALHOST");
    for flag in ["--cluster test".to_owned(), format!("--server {respelled}/")] {
        let refusal = command(&bench, BINARY, &format!("delete shop --yes --config settings {flag}"), &[]);
        refusal.exits(2).says(&["on test-cluster, which is in the config's readOnlyContexts"]);
    }
}

/// Tunnels every CONNECT to the test cluster, whatever host it names. Gives its address and the headers that it saw.
fn http_proxy() -> (String, Arc<Mutex<String>>) {
    let (listener, seen) =
        (RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap(), Arc::<Mutex<String>>::default());
    let (address, noted) = (listener.local_addr().unwrap().to_string(), seen.clone());
    RUNTIME.spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            let (mut near, mut head) = (BufReader::new(near), String::new());
            while near.read_line(&mut head).await.unwrap() > 2 {}
            *noted.lock().unwrap() += &head;
            near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            let mut far = TcpStream::connect(value(SERVER).trim_start_matches("https://")).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut near, &mut far).await });
        }
    });
    (address, seen)
}

#[test]
fn proxies_are_chosen_as_kubectl_chooses_them() {
    let (bench, (proxy, seen)) = (Bench::without_namespace(), http_proxy());
    connects(&bench, &kubeconfig("wavedeck"), "", &[("HTTPS_PROXY", &proxy), ("NO_PROXY", ",")]);
    assert_eq!(*seen.lock().unwrap(), "");
    let remote = kubeconfig("wavedeck")
        .with(SERVER, "https://cluster.localhost:6443")
        .with("/clusters/0/cluster/tls-server-name", "localhost");
    connects(&bench, &remote, "", &[("https_proxy", &proxy), ("HTTP_PROXY", "127.0.0.1:1")]);
    let named = remote.with("/clusters/0/cluster/proxy-url", format!("http://me:p%40ss@{proxy}"));
    status(&bench, &named, "", &[("NO_PROXY", "*")]).exits(0);
    assert!(seen.lock().unwrap().contains("Basic bWU6cEBzcw=="));
}

/// A server with a self-signed CA certificate that expires after so many days. It answers 403 to everything.
#[expect(deprecated, reason = "its provider is the one that kube brings")]
fn self_signed_server(bench: &Bench, days: i32) -> Value {
    write(bench, "extensions", "basicConstraints = critical, CA:TRUE\nsubjectAltName = IP:127.0.0.1\n");
    let path = |suffix: &str| bench.root.path().join(format!("own{days}.{suffix}"));
    for line in [
        format!("ecparam -name prime256v1 -genkey -noout -out own{days}.key"),
        format!("req -new -key own{days}.key -subj /CN=own -out own.csr"),
        format!("x509 -req -in own.csr -signkey own{days}.key -days {days} -extfile extensions -out own{days}.crt"),
    ] {
        command(bench, "openssl", &line, &[]).exits(0);
    }
    let (certificate, key) = (CertificateDer::from_pem_file(path("crt")), PrivateKeyDer::from_pem_file(path("key")));
    let tls = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate.unwrap()], key.unwrap());
    let acceptor = TlsAcceptor::from(Arc::new(tls.unwrap()));
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let cluster =
        json!({"server": format!("https://{}", listener.local_addr().unwrap()), "certificate-authority": path("crt")});
    RUNTIME.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let Ok(stream) = acceptor.accept(stream).await else { continue };
            let mut stream = BufReader::new(stream);
            while stream.read_line(&mut String::new()).await.is_ok_and(|length| length > 2) {}
            stream.write_all(b"HTTP/1.1 403 No\r\nconnection: close\r\ncontent-length: 7\r\n\r\nreached").await.ok();
            stream.shutdown().await.ok();
        }
    });
    kubeconfig("wavedeck").with("/clusters/0/cluster", cluster)
}

#[test]
fn a_certificate_that_is_its_own_ca_is_trusted_for_its_name_until_it_expires() {
    let bench = Bench::without_namespace();
    let (own, expired) = (self_signed_server(&bench, 1), self_signed_server(&bench, 0));
    let other_ca = own
        .clone()
        .with("/clusters/0/cluster/certificate-authority", value("/clusters/0/cluster/certificate-authority"));
    let cases = [
        (own.clone(), "reached"),
        (own.with("/clusters/0/cluster/tls-server-name", "other"), "set server or tls-server-name"),
        (other_ca, "set certificate-authority"),
        (expired, "certificate expired"),
    ];
    // Side by side, because each failure is retried for some seconds.
    std::thread::scope(|scope| {
        for (config, expected) in cases {
            scope.spawn(move || {
                let said = || status(&Bench::without_cluster(), &config, "", &[]).all();
                until(|| said().contains(expected).then_some(()), said);
            });
        }
    });
}
