//! One operation at a time, everything ends, and kill it anywhere: over random kills, aborts, errors and rivals.
//! The checks read the cluster as it was at each write.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::network::{Committed, Network, Partition};
use super::{Admin, Operator, abort};
use crate::cluster::Write;
use crate::drivers::direct::Goal;
use crate::drivers::{ActionErrorKind, Settings};
use crate::engine::Command;
use crate::model::operation::Outcome;
use crate::model::record::Record;
use crate::model::{JsonExt, Object, hook, kinds};
use crate::testing::objects::*;
use crate::testing::{on_virtual_time, seeded};

const TIMEOUT: Duration = Duration::from_secs(40);
/// The timeout, and the longest that taking the lease, planning again and closing may take.
const LONGEST_RUN: Duration = Duration::from_secs(40 + 60 + 20 + 20 + 25);

#[derive(Clone, Debug)]
struct HookSpec {
    phase: &'static str,
    wave: i64,
    image: &'static str,
    is_generated: bool,
    policy: &'static str,
    has_ttl: bool,
}

fn hooks(images: &'static [&'static str]) -> impl Strategy<Value = Vec<HookSpec>> {
    let phases = select(
        &["PreSync", "PreSync", "Sync", "PostSync", "PreSync,PostSync", "SyncFail", "PreDelete", "PostDelete"][..],
    );
    let policies = select(&["BeforeHookCreation", "HookSucceeded", "HookFailed", "HookSucceeded,HookFailed"][..]);
    let one = (phases, 0..2i64, select(images), any::<bool>(), policies, any::<bool>());
    prop::collection::vec(
        one.prop_map(|(phase, wave, image, is_generated, policy, has_ttl)| HookSpec {
            phase,
            wave,
            image,
            is_generated,
            policy,
            has_ttl,
        }),
        1..4,
    )
}

/// Each revision has a kind of its own, so an object that the record lost track of would stay.
fn source(hooks: &[HookSpec], revision: usize) -> Vec<Value> {
    let hook = |(n, spec): (usize, &HookSpec)| {
        let job = job(&format!("h{n}"), spec.image).hook(spec.phase).wave(spec.wave).policy(spec.policy);
        let job = if spec.has_ttl { job.with("/spec/ttlSecondsAfterFinished", 0) } else { job };
        if spec.is_generated { generated(job) } else { job }
    };
    let own = [account("only"), secret("only", "x"), object("v1", "Service", "only")][revision].clone();
    let plain = [own, config_map("settings").with("/data/revision", revision.to_string()), pod("web", "app").wave(1)];
    hooks.iter().enumerate().map(hook).chain(plain).collect()
}

#[derive(Clone, Copy, Debug)]
enum Intent {
    Sync { revision: usize, supersedes: bool },
    Delete { supersedes: bool },
    Abort,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Disruption {
    None,
    Killed,
    CtrlC,
    ClosedTerminal,
    CutOff { only_leases: bool },
}

#[derive(Clone, Copy, Debug)]
struct Run {
    delay: Duration,
    intent: Intent,
    disruption: Disruption,
    after: Duration,
    seed: u64,
}

fn runs() -> impl Strategy<Value = Vec<Run>> {
    let intent = prop_oneof![
        5 => (0..2usize, prop::bool::weighted(0.3)).prop_map(|(revision, supersedes)| Intent::Sync { revision, supersedes }),
        2 => any::<bool>().prop_map(|supersedes| Intent::Delete { supersedes }),
        1 => Just(Intent::Abort),
    ];
    let cut_off = [true, false].map(|only_leases| Disruption::CutOff { only_leases });
    let disruption = select(
        [
            &[Disruption::None, Disruption::Killed, Disruption::Killed, Disruption::CtrlC, Disruption::ClosedTerminal]
                [..],
            &cut_off,
        ]
        .concat(),
    );
    let time = || (0..9000u64).prop_map(Duration::from_millis);
    prop::collection::vec(
        (time(), intent, disruption, time(), any::<u64>()).prop_map(|(delay, intent, disruption, after, seed)| Run {
            delay,
            intent,
            disruption,
            after,
            seed,
        }),
        1..3,
    )
}

impl Run {
    fn quiet(intent: Intent, seed: u64) -> Self {
        Self { delay: Duration::ZERO, intent, disruption: Disruption::None, after: Duration::ZERO, seed }
    }

    /// Gives how its operation ended, if it had one and lived to see that, and all that it wrote.
    async fn play(self, admin: &Admin, hooks: &[HookSpec], name: &str) -> (Option<Outcome>, Vec<Committed>) {
        sleep(self.delay).await;
        let at = Instant::now() + self.after;
        let partition = match self.disruption {
            Disruption::CutOff { only_leases } => {
                Some(Partition { during: at..at + Duration::from_secs(30), cuts_only_leases: only_leases })
            }
            _ => None,
        };
        let mut network = Network::new(admin, self.seed, false);
        network.partition = partition;
        let network = Arc::new(network);
        let settings = Settings { operator: name.to_owned(), timeout: Some(TIMEOUT), ..Settings::default() };
        let life = if self.disruption == Disruption::Killed { self.after } else { LONGEST_RUN };
        let outcome = timeout(life, self.operate(network.clone(), hooks, settings, at)).await;
        assert!(outcome.is_ok() || self.disruption == Disruption::Killed, "{name} did not end");

        let [mut writes, noted] =
            [&network.committed, &network.noted].map(|log| std::mem::take(&mut *log.lock().unwrap()));
        writes.iter().for_each(check_hooks_and_deletes);
        writes.extend(
            noted.into_iter().filter(|write| write.id.kind != kinds::LEASE && write.id.kind != kinds::NAMESPACE),
        );
        for write in &writes {
            let lease = write.before.iter().find(|object| object.id().kind == kinds::LEASE).unwrap();
            let holder = lease.json().text("/spec/holderIdentity");
            assert!(holder.starts_with(&format!("{name} ")), "{name} wrote {} under the lease of {holder:?}", write.id);
        }
        (outcome.ok().flatten(), writes)
    }

    async fn operate(
        self,
        cluster: Arc<Network>,
        hooks: &[HookSpec],
        settings: Settings,
        disruption_at: Instant,
    ) -> Option<Outcome> {
        let (goal, revision, supersedes) = match self.intent {
            Intent::Sync { revision, supersedes } => (Goal::Sync, revision, supersedes),
            Intent::Delete { supersedes } => (Goal::Delete, 0, supersedes),
            Intent::Abort => {
                let app = "shop".parse().unwrap();
                return abort(cluster, settings, &app).await.ok().map(|_| Outcome::Aborted);
            }
        };
        let mut operator = Operator::aiming(cluster, &source(hooks, revision), goal, settings).await;
        let mut stop = match self.disruption {
            Disruption::CtrlC => Some(Outcome::Aborted),
            Disruption::ClosedTerminal => Some(Outcome::Interrupted),
            _ => None,
        };
        // As the commands do, it takes up a plan that was made again.
        for _ in 0..3 {
            operator.workspace.direct().operation(&operator.app)?;
            operator.consent_to_everything();
            operator.release(Command::Run, supersedes).ok()?;
            while operator.workspace.direct().is_busy(&operator.app) {
                tokio::select! {
                    () = operator.workspace.turn() => {}
                    () = tokio::time::sleep_until(disruption_at), if stop.is_some() => operator.workspace.direct_mut().stop(&[operator.app.clone()], stop.take()?),
                }
            }
            if operator.workspace.direct().apps()[&operator.app]
                .start_error
                .as_ref()
                .is_none_or(|error| error.kind != ActionErrorKind::Changed)
            {
                break;
            }
        }
        Some(operator.operation().ending()?.outcome)
    }
}

fn record(objects: &[Object]) -> Option<Record> {
    objects
        .iter()
        .find(|object| object.id().kind == kinds::CONFIG_MAP && Record::is_stored_in(object))
        .map(|object| Record::read(object).unwrap())
}

fn check_hooks_and_deletes(write: &Committed) {
    let (Write::Apply(body) | Write::Create(body, _)) = &write.write else { return };
    let record = record(&write.before).unwrap();
    let is_a_delete_hook =
        Object::new(body.clone()).annotation(hook::HOOK).is_some_and(|phase| phase.ends_with("Delete"));
    assert_eq!(record.deleting, is_a_delete_hook, "{} was applied", write.id);
    assert!(record.scopes.contains(&write.id.scope()), "{} was written before its scope was recorded", write.id);
    let operation = record.operation.unwrap().id;
    for pod in write
        .before
        .iter()
        .filter(|pod| pod.id().kind == kinds::POD && matches!(pod.json().text("/status/phase"), "Pending" | "Running"))
    {
        let job = write.before.iter().find(|job| pod.owners().any(|owner| owner == *job.uid()));
        assert!(
            !pod.has_owner() || job.is_some_and(|job| job.is_hook_of(&operation)),
            "{} was written beside {}",
            write.id,
            pod.id()
        );
    }
}

/// Each hook that was started, as its operation and its key.
fn starts(writes: &[Committed]) -> Vec<(String, String)> {
    let created = writes.iter().filter_map(|write| {
        if let Write::Create(body, _) = &write.write { Some(Object::new(body.clone())) } else { None }
    });
    created
        .filter_map(|hook| Some((hook.annotation(hook::OPERATION)?.to_owned(), hook.annotation(hook::KEY)?.to_owned())))
        .collect()
}

async fn assert_converged(admin: &Admin, revision: usize) {
    let objects = admin.everything().await;
    let kinds: Vec<&str> =
        objects.iter().filter(|object| object.id().name == "only").map(|object| &*object.id().kind.kind).collect();
    assert_eq!(kinds, [["ServiceAccount", "Secret", "Service"][revision]]);
    assert_eq!(admin.find("settings").await.unwrap().json()["data"]["revision"], revision.to_string());
    assert!(admin.find("web").await.is_some() && record(&objects).is_some_and(|record| !record.has_unfinished_work()));
    assert!(objects.iter().all(|object| object.finalizers_without_hook_finalizer().is_none()), "a hook is still held");
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn rivals_never_overlap_and_every_run_ends(hooks in hooks(&["app", "app", "app", "app:failing", "app:endless"]), ann in runs(), bob in runs(), seed: u64) {
        on_virtual_time(async {
            let admin = Admin::new();
            let in_turn = async |runs: &[Run], name: &str| {
                let mut writes = Vec::new();
                for (n, run) in runs.iter().enumerate() {
                    writes.extend(run.play(&admin, &hooks, &format!("{name}{n}")).await.1);
                }
                writes
            };
            let (anns, bobs) = tokio::join!(in_turn(&ann, "ann"), in_turn(&bob, "bob"));
            let started = [starts(&anns), starts(&bobs)].concat();
            assert_eq!(started.len(), started.iter().collect::<HashSet<_>>().len(), "a hook ran twice in one operation: {started:?}");

            if record(&admin.everything().await).is_some_and(|record| record.deleting) {
                assert_eq!(Run::quiet(Intent::Abort, seed).play(&admin, &[], "abort").await.0, Some(Outcome::Aborted));
            }
            let last = Run::quiet(Intent::Sync { revision: 2, supersedes: false }, seed);
            assert_eq!(last.play(&admin, &[], "last").await.0, Some(Outcome::Succeeded));
            assert_converged(&admin, 2).await;
        });
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_run_that_is_killed_anywhere_converges_and_repeats_no_hook(hooks in hooks(&["app"]), kills in prop::collection::vec((0..30_000u64, any::<u64>()), 2..8)) {
        on_virtual_time(async {
            let admin = Admin::new();
            for (intent, kills) in [Intent::Sync { revision: 0, supersedes: false }, Intent::Delete { supersedes: false }].into_iter().zip(kills.chunks(kills.len().div_ceil(2))) {
                let is_delete = matches!(intent, Intent::Delete { .. });
                // The first life is short, since it has no lease to wait out.
                let killed = kills.iter().enumerate().map(|(n, &(after, seed))| Run { disruption: Disruption::Killed, after: Duration::from_millis(if n == 0 { after / 3 } else { after }), ..Run::quiet(intent, seed) });
                let mut keys = Vec::new();
                for (n, run) in killed.chain([Run::quiet(intent, 0)]).enumerate() {
                    keys.extend(starts(&run.play(&admin, &hooks, &format!("run{n}")).await.1).into_iter().map(|(_, key)| key));
                    let record = record(&admin.everything().await);
                    if if is_delete { record.is_none() } else { record.is_some_and(|record| record.latest().is_some_and(|last| last.has_succeeded())) } {
                        break;
                    }
                }
                let phases = hooks.iter().flat_map(|hook| hook.phase.split(',')).filter(|phase| *phase != "SyncFail" && phase.ends_with("Delete") == is_delete);
                assert_eq!((keys.len(), keys.iter().collect::<HashSet<_>>().len()), (phases.clone().count(), phases.count()), "{keys:?}");
                if is_delete {
                    let left = admin.everything().await;
                    assert!(record(&left).is_none() && left.iter().all(|object| object.app().is_none() || object.hook().is_some()), "{left:?}");
                } else {
                    assert_converged(&admin, 0).await;
                }
            }
        });
    }
}
