//! `wavedeck health`.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::{output, setup};
use crate::health::script::Script;
use crate::health::{self};
use crate::model::{Diagnostic, GroupKind, JsonExt, Object};
use crate::source::{self, Input};

/// The command is of use without a cluster, so it does not wait long for one.
const RETRY_TIMEOUT: Duration = Duration::from_secs(3);

pub async fn run(global: &Global, file: PathBuf) -> Result<Exit, Failure> {
    let label = file.to_string_lossy().into();
    let documents = Input::open(file)
        .and_then(|input| source::values(&input))
        .map_err(|problem| Exit::BadInput.because(problem))?;
    let bad = |message: &str, fix: &str| Exit::BadInput.because(Diagnostic::at(&label, 0, message).fix(fix));
    let object = match &documents[..] {
        [one] if !one.text("/kind").is_empty() => Object::new(one.clone()),
        [_] | [] => return Err(bad("this has no kind", "give it apiVersion and kind")),
        _ => return Err(bad("this contains several objects", "give one at a time")),
    };
    let script = match setup::own_scripts(global)?.find(&object.id().kind) {
        Some(script) => Some(script.clone()),
        None => from_argo_cd(global, &object.id().kind).await,
    };
    let health = health::of(&object.with_health(script.map(|script| script.run(&object))));
    match global.format() {
        Format::Json if health.is_checked => output::json(&json!({"status": health.status, "message": health.message})),
        Format::Json => output::json(&json!({"status": health.status, "message": health.message, "checked": false})),
        Format::Text => output::line(&health.sentence()),
    }
    Ok(Exit::Done)
}

async fn from_argo_cd(global: &Global, kind: &GroupKind) -> Option<Script> {
    let Ok(connection) = setup::connect(global).await else {
        output::warning("there is no usable kubeconfig, so the scripts in argocd-cm were not tried");
        return None;
    };
    let found = tokio::time::timeout(RETRY_TIMEOUT, connection.cluster.script(kind)).await.ok().and_then(Result::ok);
    found.unwrap_or_else(|| {
        output::warning(&format!(
            "cannot reach {}, so the scripts in its argocd-cm were not tried",
            connection.context
        ));
        None
    })
}
