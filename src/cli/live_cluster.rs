//! Answers the questions that rendering asks of the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use secrecy::ExposeSecret;
use serde_json::json;
use tokio::runtime::Handle;

use crate::cluster::kube::Login;
use crate::cluster::{ApiError, ApiErrorKind, ApiResult, ClusterHandle, Detail, retrying, scan};
use crate::drivers::{Settings, records};
use crate::model::{AppName, Diagnostic, Object, ObjectId, WatchScope};
use crate::source::live_cluster::{Capabilities, HelmLogin, LiveCluster, ReadError};

pub struct ForRendering {
    api: ClusterHandle,
    login: Login,
    /// Those of the home cluster.
    settings: Settings,
    runtime: Handle,
    /// Asked once, so that a chart renders the same before and after this run installs a CRD.
    capabilities: OnceLock<Capabilities>,
    others: Mutex<BTreeMap<String, Arc<ForRendering>>>,
}

impl ForRendering {
    pub fn new(api: ClusterHandle, login: Login, settings: Settings) -> Self {
        let (runtime, capabilities) = (Handle::current(), OnceLock::new());
        Self { api, login, settings, runtime, capabilities, others: Mutex::default() }
    }

    fn ask<T, Answer: Future<Output = ApiResult<T>>>(
        &self,
        api: &ClusterHandle,
        request: impl Fn() -> Answer,
    ) -> Result<T, ReadError> {
        let answer = async {
            api.known_catalog().await?;
            retrying(scan::LIST_RETRY_TIMEOUT, request).await
        };
        self.runtime.block_on(answer).map_err(|ApiError { cause, message, .. }| match cause {
            ApiErrorKind::Forbidden => ReadError::Forbidden(message),
            _ => ReadError::Failed(message),
        })
    }
}

impl LiveCluster for ForRendering {
    fn capabilities(&self) -> Result<Capabilities, ReadError> {
        if let Some(known) = self.capabilities.get() {
            return Ok(known.clone());
        }
        let (version, catalog) = (self.ask(&self.api, || self.api.cluster().version())?, self.api.catalog());
        let names = |only_stored: bool| {
            let kinds = catalog.kinds.values().filter(|info| info.stored || !only_stored);
            let served = kinds
                .flat_map(|info| info.versions.iter().map(|version| (info.kind.api_version(version), &info.kind.kind)));
            Vec::from_iter(
                served.flat_map(|(version, kind)| [format!("{version}/{kind}"), version]).collect::<BTreeSet<_>>(),
            )
        };
        let found = || Capabilities { version, api_versions: names(false), stored_api_versions: names(true) };
        Ok(self.capabilities.get_or_init(found).clone())
    }

    fn get(&self, id: &ObjectId) -> Result<Option<Object>, ReadError> {
        self.ask(self.api.home(), || self.api.home().get(id, None))
    }

    fn list(&self, scope: &WatchScope) -> Result<Vec<Object>, ReadError> {
        self.ask(self.api.home(), || async {
            match self.api.home().list(scope, Detail::Whole).await {
                Err(error) if error.cause == ApiErrorKind::KindMissing => Ok(Vec::new()),
                listed => Ok(listed?.objects),
            }
        })
    }

    fn has_synced(&self, app: &AppName) -> Result<bool, ReadError> {
        let record = self.runtime.block_on(records::read(&self.api, &self.settings.state_namespace, app));
        Ok(record.map_err(|problem| ReadError::Failed(problem.message))?.is_some_and(|record| record.has_synced()))
    }

    fn other(&self, context: &str) -> Result<Arc<dyn LiveCluster>, Diagnostic> {
        let mut others = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = others.get(context) {
            return Ok(known.clone());
        }
        let _runtime = self.runtime.enter();
        let other = Arc::new(Self::new(
            self.settings.open_context(&self.api, context)?,
            self.login.for_context(context),
            self.settings.clone(),
        ));
        others.insert(context.to_owned(), other.clone());
        Ok(other)
    }

    /// Variables, since a token on a command line can be read by every user of the machine.
    fn helm_login(&self) -> Result<HelmLogin, ReadError> {
        let failed = |why: &dyn std::fmt::Display| ReadError::Failed(format!("cannot tell Helm how to log in: {why}"));
        let login = &self.login;
        let (mut paths, cluster, user) = login.files_cluster_and_user().map_err(|problem| failed(&problem.message))?;
        // Helm has no flag for a cluster or a user, so it gets a context of ours in front of the user's files.
        let name = "wavedeck-lookup";
        let config = json!({"apiVersion": "v1", "kind": "Config", "contexts": [{"name": name, "context": {"cluster": cluster, "user": user}}]});
        let mut file = tempfile::NamedTempFile::new().map_err(|error| failed(&error))?;
        file.write_all(config.to_string().as_bytes()).map_err(|error| failed(&error))?;
        paths.insert(0, file.path().to_owned());
        // An empty one overrides any that the user has exported for another cluster.
        let texts = [
            ("HELM_KUBECONTEXT", name.to_owned()),
            ("HELM_KUBEAPISERVER", login.server.clone().unwrap_or_default()),
            ("HELM_KUBETOKEN", login.token.as_ref().map(|token| token.expose_secret().to_owned()).unwrap_or_default()),
            ("HELM_KUBEASUSER", login.impersonate.clone().unwrap_or_default()),
            ("HELM_KUBEASGROUPS", login.impersonate_groups.join(",")),
            ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", login.insecure_skip_tls_verify.to_string()),
        ];
        let mut variables = Vec::from(texts.map(|(name, value)| (name, value.into())));
        variables.push(("KUBECONFIG", std::env::join_paths(paths).map_err(|error| failed(&error))?));
        Ok(HelmLogin { variables, _kubeconfig: Some(file) })
    }
}
