//! Text with a tone. The UI gives each tone its colour, and wraps the lines.

use jiff::Timestamp;

use crate::diagnose::describe::Tone;
use crate::diagnose::why::{Explanation, LABEL_WIDTH};
use crate::model::diagnostic::Diagnostic;

#[derive(Clone, Debug, PartialEq)]
pub struct StyledLine {
    pub text: String,
    pub emphasis: Emphasis,
    /// How much further in its later lines start, when it is wrapped.
    pub hang: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Emphasis {
    pub tone: Tone,
    pub is_bold: bool,
}

impl From<Tone> for Emphasis {
    fn from(tone: Tone) -> Self {
        Self { tone, is_bold: false }
    }
}

impl Tone {
    pub fn bold(self) -> Emphasis {
        Emphasis { tone: self, is_bold: true }
    }
}

pub fn styled(text: impl Into<String>, emphasis: impl Into<Emphasis>) -> StyledLine {
    StyledLine { text: text.into(), emphasis: emphasis.into(), hang: 2 }
}

pub fn plain(text: impl Into<String>) -> StyledLine {
    styled(text, Tone::Plain)
}

/// One line for each link of the chain, and then the cause with its evidence and fixes.
pub fn explanation_lines(explanation: &Explanation, now: Timestamp) -> Vec<StyledLine> {
    let mut lines: Vec<StyledLine> =
        explanation.lines(now).into_iter().map(|(tone, words)| styled(words, tone)).collect();
    for line in lines.iter_mut().skip(explanation.chain.len()) {
        line.hang = if line.text.starts_with(' ') { 2 } else { LABEL_WIDTH };
    }
    lines
}

pub fn problem_lines(problem: &Diagnostic) -> Vec<StyledLine> {
    let fix = problem.fix.iter().map(|fix| styled(format!("└ Fix: {fix}"), Tone::Plain));
    let headline = problem.headline();
    headline
        .lines()
        .enumerate()
        .map(|(index, line)| styled(format!("{} {line}", if index == 0 { "✖" } else { " " }), Tone::Bad))
        .chain(fix)
        .collect()
}
