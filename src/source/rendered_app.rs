//! From what the tools have rendered to an app's manifests.

use std::path::PathBuf;

use super::application::Application;
use super::installation::{Installation, Installations};
use super::manifest::Found;
use super::render::{self, Rendered};
use super::repos::Repos;
use super::{Source, reader};
use crate::model::destination::{Destination, IN_CLUSTER_SERVER, OtherCluster};
use crate::model::hook::{self, HelmAction};
use crate::model::{App, AppName, Diagnostic, Manifest, text};

pub struct Outcome {
    /// These two are as in [`crate::model::app_definitions::Member`].
    pub other_cluster: Option<OtherCluster>,
    pub context: Option<String>,
    /// With the paths that it was read from.
    pub content: Result<(App, Vec<PathBuf>), Vec<Diagnostic>>,
}

/// A chart among the PATHs has the hooks that Helm would run now.
pub fn manifests_of_paths(rendered: &mut Rendered) -> Result<Found, Vec<Diagnostic>> {
    let warnings = std::mem::take(&mut rendered.warnings);
    let mut found = reader::manifests(&std::mem::take(&mut rendered.files), Found { warnings, ..Found::default() })?;
    for manifest in found.manifests.iter_mut().filter(|manifest| manifest.hook().is_some()) {
        let file = manifest.origin.as_ref().map(|origin| &origin.file);
        if let Some((_, action)) = rendered.releases.iter().find(|(label, _)| Some(label) == file) {
            let role = hook::role_in(&manifest.body.metadata_only(), *action);
            manifest.role = role.map_err(|bad| vec![manifest.diagnostic(bad.message).fix(bad.fix)])?;
        }
    }
    Ok(found)
}

pub fn of_application(
    source: &Source,
    repos: &Repos<'_>,
    installations: &Installations<'_>,
    name: &AppName,
    definition: &Manifest,
) -> Outcome {
    let read = || {
        let application = Application::read(name.clone(), definition)?;
        let installation = installations.of(&definition.id.namespace)?;
        Ok((destination(source, &installation, &application.destination)?, application, installation))
    };
    let ((server, other_cluster), application, installation) = match read() {
        Ok(read) => read,
        Err(error) => return Outcome { other_cluster: None, context: None, content: Err(vec![error]) },
    };
    let render = |source: &Source| render_application(source, repos, &installation, application, definition, &server);
    match other_cluster {
        Some(OtherCluster::Context(context)) if source.all_clusters || source.named_apps.contains(name) => {
            // A chart must see the version and the kinds of the cluster that it goes to.
            let there = source.in_context(&context).map_err(|error| vec![error]);
            Outcome { other_cluster: None, content: there.and_then(|there| render(&there)), context: Some(context) }
        }
        other_cluster => {
            let content = render(source);
            Outcome { other_cluster: other_cluster.filter(|_| content.is_ok()), context: None, content }
        }
    }
}

fn render_application(
    source: &Source,
    repos: &Repos<'_>,
    installation: &Installation,
    application: Application,
    definition: &Manifest,
    server: &str,
) -> Result<(App, Vec<PathBuf>), Vec<Diagnostic>> {
    let (name, one) = (&application.name.clone(), |error| vec![error]);
    let namespace =
        Some(&application.destination.namespace).filter(|namespace| !namespace.is_empty()).unwrap_or(&source.namespace);
    let settings = &installation.settings;
    let rendered = render::application(source, repos, settings, &application, namespace).map_err(one)?;
    let warnings = [application.warnings, rendered.warnings, Vec::from_iter(installation.warning.clone())].concat();
    let mut found = reader::manifests(&rendered.files, Found { warnings, ..Found::default() })?;
    let excluded = settings.exclusions_at(server);
    excluded.skip_in(&mut found.manifests);
    found.warnings.extend(hooks_that_always_run(name, &found.manifests));
    let app = App {
        options: source.options.or(application.options),
        warnings: found.warnings,
        timeout: definition.timeout,
        definition: Some(definition.body.json()),
        namespace_metadata: application.namespace_metadata,
        ignored: [application.ignored, settings.ignored.clone()].concat(),
        checkout_problem: rendered.objection,
        commit: rendered.commit,
        helm_version: rendered.helm_version,
        excluded: Some(excluded),
        ..App::new(name.clone(), rendered.places.join(", "), namespace, found.manifests)
    };
    Ok((app, rendered.paths))
}

/// The server as Argo CD knows it, and the context that the app is for if that is another.
fn destination(
    source: &Source,
    installation: &Installation,
    written: &Destination,
) -> Result<(String, Option<OtherCluster>), Diagnostic> {
    let mut unread = None;
    let server = match written.server.as_str() {
        "" if written.name.is_empty() || written.name == "in-cluster" => IN_CLUSTER_SERVER,
        "" => {
            let known = installation.clusters().inspect_err(|problem| unread = Some(problem.message.clone()));
            let registered = known.unwrap_or_default().iter().find(|cluster| cluster.name == written.name);
            registered.map_or("", |cluster| &cluster.server)
        }
        server => server,
    };
    // The config may map a cluster by its name, or by the server that Argo CD has under that name.
    let other_cluster = match source.destinations.other_cluster(written) {
        Err(unmapped) if !server.is_empty() => {
            let by_server = Destination { server: server.to_owned(), ..Destination::default() };
            source.destinations.other_cluster(&by_server).map_err(|_| unmapped)
        }
        Err(unmapped) if let Some(why) = unread.as_ref().filter(|_| source.cluster.is_some()) => {
            Err(Diagnostic { message: format!("{}, as far as is known; wavedeck {why}", unmapped.message), ..unmapped })
        }
        answer => answer,
    };
    Ok((server.to_owned(), other_cluster?))
}

fn hooks_that_always_run(app: &AppName, manifests: &[Manifest]) -> Option<Diagnostic> {
    let differs_in_helm = |manifest: &&Manifest| {
        let role_in = |action| hook::role_in(&manifest.body.metadata_only(), action);
        manifest.hook().is_some() && role_in(HelmAction::Install) != role_in(HelmAction::Upgrade)
    };
    let hooks: Vec<String> = manifests.iter().filter(differs_in_helm).map(|hook| hook.id.short()).collect();
    (!hooks.is_empty()).then(|| {
        Diagnostic::new(format!(
            "every sync of {app} runs {}, as in Argo CD; Helm would run that only at an install or only at an upgrade",
            text::some_of(hooks, 4)
        ))
    })
}
