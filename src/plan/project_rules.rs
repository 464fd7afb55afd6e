//! What an app's AppProject does not permit. Argo CD would refuse such a sync, and we warn of it.

use serde_json::Value;

use super::targets::Targets;
use crate::model::destination::IN_CLUSTER_SERVER;
use crate::model::text::{self, glob_matches};
use crate::model::{Diagnostic, JsonExt, ObjectId, repo_url};

/// `project` is the AppProject's spec, and `application` the whole Application.
pub fn warnings(project: &Value, application: &Value, targets: &Targets) -> Vec<Diagnostic> {
    let (spec, mut broken) = (&application["spec"], Vec::new());
    let sources = match &spec["sourceHydrator"]["drySource"] {
        dry @ Value::Object(_) => std::slice::from_ref(dry),
        _ if spec.list("/sources").is_empty() => std::slice::from_ref(&spec["source"]),
        _ => spec.list("/sources"),
    };
    for url in sources.iter().map(|source| source.text("/repoURL")).filter(|url| !permits_source(project, url)) {
        broken.push(format!("the repository {}", repo_url::without_credentials(url)));
    }
    let mut namespaces: Vec<&str> = targets.manifests.iter().map(|manifest| &*manifest.id.namespace).collect();
    namespaces.push(&targets.app.namespace);
    namespaces.sort_unstable();
    namespaces.dedup();
    for namespace in namespaces.into_iter().filter(|namespace| !namespace.is_empty()) {
        if !permits_destination(project, &spec["destination"], namespace) {
            broken.push(format!("the namespace {namespace} in this cluster"));
        }
    }
    let objects = targets.manifests.iter().map(|manifest| &manifest.id).filter(|id| !permits_object(project, id));
    broken.extend(objects.map(ObjectId::to_string));
    if broken.is_empty() {
        return Vec::new();
    }
    let message = format!(
        "Argo CD would refuse to sync {}, since the project {} does not permit {}",
        targets.app.name,
        name_of_project(application),
        text::some_of(broken, 6)
    );
    vec![Diagnostic::new(message)]
}

pub fn name_of_project(application: &Value) -> &str {
    Some(application.text("/spec/project")).filter(|name| !name.is_empty()).unwrap_or("default")
}

/// Some pattern must permit it, and none that starts with `!` may name it.
fn permits_source(project: &Value, url: &str) -> bool {
    let plain = |url: &str| url.trim().to_lowercase().trim_end_matches(".git").to_owned();
    let matches = |pattern: &str| {
        let glob = globset::GlobBuilder::new(&plain(pattern)).literal_separator(!pattern.contains("**")).build();
        pattern == "*" || glob.is_ok_and(|glob| glob.compile_matcher().is_match(plain(url)))
    };
    let patterns = || project.list("/sourceRepos").iter().map(|pattern| pattern.text(""));
    !patterns().any(|pattern| pattern.strip_prefix('!').is_some_and(matches))
        && patterns().any(|pattern| pattern.starts_with('!') || matches(pattern))
}

fn permits_destination(project: &Value, destination: &Value, namespace: &str) -> bool {
    let (server, name) = match (destination.text("/server"), destination.text("/name")) {
        (IN_CLUSTER_SERVER, "") | ("", "in-cluster") => (IN_CLUSTER_SERVER, "in-cluster"),
        written => written,
    };
    let matches = |pattern: &str, text: &str| match pattern.strip_prefix('!') {
        Some(denied) => !glob_matches(denied, text),
        None => glob_matches(pattern, text),
    };
    let mut is_permitted = false;
    for rule in project.list("/destinations") {
        let [of_server, of_name, of_namespace] = ["/server", "/name", "/namespace"].map(|field| rule.text(field));
        // Only Argo CD knows the other of the two, so a rule about that one may fit.
        let fits = |pattern: &str, text: &str| !pattern.is_empty() && (text.is_empty() || matches(pattern, text));
        let (is_the_cluster, is_the_namespace) =
            (fits(of_server, server) || fits(of_name, name), matches(of_namespace, namespace));
        let denies_cluster = !is_the_cluster && (of_server.starts_with('!') || of_name.starts_with('!'));
        if is_the_cluster && is_the_namespace {
            is_permitted = true;
        } else if (denies_cluster && is_the_namespace) || (is_the_cluster && of_namespace.starts_with('!')) {
            return false;
        }
    }
    is_permitted
}

fn permits_object(project: &Value, id: &ObjectId) -> bool {
    let is_listed = |list: &str| {
        project.list(list).iter().any(|rule| {
            glob_matches(rule.text("/group"), &id.kind.group)
                && glob_matches(rule.text("/kind"), &id.kind.kind)
                && (rule.text("/name").is_empty() || glob_matches(rule.text("/name"), &id.name))
        })
    };
    if id.namespace.is_empty() {
        return is_listed("/clusterResourceWhitelist") && !is_listed("/clusterResourceBlacklist");
    }
    (project["namespaceResourceWhitelist"].is_null() || is_listed("/namespaceResourceWhitelist"))
        && !is_listed("/namespaceResourceBlacklist")
}
