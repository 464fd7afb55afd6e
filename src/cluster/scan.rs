//! Lists every kind once, to find what tracking ids and owner references point at.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};

use super::inventory::{self, Inventory};
use super::{ApiErrorKind, ApiResult, ClusterHandle, Detail, retrying};
use crate::model::catalog::KindInfo;
use crate::model::{Destinations, GroupKind, Object, WatchScope, kinds};

/// One kind's server may be down for good, and must not hold up the rest.
pub const LIST_RETRY_TIMEOUT: Duration = Duration::from_secs(3);
/// The client keeps fewer than this in flight. The rest wait there, so that one slow kind holds up no other.
const PARALLEL_LISTS: usize = 1024;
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
    /// The catalog and the running watches will do. Nothing that decides a deletion sets this.
    pub accepts_cached: bool,
}

impl ScanTargets {
    fn detail(&self, kind: &GroupKind) -> Detail {
        if self.is_thorough { inventory::detail(kind) } else { Detail::Metadata }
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
    evidence: Vec<WatchScope>,
) -> ApiResult<Inventory> {
    let mut inventory = scan(api, &ScanTargets { cluster_kinds: true, is_thorough: true, ..targets }).await?;
    inventory.destinations = destinations.clone();
    let scopes =
        [vec![WatchScope::new(kinds::CONFIG_MAP, state_namespace)], scopes_needed_whole(&inventory), evidence].concat();
    fetch_whole(api, &mut inventory, scopes).await;
    Ok(inventory)
}
