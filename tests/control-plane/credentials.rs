//! The keys, tokens and kubeconfigs of one throwaway control plane.

use std::fs;
use std::path::Path;

use color_eyre::eyre::{Context, Result, ensure};
use serde_json::json;
use tokio::process::Command;

/// `limited` starts with no permissions. The controllers have a user of their own, to stay out of the audit log.
const USERS: [(&str, &str); 6] = [
    ("admin", "system:masters"),
    ("wavedeck", "system:masters"),
    ("kubelet", "system:masters"),
    ("controllers", "system:masters"),
    ("argocd", "system:masters"),
    ("limited", "testers"),
];

const EXTENSIONS: &str = "
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = keyCertSign
[server]
subjectAltName = IP:127.0.0.1, DNS:localhost, DNS:kubernetes.default.svc
extendedKeyUsage = serverAuth
";

async fn openssl(folder: &Path, arguments: &str) -> Result<String> {
    let output = Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder).output().await;
    let output = output.wrap_err("cannot run openssl")?;
    ensure!(output.status.success(), "openssl {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// The server would make an RSA key for itself, and then spend a tenth of its time on handshakes.
async fn write_certificate(folder: &Path) -> Result<()> {
    fs::write(folder.join("extensions.cnf"), EXTENSIONS)?;
    let mut chain = String::new();
    for (name, section, signer) in [
        ("authority", "authority", "-signkey authority.key"),
        ("apiserver", "server", "-CA authority.crt -CAkey authority.key -set_serial 2"),
    ] {
        openssl(folder, &format!("ecparam -name prime256v1 -genkey -noout -out {name}.key")).await?;
        openssl(folder, &format!("req -new -key {name}.key -subj /CN={name} -out {name}.csr")).await?;
        let signing =
            format!("x509 -req -in {name}.csr -sha256 {signer} -extfile extensions.cnf -extensions {section}");
        chain.insert_str(0, &openssl(folder, &signing).await?);
        fs::write(folder.join(format!("{name}.crt")), &chain)?;
    }
    Ok(())
}

pub async fn write(folder: &Path, port: u16) -> Result<()> {
    openssl(folder, "genrsa -out accounts.key 2048").await?;
    write_certificate(folder).await?;
    let mut tokens = String::new();
    for (user, group) in USERS {
        let token = openssl(folder, "rand -hex 16").await?;
        tokens += &format!("{},{user},{user},{group}\n", token.trim());
        let server = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": folder.join("apiserver.crt")});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test-cluster",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": user, "user": {"token": token.trim()}}],
            "contexts": [{"name": "test-cluster", "context": {"cluster": "test", "user": user}}],
        });
        fs::write(folder.join(format!("{user}.kubeconfig")), kubeconfig.to_string())?;
    }
    Ok(fs::write(folder.join("tokens.csv"), tokens)?)
}
