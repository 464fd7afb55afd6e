//! One of Argo CD's own controllers, which the control plane runs for as long as this is kept.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use crate::support::cluster;

pub struct Controller {
    connection: UnixStream,
    log: PathBuf,
}

impl Controller {
    pub fn start(component: &str, namespace: &str, flags: &str) -> Self {
        let mut connection = UnixStream::connect(cluster::folder().join("argocd.sock")).unwrap();
        writeln!(connection, "{component} {namespace} {flags}").unwrap();
        Self { connection, log: cluster::folder().join(format!("{namespace}-{component}.log")) }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        self.connection.shutdown(Shutdown::Write).ok();
        // The control plane hangs up once the process has ended.
        self.connection.read_to_end(&mut Vec::new()).ok();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!("--- {}", self.log.display());
            for line in &lines[lines.len().saturating_sub(8)..] {
                eprintln!("{line:.300}");
            }
        }
    }
}
