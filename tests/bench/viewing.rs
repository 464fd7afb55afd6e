//! The UI on 10,000 pods: the first view, idling, key presses under churn, and memory over time.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::{Duration, Instant};

use color_eyre::eyre::{OptionExt, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use crate::rig::{ROUNDS, Rig, medians, memory, percentile, processor_seconds};
use crate::screen::{Output, Terminal};

const PODS: usize = 10_000;
/// Long enough for every watch to be reopened once.
const IDLE_TIME: Duration = Duration::from_secs(50);
const PATIENCE: Duration = Duration::from_secs(120);

fn pods_of(number: usize) -> String {
    format!("/api/v1/namespaces/pods-{}/pods", number % 20)
}

/// The stand-in kubelet leaves an image named `manual` alone, so these stay Pending.
fn populate(rig: &Rig) -> Result<()> {
    static IS_POPULATED: AtomicBool = AtomicBool::new(false);
    if IS_POPULATED.swap(true, SeqCst) {
        return Ok(());
    }
    for number in 0..20 {
        rig.namespace(&format!("pods-{number}"))?;
        rig.run(&format!("kubectl wait --for=create serviceaccount/default -n pods-{number}"))?;
    }
    let create = async |number: usize| {
        let metadata = json!({"name": format!("pod-{number}"), "labels": {"app": "load", "tier": "web"}});
        rig.call(
            "POST",
            &pods_of(number),
            json!({"metadata": metadata, "spec": {"containers": [{"name": "main", "image": "app:manual"}]}}),
        )
        .await
    };
    rig.runtime.block_on(stream::iter(0..PODS).map(create).buffer_unordered(32).try_collect::<()>())?;
    // The controllers are still taking them in.
    sleep(IDLE_TIME);
    Ok(())
}

pub struct Viewer {
    terminal: Terminal,
    process: u32,
    seconds_to_view: f64,
}

impl Viewer {
    pub fn open(rig: &Rig, program: &str, flags: &str, is_full: impl Fn(&str) -> bool) -> Result<Self> {
        let began = Instant::now();
        let terminal = rig.terminal(&format!("WAVEDECK_LOG=requests.log {program} {flags}"))?;
        ensure!(
            terminal.comes_to(|output| is_full(&output.parser.screen().contents()), PATIENCE),
            "no full view:\n{}",
            terminal.contents()
        );
        Ok(Self {
            seconds_to_view: began.elapsed().as_secs_f64(),
            process: terminal.child.process_id().ok_or_eyre("no process")?,
            terminal,
        })
    }

    fn ours(rig: &Rig) -> Result<Self> {
        let total = |screen: &str| screen.split_once(" 1 of ")?.1.split(' ').next()?.parse::<usize>().ok();
        Self::open(rig, "wavedeck", "--view orphans -A", |screen| total(screen) >= Some(PODS))
    }

    /// Seconds to the view, peak MiB, and the percentage of a core while nothing happens.
    pub fn idle(&self) -> Result<[f64; 3]> {
        sleep(Duration::from_secs(3));
        let before = processor_seconds(self.process).ok_or_eyre("it has exited")?;
        sleep(IDLE_TIME);
        let spent = processor_seconds(self.process).ok_or_eyre("it has exited")? - before;
        Ok([
            self.seconds_to_view,
            memory(self.process, "VmHWM").unwrap_or(f64::NAN),
            spent / IDLE_TIME.as_secs_f64() * 100.0,
        ])
    }

    /// In milliseconds, from the key until the terminal shows the next row as selected.
    fn press(&mut self, row: usize) -> Result<f64> {
        let (began, position) = (Instant::now(), format!(" {row} of "));
        self.terminal.send("j");
        let has_moved = |output: &Output| output.parser.screen().contents_between(2, 130, 2, 160).contains(&position);
        ensure!(self.terminal.comes_to(has_moved, PATIENCE), "no move to row {row}:\n{}", self.terminal.contents());
        Ok(began.elapsed().as_secs_f64() * 1000.0)
    }
}

/// Changes 200 pods a second for as long as `work` takes. Also gives the rate that the server kept up with.
fn under_churn<T>(rig: &Rig, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let (is_over, began) = (AtomicBool::new(false), Instant::now());
    let churn = || async {
        let ticks = stream::unfold(tokio::time::interval(Duration::from_millis(5)), async |mut clock| {
            clock.tick().await;
            (!is_over.load(SeqCst)).then_some(((), clock))
        });
        let change = async |(turn, ())| {
            rig.call(
                "PATCH",
                &format!("{}/pod-{}", pods_of(turn), turn % PODS),
                json!({"metadata": {"annotations": {"turn": format!("{:?}", began.elapsed())}}}),
            )
            .await
        };
        ticks.enumerate().map(change).buffer_unordered(16).try_fold(0, async |count, ()| Ok(count + 1)).await
    };
    let (result, changes) = std::thread::scope(|scope| {
        let churning = scope.spawn(|| rig.runtime.block_on(churn()));
        let result = work();
        is_over.store(true, SeqCst);
        (result, churning.join())
    });
    Ok((result?, f64::from(changes.ok().ok_or_eyre("the churn panicked")??) / began.elapsed().as_secs_f64()))
}

pub fn beside_k9s(rig: &Rig) -> Result<()> {
    populate(rig)?;
    rig.write(".config/k9s/config.yaml", "k9s:\n  skipLatestRevCheck: true\n")?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(Viewer::ours(rig)?.idle()?);
        theirs.push(
            Viewer::open(rig, "k9s", "--all-namespaces --command pods --splashless --readonly", |screen| {
                screen.contains("[10,000]") || screen.contains("[10000]")
            })?
            .idle()?,
        );
    }
    let ([seconds, mib, idle], [k9s_seconds, k9s_mib, k9s_idle]) = (medians(&ours), medians(&theirs));
    println!("10,000 pods in view: {seconds:.2} s; k9s {k9s_seconds:.2} s, ratio {:.2}", seconds / k9s_seconds);
    println!("  peak memory: {mib:.0} MiB; k9s {k9s_mib:.0} MiB, ratio {:.2}", mib / k9s_mib);
    println!("  idle: {idle:.2}% of a core; k9s {k9s_idle:.0}%");
    let mut viewer = Viewer::ours(rig)?;
    let press = |row| {
        sleep(Duration::from_millis(25));
        viewer.press(row)
    };
    let (times, rate) = under_churn(rig, || (2..1002).map(press).collect::<Result<Vec<f64>>>())?;
    println!(
        "1,000 key presses at {rate:.0} changes a second: median {:.1} ms, 99th percentile {:.1} ms",
        percentile(times.clone(), 50),
        percentile(times, 99)
    );
    Ok(())
}

pub fn soak(rig: &Rig) -> Result<()> {
    populate(rig)?;
    let viewer = Viewer::ours(rig)?;
    let log = || std::fs::read_to_string(rig.scratch.path().join("requests.log"));
    sleep(Duration::from_secs(3));
    let start = log()?.len();
    let sample = |_| {
        sleep(Duration::from_secs(10));
        memory(viewer.process, "VmRSS").ok_or_eyre("it has exited")
    };
    let (samples, rate) = under_churn(rig, || (0..120).map(sample).collect::<Result<Vec<f64>>>())?;
    let quarters: Vec<String> =
        samples.chunks(30).map(|quarter| format!("{:.0}", percentile(quarter.to_vec(), 50))).collect();
    println!("20 minutes at {rate:.0} changes a second: median MiB in each five minutes {}", quarters.join(", "));
    let requests: Vec<String> =
        log()?[start..].lines().filter(|line| line.contains(" request ")).map(String::from).collect();
    let count = |part: &str| requests.iter().filter(|line| line.contains(part)).count();
    let (watches, checks) = (count("watch=true"), count("path=/version"));
    println!("  requests: {watches} watches, {checks} liveness checks, {} others", requests.len() - watches - checks);
    Ok(())
}
