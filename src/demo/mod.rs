//! The platform behind `wavedeck demo`: real syncs on the simulator, played up to its incidents.

mod argocd;
mod controller;
mod incidents;
mod repository;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

pub use self::incidents::{Demo, INCIDENTS, Place};
use self::repository::Repository;
use crate::cluster::argocd_api::ArgoCdApi;
use crate::cluster::sim::{Sim, SimMode, seed};
use crate::cluster::{ApiResult, Cluster, ClusterHandle, DEFAULT_CONCURRENCY, Fleet};
use crate::drivers::{ClusterId, Settings};
use crate::model::{Destinations, ObjectId};
use crate::source;
use crate::source::{Input, Source};
use crate::workspace::Workspace;
use crate::workspace::unattended_sync::play;

pub const HOME: &str = "demo";
const OTHER: &str = "eu-1";
const PLATFORM: &str = include_str!("platform.yaml");
/// For every app that has no part in the incident.
const SERVICE: &str = include_str!("service.yaml");
const ORPHANS: &str = include_str!("orphans.yaml");
const CERTS: &str = include_str!("certs.yaml");
const POSTGRES: &str = include_str!("postgres.yaml");
const SHOP: &str = include_str!("shop.yaml");
const SHOP_RETIRED: &str = include_str!("shop-retired.yaml");
const SHOP_NEW: &str = include_str!("shop-new.yaml");
const SEARCH: &str = include_str!("search.yaml");
const REPORTS: &str = include_str!("reports.yaml");
const PREVIEWS: &str = include_str!("previews.yaml");
const PREVIEW_17: &str = include_str!("preview-17.yaml");

/// Call this on a paused clock: minutes pass in it.
pub async fn prepare(read_only: bool) -> (Workspace, Demo) {
    let [sim, other] = [(); 2].map(|()| Arc::new(Sim::start(SimMode::Rehearsal)));
    // A simulator that refused a write would only make a tidier demo.
    argocd::install(ClusterHandle::new(sim.clone()), ClusterHandle::new(other.clone())).await.ok();
    let mut earlier = Workspace::new(sim.clone(), Settings { operator: "pipeline@ci".into(), ..Settings::default() });
    earlier.direct_mut().open_source(platform(&[
        ("shop", &[SHOP, SHOP_RETIRED]),
        ("previews", &[PREVIEWS, PREVIEW_17]),
        ("search", &[]),
        ("reports", &[&SERVICE.replace("NAME", "reports").replace("settings", "queries")]),
    ]));
    play(&mut earlier, |_| true, Duration::from_secs(120)).await;
    drop(earlier);

    add_orphans(&ClusterHandle::new(sim.clone())).await.ok();

    let settings = settings_with(other);
    let mut workspace = Workspace::new(sim.clone(), settings.clone());
    workspace.render_with(Arc::new(Repository(settings)));
    workspace.add_all_apps();
    let reverted = SHOP.replace("theme: autumn", "theme: winter");
    let present = |shop: &str| {
        platform(&[
            ("shop", &[shop, SHOP_NEW]),
            ("previews", &[PREVIEWS]),
            ("search", &[SEARCH]),
            ("reports", &[REPORTS]),
        ])
    };
    workspace.direct_mut().open_source(present(&reverted.replace("registry:2.8", "registry:2.9-unpullable")));
    play(&mut workspace, |app| ["shop", "search", "reports"].contains(&app.as_str()), Duration::from_secs(195)).await;
    workspace.direct_mut().open_source(present(&reverted));
    play(&mut workspace, |_| false, Duration::from_millis(100)).await;
    if read_only {
        workspace.make_read_only();
    }
    (workspace, Demo(sim))
}

fn settings_with(other: Arc<Sim>) -> Settings {
    let open = move |_: &str| Ok((other.clone() as Arc<dyn Cluster>, format!("https://{OTHER}.invalid")));
    let destinations = Destinations {
        here: Some((HOME.into(), format!("https://{HOME}.invalid"))),
        contexts: [(OTHER.into(), OTHER.into())].into(),
        ..Destinations::default()
    };
    Settings {
        operator: "you@demo".into(),
        cluster: ClusterId(HOME.into()),
        destinations,
        fleet: Fleet::new(Arc::new(open), DEFAULT_CONCURRENCY, ArgoCdApi::default()),
        all_clusters: true,
        follow: true,
        prune: true,
        ..Settings::default()
    }
}

fn documents(text: &str) -> Vec<Value> {
    source::values(&Input::text("demo.yaml", text)).unwrap_or_default()
}

/// What others have put in the cluster, for the Problems and incident views to find.
async fn add_orphans(api: &ClusterHandle) -> ApiResult<()> {
    for orphan in documents(ORPHANS) {
        seed::apply(api, &orphan).await?;
    }
    let Some(stuck) = api.get(&ObjectId::of_namespace("pr-9"), None).await? else { return Ok(()) };
    seed::delete(api, &stuck).await.map(drop)
}

fn platform(special: &[(&str, &[&str])]) -> Source {
    let definitions = Input::text("platform.yaml", PLATFORM);
    let sets = source::values(&definitions).unwrap_or_default();
    let names = sets
        .iter()
        .flat_map(|set| set["spec"]["generators"][0]["list"]["elements"].as_array())
        .flatten()
        .filter_map(|element| element["name"].as_str());
    let mut texts: BTreeMap<&str, String> = names.map(|name| (name, SERVICE.replace("NAME", name))).collect();
    texts.extend(
        [("certs", &[CERTS][..]), ("postgres", &[POSTGRES])]
            .iter()
            .chain(special)
            .map(|(name, files)| (*name, files.join("---\n"))),
    );
    let embedded =
        texts.into_iter().map(|(name, text)| (name.to_owned(), Input::text(&format!("{name}.yaml"), &text))).collect();
    Source { inputs: vec![definitions], embedded, ..Source::default() }
}
