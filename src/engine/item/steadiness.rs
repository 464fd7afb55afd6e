//! Whether a workload's new containers keep running. One that exits at once is Ready for a moment in each restart.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::cluster::Store;
use crate::engine::View;
use crate::health::gate::Verdict;
use crate::model::container::{self, Container};
use crate::model::{JsonExt, Moment, Object, Uid, kinds, text};

/// A pod, one of its containers, and that container's restart count.
type Run = (Uid, String, i64);

#[derive(Debug, Default)]
pub(super) struct Steadiness {
    /// Those that ran before the write. None if nothing was written.
    earlier: Option<HashSet<Run>>,
    /// The write must bring new pods, so that seeing none is no reason to pass.
    expects_pods: bool,
    /// When we first saw each run. That is by our own clock, since the kubelet's may differ.
    running_since: HashMap<Run, Moment>,
    healthy_since: Option<Moment>,
}

fn keeps_running(workload: &Object) -> bool {
    match workload.id().kind.pair() {
        ("", "Pod") => matches!(workload.json().text("/spec/restartPolicy"), "Always" | ""),
        ("argoproj.io", "Rollout") => true,
        (group, _) => group != "batch" && kinds::is_workload(&workload.id().kind),
    }
}

fn containers<'a>(store: &'a Store, workload: &'a Object) -> Vec<(Run, Container<'a>)> {
    let children: Vec<&Object> = store.owned_by(workload.uid()).collect();
    let grandchildren = children.iter().flat_map(|child| store.owned_by(child.uid()));
    let pods = grandchildren.chain(children.iter().copied()).chain([workload]);
    let pods = pods.filter(|pod| pod.id().kind == kinds::POD && !pod.is_terminating() && !container::has_finished(pod));
    let runs = pods.flat_map(|pod| {
        let lasting = container::of(pod).into_iter().filter(|container| container.must_keep_running);
        lasting.map(|container| ((pod.uid().clone(), container.name.to_owned(), container.restarts), container))
    });
    runs.collect()
}

impl Steadiness {
    /// Call this before the write is sent, while the store holds only the old pods.
    pub fn before_write(store: &Store, live: Option<&Object>) -> Self {
        let running = live.filter(|live| keeps_running(live)).map(|live| containers(store, live)).unwrap_or_default();
        let earlier = running.into_iter().filter(|(_, container)| container.is_running()).map(|(run, _)| run);
        Self { earlier: Some(earlier.collect()), ..Self::default() }
    }

    pub fn written(&mut self, over: Option<&Object>, written: &Object) {
        let wanted = |workload: &Object| workload.json().int("/spec/replicas").unwrap_or(1);
        let differs = |old: &Object, field: &str| old.json()["spec"][field] != written.json()["spec"][field];
        self.expects_pods = wanted(written) > 0
            && over.is_none_or(|old| {
                differs(old, "template") || differs(old, "containers") || wanted(written) > wanted(old)
            });
    }

    /// Gives `verdict`, unless that would pass a workload that has not run for `settle` yet.
    pub fn judge(&mut self, verdict: Verdict, workload: &Object, settle: Duration, view: &View<'_>) -> Verdict {
        if settle.is_zero() || !keeps_running(workload) {
            return verdict;
        }
        let is_new = |(run, container): &(Run, Container<'_>)| {
            let has_just_restarted =
                container.last_exit.is_some() && container.running_for(view.time).is_none_or(|time| time < settle);
            has_just_restarted || self.earlier.as_ref().is_some_and(|earlier| !earlier.contains(run))
        };
        let new: Vec<_> = containers(view.store, workload).into_iter().filter(is_new).collect();
        let running = new.iter().filter(|(_, container)| container.is_running());
        self.running_since =
            running.map(|(run, _)| (run.clone(), self.running_since.get(run).copied().unwrap_or(view.now))).collect();
        if !matches!(verdict, Verdict::Pass(_)) {
            self.healthy_since = None;
            return verdict;
        }
        let healthy_since = *self.healthy_since.get_or_insert(view.now);
        let reason = format!("checking that it runs for {} without a restart", text::span(settle));
        if self.running_since.len() < new.len() {
            return Verdict::Wait { reason, until: None };
        }
        let since = self.running_since.values().copied().max().or(self.expects_pods.then_some(healthy_since));
        match since.map(|since| since.saturating_add(settle)).filter(|due| *due > view.now) {
            Some(due) => Verdict::Wait { reason, until: Some(due) },
            None => verdict,
        }
    }
}
