use std::time::Duration;

use super::{Admin, Operator, abort};
use crate::cluster::{ApiErrorKind, Mode, Write};
use crate::drivers::Settings;
use crate::engine::{Command, ItemNotice, Notice};
use crate::health;
use crate::model::operation::Outcome;
use crate::safety::{Confirmation, Consent, DeleteContext, Deletion, Edit, Gate};
use crate::testing::objects::*;

const HOUR: Duration = Duration::from_secs(3600);

async fn pruning_waits_for_each_wave(waves: [i64; 4]) {
    let admin = Admin::new();
    let inside = |name: &str, wave: i64| pod(name, "app").wave(wave).with("/metadata/namespace", "home");
    admin
        .given(&[
            namespace("home").wave(waves[0]),
            inside("a", waves[1]).held(),
            inside("b", waves[2]).held(),
            inside("c", waves[3]),
        ])
        .await;
    let mut operator = Operator::open(admin.sim.clone(), &[]).await;
    let state = async |name: &str| admin.find(name).await.map(|object| health::of(&object).sentence());
    let held = Some("Progressing: Terminating, blocked by finalizer example.com/hold".to_owned());

    operator.command(Command::Grant(Box::new(Confirmation::MassPrune(operator.operation().plan.mass_prune.unwrap()))));
    operator.command(Command::Run);
    operator.wait(HOUR).await;
    assert_eq!([state("c").await, state("b").await], [None, held.clone()]);
    assert_eq!([state("a").await.unwrap(), state("home").await.unwrap()], ["Healthy: Ready", "Healthy"]);

    admin.remove_finalizer(&admin.find("b").await.unwrap()).await;
    operator.wait(Duration::from_secs(60)).await;
    assert_eq!([state("b").await, state("a").await], [None, held]);

    admin.remove_finalizer(&admin.find("a").await.unwrap()).await;
    // Waiting for a person does not count towards the two hours.
    operator.wait(10 * HOUR).await;
    assert_eq!(state("home").await.unwrap(), "Healthy");
    let (_, confirmations) = operator.operation().blocked_on_consent().unwrap();
    operator.command(Command::Grant(Box::new(confirmations[0].clone())));
    assert_eq!(operator.finish().await.outcome, Outcome::Succeeded);
    assert_eq!(state("home").await, None);
}

#[tokio::test(start_paused = true)]
async fn a_prune_waits_for_each_wave_to_be_gone() {
    pruning_waits_for_each_wave([10, 20, 30, 40]).await;
    pruning_waits_for_each_wave([-40, -30, -20, -10]).await;
}

#[tokio::test(start_paused = true)]
async fn passing_faults_are_retried_and_a_denial_is_not() {
    let faults =
        [("throttled", true), ("server-error", true), ("webhook-down", true), ("lost-reply", true), ("denied", false)];
    for (fault, passes) in faults {
        let faulty = config_map("faulty").annotated("sim.wavedeck.dev/fault", fault);
        let mut operator = Operator::open(Admin::new().sim, &[faulty, pod("next", "app").wave(1)]).await;
        let outcome = operator.run_with_full_consent().await.outcome;
        let events = operator.workspace.direct_mut().take_events();
        let was_retried =
            events.iter().any(|event| matches!(event.notice, Notice::Item(_, ItemNotice::Retrying { .. })));
        assert_eq!((outcome == Outcome::Succeeded, was_retried), (passes, passes), "{fault}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_wait_for_a_missing_kind_is_bounded() {
    let late = widget("example.com", "db").options("SkipDryRunOnMissingResource=true");
    let mut operator = Operator::open(Admin::new().sim, &[late]).await;
    assert!(operator.run_with_full_consent().await.message.contains("gave up after 1m00s"));
}

#[tokio::test(start_paused = true)]
async fn a_step_that_drifted_since_the_plan_waits_to_be_released() {
    let admin = Admin::new();
    admin.given(&[config_map("same")]).await;
    let mut operator = Operator::open(admin.sim.clone(), &[config_map("same"), config_map("new").wave(1)]).await;
    let same = admin.find("same").await.unwrap();
    admin.write(same.json(), Write::MergePatch(serde_json::json!({"data": {"key": "hotfix"}}))).await;
    operator.command(Command::StartStep(1));
    operator.wait(HOUR).await;
    assert_eq!((operator.operation().next_to_approve(), admin.find("new").await), (Some(0), None));
    assert_eq!(admin.find("same").await.unwrap().json()["data"]["key"], "hotfix");
}

#[tokio::test(start_paused = true)]
async fn the_gate_withholds_what_no_permit_covers_and_every_write_of_a_read_only_session() {
    let admin = Admin::new();
    admin.given(&[config_map("one"), config_map("other")]).await;
    let (one, other) = (admin.find("one").await.unwrap(), admin.find("other").await.unwrap());
    let deletions = [Deletion::of(&one, DeleteContext::Manual)];
    let impacts = Settings::default().assessor(&admin.api, &[]).deletions(&deletions).await.unwrap();
    let permit = Consent::to(&impacts).permit(&impacts[0]).unwrap();
    let gate = Gate::new(admin.api.clone(), false);
    let for_argo_cd = gate.with_approval(Consent::default().approve(None, &[]).unwrap());
    let answers = [
        for_argo_cd.write(one.id(), "v1", &Edit::Apply(config_map("one").with("/data/key", "new")), Mode::Commit).await,
        Gate::new(admin.api.clone(), true).delete(&permit, &one).await,
        gate.delete(&permit, &other).await,
        gate.write(one.id(), "v1", &Edit::Apply(config_map("one").with("/data/key", "new")), Mode::Commit).await,
    ];
    assert_eq!(answers.map(|answer| answer.unwrap_err().cause), [ApiErrorKind::Withheld; 4]);
    assert_eq!((admin.find("one").await, admin.find("other").await), (Some(one.clone()), Some(other)));
    gate.delete(&permit, &one).await.unwrap();
    assert_eq!(admin.find("one").await, None);
}

#[tokio::test(start_paused = true)]
async fn a_long_wait_is_flagged_and_ended_only_by_its_deadline() {
    let mut operator = Operator::open(Admin::new().sim, &[job("backup", "app:endless").hook("PreSync")]).await;
    operator.command(Command::Run);
    operator.wait(HOUR).await;
    let flags = operator
        .workspace
        .direct_mut()
        .take_events()
        .into_iter()
        .filter(|event| matches!(&event.notice, Notice::Warning(words) if words.contains("has waited 10m")));
    assert_eq!((flags.count(), operator.operation().is_at_work()), (1, true));
    assert_eq!(operator.finish().await.outcome, Outcome::TimedOut);
}

/// On virtual time, so this bounds the waits in the code and not the speed of the machine.
#[tokio::test(start_paused = true)]
async fn an_abort_from_elsewhere_takes_effect_within_two_seconds() {
    let admin = Admin::new();
    let mut operator = Operator::open(admin.sim.clone(), &[job("backup", "app:endless").hook("PreSync")]).await;
    operator.command(Command::Run);
    operator.wait(Duration::from_millis(60_100)).await;
    let (asked, app) = (tokio::time::Instant::now(), operator.app.clone());
    let (aborted, ending) = tokio::join!(abort(admin.sim.clone(), Settings::default(), &app), operator.finish());
    assert_eq!(
        (aborted.unwrap().operation.unwrap().outcome, ending.outcome),
        (Some(Outcome::Aborted), Outcome::Aborted)
    );
    assert!(asked.elapsed() < Duration::from_secs(1), "{:?}", asked.elapsed());
}
