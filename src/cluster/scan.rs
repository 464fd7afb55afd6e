//! Lists every kind once, to find what tracking ids and owner references point at.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};

use super::inventory::{self, Inventory};
use super::{Answer, Api, Cause, Detail, retrying};
use crate::model::catalog::KindInfo;
use crate::model::{Destinations, GroupKind, Object, Scope, kinds};

/// One kind's server may be down for good, and must not hold up the rest.
pub const LIST_PATIENCE: Duration = Duration::from_secs(3);
/// Beyond this many namespaces, one list of the whole cluster is cheaper.
const FEW_NAMESPACES: usize = 3;
/// Records, apps, controllers and the Services of webhooks bear on every namespace.
const FAR_REACHING: [GroupKind; 6] =
    [kinds::CONFIG_MAP, kinds::APPLICATION, kinds::APP_PROJECT, kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::SERVICE];

#[derive(Clone, Default)]
pub struct Reach {
    pub namespaces: BTreeSet<String>,
    /// All namespaces matter, and those above are the fallback for a user who may not list them all.
    pub everywhere: bool,
    pub cluster_kinds: bool,
    /// Also what a diagnosis needs: the telling kinds in full, and the far-reaching ones everywhere.
    pub is_thorough: bool,
}

impl Reach {
    fn detail(&self, kind: &GroupKind) -> Detail {
        if self.is_thorough { inventory::detail(kind) } else { Detail::Metadata }
    }
}

pub fn is_scanned(info: &KindInfo) -> bool {
    info.stored && !kinds::is_chatter(&info.kind)
}

pub async fn scan(api: &Api, reach: &Reach) -> Answer<Inventory> {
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

pub async fn list(api: &Api, scope: &Scope, detail: Detail) -> Answer<Vec<Object>> {
    match retrying(LIST_PATIENCE, || api.list(scope, detail)).await {
        Ok(listing) => Ok(listing.objects.into_iter().map(Object::slimmed).collect()),
        Err(error) if error.cause == Cause::KindMissing => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

async fn scan_kind(api: &Api, info: &KindInfo, reach: &Reach) -> Vec<(Scope, Answer<Vec<Object>>)> {
    let detail = reach.detail(&info.kind);
    let (needs_all, mut found) = (!info.namespaced || reach.everywhere, Vec::new());
    if needs_all || reach.namespaces.len() > FEW_NAMESPACES || (reach.is_thorough && FAR_REACHING.contains(&info.kind))
    {
        let all = Scope::new(info.kind.clone(), "");
        match list(api, &all, detail).await {
            Ok(objects) => return vec![(all, Ok(objects))],
            Err(error) => found.extend(needs_all.then_some((all, Err(error)))),
        }
    }
    for namespace in reach.namespaces.iter().filter(|_| info.namespaced) {
        let scope = Scope::new(info.kind.clone(), namespace);
        let listed = list(api, &scope, detail).await;
        found.push((scope, listed));
    }
    found
}

/// Puts whole objects in the place of their metadata. [`Inventory::has_whole`] tells where that worked.
pub async fn deepen(api: &Api, inventory: &mut Inventory, scopes: impl IntoIterator<Item = Scope>) {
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
pub fn wanted_in_full(inventory: &Inventory) -> Vec<Scope> {
    inventory
        .of_kind(&kinds::CLAIM, "")
        .filter(|claim| claim.is_terminating())
        .map(|claim| Scope::new(kinds::POD, &claim.id().namespace))
        .chain(inventory.argo_cd_settings().map(|settings| settings.id().scope()))
        .collect()
}

/// All that the incident views need.
pub async fn thorough(
    api: &Api,
    state_namespace: &str,
    destinations: &Destinations,
    reach: Reach,
) -> Answer<Inventory> {
    let mut inventory = scan(api, &Reach { cluster_kinds: true, is_thorough: true, ..reach }).await?;
    inventory.destinations = destinations.clone();
    let scopes = [vec![Scope::new(kinds::CONFIG_MAP, state_namespace)], wanted_in_full(&inventory)].concat();
    deepen(api, &mut inventory, scopes).await;
    Ok(inventory)
}
