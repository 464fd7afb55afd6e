//! From a kubeconfig and kubectl's flags to a client.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kube::config::{AuthInfo, Cluster, Config, Context, ExecAuthCluster, Kubeconfig};
use secrecy::{ExposeSecret, SecretString};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use super::proxy::Proxy;
use super::{Credentials, Kube, REQUEST_DEADLINE, kubeconfig};
use crate::model::Diagnostic;
use crate::model::server_url::{self, ServerKey};
use crate::model::text::{self, shell_word};

/// Each field means what kubectl's flag means.
#[derive(Clone, Debug, Default)]
pub struct Login {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<String>,
    pub token: Option<SecretString>,
    pub impersonate: Option<String>,
    pub impersonate_groups: Vec<String>,
    pub insecure_skip_tls_verify: bool,
    /// Zero means no timeout.
    pub request_timeout: Option<Duration>,
}

pub struct Target {
    pub cluster: Kube,
    /// For the operator: the context's name, and what replaces its cluster if anything does.
    pub context: String,
    pub server: String,
    pub default_namespace: String,
    pub contexts: Contexts,
}

/// The kubeconfig as it was at the start, so that no context comes to mean another cluster later.
#[derive(Clone, Default)]
pub struct Contexts(Arc<Kubeconfig>);

impl From<Kubeconfig> for Contexts {
    fn from(kubeconfig: Kubeconfig) -> Self {
        Self(kubeconfig.into())
    }
}

impl Contexts {
    pub fn names(&self) -> Vec<String> {
        self.0.contexts.iter().map(|named| named.name.clone()).collect()
    }

    pub fn by_server(&self) -> BTreeMap<ServerKey, Vec<String>> {
        let mut servers: BTreeMap<ServerKey, Vec<String>> = BTreeMap::new();
        for named in &self.0.contexts {
            let cluster = named.context.as_ref().and_then(|context| {
                self.0.clusters.iter().find(|cluster| cluster.name == context.cluster)?.cluster.as_ref()
            });
            if let Some(key) = cluster.and_then(|cluster| server_url::key(cluster.server.as_deref()?)) {
                servers.entry(key).or_default().push(named.name.clone());
            }
        }
        servers
    }
}

#[derive(Debug)]
pub enum ConnectError {
    NoKubeconfig,
    Unusable(Diagnostic),
}

impl From<Diagnostic> for ConnectError {
    fn from(problem: Diagnostic) -> Self {
        Self::Unusable(problem)
    }
}

impl Login {
    pub async fn connect(&self) -> Result<Target, ConnectError> {
        let target = self.prepare(kubeconfig::read(self.kubeconfig.as_deref())?.into())?;
        target.cluster.credentials.obtain().await.map_err(|reason| {
            Diagnostic::new(format!("cannot use the context {}: {reason}", target.context))
                .fix("check that kubectl works with it")
        })?;
        Ok(target)
    }

    /// The flags that name a cluster or hold credentials are for the home cluster alone.
    #[must_use]
    pub fn for_context(&self, context: &str) -> Self {
        Self {
            kubeconfig: self.kubeconfig.clone(),
            context: Some(context.to_owned()),
            impersonate: self.impersonate.clone(),
            impersonate_groups: self.impersonate_groups.clone(),
            request_timeout: self.request_timeout,
            ..Self::default()
        }
    }

    /// It sends nothing, and runs no credential plugin, before its first request.
    pub fn prepare(&self, contexts: Contexts) -> Result<Target, ConnectError> {
        let kubeconfig = &*contexts.0;
        let (label, mut config, proxy) =
            if kubeconfig.contexts.is_empty() && !self.overrides_cluster() && self.user.is_none() {
                ("in-cluster".to_owned(), Config::incluster().map_err(|_| ConnectError::NoKubeconfig)?, None)
            } else {
                self.configure(kubeconfig)?
            };
        self.apply_flags(&mut config)?;
        drop_unused_credentials(&mut config);
        let agent = http::HeaderValue::from_static(concat!("wavedeck/", env!("CARGO_PKG_VERSION")));
        config.headers.push((http::header::USER_AGENT, agent));
        let (default_namespace, server) = (config.default_namespace.clone(), config.cluster_url.to_string());

        let credentials = Credentials::deferred(config, proxy);
        let request_timeout = match self.request_timeout {
            None => REQUEST_DEADLINE,
            Some(Duration::ZERO) => Duration::MAX,
            Some(timeout) => timeout,
        };
        Ok(Target {
            cluster: Kube { credentials, request_timeout },
            context: label,
            server,
            default_namespace,
            contexts,
        })
    }

    /// The context that [`Self::connect`] would use, if the kubeconfig can say.
    pub fn context_name(&self) -> Option<String> {
        self.context.clone().or_else(|| kubeconfig::read(self.kubeconfig.as_deref()).ok()?.current_context)
    }

    /// The kubeconfig files, and the names in them of the cluster and the user that are in use.
    pub fn files_cluster_and_user(&self) -> Result<(Vec<PathBuf>, String, String), Diagnostic> {
        let (config, name) = (kubeconfig::read(self.kubeconfig.as_deref())?, self.context_name());
        let context = config.contexts.into_iter().find(|named| Some(&named.name) == name.as_ref());
        let context = context.and_then(|named| named.context).unwrap_or_default();
        let (cluster, user) = (self.cluster.clone().unwrap_or(context.cluster), self.user.clone().or(context.user));
        Ok((kubeconfig::paths(self.kubeconfig.as_deref()), cluster, user.unwrap_or_default()))
    }

    /// The contexts whose server `--cluster` or `--server` points at.
    pub fn contexts_reached_by_flags(&self) -> Vec<String> {
        let kubeconfig = kubeconfig::read(self.kubeconfig.as_deref()).unwrap_or_default();
        let server_of = |name: &str| {
            kubeconfig.clusters.iter().find(|named| named.name == name)?.cluster.as_ref()?.server.as_deref()
        };
        let Some(server) = self.server.as_deref().or_else(|| server_of(self.cluster.as_ref()?)) else {
            return Vec::new();
        };
        let mut reached = Vec::new();
        for named in &kubeconfig.contexts {
            let its_server = named.context.as_ref().and_then(|context| server_of(&context.cluster));
            if its_server.is_some_and(|its_server| server_url::is_same_server(its_server, server)) {
                reached.push(named.name.clone());
            }
        }
        reached
    }

    /// The flags that take kubectl or wavedeck to the same cluster as the same user, each after a space.
    /// `label` is [`Target::context`].
    pub fn shell_flags(&self, label: &str) -> String {
        let mut flags = vec![
            ("--context", if self.overrides_cluster() { self.context_name() } else { Some(label.to_owned()) }),
            ("--kubeconfig", self.kubeconfig.as_ref().map(|path| path.to_string_lossy().into_owned())),
            ("--cluster", self.cluster.clone()),
            ("--server", self.server.as_deref().map(server_url::without_password)),
            ("--user", self.user.clone()),
            ("--as", self.impersonate.clone()),
        ];
        flags.extend(self.impersonate_groups.iter().map(|group| ("--as-group", Some(group.clone()))));
        let mut line = String::new();
        for (flag, value) in flags {
            if let Some(value) = value {
                line += &format!(" {flag} {}", shell_word(&value));
            }
        }
        if self.insecure_skip_tls_verify {
            line += " --insecure-skip-tls-verify";
        }
        if self.token().is_some() {
            // Without the variable the shell refuses the command, which would otherwise run as another user.
            line += " --token \"${TOKEN:?}\"";
        }
        line
    }

    fn overrides_cluster(&self) -> bool {
        self.cluster.is_some() || self.server.is_some()
    }

    fn token(&self) -> Option<&SecretString> {
        self.token.as_ref().filter(|token| !token.expose_secret().is_empty())
    }

    fn label(&self, context: Option<&str>) -> String {
        // What replaces the cluster comes first, since a narrow screen cuts the label.
        match (self.server.as_deref().map(server_url::without_password).or(self.cluster.clone()), context) {
            (Some(cluster), Some(context)) => format!("{cluster} (overrides {context})"),
            (Some(cluster), None) => cluster,
            (None, context) => context.unwrap_or_default().to_owned(),
        }
    }

    fn configure(&self, kubeconfig: &Kubeconfig) -> Result<(String, Config, Option<Proxy>), Diagnostic> {
        let contexts: Vec<_> = kubeconfig.contexts.iter().map(|it| (it.name.as_str(), &it.context)).collect();
        let clusters: Vec<_> = kubeconfig.clusters.iter().map(|it| (it.name.as_str(), &it.cluster)).collect();
        let users: Vec<_> = kubeconfig.auth_infos.iter().map(|it| (it.name.as_str(), &it.auth_info)).collect();

        let name = self.context.as_deref().or(kubeconfig.current_context.as_deref()).filter(|name| !name.is_empty());
        let context = match name {
            Some(name) => find("context", name, &contexts)?,
            None if self.overrides_cluster() => Context::default(),
            None => {
                return Err(Diagnostic::new("the kubeconfig has no current context").fix(choose("context", &contexts)));
            }
        };
        let mut cluster = match &self.cluster {
            Some(name) => find("cluster", name, &clusters)?,
            None if self.server.is_some() => find("cluster", &context.cluster, &clusters).unwrap_or_default(),
            None => find("cluster", &context.cluster, &clusters)?,
        };
        let user = match (&self.user, &context.user) {
            (Some(name), _) => find("user", name, &users)?,
            // As for kubectl, a context whose user is missing is anonymous.
            (None, Some(name)) => find("user", name, &users).unwrap_or_default(),
            (None, None) => AuthInfo::default(),
        };
        if self.server.is_some() {
            (cluster.server, cluster.tls_server_name) = (self.server.clone(), None);
        }
        if self.insecure_skip_tls_verify {
            cluster.insecure_skip_tls_verify = Some(true);
            (cluster.certificate_authority, cluster.certificate_authority_data) = (None, None);
        }

        let label = self.label(name);
        let unusable = |reason| {
            let fix = if self.server.is_some() { "fix --server or the kubeconfig" } else { "fix the kubeconfig" };
            Diagnostic::new(format!("cannot use the context {label}: {reason}")).fix(fix)
        };
        let mut config = config_for(&cluster, user).map_err(unusable)?;
        config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
        let proxy = match &cluster.proxy_url {
            Some(url) => Some(
                Proxy::parse(url)
                    .ok_or_else(|| unusable("its proxy-url is not an http://, https:// or socks5:// URL".to_owned()))?,
            ),
            None => Proxy::from_environment(&config.cluster_url),
        };
        Ok((label, config, proxy))
    }

    fn apply_flags(&self, config: &mut Config) -> Result<(), Diagnostic> {
        config.accept_invalid_certs |= self.insecure_skip_tls_verify;
        let user = &mut config.auth_info;
        if let Some(token) = self.token() {
            (user.token, user.token_file) = (Some(token.clone()), None);
        }
        if self.impersonate.is_some() {
            user.impersonate.clone_from(&self.impersonate);
        }
        if !self.impersonate_groups.is_empty() {
            if user.impersonate.is_none() {
                return Err(Diagnostic::new("--as-group needs a user to act as").fix("add --as USER"));
            }
            user.impersonate_groups = Some(self.impersonate_groups.clone());
        }
        Ok(())
    }
}

/// `sort` is `context`, `cluster` or `user`, which is also the name of the flag.
fn find<T: Clone + Default>(sort: &str, name: &str, entries: &[(&str, &Option<T>)]) -> Result<T, Diagnostic> {
    if let Some((_, entry)) = entries.iter().find(|(known, _)| *known == name) {
        return Ok((*entry).clone().unwrap_or_default());
    }
    let fix = match text::nearest(name, entries.iter().map(|(name, _)| *name)) {
        Some(near) => format!("did you mean {near}?"),
        None => choose(sort, entries),
    };
    Err(Diagnostic::new(format!("the kubeconfig has no {sort} {name:?}")).fix(fix))
}

fn choose<T>(sort: &str, entries: &[(&str, T)]) -> String {
    let names: Vec<&str> = entries.iter().map(|(name, _)| *name).collect();
    if names.is_empty() {
        format!("pass --kubeconfig with a file that has a {sort}")
    } else {
        format!("pass --{sort} with one of: {}", names.join(", "))
    }
}

/// kube's loader is not used, because it reads the proxy variables by other rules than kubectl, and fails on some.
fn config_for(cluster: &Cluster, mut user: AuthInfo) -> Result<Config, String> {
    let loaded = ExecAuthCluster::try_from(cluster).map_err(|error| error.to_string())?;
    let is_insecure = cluster.insecure_skip_tls_verify == Some(true);
    let server = cluster.server.as_deref().ok_or("its cluster has no server")?;
    let url = server_url::parse(server)
        .filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
        .ok_or("its server is not a URL such as https://example.com:6443")?;

    let mut config = Config::new(url);
    if let Some(pem) = &loaded.certificate_authority_data {
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().map(|der| der.to_vec()).collect();
        if certificates.is_empty() && !is_insecure && server_url::is_https(&config.cluster_url) {
            return Err("its certificate-authority holds no PEM certificate".into());
        }
        config.root_cert = Some(certificates);
    }
    config.accept_invalid_certs = is_insecure;
    config.disable_compression = cluster.disable_compression == Some(true);
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    if let Some(plugin) = &mut user.exec {
        plugin.cluster = Some(loaded);
    }
    // Without a scheme, nobody chose to send credentials in the clear.
    if server.contains("://") {
        config.auth_info = user;
    }
    Ok(config)
}

/// Like kubectl, we run a plugin only if there are no other credentials.
fn drop_unused_credentials(config: &mut Config) {
    let user = &mut config.auth_info;
    let has_certificate = (user.client_certificate.is_some() || user.client_certificate_data.is_some())
        && (user.client_key.is_some() || user.client_key_data.is_some());
    let has_token = user.token.is_some() || user.token_file.is_some();
    if has_token {
        (user.auth_provider, user.exec) = (None, None);
    } else if has_certificate || user.username.is_some() {
        user.exec = None;
    }
}
