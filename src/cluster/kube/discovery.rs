//! Asks the server which kinds it serves, and survives API groups that are down.

use futures::{StreamExt, stream};
use serde_json::Value;

use super::{Kube, request};
use crate::cluster::ApiResult;
use crate::model::catalog::KindInfo;
use crate::model::id::split_api_version;
use crate::model::{Catalog, GroupKind, JsonExt};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

pub async fn run(kube: &Kube) -> ApiResult<Catalog> {
    let root = |path| kube.json(request::read(path, AGGREGATED));
    let (core, groups) = futures::try_join!(root("/api"), root("/apis"))?;
    let mut catalog = Catalog::default();
    for document in [core, groups] {
        if document.text("/kind") == "APIGroupDiscoveryList" {
            read_aggregated(&document, &mut catalog);
        } else {
            read_group_by_group(kube, &document, &mut catalog).await?;
        }
    }
    Ok(catalog)
}

fn read_aggregated(document: &Value, catalog: &mut Catalog) {
    for group in document.list("/items") {
        let name = group.text("/metadata/name");
        for version in group.list("/versions") {
            if version.text("/freshness") == "Stale" {
                catalog.unavailable.insert(name.to_owned());
            }
            for resource in version.list("/resources") {
                let info = KindInfo {
                    namespaced: resource.text("/scope") == "Namespaced",
                    has_status: resource.list("/subresources").iter().any(|sub| sub.text("/subresource") == "status"),
                    ..shared_facts(GroupKind::new(name, resource.text("/responseKind/kind")), "/resource", resource)
                };
                add(catalog, version.text("/version"), info);
            }
        }
    }
}

/// For servers and proxies without aggregated discovery.
async fn read_group_by_group(kube: &Kube, document: &Value, catalog: &mut Catalog) -> ApiResult<()> {
    let core = document.list("/versions").iter().map(|version| ("api", version.text("")));
    let grouped = document.list("/groups").iter().flat_map(|group| group.list("/versions"));
    let all = core.chain(grouped.map(|version| ("apis", version.text("/groupVersion"))));
    let fetches: Vec<_> = all
        .map(|(root, api_version)| async move {
            (api_version, kube.json(request::read(&format!("/{root}/{api_version}"), "application/json")).await)
        })
        .collect();
    for (api_version, answer) in stream::iter(fetches).buffered(16).collect::<Vec<_>>().await {
        let (group, version) = split_api_version(api_version);
        let list = match answer {
            Ok(list) => list,
            Err(error) if group.is_empty() => return Err(error),
            Err(_) => {
                catalog.unavailable.insert(group.to_owned());
                continue;
            }
        };
        let resources = list.list("/resources");
        for resource in resources.iter().filter(|resource| !resource.text("/name").contains('/')) {
            let status = format!("{}/status", resource.text("/name"));
            let info = KindInfo {
                namespaced: resource.flag("/namespaced"),
                has_status: resources.iter().any(|other| other.text("/name") == status),
                ..shared_facts(GroupKind::new(group, resource.text("/kind")), "/name", resource)
            };
            add(catalog, version, info);
        }
    }
    Ok(())
}

/// What both forms of discovery spell alike.
fn shared_facts(kind: GroupKind, plural_at: &str, resource: &Value) -> KindInfo {
    let words = |pointer| resource.list(pointer).iter().filter_map(Value::as_str);
    KindInfo {
        plural: resource.text(plural_at).to_owned(),
        short_names: words("/shortNames").map(str::to_owned).collect(),
        stored: ["list", "delete"].iter().all(|needed| words("/verbs").any(|verb| verb == *needed)),
        ..KindInfo::guess(&kind)
    }
}

/// Versions arrive in order of preference.
fn add(catalog: &mut Catalog, version: &str, info: KindInfo) {
    if !info.kind.kind.is_empty() {
        catalog.kinds.entry(info.kind.clone()).or_insert(info).versions.push(version.to_owned());
    }
}
