//! The log page: one container's log, below a picker of the others.

use ansi_to_tui::IntoText;
use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::Padding;

use super::page::{self, PageScreen};
use super::{Hint, Screen, hints_if, object_keys};
use crate::cluster::Lookup;
use crate::keys::{KeyAction, Motion};
use crate::model::text::{colour_runs, printable, without_colours};
use crate::model::{ObjectId, container, kinds};
use crate::ui::context::UiContext;
use crate::ui::log_choice::{Candidate, LogChoice, Run};
use crate::ui::pager::{Page, Pager};
use crate::ui::text::{fit_name, flow, span, text_block, wrap_spans};
use crate::ui::widgets::{pane, row_of};
use crate::workspace::logs::{LogLine, StreamState};

/// Its state is that of [`UiContext::pager`].
pub struct LogsScreen;

impl Screen for LogsScreen {
    fn press(&mut self, ui: &mut UiContext, action: KeyAction) -> bool {
        let Some(pager) = ui.pager.as_mut().filter(|pager| matches!(pager.page, Page::Logs(_))) else { return false };
        match action {
            KeyAction::NextContainer | KeyAction::Move(Motion::Right) => pager.log.advance(true),
            KeyAction::PreviousContainer | KeyAction::Move(Motion::Left) => pager.log.advance(false),
            KeyAction::PreviousLog => pager.log.run = if pager.log.is_previous() { Run::Latest } else { Run::Previous },
            KeyAction::LogTimes => pager.log.shows_times = !pager.log.shows_times,
            _ => return false,
        }
        pager.scroll.apply(Motion::Last);
        true
    }

    fn hints(&self, ui: &UiContext) -> Vec<Hint> {
        let Some(pager) = &ui.pager else { return Vec::new() };
        let mut hints = vec![(KeyAction::Back, None)];
        hints.extend((pager.log.candidates.len() > 1).then_some((KeyAction::NextContainer, Some("container"))));
        hints.extend([
            (KeyAction::PreviousLog, Some(if pager.log.is_previous() { "latest" } else { "previous" })),
            (KeyAction::LogTimes, Some("times")),
            (KeyAction::Filter, Some("find")),
        ]);
        hints.extend(hints_if([(KeyAction::NextMatch, !pager.search.is_empty())]));
        hints.extend(object_keys::write_hints(ui, pager.object()));
        hints.push((KeyAction::Copy, None));
        hints.extend(object_keys::kubectl_hints(ui, pager.object()));
        hints
    }

    fn text_to_copy(&self, ui: &UiContext) -> Vec<String> {
        PageScreen.text_to_copy(ui)
    }

    fn draw(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
        let Some(pager @ Pager { page: Page::Logs(owner), log: choice, .. }) = &ui.pager else { return };
        let run = if choice.is_previous() { ", before its last restart" } else { "" };
        let title = match choice.current() {
            Some(Candidate { id, .. }) => {
                format!("Logs of {}/{}, container {}{run}", id.pod.namespace, id.pod.name, id.name)
            }
            None => format!("Logs of {owner}"),
        };
        let has_picker = choice.candidates.len() > 1;
        let block = pane(ui, &title, area.width).padding(Padding::new(1, 1, has_picker.into(), 0));
        let width = block.inner(area).width.into();
        let (log, remark) = content(ui, owner, choice);
        let time = |line: &LogLine| {
            line.time.filter(|_| choice.shows_times).map(|at| at.strftime("%m-%d %H:%M:%S%.3fZ ").to_string())
        };
        let spans = |line: &LogLine| {
            time(line).map(|time| span(time, ui.theme().faint)).into_iter().chain(coloured(&line.text)).collect()
        };
        let mut lines: Vec<Line<'static>> = log.iter().flat_map(|line| wrap_spans(spans(line), width)).collect();
        lines.extend(flow(&[text_block(&remark.0, remark.1)], width));
        page::draw_lines(frame, area, block, pager, lines);
        pager
            .text
            .replace(log.iter().map(|line| time(line).unwrap_or_default() + &without_colours(&line.text)).collect());
        if has_picker {
            let place = row_of(area.inner(Margin::new(1, 1)), 0);
            frame.render_widget(picker(ui, choice, place.width.into()), place);
        }
    }
}

/// Only colours and weights are taken from a log. Any other escape sequence is shown as text.
fn coloured(text: &str) -> Vec<Span<'static>> {
    let run = |(parameters, words): (Option<&str>, &str)| {
        parameters.map(|it| format!("\x1b[{it}m")).unwrap_or_default() + &printable(words)
    };
    let parsed = text.contains('\x1b').then(|| colour_runs(text).into_iter().map(run).collect::<String>().into_text());
    let Some(Ok(parsed)) = parsed else { return vec![span(text, Style::new())] };
    let harmless =
        |style: Style| Style { fg: style.fg, ..Style::new().add_modifier(style.add_modifier & Modifier::BOLD) };
    parsed.lines.iter().flat_map(|line| &line.spans).map(|piece| span(&piece.content, harmless(piece.style))).collect()
}

/// The lines, and what to say below them.
fn content(ui: &UiContext, owner: &ObjectId, choice: &LogChoice) -> (Vec<LogLine>, (String, Style)) {
    let (theme, facts) = (ui.theme(), ui.facts());
    let Some(candidate) = choice.current() else {
        let words = match (ui.lookup(owner), facts.list_error(&kinds::POD, &owner.namespace)) {
            (Lookup::Absent, _) => "It is not in the cluster.".into(),
            (Lookup::Unknown(why), _) => format!("Cannot see it: {why}"),
            (_, Some(why)) => format!("Cannot see its pods: {why}"),
            _ if !facts.sees(&kinds::POD, &owner.namespace) => "Looking for its pods…".into(),
            _ => "It has no pod. A log shows here once it has.".to_owned(),
        };
        return (Vec::new(), (words, theme.faint));
    };
    let Some(stream) = ui.cluster().and_then(|cluster| cluster.logs().find(owner, &candidate.id, choice.is_previous()))
    else {
        let containers = candidate.pod.iter().flat_map(container::of);
        let words = match containers.into_iter().find(|container| container.name == candidate.id.name) {
            None => "Its pod is gone.".into(),
            Some(_) if choice.is_previous() => {
                ui.fill("It has not restarted, so it has no previous log. Press {previous-log} for the latest.")
            }
            Some(container) if container.waiting_reason().is_empty() => {
                "It has not started. Its log shows here once it has.".into()
            }
            Some(container) => {
                format!("It has not started ({}). Its log shows here once it has.", container.waiting_reason())
            }
        };
        return (Vec::new(), (words, theme.faint));
    };
    let buffer = stream.buffer();
    let cut = if buffer.dropped > 0 { "; earlier lines are not kept" } else { "" };
    let containers = candidate.pod.iter().flat_map(container::of);
    let container = containers.into_iter().find(|container| container.name == candidate.id.name);
    let exit = container
        .and_then(|it| if choice.is_previous() { it.last_exit } else { it.latest_exit().filter(|_| !it.is_running()) });
    let remark = match (&buffer.state, exit) {
        (StreamState::Open, _) => (format!("(following{cut})"), theme.faint),
        (StreamState::Ended, Some(exit)) if exit.code != 0 => {
            (format!("(it ended with {}, exit code {}{cut})", exit.reason, exit.code), theme.bad)
        }
        (StreamState::Ended, _) => (format!("(the log has ended{cut})"), theme.faint),
        (StreamState::Broken(why), _) => (format!("Cannot see the log: {why}"), theme.busy),
    };
    (buffer.lines().collect(), remark)
}

fn picker(ui: &UiContext, choice: &LogChoice, width: usize) -> Line<'static> {
    let (all, at) = (&choice.candidates, choice.position().unwrap_or(0));
    let is_one_pod = all.iter().all(|candidate| candidate.id.pod == all[0].id.pod);
    let chip = |(index, Candidate { id, is_failing, .. }): (usize, &Candidate)| {
        // The pods of one workload differ only after their last dash.
        let pod =
            if is_one_pod { String::new() } else { format!("{}/", id.pod.name.rsplit('-').next().unwrap_or_default()) };
        let (mark, style) = if *is_failing { ("✖ ", ui.theme().bad) } else { ("", Style::new()) };
        let lead = if index == at { "▸" } else { " " };
        span(
            format!("{lead}{mark}{pod}{} ", fit_name(&id.name, 24)),
            if index == at { style.bold().reversed() } else { style },
        )
    };
    let (count, chips) = (
        span(format!(" {} of {} ", at + 1, all.len()), ui.theme().faint),
        Vec::from_iter(all.iter().enumerate().map(chip)),
    );
    let fits = |first: &usize| count.width() + chips[*first..=at].iter().map(Span::width).sum::<usize>() <= width;
    let first = (at.saturating_sub(width)..at).find(fits).unwrap_or(at);
    Line::from_iter([count].into_iter().chain(chips.into_iter().skip(first)))
}

#[cfg(test)]
mod tests {
    use ratatui::style::Color;

    use super::*;

    #[test]
    fn a_log_can_set_colours_and_nothing_else() {
        let spans = coloured("\x1b[31;8;44mERROR\x1b[0m \x1b]0;title\x07\x1b[2J");
        assert_eq!((&*spans[0].content, spans[0].style), ("ERROR", Style::new().fg(Color::Red)));
        assert_eq!(Line::from(spans).to_string(), "ERROR ␛]0;title␇␛[2J");
    }
}
