//! Lessons: data that sets a stage on the simulator, asks for a prediction, and checks what the learner does.

mod check;
mod excerpt;
mod lesson;
mod progress;
pub mod quiz;
mod running_scene;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::excerpt::Excerpt;
pub use self::lesson::{Lesson, Scene};
pub use self::progress::{Progress, Score};
pub use self::running_scene::{Judgement, Stage};
use crate::config::yaml::File;
use crate::model::app::Rules;
use crate::model::{Diagnostic, text};
use crate::source::Input;

const BUILT_IN: [(&str, &str); 14] = [
    ("order", include_str!("lessons/order.yaml")),
    ("gates", include_str!("lessons/gates.yaml")),
    ("hooks", include_str!("lessons/hooks.yaml")),
    ("pruning", include_str!("lessons/pruning.yaml")),
    ("finalizers", include_str!("lessons/finalizers.yaml")),
    ("hung-sync", include_str!("lessons/hung-sync.yaml")),
    ("race", include_str!("lessons/race.yaml")),
    ("graph", include_str!("lessons/graph.yaml")),
    ("namespaces", include_str!("lessons/namespaces.yaml")),
    ("kinds", include_str!("lessons/kinds.yaml")),
    ("hoisting", include_str!("lessons/hoisting.yaml")),
    ("lanes", include_str!("lessons/lanes.yaml")),
    ("mirror", include_str!("lessons/mirror.yaml")),
    ("rollback", include_str!("lessons/rollback.yaml")),
];

pub fn built_in() -> Result<Vec<Arc<Lesson>>, Diagnostic> {
    BUILT_IN
        .into_iter()
        .map(|(name, text)| Lesson::read(name, &File::new(name, text), Vec::new()).map(Arc::new))
        .collect()
}

/// By its number or its name.
pub fn position(lessons: &[Arc<Lesson>], wanted: &str) -> Result<usize, Diagnostic> {
    let found = lessons
        .iter()
        .zip(1..)
        .position(|(lesson, number): (_, usize)| lesson.name == wanted || number.to_string() == wanted);
    found.ok_or_else(|| {
        let near = text::nearest(wanted, lessons.iter().map(|lesson| &*lesson.name));
        Diagnostic::new(format!("there is no lesson {wanted}"))
            .fix(near.map_or("see wavedeck learn --list".into(), |near| format!("did you mean {near}?")))
    })
}

pub struct Course {
    pub lessons: Vec<Arc<Lesson>>,
    pub rules: Rules,
    /// With none, it opens on the menu.
    pub first: Option<usize>,
}

/// A folder is a course of one lesson.
pub fn course(wanted: Option<&str>, rules: Rules) -> Result<Course, Diagnostic> {
    let lessons = built_in()?;
    match wanted.map(|wanted| (wanted, position(&lessons, wanted))) {
        Some((wanted, Err(_))) if wanted.contains('/') || Path::new(wanted).is_dir() => {
            Ok(Course { lessons: vec![Arc::new(from_folder(Path::new(wanted))?)], rules, first: Some(0) })
        }
        found => Ok(Course { first: found.map(|(_, first)| first).transpose()?, lessons, rules }),
    }
}

fn from_folder(folder: &Path) -> Result<Lesson, Diagnostic> {
    let file = File::open(&folder.join("lesson.yaml"))?;
    let listed = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let paths: Vec<PathBuf> = listed.map_err(|error| {
        Diagnostic::new(format!("{} cannot be read: {error}", folder.display())).fix("check its permissions")
    })?;
    let manifests = paths.into_iter().filter(|path| {
        path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
            && !path.ends_with("lesson.yaml")
    });
    let beside =
        manifests.filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), Input::Path(path)))).collect();
    // By its whole path, its score is kept apart from that of any other lesson.
    Lesson::read(&folder.canonicalize().unwrap_or(folder.into()).to_string_lossy(), &file, beside)
}
