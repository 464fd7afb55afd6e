//! A lesson as its file gives it.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::check::{Check, Goal};
use crate::config::yaml::{File, Parsed};
use crate::model::app::Rules;
use crate::model::id::ObjectPattern;
use crate::model::{Diagnostic, SyncOptions, text};
use crate::source::{self, Input, Source};

/// Every second of it is simulated before the scene can begin.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lesson {
    #[serde(skip)]
    pub name: String,
    pub title: String,
    /// Where Argo CD behaves differently.
    pub argocd: String,
    /// They are shown before the first question.
    #[serde(default)]
    pub terms: Vec<Term>,
    /// It runs by these, whichever the learner has chosen.
    pub rules: Option<Rules>,
    pub scenes: Vec<Scene>,
    #[serde(default = "usual_namespace")]
    pub namespace: String,
    #[serde(default)]
    options: Vec<String>,
    #[serde(default)]
    sources: BTreeMap<String, String>,
    #[serde(skip)]
    pub sync_options: SyncOptions,
    /// The objects of each source.
    #[serde(skip)]
    pub manifests: BTreeMap<String, Vec<Value>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Term {
    pub term: String,
    pub means: String,
}

fn usual_namespace() -> String {
    "shop".into()
}

/// Each begins on an empty cluster, so it can be taken again.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scene {
    /// It is left out for a learner of the other rules.
    only: Option<Rules>,
    pub stage: Vec<Parsed<Act>>,
    pub say: String,
    pub predict: Prediction,
    pub task: String,
    /// The source that the key `e` switches to.
    pub edit: Option<String>,
    /// These are also shown in a second cluster, where they are all deleted at once.
    #[serde(default)]
    pub compare: Vec<Parsed<ObjectPattern>>,
    pub goal: Vec<Parsed<Goal>>,
    #[serde(default)]
    pub mistakes: Vec<Mistake>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prediction {
    pub question: String,
    pub choices: Vec<String>,
    /// Counted from 1.
    pub answer: usize,
    pub because: String,
    /// The board would give the answer away.
    #[serde(default)]
    pub covered: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mistake {
    pub when: Vec<Parsed<Check>>,
    pub say: String,
}

#[derive(Clone, Debug)]
pub enum Act {
    /// A pipeline syncs this source for a minute, and is killed if it has not finished by then.
    Synced(String),
    /// Someone makes these objects by hand.
    Created(String),
    /// The learner has this source open.
    Open(String),
    /// The learner has been syncing it for this long.
    Run(Duration),
}

impl FromStr for Act {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        Ok(match line.split_once(' ') {
            Some(("synced", source)) => Self::Synced(source.into()),
            Some(("created", source)) => Self::Created(source.into()),
            Some(("open", source)) => Self::Open(source.into()),
            Some(("run", time)) => Self::Run(
                Some(text::duration(time)?).filter(|time| *time <= LONGEST_WAIT).ok_or("a run lasts at most 1h")?,
            ),
            _ => return Err("write synced SOURCE, created SOURCE, open SOURCE or run DURATION".into()),
        })
    }
}

impl Lesson {
    /// Never empty.
    pub fn scenes_under(&self, rules: Rules) -> Vec<&Scene> {
        self.scenes.iter().filter(|scene| scene.only.is_none_or(|only| only == rules)).collect()
    }

    pub fn bare_source(&self) -> Source {
        Source {
            name: "shop".parse().ok(),
            namespace: self.namespace.clone(),
            options: self.sync_options,
            ..Source::default()
        }
    }

    /// `beside` are sources in files of their own, by name.
    pub fn read(name: &str, file: &File, beside: Vec<(String, Input)>) -> Result<Self, Diagnostic> {
        let mut lesson = Self { name: name.into(), ..file.parse()? };
        let inline = lesson
            .sources
            .iter()
            .map(|(name, text)| (name.clone(), Input::text(&format!("{}, source {name}", file.label), text)));
        let inputs: BTreeMap<String, Input> = inline.chain(beside).collect();
        for (name, input) in &inputs {
            let source = Source { inputs: vec![input.clone()], embedded: inputs.clone(), ..lesson.bare_source() };
            if let Some(problem) = source.load().err().into_iter().flatten().next() {
                return Err(problem);
            }
            lesson.manifests.insert(name.clone(), source::values(input)?);
        }
        for item in &lesson.options {
            lesson.sync_options.set(item).map_err(|bad| file.blame(item, Diagnostic::new(bad.message).fix(bad.fix)))?;
        }
        let mistake =
            |words: &str, message: String, fix: String| Err(file.blame(words, Diagnostic::new(message).fix(fix)));
        if lesson.scenes.is_empty() {
            return mistake("scenes", "the lesson has no scene".into(), "add one".into());
        } else if let Some(rules) =
            [Rules::Wavedeck, Rules::ArgoCd].into_iter().find(|rules| lesson.scenes_under(*rules).is_empty())
        {
            let fix = "add one, or remove only and give the whole lesson its rules";
            return mistake("only:", format!("the lesson has no scene for {}", rules.words()), fix.into());
        }
        for Scene { stage, edit, predict, goal, .. } in &lesson.scenes {
            let named = stage.iter().filter_map(|act| {
                if let Act::Synced(name) | Act::Created(name) | Act::Open(name) = &act.0 { Some(name) } else { None }
            });
            if let Some(name) = named.chain(edit).find(|name| !lesson.manifests.contains_key(*name)) {
                return mistake(
                    &format!(" {name}"),
                    format!("there is no source {name}"),
                    format!("add {name}.yaml to the folder, or {name} under sources"),
                );
            } else if !(1..=predict.choices.len()).contains(&predict.answer) || predict.choices.len() > 9 {
                return mistake(
                    &format!("answer: {}", predict.answer),
                    "the answer is none of the choices".into(),
                    "give up to 9 choices, and count them from 1".into(),
                );
            } else if let Some(Parsed(Act::Run(_))) =
                stage.iter().find(|act| matches!(act.0, Act::Open(_) | Act::Run(_)))
            {
                return mistake("run ", "nothing is open to run".into(), "put open SOURCE before it".into());
            } else if goal.is_empty() {
                return mistake("goal: []", "the goal is empty".into(), "add a check".into());
            }
        }
        Ok(lesson)
    }
}
