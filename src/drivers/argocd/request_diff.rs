//! What a request that is under review would change in the app's objects.

use futures::FutureExt;
use futures::future::{BoxFuture, ready};

use super::application::short;
use super::driver::ArgoCdDriver;
use super::request::{PreparedRequest, Request, RevisionPlan, SyncPart};
use crate::diagnose::describe::Tone;
use crate::drivers::diff::{AppDiff, DiffPart, ObjectDiff};
use crate::drivers::styled_text::styled;
use crate::model::{Diagnostic, json};
use crate::plan::{Change, Item};
use crate::safety::Extent;

impl ArgoCdDriver {
    /// Its deletions are those that it was found to make, whatever else has left the source.
    pub fn diff_of(&self, request: &PreparedRequest) -> BoxFuture<'static, DiffPart> {
        let deleted = request.impacts.iter().filter(|impact| impact.extent == Extent::Whole);
        let edits = request.edits.iter().map(|(live, patch)| {
            let mut after = live.json().clone();
            json::merge(&mut after, patch);
            ObjectDiff::of_update(live, &after)
        });
        let deletions = deleted.map(|impact| ObjectDiff::of_deletion(impact.target()));
        let known: Vec<ObjectDiff> =
            edits.chain(request.creates.iter().map(ObjectDiff::of_creation)).chain(deletions).collect();
        let writes = match &request.revision_plan {
            Some(plan) => ready(of_revision(request, plan)).boxed(),
            None if request.request.syncs_the_source() || request.request == Request::ResumeAutoSync => {
                let (mut client, request) = (self.client(&request.app), request.clone());
                async move {
                    client
                        .diff(&[])
                        .await
                        .map_or_else(|problem| DiffPart::unknown(&problem), |diff| of_source(&request, diff))
                }
                .boxed()
            }
            None => ready(DiffPart::new(Vec::new(), Vec::new())).boxed(),
        };
        let with_known = |mut part: DiffPart| {
            part.objects.retain(|object| object.change != Change::Delete);
            part.objects.extend(known);
            part
        };
        writes.map(with_known).boxed()
    }
}

fn of_revision(request: &PreparedRequest, plan: &RevisionPlan) -> DiffPart {
    let is_sent = |item: &&Item| match &plan.sync {
        SyncPart::Whole => plan.runs_hooks || !item.is_hook(),
        SyncPart::Only(selection) => selection.ids().contains(&item.id),
        SyncPart::UnderWay | SyncPart::Done => false,
    };
    match &plan.rehearsal {
        Ok(rehearsal) => DiffPart::of_items(&request.app, &plan.revision, rehearsal.items().filter(is_sent)),
        Err(why) => DiffPart::unknown(&Diagnostic::new(format!("the diff is unknown: {}", why.message))),
    }
}

fn of_source(request: &PreparedRequest, mut diff: AppDiff) -> DiffPart {
    let revisions: Vec<&str> = diff.revision.revision.split(',').collect();
    if request.request == Request::ResumeAutoSync {
        diff.warnings.push("once it is resumed, auto-sync may apply the changes to the app's objects at once".into());
    } else if short(&revisions) != request.revision {
        diff.warnings.push(format!("the dialog is for {}; cancel it, and look again", request.revision));
    }
    diff.objects.retain(|object| request.selection.as_ref().is_none_or(|only| only.ids().contains(&object.id)));
    let mut heading = vec![
        DiffPart::heading_for(&request.app, &diff.revision),
        styled(format!("From {}. Hooks are not compared.", diff.source.words()), Tone::Faint),
    ];
    heading.extend(diff.warnings.iter().map(|warning| styled(format!("Warning: {warning}."), Tone::Busy)));
    DiffPart::new(heading, diff.objects)
}
