//! Turns the annotations on Applications and AppProjects into edges between apps.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::model::app_definitions::{Declared, Member, Platform};
use crate::model::relations::{AppRelations, Child, Need, Reason};
use crate::model::{AppName, Diagnostic, Origin, Wave, text};

/// The apps that are recorded in the cluster. None when there is no cluster to ask.
pub type Recorded<'a> = Option<&'a BTreeMap<AppName, AppRelations>>;

#[derive(Default)]
pub struct Resolved {
    pub relations: BTreeMap<AppName, AppRelations>,
    /// Names that match nothing, with the app that gave each.
    pub errors: Vec<(AppName, Diagnostic)>,
    pub warnings: Vec<(AppName, Diagnostic)>,
}

struct Resolver<'a> {
    platform: &'a Platform,
    recorded: Recorded<'a>,
    projects: BTreeMap<&'a str, Vec<&'a AppName>>,
    resolved: Resolved,
    linked: HashSet<(&'a AppName, &'a AppName)>,
}

pub fn resolve(platform: &Platform, recorded: Recorded<'_>) -> Resolved {
    // A parent of apps in other projects only holds them, and would otherwise wait for its own children.
    let tracked_scan = platform.members.iter().flat_map(|(name, member)| {
        platform
            .ancestors(name)
            .filter(|ancestor| platform.members.get(ancestor).is_some_and(|other| other.project != member.project))
    });
    let holders: BTreeSet<&AppName> = tracked_scan.collect();
    let defined = platform
        .members
        .iter()
        .filter(|(name, _)| !holders.contains(name))
        .map(|(name, member)| (name, &member.project));
    let others = recorded
        .into_iter()
        .flatten()
        .filter(|(name, _)| !platform.members.contains_key(name))
        .map(|(name, relations)| (name, &relations.project));
    let mut projects: BTreeMap<&str, Vec<&AppName>> =
        platform.projects.keys().map(|name| (name.as_str(), Vec::new())).collect();
    defined
        .chain(others)
        .filter(|(_, project)| !project.is_empty())
        .for_each(|(name, project)| projects.entry(project).or_default().push(name));

    let mut resolver = Resolver { platform, recorded, projects, resolved: Resolved::default(), linked: HashSet::new() };
    for (name, member) in &platform.members {
        let relations = resolver.resolved.relations.entry(name.clone()).or_default();
        (relations.project, relations.parent, relations.wave) =
            (member.project.clone(), member.parent.clone(), member.declared.wave);
        relations.delete = member.declared.delete;
        relations.ignored_orphans =
            platform.projects.get(&member.project).map(|project| project.ignored_orphans.clone()).unwrap_or_default();
        if let Some(parent) = member.parent.clone().filter(|_| member.other_cluster.is_none()) {
            let child = Child { app: name.clone(), wave: member.declared.wave, origin: member.declared.origin.clone() };
            resolver.resolved.relations.entry(parent).or_default().children.push(child);
        }
        resolver.follow(name, &member.declared, false);
        platform
            .projects
            .get(&member.project)
            .filter(|_| !holders.contains(name))
            .into_iter()
            .for_each(|project| resolver.follow(name, project, true));
    }
    resolver.order_projects();
    resolver.order_siblings();
    resolver.keep_recorded_edges();
    resolver.resolved
}

impl<'a> Resolver<'a> {
    fn link(&mut self, app: &'a AppName, needed: &'a AppName, reason: Reason, origin: &Option<Origin>) {
        if self.linked.insert((app, needed)) {
            self.resolved.relations.entry(app.clone()).or_default().needs.push(Need {
                app: needed.clone(),
                reason,
                origin: origin.clone(),
            });
        }
    }

    fn are_kin(&self, a: &AppName, b: &AppName) -> bool {
        a == b
            || self.platform.ancestors(a).any(|ancestor| ancestor == b)
            || self.platform.ancestors(b).any(|ancestor| ancestor == a)
    }

    /// An edge that a whole project asks for does not tie an app to itself.
    fn follow(&mut self, app: &'a AppName, declared: &'a Declared, is_inherited: bool) {
        let known = || self.platform.members.keys().chain(self.recorded.into_iter().flat_map(BTreeMap::keys));
        let found: Vec<_> = declared
            .apps
            .iter()
            .map(|name| {
                known()
                    .find(|known| known.as_str() == name)
                    .ok_or_else(|| (name, text::nearest(name, known().map(AppName::as_str))))
            })
            .collect();
        for needed in found {
            match needed {
                Ok(needed) if is_inherited && self.are_kin(app, needed) => {}
                Ok(needed) => self.link(app, needed, Reason::DependsOnApp, &declared.origin),
                Err((name, near)) => self.unknown(app, declared, "app", name, near),
            }
        }
        for name in &declared.projects {
            match self.projects.get(name.as_str()).cloned() {
                Some(apps) => {
                    let others: Vec<&AppName> = apps.into_iter().filter(|other| !self.are_kin(app, other)).collect();
                    others
                        .into_iter()
                        .for_each(|needed| self.link(app, needed, Reason::DependsOnProject, &declared.origin));
                }
                None => {
                    self.unknown(app, declared, "project", name, text::nearest(name, self.projects.keys().copied()))
                }
            }
        }
    }

    /// Offline, a name that is close to none may well be in the cluster.
    fn unknown(&mut self, app: &AppName, declared: &Declared, noun: &str, name: &str, near: Option<&str>) {
        let place =
            if self.recorded.is_some() { "neither in the source nor in the cluster" } else { "not in the source" };
        let problem = Diagnostic {
            origin: declared.origin.clone(),
            ..Diagnostic::new(format!("{app} depends on the {noun} {name}, which is {place}"))
        };
        match (near, self.recorded) {
            (Some(near), _) => self.resolved.errors.push((app.clone(), problem.fix(format!("did you mean {near}?")))),
            (None, Some(_)) => {
                self.resolved.errors.push((app.clone(), problem.fix("add the PATH that defines it, or sync it first")))
            }
            (None, None) => {
                self.resolved.warnings.push((app.clone(), problem.fix("a sync will look for it in the cluster")))
            }
        }
    }

    /// An Application that is synced without its parent or its project keeps the edges that those gave it.
    fn keep_recorded_edges(&mut self) {
        let (platform, Some(recorded)) = (self.platform, self.recorded) else { return };
        let is_outside = |app: &AppName| recorded.contains_key(app) && !platform.members.contains_key(app);
        for (name, member) in &platform.members {
            let Some(earlier) = recorded.get(name) else { continue };
            let parent = earlier.parent.as_ref().filter(|parent| member.parent.is_none() && is_outside(parent));
            let still_holds = |need: &&Need| {
                is_outside(&need.app)
                    && match need.reason {
                        Reason::Wave => member.parent.is_none() && member.declared.wave == earlier.wave,
                        Reason::ProjectWave => {
                            member.project == earlier.project && !platform.projects.contains_key(&member.project)
                        }
                        Reason::DependsOnApp | Reason::DependsOnProject | Reason::RollingSync => false,
                    }
            };
            earlier
                .needs
                .iter()
                .filter(still_holds)
                .for_each(|need| self.link(name, &need.app, need.reason, &member.declared.origin));
            if let Some(parent) = parent {
                self.resolved.relations.entry(name.clone()).or_default().parent = Some(parent.clone());
            }
        }
    }

    fn project_wave(&self, project: &str) -> Wave {
        self.platform.projects.get(project).map(|project| project.wave).unwrap_or_default()
    }

    fn is_here(&self, app: &AppName) -> bool {
        self.platform.members.get(app).is_some_and(|member| member.other_cluster.is_none())
    }

    /// Each app waits for the wave of projects just below its own, and so for all that are lower.
    fn order_projects(&mut self) {
        let mut levels: BTreeMap<Wave, Vec<(&str, &'a AppName)>> = BTreeMap::new();
        for (project, apps) in &self.projects {
            // An app that is only in the cluster has a wave if its project is in the source.
            let has_a_wave = |app: &&&AppName| {
                self.is_here(app)
                    || (!self.platform.members.contains_key(app) && self.platform.projects.contains_key(*project))
            };
            apps.iter()
                .filter(has_a_wave)
                .for_each(|app| levels.entry(self.project_wave(project)).or_default().push((project, app)));
        }
        for (wave, &(project, app)) in levels.iter().flat_map(|(wave, apps)| apps.iter().map(move |app| (wave, app))) {
            if !self.is_here(app) {
                continue;
            }
            for (_, level) in levels.range(..wave).rev() {
                for &(other, needed) in level {
                    let origin =
                        [project, other].into_iter().find_map(|name| self.platform.projects.get(name)?.origin.clone());
                    self.link(app, needed, Reason::ProjectWave, &origin);
                }
                if level.iter().any(|(_, other)| self.is_here(other)) {
                    break;
                }
            }
        }
    }

    /// Waves order the apps of one parent, or those that have none. Between two projects whose order is declared by
    /// other means, they say nothing.
    fn order_siblings(&mut self) {
        let members = &self.platform.members;
        let project = |app: &AppName| Some(members.get(app)?.project.as_str());
        let related: HashSet<(&str, &str)> = self
            .linked
            .iter()
            .filter_map(|(app, needed)| project(app).zip(project(needed)))
            .filter(|(a, b)| a != b)
            .flat_map(|(a, b)| [(a, b), (b, a)])
            .collect();
        let mut families: BTreeMap<_, BTreeMap<Wave, Vec<(&'a AppName, &'a Member)>>> = BTreeMap::new();
        for (name, member) in members.iter().filter(|(name, member)| self.is_here(name) && !member.project.is_empty()) {
            families
                .entry((&member.parent, self.project_wave(&member.project)))
                .or_default()
                .entry(member.declared.wave)
                .or_default()
                .push((name, member));
        }
        for ((parent, _), levels) in &families {
            for (&wave, &(app, member)) in
                levels.iter().flat_map(|(wave, apps)| apps.iter().map(move |app| (wave, app)))
            {
                let counts = |other: &Member| {
                    parent.is_some() || !related.contains(&(member.project.as_str(), other.project.as_str()))
                };
                for (_, level) in levels.range(..wave).rev() {
                    level
                        .iter()
                        .filter(|(_, other)| counts(other))
                        .for_each(|(needed, _)| self.link(app, needed, Reason::Wave, &member.declared.origin));
                    // Such a sibling waits for everything lower that this app would.
                    if level.iter().any(|(_, other)| parent.is_some() || other.project == member.project) {
                        break;
                    }
                }
            }
        }
    }
}
