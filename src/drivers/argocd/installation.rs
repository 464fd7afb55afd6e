//! The settings and the controller of the Argo CD that runs an Application.

use std::time::Duration;

use jiff::Timestamp;

use super::application::Activity;
use super::{Application, ApplicationIndex};
use crate::cluster::Lookup;
use crate::cluster::inventory::Inventory;
use crate::health;
use crate::health::Status;
use crate::model::{JsonExt, Object, ObjectId, kinds, text, tracking};

const TIMEOUT: &str = "controller.sync.timeout.seconds";
/// How long a refresh may wait before that says something about a controller without a ready pod.
const ANSWER_TIME: Duration = Duration::from_secs(10);
/// Argo CD compares each app every two to three minutes, unless `timeout.reconciliation` says otherwise.
const DEFAULT_IDLE_LIMIT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub struct Installation<'a> {
    inventory: &'a Inventory,
    home: &'a str,
}

impl ApplicationIndex {
    pub(super) fn installation<'a>(&'a self, app: &'a Application) -> Installation<'a> {
        Installation { inventory: &self.inventory, home: &app.overview.controller_namespace }
    }

    /// Why the controller does not act on this app, as far as that can be seen.
    pub fn controller_problem(&self, app: &Application, now: Timestamp) -> Option<String> {
        self.controller_problem_after(app, now, ANSWER_TIME)
    }

    /// The controller may run outside this cluster, so the lack of a pod says nothing. What it does decides.
    pub fn controller_problem_after(
        &self,
        app: &Application,
        now: Timestamp,
        controller_timeout: Duration,
    ) -> Option<String> {
        let installation = self.installation(app);
        let skip = app.object.annotation("argocd.argoproj.io/skip-reconcile").map(str::to_lowercase);
        if skip.is_some_and(|value| ["1", "t", "true"].contains(&&*value)) {
            return Some("it is annotated argocd.argoproj.io/skip-reconcile".into());
        }
        // A controller whose pod is ready may only be busy.
        if installation.controllers().next().is_some() {
            return None;
        }
        let siblings = self.apps.values().filter(|other| other.overview.controller_namespace == installation.home);
        let idle_time = siblings.filter_map(|other| other.reconciled_at()).max().map(|at| since(at, now));
        let sign = if installation.controller_pods().next().is_some() {
            format!("no application-controller pod is ready in {}", installation.home)
        } else if let Some(waited) = unanswered(app, now, controller_timeout) {
            format!("it has not answered a refresh for {}", text::span(waited))
        } else {
            let idle_time =
                idle_time.filter(|time| installation.longest_silence().is_some_and(|limit| *time > limit))?;
            format!("it has compared no Application for {}", text::span(idle_time))
        };
        Some(format!("the controller seems to be down: {sign}"))
    }

    /// The operation was told to terminate, and the controller does not answer.
    pub fn cannot_terminate(&self, app: &Application, now: Timestamp, controller_timeout: Duration) -> bool {
        let waited = if self.installation(app).controllers().next().is_some() {
            controller_timeout
        } else {
            controller_timeout.min(ANSWER_TIME)
        };
        app.activity == Activity::Terminating && unanswered(app, now, waited).is_some()
    }
}

fn since(at: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(at).try_into().unwrap_or_default()
}

fn unanswered(app: &Application, now: Timestamp, controller_timeout: Duration) -> Option<Duration> {
    app.refresh_requested_at().map(|at| since(at, now)).filter(|waited| *waited >= controller_timeout)
}

impl<'a> Installation<'a> {
    fn config(self, name: &str) -> Lookup<'a> {
        self.inventory.lookup(&ObjectId::new(kinds::CONFIG_MAP, self.home, name))
    }

    fn setting(self, name: &str, key: &str) -> &'a str {
        self.config(name).object().map_or("", |config| config.json()["data"][key].text(""))
    }

    fn controller_pods(self) -> impl Iterator<Item = &'a Object> {
        self.inventory.of_kind(&kinds::POD, self.home).filter(|pod| pod.id().name.contains("application-controller"))
    }

    fn controllers(self) -> impl Iterator<Item = &'a Object> {
        self.controller_pods().filter(|pod| health::of(pod).status == Status::Healthy)
    }

    /// None where the controller may rightly do nothing for any length of time, or its settings cannot be seen.
    fn longest_silence(self) -> Option<Duration> {
        self.config(tracking::SETTINGS).object()?;
        match self.setting(tracking::SETTINGS, "timeout.reconciliation") {
            "" => Some(DEFAULT_IDLE_LIMIT),
            interval => text::duration(interval)
                .ok()
                .filter(|time| !time.is_zero())
                .map(|time| DEFAULT_IDLE_LIMIT.max(time.saturating_mul(3))),
        }
    }

    pub fn judges_applications(self) -> bool {
        !self.setting(tracking::SETTINGS, "resource.customizations.health.argoproj.io_Application").is_empty()
            || self.setting(tracking::SETTINGS, "resource.customizations").contains("argoproj.io/Application:")
    }

    pub fn allows_replace(self) -> bool {
        self.setting(tracking::PARAMETERS, "server.sync.replace.allowed") != "false"
    }

    /// Whether a timeout will end an operation that began then.
    pub fn describe(self, began: Timestamp, now: Timestamp) -> String {
        let parameters = match self.config(tracking::PARAMETERS) {
            Lookup::Unknown(_) => {
                return format!("Cannot see {}, so whether {TIMEOUT} will end it is unknown.", tracking::PARAMETERS);
            }
            lookup => lookup.object(),
        };
        let limit = Duration::from_secs(self.setting(tracking::PARAMETERS, TIMEOUT).parse().unwrap_or(0));
        let spent = since(began, now);
        let fate = match limit.checked_sub(spent) {
            _ if limit.is_zero() => format!("No timeout will end it: {TIMEOUT} is not set."),
            Some(left) => format!("{TIMEOUT} ends it in {}.", text::span(left)),
            None => format!("{TIMEOUT} should have ended it {} ago.", text::span(spent - limit)),
        };
        // The controller reads its parameters only when it starts.
        let entries = parameters.into_iter().flat_map(|config| config.json().list("/metadata/managedFields"));
        let changed = entries
            .filter(|entry| entry["fieldsV1"]["f:data"][format!("f:{TIMEOUT}")].is_object())
            .filter_map(|entry| entry.text("/time").parse::<Timestamp>().ok())
            .max();
        let start = |pod: &Object| {
            pod.timestamp("/status/containerStatuses/0/state/running/startedAt")
                .or(pod.timestamp("/status/startTime"))
                .or(pod.created_at())
        };
        match changed.zip(self.controllers().filter_map(start).min()) {
            Some((changed, started)) if started < changed => format!(
                "{fate} But the controller has not restarted since that was last written, so it may still use the old value."
            ),
            Some(_) => format!("{fate} The controller has restarted since that was set."),
            None if limit.is_zero() => fate,
            None => format!("{fate} Whether the controller has restarted since that was set cannot be seen."),
        }
    }
}
