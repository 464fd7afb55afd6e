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
}

impl ScanTargets {
    fn detail(&self, kind: &GroupKind) -> Detail {
        if self.is_thorough { inventory::detail(kind) } else { Detail::Metadata }
    }
}

pub fn is_scanned(info: &KindInfo) -> bool {
    info.stored && !kinds::is_ephemeral(&info.kind)
}

pub async fn scan(api: &ClusterHandle, reach: &ScanTargets) -> ApiResult<Inventory> {
    let catalog = api.reach().await?;
    let wanted = catalog.kinds.values().filter(|info| is_scanned(info) && (info.namespaced || reach.cluster_kinds));
    let lists: Vec<_> = wanted.map(|info| scan_kind(api, info, reach)).collect();
    let mut inventory = Inventory::new(catalog.clone());
    for (scope, listing) in stream::iter(lists).buffered(api.concurrency()).concat().await {
        let detail = reach.detail(&scope.kind);
        inventory.add_listing(scope, detail, listing);
    }
    Ok(inventory)
}

pub async fn list(api: &ClusterHandle, scope: &WatchScope, detail: Detail) -> ApiResult<Vec<Object>> {
    match retrying(LIST_RETRY_TIMEOUT, || api.list(scope, detail)).await {
        Ok(listing) => Ok(listing.objects.into_iter().map(Object::slimmed).collect()),
        Err(error) if error.cause == ApiErrorKind::KindMissing => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

async fn scan_kind(
    api: &ClusterHandle,
    info: &KindInfo,
    reach: &ScanTargets,
) -> Vec<(WatchScope, ApiResult<Vec<Object>>)> {
    let detail = reach.detail(&info.kind);
    let (needs_all, mut found) = (!info.namespaced || reach.everywhere, Vec::new());
    if needs_all || reach.namespaces.len() > FEW_NAMESPACES || (reach.is_thorough && FAR_REACHING.contains(&info.kind))
    {
        let all = WatchScope::new(info.kind.clone(), "");
        match list(api, &all, detail).await {
            Ok(objects) => return vec![(all, Ok(objects))],
            Err(error) => found.extend(needs_all.then_some((all, Err(error)))),
        }
    }
    for namespace in reach.namespaces.iter().filter(|_| info.namespaced) {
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
        .map(async |scope| (list(api, &scope, Detail::Whole).await, scope))
        .collect();
    for (listing, scope) in stream::iter(lists).buffered(api.concurrency()).collect::<Vec<_>>().await {
        match listing {
            Ok(objects) => inventory.add(scope, Detail::Whole, objects),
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
    reach: ScanTargets,
) -> ApiResult<Inventory> {
    let mut inventory = scan(api, &ScanTargets { cluster_kinds: true, is_thorough: true, ..reach }).await?;
    inventory.destinations = destinations.clone();
    let scopes = [vec![WatchScope::new(kinds::CONFIG_MAP, state_namespace)], scopes_needed_whole(&inventory)].concat();
    fetch_whole(api, &mut inventory, scopes).await;
    Ok(inventory)
}
