//! `wavedeck learn`.

use serde_json::json;

use super::args::{LearnArgs, LearnCommand};
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::{open_ui, output, quiz};
use crate::learn::{self, Progress};
use crate::model::app::Rules;
use crate::ui::Ui;

pub async fn run(global: &Global, args: LearnArgs) -> Result<Exit, Failure> {
    match &args.command {
        Some(LearnCommand::Quiz(quiz)) => quiz::run(global, quiz, args.rules),
        None if args.list => list(global, args.rules),
        None => {
            let course =
                learn::course(args.lesson.as_deref(), args.rules).map_err(|problem| Exit::BadInput.because(problem))?;
            open_ui::show(Ui::for_lessons(course, Progress::of_user(), open_ui::display(global)?).await).await
        }
    }
}

fn list(global: &Global, rules: Rules) -> Result<Exit, Failure> {
    let (lessons, progress) =
        (learn::built_in().map_err(|problem| Exit::Failed.because(problem))?, Progress::of_user());
    progress.problem.iter().for_each(|problem| output::warning(&problem.to_string()));
    let results = progress.under(rules);
    let rows = lessons.iter().zip(1usize..).map(|(lesson, number)| (number, lesson, results.lessons.get(&lesson.name)));
    match global.format() {
        Format::Json => {
            let rows = rows.map(
                |(number, it, score)| json!({"number": number, "name": it.name, "title": it.title, "score": score}),
            );
            output::json(&json!({"lessons": rows.collect::<Vec<_>>(), "quiz": results.quiz}));
        }
        Format::Text => {
            let rows = rows.map(|(number, lesson, score)| {
                let score = score.map(|score| format!("done, {score} right")).unwrap_or_default();
                vec![number.to_string(), lesson.name.clone(), lesson.title.clone(), score]
            });
            output::table(&rows.collect::<Vec<_>>());
        }
    }
    Ok(Exit::Done)
}
