//! The order that wavedeck says Argo CD will take, against the real controller's audit log.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::argocd::{ArgoCd, request_sync, until_synced};
use crate::support::bench::Bench;
use crate::support::objects::*;

const APPS: u64 = 24;

struct Generated {
    name: String,
    before: Vec<Value>,
    after: Vec<Value>,
}

/// Objects that are sent together, as `apply NAME` or `prune NAME`.
type Batch = BTreeSet<String>;

fn generate(seed: u64) -> Generated {
    let (mut random, name) = (Rng::with_seed(seed), format!("g{seed}"));
    let waves: Vec<i64> = (0..4).map(|_| random.i64(-3..8)).collect();
    let make = |random: &mut Rng, role: &str, number: usize| {
        let name = format!("{name}-{role}{number}");
        let object = match random.u8(..4) {
            0 => secret(&name, "value"),
            1 => account(&name),
            _ => config_map(&name),
        };
        let wave = if random.u8(..3) == 0 { random.i64(-3..8) } else { waves[random.usize(..waves.len())] };
        match random.u8(..8) {
            0 => object,
            1 => object.annotated("helm.sh/hook-weight", &wave.to_string()),
            _ => object.wave(wave),
        }
    };
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for number in 0..random.usize(2..6) {
        let old = make(&mut random, "old", number);
        before.push(match random.u8(..7) {
            0 if number > 0 => old.options("Prune=false"),
            1 => old.options("PruneLast=true"),
            _ => old,
        });
    }
    for number in 0..random.usize(2..5) {
        let new = make(&mut random, "new", number);
        if random.bool() {
            before.push(new.clone());
        }
        after.push(new.with("/metadata/labels/release", "second"));
    }
    for number in 0..random.usize(1..4) {
        let hook = make(&mut random, "hook", number);
        after.push(match random.u8(..6) {
            0 => hook.annotated("helm.sh/hook", "pre-upgrade"),
            1 => hook.hook("PreSync"),
            2 => job(&format!("{name}-job{number}"), "app").hook("Sync").wave(waves[0]),
            3 => hook.hook("Sync"),
            _ => hook.hook("PostSync"),
        });
    }
    Generated { name, before, after }
}

/// Prunes at -2, 1 and 7 and applies at 3 and 5, around one object that stays.
fn reported() -> Generated {
    let at = |role: &str, wave: i64| config_map(&format!("case-{role}{wave}")).wave(wave);
    let before = vec![at("old", -2), at("old", 1), at("kept", 4).options("Prune=false"), at("old", 7)];
    Generated { name: "case".into(), before, after: vec![at("new", 3), at("new", 5)] }
}

/// In a step, prunes all go at once, and applies go kind by kind.
fn batches<'a>(rows: impl Iterator<Item = (String, &'a Value)>) -> Vec<Batch> {
    let mut batches: Vec<(String, Batch)> = Vec::new();
    for (step, resource) in rows {
        let (place, verb) = match resource["change"] == "delete" {
            true => (format!("{step} prunes"), "prune"),
            false => (format!("{step} {}", resource["kind"]), "apply"),
        };
        if batches.last().is_none_or(|(last, _)| *last != place) {
            batches.push((place, Batch::new()));
        }
        batches.last_mut().unwrap().1.insert(format!("{verb} {}", resource["name"].as_str().unwrap()));
    }
    batches.into_iter().map(|(_, batch)| batch).collect()
}

fn planned(bench: &Bench, app: &Generated) -> Vec<Batch> {
    let line = format!("plan git-{0}/{0} --app @-{0} --adopt --prune --rules argocd -o json", app.name);
    let plan = bench.run(&line).exits(0).json();
    let steps = plan["steps"].as_array().unwrap().iter().enumerate();
    batches(steps.flat_map(|(index, step)| {
        step["resources"].as_array().unwrap().iter().map(move |resource| (index.to_string(), resource))
    }))
}

fn on_the_board(bench: &Bench, argo: &ArgoCd, app: &Generated) -> Vec<Batch> {
    let line = format!("status @-{0} --repo-map {1}=git-{0} -o json", app.name, argo.repo(&app.name).url());
    let status = bench.run(&line).exits(0).json();
    let resources = status["apps"][0]["resources"].as_array().unwrap().iter();
    batches(resources.map(|resource| (resource["step"].to_string(), resource)))
}

#[track_caller]
fn assert_sent_as(expected: &[Batch], sent: &[String], what: &str) {
    let mut rest = sent.iter().cloned();
    let actual: Vec<Batch> = expected.iter().map(|batch| rest.by_ref().take(batch.len()).collect()).collect();
    assert!(actual == expected && rest.next().is_none(), "{what} says {expected:?}\nArgo CD sent {sent:?}");
}

#[test]
fn the_plan_and_the_board_give_the_order_of_the_real_controllers_writes() {
    let bench = Bench::new();
    let argo = ArgoCd::start(&bench);
    // The controller sleeps after each wave, and all of these apps sync side by side.
    argo.start_controller("--operation-processors=30");
    let apps: Vec<Generated> = (0..APPS).map(generate).chain([reported()]).collect();
    let url = |app: &Generated| format!("applications/@-{}", app.name);
    let first = |app: &Generated| {
        let revision = argo.push(&app.name, &app.before);
        argo.application(&app.name).with("/operation", json!({"sync": {"revision": revision}}))
    };
    bench.create(&apps.iter().map(first).collect::<Vec<_>>());
    let mut predictions = BTreeMap::new();
    for app in &apps {
        until_synced(&bench, &url(app));
        let revision = argo.push(&app.name, &app.after);
        argo.compare(&bench, &url(app), &revision);
        predictions.insert(&app.name, (revision, planned(&bench, app), on_the_board(&bench, &argo, app)));
    }

    bench.forget_requests();
    for app in &apps {
        request_sync(&bench, &url(app), json!({"revision": predictions[&app.name].0, "prune": true}));
    }
    for app in &apps {
        let ended = bench.until(&url(app), |app| app["operation"].is_null());
        assert_eq!(ended["status"]["operationState"]["phase"], "Succeeded", "{ended:#}");
    }
    let requests = bench.requests();
    for app in &apps {
        let mut sent: Vec<String> = Vec::new();
        for request in requests.iter().filter(|request| request.user == "argocd" && !request.is_dry_run) {
            let Some((action, name)) = request.what.split_once('/') else { continue };
            let write = format!("{} {name}", if action.starts_with("delete") { "prune" } else { "apply" });
            // A hook is written a second time, to take its finalizer off.
            if name.starts_with(&format!("{}-", app.name)) && !sent.contains(&write) {
                sent.push(write);
            }
        }
        assert!(sent.iter().any(|write| write.starts_with("prune")) && sent.len() >= 4, "{sent:?}");
        let (_, plan, board) = &predictions[&app.name];
        assert_sent_as(plan, &sent, &format!("the plan of {}", app.name));
        assert_sent_as(board, &sent, &format!("the board of {}", app.name));
    }
}
