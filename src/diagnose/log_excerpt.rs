//! Picks the few lines of a log that say what went wrong.

use serde_json::Value;

use crate::model::log_lines::{KeyBlock, is_a_stack_frame};
use crate::model::{masking, text};

const LONGEST_LINE: usize = 240;
/// Of the lines that tell of a failure, and of the last lines.
const MOST_TELLING: usize = 3;
const MOST_LAST: usize = 2;
/// The program went on after an error that is further back, so a later one tells more.
const LATE_LINES: usize = 40;

const FATAL: [&str; 9] =
    ["fatal", "panic", "panicked", "emerg", "critical", "segmentation", "uncaught", "unhandled", "oom"];
const ERROR: [&str; 4] = ["error", "err", "exception", "severe"];
const TROUBLE: [&str; 24] = [
    "failed",
    "failure",
    "cannot",
    "can't",
    "unable",
    "denied",
    "refused",
    "invalid",
    "missing",
    "forbidden",
    "timeout",
    "timed",
    "unauthorized",
    "unknown",
    "unexpected",
    "illegal",
    "required",
    "exists",
    "killed",
    "unreachable",
    "not",
    "no",
    "couldn't",
    "unrecognized",
];
/// Lines that a program prints on its way out, whatever the reason was.
const FAREWELLS: [&str; 8] = [
    "exit status",
    "exit code",
    "exiting",
    "shutting down",
    "traceback (most recent",
    "exited with code",
    "failed to boot",
    "shutdown",
];

#[derive(Debug, Default, PartialEq)]
pub struct Excerpt {
    /// The line that tells most, if any speaks of a failure.
    pub decisive: Option<String>,
    /// In the log's order.
    pub lines: Vec<String>,
}

/// Higher tells more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    Plain,
    Trouble,
    Error,
    /// What was thrown, as against what a supervisor then logs.
    Exception,
    Fatal,
}

pub fn of(log: &[String]) -> Excerpt {
    let lines = messages(log);
    let mut ranked: Vec<(Weight, usize)> = lines.iter().map(|line| weight(line)).zip(0..).collect();
    let is_late = |index: usize| index + LATE_LINES >= lines.len();
    let ends_in_errors = ranked.iter().any(|(weight, index)| *weight >= Weight::Error && is_late(*index));
    ranked.retain(|(weight, index)| *weight > Weight::Plain && (is_late(*index) || !ends_in_errors));
    ranked.sort_by(|a, b| b.cmp(a));

    let mut chosen: Vec<usize> = Vec::new();
    let last = (0..lines.len()).rev().take(if ranked.is_empty() { MOST_TELLING + 1 } else { MOST_LAST });
    for index in ranked.iter().map(|(_, index)| *index) {
        if chosen.len() < MOST_TELLING && chosen.iter().all(|known| !is_a_repeat(&lines[*known], &lines[index])) {
            chosen.push(index);
        }
    }
    for index in last {
        if chosen.iter().all(|known| !is_a_repeat(&lines[*known], &lines[index])) {
            chosen.push(index);
        }
    }
    chosen.sort_unstable();
    let shown = |index: usize| text::clipped(&masking::credentials(&lines[index]), LONGEST_LINE);
    Excerpt { decisive: ranked.first().map(|(_, index)| shown(*index)), lines: chosen.into_iter().map(shown).collect() }
}

/// Whether it ends with one complaint over and over, as a loop does that waits for something.
pub fn is_retrying(log: &[String]) -> bool {
    let Some(last) = log.last() else { return false };
    let repeats = log.iter().rev().take(8).filter(|line| is_a_repeat(line, last)).count();
    let complains = |line: &String| {
        weight(line) > Weight::Plain || ["wait", "retry"].iter().any(|word| line.to_lowercase().contains(word))
    };
    repeats >= 3 && log.iter().rev().take(2).any(complains)
}

pub fn is_an_error(line: &str) -> bool {
    weight(&plain(line)) >= Weight::Error
}

/// Times and counters aside.
fn is_a_repeat(one: &str, other: &str) -> bool {
    let is_kept = |c: &char| !c.is_ascii_digit();
    one.chars().filter(is_kept).eq(other.chars().filter(is_kept))
}

/// Without stack frames, private keys, and the help that a program prints for a wrong flag.
fn messages(log: &[String]) -> Vec<String> {
    let (mut key_block, mut is_in_usage) = (KeyBlock::default(), false);
    let is_a_message = |line: &&String| {
        let is_listed = line.starts_with(char::is_whitespace) || line.is_empty() || line.ends_with(':');
        is_in_usage = line.to_lowercase().starts_with("usage") || (is_in_usage && is_listed);
        let is_in_key = key_block.takes(line) || line.starts_with("-----BEGIN");
        !is_in_key && !is_in_usage && line.contains(char::is_alphanumeric) && !is_a_stack_frame(line)
    };
    let messages: Vec<String> = log.iter().filter(is_a_message).map(|line| plain(line)).collect();
    let usage = || log.iter().find(|line| line.to_lowercase().starts_with("usage")).map(|line| plain(line));
    if messages.is_empty() { usage().into_iter().collect() } else { messages }
}

/// Of a line in JSON, the level, the message and the error.
fn plain(line: &str) -> String {
    let Ok(Value::Object(fields)) = serde_json::from_str(line) else { return line.trim().to_owned() };
    let field = |names: &[&str]| {
        names.iter().find_map(|name| fields.get(*name)?.as_str().or(fields[*name]["message"].as_str()))
    };
    let Some(message) = field(&["msg", "message"]) else { return line.trim().to_owned() };
    let parts =
        [field(&["level", "severity", "log.level"]), Some(message), field(&["error", "err", "exception", "reason"])];
    parts.into_iter().flatten().collect::<Vec<_>>().join(": ")
}

fn weight(line: &str) -> Weight {
    let lower = line.to_lowercase();
    let words: Vec<&str> =
        lower.split(|c: char| !c.is_alphanumeric() && c != '\'').filter(|word| !word.is_empty()).collect();
    let has = |list: &[&str]| words.iter().any(|word| list.contains(word));
    let is_mild =
        words.iter().take(8).any(|word| ["info", "debug", "trace", "warn", "warning", "notice"].contains(word));
    let is_farewell = FAREWELLS.iter().any(|words| lower.contains(words)) && lower.len() < 60;
    let is_thrown = line.split_once(": ").is_some_and(|(name, _)| {
        !name.contains(' ') && (name.ends_with("Error") || name.ends_with("Exception")) && !is_farewell
    });
    // klog begins a line with the first letter of its level, and the date.
    let has_klog_level = |level: char| {
        line.strip_prefix(level).and_then(|rest| rest.get(..4)).is_some_and(|date| date.parse::<u16>().is_ok())
    };
    let names_an_exception = words.iter().any(|word| word.ends_with("error") || word.ends_with("exception"));
    if lower.starts_with("npm err") {
        // npm marks all that it prints as an error.
        if has(&TROUBLE[2..10]) { Weight::Trouble } else { Weight::Plain }
    } else if (is_mild || is_farewell) && !(has(&FATAL) || has(&ERROR) || has(&TROUBLE[..10])) {
        Weight::Plain
    } else if is_mild || is_farewell {
        Weight::Trouble
    } else if has(&FATAL) || has_klog_level('F') || lower.starts_with("caused by") {
        Weight::Fatal
    } else if is_thrown {
        Weight::Exception
    } else if has(&ERROR) || has_klog_level('E') || names_an_exception {
        Weight::Error
    } else if has(&TROUBLE) {
        Weight::Trouble
    } else {
        Weight::Plain
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(log: &str) -> Vec<String> {
        log.lines().map(str::to_owned).collect()
    }

    #[test]
    fn the_decisive_line_is_found_past_stack_traces_and_farewells() {
        let frames = "\tat com.shop.Main.run(Main.java:7)\n".repeat(300);
        let java =
            format!("ERROR run failed\nBeanException: no bean\n{frames}Caused by: UnknownHostException: db\n{frames}");
        let survived = format!("ValueError: bad input\n{}ERROR disk is full", "served\n".repeat(50));
        for (log, decisive) in [
            (&*java, "Caused by: UnknownHostException: db"),
            (
                "panic: nil map\n\ngoroutine 1 [running]:\nmain.main()\n\t/app/main.go:9 +0x1d\nexit status 2",
                "panic: nil map",
            ),
            (
                "Traceback (most recent call last):\n  File \"a.py\", line 1\n    x = env['DB']\nKeyError: 'DB'",
                "KeyError: 'DB'",
            ),
            (
                r#"{"level":"error","ts":1,"msg":"no config","error":"open /c: denied"}"#,
                "error: no config: open /c: denied",
            ),
            ("ERROR disk is full\nINFO no error in cache\nINFO closing\nerror: exit status 1", "ERROR disk is full"),
            (
                "KeyError: 'DB'\n[1] [ERROR] Worker (pid:7) was sent SIGTERM\n[1] [ERROR] Reason: no worker",
                "KeyError: 'DB'",
            ),
            (
                "Error: Cannot find module 'x'\nnpm ERR! This is probably not a problem with npm. There is likely more above.",
                "Error: Cannot find module 'x'",
            ),
            (
                "flag provided but not defined: -x\nUsage of /m:\n  -v\n    \tlog to standard error",
                "flag provided but not defined: -x",
            ),
            (&*survived, "ERROR disk is full"),
            ("starting\nsh: migrate: not found", "sh: migrate: not found"),
            ("F0102 03:04:05 main.go:9] bad flag", "F0102 03:04:05 main.go:9] bad flag"),
        ] {
            let excerpt = of(&lines(log));
            assert_eq!(excerpt.decisive.as_deref(), Some(decisive));
            assert!(excerpt.lines.len() <= MOST_TELLING + MOST_LAST && excerpt.lines.contains(&decisive.to_owned()));
        }
        assert_eq!(of(&lines("a\nb\nc\nd\ne")), Excerpt { decisive: None, lines: lines("b\nc\nd\ne") });
    }

    #[test]
    fn what_is_quoted_is_bounded_and_holds_no_credential() {
        let log = format!(
            "-----BEGIN PRIVATE KEY-----\nshort\n-----END PRIVATE KEY-----\nFATAL db://u:hunter2@db {}",
            "x ".repeat(900)
        );
        let [line] = &of(&lines(&log)).lines[..] else { panic!("a key was quoted") };
        assert!(line.starts_with("FATAL db://u:(hidden)@db") && line.chars().count() == LONGEST_LINE + 1);
    }

    #[test]
    fn a_loop_that_waits_is_told_from_one_that_works() {
        assert!(is_retrying(&lines("1 waiting for db\n2 waiting for db\n3 waiting for db")));
        assert!(!is_retrying(&lines("copied 1/9\ncopied 2/9\ncopied 3/9")) && !is_retrying(&lines("waiting for db")));
    }
}
