//! Reads an answer, and explains each mistake in it.

use super::question::{Question, first_user, is_hoisted, letter};
use crate::model::annotations::{self, SYNC_WAVE};
use crate::model::app::Rules;
use crate::model::{kinds, text};
use crate::plan::{Phase, order};

impl Question {
    /// Letters in any case, with or without anything between them.
    pub fn read_answer(&self, line: &str) -> Result<Vec<usize>, String> {
        let (count, mut answer) = (self.objects.len(), Vec::new());
        for typed in line.to_lowercase().chars().filter(|c| c.is_alphanumeric()) {
            match (0..count).find(|&object| letter(object) == typed) {
                None => return Err(format!("There is no object {typed}. Use the letters a to {}.", letter(count - 1))),
                Some(object) if answer.contains(&object) => return Err(format!("{typed} is there twice.")),
                Some(object) => answer.push(object),
            }
        }
        let missing = text::some_of((0..count).filter(|object| !answer.contains(object)).map(letter), count);
        if missing.is_empty() {
            Ok(answer)
        } else {
            Err(format!("Give every letter once. These are missing: {missing}."))
        }
    }

    /// One for each object that is out of place, and none for a right answer.
    pub fn mistakes(&self, answer: &[usize]) -> Vec<String> {
        let pairs = (0..answer.len()).flat_map(|late| (0..late).map(move |early| (answer[late], answer[early])));
        let mut swapped: Vec<(usize, usize)> =
            pairs.filter(|&(first, second)| self.must_precede(first, second)).collect();
        let (solution, mut mistakes) = (self.solution(), Vec::new());
        let has = |object: usize| move |pair: &(usize, usize)| pair.0 == object || pair.1 == object;
        let place = |object: usize| solution.iter().position(|other| *other == object).unwrap_or(0);
        // The object in the most wrong pairs is the one that was misplaced. Its nearest neighbour shows the rule best.
        while let Some(culprit) =
            answer.iter().copied().max_by_key(|&it| swapped.iter().copied().filter(has(it)).count())
            && let Some((first, second)) = swapped
                .extract_if(.., |pair| has(culprit)(pair))
                .min_by_key(|pair| place(pair.0).abs_diff(place(pair.1)))
        {
            mistakes.push(self.explain_order(first, second));
        }
        mistakes
    }

    /// Says that `first` comes before `second`, and why.
    pub fn explain_order(&self, first: usize, second: usize) -> String {
        format!("{} comes before {}. {}", self.label(first), self.label(second), self.reason(first, second))
    }

    /// `c (Job migrate)`.
    pub fn label(&self, object: usize) -> String {
        format!("{} ({})", letter(object), self.objects[object].excerpt.title())
    }

    fn is_by_argo_cd(&self) -> bool {
        self.plan.app.run_policy.rules == Rules::ArgoCd
    }

    /// Why `first` must precede `second`.
    pub fn reason(&self, first: usize, second: usize) -> String {
        let (one, other) = (self.step(first), self.step(second));
        let waves_decide = one.phase == other.phase && one.lane == other.lane && one.wave != other.wave;
        let remarks = [first, second].into_iter().filter_map(|object| self.remark(object, waves_decide));
        remarks.chain([self.rule(first, second)]).collect::<Vec<_>>().join(" ")
    }

    /// For an object that is not in the wave that its manifest seems to give.
    fn remark(&self, object: usize, waves_decide: bool) -> Option<String> {
        let (step, manifest) = (self.step(object), self.item(object).manifest()?);
        let metadata = manifest.body.metadata_only();
        match (annotations::get(&metadata, SYNC_WAVE), first_user(&self.plan, self.objects[object].slot)) {
            (_, Some(user)) if is_hoisted(step, manifest) => {
                let (kind, user) = (
                    if manifest.id.kind == kinds::CRD { "CRD" } else { "Namespace" },
                    &self.plan.steps[user.step].items[user.item].id,
                );
                Some(format!(
                    "The {kind} moves ahead, to just before its first user, the {} {}.",
                    user.kind.kind, user.name
                ))
            }
            (Some(written), _) if self.is_by_argo_cd() && written.parse::<i64>().is_err() => {
                Some(format!("Argo CD cannot read the wave {written:?}, and treats it as {}.", manifest.wave))
            }
            (None, _) if manifest.wave.0 == 0 && waves_decide => {
                Some(format!("{} has no wave, so it is in wave 0.", letter(object)))
            }
            _ => None,
        }
    }

    fn rule(&self, first: usize, second: usize) -> String {
        let (one, other) = (self.step(first), self.step(second));
        let own_wave = |object: usize| self.item(object).to_delete().map(|live| live.wave()).unwrap_or_default();
        let kind = |object: usize| &self.item(object).id.kind;
        match (one.prunes(), other.prunes()) {
            _ if one.phase == Phase::PreSync && other.phase != one.phase => {
                "The PreSync phase comes before all the rest, whatever the waves are.".into()
            }
            _ if other.phase == Phase::PostSync && other.phase != one.phase => {
                "The PostSync phase comes after all waves and prunes, whatever its own wave is.".into()
            }
            (true, true) => format!(
                "Prunes go from the highest wave down, so {} goes before {}.",
                own_wave(first),
                own_wave(second)
            ),
            (true, false) | (false, true) if self.is_by_argo_cd() => {
                let (prune, apply, side) = if one.prunes() { (one, other, "before") } else { (other, one, "after") };
                format!(
                    "Argo CD runs all prunes at the lowest of their waves, here {}, which is {side} wave {}.",
                    prune.wave, apply.wave
                )
            }
            (true, false) | (false, true) => "wavedeck prunes only after every wave of the Sync phase.".into(),
            _ if one.lane.is_shared() => "What several lanes use comes ahead of them all.".into(),
            _ if one.lane != other.lane => format!("The lane {} waits for all of the lane {}.", other.lane, one.lane),
            _ if one.wave != other.wave => {
                format!("Lower waves come first, so wave {} is before wave {}.", one.wave, other.wave)
            }
            _ if [first, second].into_iter().any(|it| self.item(it).manifest().is_some_and(|m| is_hoisted(one, m))) => {
                format!("So both are in wave {}, where the other objects go by their kinds.", one.wave)
            }
            _ if order::rank(kind(first)) == order::rank(kind(second)) => {
                format!("Both are in wave {}, where custom kinds come last and go by their objects' names.", one.wave)
            }
            _ => format!(
                "Both are in wave {}, where {} is an earlier kind than {}.",
                one.wave,
                kind(first).kind,
                kind(second).kind
            ),
        }
    }
}
