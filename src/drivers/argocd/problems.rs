//! What the Problems view needs to know of Argo CD's Applications.

use super::application::Application;
use super::index::ApplicationIndex;
use super::{board, why};
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::diagnose::describe::Tone;
use crate::diagnose::facts::Facts;
use crate::diagnose::problems::{AppTrouble, Change};
use crate::diagnose::why::{Cause, Recovery};
use crate::health::Status;
use crate::model::text::shell_word;
use crate::model::{Access, AppName};

/// Picks the Applications that one cluster's problems are to cover.
pub type IsCovered<'a> = &'a dyn Fn(&Application) -> bool;

/// The Applications that are busy, have failed or are Degraded, each with its explanation.
pub fn troubles(index: &ApplicationIndex, facts: Facts<'_>, is_covered: IsCovered<'_>) -> Vec<AppTrouble> {
    let is_troubled =
        |app: &Application| app.is_busy() || app.object.is_terminating() || app.overview.badge.tone == Tone::Bad;
    index
        .apps
        .iter()
        .filter(|(_, app)| is_troubled(app) && is_covered(app))
        .map(|(name, app)| trouble(index, name, app, facts))
        .collect()
}

fn trouble(index: &ApplicationIndex, name: &AppName, listed: &Application, facts: Facts<'_>) -> AppTrouble {
    let (app, nothing) = (&listed.with_object(listed.object.unpacked()), Inventory::default());
    let is_seen = app.is_shown_by(facts.view);
    let view = if is_seen { facts.view } else { ClusterView { store: None, inventory: &nothing } };
    let mut explanation =
        why::explain(index, app, &board::plan(name, app, view, board::Source::default()), view, facts.now);
    if explanation.cause.is_none() && app.health() == Status::Degraded {
        let cause = Cause::new("argocd-health", Recovery::Unknown, "Argo CD says that the app is Degraded");
        explanation.cause = Some(cause.fix("Look at its objects in Argo CD"));
    }
    if let Some((cause, cluster)) = explanation.cause.as_mut().zip(app.overview.cluster.as_ref()).filter(|_| !is_seen) {
        cause.evidence.push(format!("its objects are in another cluster, {cluster}"));
        cause.fixes.insert(0, format!("Look there: wavedeck why {}, or open its board", shell_word(name.as_str())));
    }
    let stated = app.object.timestamp("/status/health/lastTransitionTime");
    explanation.since =
        explanation.since.or(app.object.deleted_at()).or(app.started_at().filter(|_| app.is_out_of_sync())).or(stated);
    let own = match () {
        () if app.object.is_terminating() => Some(format!("{name} deletion")),
        () if app.is_busy() || app.is_out_of_sync() || !app.has_comparison() => Some(format!("{name} sync")),
        () => None,
    };
    let newer = app.newer_revision().map(|revision| format!("revision {revision}"));
    AppTrouble {
        app: name.clone(),
        destination: app.overview.destination.clone(),
        definition: (*facts.view.access() == Access::Home).then(|| app.object.id().clone()),
        cluster: app.overview.cluster.clone().filter(|_| !is_seen),
        blocks: own.into_iter().chain(newer).collect(),
        explanation,
    }
}

/// The last sync of each Application for this cluster.
pub fn changes(index: &ApplicationIndex, facts: Facts<'_>, is_covered: IsCovered<'_>) -> Vec<Change> {
    let change = |(name, app): (&AppName, &std::sync::Arc<Application>)| {
        let (at, revision) =
            app.overview.last_sync.as_ref().filter(|_| is_covered(app) && app.is_shown_by(facts.view))?;
        let words = format!("sync {revision} of {name} by Argo CD");
        Some(Change {
            at: *at,
            words,
            app: Some(name.clone()),
            namespace: app.overview.destination.clone(),
            object: None,
        })
    };
    index.apps.iter().filter_map(change).collect()
}
