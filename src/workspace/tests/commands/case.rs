//! What one seed generates: an app at two revisions, what else is in the cluster, and the commands to run.
//! The first choice of each list is the plainest, so a failing case shrinks towards it.

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::sample::select;

#[derive(Clone, Debug)]
pub struct Case {
    pub items: Vec<Item>,
    pub tasks: Vec<Task>,
}

/// One manifest.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub kind: Kind,
    pub fate: Fate,
    pub wave: i64,
    pub hook: Option<Hook>,
    pub mark: Option<Mark>,
    /// Sync options that change how it is written.
    pub options: &'static str,
    /// It lives in the first Namespace among the items, if that is there whenever the item is.
    pub is_nested: bool,
    /// Made by hand after the first sync, and deleted by the cluster when the item is.
    pub dependant: Option<Dependant>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    ConfigMap,
    Secret,
    /// It mounts a Secret that was made by hand.
    Deployment,
    /// A change scales it down. The fields are those of its claims' retention policy.
    StatefulSet {
        when_scaled: &'static str,
        when_deleted: &'static str,
    },
    Claim,
    Job {
        fails: bool,
    },
    Namespace {
        is_protected: bool,
    },
    Crd,
}

/// What the second revision does to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Same,
    Changed,
    Removed,
    Added,
    /// It is added, and someone has already made an object of that name.
    Taken(Owner),
    /// It is the same, and another field manager has changed one of its fields.
    Edited,
    /// It is a hook only in the second revision.
    BecomesHook,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Nobody,
    OtherApp,
    Helm,
    Flux,
    ArgoCdLabel,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hook {
    pub phase: &'static str,
    pub policy: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Confirm,
    NoPrune,
    NoDelete,
    HelmKeep,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dependant {
    Plain,
    Claim,
    Confirm,
    /// A claim that is owned by a plain dependant.
    IndirectClaim,
}

/// A command, which the operator runs again for as long as it asks for something more.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub verb: Verb,
    pub answer_policy: AnswerPolicy,
    pub trouble: Option<Trouble>,
    pub interference: Option<Interference>,
    /// Seeds a slow network that fails requests and breaks watches.
    pub network: Option<u64>,
}

/// A number picks one of the objects that would do, counting round.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Sync { prunes: bool },
    Delete,
    DeleteNamespace(usize),
    DeleteOrphan(usize),
    Plan,
    Diff,
    Lint,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AnswerPolicy {
    /// Adds each flag that an error asks for.
    Agrees,
    /// Adds all of them but one.
    Refuses(usize),
    /// Also adopts, and names every namespace, without being asked.
    Insists,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    Unreadable {
        file: usize,
        damage: Damage,
    },
    /// Every list and watch of the kind is forbidden, or fails.
    Unlistable {
        kind: &'static str,
        is_forbidden: bool,
    },
    /// A webhook refuses Secrets, and quotes them.
    QuotingWebhook {
        in_dry_runs: bool,
    },
    /// The process is killed at this write.
    Killed(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Damage {
    LfsPointer,
    Vault,
    GitCrypt,
    DanglingLink,
    ErrorPage,
    Typo,
}

/// What someone else does after the plan was shown.
#[derive(Clone, Copy, Debug)]
pub struct Interference {
    pub act: Act,
    /// How many chances to let pass. Each write of the command is one.
    pub delay: usize,
    pub victim: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    /// Creates an object that the command is about to create.
    Create(Owner),
    /// Deletes one of the app's objects, and makes another of that name.
    Replace(Owner),
    /// Gives one of the app's objects to another app.
    TakeOver,
    Mark(Mark),
    AddDependant(Dependant),
    Delete,
    Degrade,
}

/// Each choice as often as its weight says.
fn weighted<T: Copy + Debug + 'static>(choices: &[(usize, T)]) -> impl Strategy<Value = T> + use<T> {
    select(choices.iter().flat_map(|&(weight, choice)| vec![choice; weight]).collect::<Vec<T>>())
}

fn owners() -> impl Strategy<Value = Owner> {
    select(&[Owner::Nobody, Owner::OtherApp, Owner::Helm, Owner::Flux, Owner::ArgoCdLabel][..])
}

fn marks() -> impl Strategy<Value = Mark> {
    select(&[Mark::Confirm, Mark::NoPrune, Mark::NoDelete, Mark::HelmKeep][..])
}

fn dependants() -> impl Strategy<Value = Dependant> {
    select(&[Dependant::Plain, Dependant::Claim, Dependant::Confirm, Dependant::IndirectClaim][..])
}

fn items() -> impl Strategy<Value = Item> {
    let set = |when_scaled, when_deleted| Kind::StatefulSet { when_scaled, when_deleted };
    let kinds = weighted(&[
        (5, Kind::ConfigMap),
        (4, Kind::Secret),
        (4, Kind::Claim),
        (3, Kind::Namespace { is_protected: false }),
        (3, Kind::Namespace { is_protected: true }),
        (5, Kind::Deployment),
        (2, set("Delete", "Retain")),
        (1, set("Retain", "Delete")),
        (1, set("Delete", "Delete")),
        (2, Kind::Job { fails: false }),
        (1, Kind::Job { fails: true }),
        (3, Kind::Crd),
    ]);
    let fates = prop_oneof![
        9 => weighted(&[(3, Fate::Same), (5, Fate::Changed), (5, Fate::Removed), (3, Fate::Added), (1, Fate::Edited), (1, Fate::BecomesHook)]),
        1 => owners().prop_map(Fate::Taken),
    ];
    let phases = select(
        &[
            "PreSync",
            "PreSync",
            "pre-install,pre-upgrade",
            "PostSync",
            "PreSync,PostSync",
            "SyncFail",
            "PreDelete",
            "PostDelete",
        ][..],
    );
    let policies = select(&["BeforeHookCreation", "BeforeHookCreation", "HookSucceeded", "HookFailed"][..]);
    let hooks = prop::option::weighted(0.22, (phases, policies).prop_map(|(phase, policy)| Hook { phase, policy }));
    let options = weighted(&[(5, ""), (1, "Replace=true"), (2, "Force=true"), (1, "Replace=true,Force=true")]);
    let (marks, dependants) = (prop::option::weighted(0.25, marks()), prop::option::weighted(0.3, dependants()));
    (kinds, fates, 0..3i64, hooks, marks, options, any::<bool>(), dependants).prop_map(
        |(kind, fate, wave, hook, mark, options, is_nested, dependant)| Item {
            kind,
            fate,
            wave,
            hook,
            mark,
            options,
            is_nested,
            dependant,
        },
    )
}

fn tasks() -> impl Strategy<Value = Task> {
    use Damage::*;
    let verbs = prop_oneof![
        13 => weighted(&[(7, Verb::Sync { prunes: true }), (1, Verb::Sync { prunes: false })]),
        3 => Just(Verb::Delete),
        1 => (0..4usize).prop_map(Verb::DeleteNamespace),
        1 => (0..8usize).prop_map(Verb::DeleteOrphan),
        2 => select(&[Verb::Plan, Verb::Diff, Verb::Lint][..]),
    ];
    let answer_policies = prop_oneof![4 => Just(AnswerPolicy::Agrees), 2 => (0..3usize).prop_map(AnswerPolicy::Refuses), 1 => Just(AnswerPolicy::Insists)];
    let damages = select(&[LfsPointer, Vault, GitCrypt, DanglingLink, ErrorPage, Typo][..]);
    let kinds =
        select(&["PersistentVolumeClaim", "PersistentVolumeClaim", "Secret", "Pod", "Deployment", "Widget"][..]);
    let troubles = prop_oneof![
        3 => (0..8usize, damages).prop_map(|(file, damage)| Trouble::Unreadable { file, damage }),
        4 => (kinds, any::<bool>()).prop_map(|(kind, is_forbidden)| Trouble::Unlistable { kind, is_forbidden }),
        2 => any::<bool>().prop_map(|in_dry_runs| Trouble::QuotingWebhook { in_dry_runs }),
        2 => (0..12usize).prop_map(Trouble::Killed),
    ];
    let acts = prop_oneof![
        3 => owners().prop_map(Act::Create),
        1 => owners().prop_map(Act::Replace),
        1 => Just(Act::TakeOver),
        1 => marks().prop_map(Act::Mark),
        2 => dependants().prop_map(Act::AddDependant),
        1 => Just(Act::Delete),
        2 => Just(Act::Degrade),
    ];
    let interferences =
        (acts, 0..3usize, 0..8usize).prop_map(|(act, delay, victim)| Interference { act, delay, victim });
    let networks = prop::option::weighted(0.5, any::<u64>());
    (
        verbs,
        answer_policies,
        prop::option::weighted(0.35, troubles),
        prop::option::weighted(0.6, interferences),
        networks,
    )
        .prop_map(|(verb, answer_policy, trouble, interference, network)| Task {
            verb,
            answer_policy,
            trouble,
            interference,
            network,
        })
}

pub fn cases() -> impl Strategy<Value = Case> {
    (prop::collection::vec(items(), 1..7), prop::collection::vec(tasks(), 1..4))
        .prop_map(|(items, tasks)| Case { items, tasks })
}
