//! One run of our own engine in several clusters. Each has its own driver, which has the graph of the whole run.

use std::collections::{BTreeMap, BTreeSet};

use super::state::Workspace;
use crate::diagnose::describe::Tone;
use crate::drivers::direct::{DirectWork, Peers, SharedStart};
use crate::drivers::{
    ActionError, ActionErrorKind, ActionOutcome, Batch, BatchExtent, Confirmed, Driver, Proposal, Summary, Task, plain,
    styled,
};
use crate::model::{Access, AppName, Diagnostic, text};
use crate::safety::Confirmation;

/// What each cluster's driver is to do.
pub(super) type Parts = Vec<(Access, DirectWork)>;

impl Workspace {
    pub(super) fn spans_clusters(&self) -> bool {
        self.others.values().any(|other| other.runs_apps)
    }

    /// Tells each driver how far the others are, until that moves none of them.
    pub fn exchange(&mut self) {
        if !self.spans_clusters() {
            return;
        }
        self.advance_shared_start();
        loop {
            let awaited: BTreeSet<AppName> =
                self.directs().flat_map(|driver| driver.awaited_peers()).cloned().collect();
            let mut peers = Peers::default();
            self.directs_mut().for_each(|driver| driver.report_to(&mut peers, &awaited));
            if self.directs_mut().map(|driver| driver.hear_from(&peers)).filter(|is_news| *is_news).count() == 0 {
                return;
            }
        }
    }

    /// All begin at once when each has its leases, or none does.
    fn advance_shared_start(&mut self) {
        let (mut plans, mut failure, mut is_ready) = (Vec::new(), None, !self.shared_start.is_empty());
        for (access, apps) in &self.shared_start {
            match self.at(access).map(|cluster| cluster.direct.shared_start(apps)) {
                Some(SharedStart::Ready(own)) => plans.extend(own),
                Some(SharedStart::Waiting) => is_ready = false,
                Some(SharedStart::Failed(error)) => failure = failure.or(Some(error)),
                None => failure = failure.or(Some(ActionError::withdrawn())),
            }
        }
        if let Some(error) = failure {
            self.shared_start.clear();
            self.directs_mut().for_each(|driver| driver.withdraw_shared_start(&error));
        } else if is_ready {
            self.shared_start.clear();
            self.directs_mut().for_each(|driver| driver.begin_shared_start(&plans));
        }
    }

    /// Lets each driver see the dependants in the other clusters. A name that several have becomes `app@context`.
    pub fn share_records(&mut self) {
        if !self.spans_clusters() {
            return;
        }
        let listed = |cluster: &Self| {
            let context = cluster.direct.cluster().to_owned();
            let unlisted = || Err(Diagnostic::new(format!("the apps of {context} have not been listed yet")));
            let records = cluster.direct.own_records().unwrap_or_else(unlisted);
            (
                context.clone(),
                records
                    .map_err(|problem| Diagnostic { message: format!("in {context}: {}", problem.message), ..problem }),
            )
        };
        let all: Vec<_> =
            self.clusters().filter(|cluster| cluster.is_home() || cluster.runs_apps).map(listed).collect();
        let copies = |app: &AppName| {
            all.iter().filter(|(_, records)| records.as_ref().is_ok_and(|records| records.contains_key(app))).count()
        };
        for driver in self.directs_mut() {
            let mut others = Ok(BTreeMap::new());
            for (context, records) in all.iter().filter(|(context, _)| context != driver.cluster()) {
                let name = |app: AppName| {
                    if copies(&app) > 1 { AppName::from_cluster(&format!("{app}@{context}")) } else { app }
                };
                others = others.and_then(|known: BTreeMap<_, _>| {
                    Ok(known
                        .into_iter()
                        .chain(records.clone()?.into_iter().map(|(app, relations)| (name(app), relations)))
                        .collect())
                });
            }
            driver.set_peer_records(others);
        }
    }

    pub(super) fn propose_shared_batch(&mut self, mut batch: Batch) -> Result<Proposal<Parts>, String> {
        if batch.extent == BatchExtent::NextLayer {
            let next = self.directs().filter_map(|driver| driver.next_layer(&batch)).min();
            batch.selected =
                batch.layers.iter().filter(|(_, layer)| Some(**layer) == next).map(|(app, _)| app.clone()).collect();
            batch.extent = BatchExtent::Selected;
        }
        let accesses: Vec<Access> = self.clusters().map(|cluster| cluster.access().clone()).collect();
        let (mut summary, mut parts) = (Summary { verb: "Sync", ..Summary::default() }, Parts::new());
        for (access, driver) in accesses.into_iter().zip(self.directs_mut()) {
            let Some(Proposal { summary: own, work, .. }) = driver.propose_part(&batch)? else { continue };
            if work.started_apps().iter().any(|(_, is_started)| *is_started) {
                summary.body.push(styled(format!("In {}:", driver.cluster()), Tone::Plain.bold()));
                summary.body.extend(own.lead);
                summary.must_read =
                    if own.must_read > 0 { summary.body.len() + own.must_read } else { summary.must_read };
                summary.body.extend(own.body);
                summary.destroys |= own.destroys;
            }
            parts.push((access, work));
        }
        let (started, held): (Vec<_>, Vec<_>) =
            parts.iter().flat_map(|(_, work)| work.started_apps()).partition(|(_, is_started)| *is_started);
        if started.is_empty() {
            return Err("no step here is waiting for you".into());
        }
        summary.title = format!("Sync {}", text::count(started.len(), "app"));
        summary.lead.push(plain(format!(
            "{}. Each waits for its turn, whichever cluster it is in.",
            text::some_of(started.iter().map(|(app, _)| app), 6)
        )));
        summary.lead.extend((!held.is_empty()).then(|| {
            styled(format!("In all, {} will wait for you.", text::count(held.len(), "other app")), Tone::Faint)
        }));
        Ok(Proposal::new(None, summary, parts))
    }

    pub(super) fn why_part_is_outdated(&self, parts: &Parts) -> Option<&'static str> {
        parts.iter().find_map(|(access, work)| self.at(access)?.direct.why_outdated(work))
    }

    pub(super) fn execute_parts(&mut self, parts: Parts, granted: &[Confirmation]) -> Task<ActionOutcome> {
        if !self.shared_start.is_empty() {
            return Task::refused("The leases of the last start are still being taken.");
        } else if let Some(why) = self.why_part_is_outdated(&parts) {
            return Task::Ready(Err(ActionErrorKind::Changed.saying(why)));
        }
        self.share_records();
        let apps: Vec<AppName> = parts.iter().flat_map(|(_, work)| work.started_apps()).map(|(app, _)| app).collect();
        let mut result = Task::Ready(Ok(ActionOutcome::default()));
        for (access, work) in parts {
            let Some(driver) = self.at_mut(&access).map(|cluster| &mut cluster.direct) else { continue };
            driver.share_next_start(Some(apps.clone()));
            result = driver.execute(Confirmed { work, granted: granted.to_vec() });
            driver.share_next_start(None);
            let waiting = driver.apps_of_shared_start();
            self.shared_start.extend((!waiting.is_empty()).then_some((access, waiting)));
            if let Task::Ready(Err(error)) = &result {
                self.shared_start.clear();
                self.directs_mut().for_each(|driver| driver.withdraw_shared_start(error));
                break;
            }
        }
        self.exchange();
        result
    }
}
