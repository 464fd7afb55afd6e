//! `wavedeck namespaces`.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use super::args::NamespacesArgs;
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::{delete_objects, output, setup};
use crate::model::text::{self, shell_word};
use crate::model::{Diagnostic, Object, ObjectId, kinds};
use crate::safety::namespaces::Report;

/// A namespace that was made a moment ago may be about to be filled.
const DEFAULT_MINIMUM_AGE: Duration = Duration::from_secs(3600);

pub async fn run(global: &Global, args: NamespacesArgs) -> Result<Exit, Failure> {
    let mut connected = setup::open_without_source(global, setup::settings(global)).await?;
    let looked_at =
        if args.delete.is_empty() { [connected.home.clone()].into() } else { args.delete.iter().cloned().collect() };
    let scan_report = connected
        .workspace
        .scan_once(looked_at, args.delete.is_empty())
        .await
        .map_err(|problem| Exit::Failed.because(problem))?;
    if !scan_report.inventory.has_listed(&kinds::NAMESPACE, "") {
        return Err(
            Exit::Failed.because(Diagnostic::new("cannot see the namespaces").fix("ask for permission to list them"))
        );
    }
    if !args.delete.is_empty() {
        let find = |name: &String| scan_report.inventory.lookup(&ObjectId::of_namespace(name)).object().cloned();
        args.delete
            .iter()
            .filter(|name| find(name).is_none())
            .for_each(|name| output::note(&format!("namespace/{name} is already gone")));
        let present: Vec<Object> = BTreeSet::from_iter(&args.delete).into_iter().filter_map(find).collect();
        let is_in_use = |report: &&Report| {
            args.leftover
                && report.leftover.is_none()
                && !report.namespace.is_terminating()
                && present.contains(&report.namespace)
        };
        let in_use: Vec<&Object> =
            scan_report.namespaces.iter().filter(is_in_use).map(|report| &report.namespace).collect();
        let exit = delete_objects::run(
            global,
            &mut connected,
            present.iter().filter(|namespace| !in_use.contains(namespace)).cloned().collect(),
            &args.removal,
        )
        .await?;
        let problem = Diagnostic::new(format!(
            "no longer left over, and so kept: {}",
            text::some_of(in_use.iter().map(|namespace| namespace.id()), 20)
        ));
        return if in_use.is_empty() {
            Ok(exit)
        } else {
            Err(Exit::NeedsConsent.because(problem.fix("review with wavedeck namespaces")))
        };
    }

    let (now, age) = (
        connected.workspace.time(),
        args.older_than.or(args.leftover.then_some(DEFAULT_MINIMUM_AGE)).unwrap_or_default(),
    );
    let is_wanted = |report: &&Report| {
        let namespace = &report.namespace;
        (!args.leftover || report.leftover.is_some())
            && args.selector.as_ref().is_none_or(|selector| selector.matches(|key| namespace.label(key)))
            && args.pattern.as_ref().is_none_or(|pattern| text::glob_matches(pattern, &namespace.id().name))
            && namespace
                .created_at()
                .is_none_or(|created| now.duration_since(created).try_into().unwrap_or(Duration::ZERO) >= age)
    };
    // -n picks one only when nothing else says which are meant.
    let focus = global.focus().filter(|_| args.selector.is_none() && args.pattern.is_none());
    let reports: Vec<&Report> = scan_report
        .namespaces
        .iter()
        .filter(is_wanted)
        .filter(|report| report.namespace.id().is_within(focus))
        .collect();
    if global.format() == Format::Text {
        let row = |report: &&Report| {
            let (owner, age) = (
                report.owner.as_ref().map_or("-".into(), ToString::to_string),
                report.namespace.created_at().map(|since| text::age(now, since)),
            );
            vec![
                report.namespace.id().name.clone(),
                owner,
                age.unwrap_or_default(),
                report.count(),
                report.storage_words(),
                report.state_words(),
            ]
        };
        let none = if args.leftover {
            format!("No namespace older than {} is left over.", text::span(age))
        } else {
            "No namespace matches.".into()
        };
        output::listing(&["NAMESPACE", "OWNER", "AGE", "OBJECTS", "STORAGE", "STATE"], reports.iter().map(row), &none);
    }
    let item = |report: &&Report| {
        let fields = json!({
            "uid": report.namespace.uid(), "owner": report.owner, "created": report.namespace.created_at(), "terminating": report.namespace.is_terminating(),
            "contents": report.unseen.is_empty().then_some(&report.contents), "storageBytes": report.storage, "leftover": report.leftover.is_some(), "reason": report.leftover.as_ref().or(report.forbidden_reason.as_ref()),
        });
        output::object(report.namespace.id(), fields)
    };
    output::findings(
        global.format(),
        reports.iter().map(item),
        &scan_report.inventory.unseen_in(focus.unwrap_or_default()),
    );
    if args.leftover && !reports.is_empty() {
        let command = command(global, &connected.context, &reports);
        if global.format() == Format::Text {
            ["", "To delete them:", &command].into_iter().for_each(output::line)
        } else {
            output::note(&command)
        }
    }
    Ok(Exit::Done)
}

/// It names the same cluster and the same guards, whatever shell it is pasted into.
fn command(global: &Global, context: &str, reports: &[&Report]) -> String {
    let path = |path: &std::path::PathBuf| path.to_string_lossy().into_owned();
    let state_namespace = global.named_state_namespace.clone();
    let login = setup::login(global).shell_flags(context);
    let flags = [("--config", global.config.as_ref().map(path)), ("--state-namespace", state_namespace)];
    let flags: String =
        flags.into_iter().filter_map(|(flag, value)| Some(format!(" {flag} {}", shell_word(&value?)))).collect();
    let (names, confirmations): (String, String) = reports
        .iter()
        .map(|report| shell_word(&report.namespace.id().name))
        .map(|name| (format!(" {name}"), format!(" --confirm namespace/{name}")))
        .unzip();
    format!("wavedeck namespaces{login}{flags} --leftover --delete{names} --yes{confirmations}")
}
