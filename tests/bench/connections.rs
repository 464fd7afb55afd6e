//! How many connections many apps and many kinds take, and whether they work with few open files.

use std::time::{Duration, Instant};

use color_eyre::eyre::Result;
use serde_json::json;

use crate::many_apps::{self, SOURCE};
use crate::objects::{Manifest, widget, widget_crd};
use crate::relay::{Offer, Relay};
use crate::rig::{FEW_FILES, Rig, until};
use crate::screen::Output;

/// The first shows what a binary takes when nothing stops it.
const CASES: [(Offer, &str, &str); 3] = [
    (Offer::Http2, "", "no file limit"),
    (Offer::Http2, FEW_FILES, "256 files"),
    (Offer::Http1Only, FEW_FILES, "256 files"),
];

pub fn of_many_apps(rig: &Rig) -> Result<()> {
    many_apps::create_namespaces(rig, 200)?;
    println!("200 apps, each in its own namespace (target: works, on at most 32 connections)");
    for (round, (offer, limit, limit_words)) in CASES.into_iter().enumerate() {
        many_apps::define(rig, 200, &many_apps::web_service(&round.to_string()))?;
        for (name, arguments) in [("sync", format!("{SOURCE} --yes")), ("status", "-o json".into())] {
            let relay = Relay::start(rig, offer, Duration::ZERO)?;
            let run = rig.attempt(&format!("{limit}wavedeck {name} {arguments} {}", relay.flag))?;
            // A status can exit 0 although it saw nothing.
            let seen = match serde_json::from_str::<serde_json::Value>(&run.output) {
                Ok(status) => {
                    let apps = status["apps"].as_array().into_iter().flatten();
                    let whole = apps.filter(|app| app["resources"].as_array().is_some_and(|found| found.len() == 5));
                    format!(", {} apps seen whole", whole.count())
                }
                Err(_) => String::new(),
            };
            let connections = relay.peak_connections();
            println!("  {name}, {}, {limit_words}: {connections} connections{seen}, {}", offer.words(), run.summary());
        }
    }
    Ok(())
}

const KINDS: usize = 300;
const STALE_AFTER: Duration = Duration::from_secs(30);

fn group(kind: usize) -> String {
    format!("group-{kind}.example.com")
}

/// Objects of ten kinds that stay terminating until this is dropped.
struct Terminating<'a> {
    rig: &'a Rig,
    /// The collection and the name of each.
    objects: Vec<(String, String)>,
}

impl<'a> Terminating<'a> {
    fn create(rig: &'a Rig, prefix: &str) -> Result<Self> {
        let mut created = Self { rig, objects: Vec::new() };
        for kind in (0..KINDS).step_by(KINDS / 10) {
            let (path, name) =
                (format!("/apis/{}/v1/namespaces/kinds/widgets", group(kind)), format!("{prefix}-{kind:03}"));
            rig.runtime.block_on(rig.call("POST", &path, widget(&group(kind), &name).held()))?;
            rig.runtime.block_on(rig.call("DELETE", &format!("{path}/{name}"), json!({})))?;
            created.objects.push((path, name));
        }
        Ok(created)
    }

    fn shown(&self, output: &Output) -> usize {
        let screen = output.parser.screen().contents();
        self.objects.iter().filter(|(_, name)| screen.contains(name)).count()
    }
}

impl Drop for Terminating<'_> {
    fn drop(&mut self) {
        let request =
            |(path, name): &(String, String)| (format!("{path}/{name}"), json!({"metadata": {"finalizers": null}}));
        self.rig.call_all("PATCH", self.objects.iter().map(request)).ok();
    }
}

pub fn of_many_kinds(rig: &Rig) -> Result<()> {
    rig.namespace("kinds")?;
    let request =
        |kind| ("/apis/apiextensions.k8s.io/v1/customresourcedefinitions".to_owned(), widget_crd(&group(kind)));
    rig.call_all("POST", (0..KINDS).map(request))?;
    for kind in 0..KINDS {
        until("a kind to be served", || Ok(rig.get(&format!("/apis/{}/v1/widgets", group(kind))).is_ok()))?;
    }
    println!("the Terminating view with {KINDS} CRDs (target: stays current, on at most 32 connections)");
    for (offer, limit, limit_words) in CASES {
        let before = Terminating::create(rig, "before")?;
        let relay = Relay::start(rig, offer, Duration::ZERO)?;
        let terminal = rig.terminal(&format!("{limit}wavedeck --view terminating -A {}", relay.flag))?;
        let follow = |objects: &Terminating<'_>| {
            let began = Instant::now();
            terminal.comes_to(|output| objects.shown(output) == 10, STALE_AFTER);
            format!(
                "{} of 10 shown after {:.1} s",
                terminal.read(|output| objects.shown(output)),
                began.elapsed().as_secs_f64()
            )
        };
        let existing = follow(&before);
        // The screen has no room for both.
        drop(before);
        let new = follow(&Terminating::create(rig, "after")?);
        let connections = relay.peak_connections();
        println!(
            "  {}, {limit_words}: {connections} connections; existing objects {existing}; new ones {new}",
            offer.words()
        );
    }
    Ok(())
}
