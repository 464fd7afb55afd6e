//! `wavedeck why`.

use std::collections::BTreeSet;

use serde_json::json;

use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::output;
use super::setup::{self, Opened};
use crate::argocd;
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::diagnose::why::operation::{self, Situation};
use crate::diagnose::why::{self, Explanation};
use crate::model::id::ObjectPattern;
use crate::model::{AppName, Catalog, Diagnostic, JsonExt, Object, kinds, text};
use crate::runner::{self, Found, OperationStatus, Session};

pub async fn run(global: &Global, target: &str) -> Result<Exit, Failure> {
    let bad = |rule: String| {
        Exit::BadInput.because(Diagnostic::new(format!("{target:?} names neither an app nor an object")).fix(rule))
    };
    let pattern: Option<ObjectPattern> = target.contains('/').then(|| target.parse()).transpose().map_err(bad)?;
    let mut opened = setup::open_without_source(global, setup::settings(global)).await?;
    let explanation = match pattern {
        Some(pattern) => of_object(global, &mut opened, &pattern).await?,
        None => of_app(&mut opened.session, &target.parse().map_err(bad)?)
            .await
            .map_err(|problem| Exit::Failed.because(problem))?,
    };
    let now = opened.session.time();
    match global.format() {
        Format::Json => {
            let mut document = json!(explanation);
            document.put(&["waitedSeconds"], explanation.since.map(|since| now.duration_since(since).as_secs().max(0)));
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

async fn of_object(global: &Global, opened: &mut Opened, pattern: &ObjectPattern) -> Result<Explanation, Failure> {
    // A namespace or a CRD can be held from anywhere.
    let is_near = |catalog: &Catalog| {
        catalog.kinds.values().any(|info| info.namespaced && pattern.is_of(&info.kind, catalog))
            && pattern.namespace().is_none()
    };
    let mut inventory = opened.lookup(global).await?.inventory;
    if global.focus().is_some() && !is_near(&inventory.catalog) {
        let namespaces = [&*opened.home].into_iter().chain(pattern.namespace()).map(str::to_owned).collect();
        inventory =
            opened.session.lookup(namespaces, true).await.map_err(|problem| Exit::Failed.because(problem))?.inventory;
    }
    let in_reach = inventory.all().filter(|object| {
        pattern.namespace().is_some()
            || global.focus().is_none_or(|focus| ["", focus].contains(&&*object.id().namespace))
    });
    let is_hidden = inventory.unseen.iter().any(|scope| pattern.is_of(&scope.kind, &inventory.catalog));
    let object =
        choose(pattern, in_reach, &inventory.catalog, &opened.home, "object").cloned().map_err(
            |failure| match failure.exit {
                Exit::Failed if is_hidden => Exit::Failed.because(
                    Diagnostic::new(format!("cannot see {pattern}: its kind cannot be listed everywhere"))
                        .fix("name its namespace with -n, or ask for permission to list that kind"),
                ),
                _ => failure,
            },
        )?;
    if object.id().kind == kinds::APPLICATION && object.is_terminating() {
        // Its finalizers wait for its hooks and its objects.
        let index = opened.session.until_applications_are_listed().await;
        if let Some((name, _)) = index.apps.iter().find(|(_, app)| app.object.uid() == object.uid()) {
            return of_theirs(&mut opened.session, name).await.map_err(|problem| Exit::Failed.because(problem));
        }
    }
    output::unseen(&inventory.unseen_in(if object.id().kind == kinds::NAMESPACE {
        &object.id().name
    } else {
        &object.id().namespace
    }));
    opened.session.gather_evidence(&mut inventory, std::slice::from_ref(&object)).await;
    Ok(why::explain(
        ClusterView { store: None, inventory: &inventory },
        inventory.lookup(object.id()).object().unwrap_or(&object),
    ))
}

async fn of_app(session: &mut Session, app: &AppName) -> Result<Explanation, Diagnostic> {
    match session.find(app).await? {
        Found::Ours(found) => of_ours(session, app, *found).await,
        Found::Theirs(name, _) => of_theirs(session, &name).await,
    }
}

async fn of_theirs(session: &mut Session, name: &AppName) -> Result<Explanation, Diagnostic> {
    let index = session.until_applications_are_listed().await;
    let app = index.apps.get(name).ok_or_else(|| index.no_such_app(name))?;
    let mut inventory = Inventory::default();
    if app.other_cluster.is_none() {
        let (scopes, home) = (app.scopes(), app.destination().to_owned());
        let namespaces: BTreeSet<String> =
            scopes.iter().map(|scope| scope.namespace.clone()).chain([home]).filter(|name| !name.is_empty()).collect();
        inventory =
            session.lookup(namespaces.clone(), scopes.iter().any(|scope| scope.kind == kinds::CRD)).await?.inventory;
        let is_its_own = |object: &&Object| app.names(object.id()) || object.app() == Some(&app.name);
        let objects: Vec<Object> = inventory.all().filter(is_its_own).cloned().collect();
        session.gather_evidence(&mut inventory, &objects).await;
        output::unseen(&namespaces.iter().flat_map(|namespace| inventory.unseen_in(namespace)).collect());
    }
    let view = ClusterView { store: None, inventory: &inventory };
    Ok(argocd::why::explain(&index, app, &argocd::board::plan(name, app, view, None), view, session.time()))
}

async fn of_ours(session: &mut Session, app: &AppName, found: OperationStatus) -> Result<Explanation, Diagnostic> {
    let record = found.record.ok_or_else(|| runner::no_such_app(app, &session.settings))?;
    session.add_recorded(app.clone());
    session.until_planned().await;
    session.until_records_are_listed().await;
    let failure = || {
        session
            .apps
            .get(app)
            .and_then(|app_state| app_state.failure.clone())
            .unwrap_or_else(|| runner::no_such_app(app, &session.settings))
    };
    let plan = &session.engine.operation(app).ok_or_else(failure)?.plan;
    plan.problems.iter().for_each(|problem| output::warning(&problem.diagnostic.headline()));
    let objects: Vec<Object> = session.store.tracked_to(app).cloned().collect();
    let namespaces = record
        .scopes
        .iter()
        .map(|scope| scope.namespace.clone())
        .chain([record.namespace.clone()])
        .filter(|name| !name.is_empty())
        .collect();
    let mut inventory = session
        .lookup(namespaces, objects.iter().any(|object| object.is_terminating() && object.id().namespace.is_empty()))
        .await?
        .inventory;
    session.gather_evidence(&mut inventory, &objects).await;
    output::unseen(&inventory.unseen_in(&record.namespace));
    let dependants = session.dependants(std::slice::from_ref(app)).unwrap_or_default();
    let situation =
        Situation { plan, operation: record.latest(), refusal: None, is_being_run: found.holder.is_some(), dependants };
    Ok(operation::of_app(
        ClusterView { store: Some(&session.store), inventory: &inventory },
        &situation,
        session.time(),
    ))
}
