//! Finds the context for an Application's destination, and makes sure that it leads to that very cluster.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;

use super::application::{Comparison, Resource};
use super::{Application, ApplicationIndex};
use crate::cluster::{ApiError, ClusterHandle, hub};
use crate::drivers::settings::Settings;
use crate::health::Status;
use crate::model::destination::{Match, is_a_name};

use crate::model::tracking::{self, Tracking};
use crate::model::{Object, ObjectId, fields, kinds, text};

/// How long another cluster has to answer before it counts as down.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(8);
/// How many of a destination's apps are looked for in the cluster, and how many objects of each.
const PROBES: usize = 4;

/// Another cluster as one Argo CD knows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Destination {
    /// The namespace of that Argo CD. Two may give one name to different clusters.
    installation: String,
    /// A server or a name.
    pub target: String,
}

impl Destination {
    /// None for an app of this cluster.
    pub fn of(app: &Application) -> Option<Self> {
        Some(Self { target: app.other_cluster.clone()?, installation: app.overview.controller_namespace.clone() })
    }

    /// Only for an app whose destination the config maps to the home cluster.
    pub fn mapped_here(app: &Application) -> Option<Self> {
        Some(Self {
            target: app.overview.mapped_here.clone()?,
            installation: app.overview.controller_namespace.clone(),
        })
    }

    fn key(&self) -> String {
        format!("{} {}", self.installation, self.target)
    }
}

pub struct Unreached {
    pub why: String,
    /// The context that did not answer, and that a login may help.
    pub tried: Option<ClusterHandle>,
}

pub type Route = Result<ClusterHandle, Unreached>;

/// `home` is the cluster that the Application is in.
pub async fn find(home: &ClusterHandle, settings: &Settings, index: &ApplicationIndex, app: &Application) -> Route {
    let (target, untried) = (app.other_cluster.as_deref().unwrap_or_default(), |why| Unreached { why, tried: None });
    let found = context_for(home, settings, app, target).await.map_err(untried)?;
    let context = &found.context;
    let api = settings.open_context(home, context).map_err(|problem| untried(problem.message))?;
    let failed = |why: String| Unreached { why, tried: Some(api.clone()) };
    let unanswered = |error: ApiError| match api.needs_login() {
        true => failed(format!(
            "the context {context} waits for a login ({})",
            error.message.trim_start_matches("login needed: ")
        )),
        false => failed(format!("the context {context} does not answer ({})", error.summary())),
    };
    if let Some(credentials) = api.cluster().credentials() {
        credentials.until_known().await.map_err(unanswered)?;
    }
    let check = async {
        // One failure is no outage, and a discovery tries for some seconds.
        if api.catalog().kinds.is_empty() || api.cluster().version().await.is_err() {
            api.reach().await.map_err(unanswered)?;
        }
        let destination = Destination::of(app);
        let key = destination.as_ref().map(Destination::key).unwrap_or_default();
        if settings.fleet.is_confirmed(&key, context) {
            return Ok(());
        }
        let others =
            index.apps.values().filter(|other| other.name != app.name && Destination::of(other) == destination);
        let apps = [app].into_iter().chain(others.filter(|other| has_deployed(other)).map(|other| &**other));
        match look_for_objects(&api, index, apps.collect(), found.is_explicit).await.map_err(unanswered)? {
            Evidence::Tracked => settings.fleet.confirm(&key, context),
            Evidence::None => {}
            Evidence::Against(id) => {
                return Err(untried(format!(
                    "the context {context} is not that cluster, since Argo CD's {} is not there; map {target} to the \
                     right context under clusters in the config",
                    id.short()
                )));
            }
        }
        Ok(())
    };
    match timeout(ANSWER_TIMEOUT, check).await {
        Ok(checked) => checked.map(|()| api),
        Err(_) => Err(failed(format!("the context {context} does not answer in {}", text::span(ANSWER_TIMEOUT)))),
    }
}

async fn context_for(
    home: &ClusterHandle,
    settings: &Settings,
    app: &Application,
    target: &str,
) -> Result<Match, String> {
    let known = hub::destinations_for(home, &settings.fleet, &settings.destinations, &app.object).await;
    let found = known.as_ref().unwrap_or(&settings.destinations).context_for(target);
    found.ok_or_else(|| {
        let why = match &known {
            _ if !is_a_name(target) => "no context has that server".to_owned(),
            Err(error) => format!("Argo CD's list of clusters cannot be read ({})", error.summary()),
            Ok(known) => match known.cluster_list.get(target) {
                Some(server) => format!("no context has its server, {server}"),
                None => "Argo CD has no cluster of that name".into(),
            },
        };
        format!("{why}; map {target} to a context under clusters in the config")
    })
}

enum Evidence {
    /// An object there has the tracking id of an app for this destination.
    Tracked,
    /// Argo CD has this object, and that cluster does not.
    Against(ObjectId),
    /// Nothing has been deployed there yet, or nothing may be read.
    None,
}

fn has_deployed(app: &Application) -> bool {
    app.overview.last_sync.is_some()
}

/// Makes sure that a destination which the config maps to the home cluster is that one, and notes it if not.
pub async fn check_mapping_to_home(
    home: &ClusterHandle,
    settings: &Settings,
    index: &ApplicationIndex,
    destination: &Destination,
) {
    if settings.fleet.is_confirmed(&destination.key(), &settings.cluster.0) {
        return;
    }
    let is_for_it =
        |app: &&Application| Destination::mapped_here(app).as_ref() == Some(destination) && has_deployed(app);
    let apps = index.apps.values().map(|app| &**app).filter(is_for_it).collect();
    match timeout(ANSWER_TIMEOUT, look_for_objects(home, index, apps, true)).await {
        Ok(Ok(Evidence::Tracked)) => settings.fleet.confirm(&destination.key(), &settings.cluster.0),
        Ok(Ok(Evidence::Against(_))) => drop(settings.destinations.refuted().insert(destination.target.clone())),
        _ => {}
    }
}

/// `is_explicit` says that the config names this context for their destination.
async fn look_for_objects(
    api: &ClusterHandle,
    index: &ApplicationIndex,
    apps: Vec<&Application>,
    is_explicit: bool,
) -> Result<Evidence, ApiError> {
    let mut evidence = Evidence::None;
    for app in apps.into_iter().take(PROBES) {
        let app = app.with_object(app.object.unpacked());
        let settings = ObjectId::new(kinds::CONFIG_MAP, &app.overview.controller_namespace, tracking::SETTINGS);
        let settings = index.inventory.lookup(&settings).object();
        let must_exist =
            |resource: &Resource| matches!(resource.comparison, Comparison::Synced | Comparison::Extraneous);
        let was_applied = |resource: &Resource| {
            app.attempts().iter().any(|attempt| attempt.id == resource.id && !attempt.was_refused)
        };
        // Argo CD calls an app Missing when its objects are gone.
        let is_lost = |resource: &Resource| was_applied(resource) && app.health() != Status::Missing;
        // Argo CD marks no CRD, and to read a Secret would download its data.
        let is_telling =
            |resource: &&Resource| !resource.is_hook && ![kinds::CRD, kinds::SECRET].contains(&resource.id.kind);
        let mut probes: Vec<&Resource> = app.resources().iter().filter(is_telling).collect();
        probes.sort_by_key(|resource| !must_exist(resource));
        let reads: Vec<_> = probes.iter().take(PROBES).map(|resource| api.get(&resource.id, None)).collect();
        for (resource, read) in probes.iter().zip(join_all(reads).await) {
            match read {
                Ok(Some(live)) if is_tracked(&app, &live, settings) => return Ok(Evidence::Tracked),
                // An app may be about to take an object over, but only the operator can vouch for that.
                Ok(Some(_)) if must_exist(resource) || was_applied(resource) || !is_explicit => {
                    evidence = Evidence::Against(resource.id.clone())
                }
                Ok(None) if must_exist(resource) || is_lost(resource) => {
                    evidence = Evidence::Against(resource.id.clone())
                }
                Err(error) if !error.cause.is_refusal() => return Err(error),
                _ => {}
            }
        }
    }
    Ok(evidence)
}

fn is_tracked(app: &Application, live: &Object, settings: Option<&Object>) -> bool {
    let tracking = Tracking::of(settings);
    let has_label = tracking.own_label(&app.name, live).is_some_and(|(key, value)| live.label(key) == Some(&value));
    match live.app() {
        Some(owner) if tracking.reads_annotation_of(live) => *owner == app.name,
        // Without the settings, the label that it tracks by is unknown.
        owner => has_label || (owner.is_none() && settings.is_none() && fields::was_written_by_argo_cd(live)),
    }
}
