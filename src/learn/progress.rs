//! What the learner has finished, and how well. It is kept in one file, for each set of rules.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use crate::model::Diagnostic;
use crate::model::app::Rules;

const FORMAT: u64 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Score {
    pub right: u32,
    pub asked: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Results {
    /// The best score of each lesson that has been finished, by its name.
    pub lessons: BTreeMap<String, Score>,
    /// That of the last one.
    pub quiz: Option<Score>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Stored {
    format: u64,
    #[serde(default)]
    wavedeck: Results,
    #[serde(default)]
    argocd: Results,
}

#[derive(Default)]
pub struct Progress {
    /// None where nothing is saved.
    path: Option<PathBuf>,
    stored: Stored,
    /// Why the file is neither used nor written.
    pub problem: Option<Diagnostic>,
}

impl std::fmt::Display for Score {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {}", self.right, self.asked)
    }
}

impl Score {
    pub fn count(&mut self, is_right: bool) {
        (self.right, self.asked) = (self.right + u32::from(is_right), self.asked + 1);
    }
}

impl Results {
    pub fn finish(&mut self, lesson: &str, score: Score) {
        let best = self.lessons.entry(lesson.to_owned()).or_insert(score);
        if score.right >= best.right {
            *best = score;
        }
    }
}

fn read(path: &Path) -> Result<Stored, Diagnostic> {
    let unusable = |why: &dyn std::fmt::Display, fix: &str| {
        Diagnostic::new(format!("your progress is not saved, since {} {why}", path.display())).fix(fix)
    };
    let damaged = |error: serde_json::Error| unusable(&format!("is damaged ({error})"), "delete it to begin again");
    let value: serde_json::Value = match std::fs::read(path) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(damaged)?,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Stored::default()),
        Err(error) => return Err(unusable(&format!("cannot be read ({error})"), "check its permissions")),
    };
    if value["format"].as_u64() > Some(FORMAT) {
        return Err(unusable(&"is from a newer wavedeck", "upgrade wavedeck"));
    }
    serde_json::from_value(value).map_err(damaged)
}

fn write(path: &Path, stored: &Stored) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&serde_json::to_vec_pretty(stored)?)?;
    Ok(draft.persist(path).map(drop)?)
}

impl Progress {
    pub fn of_user() -> Self {
        let folder = etcetera::choose_base_strategy().ok().and_then(|folders| folders.state_dir());
        let Some(folder) = folder else {
            let problem = Diagnostic::new("your progress cannot be saved without a home folder").fix("set HOME");
            return Self { problem: Some(problem), ..Self::default() };
        };
        Self::at(folder.join("wavedeck/progress.json"))
    }

    fn at(path: PathBuf) -> Self {
        let (stored, problem) = read(&path).map_or_else(|problem| (Stored::default(), Some(problem)), |it| (it, None));
        Self { path: Some(path), stored, problem }
    }

    pub fn under(&self, rules: Rules) -> &Results {
        if rules == Rules::ArgoCd { &self.stored.argocd } else { &self.stored.wavedeck }
    }

    /// The file is read again first, since a quiz may have run in another terminal.
    pub fn update(&mut self, rules: Rules, change: impl FnOnce(&mut Results)) {
        if let Some(path) = &self.path {
            self.problem = read(path).map(|current| self.stored = current).err();
        }
        self.stored.format = FORMAT;
        change(if rules == Rules::ArgoCd { &mut self.stored.argocd } else { &mut self.stored.wavedeck });
        if let Some(path) = self.path.as_deref().filter(|_| self.problem.is_none()) {
            self.problem = write(path, &self.stored).err().map(|error| {
                let problem = Diagnostic::new(format!("your progress cannot be saved in {}: {error}", path.display()));
                problem.fix("set XDG_STATE_HOME to a folder that you may write")
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_score_and_another_terminal_s_results_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Progress::at(folder.path().join("new/progress.json"));
        let (mut one, mut other, score) = (open(), open(), |right| Score { right, asked: 2 });
        one.update(Rules::ArgoCd, |results| results.finish("order", score(2)));
        other.update(Rules::ArgoCd, |results| results.quiz = Some(score(1)));
        one.update(Rules::ArgoCd, |results| results.finish("order", score(0)));
        let results = Results { lessons: [("order".into(), score(2))].into(), quiz: Some(score(1)) };
        assert_eq!([open().under(Rules::ArgoCd), open().under(Rules::Wavedeck)], [&results, &Results::default()]);
    }

    #[test]
    fn a_file_that_is_damaged_or_newer_is_reported_and_left_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (text, words) in [("{\"format\": 1, \"wave", "is damaged"), ("{\"format\": 2, \"argocd\": 7}", "newer")] {
            std::fs::write(&file, text).unwrap();
            let mut progress = Progress::at(file.path().into());
            progress.update(Rules::Wavedeck, |results| results.finish("order", Score::default()));
            assert!(progress.problem.unwrap().message.contains(words));
            assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
        }
    }
}
