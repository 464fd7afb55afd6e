//! `wavedeck orphans`.

use serde_json::json;

use super::args::OrphansArgs;
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::why::choose;
use super::{delete_objects, output, setup};
use crate::model::text;
use crate::safety::orphans::Verdict;

pub async fn run(global: &Global, args: OrphansArgs) -> Result<Exit, Failure> {
    let settings = setup::settings(global);
    let mut connected = if args.paths.is_empty() {
        setup::open_without_source(global, settings).await?
    } else {
        setup::open(global, &args.paths, &args.app, settings).await?
    };
    let (scan_report, now) = (connected.scan(global).await?, connected.workspace.time());
    let in_reach = scan_report.verdicts.iter().filter(|verdict| verdict.object.id().is_within(global.focus()));
    let (orphans, others): (Vec<&Verdict>, Vec<&Verdict>) = in_reach.partition(|verdict| verdict.class.is_orphan());
    if !args.delete.is_empty() {
        let pick = |pattern| {
            choose(
                pattern,
                orphans
                    .iter()
                    .chain(&others)
                    .filter(|verdict| verdict.class.is_unclaimed())
                    .map(|verdict| &verdict.object),
                &scan_report.inventory.catalog,
                &connected.home,
                "orphan",
            )
            .cloned()
        };
        let objects = args.delete.iter().map(pick).collect::<Result<_, _>>()?;
        return delete_objects::run(global, &mut connected, objects, &args.removal).await;
    }

    let shown = || orphans.iter().chain(others.iter().filter(|_| args.all));
    if global.format() == Format::Text {
        let age =
            |verdict: &Verdict| verdict.object.created_at().map(|since| text::age(now, since)).unwrap_or_default();
        let rows = shown().map(|verdict| {
            vec![verdict.class.word().to_owned(), verdict.object.id().to_string(), age(verdict), verdict.reason.clone()]
        });
        output::listing(&["CLASS", "OBJECT", "AGE", "REASON"], rows, "No orphan can be seen.");
        if !args.all && !others.is_empty() {
            output::note(&format!(
                "--all also lists the other {}, each with its reason",
                text::count(others.len(), "object")
            ));
        }
    }
    let item = |verdict: &&Verdict| {
        let fields = json!({"uid": verdict.object.uid(), "orphan": verdict.class.is_orphan(), "class": verdict.class, "app": verdict.app, "reason": verdict.reason, "created": verdict.object.created_at()});
        output::object(verdict.object.id(), fields)
    };
    output::findings(
        global.format(),
        shown().map(item),
        &scan_report.inventory.unseen_in(global.focus().unwrap_or_default()),
    );
    Ok(Exit::Done)
}
