//! `wavedeck argocd diff`.

use serde_json::{Value, json};

use super::args::DiffArgs;
use crate::cli::exit::{Exit, Failure};
use crate::cli::global::{Format, Global};
use crate::cli::{output, setup};
use crate::drivers::diff::{AppDiff, ObjectDiff};

/// As for diff(1), 1 means different, so every error is 2.
pub async fn run(global: &Global, args: &DiffArgs) -> Result<Exit, Failure> {
    let differs = compare(global, args).await.map_err(|failure| Failure { exit: Exit::BadInput, ..failure });
    let empty = json!({"app": args.app_name, "items": [], "warnings": []});
    Ok(if differs.inspect_err(|failure| failure.print(global, "diff", empty))? { Exit::Failed } else { Exit::Done })
}

async fn compare(global: &Global, args: &DiffArgs) -> Result<bool, Failure> {
    let workspace =
        setup::open_for_rendering(global, &args.checkouts.to_app_args(), setup::settings(global)).await?.workspace;
    let mut client = workspace.argocd_client(&args.app_name);
    let AppDiff { source, revision, objects, warnings } =
        client.diff(&args.revisions).await.map_err(|problem| Exit::BadInput.because(problem))?;
    let (app, cluster) = (&client.name, client.cluster());
    output::note(&format!("{app} in {cluster} against {}, from {}", revision.describe(), source.words()));
    warnings.iter().for_each(|warning| output::warning(warning));
    match global.format() {
        Format::Text if objects.is_empty() => output::note("nothing differs"),
        Format::Text => objects.iter().for_each(|object| crate::cli::diff::print(object, None)),
        Format::Json => {
            let item = |ObjectDiff { id, change, diff, note }: &ObjectDiff| {
                output::object(
                    id,
                    json!({"app": app, "cluster": cluster, "change": change, "diff": diff, "note": note}),
                )
            };
            output::json(&json!({
                "app": app,
                "cluster": cluster,
                "source": source,
                "revision": revision.revision,
                "commit": revision.commit,
                "items": objects.iter().map(item).collect::<Value>(),
                "warnings": warnings,
                "errors": [],
            }));
        }
    }
    Ok(!objects.is_empty())
}
