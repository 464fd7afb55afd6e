//! The session that `argocd login` has left, or that the environment gives. It is never written or renewed.

use std::io::ErrorKind;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use crate::model::server_url;

pub struct Session {
    /// As `argocd login` takes it.
    pub server: String,
    pub config: Config,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    current_context: String,
    contexts: Option<Vec<Context>>,
    servers: Option<Vec<Server>>,
    users: Option<Vec<User>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    name: String,
    server: String,
    user: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Server {
    server: String,
    insecure: bool,
    plain_text: bool,
    /// The CLI talks to Kubernetes alone.
    core: bool,
    grpc_web_root_path: String,
    certificate_authority_data: Option<String>,
    client_certificate_data: Option<String>,
    client_certificate_key_data: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct User {
    name: String,
    auth_token: Option<String>,
}

/// The words of `ARGOCD_OPTS`.
struct Options(Vec<String>);

impl Options {
    fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.0.iter().enumerate().filter_map(move |(at, word)| match word.split_once('=') {
            Some((name, value)) => (name == flag).then_some(value),
            None => (word == flag)
                .then(|| self.0.get(at + 1).filter(|next| !next.starts_with('-')).map_or("true", |next| next)),
        })
    }

    fn value(&self, flag: &str) -> Option<String> {
        self.values(flag).last().map(str::to_owned)
    }

    fn is_on(&self, flag: &str) -> bool {
        self.values(flag).last() == Some("true")
    }
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

fn usual_path(variable: Variables<'_>) -> Option<PathBuf> {
    let home = variable("HOME").map(PathBuf::from);
    let folder = variable("ARGOCD_CONFIG_DIR").map(PathBuf::from);
    let folder = folder.or_else(|| Some(home.as_ref()?.join(".argocd")).filter(|older| older.exists()));
    let folder = folder.or_else(|| Some(PathBuf::from(variable("XDG_CONFIG_HOME")?).join("argocd")));
    Some(folder.or_else(|| Some(home?.join(".config/argocd")))?.join("config"))
}

fn read(path: Option<PathBuf>) -> Result<File, String> {
    let Some(path) = path else { return Ok(File::default()) };
    let bytes = match std::fs::read(&path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(File::default());
        }
        read => read.map_err(|error| format!("{} cannot be read: {error}", path.display()))?,
    };
    // The parser's message may quote the token.
    serde_yaml::from_slice::<Option<File>>(&bytes).map(Option::unwrap_or_default).map_err(|error| {
        let line = error.location().map(|location| format!(" at line {}", location.line())).unwrap_or_default();
        format!("{} is not valid{line}; run argocd login again", path.display())
    })
}

/// None where there is no session. Unlike the CLI, it never sends one server's token to another.
pub fn find(variable: Variables<'_>) -> Result<Option<Session>, String> {
    let words = shell_words::split(&variable("ARGOCD_OPTS").unwrap_or_default());
    let options = Options(words.map_err(|error| format!("ARGOCD_OPTS cannot be read: {error}"))?);
    // Both reach the server through Kubernetes, so its address means nothing here.
    if options.is_on("--core") || options.is_on("--port-forward") || options.value("--port-forward-namespace").is_some()
    {
        return Ok(None);
    }
    let named = options.value("--server").or_else(|| variable("ARGOCD_SERVER"));
    let given = options.value("--auth-token").or_else(|| variable("ARGOCD_AUTH_TOKEN")).filter(|_| named.is_some());
    let file = read(options.value("--config").map(PathBuf::from).or_else(|| usual_path(variable)));
    let file = if given.is_some() { file.unwrap_or_default() } else { file? };

    let wanted = options.value("--argocd-context").unwrap_or(file.current_context);
    let contexts = file.contexts.unwrap_or_default();
    let is_named = |server: &str| named.as_deref().is_none_or(|named| address(named) == address(server));
    let mut candidates = contexts.iter().filter(|context| is_named(&context.server));
    let context =
        candidates.clone().find(|context| context.name == wanted).or(candidates.next().filter(|_| named.is_some()));
    let Some(name) = named.clone().or_else(|| Some(context?.server.clone())) else {
        return if wanted.is_empty() {
            Ok(None)
        } else {
            Err(format!("its CLI's config has no context {wanted}; see argocd context"))
        };
    };
    let known = file.servers.into_iter().flatten().find(|server| address(&server.server) == address(&name));
    let server = Server { server: name, ..known.unwrap_or_default() };
    let stored = file.users.into_iter().flatten().find(|user| context.is_some_and(|context| context.user == user.name));
    // It was stored for TLS, unless the config says otherwise.
    let stays_private = !server.server.starts_with("http://") || server.plain_text || options.is_on("--plaintext");
    let stored = stored.filter(|_| stays_private);
    let token = given.or(stored.and_then(|user| user.auth_token)).map(SecretString::from);
    match token.filter(|token| !token.expose_secret().is_empty() && !server.core) {
        Some(token) => configure(server, token, &options).map(Some),
        None => Ok(None),
    }
}

fn address(server: &str) -> String {
    let address = server.split_once("://").map_or(server, |(_, rest)| rest).trim_end_matches('/');
    address.trim_end_matches(":443").to_lowercase()
}

fn configure(server: Server, token: SecretString, options: &Options) -> Result<Session, String> {
    let shown = server_url::without_password(&server.server);
    let usual = if server.plain_text || options.is_on("--plaintext") { "http" } else { "https" };
    let (scheme, address) = server.server.split_once("://").unwrap_or((usual, &server.server));
    let root = options.value("--grpc-web-root-path").unwrap_or(server.grpc_web_root_path);
    let url = server_url::parse(&format!("{scheme}://{}/{}", address.trim_end_matches('/'), root.trim_matches('/')));
    let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    let mut config = Config::new(url.ok_or_else(|| format!("{shown} is not the address of a server"))?);
    config.accept_invalid_certs = server.insecure || options.is_on("--insecure");
    let authority = match (options.value("--server-crt"), server.certificate_authority_data) {
        (Some(path), _) => Some(std::fs::read(&path).map_err(|error| format!("{path} cannot be read: {error}"))?),
        (None, data) => data.map(|data| BASE64_STANDARD.decode(data).unwrap_or_default()),
    };
    config.root_cert =
        authority.map(|pem| CertificateDer::pem_slice_iter(&pem).flatten().map(|der| der.to_vec()).collect());
    if config.root_cert.as_ref().is_some_and(Vec::is_empty) {
        return Err(format!("the certificate authority for {shown} holds no PEM certificate"));
    }
    let user = &mut config.auth_info;
    (user.client_certificate_data, user.client_key_data) =
        (server.client_certificate_data, server.client_certificate_key_data.map(SecretString::from));
    if let Some((certificate, key)) = options.value("--client-crt").zip(options.value("--client-crt-key")) {
        (user.client_certificate_data, user.client_key_data) = (None, None);
        (user.client_certificate, user.client_key) = (Some(certificate), Some(key));
    }
    user.token = Some(token);
    for header in options.values("--header").chain(options.values("-H")).flat_map(|headers| headers.split(',')) {
        let parsed =
            header.split_once(':').and_then(|(name, value)| name.trim().parse().ok().zip(value.trim().parse().ok()));
        config.headers.push(parsed.ok_or("a --header in ARGOCD_OPTS is not of the form NAME: VALUE")?);
    }
    Ok(Session { server: shown, config })
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "
current-context: prod
contexts: [{name: prod, server: prod.example.com, user: p}, {name: lab, server: 'lab.example.com:8080', user: l}]
servers: [{server: prod.example.com, insecure: true, grpc-web-root-path: /cd}, {server: 'lab.example.com:8080', plain-text: true}]
users: [{name: p, auth-token: of-prod}, {name: l, auth-token: of-lab}]";

    /// The URL, the token, and whether any certificate will do.
    fn found(variables: &[(&str, &str)]) -> Option<(String, String, bool)> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("config"), FILE).unwrap();
        let all = [variables, &[("ARGOCD_CONFIG_DIR", folder.path().to_str().unwrap())]].concat();
        let config =
            find(&|name| all.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into())).unwrap()?.config;
        Some((
            config.cluster_url.to_string(),
            config.auth_info.token?.expose_secret().into(),
            config.accept_invalid_certs,
        ))
    }

    #[test]
    fn a_token_and_its_tls_settings_go_only_to_their_own_server() {
        let expect = |url: &str, token: &str, is_insecure| Some((url.into(), token.into(), is_insecure));
        assert_eq!(found(&[]), expect("https://prod.example.com/cd", "of-prod", true));
        assert_eq!(found(&[("ARGOCD_AUTH_TOKEN", "stray")]), found(&[]));
        assert_eq!(found(&[("ARGOCD_SERVER", "other.example.com")]), None);
        assert_eq!(found(&[("ARGOCD_SERVER", "http://prod.example.com")]), None);
        assert_eq!(
            found(&[("ARGOCD_SERVER", "lab.example.com:8080")]),
            expect("http://lab.example.com:8080/", "of-lab", false)
        );
        let other = [("ARGOCD_SERVER", "other.example.com"), ("ARGOCD_AUTH_TOKEN", "own")];
        assert_eq!(found(&other), expect("https://other.example.com/", "own", false));
        let options = [("ARGOCD_OPTS", "--plaintext --grpc-web-root-path 'a'")];
        assert_eq!(found(&[&other[..], &options].concat()), expect("http://other.example.com/a", "own", false));
        assert_eq!(
            found(&[("ARGOCD_OPTS", "--argocd-context=lab")]),
            found(&[("ARGOCD_SERVER", "lab.example.com:8080")])
        );
        assert_eq!(found(&[("ARGOCD_OPTS", "--port-forward")]), None);
    }
}
