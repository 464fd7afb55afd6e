//! Gathers consent before a headless run: from flags, else by asking at the terminal.

use std::io::{IsTerminal, stderr, stdin};
use std::sync::Arc;

use super::args::{ConsentArgs, RunArgs};
use super::exit::{Exit, Failure};
use super::output;
use crate::model::id::ObjectPattern;
use crate::model::text::shell_word;
use crate::model::{Catalog, Diagnostic, ObjectId, kinds, text};
use crate::plan::{AppPlan, Purpose};
use crate::safety::{Confirmation, Consent};

pub fn can_ask(yes: bool) -> bool {
    !yes && stdin().is_terminal() && stderr().is_terminal()
}

/// For a write that needs no more than a yes.
pub fn plain(yes: bool, question: &str) -> Result<(), Failure> {
    if !yes && !can_ask(yes) {
        let problem = Diagnostic::new("this needs consent, there is no terminal to ask at, and nothing was written");
        return Err(Exit::NeedsConsent.because(problem.fix("add --yes")));
    }
    if yes || agrees(question) { Ok(()) } else { Err(declined()) }
}

/// For an offer, which only a person at a terminal can take up.
pub fn is_wanted(yes: bool, question: &str) -> bool {
    can_ask(yes) && agrees(question)
}

/// Gives everything that was agreed to, or what is missing with the flags that would supply it.
pub fn gather(
    plans: &[Arc<AppPlan>],
    args: &RunArgs,
    catalog: &Catalog,
    context: &str,
) -> Result<Vec<Confirmation>, Failure> {
    let apps = text::some_of(plans.iter().map(|plan| &plan.app.name), 10);
    let deletes = plans.iter().any(|plan| plan.purpose == Purpose::Delete);
    let question =
        if deletes { format!("Delete {apps} from {context}?") } else { format!("Sync {apps} to {context}?") };
    let (allowed, confirmations): (Vec<Confirmation>, Vec<Confirmation>) = plans
        .iter()
        .flat_map(|plan| plan.confirmations())
        .partition(|ask| target(ask).is_none() && args.allow_mass_prune);
    Ok([allowed, settle(confirmations, &args.consent, catalog, &question)?].concat())
}

pub fn settle(
    mut confirmations: Vec<Confirmation>,
    args: &ConsentArgs,
    catalog: &Catalog,
    question: &str,
) -> Result<Vec<Confirmation>, Failure> {
    // A Namespace's name covers what is listed inside it, so it is settled first.
    confirmations.sort_by_key(|ask| target(ask).map(|id| id.kind != kinds::NAMESPACE));
    let named: Vec<&ObjectId> = confirmations.iter().filter_map(target).collect();
    let means_only = |pattern: &ObjectPattern, id: &ObjectId| {
        named.iter().all(|other| pattern.matches(other, catalog) == (*other == id))
    };

    let (mut supposed, mut agreed, mut missing) = (Consent::default(), Vec::new(), Vec::new());
    for ask in &confirmations {
        let is_flagged = target(ask).is_some_and(|id| args.confirm.iter().any(|pattern| means_only(pattern, id)));
        if is_flagged {
            agreed.push(ask.clone());
        } else if supposed.is_missing(ask) || target(ask).is_none() {
            missing.push(ask.clone());
        }
        supposed.grant(ask.clone());
    }

    if can_ask(args.yes) {
        ask_in_person(question, &missing)?;
        agreed.append(&mut missing);
    } else if !args.yes || !missing.is_empty() {
        let flag = |ask: &Confirmation| match target(ask) {
            None => "--allow-mass-prune".to_owned(),
            Some(id) => format!("--confirm {}", shell_word(&shortest_name(id, |pattern| means_only(pattern, id)))),
        };
        let flags: Vec<String> =
            (!args.yes).then(|| "--yes".to_owned()).into_iter().chain(missing.iter().map(flag)).collect();
        let reasons = (!args.yes)
            .then(|| "there is no terminal to ask at".to_owned())
            .into_iter()
            .chain(missing.iter().flat_map(explain));
        let message =
            format!("this needs consent, and nothing was written\n{}", reasons.collect::<Vec<_>>().join("\n"));
        return Err(Exit::NeedsConsent.because(Diagnostic::new(message).fix(format!("add {}", flags.join(" ")))));
    }
    Ok(agreed)
}

/// For a write that takes an object's name although it is no deletion.
pub fn by_name(id: &ObjectId, args: &ConsentArgs, catalog: &Catalog) -> Result<(), Failure> {
    if args.confirm.iter().any(|pattern| pattern.matches(id, catalog)) {
        return plain(args.yes, "Go ahead?");
    } else if can_ask(args.yes) {
        return if answer(&format!("Type {} to confirm: ", id.name)) == id.name { Ok(()) } else { Err(declined()) };
    }
    let fix = format!("add {}--confirm {}", if args.yes { "" } else { "--yes " }, shell_word(&id.to_string()));
    Err(Exit::NeedsConsent.because(Diagnostic::new("this needs consent, and nothing was written").fix(fix)))
}

fn target(ask: &Confirmation) -> Option<&ObjectId> {
    match ask {
        Confirmation::Name(impact) => Some(impact.target().id()),
        Confirmation::MassPrune(_) => None,
    }
}

fn shortest_name(id: &ObjectId, is_clear: impl Fn(&ObjectPattern) -> bool) -> String {
    let kind = id.kind.kind.to_lowercase();
    let with_group = id.to_string().replacen(&kind, &id.kind.to_string().to_lowercase(), 1);
    let forms = [format!("{kind}/{}", id.name), id.to_string()];
    forms.into_iter().find(|form| form.parse().is_ok_and(|pattern| is_clear(&pattern))).unwrap_or(with_group)
}

pub fn explain(ask: &Confirmation) -> Vec<String> {
    match ask {
        Confirmation::MassPrune(mass) => vec![mass.sentence()],
        Confirmation::Name(impact) => {
            let lines = impact.lines().into_iter().chain(impact.usage_line());
            [impact.sentence()].into_iter().chain(lines.map(|line| format!("  {line}"))).collect()
        }
    }
}

fn answer(question: &str) -> String {
    output::prompt(question);
    let mut line = String::new();
    stdin().read_line(&mut line).ok();
    line.trim().to_owned()
}

fn agrees(question: &str) -> bool {
    matches!(answer(&format!("{question} [y/N] ")).to_lowercase().as_str(), "y" | "yes")
}

fn declined() -> Failure {
    Exit::NeedsConsent.because(Diagnostic::new("that was not agreed to, and nothing was written"))
}

fn ask_in_person(question: &str, missing: &[Confirmation]) -> Result<(), Failure> {
    let settles = |ask: &Confirmation| {
        explain(ask).iter().for_each(|line| output::note(line));
        match target(ask) {
            None => agrees("Prune that many?"),
            Some(id) => answer(&format!("Type {} to confirm: ", id.name)) == id.name,
        }
    };
    if agrees(question) && missing.iter().all(settles) { Ok(()) } else { Err(declined()) }
}
