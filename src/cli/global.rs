//! The flags that every command takes.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, ValueEnum};
use secrecy::SecretString;

use crate::config::Config;
use crate::model::id::namespace_name;

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Cluster and output")]
pub struct Global {
    /// The kubeconfig to read [default: $KUBECONFIG, else ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// Also connect to the cluster of every app that is for another, and include those apps in a run
    #[arg(long, global = true)]
    pub all_clusters: bool,
    /// The kubeconfig cluster to use, instead of the context's
    #[arg(long, global = true, value_name = "NAME")]
    pub cluster: Option<String>,
    /// The kubeconfig user to use, instead of the context's
    #[arg(long, global = true, value_name = "NAME")]
    pub user: Option<String>,
    /// The address of the API server; needs no kubeconfig
    #[arg(short, long, global = true, value_name = "URL")]
    pub server: Option<String>,
    /// The bearer token to log in with
    #[arg(long, global = true, value_name = "TOKEN", allow_hyphen_values = true)]
    pub token: Option<SecretString>,
    /// Do not check the server's certificate
    #[arg(long, global = true, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(
        default_value_t = false,
        default_missing_value = "true",
        hide_default_value = true,
        hide_possible_values = true
    )]
    pub insecure_skip_tls_verify: bool,
    /// How long one request may take, or 0 for no limit; not for watches and logs [default: 45s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = request_timeout)]
    pub request_timeout: Option<Duration>,
    /// Where manifests without a namespace go [default: the context's namespace]
    #[arg(short, long, global = true, value_name = "NAME", value_parser = namespace_name)]
    pub namespace: Option<String>,
    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
    /// Act as a member of this group; can be repeated, and needs --as
    #[arg(long = "as-group", global = true, value_name = "GROUP")]
    pub impersonate_groups: Vec<String>,
    /// Refuse every write
    #[arg(long, global = true)]
    pub read_only: bool,
    /// The most reads and writes of objects in flight
    #[arg(long, global = true, value_name = "N", default_value_t = crate::cluster::DEFAULT_CONCURRENCY, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub concurrency: u16,
    /// Use the built-in simulated cluster, which starts empty
    #[arg(long, global = true)]
    pub sim: bool,
    /// Where the apps' records are kept [default: wavedeck-system]
    #[arg(long = "state-namespace", global = true, value_name = "NAME", value_parser = namespace_name)]
    pub named_state_namespace: Option<String>,
    /// The UI's colours: terminal, dark, light, high-contrast, colour-blind, or one of your own
    #[arg(long, global = true, value_name = "NAME|FILE")]
    pub theme: Option<String>,
    /// Draw the UI with ASCII only
    #[arg(long, global = true)]
    pub ascii: bool,
    /// What to print
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    pub output: Output,
    /// Health scripts, laid out as GROUP/Kind/health.lua, in a folder or at URL//PATH?ref=REVISION in git
    #[arg(long, global = true, value_name = "DIR|URL")]
    pub health_dir: Option<PathBuf>,
    /// Where Argo CD is installed [default: argocd, argo-cd or openshift-gitops]
    #[arg(long, global = true, value_name = "NAME", value_parser = namespace_name)]
    pub argocd_namespace: Option<String>,
    /// Do not use the session of argocd login
    #[arg(long, global = true)]
    pub no_argocd_api: bool,
    /// The config file [default: ~/.config/wavedeck/config.yaml]
    #[arg(long, global = true, value_name = "FILE", env = "WAVEDECK_CONFIG")]
    pub config: Option<PathBuf>,
    /// Make the incident views cover every namespace, even with -n
    #[arg(short = 'A', long, global = true)]
    pub all_namespaces: bool,
    #[arg(skip)]
    pub configured: Config,
    /// The context that the config makes read-only, if that is the one in use.
    #[arg(skip)]
    pub guarded_context: Option<String>,
}

/// As for kubectl, a number without a unit means seconds.
fn request_timeout(text: &str) -> Result<Duration, &'static str> {
    match text.parse() {
        Ok(seconds) => Ok(Duration::from_secs(seconds)),
        Err(_) => humantime::parse_duration(text).map_err(|_| "use a number of seconds, or a duration such as 1m30s"),
    }
}

/// `dot` and `mermaid` are for `plan`, and `markdown` for `plan`, `diff`, `report` and `learn quiz`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Output {
    Text,
    Json,
    Dot,
    Mermaid,
    Markdown,
}

impl Global {
    /// The one namespace that the incident views are limited to, if any.
    pub fn focus(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|_| !self.all_namespaces)
    }

    /// By the flag, or by the config for the home cluster.
    pub fn is_read_only(&self) -> bool {
        self.read_only || self.guarded_context.is_some()
    }

    /// The same flags for another home cluster. Those that name a cluster or hold credentials do not carry over.
    #[must_use]
    pub fn for_context(&self, context: &str) -> Self {
        let (cluster, user, server, token, insecure_skip_tls_verify, guarded_context) = Default::default();
        Self {
            context: Some(context.to_owned()),
            cluster,
            user,
            server,
            token,
            insecure_skip_tls_verify,
            guarded_context,
            ..self.clone()
        }
    }

    pub fn state_namespace(&self) -> &str {
        self.named_state_namespace
            .as_deref()
            .or(self.configured.state_namespace.as_deref())
            .unwrap_or("wavedeck-system")
    }

    pub fn format(&self) -> Format {
        if self.output == Output::Json { Format::Json } else { Format::Text }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}
