//! Plays a case: runs each command, reads what it prints, and consents or refuses.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use super::case::{AnswerPolicy, Case, Interference, Kind, Task, Trouble, Verb};
use super::manifests::{self, Revision};
use super::others::{self, SETTLING_TIME};
use super::referee::{self, APP, Ending, Run};
use super::server::Server;
use super::shown;
use crate::cli::test_harness::{self, Output};
use crate::cluster::Cluster;
use crate::model::Object;
use crate::workspace::tests::Admin;
use crate::workspace::tests::network::Network;

/// Far more than `--timeout` and the retries around it.
const LONGEST_RUN: Duration = Duration::from_secs(600);
/// How often a command is run before the operator gives up.
const ATTEMPTS: usize = 4;

struct Operator {
    admin: Admin,
    folder: TempDir,
    source: Vec<Value>,
    protected: Vec<String>,
    runs: Vec<Run>,
}

/// Gives each run of a command, the first sync included.
pub async fn play(case: &Case) -> Vec<Run> {
    let (admin, folder) = (Admin::new(), TempDir::new().unwrap());
    let source = manifests::source(&case.items, Revision::First);
    let mut operator = Operator { admin, folder, source, protected: Vec::new(), runs: Vec::new() };
    let first = Task {
        verb: Verb::Sync { prunes: true },
        answer_policy: AnswerPolicy::Agrees,
        trouble: None,
        interference: None,
        network: None,
    };
    operator.carry_out(first).await;
    others::after_the_first_sync(&operator.admin, &case.items).await;

    operator.source = manifests::source(&case.items, Revision::Second);
    let protected =
        case.items.iter().enumerate().filter(|(_, item)| item.kind == Kind::Namespace { is_protected: true });
    operator.protected = protected.map(|(index, _)| manifests::name(index)).collect();
    for task in &case.tasks {
        operator.carry_out(*task).await;
    }
    operator.runs
}

impl Operator {
    async fn carry_out(&mut self, task: Task) {
        let Some(command) = self.command(task) else { return };
        let mut flags: Vec<String> = Vec::new();
        if task.answer_policy == AnswerPolicy::Insists && !task.verb.only_reads() {
            flags.extend(self.namespaces().iter().map(|name| format!("--confirm=namespace/{name}")));
            flags.extend(task.verb.is_an_operation().then(|| "--adopt".to_owned()));
        }
        let (mut interference, mut refused) = (task.interference, None);
        for _ in 0..ATTEMPTS {
            let run = self.run(task, [&command[..], &flags].concat(), &mut interference, refused.is_some()).await;
            let mut requested = shown::requested_flags(&run.output);
            let is_asking = matches!(run.ending, Ending::Exit(2 | 3)) && !task.verb.only_reads();
            let has_changed = run.ending == Ending::Exit(3) && !run.events.is_empty();
            self.runs.push(run);
            requested.retain(|flag| !flags.contains(flag) && refused.as_ref() != Some(flag));
            if !is_asking || (requested.is_empty() && !has_changed) {
                return;
            }
            if let AnswerPolicy::Refuses(which) = task.answer_policy
                && refused.is_none()
                && !requested.is_empty()
            {
                refused = Some(requested.remove(which % requested.len()));
            }
            flags.extend(requested);
        }
    }

    fn namespaces(&self) -> Vec<String> {
        let everything = self.admin.sim.everything();
        let namespaces = everything.iter().filter(|object| object.id().kind.kind == "Namespace");
        let mut names: Vec<String> = namespaces.map(|namespace| namespace.id().name.clone()).collect();
        // Those of the case come first, so that they are picked most often.
        names.sort_by_key(|name| !name.starts_with('o'));
        names
    }

    /// Writes the files that the command reads. None if there is nothing for it to act on.
    fn command(&self, task: Task) -> Option<Vec<String>> {
        let (source, config) = (self.folder.path().join(APP), self.folder.path().join("config.yaml"));
        let damaged =
            if let Some(Trouble::Unreadable { file, damage }) = task.trouble { Some((file, damage)) } else { None };
        manifests::write(&source, &self.source, damaged);
        std::fs::write(&config, format!("protectedNamespaces: {:?}", self.protected)).unwrap();
        let pick = |names: Vec<String>, which: usize| names.get(which % names.len().max(1)).cloned();
        let source = source.to_str().unwrap();
        let (words, object) = match task.verb {
            Verb::Sync { prunes: true } => ("sync --prune --yes --timeout 1m", source.to_owned()),
            Verb::Sync { prunes: false } => ("sync --yes --timeout 1m", source.to_owned()),
            Verb::Delete => ("delete --yes --timeout 1m", APP.to_owned()),
            Verb::DeleteNamespace(which) => ("namespaces --yes --timeout 1m --delete", pick(self.namespaces(), which)?),
            Verb::DeleteOrphan(which) => {
                let mut objects = self.admin.sim.everything();
                objects.retain(|object| !referee::is_disposable(object) && !object.id().namespace.is_empty());
                objects.sort_by_key(|object| referee::tracked_to(object).is_some() || object.has_owner());
                (
                    "orphans --yes --timeout 1m --delete",
                    pick(objects.iter().map(|object| object.id().to_string()).collect(), which / 2)?,
                )
            }
            Verb::Plan => ("plan --prune", source.to_owned()),
            Verb::Diff => ("diff", source.to_owned()),
            Verb::Lint => ("lint", source.to_owned()),
        };
        Some(words.split(' ').map(str::to_owned).chain([object, format!("--config={}", config.display())]).collect())
    }

    async fn run(
        &self,
        task: Task,
        arguments: Vec<String>,
        interference: &mut Option<Interference>,
        has_refused: bool,
    ) -> Run {
        let (output, before) = (Output::default(), self.admin.sim.everything());
        let has_source = !matches!(task.verb, Verb::Delete | Verb::DeleteNamespace(_) | Verb::DeleteOrphan(_));
        let source: Vec<Object> = self.source.iter().filter(|_| has_source).cloned().map(Object::new).collect();
        let server = Arc::new(Server {
            admin: self.admin.clone(),
            output: output.clone(),
            source: source.clone(),
            trouble: task.trouble,
            interference: Mutex::new(interference.take()),
            events: Mutex::default(),
            refusals: 0.into(),
            kill: Default::default(),
        });
        let cluster: Arc<dyn Cluster> = match task.network {
            None => server.clone(),
            Some(seed) => {
                let mut network = Network::new(&self.admin, seed, false);
                network.server = server.clone();
                Arc::new(network)
            }
        };
        let ending = tokio::select! {
            biased;
            () = server.kill.notified() => Ending::Killed,
            exit = timeout(LONGEST_RUN, test_harness::run(&arguments, cluster, output.clone())) => exit.map_or(Ending::Hung, Ending::Exit),
        };
        let at_exit = self.admin.sim.everything();
        sleep(SETTLING_TIME).await;
        *interference = server.interference.lock().unwrap().take();
        let trouble = task.trouble.filter(|trouble| match trouble {
            Trouble::Unreadable { .. } => has_source,
            Trouble::Killed(_) => ending == Ending::Killed,
            Trouble::Unlistable { .. } | Trouble::QuotingWebhook { .. } => server.refusals.load(Ordering::Relaxed) > 0,
        });
        Run {
            verb: task.verb,
            arguments,
            has_refused,
            source,
            protected: self.protected.clone(),
            trouble,
            before,
            events: std::mem::take(&mut server.events.lock().unwrap()),
            output: output.text(),
            ending,
            at_exit,
            after: self.admin.sim.everything(),
        }
    }
}

impl Verb {
    pub fn only_reads(self) -> bool {
        matches!(self, Self::Plan | Self::Diff | Self::Lint)
    }

    fn is_an_operation(self) -> bool {
        matches!(self, Self::Sync { .. } | Self::Delete)
    }
}
