//! The revisions that an app can go back to, and which of them is meant.

use jiff::Timestamp;

use super::RollbackOptions;
use crate::drivers::action::{Action, ActionError, ActionErrorKind};
use crate::drivers::proposal::{Proposal, Summary};
use crate::drivers::styled_text::plain;
use crate::model::diagnostic::Remedy;
use crate::model::operator::Operator;
use crate::model::revision::{Revision, is_abbreviated};
use crate::model::{AppName, Diagnostic, text};

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// That of its sync in the history.
    pub id: String,
    #[serde(flatten)]
    pub revision: Revision,
    #[serde(flatten)]
    pub operator: Operator,
    pub synced_at: Timestamp,
    #[serde(rename = "live")]
    pub is_live: bool,
    /// Someone has rolled it back before.
    #[serde(rename = "rolledBack")]
    pub was_rolled_back: bool,
}

/// `targets` are newest first. Gives the position of the one that `to` names, or of the default.
pub fn choose(app: &AppName, targets: &[Target], to: Option<&str>) -> Result<usize, ActionError> {
    let list = format!("see the choices with wavedeck rollback {} --list", text::shell_word(app.as_str()));
    let Some(to) = to.map(str::trim) else {
        return targets.iter().position(|target| !target.is_live && !target.was_rolled_back).ok_or_else(|| {
            let but = if targets.iter().all(|target| target.is_live) { "" } else { " and has not been rolled back" };
            let message = format!("{app} has no successful revision that differs from what is live{but}");
            ActionError::failed(Diagnostic::new(message).fix(list).remedy(Remedy::ChooseRevision))
        });
    };
    if let Some(at) = targets.iter().position(|target| target.id == to) {
        return Ok(at);
    }
    let is_meant = |(_, target): &(usize, &Target)| is_abbreviated(&target.id, to) || target.revision.is_called(to);
    let message = match targets.iter().enumerate().filter(is_meant).collect::<Vec<_>>()[..] {
        [(at, _)] => return Ok(at),
        [] => format!("{app} has no revision {to:?} to go back to"),
        ref several => {
            let ids = text::some_of(several.iter().map(|(_, target)| &target.id), 10);
            format!("{to} was synced in more than one form, so give one of the ids {ids}")
        }
    };
    Err(ActionErrorKind::Input.with(Diagnostic::new(message).fix(list)))
}

pub fn already_done(app: &AppName, to: &Revision, by: &Operator) -> ActionError {
    let problem = Diagnostic::new(format!("{app} is already rolled back to {}, by {by}", to.label()));
    ActionErrorKind::NothingToDo.with(problem.fix("to go to another revision, add --to").remedy(Remedy::ChooseRevision))
}

/// The id, the revision, the age, the state and the commit of each.
pub fn table(targets: &[Target], now: Timestamp) -> Vec<Vec<String>> {
    let row = |target: &Target| {
        let state = match target {
            Target { is_live: true, .. } => "live",
            Target { was_rolled_back: true, .. } => "rolled back",
            _ => "",
        };
        let commit = target.revision.commit.as_ref().map(|commit| {
            format!(
                "{} ({}){}",
                commit.subject,
                commit.author,
                if commit.dirty { ", with uncommitted changes" } else { "" }
            )
        });
        let (age, by) =
            (format!("{} ago", text::age(now, target.synced_at)), format!("synced by {}", target.operator.by));
        vec![target.id.clone(), target.revision.label(), age, state.into(), commit.unwrap_or(by)]
    };
    targets.iter().map(row).collect()
}

/// A proposal that only leads to another. `nothing` is the driver's work that does nothing.
pub fn choices<Work>(app: &AppName, targets: Vec<Target>, options: &RollbackOptions, nothing: Work) -> Proposal<Work> {
    let summary = Summary {
        title: format!("Roll {app} back to which revision"),
        lead: vec![plain("Nothing changes until you have reviewed it.")],
        ..Summary::default()
    };
    let choice = |target: Target| {
        let action = Action::Rollback(RollbackOptions { to: Some(target.id.clone()), ..options.clone() });
        (target, action)
    };
    Proposal { choices: targets.into_iter().map(choice).collect(), ..Proposal::new(Some(app), summary, nothing) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(id: &str, revision: &str, is_live: bool, was_rolled_back: bool) -> Target {
        let (revision, operator) = (Revision::new(revision, None), Operator::default());
        Target { id: id.into(), revision, operator, synced_at: Timestamp::UNIX_EPOCH, is_live, was_rolled_back }
    }

    #[test]
    fn the_default_is_neither_live_nor_rolled_back_and_an_id_comes_before_a_hash() {
        let targets = [
            target("13", "1.4.0", true, false),
            target("12", &"11".repeat(20), false, true),
            target("11", "1.2.0", false, false),
            target("10", "1.2.0", false, false),
        ];
        let chosen = |to| choose(&"shop".parse().unwrap(), &targets, to).map_err(|error| error.problem.message);
        assert_eq!([None, Some("11"), Some("1111111"), Some("1.4.0")].map(chosen), [Ok(2), Ok(2), Ok(1), Ok(0)]);
        assert!(chosen(Some("1.2.0")).unwrap_err().ends_with("the ids 11, 10"));
        assert!(chosen(Some("")).is_err());
    }
}
