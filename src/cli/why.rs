//! `wavedeck why`.

use std::collections::BTreeSet;

use serde_json::json;

use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::output;
use super::setup::{self, Connected};
use crate::diagnose::why::Explanation;
use crate::model::id::ObjectPattern;
use crate::model::{Catalog, Diagnostic, JsonExt, Object, kinds, text};
use crate::workspace::{FoundApp, Workspace};

pub async fn run(global: &Global, target: &str) -> Result<Exit, Failure> {
    let bad = |rule: String| {
        Exit::BadInput.because(Diagnostic::new(format!("{target:?} names neither an app nor an object")).fix(rule))
    };
    let pattern: Option<ObjectPattern> = target.contains('/').then(|| target.parse()).transpose().map_err(bad)?;
    let mut connected = setup::open_without_source(global, setup::settings(global)).await?;
    let mut cluster = connected.context.clone();
    let explanation = match pattern {
        Some(pattern) => of_object(global, &mut connected, &pattern).await?,
        None => {
            let found = connected.workspace.open_app(&target.parse().map_err(bad)?).await;
            let found = found.map_err(|problem| Exit::Failed.because(problem))?;
            cluster.clone_from(&found.cluster);
            of_app(&mut connected.workspace, &found).await?
        }
    };
    let now = connected.workspace.time();
    match global.format() {
        Format::Json => {
            // A script that reads only `cause` and `notes` must still learn that there is more.
            let others = explanation.also.iter().map(|cause| format!("Also, {}.", cause.summary));
            let mut document =
                json!(Explanation { notes: others.chain(explanation.notes.clone()).collect(), ..explanation.clone() });
            document.put(&["waitedSeconds"], explanation.since.map(|since| now.duration_since(since).as_secs().max(0)));
            document.put(&["cluster"], cluster);
            output::json(&document);
        }
        Format::Text => explanation.lines(now).iter().for_each(|(tone, line)| output::toned(*tone, line)),
    }
    Ok(Exit::Done)
}

/// Of several with that name, the one in `home`.
pub fn choose<'a>(
    pattern: &ObjectPattern,
    among: impl Iterator<Item = &'a Object>,
    catalog: &Catalog,
    home: &str,
    noun: &str,
) -> Result<&'a Object, Failure> {
    let found: Vec<&Object> = among.filter(|object| pattern.matches(object.id(), catalog)).collect();
    let near: Vec<&Object> = found.iter().copied().filter(|object| object.id().namespace == home).collect();
    match (&found[..], &near[..]) {
        ([one], _) | (_, [one]) => Ok(one),
        ([], _) => Err(Exit::Failed.because(
            Diagnostic::new(format!("no {noun} {pattern} can be seen")).fix("check its kind, its name and -n"),
        )),
        _ => Err(Exit::BadInput.because(
            Diagnostic::new(format!("{pattern} could be {}", text::some_of(found.iter().map(|object| object.id()), 5)))
                .fix("write KIND/NAMESPACE/NAME"),
        )),
    }
}

async fn of_object(
    global: &Global,
    connected: &mut Connected,
    pattern: &ObjectPattern,
) -> Result<Explanation, Failure> {
    // A namespace or a CRD can be held from anywhere.
    let is_near = |catalog: &Catalog| {
        catalog.kinds.values().any(|info| info.namespaced && pattern.is_of(&info.kind, catalog))
            && pattern.namespace().is_none()
    };
    let list = async |namespaces: BTreeSet<String>, everywhere: bool| {
        connected
            .workspace
            .list_everything(namespaces, everywhere)
            .await
            .map_err(|problem| Exit::Failed.because(problem))
    };
    let mut inventory = list([connected.home.clone()].into(), global.focus().is_none()).await?;
    if global.focus().is_some() && !is_near(&inventory.catalog) {
        inventory =
            list([&*connected.home].into_iter().chain(pattern.namespace()).map(str::to_owned).collect(), true).await?;
    }
    let in_reach = inventory.all().filter(|object| {
        pattern.namespace().is_some()
            || global.focus().is_none_or(|focus| ["", focus].contains(&&*object.id().namespace))
    });
    let is_hidden = inventory.unseen.iter().any(|scope| pattern.is_of(&scope.kind, &inventory.catalog));
    let object =
        choose(pattern, in_reach, &inventory.catalog, &connected.home, "object").cloned().map_err(|failure| {
            match failure.exit {
                Exit::Failed if is_hidden => Exit::Failed.because(
                    Diagnostic::new(format!("cannot see {pattern}: its kind cannot be listed everywhere"))
                        .fix("name its namespace with -n, or ask for permission to list that kind"),
                ),
                _ => failure,
            }
        })?;
    if object.id().kind == kinds::APPLICATION && object.is_terminating() {
        // Its finalizers wait for its hooks and its objects.
        if let Some(found) = connected.workspace.app_defined_by(&object).await {
            return of_app(&mut connected.workspace, &found).await;
        }
    }
    output::unseen(&inventory.unseen_in(if object.id().kind == kinds::NAMESPACE {
        &object.id().name
    } else {
        &object.id().namespace
    }));
    Ok(connected.workspace.explain_object(&mut inventory, &object).await)
}

async fn of_app(workspace: &mut Workspace, found: &FoundApp) -> Result<Explanation, Failure> {
    let (explanation, unseen) = workspace.explain(found).await.map_err(|problem| Exit::Failed.because(problem))?;
    for problem in workspace.app(&found.key.name).iter().flat_map(|app| app.status_report().unknown) {
        output::warning(&problem.headline());
    }
    output::unseen(&unseen);
    Ok(explanation)
}
