//! What the commands share: a cluster, a source, and a workspace that has read it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::args::{self, AppArgs};
use super::exit::{Exit, Failure};
use super::global::Global;
use super::live_cluster::ForRendering;
use super::output;
use crate::cluster::argocd_api::ArgoCdApi;
use crate::cluster::health_scripts::Scripted;
use crate::cluster::kube::{ConnectError, Contexts, Login};
use crate::cluster::sim::{Sim, SimMode};
use crate::cluster::{Cluster, ClusterHandle, Fleet};
use crate::config::Config;
use crate::drivers::{ClusterId, DEFAULT_STORED_REVISIONS, Settings};
use crate::health::script::Scripts;
use crate::model::app::Rules;
use crate::model::{AppName, Destinations, Diagnostic, text};
use crate::plan::app_selection::{self, Linked, Selection};
use crate::source;
use crate::source::live_cluster::LiveCluster;
use crate::source::tools::Tools;
use crate::source::{Input, Source};
use crate::workspace::{ScanReport, Workspace};

pub struct Connection {
    pub cluster: Arc<Scripted>,
    api: ClusterHandle,
    pub context: String,
    /// None for the simulator.
    server: Option<String>,
    pub default_namespace: String,
    contexts: Contexts,
}

fn bad_input(problem: Diagnostic) -> Failure {
    Exit::BadInput.because(problem)
}

pub fn own_scripts(global: &Global) -> Result<Scripts, Failure> {
    let Some(location) = global.health_dir.as_ref().or(global.configured.health_dir.as_ref()) else {
        return Ok(Scripts::default());
    };
    let (scripts, warning) = source::health_dir::load(location).map_err(bad_input)?;
    warning.inspect(|warning| output::warning(warning));
    Ok(scripts)
}

pub fn login(global: &Global) -> Login {
    // As for kubectl, a flag with an empty value is not set.
    let given = |flag: &Option<String>| flag.clone().filter(|value| !value.is_empty());
    Login {
        kubeconfig: global.kubeconfig.clone(),
        context: given(&global.context),
        cluster: given(&global.cluster),
        user: given(&global.user),
        server: given(&global.server),
        token: global.token.clone(),
        impersonate: given(&global.impersonate),
        impersonate_groups: global.impersonate_groups.clone(),
        insecure_skip_tls_verify: global.insecure_skip_tls_verify,
        request_timeout: global.request_timeout,
    }
}

/// The context is fixed here, so the one that is judged is the one that is used.
pub fn guard_context(global: &mut Global) {
    if global.configured.read_only_contexts.is_empty() {
        return;
    }
    global.context = login(global).context_name();
    let is_guarded = |context: &String| {
        global.configured.read_only_contexts.iter().any(|pattern| text::glob_matches(pattern, context))
    };
    global.guarded_context =
        global.context.clone().into_iter().chain(login(global).contexts_reached_by_flags()).find(is_guarded);
}

fn argocd_namespaces(global: &Global) -> Vec<String> {
    global
        .argocd_namespace
        .clone()
        .map_or_else(|| ["argocd", "argo-cd", "openshift-gitops"].map(String::from).to_vec(), |named| vec![named])
}

impl Connection {
    fn destinations(&self, global: &Global) -> Destinations {
        Destinations {
            here: self.server.clone().map(|server| (self.context.clone(), server)),
            contexts: global.configured.clusters.clone(),
            servers: self.contexts.by_server().into(),
            read_only_contexts: global.configured.read_only_contexts.clone(),
            ..Destinations::default()
        }
    }

    fn fleet(&self, global: &Global, is_headless: bool) -> Fleet {
        if self.server.is_none() {
            return Fleet::default();
        }
        let (home, contexts, login) = (self.cluster.clone(), self.contexts.clone(), login(global));
        let open = move |context: &str| match login.for_context(context).prepare(contexts.clone()) {
            Ok(target) if contexts.names().iter().any(|name| name == context) => {
                Ok((Arc::new(home.for_other(Arc::new(target.cluster))) as Arc<dyn Cluster>, target.server))
            }
            Err(ConnectError::Unusable(problem)) => {
                Err(Diagnostic { fix: Some("correct the kubeconfig, or clusters in the config".into()), ..problem })
            }
            _ => Err(Diagnostic::new(format!("the kubeconfig has no context {context:?}"))),
        };
        let on_note: fn(&str) = if is_headless { output::warning } else { |_| {} };
        let argocd_api = if global.no_argocd_api { ArgoCdApi::default() } else { ArgoCdApi::new(on_note) };
        Fleet::new(Arc::new(open), global.concurrency, argocd_api)
    }

    fn open(self, global: &Global, mut settings: Settings) -> Connected {
        let home = global.namespace.clone().unwrap_or(self.default_namespace.clone());
        (settings.destinations, settings.argocd_namespaces) =
            (self.destinations(global), [argocd_namespaces(global), vec![home.clone()]].concat());
        (settings.cluster, settings.fleet) =
            (ClusterId(self.context.clone()), self.fleet(global, settings.is_headless));
        // The context is the one that we connected to, whatever the kubeconfig says later.
        let login = Login { context: login(global).context_name(), ..login(global) };
        let for_rendering =
            self.server.is_some().then(|| Arc::new(ForRendering::new(self.api.clone(), login, settings.clone())) as _);
        Connected {
            workspace: Workspace::on(self.api, settings),
            context: self.context,
            home,
            contexts: self.contexts.names(),
            for_rendering,
        }
    }
}

fn simulator() -> Arc<dyn Cluster> {
    #[cfg(test)]
    if let Some(cluster) = super::test_harness::cluster() {
        return cluster;
    }
    Arc::new(Sim::start(SimMode::Rehearsal))
}

pub async fn connect(global: &Global) -> Result<Connection, Failure> {
    let scripts = own_scripts(global)?;

    let scripted = |cluster: Arc<dyn Cluster>| Arc::new(Scripted::new(cluster, scripts, argocd_namespaces(global)));
    let connection =
        |cluster: Arc<Scripted>, context: String, server: Option<String>, default_namespace: String, contexts| {
            Connection {
                contexts,
                api: ClusterHandle::with_concurrency(cluster.clone(), global.concurrency),
                cluster,
                context,
                server,
                default_namespace,
            }
        };
    if global.sim {
        return Ok(connection(scripted(simulator()), "simulator".into(), None, "default".into(), Contexts::default()));
    }
    match login(global).connect().await {
        Ok(target) => Ok(connection(
            scripted(Arc::new(target.cluster)),
            target.context,
            Some(target.server),
            target.default_namespace,
            target.contexts,
        )),
        Err(ConnectError::Unusable(problem)) => Err(bad_input(problem)),
        Err(ConnectError::NoKubeconfig) => {
            let fix = "run wavedeck demo to look around without a cluster, rehearse manifests with --sim, or pass --kubeconfig";
            Err(bad_input(Diagnostic::new("there is no kubeconfig, so no cluster to connect to").fix(fix)))
        }
    }
}

pub fn settings(global: &Global) -> Settings {
    Settings {
        state_namespace: global.state_namespace().to_owned(),
        protected_namespaces: global.configured.protected_namespaces.clone(),
        stored_revisions: global.configured.revision_history_limit.unwrap_or(DEFAULT_STORED_REVISIONS),
        read_only: global.is_read_only(),
        is_read_only_everywhere: global.read_only,
        all_clusters: global.all_clusters,
        is_headless: true,
        may_prompt_for_others: !global.all_clusters,
        concurrency: global.concurrency,
        is_direct: true,
        on_progress: |words| output::note(&format!("  {words}")),
        ..Settings::default()
    }
}

fn selection(args: &AppArgs) -> Selection {
    Selection { only: args.only.clone(), no_wait: args.no_wait.clone(), rules: args.rules }
}

/// Reads what comes through pipes.
fn open_inputs(paths: Vec<PathBuf>, args: &AppArgs, config: &Config) -> Result<(Vec<Input>, Tools), Failure> {
    let inputs = paths.into_iter().map(Input::open).collect::<Result<_, _>>().map_err(bad_input)?;
    Ok((inputs, args.render.tools(config).map_err(bad_input)?))
}

/// For work that may wait on a pipe or a program, so that a signal or `--timeout` can still end the command.
async fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Exit::Failed.because(Diagnostic::new(error.to_string())))
}

/// As it is read without a cluster: the destination is `-n`, else `default`.
fn source(global: &Global, (inputs, tools): (Vec<Input>, Tools), args: &AppArgs) -> Source {
    Source {
        name: args.app.clone(),
        inputs,
        namespace: global.namespace.clone().unwrap_or_else(|| "default".into()),
        options: args::merged(&args.sync_options),
        repo_map: args.repo_map.clone(),
        tools,
        applies_applications: args.apply_applications,
        destinations: Destinations { contexts: global.configured.clusters.clone(), ..Destinations::default() },
        ..Source::default()
    }
}

pub fn offline(global: &Global, paths: &[PathBuf], args: &AppArgs) -> Result<Linked, Failure> {
    let linked = source(global, open_inputs(paths.to_vec(), args, &global.configured)?, args)
        .load()
        .and_then(|platform| app_selection::link(platform, None, &BTreeMap::new(), &selection(args)));
    linked.map_err(|problems| Failure { exit: Exit::BadInput, problems })
}

pub struct Connected {
    pub workspace: Workspace,
    pub context: String,
    /// `-n`, else the context's namespace.
    pub home: String,
    /// All that the kubeconfig has.
    pub contexts: Vec<String>,
    /// None on the simulator.
    for_rendering: Option<Arc<dyn LiveCluster>>,
}

/// Returns once the source has been read.
pub async fn open(
    global: &Global,
    paths: &[PathBuf],
    args: &AppArgs,
    settings: Settings,
) -> Result<Connected, Failure> {
    let mut connected = begin_reading(global, paths, args, settings).await?;
    connected.workspace.until(|workspace| !workspace.direct().is_reading()).await;
    Failure::check(connected.workspace.source().iter().flat_map(|source| &source.problems))?;
    Ok(connected)
}

pub async fn begin_reading(
    global: &Global,
    paths: &[PathBuf],
    args: &AppArgs,
    settings: Settings,
) -> Result<Connected, Failure> {
    let (paths, flags, config) = (paths.to_vec(), args.clone(), global.configured.clone());
    let mut source = source(global, in_background(move || open_inputs(paths, &flags, &config)).await??, args);
    let connection = match connect(global).await {
        Ok(connection) => connection,
        Err(failure) => {
            // A mistake in the manifests is worth more to know than a missing kubeconfig.
            let problems = in_background(move || source.load().err()).await?;
            return Err(problems.map_or(failure, |problems| Failure { exit: Exit::BadInput, problems }));
        }
    };

    let mut connected = connection.open(global, Settings { adopt: args.adopt, selection: selection(args), ..settings });
    (source.cluster, source.destinations) =
        (connected.for_rendering.clone(), connected.workspace.settings().destinations.clone());
    (source.all_clusters, source.named_apps) = (global.all_clusters, args.only.clone());
    source.argocd_namespaces.clone_from(&connected.workspace.settings().argocd_namespaces);
    source.namespace.clone_from(&connected.home);
    connected.workspace.render_like(&source);
    connected.workspace.direct_mut().open_source(source);
    Ok(connected)
}

pub async fn open_without_source(global: &Global, settings: Settings) -> Result<Connected, Failure> {
    Ok(connect(global).await?.open(global, settings))
}

async fn open_with_tools(global: &Global, args: &AppArgs, settings: Settings) -> Result<(Connected, Source), Failure> {
    let mut connected = open_without_source(global, settings).await?;
    let source = Source {
        cluster: connected.for_rendering.clone(),
        destinations: connected.workspace.settings().destinations.clone(),
        name: None,
        argocd_namespaces: connected.workspace.settings().argocd_namespaces.clone(),
        ..source(global, open_inputs(Vec::new(), args, &global.configured)?, args)
    };
    connected.workspace.render_like(&source);
    Ok((connected, source))
}

/// With no source, but able to render a live Application at another revision.
pub async fn open_for_rendering(global: &Global, args: &AppArgs, settings: Settings) -> Result<Connected, Failure> {
    Ok(open_with_tools(global, args, settings).await?.0)
}

/// With the sources of the live Applications whose repositories are in `--repo-map`.
pub async fn open_attached(global: &Global, args: &AppArgs, settings: Settings) -> Result<Connected, Failure> {
    let (mut connected, source) = open_with_tools(global, args, settings).await?;
    connected.workspace.read_mapped_applications(source);
    Ok(connected)
}

impl Connected {
    /// The same for another cluster.
    pub fn beside(&self, api: &ClusterHandle) -> Self {
        let workspace = self.workspace.beside(api);
        let (context, home, contexts) =
            (workspace.settings().cluster.0.clone(), self.home.clone(), self.contexts.clone());
        Self { workspace, context, home, contexts, for_rendering: None }
    }
    /// One look at the namespace of `-n`, or at all of them.
    pub async fn scan(&self, global: &Global) -> Result<ScanReport, Failure> {
        self.workspace
            .scan_once([self.home.clone()].into(), global.focus().is_none())
            .await
            .map_err(|problem| Exit::Failed.because(problem))
    }
}

pub fn refuse_read_only(global: &Global, command: &str, instead: &str) -> Result<(), Failure> {
    let reason = global.guarded_context.as_ref().map_or("with --read-only".into(), |context| {
        format!("on {context}, which is in the config's readOnlyContexts")
    });
    let problem = Diagnostic::new(format!("{command} cannot run {reason}")).fix(format!("use {instead}"));
    if global.is_read_only() { Err(bad_input(problem)) } else { Ok(()) }
}

/// For a run of our own engine, whose apps may be in other clusters.
pub fn refuse_unwritable_clusters(workspace: &Workspace, apps: &[AppName]) -> Result<(), Failure> {
    let refusal = |app: &AppName| {
        let why = workspace.settings().why_not_written(workspace.direct_for(app).cluster())?;
        Some(
            Diagnostic::new(format!("{app} cannot be changed, since {}", why.message))
                .fix("leave it out of the run, or use plan or diff"),
        )
    };
    apps.iter().find_map(refusal).map_or(Ok(()), |problem| Err(bad_input(problem)))
}

/// Argo CD's order keeps none of our guarantees, so it never touches a real cluster.
pub fn refuse_foreign_rules(global: &Global, args: &AppArgs) -> Result<(), Failure> {
    let problem =
        Diagnostic::new("--rules argocd cannot be run on a real cluster").fix("use it with plan, or add --sim");
    if args.rules == Rules::ArgoCd && !global.sim { Err(bad_input(problem)) } else { Ok(()) }
}
