//! `wavedeck terminating`.

use std::collections::HashMap;

use serde_json::json;

use super::args::TerminatingArgs;
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::why::choose;
use super::{confirm, output, setup};
use crate::cluster::inventory::{ClusterView, Inventory};
use crate::diagnose::terminating::Entry;
use crate::diagnose::{finalizer_risk, why};
use crate::model::{Diagnostic, text};

pub async fn run(global: &Global, args: TerminatingArgs) -> Result<Exit, Failure> {
    let mut connected = setup::open_without_source(global, setup::settings(global)).await?;
    let (mut scan_report, now) = (connected.scan(global).await?, connected.workspace.time());
    let entries: Vec<&Entry> =
        scan_report.terminating.iter().filter(|entry| entry.object.id().is_within(global.focus())).collect();
    if let Some((finalizer, pattern)) = args.remove_finalizer.as_ref().zip(args.from.as_ref()) {
        setup::refuse_read_only(global, "removing a finalizer", "terminating alone")?;
        let terminating = entries.iter().map(|entry| &entry.object).filter(|object| object.is_terminating());
        let object =
            choose(pattern, terminating, &scan_report.inventory.catalog, &connected.home, "terminating object")?;
        if object.finalizers().all(|name| name != finalizer) {
            let fix = if finalizer == "kubernetes" {
                "removing a namespace's own finalizer would leave its objects unreachable; run wavedeck why to see what blocks it"
            } else {
                "run wavedeck terminating to list its finalizers"
            };
            return Err(Exit::BadInput.because(
                Diagnostic::new(format!("{} has no finalizer {finalizer} that can be removed", object.id())).fix(fix),
            ));
        }
        output::note(&format!(
            "This removes {finalizer} from {} on {}. {}",
            object.id(),
            connected.context,
            finalizer_risk::of(finalizer)
        ));
        confirm::by_name(object.id(), &args.consent, &scan_report.inventory.catalog).await?;
        let proposal = connected.workspace.propose_finalizer_removal(object, finalizer).result().await?;
        let outcome = connected.workspace.execute(proposal.confirm(Vec::new())).result().await?;
        output::note(&outcome.message);
        outcome.warnings.iter().for_each(|warning| output::warning(warning));
        return Ok(Exit::Done);
    }

    let explain_each = |inventory: &Inventory| {
        let cause = |entry: &&Entry| {
            Some((
                entry.object.uid().clone(),
                why::explain(ClusterView { store: None, inventory }, &entry.object, now).cause?,
            ))
        };
        entries.iter().filter_map(cause).collect::<HashMap<_, _>>()
    };
    let causes = connected.workspace.with_evidence(&mut scan_report.inventory, explain_each).await;
    let view = ClusterView { store: None, inventory: &scan_report.inventory };
    let item = |entry: &&Entry| {
        let (object, finalizers) = (&entry.object, entry.object.finalizers().collect::<Vec<_>>());
        let held_by: Vec<_> = why::deletion::holders(view, object).into_iter().map(|holder| holder.id()).collect();
        let fields = json!({"uid": object.uid(), "since": object.deleted_at(), "finalizers": finalizers, "heldBy": held_by, "holds": entry.holds, "cause": causes.get(object.uid())});
        output::object(object.id(), fields)
    };
    if global.format() == Format::Text {
        let row = |entry: &&Entry| {
            let lead = if entry.depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(entry.depth - 1)) };
            let cause = causes.get(entry.object.uid()).filter(|_| entry.depth == 0).map(|cause| cause.verdict());
            let age = entry.object.deleted_at().map_or("not deleted".into(), |since| text::age(now, since));
            vec![
                format!("{lead}{}", entry.object.id()),
                age,
                entry.object.finalizers().collect::<Vec<_>>().join(", "),
                cause.unwrap_or_default(),
            ]
        };
        output::listing(
            &["OBJECT", "FOR", "FINALIZERS", "CAUSE"],
            entries.iter().map(row),
            "Nothing that can be seen is terminating.",
        );
    }
    output::findings(
        global.format(),
        entries.iter().filter(|entry| entry.object.is_terminating()).map(item),
        &scan_report.inventory.unseen_in(global.focus().unwrap_or_default()),
    );
    Ok(Exit::Done)
}
