//! The Problems view: one row for each root cause, and below them the selected one in full.

use ratatui::Frame;
use ratatui::layout::Constraint::{self, Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Text;
use ratatui::widgets::{Row, Table};

use super::{Hint, Screen, hints_if, object_keys, page};
use crate::diagnose::describe::Tone;
use crate::diagnose::problems::Problem;
use crate::diagnose::why::LABEL_WIDTH;
use crate::drivers::rollback::RollbackOptions;
use crate::drivers::{Action, Symbol};
use crate::keys::{KeyAction, View};
use crate::model::text::printable;
use crate::model::{Access, AppName, ObjectId, kinds, text};
use crate::ui::context::{ClickTarget, UiContext, short_cluster};
use crate::ui::pager::{Page, Pager};
use crate::ui::text::{Filter, TextBlock, fit, fit_name, span, text_block, wrap};
use crate::ui::tree::Tree;
use crate::ui::widgets::{first_visible, list_above_details, list_pane, row_of, text_pane};
use crate::workspace::ClusterProblems;

const PAGE: usize = 15;

#[derive(Default)]
pub struct ProblemsScreen {
    pub at: usize,
    /// Each is the position of a cluster, and one in that cluster's list.
    rows: Vec<(usize, usize)>,
    clusters: Vec<ClusterProblems>,
    /// Until a key is pressed here, the cursor stays on the most pressing row.
    pub was_touched: bool,
}

impl ProblemsScreen {
    fn problem(&self, row: usize) -> Option<&Problem> {
        let (cluster, index) = self.rows.get(row)?;
        self.clusters.get(*cluster)?.report.findings.problems.get(*index)
    }

    fn cluster(&self, row: usize) -> Option<&ClusterProblems> {
        self.clusters.get(self.rows.get(row)?.0)
    }

    /// None while a page or a tree of another cluster is open.
    fn selected(&self, ui: &UiContext) -> Option<&Problem> {
        self.problem(self.at)
            .filter(|_| self.cluster(self.at).is_some_and(|cluster| cluster.access == ui.problem_cluster))
    }

    /// With its cluster in front, where there are several.
    fn headline(&self, ui: &UiContext, row: usize) -> Option<String> {
        let problem = self.problem(row)?;
        let cluster = problem.cluster.as_ref().unwrap_or(&self.cluster(row)?.cluster);
        Some(if ui.names_clusters {
            format!("[{}] {}", fit_name(short_cluster(cluster), 20), problem.headline)
        } else {
            problem.headline.clone()
        })
    }

    /// A long one takes two lines, as long as all rows then fit.
    fn headlines(&self, ui: &UiContext, width: usize, area: Rect) -> Vec<Vec<String>> {
        let all = || (0..self.rows.len()).filter_map(|row| self.headline(ui, row));
        let in_two = |headline: String| {
            let mut lines = wrap(&headline, width, 0);
            let rest = lines.split_off(1).join(" ");
            lines.into_iter().chain((!rest.is_empty()).then(|| format!("  {rest}"))).collect::<Vec<_>>()
        };
        let wrapped: Vec<Vec<String>> = all().map(in_two).collect();
        let lines: usize = wrapped.iter().map(Vec::len).sum();
        if lines + 3 <= list_above_details(ui, area, lines)[0].height.into() {
            wrapped
        } else {
            all().map(|headline| vec![fit(&headline, width)]).collect()
        }
    }

    /// Picks the rows again. The cursor stays on its problem.
    pub fn refresh(&mut self, ui: &mut UiContext) {
        let key_of = |screen: &Self, row| Some((screen.cluster(row)?.access.clone(), screen.problem(row)?.key.clone()));
        let key = key_of(self, self.at).filter(|_| self.was_touched);
        let filter = Filter::new(if ui.view == View::Problems && ui.tree.is_none() { ui.live_filter() } else { "" });
        let words = |cluster: &str, problem: &Problem| {
            let names =
                problem.objects.iter().map(ObjectId::to_string).chain(problem.apps.iter().map(AppName::to_string));
            format!(
                "{} {} {} {}",
                if ui.names_clusters { cluster } else { "" },
                problem.headline,
                problem.cause.code,
                Vec::from_iter(names).join(" ")
            )
        };
        self.clusters = ui.workspace.problem_reports();
        self.rows.clear();
        for (position, cluster) in self.clusters.iter().enumerate() {
            let shown = cluster.rows().enumerate().filter(|(_, (cluster, problem))| {
                problem.is_within(ui.focused_namespace()) && filter.passes(|| words(cluster, problem))
            });
            self.rows.extend(shown.map(|(index, _)| (position, index)));
        }
        let same = (0..self.rows.len()).find(|row| key.is_some() && key_of(self, *row) == key);
        self.at = same.unwrap_or(self.at).min(self.rows.len().saturating_sub(1));
        // What is open stays in its cluster, whichever row comes under the cursor.
        if ui.pager.is_none() && ui.tree.is_none() {
            ui.problem_cluster = self.cluster(self.at).map(|cluster| cluster.access.clone()).unwrap_or_default();
        }
    }
}

/// The object in which the cause was found, else the first that suffers from it.
fn subject(problem: &Problem) -> Option<&ObjectId> {
    problem.cause.root.object.as_ref().or(problem.objects.first())
}

/// Only one whose board is at hand, and that has all of the problem to itself.
fn only_app<'a>(ui: &UiContext, problem: &'a Problem) -> Option<&'a AppName> {
    // Another cluster may have an app of the same name.
    let is_its_own = |app: &AppName| match &ui.problem_cluster {
        Access::Home => ui.workspace.app(app).is_some_and(|app| app.is_in_other_cluster() == problem.cluster.is_some()),
        other => ui.workspace.cluster_of(app).is_some_and(|cluster| cluster.access() == other),
    };
    problem.apps.first().filter(|app| problem.apps.len() == 1 && is_its_own(app))
}

/// The app knows of fixes that a cause does not, such as a newer revision. Their keys work on its board.
fn advice_of_its_app(ui: &UiContext, problem: &Problem) -> Option<TextBlock> {
    let app = ui.workspace.app(only_app(ui, problem)?).filter(|app| app.is_busy())?;
    let advice = app.status_lines(ui.inventory()).into_iter().find(|line| line.emphasis.tone == Tone::Accent)?;
    let words = format!("{:<LABEL_WIDTH$}{} {}", "Its app", ui.fill("Press {details} for its board."), advice.text);
    Some(TextBlock { hang: LABEL_WIDTH, ..text_block(words, ui.theme().accent) })
}

fn tree_of(ui: &UiContext, problem: &Problem) -> Tree {
    let (facts, found_in) = (ui.facts(), subject(problem));
    let top = found_in.and_then(|id| facts.lineage(facts.lookup(id).object()?).last()).map(|top| top.id());
    let roots = top.into_iter().chain(problem.objects.iter().filter(|id| Some(*id) != top)).cloned().collect();
    Tree { title: problem.headline.clone(), roots, entries: Vec::new(), at: 0, awaited: found_in.cloned() }
}

/// Those of the whole workload, so that its other pods can be picked.
fn logs_of(ui: &UiContext, problem: &Problem) -> Option<Pager> {
    let (facts, id) = (ui.facts(), subject(problem)?);
    let owner = facts.lookup(id).object().map_or(id, |object| facts.workload_of(object).id());
    let mut pager = Pager::new(Page::Logs(owner.clone()));
    pager.log.suspect = Some(id.clone());
    Some(pager)
}

impl Screen for ProblemsScreen {
    /// It takes every key, so that none acts on an app that is out of sight.
    fn press(&mut self, ui: &mut UiContext, action: KeyAction) -> bool {
        self.was_touched = true;
        let is_on_an_object = ui.pager.as_ref().and_then(Pager::object).is_some();
        match (action, self.selected(ui)) {
            (KeyAction::Move(motion), _) => self.at = motion.along(self.at, self.rows.len().saturating_sub(1), PAGE),
            (KeyAction::Everywhere, _) => ui.location.is_focused = !ui.location.is_focused,
            (KeyAction::Refresh | KeyAction::AbortAll, _) => return false,
            (KeyAction::Why, Some(problem)) => ui.toggle_page(Page::Problem(problem.key.clone())),
            (KeyAction::Details, Some(problem)) if let Some(app) = only_app(ui, problem) => {
                (ui.view, ui.pager, ui.filter) = (View::Waves, None, String::new());
                ui.select_object(app.clone(), &problem.objects);
            }
            (KeyAction::Rollback, Some(problem)) => match only_app(ui, problem) {
                Some(app) => {
                    (ui.view, ui.pager, ui.filter) = (View::Waves, None, String::new());
                    ui.select_object(app.clone(), &problem.objects);
                    ui.request(Action::Rollback(RollbackOptions::USUAL));
                }
                None if problem.apps.len() > 1 => ui.say_with_keys(
                    "This row has several apps. Go to one with {command}app NAME, and press {rollback} there.",
                ),
                None => ui.say("This row belongs to no app that is listed, so there is nothing to roll back."),
            },
            (KeyAction::Details | KeyAction::Tree, Some(problem)) => ui.open_tree(tree_of(ui, problem)),
            (KeyAction::Logs, Some(problem)) if !is_on_an_object => ui.pager = logs_of(ui, problem),
            (KeyAction::Delete, Some(_)) if !is_on_an_object => {
                ui.say_with_keys("A row here is a cause. Press {tree}, and select the object to delete.")
            }
            (action, problem) => {
                if !object_keys::press(ui, action, problem.and_then(subject).cloned()) {
                    ui.say("That key does nothing on this row.");
                }
            }
        }
        true
    }

    fn hints(&self, ui: &UiContext) -> Vec<Hint> {
        let problem = self.selected(ui);
        let (id, has_app) = (problem.and_then(subject), problem.is_some_and(|problem| only_app(ui, problem).is_some()));
        let app =
            problem.and_then(|problem| ui.workspace.app(only_app(ui, problem)?)).filter(|app| !app.is_read_only());
        let can_roll_back = app
            .is_some_and(|app| app.available_actions().iter().any(|(action, _)| matches!(action, Action::Rollback(_))));
        let mut hints =
            Vec::from_iter(problem.map(|_| (KeyAction::Details, Some(if has_app { "board" } else { "tree" }))));
        hints.extend(hints_if([
            (KeyAction::Back, !ui.filter.is_empty()),
            (KeyAction::Logs, id.is_some_and(|id| kinds::has_logs(&id.kind))),
            (KeyAction::Rollback, can_roll_back),
            (KeyAction::Tree, has_app),
            (KeyAction::Why, problem.is_some()),
        ]));
        hints.extend(object_keys::rerun_hints(ui, id));
        hints.extend(hints_if([
            (KeyAction::Show(View::Waves), problem.is_none()),
            (KeyAction::Everywhere, ui.location.is_focused),
            (KeyAction::Filter, true),
            (KeyAction::Quit, true),
        ]));
        hints
    }

    fn text_to_copy(&self, _: &UiContext) -> Vec<String> {
        self.problem(self.at).iter().flat_map(|problem| problem.lines()).map(|(_, line)| line).collect()
    }

    fn draw(&self, frame: &mut Frame<'_>, area: Rect, ui: &UiContext) {
        let title = format!(
            "Problems{}",
            ui.focused_namespace().map(|namespace| format!(" in {namespace}")).unwrap_or_default()
        );
        let unseen_clusters =
            ui.workspace.unseen_clusters().into_iter().map(|(cluster, _)| format!("the cluster {cluster}"));
        let unseen: Vec<String> = unseen_clusters
            .chain(self.clusters.iter().flat_map(|cluster| cluster.unseen_in(ui.focused_namespace())))
            .collect();
        let Some(selected) = self.problem(self.at) else {
            let (words, tone) = match ui.workspace.problem_report() {
                None => (format!("Looking for what is broken in {}…", ui.location.context), Tone::Faint),
                Some(Err(why)) => (format!("Cannot see the cluster: {why}"), Tone::Bad),
                _ if !ui.live_filter().is_empty() => ("Nothing matches the filter. Esc clears it.".into(), Tone::Faint),
                _ if unseen.is_empty() && ui.names_clusters && !ui.workspace.settings().all_clusters => (
                    format!(
                        "Nothing is broken or stuck in {}. To look at the other clusters too, start with --all-clusters.",
                        ui.location.context
                    ),
                    Tone::Plain,
                ),
                _ if unseen.is_empty() => ("Nothing is broken or stuck.".into(), Tone::Good),
                _ => (
                    format!("Nothing that can be seen is broken or stuck. Cannot see {}.", text::some_of(&unseen, 8)),
                    Tone::Busy,
                ),
            };
            return text_pane(frame, area, ui, &title, &[text_block(words, ui.theme().tone(tone))], KeyAction::Why);
        };
        let (headings, widths): (Vec<&str>, Vec<Constraint>) =
            columns(area.width.saturating_sub(2)).into_iter().unzip();
        let places = Layout::horizontal(&widths).spacing(1).split(area.inner(Margin::new(1, 1)));
        let headlines = self.headlines(ui, places[2].width.into(), area);
        let [top, bottom] = list_above_details(ui, area, headlines.iter().map(Vec::len).sum());
        let mut block = list_pane(ui, &title, top, self.at, self.rows.len());
        if !unseen.is_empty() {
            block = block.title_bottom(span(
                format!(" partial: cannot see {} ", text::some_of(&unseen, 2)),
                ui.theme().busy.not_dim(),
            ));
        }
        let inner = block.inner(top);

        let height = usize::from(inner.height.saturating_sub(1));
        let first = first_visible(self.at, self.rows.len(), height);
        let mut drawn = 1;
        let rows = (first..first + height).filter_map(|index| {
            let (problem, headline) = (self.problem(index)?, headlines.get(index)?);
            (drawn..drawn + headline.len())
                .for_each(|line| ui.offer_target(row_of(inner, line), ClickTarget::Row(index)));
            drawn += headline.len();
            let (symbol, tone) = if problem.is_a_deletion || !problem.cause.is_a_fault() {
                (Symbol::InProgress, Tone::Busy)
            } else {
                (Symbol::Failed, Tone::Bad)
            };
            let cells = [
                (format!("{}{symbol}", if index == self.at { "▸" } else { " " }), tone),
                (problem.since.map(|since| text::age(ui.workspace.time(), since)).unwrap_or_default(), Tone::Plain),
                (headline.join("\n"), Tone::Plain),
                (printable(&problem.affects()).into(), Tone::Plain),
                (printable(&problem.blocks.join(", ")).into(), Tone::Busy),
            ];
            let cells = cells.iter().zip(places.iter()).map(|((words, tone), place)| {
                Text::from_iter(words.lines().map(|line| span(fit(line, place.width.into()), ui.theme().tone(*tone))))
            });
            Some(Row::new(cells).height(headline.len() as u16).style(if index == self.at {
                Style::new().bold()
            } else {
                Style::new()
            }))
        });
        frame.render_widget(
            Table::new(rows, widths).header(Row::new(headings).style(ui.theme().faint)).block(block),
            top,
        );
        let mut blocks = page::problem_blocks(ui, selected);
        blocks.splice(1..1, advice_of_its_app(ui, selected));
        text_pane(frame, bottom, ui, &selected.headline, &blocks, KeyAction::Why);
    }
}

/// The cause is the last to lose room. The pane below has what does not fit.
fn columns(width: u16) -> Vec<(&'static str, Constraint)> {
    let all = [
        ("", Length(2), 0),
        ("SINCE", Length(6), 0),
        ("ROOT CAUSE", Fill(7), 0),
        ("AFFECTS", Fill(2), 76),
        ("BLOCKS", Fill(2), 104),
    ];
    all.into_iter().filter(|(.., least)| width >= *least).map(|(heading, room, _)| (heading, room)).collect()
}
