//! `wavedeck report`.

use std::time::Duration;

use jiff::Timestamp;

use super::args::ReportArgs;
use super::exit::{Exit, Failure};
use super::global::{Format, Global};
use super::markdown::{self, code};
use super::{output, setup};
use crate::model::operator::Operator;
use crate::model::text;
use crate::report::{Entry, Report};

pub async fn run(global: &Global, args: ReportArgs) -> Result<Exit, Failure> {
    let mut connected =
        setup::open_for_rendering(global, &args.checkouts.to_app_args(), setup::settings(global)).await?;
    let report = connected.workspace.report(&args.apps, args.since, &connected.home).await;
    let report = report.map_err(|problem| Exit::Failed.because(problem))?;
    match global.format() {
        Format::Json => output::json(&serde_json::json!(report)),
        Format::Text => print(&report, &connected.context, args.since),
    }
    report.unseen.iter().for_each(|gap| output::warning(gap));
    Ok(Exit::Done)
}

fn minute(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

fn print(report: &Report, context: &str, period: Duration) {
    output::line(&format!("# Report for {}", code(context)));
    let (since, until) = (minute(report.since), minute(report.until));
    markdown::paragraph(&format!("The last {}: from {since} to {until}. All times are in UTC.", text::span(period)));
    markdown::paragraph("## Timeline");
    if report.timeline.is_empty() {
        markdown::paragraph("Nothing is on record for this time.");
    }
    let mut day = String::new();
    for entry in &report.timeline {
        let date = entry.time.strftime("%Y-%m-%d").to_string();
        if std::mem::replace(&mut day, date) != day {
            markdown::paragraph(&format!("### {day}"));
            output::line("");
        }
        item(&format!("**{}**", entry.time.strftime("%H:%M:%S")), entry, context);
    }
    if !report.unseen.is_empty() {
        markdown::paragraph("## Not known");
        output::line("");
        report.unseen.iter().for_each(|gap| output::line(&format!("- {}", code(gap))));
    }
    markdown::paragraph("## Still open");
    output::line("");
    for entry in &report.open {
        item(&format!("Since {},", minute(entry.time)), entry, context);
    }
    if report.open.is_empty() {
        output::line(if report.unseen.is_empty() { "Nothing." } else { "Nothing that can be seen." });
    }
}

fn who(Operator { by, user }: &Operator) -> String {
    format!("{}{}", code(by), user.as_ref().map(|user| format!(" (as {})", code(user))).unwrap_or_default())
}

fn item(time: &str, entry: &Entry, context: &str) {
    let place = if entry.cluster == context { String::new() } else { format!(" in {}", code(&entry.cluster)) };
    let app = entry.app.as_ref().map(|app| format!("{}{place}:", code(app.as_str())));
    let parts = [
        Some(time.to_owned()),
        app,
        entry.operator.as_ref().map(who),
        Some(entry.words.clone()),
        Some(code(&entry.subject)),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect();
    output::line(&format!("- {}", parts.join(" ")));
    for line in &entry.evidence {
        output::line(&format!("  - Evidence: {}", code(line)));
    }
    for detail in &entry.details {
        output::line(&format!("  - {}: {}", detail.label, code(&detail.text)));
    }
}
