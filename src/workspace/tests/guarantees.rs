//! The guarantees, over random apps on a bad network. The checks read the cluster, not the engine.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use serde_json::Value;

use super::network::Network;
use super::{Admin, Operator};
use crate::cluster::Write;
use crate::engine::{Command, Ending};
use crate::model::operation::Outcome;
use crate::model::{JsonExt, Object, Uid};
use crate::safety::Confirmation;
use crate::testing::objects::*;
use crate::testing::{on_virtual_time, seeded};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    ConfigMap,
    Pod,
    Deployment,
    StatefulSet,
    Claim,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Added,
    Changed,
    Same,
    Removed,
}

#[derive(Clone, Debug)]
struct Spec {
    name: String,
    kind: Kind,
    wave: i64,
    fate: Fate,
    is_held: bool,
    options: &'static str,
}

const HOME: &str = "home";

fn specs(options: &'static [&'static str]) -> impl Strategy<Value = Vec<Spec>> {
    use Fate::*;
    use Kind::*;
    use prop::sample::select;
    let kinds = select(&[ConfigMap, ConfigMap, Pod, Deployment, StatefulSet, Claim][..]);
    let one = (
        kinds,
        -2..3i64,
        select(&[Added, Changed, Same, Removed, Removed][..]),
        prop::bool::weighted(0.3),
        select(options),
    );
    let spec =
        |(n, (kind, wave, fate, is_held, options))| Spec { name: format!("o{n}"), kind, wave, fate, is_held, options };
    prop::collection::vec(one, 1..9).prop_map(move |all| all.into_iter().enumerate().map(spec).collect())
}

impl Spec {
    fn image(&self, is_new: bool) -> &'static str {
        if is_new && self.fate == Fate::Changed { "app:2" } else { "app:1" }
    }

    fn manifest(&self, is_new: bool) -> Value {
        let (name, image) = (&self.name, self.image(is_new));
        let manifest = match self.kind {
            Kind::ConfigMap => config_map(name),
            Kind::Pod => pod(name, image),
            Kind::Deployment => deployment(name, image),
            Kind::StatefulSet => workload("StatefulSet", name, image),
            Kind::Claim => claim(name),
        };
        let manifest = manifest.wave(self.wave).options(self.options).annotated("image", image);
        // What is removed lives in a namespace that is removed too.
        let manifest = manifest.with("/metadata/namespace", if self.fate == Fate::Removed { HOME } else { "default" });
        if self.is_held { manifest.held() } else { manifest }
    }

    fn among<'a>(&self, objects: &'a [Object]) -> Option<&'a Object> {
        objects.iter().find(|object| object.id().name == self.name)
    }

    /// Judged by the pods themselves, so that a stale status on their owner cannot pass.
    fn is_up(&self, objects: &[Object]) -> bool {
        let Some(object) = self.among(objects).filter(|object| object.annotation("image") == Some(self.image(true)))
        else {
            return false;
        };
        let runs = |pod: &Object| {
            let container = &pod.json()["status"]["containerStatuses"][0];
            (pod.id().name == self.name || pod.id().name.starts_with(&format!("{}-", self.name)))
                && container["ready"] == true
                && container["image"] == self.image(true)
        };
        match self.kind {
            Kind::ConfigMap => true,
            Kind::Claim => object.json().text("/status/phase") == "Bound",
            _ => objects.iter().any(runs),
        }
    }

    /// Smaller goes first.
    fn turn(&self) -> (u8, i64, bool) {
        let is_workload = !matches!(self.kind, Kind::ConfigMap | Kind::Claim);
        match (self.fate, self.options) {
            (Fate::Removed, "PruneFirst=true") => (0, -self.wave, !is_workload),
            (Fate::Removed, "PruneLast=true") => (3, -self.wave, !is_workload),
            (Fate::Removed, _) => (2, -self.wave, !is_workload),
            _ => (1, self.wave, false),
        }
    }
}

/// Syncs the old revision, and lifts each of our finalizers a few seconds after it is met.
async fn set_stage(specs: &[Spec]) -> Admin {
    let admin = Admin::new();
    let old = specs.iter().filter(|spec| spec.fate != Fate::Added).map(|spec| spec.manifest(false));
    admin.given(&old.chain([namespace(HOME).wave(-9)]).collect::<Vec<_>>()).await;
    let controller = admin.clone();
    tokio::spawn(async move {
        loop {
            let terminating: Vec<Object> =
                controller.everything().await.into_iter().filter(Object::is_terminating).collect();
            tokio::time::sleep(Duration::from_secs(4)).await;
            for object in terminating {
                if let Some(current) = controller.find(&object.id().name).await.filter(Object::is_terminating) {
                    controller.remove_finalizer(&current).await;
                }
            }
        }
    });
    admin
}

async fn open(admin: &Admin, specs: &[Spec], seed: u64, meddles: bool) -> (Operator, Arc<Network>) {
    let network = Arc::new(Network::new(admin, seed, meddles));
    let new: Vec<Value> =
        specs.iter().filter(|spec| spec.fate != Fate::Removed).map(|spec| spec.manifest(true)).collect();
    (Operator::open(network.clone(), &new).await, network)
}

/// Runs, and answers each request for consent with `agrees`. A refusal ends the operation.
async fn run_asking(operator: &mut Operator, mut agrees: impl AsyncFnMut(&Confirmation) -> bool) -> Ending {
    operator.command(Command::Run);
    loop {
        operator.until(|operation| operation.has_ended() || operation.blocked_on_consent().is_some()).await;
        let Some((_, confirmations)) = operator.operation().blocked_on_consent() else {
            return operator.finish().await;
        };
        let ask = confirmations[0].clone();
        let stop = Command::Stop { outcome: Outcome::NeedsConsent, by: None };
        operator.command(if agrees(&ask).await { Command::Grant(Box::new(ask)) } else { stop });
    }
}

fn is_guarded(object: &Object) -> bool {
    matches!(object.json().text("/kind"), "Namespace" | "PersistentVolumeClaim")
        || object.annotation("argocd.argoproj.io/sync-options") == Some("Prune=confirm")
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_step_starts_only_when_those_before_it_are_done(specs in specs(&["", "", "PruneFirst=true", "PruneLast=true"]), seed: u64) {
        on_virtual_time(async {
            let admin = set_stage(&specs).await;
            let (mut operator, network) = open(&admin, &specs, seed, false).await;
            assert_eq!(run_asking(&mut operator, async |_| true).await, Ending::new(Outcome::Succeeded, ""));

            let is_done = |spec: &Spec, objects: &[Object]| if spec.fate == Fate::Removed { spec.among(objects).is_none() } else { spec.is_up(objects) };
            let at_the_end = admin.everything().await;
            assert!(specs.iter().all(|spec| is_done(spec, &at_the_end)) && admin.find(HOME).await.is_none());
            for write in network.committed.lock().unwrap().iter() {
                let spec = specs.iter().find(|spec| spec.name == write.id.name);
                assert!(spec.is_none_or(|spec| spec.fate != Fate::Same), "{} was written", write.id);
                let turn = spec.map_or((9, 0, false), Spec::turn);
                for earlier in specs.iter().filter(|earlier| earlier.turn() < turn) {
                    assert!(is_done(earlier, &write.before), "{} was written before {} was done", write.id, earlier.name);
                }
            }
        });
    }

    #[test]
    fn only_what_was_shown_and_is_still_ours_is_deleted(specs in specs(&["", "", "", "Prune=false"]), seed: u64) {
        on_virtual_time(async {
            let admin = set_stage(&specs).await;
            let copied = admin.find(HOME).await.unwrap().json()["metadata"]["annotations"].clone();
            let copy = config_map("copy").with("/metadata/namespace", "default").with("/metadata/annotations", copied);
            admin.write(&copy, Write::Apply(copy.clone())).await.unwrap();
            let (mut operator, network) = open(&admin, &specs, seed, true).await;
            let shown: HashSet<Uid> = operator.operation().plan.items().filter_map(|item| Some(item.to_delete()?.uid().clone())).collect();
            assert_eq!(run_asking(&mut operator, async |_| true).await.outcome, Outcome::Succeeded);

            for delete in network.committed.lock().unwrap().iter().filter(|write| write.is_delete) {
                let deletion_target = delete.before.iter().find(|object| *object.id() == delete.id).unwrap();
                let (group, kind) = delete.id.kind.pair();
                let home = if delete.id.namespace.is_empty() { "default" } else { HOME };
                let tracking = format!("shop:{group}/{kind}:{home}/{}", delete.id.name);
                assert!(shown.contains(deletion_target.uid()), "{} was not shown", delete.id);
                assert_eq!(deletion_target.annotation("argocd.argoproj.io/tracking-id"), Some(&*tracking));
                assert_ne!(deletion_target.annotation("argocd.argoproj.io/sync-options"), Some("Prune=false"));
            }
            assert!(admin.find("copy").await.is_some());
        });
    }

    #[test]
    fn nothing_guarded_goes_unless_it_was_shown_and_named(specs in specs(&["", "", "Prune=confirm"]), seed: u64) {
        on_virtual_time(async {
            let admin = set_stage(&specs).await;
            let mut dice = fastrand::Rng::with_seed(seed);
            let mut guarded: Vec<Object> = admin.everything().await.into_iter().filter(is_guarded).collect();
            // Hangs a claim or a protected object below something in the doomed namespace, or loose in it.
            let mut plant = async |dice: &mut fastrand::Rng| {
                let mut owners = admin.everything().await;
                owners.retain(|object| object.id().namespace == HOME && !object.is_terminating() && !object.has_owner());
                let name = format!("planted{}", dice.u32(..));
                let planted = if dice.bool() { claim(&name) } else { config_map(&name).options("Prune=confirm") };
                let planted = planted.with("/metadata/namespace", HOME);
                let planted = dice.choice(&owners).filter(|_| dice.bool()).map_or(planted.clone(), |owner| planted.owned_by(owner.json()));
                guarded.extend(admin.write(&planted, Write::Apply(planted.clone())).await);
            };
            plant(&mut dice).await;
            let (mut operator, _) = open(&admin, &specs, seed, false).await;
            plant(&mut dice).await;

            let mut named: HashSet<Uid> = HashSet::new();
            let ending = run_asking(&mut operator, async |ask| {
                // While the dialog is open.
                if dice.u8(..3) == 0 {
                    plant(&mut dice).await;
                }
                let agrees = dice.u8(..6) > 0;
                if let (Confirmation::Name(impact), true) = (ask, agrees) {
                    named.extend(impact.cascade.iter().map(|casualty| &casualty.uid).chain([impact.target().uid()]).cloned());
                }
                agrees
            })
            .await;
            assert!(matches!(ending.outcome, Outcome::Succeeded | Outcome::NeedsConsent), "{ending:?}");

            operator.wait(Duration::from_secs(30)).await;
            let left = admin.everything().await;
            for object in guarded {
                let survives = left.iter().any(|other| other.uid() == object.uid() && !other.is_terminating());
                assert!(survives || named.contains(object.uid()), "{} went unnamed", object.id());
            }
        });
    }
}
