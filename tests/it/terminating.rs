//! What is being deleted, and the removal of a finalizer.

use serde_json::json;

use crate::support::bench::Bench;
use crate::support::objects::*;

#[test]
fn a_namespace_is_listed_above_what_holds_it_and_one_finalizer_can_be_removed_by_name() {
    let bench = Bench::new();
    bench.create(&[
        widget_crd(&bench.group()),
        config_map("stuck").with("/metadata/finalizers", json!([FINALIZER, "example.com/other"])),
    ]);
    bench.until("widgets", |_| true);
    bench.create(&[widget(&bench.group(), "custom").held()]);
    bench.delete("namespaces/@");
    for what in ["configmaps/stuck", "widgets/custom"] {
        bench.until(what, |object| object["metadata"]["deletionTimestamp"].is_string());
    }
    let listed = bench.run("terminating -o json").exits(0).json();
    let items = listed["items"].as_array().unwrap();
    assert_eq!(
        (items.len(), &items[0]["kind"], &items[0]["cause"]["code"]),
        (3, &json!("Namespace"), &json!("finalizer")),
        "{listed:#}"
    );
    assert!(items[1..].iter().all(|item| item["holds"]["kind"] == "Namespace" && item["finalizers"][0] == FINALIZER));
    bench.run("terminating").says(&["└ widget/", "└ configmap/"]);

    bench
        .run("terminating --remove-finalizer kubernetes --from ns/@ --yes --confirm ns/@")
        .exits(2)
        .says(&["leave its objects unreachable"]);
    let remove = format!("terminating --remove-finalizer {FINALIZER} --from cm/stuck --yes");
    bench.run(&remove).exits(3).says(&["is never removed", "--confirm configmap/"]);
    bench.run(&format!("{remove} --confirm cm/stuck --read-only")).exits(2);
    bench.assert_never_wrote();
    bench.run(&format!("{remove} --confirm cm/stuck")).exits(0);
    assert_eq!(bench.live("configmaps/stuck")["metadata"]["finalizers"], json!(["example.com/other"]));
}

#[test]
fn a_finalizer_comes_off_only_the_object_as_it_was_shown() {
    let bench = Bench::new();
    bench.create(&[config_map("stuck").held()]);
    bench.delete("configmaps/stuck");
    let mut ui = bench.terminal("--view terminating");
    ui.shows("cm/stuck").shows(FINALIZER).press("f").shows("Type stuck to confirm");
    bench.patch("configmaps/stuck", json!({"metadata": {"labels": {"changed": "yes"}}}));
    ui.press("stuck\r").shows("it has changed since it was shown");
    ui.press("y").shows("changed:").press("q").hides("changed:");
    ui.press("f").shows("Type stuck to confirm").press("stuck\r").shows("Nothing that can be seen is being deleted");
    assert_eq!(bench.get("configmaps/stuck"), None);
}

#[test]
fn a_crd_s_dialog_shows_the_whole_cascade_and_the_other_apps_that_it_hits() {
    let bench = Bench::new();
    bench.given(&[widget_crd(&bench.group()), config_map("stays")]);
    let tenants = [(); 3].map(|()| Bench::new());
    for tenant in &tenants {
        tenant.given(&[widget(&bench.group(), "db")]);
        let owner =
            crate::support::cluster::get(&format!("/apis/{}/v1/namespaces/{}/widgets/db", bench.group(), tenant.name))
                .unwrap();
        tenant.create(&[secret("password", "x").owned_by(&owner)]);
    }
    bench.source(&[config_map("stays")]);
    let refusal = bench.run("sync @ --prune --yes").exits(3).says(&["3 Widget", "3 Secret", "objects of other apps"]);
    refusal.says(&tenants.each_ref().map(|tenant| &*tenant.name));
}
