//! Makes the apps of a run out of all that a source defines: which are in it, their edges, and any errors.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::lint::{self, Finding};
use super::relations::{self, Recorded};
use super::siblings::SiblingApps;
use super::{AppPlan, Plan};
use crate::model::app::{Rules, RunPolicy};
use crate::model::app_definitions::Platform;
use crate::model::destination::OtherCluster;
use crate::model::operation::OperationKind;
use crate::model::relations::{AppRelations, Reason};
use crate::model::{App, AppName, Diagnostic, text};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// These apps and their children. Empty for all.
    pub only: Vec<AppName>,
    pub no_wait: Vec<AppName>,
    pub rules: Rules,
}

pub struct Entry {
    pub relations: AppRelations,
    pub content: Result<Arc<App>, Vec<Diagnostic>>,
}

#[derive(Default)]
pub struct Linked {
    pub apps: BTreeMap<AppName, Entry>,
    pub siblings: Arc<SiblingApps>,
    pub findings: Vec<Finding>,
    /// About the source as a whole.
    pub warnings: Vec<Diagnostic>,
    /// Why the apps that `--only` leaves out cannot be rendered. They still hold back every prune.
    pub unread: Vec<(AppName, Diagnostic)>,
    /// This cluster's apps outside the run that an app in another cluster waits for.
    pub awaited_elsewhere: BTreeSet<AppName>,
    /// The part of the run in each other context.
    pub elsewhere: BTreeMap<String, Linked>,
}

/// An error is one that leaves no app safe to run, such as a cycle. `contexts` has each app that is recorded only in
/// another cluster.
pub fn link(
    mut platform: Platform,
    recorded: Recorded<'_>,
    contexts: &BTreeMap<AppName, String>,
    selection: &Selection,
) -> Result<Linked, Vec<Diagnostic>> {
    let mut resolved = relations::resolve(&platform, recorded);
    check_names(&platform, &resolved.relations, selection)?;
    let mut warnings = std::mem::take(&mut platform.warnings);
    let is_chosen = |name: &AppName| {
        selection.only.is_empty() || platform.ancestors(name).chain([name]).any(|app| selection.only.contains(app))
    };
    let mut chosen = BTreeSet::new();
    for (name, member) in platform.members.iter().filter(|(name, _)| is_chosen(name)) {
        match &member.other_cluster {
            Some(other) => warnings.push(Diagnostic {
                fix: matches!(other, OtherCluster::Context(_)).then(|| "add --all-clusters to include it".into()),
                ..Diagnostic::new(format!("{name} is left out, since it is for {other}"))
            }),
            None => drop(chosen.insert(name.clone())),
        }
    }
    let (dropped, notices): (BTreeSet<AppName>, Vec<Diagnostic>) =
        abandoned(&platform, recorded, &chosen).into_iter().unzip();
    warnings.extend(notices);
    let mut notes = lint::unenforced(&platform);
    if selection.rules == Rules::ArgoCd {
        resolved.relations.values_mut().for_each(|relations| {
            *relations = AppRelations { project: std::mem::take(&mut relations.project), ..AppRelations::default() }
        });
        (resolved.errors, notes) = Default::default();
    }
    resolved.errors.retain(|(app, _)| chosen.contains(app));
    resolved.errors.extend(out_of_reach(&platform, &resolved.relations, recorded, &chosen, selection));
    if !resolved.errors.is_empty() {
        return Err(resolved.errors.into_iter().map(|(_, error)| error).collect());
    }

    resolved.warnings.retain(|(app, _)| {
        !platform.members.get(app).is_some_and(|member| member.declared.silences("outside-dependency"))
    });

    let in_run = || chosen.iter().filter_map(|name| Some((name, resolved.relations.get(name)?)));
    let awaited: BTreeSet<AppName> = in_run()
        .flat_map(|(_, relations)| relations.upstream().chain(relations.children.iter().map(|child| &child.app)))
        .cloned()
        .collect();
    let mut parts: BTreeMap<Option<String>, Part> = BTreeMap::from([(None, Part::default())]);
    let context_of =
        |app: &AppName| platform.members.get(app).map_or(contexts.get(app), |member| member.context.as_ref());
    for (name, relations) in in_run() {
        let outside = relations.needs.iter().map(|need| &need.app).filter(|needed| !chosen.contains(needed));
        for needed in
            outside.filter(|needed| context_of(needed) != context_of(name) && !selection.no_wait.contains(needed))
        {
            parts.entry(context_of(needed).cloned()).or_default().linked.awaited_elsewhere.insert(needed.clone());
        }
        parts.entry(context_of(name).cloned()).or_default();
    }
    let broken = || platform.members.iter().filter_map(|(name, member)| Some((name, member.content.as_ref().err()?)));
    let unrendered = broken().next().map(|(name, _)| name.clone());
    let left_out = broken().filter(|(name, _)| !chosen.contains(name));
    let unread = left_out.flat_map(|(name, errors)| errors.iter().map(|error| (name.clone(), error.clone()))).collect();
    // One object may be in several clusters, so each has its own account of who declares what.
    for Part { siblings, .. } in parts.values_mut() {
        (siblings.dropped, siblings.unrendered) = (dropped.clone(), unrendered.clone());
        platform.definitions.iter().for_each(|definition| siblings.add_definition(definition.clone()));
    }
    for (name, member) in platform.members.into_iter().filter(|(_, member)| member.other_cluster.is_none()) {
        let Some(Part { linked, siblings }) = parts.get_mut(&member.context) else { continue };
        member.content.iter().for_each(|app| siblings.add(app, chosen.contains(&name)));
        let Some(relations) = resolved.relations.remove(&name).filter(|_| chosen.contains(&name)) else { continue };
        let run_policy = RunPolicy {
            rules: selection.rules,
            has_dependants: awaited.contains(&name),
            is_unawaited: selection.no_wait.contains(&name),
        };
        let content = member.content.map(|app| Arc::new(App { relations: relations.clone(), run_policy, ..app }));
        linked.apps.insert(name, Entry { relations, content });
    }
    let unknown = resolved.warnings.into_iter().filter(|(app, _)| chosen.contains(app));
    notes.splice(0..0, unknown.map(|(app, warning)| Finding::note(app, "outside-dependency", warning)));
    let mut whole = join(parts, notes)?;
    (whole.warnings, whole.unread) = (warnings, unread);
    Ok(whole)
}

/// What a run has in one cluster.
#[derive(Default)]
struct Part {
    linked: Linked,
    siblings: SiblingApps,
}

/// Gives the part at home with the others inside it, once all of them together have no cycle.
fn join(parts: BTreeMap<Option<String>, Part>, notes: Vec<Finding>) -> Result<Linked, Vec<Diagnostic>> {
    let (mut whole, mut elsewhere, mut plans) = (Linked::default(), BTreeMap::new(), Vec::new());
    for (context, Part { linked, siblings }) in parts {
        let mut linked = Linked { siblings: Arc::new(siblings), ..linked };
        let graph = linked.outline();
        graph.cycle().map_or(Ok(()), |cycle| Err(vec![cycle]))?;
        let is_its_own = |note: &&Finding| context.is_none() || linked.apps.contains_key(&note.app);
        linked.findings = lint::check(&graph).into_iter().chain(notes.iter().filter(is_its_own).cloned()).collect();
        plans.extend(graph.apps().cloned());
        match context {
            Some(context) => drop(elsewhere.insert(context, linked)),
            None => whole = linked,
        }
    }
    let cycle = if elsewhere.is_empty() { None } else { Plan::new(plans).cycle() };
    cycle.map_or(Ok(Linked { elsewhere, ..whole }), |cycle| Err(vec![cycle]))
}

impl Linked {
    /// The order of a first sync. An app that cannot be rendered still has its place in it.
    fn outline(&self) -> Plan {
        let plan = |(name, entry): (&AppName, &Entry)| {
            let empty = |_| {
                Arc::new(App {
                    relations: entry.relations.clone(),
                    ..App::new(name.clone(), String::new(), "", Vec::new())
                })
            };
            Arc::new(AppPlan::offline(
                entry.content.clone().unwrap_or_else(empty),
                &self.siblings,
                OperationKind::Sync,
                &[],
                "",
            ))
        };
        Plan::new(self.apps.iter().map(plan))
    }
}

fn check_names(
    platform: &Platform,
    relations: &BTreeMap<AppName, AppRelations>,
    selection: &Selection,
) -> Result<(), Vec<Diagnostic>> {
    let is_needed = |name: &AppName| relations.values().any(|relations| relations.upstream().any(|app| app == name));
    let flagged = selection
        .only
        .iter()
        .map(|name| ("--only", name))
        .chain(selection.no_wait.iter().filter(|name| !is_needed(name)).map(|name| ("--no-wait", name)));
    let names = || platform.members.keys().map(AppName::as_str);
    let unknown = flagged.filter(|(_, name)| !platform.members.contains_key(name)).map(|(flag, name)| {
        let fix = text::nearest(name.as_str(), names()).map_or_else(
            || format!("use one of {}", text::some_of(names(), 10)),
            |near| format!("did you mean {near}?"),
        );
        Diagnostic::new(format!("{flag} {name} names no app of this source")).fix(fix)
    });
    let errors: Vec<Diagnostic> = unknown.collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// Dependencies that this run leaves out and that cannot be found in this cluster.
fn out_of_reach(
    platform: &Platform,
    relations: &BTreeMap<AppName, AppRelations>,
    recorded: Recorded<'_>,
    chosen: &BTreeSet<AppName>,
    selection: &Selection,
) -> Vec<(AppName, Diagnostic)> {
    let needs = chosen
        .iter()
        .filter_map(|name| Some((name, relations.get(name)?)))
        .flat_map(|(name, relations)| relations.needs.iter().map(move |need| (name, need)));
    let missing = needs
        .filter(|(_, need)| !chosen.contains(&need.app) && !selection.no_wait.contains(&need.app))
        .filter_map(|(name, need)| {
            let word = text::shell_word(need.app.as_str());
            let (place, fix) = match &platform.members.get(&need.app)?.other_cluster {
                Some(other) => {
                    let both = if matches!(other, OtherCluster::Context(_)) { "add --all-clusters; or " } else { "" };
                    (format!("is for {other}"), format!("{both}sync it there first, then add --no-wait {word}"))
                }
                None if !recorded?.contains_key(&need.app) => {
                    ("is not in the cluster".into(), format!("add --only {word}, or --no-wait {word}"))
                }
                None => return None,
            };
            let by = if need.reason == Reason::DependsOnApp {
                String::new()
            } else {
                format!(" by {}", need.reason.words())
            };
            Some((
                name.clone(),
                Diagnostic {
                    origin: need.origin.clone(),
                    ..Diagnostic::new(format!("{name} waits for {}{by}, which {place}", need.app)).fix(fix)
                },
            ))
        });
    missing.collect()
}

/// An Application is only a definition, so its leaving the source deletes nothing.
fn abandoned(platform: &Platform, recorded: Recorded<'_>, chosen: &BTreeSet<AppName>) -> Vec<(AppName, Diagnostic)> {
    // Any app may have moved into one that cannot be rendered.
    if platform.members.values().any(|member| member.content.is_err()) {
        return Vec::new();
    }
    let left = recorded.into_iter().flatten().filter(|(name, _)| !platform.members.contains_key(name));
    let warning = |(name, relations): (&AppName, &AppRelations)| {
        let parent = relations.parent.as_ref().filter(|parent| chosen.contains(parent))?;
        let fix = format!(
            "after this sync, remove what is left of it with wavedeck delete {}",
            text::shell_word(name.as_str())
        );
        Some((
            name.clone(),
            Diagnostic::new(format!("{parent} no longer defines the app {name}, which stays")).fix(fix),
        ))
    };
    left.filter_map(warning).collect()
}
