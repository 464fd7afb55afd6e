//! `wavedeck learn quiz`.

use std::io::{BufRead, IsTerminal, Read, stdin};
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use super::args::{AppArgs, QuizArgs};
use super::exit::{Exit, Failure};
use super::global::{Global, Output};
use super::{markdown, output, setup};
use crate::diagnose::describe::Tone;
use crate::learn::quiz::{self, Generated, Question, letter};
use crate::learn::{Progress, Score};
use crate::model::Diagnostic;
use crate::model::app::Rules;
use crate::model::text::{self, printable, shell_word};
use crate::plan::AppPlan;

const TASK: &str = "Put these in the order in which a sync writes or prunes them.";
const LONGEST_ANSWER: u64 = 4096;

struct Quiz {
    /// Each with the app that was made up for it.
    questions: Vec<(Question, Option<Generated>)>,
    rules: Rules,
    /// It gives the same quiz again.
    command: String,
}

fn bad_input(problems: Vec<Diagnostic>) -> Failure {
    Failure { exit: Exit::BadInput, problems }
}

pub fn run(global: &Global, args: &QuizArgs, rules: Rules) -> Result<Exit, Failure> {
    let seed = args.seed.unwrap_or_else(|| fastrand::u64(1..100_000));
    let quiz = make(global, args, rules, seed)?;
    match global.output {
        Output::Markdown if args.answers => answer_sheet(&quiz),
        Output::Markdown => question_sheet(&quiz),
        Output::Json => output::json(&document(&quiz, seed, args.answers)),
        _ if args.answers => {
            for (number, (question, _)) in quiz.questions.iter().enumerate() {
                show(&quiz, number, question);
                solution_lines(question).iter().for_each(|line| output::line(line));
            }
        }
        _ => ask(&quiz, args.paths.is_empty())?,
    }
    Ok(Exit::Done)
}

fn make(global: &Global, args: &QuizArgs, rules: Rules, seed: u64) -> Result<Quiz, Failure> {
    let (mut random, mut questions) = (Rng::with_seed(seed), Vec::new());
    if args.paths.is_empty() {
        for number in 0..args.count.unwrap_or(5) {
            let app = quiz::generate(&mut random, number.into());
            questions.push((app.question(rules, &mut random).map_err(bad_input)?, Some(app)));
        }
    } else {
        let mut plans = own_plans(global, args, rules)?;
        random.shuffle(&mut plans);
        let chosen = plans.iter().cycle().take(args.count.map_or(plans.len().min(5), usize::from));
        questions.extend(chosen.map(|plan| (Question::about(plan.clone(), &mut random), None)));
    }
    let paths: String = args.paths.iter().map(|path| format!(" {}", shell_word(&path.to_string_lossy()))).collect();
    let count = args.count.map(|count| format!(" --count {count}")).unwrap_or_default();
    Ok(Quiz {
        questions,
        rules,
        command: format!("wavedeck learn quiz{paths} --rules {} --seed {seed}{count}", rules.name()),
    })
}

/// Those that have an order to ask about.
fn own_plans(global: &Global, args: &QuizArgs, rules: Rules) -> Result<Vec<Arc<AppPlan>>, Failure> {
    if args.paths.iter().any(|path| path.as_os_str() == "-") {
        let problem = Diagnostic::new("the answers are read from standard input, so the manifests cannot be");
        return Err(bad_input(vec![problem.fix("save them to a file, and give its path")]));
    }
    let app = AppArgs { rules, repo_map: args.checkouts.repo_map.clone(), ..AppArgs::default() };
    let (linked, mut plans) = (setup::offline(global, &args.paths, &app)?, Vec::new());
    for entry in linked.apps.into_values() {
        let plan = Arc::new(AppPlan::offline_sync(entry.content.map_err(bad_input)?, &linked.siblings, Vec::new()));
        Failure::check(plan.problems.iter())?;
        let question = Question::about(plan.clone(), &mut Rng::with_seed(0));
        let count = question.objects.len();
        plans.extend((question.free_pairs().len() < count * count.saturating_sub(1) / 2).then_some(plan));
    }
    let problem =
        Diagnostic::new("these manifests have no order to ask about, since all their objects are sent together");
    if plans.is_empty() {
        Err(bad_input(vec![problem.fix("leave out the PATH, and a manifest is made up")]))
    } else {
        Ok(plans)
    }
}

fn heading(quiz: &Quiz, number: usize, question: &Question) -> String {
    format!(
        "Question {} of {}: the app {}, by {}",
        number + 1,
        quiz.questions.len(),
        question.plan.app.name,
        quiz.rules.words()
    )
}

fn show(quiz: &Quiz, number: usize, question: &Question) {
    output::line("");
    output::toned(Tone::Accent, &heading(quiz, number, question));
    [TASK.to_owned()]
        .into_iter()
        .chain(question.lane_facts())
        .chain([String::new()])
        .for_each(|line| output::line(&line));
    let mut rows = Vec::new();
    for (object, asked) in question.objects.iter().enumerate() {
        let remark = asked.excerpt.remark().map(|remark| format!("({remark})"));
        let mut details = remark.into_iter().chain(asked.excerpt.details());
        let title = asked.excerpt.title().replace("CustomResourceDefinition ", "CRD ");
        rows.push(vec![format!("  {}", letter(object)), title, details.next().unwrap_or_default()]);
        rows.extend(details.map(|detail| vec![String::new(), String::new(), detail]));
    }
    output::table(&rows);
    output::line("");
}

fn letters(order: &[usize]) -> String {
    order.iter().map(|&object| letter(object).to_string()).collect::<Vec<_>>().join(" ")
}

fn right_order(question: &Question) -> String {
    let free = question.free_pairs().into_iter().map(|(one, other)| format!("{} and {}", letter(one), letter(other)));
    let free = Some(text::some_of(free, 12)).filter(|free| !free.is_empty());
    let free = free.map(|free| format!(" These have no order between them: {free}.")).unwrap_or_default();
    format!("A right order is {}.{free}", letters(&question.solution()))
}

/// Why each object comes after the nearest one that it must.
fn solution_lines(question: &Question) -> Vec<String> {
    let order = question.solution();
    let reason = |(at, &second): (usize, &usize)| {
        let first = *order[..at].iter().rfind(|&&first| question.must_precede(first, second))?;
        Some(question.explain_order(first, second))
    };
    [right_order(question)].into_iter().chain(order.iter().enumerate().filter_map(reason)).collect()
}

/// None once the learner stops.
fn read_answer(question: &Question) -> Result<Option<Vec<usize>>, Failure> {
    loop {
        output::prompt("Your order, such as b a c, or quit: ");
        let mut bytes = Vec::new();
        let read = stdin().lock().take(LONGEST_ANSWER).read_until(b'\n', &mut bytes);
        read.map_err(|error| Exit::Failed.because(Diagnostic::new(format!("cannot read the answer: {error}"))))?;
        let line = String::from_utf8_lossy(&bytes);
        if !stdin().is_terminal() || line.is_empty() {
            output::note(line.trim());
        }
        match question.read_answer(&line) {
            Ok(answer) => return Ok(Some(answer)),
            Err(_) if line.is_empty() || matches!(line.trim(), "q" | "quit") => return Ok(None),
            Err(why) if bytes.len() as u64 == LONGEST_ANSWER => {
                return Err(bad_input(vec![Diagnostic::new("that answer is too long").fix(why)]));
            }
            Err(why) => output::toned(Tone::Busy, &why),
        }
    }
}

fn ask(quiz: &Quiz, counts_as_progress: bool) -> Result<(), Failure> {
    let mut score = Score::default();
    for (number, (question, _)) in quiz.questions.iter().enumerate() {
        show(quiz, number, question);
        let Some(answer) = read_answer(question)? else { break };
        let mistakes = question.mistakes(&answer);
        score.count(mistakes.is_empty());
        if mistakes.is_empty() {
            output::toned(Tone::Good, "Right.");
            continue;
        }
        output::toned(Tone::Bad, &format!("Not right: {} out of place.", text::count(mistakes.len(), "object")));
        mistakes.iter().for_each(|mistake| output::line(&format!("- {mistake}")));
        output::line(&right_order(question));
    }
    output::line("");
    output::toned(Tone::Accent, &format!("Score: {score} right. For the same quiz again:"));
    output::line(&quiz.command);
    if counts_as_progress && score.asked as usize == quiz.questions.len() {
        let mut progress = Progress::of_user();
        progress.update(quiz.rules, |results| results.quiz = Some(score));
        progress.problem.iter().for_each(|problem| output::warning(&problem.to_string()));
    }
    Ok(())
}

fn question_sheet(quiz: &Quiz) {
    output::line(&format!("# Sync order, by {}", quiz.rules.words()));
    markdown::paragraph(&format!("{TASK} Where two are sent together, either order is right."));
    for (number, (question, _)) in quiz.questions.iter().enumerate() {
        markdown::paragraph(&format!("## Question {}", number + 1));
        question.lane_facts().iter().for_each(|fact| markdown::paragraph(&markdown::escaped(fact)));
        let documents = question
            .objects
            .iter()
            .enumerate()
            .map(|(object, asked)| format!("--- # {}\n{}\n", letter(object), asked.excerpt.yaml().join("\n")));
        markdown::block("yaml", &documents.collect::<String>());
        markdown::paragraph(&format!("Order:{}", r" \_\_\_".repeat(question.objects.len())));
    }
    output::note(&format!("For the answer sheet: {} --answers -o markdown", quiz.command));
}

fn answer_sheet(quiz: &Quiz) {
    output::line(&format!("# Answers: sync order, by {}", quiz.rules.words()));
    markdown::paragraph(&format!(
        "The questions are those of {}.",
        markdown::code(&format!("{} -o markdown", quiz.command))
    ));
    for (number, (question, _)) in quiz.questions.iter().enumerate() {
        let lines = solution_lines(question);
        markdown::paragraph(&format!("## Question {}", number + 1));
        markdown::paragraph(&lines[0]);
        output::line("");
        lines[1..].iter().for_each(|line| output::line(&format!("- {}", markdown::escaped(&printable(line)))));
    }
}

fn document(quiz: &Quiz, seed: u64, has_answers: bool) -> Value {
    let question = |(question, app): &(Question, Option<Generated>)| {
        let objects = question.objects.iter().enumerate().map(|(object, asked)| {
            json!({"letter": letter(object), "kind": asked.excerpt.kind, "name": asked.excerpt.name, "yaml": asked.excerpt.yaml().join("\n")})
        });
        let pairs =
            || question.free_pairs().into_iter().map(|(one, other)| [letter(one), letter(other)]).collect::<Vec<_>>();
        json!({
            "app": question.plan.app.name,
            "objects": objects.collect::<Vec<_>>(),
            "manifests": app.as_ref().map(|app| &app.manifests),
            "pruned": app.as_ref().map(|app| &app.pruned),
            "order": has_answers.then(|| question.solution().into_iter().map(letter).collect::<Vec<_>>()),
            "eitherOrder": has_answers.then(pairs),
        })
    };
    json!({"seed": seed, "rules": quiz.rules.name(), "questions": quiz.questions.iter().map(question).collect::<Vec<_>>()})
}
