//! Where a request looks for the app's objects and manifests: in another cluster, and in Argo CD's API.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::ArgoClient;
use crate::cluster::inventory::Inventory;
use crate::cluster::{ClusterHandle, Detail, InventoryCache, Priority};
use crate::drivers::argocd::route::{self, Destination};
use crate::drivers::argocd::{
    Application, PreparedRequest, Request, Stepping, api_details, delete_hooks, stepping, why,
};
use crate::model::App;
use crate::model::revision::Commit;
use crate::model::text::{self, capitalized};

/// A cluster that is in trouble must not keep anyone from ending a sync.
const SHORT_WAIT: Duration = Duration::from_secs(3);
/// What has not been listed by then counts as unseen.
const LIST_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(super) struct OtherCluster {
    need: Need,
    /// None until it has been looked for.
    found: Option<(Destination, Result<Watched, String>)>,
}

/// How much a request depends on the app's objects.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    #[default]
    None,
    /// Only to record what went wrong.
    Little,
    Much,
}

struct Watched {
    api: ClusterHandle,
    cache: InventoryCache,
    inventory: Inventory,
}

impl OtherCluster {
    pub fn prepare_for(&mut self, request: &Request) {
        self.need = self.need.max(match request {
            Request::Refresh { .. } | Request::PauseAutoSync => Need::None,
            Request::Terminate | Request::Close | Request::DeleteOnly => Need::Little,
            _ => Need::Much,
        });
    }

    pub fn prepare_for_diff(&mut self) {
        self.need = Need::Much;
    }

    pub fn destination(&self) -> Option<&Destination> {
        self.found.as_ref().map(|(destination, _)| destination)
    }

    fn watched(&self) -> Option<&Watched> {
        self.found.as_ref()?.1.as_ref().ok()
    }

    pub fn inventory(&self) -> Option<&Inventory> {
        self.watched().map(|watched| &watched.inventory)
    }

    pub async fn changed(&self) {
        match self.watched() {
            Some(watched) => watched.cache.changed().await,
            None => pending().await,
        }
    }
}

impl ArgoClient {
    /// The cluster that the app deploys to. None if that cannot be reached.
    pub(super) fn objects_api(&self) -> Option<&ClusterHandle> {
        let is_here = self.index.find(&self.name).is_none_or(|(_, app)| app.other_cluster.is_none());
        match &self.other.found {
            Some(_) => self.other.watched().map(|watched| &watched.api),
            None => is_here.then_some(self.api()),
        }
    }

    /// What was found stays once the Application has gone, since its deletion is followed to the end.
    pub(super) async fn look_at_other_cluster(&mut self) {
        let app = self.app().ok();
        if let Some(app) = &app {
            let destination = Destination::of(app).filter(|_| self.other.need > Need::None);
            if self.other.found.as_ref().map(|(known, _)| known) != destination.as_ref() {
                self.other.found = match destination {
                    Some(destination) => Some((destination, self.connect(app).await)),
                    None => None,
                };
            }
        }
        let Some((_, Ok(Watched { api, cache, inventory }))) = &mut self.other.found else { return };
        let scopes = app.iter().flat_map(|app| app.scopes_with_pods());
        if scopes.filter(|scope| cache.watch(scope.clone(), Detail::Slim)).count() > 0 || !cache.is_loaded() {
            let loaded = async {
                while !cache.is_loaded() {
                    cache.changed().await;
                }
            };
            timeout(if self.other.need == Need::Much { LIST_TIMEOUT } else { SHORT_WAIT }, loaded).await.ok();
        }
        *inventory = cache.inventory(api.catalog(), &self.settings.destinations);
    }

    async fn connect(&self, app: &Application) -> Result<Watched, String> {
        let limit = if self.other.need == Need::Much { Duration::MAX } else { SHORT_WAIT };
        let route = timeout(limit, route::find(self.api(), &self.settings, &self.index, app)).await;
        let api = route
            .map_err(|_| format!("it does not answer in {}", text::span(limit)))?
            .map_err(|unreached| unreached.why)?;
        Ok(Watched {
            cache: InventoryCache::new(api.clone(), Priority::Foreground),
            inventory: Inventory::new(api.catalog()),
            api,
        })
    }

    pub(super) fn look_again_for_missing_kinds(&mut self) {
        self.watcher.look_again_for_missing_kinds();
        self.other.watched().inspect(|watched| watched.cache.look_again_for_missing_kinds());
    }

    pub(super) fn why_unseen(&self, app: &Application) -> String {
        let why = self.other.found.as_ref().and_then(|(_, found)| found.as_ref().err());
        let why = why.map(|why| format!(", and cannot be seen: {why}")).unwrap_or_default();
        format!("its objects are in another cluster, {}{why}", app.overview.cluster.as_deref().unwrap_or_default())
    }

    /// Tells a review which other cluster it is about.
    pub(super) fn name_cluster_in(&self, prepared: &mut PreparedRequest) {
        let Some(app) = self.app().ok().filter(|app| app.other_cluster.is_some()) else { return };
        let is_unseen = self.objects_api().is_none();
        let words = if is_unseen {
            Some(format!("{}.", capitalized(&self.why_unseen(&app))))
        } else {
            why::place_note(&app, self.view())
        };
        prepared.cluster.clone_from(&app.overview.cluster);
        prepared.unseen = words.clone().filter(|_| is_unseen && self.other.need == Need::Much);
        prepared.lead.splice(0..0, words);
    }

    /// The manifests that the operator has given, as opposed to those from the API, which each client reads itself.
    pub fn own_source(&self) -> Option<Arc<App>> {
        self.source.clone().filter(|_| self.source_rendered_from.is_none())
    }

    /// The workspace reads the checkouts of the home cluster's apps only.
    async fn render_checkout(&mut self, app: &Application) -> Option<Arc<App>> {
        let rehearser = self.rehearser.as_ref().filter(|_| app.other_cluster.is_some())?;
        app.overview.repositories.iter().find(|url| rehearser.has_checkout(url))?;
        let rendered = self.rehearse(app, &app.pinned_head()).await;
        rendered.inspect_err(|problem| self.say(&format!("warning: {problem}"))).ok().map(|plan| plan.app.clone())
    }

    /// Where the caller has not given the manifests, the API or a checkout may. Gives the commit that a sync would be of.
    pub(super) async fn read_missing_source(&mut self, request: &Request) -> Option<Commit> {
        let is_a_sync = request.syncs_the_source();
        let app =
            self.app().ok().filter(|_| is_a_sync || matches!(request, Request::Delete(_) | Request::ResumeAutoSync))?;
        let pinned = Some(app.pinned_head());
        if self.own_source().is_none() && (self.source.is_none() || self.source_rendered_from != pinned) {
            (self.source, self.commit, self.source_rendered_from) = (None, None, None);
            (self.source, self.commit) = match self.settings.fleet.argocd_api.of(&app.object).await {
                Some(api) => api_details::read_source(&api, &app).await,
                None => (Some(self.render_checkout(&app).await?), None),
            };
            self.source_rendered_from = pinned;
        }
        self.commit.clone().filter(|_| is_a_sync)
    }

    /// With the hooks of the manifests from the API, where the caller knew of none.
    pub(super) fn with_declared_hooks(&self, request: &Request) -> Request {
        match (request, self.source.as_deref()) {
            (Request::Step(given @ Stepping { declared_hooks: None, .. }), Some(source)) => Request::Step(Stepping {
                declared_hooks: Some(stepping::declared_early_hooks(source)),
                ..given.clone()
            }),
            (Request::Delete(None), Some(source)) => Request::Delete(Some(delete_hooks::declared(source))),
            _ => request.clone(),
        }
    }
}
