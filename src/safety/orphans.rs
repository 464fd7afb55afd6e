//! Tells the orphaned resources from the rest, each with its reason.

use std::collections::BTreeSet;

use serde::Serialize;

use super::owners::{InSource, Owners};
use super::{managers, usage};
use crate::cluster::Lookup;
use crate::model::record::is_own_state;
use crate::model::text::glob_matches;
use crate::model::{AppName, GroupKind, JsonExt, Object, ObjectId, WatchScope, kinds};

/// Beyond this many namespaces, one list of the whole cluster is cheaper.
const MANY_NAMESPACES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// Its app exists, and no longer has it in the source.
    Prunable,
    /// It is tracked to an app that no longer exists.
    Abandoned,
    /// It was never tracked, so it is never pruned.
    Untracked,
    /// No orphan: no app has it, but something uses it.
    InUse,
    /// No orphan: an app has it.
    Tracked,
    /// No orphan: Helm or Flux has it.
    Managed,
    /// No orphan, for some other reason.
    Explained,
}

impl Class {
    pub fn is_orphan(self) -> bool {
        self <= Self::Untracked
    }

    /// No app's source has it, whether or not it is in use.
    pub fn is_unclaimed(self) -> bool {
        self <= Self::InUse
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Prunable => "prunable",
            Self::Abandoned => "abandoned",
            Self::Untracked => "untracked",
            Self::InUse => "in-use",
            Self::Tracked => "tracked",
            Self::Managed => "managed",
            Self::Explained => "explained",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub object: Object,
    pub class: Class,
    pub app: Option<AppName>,
    pub reason: String,
}

impl<'a> Owners<'a> {
    pub fn judge(&self, object: &Object) -> Verdict {
        let app = self.app_of(object);
        let (class, reason) = match (self.explanation(object), &app) {
            (Some(reason), _) if app.is_none() || object.has_owner() || object.is_terminating() => {
                (Class::Explained, reason)
            }
            (_, Some(app)) => self.judge_tracked(object, app),
            (_, None) => self.judge_untracked(object),
        };
        let verdict = |class, reason| Verdict { object: object.clone(), class, app: app.clone(), reason };
        if !class.is_orphan() {
            return verdict(class, reason);
        }
        let id = object.id();
        if self.ignored.iter().any(|(place, rule)| glob_matches(place, &id.namespace) && rule.matches(id)) {
            verdict(Class::Explained, "its AppProject's orphanedResources.ignore names it".into())
        } else if let Some(sign) = self.usage.sign_of_use(object) {
            verdict(Class::InUse, format!("{sign}, although {reason}"))
        } else if let Some(kind) = self.usage.unseen_user_kind(id) {
            verdict(class, format!("{reason}; it may be in use, since {kind} cannot be listed"))
        } else {
            verdict(class, reason)
        }
    }

    fn judge_untracked(&self, object: &Object) -> (Class, String) {
        if let Some(manager) = managers::any_sign_of_helm_or_flux(object) {
            (Class::Managed, manager)
        } else if let Some(app) = self.listed_by.get(object.id()) {
            (Class::Tracked, format!("the Application {app} lists it"))
        } else if self.may_be_labelled_for_unseen_app(object) {
            (Class::Tracked, "its label may name an Application that cannot be seen".into())
        } else {
            (Class::Untracked, "no app has ever tracked it".into())
        }
    }

    fn judge_tracked(&self, object: &Object, app: &AppName) -> (Class, String) {
        let has_left = match (self.source)(app, object.id()) {
            InSource::Present | InSource::Unknown => false,
            InSource::Absent => object.hook().is_none(),
            InSource::NotRead => self.unpruned.contains(object.uid()),
        };
        if let Some(other) = self.listed_by.get(object.id()).filter(|other| *other != app) {
            return (Class::Tracked, format!("it is tracked to {app}, and the Application {other} lists it"));
        }
        match self.apps.contains_key(app) {
            true if has_left => (Class::Prunable, format!("it is no longer in the source of {app}")),
            true => (Class::Tracked, format!("it belongs to {app}")),
            false if self.sees_all_apps => (Class::Abandoned, format!("its app {app} no longer exists")),
            false => (Class::Tracked, format!("it is tracked to {app}, which cannot be seen")),
        }
    }

    fn explanation(&self, object: &Object) -> Option<String> {
        let id = object.id();
        let words = match () {
            () if object.is_terminating() => "it is being deleted",
            () if let Some(owner) = self.live_owner(object) => return Some(format!("{owner} owns it")),
            () if is_a_default(object) => "the cluster puts it in every namespace",
            () if id.namespace.is_empty() => "it is cluster-scoped",
            () if id.namespace.starts_with("kube-") || (id.namespace == "default" && id.name == "kubernetes") => {
                "it is part of the cluster"
            }
            () if [kinds::APPLICATION, kinds::APPLICATION_SET, kinds::APP_PROJECT].contains(&id.kind)
                || object.label("app.kubernetes.io/part-of") == Some("argocd") =>
            {
                "it is Argo CD's own"
            }
            () if is_own_state(object.head()) => "it is wavedeck's own state",
            () if object.annotation("kubernetes.io/service-account.name").is_some() => "it is a ServiceAccount's token",
            () if object.label("endpointslice.kubernetes.io/managed-by").is_some() => "it lists a Service's endpoints",
            () => return self.maker(object).map(|maker| format!("{} made it", maker.id().short())),
        };
        Some(words.into())
    }

    fn live_owner(&self, object: &Object) -> Option<String> {
        object.metadata().list("/ownerReferences").iter().find_map(|owner| {
            let kind = GroupKind::from_api_version(owner.text("/apiVersion"), owner.text("/kind"));
            let is_namespaced = self.inventory.catalog.get(&kind).is_none_or(|info| info.namespaced);
            let id = ObjectId::new(kind, if is_namespaced { &object.id().namespace } else { "" }, owner.text("/name"));
            match self.inventory.lookup(&id) {
                Lookup::Present(live) => (live.uid().0 == owner.text("/uid")).then(|| id.short()),
                Lookup::Unknown(_) => Some(id.short()),
                Lookup::Absent => None,
            }
        })
    }

    /// The controllers that are known to make objects without an owner reference.
    fn maker(&self, object: &Object) -> Option<&'a Object> {
        let id = object.id();
        if id.kind == kinds::SECRET {
            return self
                .inventory
                .of_kind(&kinds::CERTIFICATE, &id.namespace)
                .find(|certificate| certificate.json().text("/spec/secretName") == id.name);
        }
        let (stem, _) = id
            .name
            .rsplit_once('-')
            .filter(|(_, ordinal)| id.kind == kinds::CLAIM && ordinal.parse::<u32>().is_ok())?;
        let claims = |set: &&Object| {
            set.json()
                .list("/spec/volumeClaimTemplates")
                .iter()
                .any(|template| stem == format!("{}-{}", template.text("/metadata/name"), set.id().name))
        };
        self.inventory.of_kind(&kinds::STATEFUL_SET, &id.namespace).find(claims)
    }

    /// What must still be listed in full to tell whether these orphans are in use.
    pub fn missing_evidence(&self, verdicts: &[Verdict]) -> BTreeSet<WatchScope> {
        let orphans = verdicts.iter().filter(|verdict| verdict.class.is_orphan());
        let wanted = orphans.flat_map(|verdict| usage::evidence_for(verdict.object.id()));
        let mut missing: BTreeSet<WatchScope> = wanted.filter(|scope| !self.inventory.has_whole(scope)).collect();
        let is_many = missing.iter().filter(|scope| scope.kind == kinds::POD).count() > MANY_NAMESPACES;
        if is_many && self.inventory.has_listed(&kinds::POD, "") {
            missing.retain(|scope| scope.kind != kinds::POD);
            missing.insert(WatchScope::new(kinds::POD, ""));
        }
        missing
    }

    /// Every object, the orphans first and class by class.
    pub fn classify_all(&self) -> Vec<Verdict> {
        let mut verdicts: Vec<Verdict> = self.inventory.all().map(|object| self.judge(object)).collect();
        verdicts.sort_by(|a, b| (a.class, &a.object.id().namespace).cmp(&(b.class, &b.object.id().namespace)));
        verdicts
    }
}

pub fn is_a_default(object: &Object) -> bool {
    let id = object.id();
    (id.kind == kinds::SERVICE_ACCOUNT && id.name == "default")
        || (id.kind == kinds::CONFIG_MAP
            && ["kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"].contains(&&*id.name))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::cluster::Detail;
    use crate::cluster::inventory::Inventory;
    use crate::model::Catalog;
    use crate::testing::objects::{Manifest, config_map, inside};

    #[test]
    fn without_an_argo_cd_here_only_what_we_wrote_can_be_abandoned() {
        for (manager, class) in [("wavedeck", Class::Abandoned), ("kubectl", Class::Tracked)] {
            let body = inside("shop", config_map("one"))
                .annotated(crate::model::annotations::TRACKING_ID, "hub-app:/ConfigMap:shop/one");
            let object = Object::new(body.with("/metadata/managedFields", json!([{"manager": manager}]))).slimmed();
            let mut inventory = Inventory::new(Arc::new(Catalog::builtin()));
            inventory.add(WatchScope::new(kinds::CONFIG_MAP, ""), Detail::Slim, [object.clone()]);
            assert_eq!(Owners::new(&inventory, &|_, _| InSource::NotRead, "state").judge(&object).class, class);
        }
    }
}
