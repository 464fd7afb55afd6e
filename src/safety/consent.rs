//! What a person has been shown and has agreed to, and the permits that follow from it.

use std::collections::HashMap;

use super::impact::{DeletionImpact, Impacts};
use super::policy::{self, DeletePolicy};
use super::updates;
use crate::model::options::Propagation;
use crate::model::record::is_own_state;
use crate::model::{Manifest, Object, ObjectId, Uid, kinds};

/// Pruning more than this many objects, and more than half of the app, needs its own consent.
const ROUTINE_PRUNE: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MassPrune {
    pub pruned: usize,
    pub tracked: usize,
    pub source_is_empty: bool,
}

impl MassPrune {
    /// None for a prune that takes no consent of its own.
    pub fn of(pruned: usize, tracked: usize, source_is_empty: bool) -> Option<Self> {
        let is_mass = pruned > 0 && (source_is_empty || (pruned > ROUTINE_PRUNE && pruned * 2 > tracked));
        is_mass.then_some(Self { pruned, tracked, source_is_empty })
    }

    pub fn sentence(self) -> String {
        let cause = if self.source_is_empty { "the source is empty, so " } else { "" };
        format!("{cause}{} of the app's {} objects would be pruned", self.pruned, self.tracked)
    }
}

/// A question beyond the plain yes.
#[derive(Clone, Debug, PartialEq)]
pub enum Confirmation {
    MassPrune(MassPrune),
    /// The target's name must be given, after this has been shown.
    Name(Box<DeletionImpact>),
}

impl Confirmation {
    /// The questions for these writes, in their order.
    pub fn all<'a>(mass: Option<MassPrune>, impacts: impl IntoIterator<Item = &'a DeletionImpact>) -> Vec<Self> {
        let named = impacts.into_iter().filter(|impact| impact.confirm_reason().is_some());
        mass.map(Self::MassPrune).into_iter().chain(named.map(|impact| Self::Name(impact.clone().into()))).collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Consent {
    /// Each object as it was when its deletion was shown.
    shown: HashMap<Uid, Object>,
    mass_prune: bool,
    named: Vec<DeletionImpact>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    Forbidden(String),
    /// It, or something that needs a name and goes with it, has not been shown and agreed to.
    NeedsConsent,
}

/// The right to delete one object, for as long as it stays as it was assessed.
#[derive(Clone, Debug)]
pub struct DeletePermit {
    assessed: Object,
    propagation: Propagation,
}

/// Proof that a write other than a delete was assessed, and that all it destroys was agreed to.
#[derive(Clone, Debug)]
pub struct Approved {
    subject: Subject,
    permits: Vec<DeletePermit>,
}

#[derive(Clone, Debug)]
enum Subject {
    Apply(ObjectId),
    /// A request to Argo CD is a write to an Application, and to those above it that would undo that.
    ArgoCdRequest,
}

impl Consent {
    /// A plain yes to these deletions.
    pub fn to<'a>(shown: impl IntoIterator<Item = &'a DeletionImpact>) -> Self {
        let mut consent = Self::default();
        for impact in shown {
            consent.extend_to(impact);
        }
        consent
    }

    pub fn extend_to(&mut self, shown: &DeletionImpact) {
        self.shown.entry(shown.target.uid().clone()).or_insert_with(|| shown.target.clone());
    }

    #[must_use]
    pub fn with(mut self, granted: impl IntoIterator<Item = Confirmation>) -> Self {
        for ask in granted {
            self.grant(ask);
        }
        self
    }

    pub fn grant(&mut self, ask: Confirmation) {
        match ask {
            Confirmation::MassPrune(_) => self.mass_prune = true,
            Confirmation::Name(impact) => {
                self.extend_to(&impact);
                self.named.push(*impact);
            }
        }
    }

    pub fn is_missing(&self, ask: &Confirmation) -> bool {
        match ask {
            Confirmation::MassPrune(_) => !self.mass_prune,
            Confirmation::Name(impact) => self.lacks_name(impact),
        }
    }

    pub fn lacks_name(&self, impact: &DeletionImpact) -> bool {
        impact.confirm_reason().is_some() && !self.named.iter().any(|shown| shown.covers(impact))
    }

    /// `current` must come from an assessment made just now.
    pub fn permit(&self, current: &DeletionImpact) -> Result<DeletePermit, Refusal> {
        let (target, shown) = (&current.target, self.shown.get(current.target.uid()));
        if shown.is_some_and(|shown| shown.app() != target.app()) {
            return Err(Refusal::Forbidden("its tracking id has changed since it was shown".into()));
        }
        if shown.is_some_and(|shown| shown.owners().ne(target.owners())) {
            return Err(Refusal::Forbidden("its ownerReferences have changed since it was shown".into()));
        }
        match &current.policy {
            DeletePolicy::Forbidden(reason) => Err(Refusal::Forbidden(reason.clone())),
            DeletePolicy::Allowed if shown.is_none() => Err(Refusal::NeedsConsent),
            DeletePolicy::NeedsName(_) if self.lacks_name(current) => Err(Refusal::NeedsConsent),
            _ => Ok(DeletePermit { assessed: target.clone(), propagation: current.propagation() }),
        }
    }

    /// For a request that makes Argo CD delete all of these.
    pub fn approve(&self, mass: Option<MassPrune>, current: &[DeletionImpact]) -> Result<Approved, Refusal> {
        if mass.is_some() && !self.mass_prune {
            return Err(Refusal::NeedsConsent);
        }
        let permits = current.iter().map(|impact| self.permit(impact)).collect::<Result<_, _>>()?;
        Ok(Approved { subject: Subject::ArgoCdRequest, permits })
    }

    /// For a write that has a workload replace its pods, or a deleted Job run again. `current` are those of its pods
    /// whose deletion needs a name.
    pub fn approve_rerun(&self, workload: &Object, current: &[DeletionImpact]) -> Result<Approved, Refusal> {
        let permits = current.iter().map(|impact| self.permit(impact)).collect::<Result<_, _>>()?;
        Ok(Approved { subject: Subject::Apply(workload.id().clone()), permits })
    }

    /// For writing this manifest over `live`.
    pub fn approve_apply(
        &self,
        manifest: &Manifest,
        live: Option<&Object>,
        impacts: &Impacts,
    ) -> Result<Approved, Refusal> {
        let subject = Subject::Apply(manifest.id.clone());
        if manifest.hook().is_some() || !updates::applying_may_delete(manifest, live) {
            return Ok(Approved { subject, permits: Vec::new() });
        }
        let update = impacts.updates.get(&manifest.id).filter(|update| update.holds_for(live));
        let mut permits = Vec::new();
        for impact in &update.ok_or(Refusal::NeedsConsent)?.deletes {
            // A controller changes the owners of a claim as its pod goes, so only the policy counts here.
            let as_shown = Self { named: self.named.clone(), ..Self::default() };
            permits.push(as_shown.permit(impact)?);
        }
        Ok(Approved { subject, permits })
    }
}

impl DeletePermit {
    /// A record, a lease, a history, or a Secret of delete hooks or manifests. Nothing of the user's goes with one.
    pub fn for_own_state(stored: &Object) -> Option<Self> {
        let is_state =
            is_own_state(stored.head()) && [kinds::CONFIG_MAP, kinds::SECRET, kinds::LEASE].contains(&stored.id().kind);
        is_state.then(|| Self { assessed: stored.clone(), propagation: Propagation::Background })
    }

    pub fn covers(&self, current: &Object) -> bool {
        policy::is_judged_alike(&self.assessed, current)
    }

    pub(super) fn propagation(&self) -> Propagation {
        self.propagation
    }
}

impl Approved {
    pub(super) fn covers(&self, id: &ObjectId) -> bool {
        match &self.subject {
            Subject::Apply(approved) => approved == id,
            Subject::ArgoCdRequest => id.kind == kinds::APPLICATION || id.kind == kinds::APPLICATION_SET,
        }
    }

    pub fn permit_for(&self, object: &Object) -> Option<&DeletePermit> {
        self.permits.iter().find(|permit| permit.assessed.uid() == object.uid())
    }
}
