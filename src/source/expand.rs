//! Follows Applications to their sources, and to the Applications in those, to any depth.

use std::collections::{HashMap, HashSet};

use super::application;
use super::installation::Installations;
use super::manifest::Found;
use super::parallel::in_parallel;
use super::render::{self, Rendered};
use super::rendered_app::{self, Outcome};
use super::repos::Repos;
use super::{Input, RenderState, Source, application_set, commit, files, location};
use crate::model::app_definitions::{Declared, Definition, Member, Platform};
use crate::model::hook::{HelmAction, Role};
use crate::model::revision::Commit;
use crate::model::{App, AppName, Diagnostic, Manifest, kinds};

/// A chart can define new Applications without end.
const MAX_APPS: usize = 5000;
const MAX_DEPTH: usize = 64;

struct Expansion<'a> {
    source: &'a Source,
    repos: Repos<'a>,
    installations: Installations<'a>,
    platform: Platform,
    /// Applications that have yet to be rendered.
    pending: Vec<(AppName, Manifest)>,
    /// The first Application of each name.
    first: HashMap<AppName, Manifest>,
    /// The spec of each AppProject. One without is only there for its annotations.
    projects: HashMap<String, serde_json::Value>,
    /// ApplicationSets whose apps are not all known, with their parents and the reasons.
    unexpanded: Vec<(Manifest, Option<AppName>, Vec<Diagnostic>)>,
}

pub fn platform(source: &Source) -> Result<Platform, Vec<Diagnostic>> {
    let mut expansion = Expansion {
        source,
        repos: Repos::new(source),
        installations: Installations::new(source),
        projects: HashMap::new(),
        platform: Platform::default(),
        pending: Vec::new(),
        first: HashMap::new(),
        unexpanded: Vec::new(),
    };
    let (mut top, rendered) = expansion.read_paths()?;
    let has_definitions = expansion.define(&mut top.manifests, None);
    for depth in 0.. {
        let level = std::mem::take(&mut expansion.pending);
        let Some((_, first)) = level.first() else { break };
        if depth > MAX_DEPTH || expansion.platform.members.len() > MAX_APPS {
            let message =
                format!("the source passes the limit of {MAX_APPS} apps, or of {MAX_DEPTH} levels of them, here");
            return Err(vec![first.diagnostic(message).fix("check whether an app defines new apps without end")]);
        }
        for (name, _) in &level {
            source.report(name, RenderState::Queued);
        }
        let rendered = in_parallel(&level, |(name, manifest)| {
            source.report(name, RenderState::Rendering);
            let outcome =
                rendered_app::of_application(source, &expansion.repos, &expansion.installations, name, manifest);
            source.report(name, if outcome.content.is_ok() { RenderState::Rendered } else { RenderState::Failed });
            outcome
        });
        level
            .into_iter()
            .zip(rendered)
            .for_each(|((name, manifest), outcome)| expansion.take_in(&name, &manifest, outcome));
    }

    expansion.add_unexpanded();

    // A PATH may be the very folder that a self-managing app is read from.
    let mut platform = expansion.platform;
    for member in platform.members.values_mut() {
        if let Ok(app) = &mut member.content {
            app.project = expansion.projects.get(&member.project).filter(|spec| spec.is_object()).cloned();
        }
    }
    if has_definitions && !top.manifests.is_empty() {
        let apps = platform.members.values().filter_map(|member| member.content.as_ref().ok());
        let rendered: HashSet<_> =
            apps.flat_map(|app| &app.manifests).map(|manifest| (&manifest.id, &manifest.body)).collect();
        top.manifests.retain(|manifest| !rendered.contains(&(&manifest.id, &manifest.body)));
    }
    if has_definitions && top.manifests.is_empty() {
        platform.warnings.append(&mut top.warnings);
        return Ok(platform);
    }
    let name = source.plain_name().map_err(|error| vec![error])?;
    if platform.members.contains_key(&name) {
        return Err(vec![
            Diagnostic::new(format!("the plain manifests would make an app {name}, but an Application has that name"))
                .fix("name them with --app"),
        ]);
    }
    platform
        .members
        .values_mut()
        .filter(|member| member.parent.is_none())
        .for_each(|member| member.parent = Some(name.clone()));
    for definition in platform.definitions.iter_mut().filter(|definition| definition.parent.is_none()) {
        definition.parent = Some(name.clone());
    }
    let app = App {
        options: source.options,
        warnings: top.warnings,
        commit: rendered.commit,
        helm_version: rendered.helm_version,
        is_first_install: rendered.releases.iter().any(|(_, action)| *action == HelmAction::Install),
        ..App::new(name.clone(), location::of(&source.inputs), &source.namespace, top.manifests)
    };
    platform.members.insert(name, Member::plain(app));
    Ok(platform)
}

impl Expansion<'_> {
    fn read_paths(&mut self) -> Result<(Found, Rendered), Vec<Diagnostic>> {
        let (mut rendered, mut plain) = (Rendered::default(), Vec::new());
        for input in &self.source.inputs {
            let Input::Path(path) = input else {
                plain.push(input);
                continue;
            };
            self.platform.paths.push(path.clone());
            match files::build_tool(path) {
                Some(tool) => self
                    .source
                    .plain_name()
                    .and_then(|name| {
                        self.source.report(&name, RenderState::Rendering);
                        render::path(self.source, &name, path, tool, &mut rendered)
                            .inspect(|_| self.source.report(&name, RenderState::Rendered))
                    })
                    .map_err(|error| vec![error])?,
                None => plain.push(input),
            }
        }
        render::plain_paths(self.source, &plain, &mut rendered).map_err(|error| vec![error])?;
        if self.source.tools.has_values() && rendered.releases.is_empty() {
            return Err(vec![
                Diagnostic::new("-f and --set are for a chart, and no PATH is one")
                    .fix("give the chart's folder as a PATH; an Application takes its values from its own manifest"),
            ]);
        }
        self.platform.paths.append(&mut rendered.paths);
        // Nothing says where the text of a pipe came from.
        if self.source.inputs.iter().all(|input| matches!(input, Input::Path(_))) {
            let has_set_values = !self.source.tools.value_arguments.is_empty();
            rendered.commit = commit::of_paths(&self.platform.paths)
                .map(|commit| Commit { dirty: commit.dirty || has_set_values, ..commit });
        }
        Ok((rendered_app::manifests_of_paths(&mut rendered)?, rendered))
    }

    /// Takes the definitions out of these manifests. True if there were any.
    fn define(&mut self, manifests: &mut Vec<Manifest>, parent: Option<&AppName>) -> bool {
        let are_objects = self.source.applies_applications || (self.source.is_shallow && parent.is_some());
        let is_definition = |manifest: &mut Manifest| {
            !are_objects
                && !matches!(manifest.role, Role::Skipped(_))
                && [kinds::APPLICATION, kinds::APPLICATION_SET, kinds::APP_PROJECT].contains(&manifest.id.kind)
        };
        let definitions: Vec<Manifest> = manifests.extract_if(.., is_definition).collect();
        for definition in &definitions {
            self.remember(definition, parent);
            if definition.id.kind == kinds::APP_PROJECT {
                self.platform.projects.entry(definition.id.name.clone()).or_insert_with(|| Declared::of(definition));
                self.projects.entry(definition.id.name.clone()).or_insert_with(|| definition.body.at(&["spec"]).json());
            } else if definition.id.kind == kinds::APPLICATION {
                self.add(definition.clone(), parent);
            } else {
                let expanded = match self.installations.of(&definition.id.namespace) {
                    Ok(installation) => {
                        application_set::expand(definition, &self.repos, &installation, &mut self.platform.warnings)
                    }
                    Err(error) => application_set::Expanded { errors: vec![error], applications: Vec::new() },
                };
                for application in expanded.applications {
                    self.remember(&application, parent);
                    self.add(application, parent);
                }
                if !expanded.errors.is_empty() {
                    self.unexpanded.push((definition.clone(), parent.cloned(), expanded.errors));
                }
            }
        }
        !definitions.is_empty()
    }

    fn remember(&mut self, definition: &Manifest, parent: Option<&AppName>) {
        // A shallow source is made from live Applications, which says nothing about what git holds.
        if !self.source.is_shallow {
            self.platform.definitions.push(Definition { id: definition.id.clone(), parent: parent.cloned() });
        }
    }

    /// Each such set stands for the apps that it would have made. It comes last, since an app may have its name.
    fn add_unexpanded(&mut self) {
        for (set, parent, errors) in std::mem::take(&mut self.unexpanded) {
            let mut name = AppName::from_cluster(&set.id.name);
            if self.platform.members.contains_key(&name) {
                name = AppName::from_cluster(&format!("applicationset/{}", set.id.name));
            }
            let content = Err(errors.into_iter().map(|error| attributed(&set, error)).collect());
            self.platform.members.entry(name).or_insert(member(&set, parent, content));
        }
    }

    fn add(&mut self, definition: Manifest, parent: Option<&AppName>) {
        let name = AppName::from_cluster(&definition.id.name);
        let error =
            name.as_str().parse::<AppName>().err().map(|rule| Diagnostic::new("its name cannot be used").fix(rule));
        let first = self.first.entry(name.clone()).or_insert_with(|| definition.clone());
        // In another namespace it is another Application, whose objects would go unread.
        let (one, other) = (&first.id.namespace, &definition.id.namespace);
        let is_the_same = one == other || one.is_empty() || other.is_empty();
        if ["source", "sources"].iter().any(|key| first.body.at(&["spec", key]) != definition.body.at(&["spec", key])) {
            let place = first.origin.as_ref().map(|origin| format!(" at {origin}")).unwrap_or_default();
            let message = format!("this source of the app {name} is not read, since it has another one{place}");
            self.platform.warnings.push(definition.diagnostic(message).fix("make the two Applications the same"));
        }
        let manages_itself = parent
            .is_some_and(|parent| *parent == name || self.platform.ancestors(parent).any(|ancestor| *ancestor == name));
        match self.platform.members.get_mut(&name) {
            Some(_) if is_the_same && manages_itself => {}
            // It was among the PATHs too.
            Some(known) if is_the_same && known.parent.is_none() && parent.is_some() => known.parent = parent.cloned(),
            Some(known) => {
                let first =
                    known.declared.origin.as_ref().map(|origin| format!(", first at {origin}")).unwrap_or_default();
                known.content = Err(vec![
                    definition
                        .diagnostic(format!("the app {name} is defined twice{first}"))
                        .fix("rename or remove one"),
                ]);
                self.pending.retain(|(pending, _)| *pending != name);
            }
            None => {
                let content = Err(error.iter().map(|error| attributed(&definition, error.clone())).collect());
                self.platform.members.insert(name.clone(), member(&definition, parent.cloned(), content));
                self.pending.extend(error.is_none().then_some((name, definition)));
            }
        }
    }

    fn take_in(&mut self, name: &AppName, definition: &Manifest, outcome: Outcome) {
        let Outcome { other_cluster, context, content } = outcome;
        let content = match content {
            Ok((mut app, paths)) => {
                self.platform.paths.extend(paths);
                self.define(&mut app.manifests, Some(name));
                Ok(app)
            }
            Err(errors) => Err(errors.into_iter().map(|error| attributed(definition, error)).collect()),
        };
        // One that has been found twice in the meantime keeps that error.
        if let Some(member) =
            self.platform.members.get_mut(name).filter(|member| member.content.as_ref().is_err_and(Vec::is_empty))
        {
            (member.content, member.other_cluster, member.context) = (content, other_cluster, context);
        }
    }
}

fn member(definition: &Manifest, parent: Option<AppName>, content: Result<App, Vec<Diagnostic>>) -> Member {
    let project = application::project_of(definition).to_owned();
    Member { project, parent, declared: Declared::of(definition), content, other_cluster: None, context: None }
}

/// An error with no place of its own is reported at the definition.
fn attributed(definition: &Manifest, error: Diagnostic) -> Diagnostic {
    let message =
        format!("the {} {} cannot be rendered: {}", definition.id.kind.kind, definition.id.name, error.message);
    Diagnostic { origin: error.origin.or_else(|| definition.origin.clone()), message, ..error }
}
