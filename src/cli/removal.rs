//! Deletes objects that were picked by name: show, ask, look again, delete, and follow each until it is gone.

use std::collections::BTreeSet;

use futures::future::join_all;
use serde_json::json;

use super::args::RemovalArgs;
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::setup::{self, Opened};
use super::{consent, output};
use crate::cluster::Lookup;
use crate::cluster::inventory::ClusterView;
use crate::diagnose::why;
use crate::model::{Diagnostic, Object, ObjectId, text};
use crate::runner::Removal;
use crate::safety::{Confirmation, Consent, DeletionImpact};

pub async fn run(global: &Global, opened: &Opened, objects: Vec<Object>, args: &RemovalArgs) -> Result<Exit, Failure> {
    setup::refuse_read_only(global, "a deletion", "it without --delete")?;
    let (results, unseen) = remove(opened, objects, args).await?;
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
pub async fn quietly(opened: &Opened, objects: Vec<Object>, args: &RemovalArgs) -> Result<(), Failure> {
    verdict(remove(opened, objects, args).await?.0)
}

type Conclusion = Result<(), (Exit, Diagnostic)>;

fn verdict(results: Vec<(ObjectId, Conclusion)>) -> Result<(), Failure> {
    let (exits, problems): (Vec<Exit>, Vec<Diagnostic>) =
        results.into_iter().filter_map(|(_, result)| result.err()).unzip();
    exits.into_iter().min_by_key(|exit| *exit as u8).map_or(Ok(()), |exit| Err(Failure { exit, problems }))
}

/// Also gives what could not be seen.
async fn remove(
    opened: &Opened,
    objects: Vec<Object>,
    args: &RemovalArgs,
) -> Result<(Vec<(ObjectId, Conclusion)>, BTreeSet<String>), Failure> {
    let (session, failed) = (&opened.session, |problem| Exit::Failed.because(problem));
    let (vetoed, impacts): (Vec<DeletionImpact>, Vec<DeletionImpact>) = session
        .inspect(objects)
        .await
        .map_err(failed)?
        .into_iter()
        .partition(|impact| impact.forbidden_reason().is_some());
    let mut removals = Vec::new();
    if !impacts.is_empty() {
        for impact in &impacts {
            output::note(&format!("- {}", impact.target().id()));
            impact.description().iter().for_each(|line| output::note(&format!("    {line}")));
        }
        let granted = consent::settle(
            Confirmation::all(None, &impacts),
            &args.consent,
            &session.catalog(),
            &format!("Delete {} from {}?", text::count(impacts.len(), "object"), opened.context),
        )?;
        removals = session
            .remove(impacts.iter().map(|impact| impact.target().clone()).collect(), Consent::to(&impacts).with(granted))
            .await
            .map_err(failed)?;
    }
    let kept =
        vetoed.iter().map(|impact| (impact, Removal::Kept(impact.forbidden_reason().unwrap_or_default().to_owned())));
    let follow = async |(impact, removal): (&DeletionImpact, Removal)| {
        (impact.target().id().clone(), conclude(opened, impact.target(), removal, args).await)
    };
    let results = join_all(impacts.iter().zip(removals).chain(kept).map(follow)).await;
    Ok((results, impacts.iter().flat_map(|impact| impact.unseen.iter().cloned()).collect()))
}

async fn conclude(opened: &Opened, object: &Object, removal: Removal, args: &RemovalArgs) -> Conclusion {
    let (id, session) = (object.id(), &opened.session);
    Err(match removal {
        Removal::Begun if session.until_gone(object, args.timeout).await => return Ok(()),
        Removal::Begun => {
            let scan_report =
                session.lookup([opened.home.clone()].into(), true).await.map_err(|problem| (Exit::Stopped, problem))?;
            let live = match scan_report.inventory.lookup(id) {
                Lookup::Present(live) if live.uid() == object.uid() => live,
                Lookup::Unknown(_) => {
                    return Err((
                        Exit::Stopped,
                        Diagnostic::new(format!("{id} was deleted, but cannot be seen to be gone")),
                    ));
                }
                _ => return Ok(()),
            };
            let explanation = why::explain(ClusterView { store: None, inventory: &scan_report.inventory }, live)
                .lines(session.time());
            let lines: String = explanation.into_iter().map(|(_, line)| format!("\n{line}")).collect();
            (Exit::Stopped, Diagnostic::new(format!("{id} is still there after {}{lines}", text::span(args.timeout))))
        }
        Removal::Kept(why) => (Exit::NeedsConsent, Diagnostic::new(format!("{id} stays, since {why}"))),
        Removal::Changed(now) => (
            Exit::NeedsConsent,
            Diagnostic::new(format!(
                "{id} stays, since it now takes more than was shown\n{}",
                now.description().join("\n")
            ))
            .fix("run it again to review that"),
        ),
        Removal::Failed(why) => (Exit::Failed, Diagnostic::new(format!("{id} was not deleted: {why}"))),
    })
}
