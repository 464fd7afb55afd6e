//! Argo CD's own API server for one test, with the session that its own CLI leaves in the test's home folder.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::Controller;
use crate::support::bench::Bench;
use crate::support::until;

pub struct ApiServer {
    pub address: String,
    config: PathBuf,
    _server: Controller,
}

impl ApiServer {
    /// It serves TLS with a certificate of its own making, which the session is told to accept.
    pub fn log_in(bench: &Bench) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let server = Controller::start("server", &bench.name, &format!("--port={}", address.port()));
        let secret = bench.until("secrets/argocd-initial-admin-secret", |_| true);
        let password = BASE64_STANDARD.decode(secret["data"]["password"].as_str().unwrap()).unwrap();
        until(|| server.log().contains("serving on port").then_some(()), || server.log());
        let mut login = Command::new("argocd");
        login.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", bench.root.path());
        login.args(["login", &address.to_string(), "--insecure", "--skip-test-tls", "--username=admin"]);
        login.arg(format!("--password={}", String::from_utf8(password).unwrap()));
        until(|| login.output().unwrap().status.success().then_some(()), || server.log());
        Self { address: address.to_string(), config: bench.root.path().join(".config/argocd/config"), _server: server }
    }

    pub fn session(&self) -> Value {
        serde_yaml::from_slice(&fs::read(&self.config).unwrap()).unwrap()
    }

    pub fn set_session(&self, session: &Value) {
        fs::write(&self.config, serde_yaml::to_string(session).unwrap()).unwrap();
    }
}
