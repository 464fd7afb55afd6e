//! What the server warns of in a write, and the fields that the write does not leave as the manifest has them.

use crate::model::unapplied::Unapplied;
use crate::model::{Diagnostic, Manifest, Object, field_resets, kinds, secret, text};

/// The diff shows the rest.
pub(super) const FIELDS_NAMED: usize = 6;
const RECREATE: &str = "to delete and recreate it, sync once with the sync options Replace=true,Force=true on it";

/// `result` is the object as the write leaves it. `is_revised` says that the source has changed since the last sync.
pub(super) fn remarks(
    manifest: &Manifest,
    result: &Object,
    unapplied: &Unapplied,
    is_revised: bool,
) -> Vec<Diagnostic> {
    let remark = |message: String| manifest.diagnostic(format!("{}: {message}", manifest.id));
    let named = |paths: &[String]| (!paths.is_empty()).then(|| text::some_of(paths, FIELDS_NAMED));
    let mut remarks: Vec<Diagnostic> =
        result.warnings().iter().map(|warning| remark(secret::scrub(warning, result.json()))).collect();
    if let Some(paths) = named(&unapplied.ignored) {
        remarks.push(remark(format!("the server ignores or rewrites {paths}")));
    }
    if let Some(paths) = named(&unapplied.stuck) {
        let message = format!("the server ignores the change to {paths}, which only a new object can get");
        remarks.push(remark(message).fix(RECREATE));
    } else if let Some(paths) = named(&unapplied.kept) {
        let message = format!("the server keeps {paths}, which the manifest no longer has; that may be the default");
        remarks.push(remark(message).fix(RECREATE));
    } else if stays_headless(manifest, result) {
        remarks.push(remark("it stays headless, although the manifest has no clusterIP: None".into()).fix(RECREATE));
    }
    // Such a field may just have left the manifest, and nothing in the object says whether it has.
    let by_hand = is_revised.then(|| field_resets::left_by_hand(manifest, result));
    for (manager, paths) in by_hand.into_iter().flatten() {
        let paths = text::some_of(paths, FIELDS_NAMED);
        let message = format!("the sync keeps {paths}, which {manager} set and the manifest does not have");
        remarks.push(remark(message).fix("remove that with kubectl edit, or add it to the manifest"));
    }
    remarks
}

/// This is never a default, so it shows even after the sync that gave up the field.
fn stays_headless(manifest: &Manifest, result: &Object) -> bool {
    manifest.id.kind == kinds::SERVICE
        && result.json()["spec"]["clusterIP"] == "None"
        && ["clusterIP", "clusterIPs"].iter().all(|field| manifest.body.at(&["spec", field]).is_null())
}
