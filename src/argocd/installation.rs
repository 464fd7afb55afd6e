//! The settings and the controller of the Argo CD that runs an Application.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{Application, Fleet};
use crate::cluster::Sight;
use crate::cluster::inventory::Inventory;
use crate::health::{self, Status};
use crate::model::{JsonExt, Object, ObjectId, kinds, text, tracking};

const TIMEOUT: &str = "controller.sync.timeout.seconds";

#[derive(Clone, Copy)]
pub struct Installation<'a> {
    inventory: &'a Inventory,
    home: &'a str,
}

impl Fleet {
    pub(super) fn installation<'a>(&'a self, app: &'a Application) -> Installation<'a> {
        Installation { inventory: &self.inventory, home: tracking::home(&app.object) }
    }

    /// Why the controller does not act on this app, as far as that can be seen.
    pub fn stall(&self, app: &Application) -> Option<String> {
        let installation = self.installation(app);
        let is_skipped = app
            .object
            .annotation("argocd.argoproj.io/skip-reconcile")
            .is_some_and(|value| ["1", "t", "true"].contains(&&*value.to_lowercase()));
        let is_down =
            self.inventory.has_listed(&kinds::POD, installation.home) && installation.controllers().next().is_none();
        match () {
            () if is_skipped => Some("it is annotated argocd.argoproj.io/skip-reconcile".into()),
            () => is_down.then(|| {
                format!(
                    "the controller seems to be down: no application-controller pod is ready in {}",
                    installation.home
                )
            }),
        }
    }
}

impl<'a> Installation<'a> {
    fn config(self, name: &str) -> Sight<'a> {
        self.inventory.see(&ObjectId::new(kinds::CONFIG_MAP, self.home, name))
    }

    fn setting(self, name: &str, key: &str) -> &'a str {
        self.config(name).object().map_or("", |config| config.json()["data"][key].text(""))
    }

    fn controllers(self) -> impl Iterator<Item = &'a Object> {
        self.inventory
            .of_kind(&kinds::POD, self.home)
            .filter(|pod| pod.id().name.contains("application-controller") && health::of(pod).status == Status::Healthy)
    }

    pub fn judges_applications(self) -> bool {
        !self.setting(tracking::SETTINGS, "resource.customizations.health.argoproj.io_Application").is_empty()
            || self.setting(tracking::SETTINGS, "resource.customizations").contains("argoproj.io/Application:")
    }

    pub fn allows_replace(self) -> bool {
        self.setting(tracking::PARAMETERS, "server.sync.replace.allowed") != "false"
    }

    /// Whether a timeout will end an operation that began then.
    pub fn outlook(self, began: Timestamp, now: Timestamp) -> String {
        let parameters = match self.config(tracking::PARAMETERS) {
            Sight::Unseen(_) => {
                return format!("Cannot see {}, so whether {TIMEOUT} will end it is unknown.", tracking::PARAMETERS);
            }
            sight => sight.object(),
        };
        let limit = Duration::from_secs(self.setting(tracking::PARAMETERS, TIMEOUT).parse().unwrap_or(0));
        let spent: Duration = now.duration_since(began).try_into().unwrap_or_default();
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
