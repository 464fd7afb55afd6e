//! What a run asks of the API server: Secrets, leases, and less at a time when it is throttled.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::proxy::{Proxy, Treatment};
use crate::support::repo::Repo;

#[test]
fn the_data_of_an_unrelated_secret_is_never_downloaded() {
    let mut bench = Bench::new();
    bench.given(&[secret("ours", "old")]);
    bench.create(&[secret("unrelated", "value")]);
    bench.source(&[secret("ours", "new")]);
    let proxy = Proxy::before(&mut bench, |_| Treatment::Forward);
    bench.run("sync @ --yes").exits(0).says(&["1 to change"]);
    assert!(proxy.has_passed_on("bmV3"), "the data of our own Secret is in the reply to its write");
    assert!(!proxy.has_passed_on("dmFsdWU="));
}

#[test]
fn a_throttled_sync_says_so_and_finishes() {
    let mut bench = Bench::new();
    bench.source(&["a", "b", "c", "d"].map(config_map));
    let patches = AtomicUsize::new(0);
    let _proxy = Proxy::before(&mut bench, move |request| {
        let is_refused = request.starts_with("PATCH") && patches.fetch_add(1, SeqCst) < 3;
        if is_refused { Treatment::Refuse(429) } else { Treatment::Forward }
    });
    let output = bench.run("sync @ --yes").exits(0).all();
    assert_eq!(output.matches("throttled by the API server; slowing down").count(), 1, "{output}");
    assert!(!output.contains("permission"), "{output}");
}

#[test]
fn a_run_with_enough_apps_to_pace_its_lease_writes_takes_every_lease_and_releases_it() {
    let bench = Bench::new();
    let repo = Repo::new(&bench, "repo");
    let names: Vec<String> = (0..24).map(|number| format!("a{number}")).collect();
    for name in &names {
        repo.objects(name, &[config_map(name)]);
    }
    repo.commit();
    bench.source(&names.iter().map(|name| repo.application(name)).collect::<Vec<_>>());
    bench.run("sync @ --yes").exits(0);

    let leases = crate::support::cluster::get("/apis/coordination.k8s.io/v1/leases").unwrap();
    let is_ours = |lease: &&serde_json::Value| lease["metadata"]["name"].as_str().unwrap().starts_with(&bench.name);
    let ours: Vec<_> = leases["items"].as_array().unwrap().iter().filter(is_ours).collect();
    assert_eq!(ours.len(), names.len());
    assert!(ours.iter().all(|lease| lease["spec"]["holderIdentity"].as_str().is_none_or(str::is_empty)), "{ours:#?}");
}
