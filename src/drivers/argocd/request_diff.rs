//! What a request that is under review would change in the app's objects.

use futures::FutureExt;
use futures::future::{BoxFuture, ready};

use super::application::short;
use super::driver::ArgoCdDriver;
use super::request::{PreparedRequest, RevisionPlan, SyncPart};
use crate::diagnose::describe::Tone;
use crate::drivers::diff::{AppDiff, DiffPart, ObjectDiff};
use crate::drivers::styled_text::styled;
use crate::model::Diagnostic;
use crate::plan::{Change, Item};
use crate::safety::Extent;

impl ArgoCdDriver {
    /// Its deletions are those that it was found to make, whatever else has left the source.
    pub fn diff_of(&self, request: &PreparedRequest) -> BoxFuture<'static, DiffPart> {
        let deleted = request.impacts.iter().filter(|impact| impact.extent == Extent::Whole);
        let deletions: Vec<ObjectDiff> = deleted.map(|impact| ObjectDiff::of_deletion(impact.target())).collect();
        let writes = match &request.revision_plan {
            Some(plan) => ready(of_revision(request, plan)).boxed(),
            None if request.syncs_the_source() => {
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
        let with_deletions = |mut part: DiffPart| {
            part.objects.retain(|object| object.change != Change::Delete);
            part.objects.extend(deletions);
            part
        };
        writes.map(with_deletions).boxed()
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
    if short(&revisions) != request.revision {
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
