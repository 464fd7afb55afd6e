//! Deletes objects that were picked by name: show, ask, look again, delete, and follow each until it is gone.

use std::collections::BTreeSet;

use futures::future::join_all;
use serde_json::json;

use super::args::RemovalArgs;
use super::confirm::Prompt;
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::output;
use super::setup::{self, Connected};
use crate::cluster::Lookup;

use crate::drivers::{Removal, Summary};
use crate::model::{Diagnostic, Object, ObjectId, text};
use crate::safety::DeletionImpact;

pub async fn run(
    global: &Global,
    connected: &mut Connected,
    objects: Vec<Object>,
    args: &RemovalArgs,
) -> Result<Exit, Failure> {
    setup::refuse_read_only(global, "a deletion", "it without --delete")?;
    let (results, unseen) = remove(connected, objects, args).await?;
    let item = |(id, result): &(ObjectId, Conclusion)| {
        output::object(
            id,
            json!({"deleted": result.is_ok(), "reason": result.as_ref().err().map(|(_, problem)| &problem.message)}),
        )
    };
    results
        .iter()
        .filter(|(_, result)| global.format() == Format::Text && result.is_ok())
        .for_each(|(id, _)| output::line(&format!("{id} gone")));
    output::findings(global.format(), results.iter().map(item), &unseen);
    verdict(results).map(|()| Exit::Done)
}

/// Prints no result.
pub async fn quietly(connected: &mut Connected, objects: Vec<Object>, args: &RemovalArgs) -> Result<(), Failure> {
    verdict(remove(connected, objects, args).await?.0)
}

type Conclusion = Result<(), (Exit, Diagnostic)>;

fn verdict(results: Vec<(ObjectId, Conclusion)>) -> Result<(), Failure> {
    let (exits, problems): (Vec<Exit>, Vec<Diagnostic>) =
        results.into_iter().filter_map(|(_, result)| result.err()).unzip();
    exits.into_iter().min_by_key(|exit| *exit as u8).map_or(Ok(()), |exit| Err(Failure { exit, problems }))
}

/// Also gives what could not be seen.
async fn remove(
    connected: &mut Connected,
    objects: Vec<Object>,
    args: &RemovalArgs,
) -> Result<(Vec<(ObjectId, Conclusion)>, BTreeSet<String>), Failure> {
    let mut proposal = connected.workspace.propose_deletion(objects).result().await?;
    let (shown, forbidden) = proposal.work.deletions();
    let unseen = shown.iter().flat_map(|impact| impact.unseen.iter().cloned()).collect();
    let kept = |impact: &DeletionImpact| {
        (impact.target().clone(), Removal::Kept(impact.forbidden_reason().unwrap_or_default().to_owned()))
    };
    let mut removals: Vec<(Object, Removal)> = forbidden.iter().map(kept).collect();
    if !shown.is_empty() {
        // Unlike a dialog, a terminal has room for everything that goes with each.
        for impact in shown {
            output::note(&format!("- {}", impact.target().id()));
            impact.description().iter().for_each(|line| output::note(&format!("    {line}")));
        }
        proposal.summary =
            Summary { title: format!("Delete {}", text::count(shown.len(), "object")), ..Summary::default() };
        let confirmed =
            Prompt::new(&args.consent, &connected.context).confirm(proposal, &connected.workspace.catalog()).await?;
        let outcome = connected.workspace.execute(confirmed).result().await?;
        outcome.warnings.iter().for_each(|warning| output::warning(warning));
        removals.splice(0..0, outcome.removals);
    }
    let connected = &*connected;
    let follow = async |(object, removal): (Object, Removal)| {
        (object.id().clone(), conclude(connected, &object, removal, args).await)
    };
    Ok((join_all(removals.into_iter().map(follow)).await, unseen))
}

async fn conclude(connected: &Connected, object: &Object, removal: Removal, args: &RemovalArgs) -> Conclusion {
    let (id, workspace) = (object.id(), &connected.workspace);
    Err(match removal {
        Removal::Begun if workspace.until_gone(object, args.timeout).await => return Ok(()),
        Removal::Begun => {
            let mut inventory = workspace
                .list_everything([connected.home.clone()].into(), true)
                .await
                .map_err(|problem| (Exit::Stopped, problem))?;
            let live = match inventory.lookup(id) {
                Lookup::Present(live) if live.uid() == object.uid() => live.clone(),
                Lookup::Unknown(_) => {
                    return Err((
                        Exit::Stopped,
                        Diagnostic::new(format!("{id} was deleted, but cannot be seen to be gone")),
                    ));
                }
                _ => return Ok(()),
            };
            let explanation = workspace.explain_object(&mut inventory, &live).await.lines(workspace.time());
            let lines: String = explanation.into_iter().map(|(_, line)| format!("\n{line}")).collect();
            (Exit::Stopped, Diagnostic::new(format!("{id} is still there after {}{lines}", text::span(args.timeout))))
        }
        Removal::Kept(why) => (Exit::NeedsConsent, Diagnostic::new(format!("{id} stays, since {why}"))),
        Removal::Changed(now) => (
            Exit::NeedsConsent,
            Diagnostic::new(format!(
                "{id} stays, since deleting it would now delete more than was shown\n{}",
                now.description().join("\n")
            ))
            .fix("run it again to review that"),
        ),
        Removal::Failed(why) => (Exit::Failed, Diagnostic::new(format!("{id} was not deleted: {why}"))),
    })
}
