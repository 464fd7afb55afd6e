//! What the home cluster's Argo CD says of the clusters that it deploys to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::try_join_all;

use super::inventory::Inventory;
use super::scan::{self, LIST_RETRY_TIMEOUT};
use super::{ApiResult, ClusterHandle, Detail, Fleet, retrying};
use crate::model::destination::{self, ClusterList, Match};
use crate::model::{Access, Destinations, JsonExt, Object, ObjectId, WatchScope, kinds, tracking};

/// Of each cluster Secret only the name and the server are kept.
async fn read_cluster_secrets(api: &ClusterHandle, namespace: &str) -> ApiResult<ClusterList> {
    let listed = scan::list(api, &WatchScope::new(kinds::SECRET, namespace), Detail::Metadata).await?;
    let secrets = listed.iter().filter(|secret| destination::is_a_cluster_secret(secret));
    let reads: Vec<_> = secrets.map(|secret| retrying(LIST_RETRY_TIMEOUT, || api.get(secret.id(), None))).collect();
    let entry = |secret: Object| ["name", "server"].map(|key| destination::secret_field(&secret, key)).into();
    Ok(try_join_all(reads).await?.into_iter().flatten().map(entry).collect())
}

/// `destinations`, with the list of clusters where that bears on this Application. The API is asked first, since it
/// gives no credentials.
pub async fn destinations_for(
    api: &ClusterHandle,
    fleet: &Fleet,
    destinations: &Destinations,
    application: &Object,
) -> ApiResult<Destinations> {
    let application = &application.unpacked();
    let target = destinations.foreign(&application.json()["spec"]["destination"]);
    let Some(target) = target.filter(|target| destinations.needs_cluster_list(target)) else {
        return Ok(destinations.clone());
    };
    let namespace = tracking::home(application);
    // The API leaves out the clusters that the operator's role may not see.
    let has_it = |list: &ClusterList| {
        list.iter().any(|(name, server)| *name == target || server.trim_end_matches('/') == target)
    };
    if let Some(known) = fleet.cluster_list(namespace).filter(|list| has_it(list)) {
        return Ok(destinations.with_cluster_list(known));
    }
    let from_api = async { fleet.argocd_api.of(application).await?.clusters().await.ok() };
    let list = Arc::new(match from_api.await.filter(has_it) {
        Some(list) => list,
        None => read_cluster_secrets(api, namespace).await?,
    });
    fleet.keep_cluster_list(namespace, list.clone());
    Ok(destinations.with_cluster_list(list))
}

/// Why Argo CD may not be asked to change the cluster that this Application deploys to, if that is so.
pub async fn read_only_reason(
    api: &ClusterHandle,
    fleet: &Fleet,
    destinations: &Destinations,
    application: &Object,
) -> Option<String> {
    if destinations.read_only_contexts.is_empty() {
        return None;
    }
    // A mapping may be wrong, so it never takes the guard off the context that has the destination's server.
    let by_server = Destinations { contexts: BTreeMap::new(), refuted: Arc::default(), ..destinations.clone() };
    let (name, target) =
        (&application.id().name, by_server.foreign(&application.unpacked().json()["spec"]["destination"])?);
    let mut outage = None;
    for rules in [destinations, &by_server] {
        let known = destinations_for(api, fleet, rules, application).await;
        let context = known.as_ref().unwrap_or(rules).label(&target);
        if destinations.is_read_only(&context) {
            return Some(format!("{name} deploys to {context}, which is in the config's readOnlyContexts"));
        }
        outage = outage.or(known.err());
    }
    let exists = |found: Match| destinations.servers.values().flatten().any(|context| *context == found.context);
    let is_mapped = destinations.context_for(&target).is_some_and(exists) && !destinations.refuted().contains(&target);
    outage.filter(|_| !is_mapped).map(|error| format!(
    "{name} deploys to {target}, and whether that is in readOnlyContexts is unknown until the config's clusters \
     map it, since Argo CD's list of clusters cannot be read: {}",
    error.summary()
))
}

/// The hub's destinations, such that an Application for this cluster counts as being for here. None at home.
pub async fn destinations_seen_from(
    api: &ClusterHandle,
    fleet: &Fleet,
    applications: &[Object],
) -> Option<Destinations> {
    let (hub, Access::Context(context)) = (api.hub()?, api.access()) else { return None };
    let (mut list, mut asked) = (ClusterList::new(), BTreeSet::new());
    for application in applications.iter().map(Object::unpacked) {
        let target = hub.destinations.foreign(&application.json()["spec"]["destination"]);
        if target.is_some_and(|target| hub.destinations.needs_cluster_list(&target))
            && asked.insert(tracking::home(&application).to_owned())
            && let Ok(known) = destinations_for(&hub.api, fleet, &hub.destinations, &application).await
        {
            list.extend(ClusterList::clone(&known.cluster_list));
        }
    }
    Some(Destinations { judged_for: Some(context.clone()), ..hub.destinations.with_cluster_list(list.into()) })
}

/// For another cluster: the hub's Applications, and the settings that say how they track. An outage is an error.
pub async fn applications(api: &ClusterHandle, fleet: &Fleet) -> ApiResult<Option<Inventory>> {
    let Some(hub) = api.hub() else { return Ok(None) };
    let mut inventory = Inventory::new(hub.api.known_catalog().await?);
    for namespace in [""].into_iter().chain(hub.argocd_namespaces.iter().map(String::as_str)) {
        if !inventory.has_listed(&kinds::APPLICATION, namespace) {
            let scope = WatchScope::new(kinds::APPLICATION, namespace);
            match scan::list(&hub.api, &scope, Detail::Slim).await {
                Err(error) if !error.cause.is_refusal() => return Err(error),
                listing => inventory.add_listing(scope, Detail::Slim, listing),
            }
        }
    }
    let applications: Vec<Object> = inventory.of_kind(&kinds::APPLICATION, "").cloned().collect();
    let home = |application: &Object| {
        let whole = application.unpacked();
        Some(whole.json().text("/status/controllerNamespace")).filter(|home| !home.is_empty()).map(str::to_owned)
    };
    for home in applications.iter().filter_map(home).collect::<BTreeSet<_>>() {
        let id = ObjectId::new(kinds::CONFIG_MAP, &home, tracking::SETTINGS);
        match retrying(LIST_RETRY_TIMEOUT, || hub.api.get(&id, None)).await {
            Ok(settings) => inventory.add(id.scope(), Detail::Slim, settings),
            Err(error) if error.cause.is_refusal() => {}
            Err(error) => return Err(error),
        }
    }
    inventory.destinations = destinations_seen_from(api, fleet, &applications).await.unwrap_or_default();
    Ok(Some(inventory))
}
