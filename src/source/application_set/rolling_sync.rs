//! The steps of a RollingSync, as dependencies between the set's apps.

use serde_json::Value;

use crate::model::annotations::{self, DEPENDS_ON_APP, LINT_IGNORE};
use crate::model::selector::Selector;
use crate::model::{Diagnostic, JsonExt};

/// Argo CD knows only In and NotIn there. With another operator, it only logs that the step is wrong.
pub fn check(strategy: &Value) -> Result<(), Diagnostic> {
    let steps = strategy.list("/rollingSync/steps").iter().filter(|_| strategy["type"] == "RollingSync");
    let mut operators = steps.flat_map(|step| step.list("/matchExpressions")).map(|rule| rule.text("/operator"));
    operators.find(|operator| !matches!(*operator, "In" | "NotIn")).map_or(Ok(()), |operator| {
        Err(Diagnostic::new(format!("a step of its RollingSync has the operator {operator:?}")).fix("use In or NotIn"))
    })
}

/// Makes each app depend on those of the step before its own. Gives the names of those that no step selects.
pub fn add_edges(strategy: &Value, applications: &mut [Value]) -> Vec<String> {
    let steps = strategy.list("/rollingSync/steps");
    if strategy["type"] != "RollingSync" || steps.is_empty() {
        return Vec::new();
    }
    let name = |application: &Value| application.text("/metadata/name").to_owned();
    let mut waiting: Vec<&mut Value> = applications.iter_mut().collect();
    waiting.sort_by_key(|application| name(application));
    let mut before: Vec<String> = Vec::new();
    for step in steps {
        let selector = Selector::of(step);
        let is_selected =
            |application: &mut &mut Value| selector.matches(|key| application["metadata"]["labels"][key].as_str());
        let members: Vec<&mut Value> = waiting.extract_if(.., is_selected).collect();
        let names: Vec<String> = members.iter().map(|member| name(member)).collect();
        let at_once = at_once(&step["maxUpdate"], names.len());
        for (index, member) in members.into_iter().enumerate() {
            let in_its_place = index.checked_sub(at_once).and_then(|earlier| names.get(earlier));
            let own = annotations::names(member, DEPENDS_ON_APP).map(str::to_owned);
            let all: Vec<String> = own.chain(before.iter().chain(in_its_place).cloned()).collect();
            // Argo CD keeps these edges too, so lint has nothing to say of them.
            if all.len() == before.len() + usize::from(in_its_place.is_some()) {
                let silenced: Vec<&str> = annotations::names(member, LINT_IGNORE).chain(["argocd-differs"]).collect();
                let silenced = silenced.join(",");
                member.put(&["metadata", "annotations", LINT_IGNORE], silenced);
            }
            if !all.is_empty() {
                member.put(&["metadata", "annotations", DEPENDS_ON_APP], all.join(","));
            }
        }
        if !names.is_empty() {
            before = names;
        }
    }
    waiting.into_iter().map(|application| name(application)).collect()
}

/// A `maxUpdate` of 0 leaves the step to a person, and a sync with wavedeck is that.
fn at_once(max_update: &Value, apps: usize) -> usize {
    let percent = max_update.text("").strip_suffix('%').and_then(|number| number.parse::<usize>().ok());
    match (percent, max_update.as_u64().and_then(|number| usize::try_from(number).ok())) {
        (Some(percent @ 1..), _) => (apps.saturating_mul(percent) / 100).max(1),
        (_, Some(number @ 1..)) => number,
        _ => apps.max(1),
    }
}
