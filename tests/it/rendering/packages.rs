//! Two chart repositories and a real OCI registry on loopback, with what the cases fetch from them.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::support::{file_server, until};

pub struct Servers {
    _folder: TempDir,
    registry: Child,
    address: String,
    repositories: [String; 2],
    digest: String,
}

#[track_caller]
fn run(folder: &Path, line: &str) -> String {
    let words: Vec<&str> = line.split(' ').collect();
    let output = Command::new(words[0]).args(&words[1..]).current_dir(folder).env("HOME", folder).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn write(folder: &Path, name: &str, text: &str) {
    fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
    fs::write(folder.join(name), text).unwrap();
}

impl Servers {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut crane = Command::new("crane");
        let registry = crane.args(["registry", "serve", "--address", &address]).stderr(Stdio::null()).spawn().unwrap();
        let repositories = ["one", "two"].map(|name| file_server::serve(top.join(name)));
        let mut servers =
            Self { registry, address, repositories, digest: String::new(), _folder: tempfile::tempdir().unwrap() };
        let address = servers.address.clone();
        until(|| TcpStream::connect(&address).ok(), || "the registry".into());

        let config_map =
            |data: &str| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: web}}, data: {{{data}}}}}\n");
        for (repository, url) in ["one", "two"].into_iter().zip(&servers.repositories) {
            let data =
                format!("from: {repository}, version: '{{{{ .Chart.Version }}}}', colour: '{{{{ .Values.colour }}}}'");
            write(top, "web/templates/a.yaml", &config_map(&data));
            write(top, "web/values.yaml", "colour: plain\n");
            write(top, "web/blue.yaml", "colour: blue\n");
            for version in ["1.0.0", "1.2.0", "2.0.0-rc.1"] {
                write(top, "web/Chart.yaml", &format!("{{apiVersion: v2, name: web, version: {version}}}"));
                run(top, &format!("helm package web --destination {repository}"));
            }
            run(top, &format!("helm repo index {repository} --url {url}"));
        }
        for version in ["1.0.0", "1.2.0"] {
            run(top, &format!("helm push one/web-{version}.tgz oci://{address}/charts --plain-http"));
            write(top, "files/top.yaml", &config_map(&format!("version: '{version}'")));
            write(top, "files/base/a.yaml", &config_map("from: base"));
            write(top, "files/base/kustomization.yaml", "resources: [a.yaml]\n");
            run(top, "tar -czf files.tar.gz -C files .");
            let layer = "files.tar.gz:application/vnd.oci.image.layer.v1.tar+gzip";
            run(top, &format!("oras push --plain-http {address}/manifests:{version} {layer}"));
        }
        servers.digest = run(top, &format!("oras resolve --plain-http {address}/manifests:1.0.0"));
        servers._folder = folder;
        servers
    }

    pub fn placeholders(&self) -> Vec<(&'static str, String)> {
        let [one, two] = self.repositories.clone();
        vec![
            ("@REGISTRY@", self.address.clone()),
            ("@CHARTS@", one),
            ("@OTHER_CHARTS@", two),
            ("@DIGEST@", self.digest.clone()),
        ]
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.registry.kill().ok();
        self.registry.wait().ok();
    }
}
