//! What Argo CD's API adds to the one Application in focus.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Application;
use super::revisions::Pinned;
use crate::cluster::ClusterHandle;
use crate::cluster::argocd_api::{ApplicationApi, ApplicationObjects};
use crate::drivers::settings::Settings;
use crate::health::Health;
use crate::model::revision::Commit;
use crate::model::{Access, App, AppName, JsonExt, Manifest, ObjectId};

/// A repo server in trouble must not hold up the answer to why an app is.
const SOURCE_TIMEOUT: Duration = Duration::from_secs(5);

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Without a change, only the session can have ended or begun.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Details {
    api: ApplicationApi,
    /// That of the Application when these were read.
    pub version: String,
    pinned: Pinned,
    /// The manifests, with the hooks.
    pub source: Option<Arc<App>>,
    pub commit: Option<Commit>,
    pub health: BTreeMap<ObjectId, Health>,
}

#[derive(Default)]
pub struct ApiDetails {
    focus: Option<Focus>,
}

struct Focus {
    name: AppName,
    app: Arc<Application>,
    details: Option<Details>,
    objects: Option<ClusterHandle>,
    /// None until the first read has ended.
    read_at: Option<Instant>,
    reading: JoinSet<Option<Details>>,
}

/// The manifests and the commit of what Argo CD last compared, as far as its API gives them in time.
pub async fn read_source(api: &ApplicationApi, app: &Application) -> (Option<Arc<App>>, Option<Commit>) {
    let pinned = Some(app.pinned_head()).filter(|pinned| pinned.is_complete() && app.has_comparison());
    let source = async {
        let pinned = pinned.as_ref()?;
        let bodies =
            timeout(SOURCE_TIMEOUT, api.manifests(&pinned.revisions, pinned.is_multi_source)).await.ok()?.ok()?;
        let manifests = bodies.into_iter().map(|body| Manifest::new(body, None).ok()).collect::<Option<_>>()?;
        let source = App::new(app.name.clone(), "Argo CD's API".into(), app.destination(), manifests);
        Some(Arc::new(App { options: app.options(), ..source }))
    };
    let commit = async {
        let pinned = pinned.as_ref()?;
        let (url, sha) = pinned.commit_against(app.pinned_live().as_ref())?;
        api.commit(sha, pinned.sources.iter().position(|source| source.text("/repoURL") == url)?).await.ok()
    };
    futures::join!(source, commit)
}

async fn read(settings: &Settings, app: &Application, known: Option<Details>) -> Option<Details> {
    let (api, pinned) = (settings.fleet.argocd_api.of(&app.object).await?, app.pinned_head());
    let source = async {
        match known.filter(|known| known.pinned == pinned && known.source.is_some()) {
            Some(known) => (known.source, known.commit),
            None => read_source(&api, app).await,
        }
    };
    let ((source, commit), tree) = futures::join!(source, timeout(SOURCE_TIMEOUT, api.tree()));
    let health = tree.into_iter().flatten().flatten().filter_map(|node| Some((node.id, node.health?))).collect();
    Some(Details { api, version: app.object.version().to_owned(), pinned, source, commit, health })
}

impl Focus {
    fn due(&self) -> Option<Instant> {
        let has_changed = self.details.as_ref().is_some_and(|details| details.version != self.app.object.version());
        Some(
            self.read_at.filter(|_| self.reading.is_empty())?
                + if has_changed { SHORTEST_PAUSE } else { LONGEST_PAUSE },
        )
    }
}

impl ApiDetails {
    /// Follows this app, and no longer that of the call before.
    pub fn want(
        &mut self,
        wanted: Option<(AppName, Arc<Application>)>,
        home: &ClusterHandle,
        settings: &Arc<Settings>,
    ) {
        let Some((name, app)) = wanted.filter(|_| settings.fleet.argocd_api.is_on()) else { return self.focus = None };
        self.focus.take_if(|focus| focus.name != name || focus.app.object.uid() != app.object.uid());
        let (reading, details, objects, read_at) = Default::default();
        let focus = self.focus.get_or_insert(Focus { name, app: app.clone(), details, objects, read_at, reading });
        focus.app = app.clone();
        focus.objects = focus.details.as_ref().filter(|_| app.other_cluster.is_some()).map(|details| {
            focus.objects.take().unwrap_or_else(|| {
                let declared = app.resources().iter().map(|resource| resource.id.clone()).collect();
                let cluster = Arc::new(ApplicationObjects::new(details.api.clone(), declared));
                settings.fleet.wrap(settings.hub(home), cluster, Access::ArgoCdApi(focus.name.clone()))
            })
        });
        let is_first = focus.read_at.is_none() && focus.reading.is_empty();
        if is_first || focus.due().is_some_and(|due| due <= Instant::now()) {
            let delay = if is_first { settings.selection_time() } else { Duration::ZERO };
            let (settings, known) = (settings.clone(), focus.details.clone());
            focus.reading.spawn(async move {
                sleep(delay).await;
                read(&settings, &app, known).await
            });
        }
    }

    fn focus_on(&self, name: &AppName) -> Option<&Focus> {
        self.focus.as_ref().filter(|focus| focus.name == *name)
    }

    pub fn of(&self, name: &AppName) -> Option<&Details> {
        self.focus_on(name)?.details.as_ref()
    }

    /// The app's objects as the API shows them. Nothing is read until someone asks for them.
    pub fn objects_of(&self, name: &AppName) -> Option<&ClusterHandle> {
        self.focus_on(name)?.objects.as_ref()
    }

    pub fn is_loading(&self) -> bool {
        self.focus.as_ref().is_some_and(|focus| focus.read_at.is_none())
    }

    /// Returns once a read has ended, or the next is due. Nothing is lost if the future is dropped.
    pub async fn turn(&mut self) {
        let Some(focus) = &mut self.focus else { return pending().await };
        match focus.due() {
            Some(due) => sleep_until(due).await,
            None => {
                (focus.details, focus.read_at) =
                    (focus.reading.join_next().await.and_then(Result::ok).flatten(), Some(Instant::now()))
            }
        }
    }
}
