//! Lists every kind once, to find what tracking ids and owner references point at.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};

use super::evidence::Need;
use super::inventory::{self, Inventory};
use super::{ApiErrorKind, ApiResult, ClusterHandle, Detail, log_tail, retrying};
use crate::model::catalog::KindInfo;
use crate::model::masking::SecretValues;
use crate::model::{Destinations, GroupKind, Object, ObjectId, WatchScope, kinds, pod_spec};

/// One kind's server may be down for good, and must not hold up the rest.
pub const LIST_RETRY_TIMEOUT: Duration = Duration::from_secs(3);
/// The client keeps fewer than this in flight. The rest wait there, so that one slow kind holds up no other.
const PARALLEL_LISTS: usize = 1024;
/// Each round of a diagnosis follows its chain one link further.
const MOST_ROUNDS: usize = 12;
/// Beyond this many namespaces, one list of the whole cluster is cheaper.
const FEW_NAMESPACES: usize = 3;
/// Records, apps, controllers and the Services of webhooks bear on every namespace.
const FAR_REACHING: [GroupKind; 6] =
    [kinds::CONFIG_MAP, kinds::APPLICATION, kinds::APP_PROJECT, kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::SERVICE];

#[derive(Clone, Default)]
pub struct ScanTargets {
    pub namespaces: BTreeSet<String>,
    /// All namespaces matter, and those above are the fallback for a user who may not list them all.
    pub everywhere: bool,
    pub cluster_kinds: bool,
    /// Also what a diagnosis needs: the telling kinds in full, and the far-reaching ones everywhere.
    pub is_thorough: bool,
    /// Also in full: the kinds in which problems are looked for.
    pub is_for_problems: bool,
    /// The catalog and the running watches will do. Nothing that decides a deletion sets this.
    pub accepts_cached: bool,
}

impl ScanTargets {
    fn detail(&self, kind: &GroupKind) -> Detail {
        if self.is_for_problems {
            inventory::detail_for_problems(kind)
        } else if self.is_thorough {
            inventory::detail(kind)
        } else {
            Detail::Metadata
        }
    }
}

pub fn is_scanned(info: &KindInfo) -> bool {
    info.stored && !kinds::is_ephemeral(&info.kind)
}

pub async fn scan(api: &ClusterHandle, targets: &ScanTargets) -> ApiResult<Inventory> {
    let catalog = if targets.accepts_cached { api.known_catalog().await? } else { api.reach().await? };
    let wanted = catalog.kinds.values().filter(|info| is_scanned(info) && (info.namespaced || targets.cluster_kinds));
    let lists: Vec<_> = wanted.map(|info| scan_kind(api, info, targets)).collect();
    let mut inventory = Inventory::new(catalog.clone());
    for (scope, listing) in stream::iter(lists).buffered(PARALLEL_LISTS).concat().await {
        let detail = targets.detail(&scope.kind);
        inventory.add_listing(scope, detail, listing);
    }
    Ok(inventory)
}

pub async fn list(api: &ClusterHandle, scope: &WatchScope, detail: Detail) -> ApiResult<Vec<Object>> {
    match retrying(LIST_RETRY_TIMEOUT, || api.list(scope, detail)).await {
        Ok(listing) => Ok(listing.objects),
        Err(error) if error.cause == ApiErrorKind::KindMissing => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

async fn scan_kind(
    api: &ClusterHandle,
    info: &KindInfo,
    targets: &ScanTargets,
) -> Vec<(WatchScope, ApiResult<Vec<Object>>)> {
    let detail = targets.detail(&info.kind);
    let (needs_all, mut found) = (!info.namespaced || targets.everywhere, Vec::new());
    if needs_all
        || targets.namespaces.len() > FEW_NAMESPACES
        || (targets.is_thorough && FAR_REACHING.contains(&info.kind))
    {
        let all = WatchScope::new(info.kind.clone(), "");
        let cached = api.cache().cached(&all, detail).filter(|_| targets.accepts_cached);
        match if let Some(objects) = cached { Ok(objects) } else { list(api, &all, detail).await } {
            Ok(objects) => return vec![(all, Ok(objects))],
            Err(error) => found.extend(needs_all.then_some((all, Err(error)))),
        }
    }
    for namespace in targets.namespaces.iter().filter(|_| info.namespaced) {
        let scope = WatchScope::new(info.kind.clone(), namespace);
        let listed = list(api, &scope, detail).await;
        found.push((scope, listed));
    }
    found
}

/// Puts whole objects in the place of their metadata. [`Inventory::has_whole`] tells where that worked.
pub async fn fetch_whole(api: &ClusterHandle, inventory: &mut Inventory, scopes: impl IntoIterator<Item = WatchScope>) {
    let lists: Vec<_> = BTreeSet::from_iter(scopes)
        .into_iter()
        .filter(|scope| !inventory.has_whole(scope))
        .map(async |scope| (list(api, &scope, Detail::Slim).await, scope))
        .collect();
    for (listing, scope) in stream::iter(lists).buffered(PARALLEL_LISTS).collect::<Vec<_>>().await {
        match listing {
            Ok(objects) => inventory.add(scope, Detail::Slim, objects),
            Err(error) => drop(inventory.errors.insert(scope, error)),
        }
    }
}

/// Runs a diagnosis, and again with what it has asked for, until it asks for nothing new.
pub async fn with_evidence<T>(api: &ClusterHandle, inventory: &mut Inventory, diagnose: impl Fn(&Inventory) -> T) -> T {
    for _ in 0..MOST_ROUNDS {
        let result = diagnose(inventory);
        let mut needs = inventory.evidence.take_needs();
        needs.retain(|need| !inventory.has_answered(need));
        if needs.is_empty() {
            return result;
        }
        answer(api, inventory, needs).await;
    }
    diagnose(inventory)
}

/// Adds the values of those Secrets among these objects that may be read, so that no quoted log gives one away.
pub async fn add_secret_values(api: &ClusterHandle, ids: &BTreeSet<ObjectId>, values: &mut SecretValues) {
    let reads: Vec<_> = ids.iter().filter(|id| id.kind == kinds::SECRET).map(|id| api.get(id, None)).collect();
    for secret in join_all(reads).await.into_iter().flatten().flatten() {
        values.add(secret.json());
    }
}

async fn answer(api: &ClusterHandle, inventory: &mut Inventory, needs: BTreeSet<Need>) {
    let quoted = needs.iter().filter(|_| inventory.evidence.reads_secrets).filter_map(|need| match need {
        Need::Log(key) => inventory.lookup(&key.pod).object(),
        _ => None,
    });
    let secrets: BTreeSet<ObjectId> = quoted.flat_map(pod_spec::secrets_of).collect();
    if !secrets.is_empty() {
        add_secret_values(api, &secrets, Arc::make_mut(&mut inventory.evidence.secrets)).await;
    }
    let (mut lists, mut objects, mut logs) = (Vec::new(), Vec::new(), Vec::new());
    for need in needs {
        match need {
            Need::List(scope, detail) => lists.push(async move { (list(api, &scope, detail).await, scope, detail) }),
            Need::Object(id) => objects.push(async move { (api.get(&id, None).await.ok().flatten(), id) }),
            Need::Log(key) => logs.push(async move { (Arc::new(log_tail::read(api, &key).await), key) }),
        }
    }
    let (lists, objects, logs) = futures::join!(join_all(lists), join_all(objects), join_all(logs));
    inventory.evidence.fetched.extend(objects.into_iter().map(|(object, id)| (id, object)));
    for (listing, scope, detail) in lists {
        match listing {
            // Metadata must not take the place of whole objects.
            Ok(mut objects) if detail == Detail::Metadata => {
                objects.retain(|object| inventory.lookup(object.id()).object().is_none());
                inventory.add(scope, detail, objects);
            }
            Ok(objects) => inventory.add(scope, detail, objects),
            Err(error) => drop(inventory.errors.insert(scope, error)),
        }
    }
    inventory.evidence.logs.extend(logs.into_iter().map(|(tail, key)| (key, tail)));
}

/// Only a pod's spec says which claims it holds, and only Argo CD's settings how it tracks.
pub fn scopes_needed_whole(inventory: &Inventory) -> Vec<WatchScope> {
    inventory
        .of_kind(&kinds::CLAIM, "")
        .filter(|claim| claim.is_terminating())
        .map(|claim| WatchScope::new(kinds::POD, &claim.id().namespace))
        .chain(inventory.argo_cd_settings().map(|settings| settings.id().scope()))
        .collect()
}

/// All that the incident views need.
pub async fn thorough(
    api: &ClusterHandle,
    state_namespace: &str,
    destinations: &Destinations,
    targets: ScanTargets,
) -> ApiResult<Inventory> {
    let mut inventory = scan(api, &ScanTargets { cluster_kinds: true, is_thorough: true, ..targets }).await?;
    inventory.destinations = destinations.clone();
    let scopes = [vec![WatchScope::new(kinds::CONFIG_MAP, state_namespace)], scopes_needed_whole(&inventory)].concat();
    fetch_whole(api, &mut inventory, scopes).await;
    Ok(inventory)
}
