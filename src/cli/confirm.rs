//! Gathers consent before a headless run: from flags, else by asking at the terminal.

use std::io::{IsTerminal, stderr, stdin};
use std::sync::Arc;

use super::args::ConsentArgs;
use super::exit::{Exit, Failure};
use super::output;
use crate::drivers::{ActionError, ActionErrorKind, ActionOutcome, Confirmed, Proposal, Summary};
use crate::model::id::ObjectPattern;
use crate::model::text::shell_word;
use crate::model::{Catalog, Diagnostic, ObjectId, kinds};
use crate::safety::{Confirmation, Consent};

pub fn can_ask(yes: bool) -> bool {
    !yes && stdin().is_terminal() && stderr().is_terminal()
}

/// How often `--yes` covers a proposal that was made again because things had moved on.
const ROUNDS: usize = 3;

/// How a command gets the operator's consent.
#[derive(Clone, Copy)]
pub struct Prompt<'a> {
    pub args: &'a ConsentArgs,
    pub context: &'a str,
    pub allows_mass_prune: bool,
    /// A termination that the controller does not answer is proposed again, which offers to close it by hand.
    pub offers_to_close: bool,
}

/// One action of a command.
pub trait Actor {
    type Work;

    async fn propose(&mut self) -> Result<Proposal<Self::Work>, ActionError>;
    async fn execute(&mut self, confirmed: Confirmed<Self::Work>) -> Result<ActionOutcome, ActionError>;
    fn catalog(&self) -> Arc<Catalog>;

    /// For an actor that listens for signals, which must still end a question.
    async fn guard<T>(&mut self, prompt: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        prompt.await
    }
}

impl<'a> Prompt<'a> {
    pub fn new(args: &'a ConsentArgs, context: &'a str) -> Self {
        Self { args, context, allows_mass_prune: false, offers_to_close: false }
    }

    /// Whether to propose again after this try, counted from 1.
    pub fn tries_again(self, error: &ActionError, round: usize) -> bool {
        error.kind == ActionErrorKind::Changed && self.args.yes && round < ROUNDS
    }

    /// Propose, confirm, execute.
    pub async fn run(self, actor: &mut impl Actor) -> Result<ActionOutcome, Failure> {
        let mut round = 0;
        loop {
            round += 1;
            let result = match actor.propose().await {
                Ok(proposal) => {
                    let catalog = actor.catalog();
                    let confirmed = actor.guard(self.confirm(proposal, &catalog)).await?;
                    actor.execute(confirmed).await
                }
                Err(error) => Err(error),
            };
            let error = match result {
                Ok(outcome) => {
                    outcome.warnings.iter().for_each(|warning| output::warning(warning));
                    return Ok(outcome);
                }
                Err(error) => error,
            };
            match error.kind {
                _ if self.tries_again(&error, round) => output::note(&error.problem.message),
                ActionErrorKind::Unanswered if self.offers_to_close && can_ask(self.args.yes) => {
                    output::note("the controller has not ended the sync")
                }
                ActionErrorKind::NothingToDo => {
                    return Ok(ActionOutcome {
                        had_nothing_to_do: true,
                        details: Vec::from_iter(error.problem.fix),
                        ..ActionOutcome::saying(error.problem.message)
                    });
                }
                _ => return Err(error.into()),
            }
        }
    }

    /// Shows the proposal, and gathers all that it needs from the flags, else at the terminal.
    pub async fn confirm<Work>(self, proposal: Proposal<Work>, catalog: &Catalog) -> Result<Confirmed<Work>, Failure> {
        let Summary { title, lead, body, .. } = &proposal.summary;
        if !can_ask(self.args.yes) && !lead.is_empty() {
            output::note(&format!("{title}:"));
        }
        for line in lead {
            output::note(&line.text);
        }
        for line in body {
            output::note(&format!("  {}", line.text));
        }
        let is_allowed = |confirmation: &Confirmation| self.allows_mass_prune && target(confirmation).is_none();
        let (allowed, open): (Vec<_>, Vec<_>) = proposal.confirmations.iter().cloned().partition(is_allowed);
        let granted = settle(open, self.args, catalog, &format!("{title} on {}?", self.context)).await?;
        Ok(proposal.confirm([allowed, granted].concat()))
    }
}

/// For a write that needs no more than a yes.
pub async fn plain(yes: bool, question: &str) -> Result<(), Failure> {
    if !yes && !can_ask(yes) {
        let problem = Diagnostic::new("this needs consent, there is no terminal to ask at, and nothing was written");
        return Err(Exit::NeedsConsent.because(problem.fix("add --yes")));
    }
    if yes || agrees(question).await { Ok(()) } else { Err(declined()) }
}

/// For an offer, which only a person at a terminal can take up.
pub async fn is_wanted(yes: bool, question: &str) -> bool {
    can_ask(yes) && agrees(question).await
}

async fn settle(
    mut confirmations: Vec<Confirmation>,
    args: &ConsentArgs,
    catalog: &Catalog,
    question: &str,
) -> Result<Vec<Confirmation>, Failure> {
    // A Namespace's name covers what is listed inside it, so it is settled first.
    confirmations.sort_by_key(|confirmation| target(confirmation).map(|id| id.kind != kinds::NAMESPACE));
    let named: Vec<&ObjectId> = confirmations.iter().filter_map(target).collect();
    let means_only = |pattern: &ObjectPattern, id: &ObjectId| {
        named.iter().all(|other| pattern.matches(other, catalog) == (*other == id))
    };

    let (mut supposed, mut agreed, mut missing) = (Consent::default(), Vec::new(), Vec::new());
    for confirmation in &confirmations {
        let is_flagged =
            target(confirmation).is_some_and(|id| args.confirm.iter().any(|pattern| means_only(pattern, id)));
        if is_flagged {
            agreed.push(confirmation.clone());
        } else if supposed.is_missing(confirmation) || target(confirmation).is_none() {
            missing.push(confirmation.clone());
        }
        supposed.grant(confirmation.clone());
    }

    if can_ask(args.yes) {
        ask_in_person(question, &missing).await?;
        agreed.append(&mut missing);
    } else if !args.yes || !missing.is_empty() {
        let flag = |confirmation: &Confirmation| match target(confirmation) {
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
pub async fn by_name(id: &ObjectId, args: &ConsentArgs, catalog: &Catalog) -> Result<(), Failure> {
    if args.confirm.iter().any(|pattern| pattern.matches(id, catalog)) {
        return plain(args.yes, "Go ahead?").await;
    } else if can_ask(args.yes) {
        return if answer(&format!("Type {} to confirm: ", id.name)).await == id.name {
            Ok(())
        } else {
            Err(declined())
        };
    }
    let fix = format!("add {}--confirm {}", if args.yes { "" } else { "--yes " }, shell_word(&id.to_string()));
    Err(Exit::NeedsConsent.because(Diagnostic::new("this needs consent, and nothing was written").fix(fix)))
}

fn target(confirmation: &Confirmation) -> Option<&ObjectId> {
    match confirmation {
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

pub fn explain(confirmation: &Confirmation) -> Vec<String> {
    match confirmation {
        Confirmation::MassPrune(mass) => vec![mass.sentence()],
        Confirmation::Name(impact) => {
            let lines = impact.lines().into_iter().chain(impact.usage_line());
            [impact.sentence()].into_iter().chain(lines.map(|line| format!("  {line}"))).collect()
        }
    }
}

/// On a thread of its own, so that a signal can end the wait.
async fn answer(question: &str) -> String {
    output::prompt(question);
    let read = tokio::task::spawn_blocking(|| stdin().lines().next()?.ok());
    read.await.ok().flatten().unwrap_or_default().trim().to_owned()
}

async fn agrees(question: &str) -> bool {
    matches!(answer(&format!("{question} [y/N] ")).await.to_lowercase().as_str(), "y" | "yes")
}

fn declined() -> Failure {
    Exit::NeedsConsent.because(Diagnostic::new("you did not confirm, so nothing was written"))
}

async fn ask_in_person(question: &str, missing: &[Confirmation]) -> Result<(), Failure> {
    if !agrees(question).await {
        return Err(declined());
    }
    for confirmation in missing {
        for line in explain(confirmation) {
            output::note(&line);
        }
        let is_given = match target(confirmation) {
            None => agrees("Prune that many?").await,
            Some(id) => answer(&format!("Type {} to confirm: ", id.name)).await == id.name,
        };
        if !is_given {
            return Err(declined());
        }
    }
    Ok(())
}
