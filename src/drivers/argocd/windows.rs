//! An AppProject's sync windows.

use croner::parser::{CronParser, Seconds};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Application, ApplicationIndex};
use crate::model::JsonExt;
use crate::model::text::glob_matches;

#[derive(Clone, Copy, PartialEq)]
pub enum Trigger {
    Manual,
    Automatic,
}

impl ApplicationIndex {
    /// The window that keeps such a sync from running now, in words.
    pub(super) fn closed_window(&self, app: &Application, trigger: Trigger, now: Timestamp) -> Option<String> {
        closed_window(&self.project(app).object()?.json()["spec"], app.json(), trigger, now)
    }

    /// The window that holds up the operation under way, and with it any termination.
    pub fn holding_window(&self, app: &Application, now: Timestamp) -> Option<String> {
        let trigger =
            if app.json().flag("/operation/initiatedBy/automated") { Trigger::Automatic } else { Trigger::Manual };
        let is_reported = app.message().contains("blocked by sync window");
        let windows =
            self.project(app).object().map(|project| project.json().list("/spec/syncWindows")).unwrap_or_default();
        let may_overrun =
            windows.iter().filter(|window| applies(window, app.json())).all(|window| window.flag("/syncOverrun"));
        self.closed_window(app, trigger, now)
            .filter(|_| is_reported || !may_overrun)
            .or_else(|| is_reported.then(|| "a sync window of its project blocks it".into()))
    }
}

/// `project` is an AppProject's spec.
pub fn closed_window(project: &Value, application: &Value, trigger: Trigger, now: Timestamp) -> Option<String> {
    let windows: Vec<&Value> =
        project.list("/syncWindows").iter().filter(|window| applies(window, application)).collect();
    let window = blocker(&windows, trigger, now)?;
    let state = match is_open(window, now) {
        None => "cannot be read",
        Some(true) => "is active",
        Some(false) => "is not active",
    };
    Some(format!(
        "the {} sync window {:?} for {} of the project {} {state}",
        window.text("/kind"),
        window.text("/schedule"),
        window.text("/duration"),
        application.text("/spec/project")
    ))
}

fn applies(window: &Value, application: &Value) -> bool {
    let destination = &application["spec"]["destination"];
    let subjects: [(&str, &[&str]); 3] = [
        ("/applications", &[application.text("/metadata/name")]),
        ("/clusters", &[destination.text("/server"), destination.text("/name")]),
        ("/namespaces", &[destination.text("/namespace")]),
    ];
    let matches = |(field, names): &(&str, &[&str])| {
        window.list(field).iter().any(|glob| names.iter().any(|name| glob_matches(glob.text(""), name)))
    };
    let mut given = subjects.iter().filter(|(field, _)| !window.list(field).is_empty());
    given.clone().any(matches) && (!window.flag("/andOperator") || given.all(matches))
}

/// None when the window cannot be read.
fn is_open(window: &Value, now: Timestamp) -> Option<bool> {
    let schedule = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .sloppy_ranges(true)
        .build()
        .parse(window.text("/schedule"))
        .ok()?;
    let duration = window.text("/duration").parse::<SignedDuration>().ok()?;
    // As in Argo CD, an unknown zone counts as UTC.
    let zone = TimeZone::get(window.text("/timeZone")).unwrap_or(TimeZone::UTC);

    let opening = schedule.find_next_occurrence(&now.checked_sub(duration).ok()?.to_zoned(zone), false);
    Some(opening.is_ok_and(|opening| opening.timestamp() <= now))
}

fn blocker<'a>(windows: &[&'a Value], trigger: Trigger, now: Timestamp) -> Option<&'a Value> {
    let those = |kind: &str, open: bool| {
        windows
            .iter()
            .copied()
            .filter(|window| window["kind"] == kind && is_open(window, now) == Some(open))
            .collect::<Vec<_>>()
    };
    let strictest = |windows: Vec<&'a Value>| {
        windows.into_iter().find(|window| trigger == Trigger::Automatic || !window.flag("/manualSync"))
    };
    match windows.iter().find(|window| is_open(window, now).is_none()) {
        Some(unreadable) => Some(unreadable),
        None if !those("deny", true).is_empty() => strictest(those("deny", true)),
        None if !those("allow", true).is_empty() => None,
        None => strictest(those("allow", false)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn denies_come_first_and_manual_syncs_may_pass() {
        let window = |kind: &str, schedule: &str, manual: bool| json!({"kind": kind, "schedule": schedule, "duration": "1h30m", "manualSync": manual});
        let now: Timestamp = "2026-01-05T23:00:00Z".parse().unwrap();
        let blocks = |windows: &[&Value]| {
            [Trigger::Manual, Trigger::Automatic].map(|trigger| blocker(windows, trigger, now).is_some())
        };
        let (open, shut) = ("0 22 * * 1-5", "0 21 * * *");
        assert_eq!(blocks(&[&window("deny", open, false), &window("allow", open, true)]), [true, true]);
        assert_eq!(blocks(&[&window("deny", open, true), &window("allow", shut, false)]), [false, true]);
        assert_eq!(
            blocks(&[&window("deny", shut, false), &window("allow", open, false), &window("allow", shut, false)]),
            [false, false]
        );
        assert_eq!(blocks(&[&window("allow", shut, true)]), [false, true]);
        assert_eq!(blocks(&[&window("allow", "whenever", true)]), [true, true]);

        let mut eastern = window("deny", "30 7 * * *", false);
        eastern["timeZone"] = "Asia/Tokyo".into();
        assert_eq!(blocks(&[&eastern]), [true, true]);
    }
}
