//! The objects in which commit d1d049e kept an app's state must stay readable.
//!
//! The files in `released_formats/` are as the API server returned them, after that binary had finished one sync and
//! was killed in the next. Never edit them: a new format gets new files.

use serde_json::{Value, json};

use crate::support::bench::Bench;
use crate::support::objects::*;
use crate::support::{audit, cluster};

const RECORD: &str = "/api/v1/namespaces/released-state/configmaps/released-shop-1c6b5df5ab";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/released-state/leases/released-shop-1c6b5df5ab";
const DELETE_HOOKS: &str = "/api/v1/namespaces/released-state/secrets/released-shop-1c6b5df5ab";

fn record_in(config_map: &Value) -> Value {
    serde_json::from_str(config_map["data"]["record.json"].as_str().unwrap()).unwrap()
}

#[test]
fn a_record_a_lease_and_delete_hooks_of_the_released_binary_are_read_whole() {
    let bench = Bench::without_namespace();
    let run =
        |line: &str| bench.run(&format!("{line} released-shop --state-namespace released-state -o json")).exits(0);
    let stored = [
        include_str!("released_formats/record.json"),
        include_str!("released_formats/lease.json"),
        include_str!("released_formats/delete_hooks.json"),
    ]
    // The server refuses to create an object that has a version.
    .map(|text| serde_json::from_str::<Value>(text).unwrap().with("/metadata/resourceVersion", ""));
    bench.create_anywhere(&[namespace("released-state"), namespace("released-shop")]);
    bench.create_anywhere(&stored);
    let record = record_in(&stored[0]);
    let (killed, finished) = (&record["operation"], &record["history"][0]);

    assert_eq!(run("history").json()["operations"], json!([killed, finished]));
    let status = &run("status").json()["apps"][0];
    assert_eq!(
        ["source", "namespace", "project", "needs", "operation"].map(|field| &status[field]),
        [&record["source"], &record["namespace"], &record["ties"]["project"], &record["ties"]["needs"], killed]
    );

    bench
        .run("rollback released-shop --state-namespace released-state --yes")
        .exits(1)
        .says(&["has no stored revision"]);
    let open = &run("report").json()["open"];
    assert!(
        open.as_array().unwrap().iter().any(|it| it["event"] == "unfinished" && it["by"] == killed["by"]),
        "{open}"
    );

    // The holder never renews, so the abort takes the lease over once it has expired.
    let abort = run("abort --yes").says(&["ann@vm (pid 11566)", "2026-12-29T04:15:01Z"]).json();
    let aborted = &abort["operation"];
    assert_eq!((&aborted["id"], &aborted["outcome"]), (&killed["id"], &json!("aborted")));
    assert_eq!(cluster::get(LEASE).unwrap()["spec"]["holderIdentity"], Value::Null);
    // A field that was not read would be missing from the record as it was written back.
    let earlier = finished.as_object().unwrap().clone().into_iter().filter(|(field, _)| field != "hooks");
    let history = json!([earlier.collect::<Value>(), aborted]);
    let expected = record.clone().with("/operation", Value::Null).with("/history", history);
    assert_eq!(record_in(&cluster::get(RECORD).unwrap()), expected);

    run("delete --yes");
    let writes = audit::requests("released-shop");
    assert!(writes.iter().any(|write| write.what == "create jobs/backup" && !write.is_dry_run), "{writes:#?}");
    assert_eq!([RECORD, LEASE, DELETE_HOOKS].map(cluster::get), [None, None, None]);
}
