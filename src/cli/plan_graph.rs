//! A plan as Graphviz or Mermaid text: its apps if there are several, else its steps.

use std::collections::BTreeMap;

use super::plan_set::PlanSet;
use crate::model::{AppName, text};
use crate::plan::{Plan, Purpose};

#[derive(Default)]
pub struct PlanGraph {
    /// Names are only ever labels. A node goes by its place in this list.
    nodes: Vec<(String, String)>,
    edges: Vec<(usize, usize, &'static str)>,
}

impl PlanGraph {
    pub fn of(planned: &PlanSet, graph: &Plan) -> Self {
        let mut drawing = Self::default();
        if planned.plans.len() == 1 && planned.problems.is_empty() && graph.outside().next().is_none() {
            let steps = graph.steps();
            for (to, at) in steps.iter().enumerate() {
                let label = graph.step(at).map(|step| {
                    format!("{}: {}", step.title(), text::some_of(step.items.iter().map(|item| item.id.short()), 4))
                });
                drawing.nodes.push((at.app.to_string(), label.unwrap_or_default()));
                drawing.edges.extend(
                    graph
                        .before(at)
                        .iter()
                        .filter_map(|earlier| Some((steps.iter().position(|step| step == earlier)?, to, ""))),
                );
            }
            return drawing;
        }
        let mut numbers: BTreeMap<&AppName, usize> = BTreeMap::new();
        let inside = graph.apps().map(|plan| (&plan.app.name, &*plan.app.relations.project));
        for (app, project) in inside.chain(
            planned.problems.iter().map(|(app, _)| app).chain(graph.outside()).map(|app| (app, "not in this run")),
        ) {
            numbers.entry(app).or_insert_with(|| {
                drawing.nodes.push((project.to_owned(), app.to_string()));
                drawing.nodes.len() - 1
            });
        }
        for plan in graph.apps() {
            let relations = &plan.app.relations;
            for (other, why) in relations
                .needs
                .iter()
                .map(|need| (&need.app, need.reason.words()))
                .chain(relations.parent.iter().map(|parent| (parent, "defines")))
            {
                let ends = numbers.get(other).zip(numbers.get(&plan.app.name));
                drawing.edges.extend(ends.map(|(&from, &to)| {
                    if plan.purpose == Purpose::Delete { (to, from, why) } else { (from, to, why) }
                }));
            }
        }
        drawing
    }

    fn groups(&self) -> BTreeMap<&str, Vec<(usize, &str)>> {
        let mut groups: BTreeMap<&str, Vec<(usize, &str)>> = BTreeMap::new();
        self.nodes
            .iter()
            .enumerate()
            .for_each(|(number, (group, label))| groups.entry(group).or_default().push((number, label)));
        groups
    }

    pub fn dot(&self) -> Vec<String> {
        let quoted =
            |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"));
        let mut lines = vec!["digraph plan {".to_owned(), "  rankdir=LR; node [shape=box];".to_owned()];
        for (group, (title, nodes)) in self.groups().into_iter().enumerate() {
            lines.push(format!("  subgraph cluster_{group} {{ label={};", quoted(title)));
            lines.extend(nodes.into_iter().map(|(number, label)| format!("    n{number} [label={}];", quoted(label))));
            lines.push("  }".into());
        }
        lines.extend(self.edges.iter().map(|(from, to, why)| format!("  n{from} -> n{to} [tooltip={}];", quoted(why))));
        lines.push("}".into());
        lines
    }

    pub fn mermaid(&self) -> Vec<String> {
        let escaped = |c: char| {
            if c.is_alphanumeric() || " -_./,:".contains(c) { c.to_string() } else { format!("#{};", u32::from(c)) }
        };
        let quoted = |text: &str| {
            format!("\"{}\"", if text.is_empty() { " ".into() } else { text.chars().map(escaped).collect::<String>() })
        };
        let mut lines = vec!["flowchart LR".to_owned()];
        for (group, (title, nodes)) in self.groups().into_iter().enumerate() {
            lines.push(format!("  subgraph g{group}[{}]", quoted(title)));
            lines.extend(nodes.into_iter().map(|(number, label)| format!("    n{number}[{}]", quoted(label))));
            lines.push("  end".into());
        }
        lines.extend(self.edges.iter().map(|(from, to, _)| format!("  n{from} --> n{to}")));
        lines
    }
}
