//! Small helpers for text that people read.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;

const CONTROL_PICTURES: u32 = 0x2400;

/// Shows control and direction-changing characters as symbols, so that no terminal acts on them.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    let shown = |c: char| match c {
        '\n' | '\t' | '\r' => ' ',
        '\0'..' ' => char::from_u32(CONTROL_PICTURES + u32::from(c)).unwrap_or('\u{fffd}'),
        c if acts(c) => '\u{fffd}',
        c => c,
    };
    text.chars().map(shown).collect()
}

/// Quotes a word for a command that we suggest.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@,".contains(c)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', "'\\''")).into()
}

/// Reads a time limit. The error is the fix.
pub fn duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(366 * 86400);
    let parsed = humantime::parse_duration(text).ok().filter(|duration| !duration.is_zero() && *duration <= YEAR);
    parsed.ok_or_else(|| "write a time such as 90s, 10m or 2h, above zero and at most a year".into())
}

/// Reads a wait that may be turned off.
pub fn duration_or_zero(text: &str) -> Result<Duration, String> {
    if humantime::parse_duration(text) == Ok(Duration::ZERO) {
        return Ok(Duration::ZERO);
    }
    duration(text).map_err(|_| "write a time such as 5s or 2m, at most a year, or 0s for none".into())
}

/// `1 step`, `3 Pods`, `2 Ingresses`, `2 NetworkPolicies`. A kind such as `Endpoints` is a plural already.
pub fn count(number: usize, noun: &str) -> String {
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| noun.ends_with(ending));
    match noun.strip_suffix('y') {
        _ if number == 1 => format!("1 {noun}"),
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{number} {stem}ies"),
        _ if ends_with(&["ss", "us", "x", "ch", "sh"]) => format!("{number} {noun}es"),
        _ if ends_with(&["s"]) => format!("{number} {noun}"),
        _ => format!("{number} {noun}s"),
    }
}

/// The two largest units: `42s`, `3m12s`, `1h56m`, `2d4h`.
pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        s @ 0..60 => format!("{s}s"),
        s @ 60..3600 => format!("{}m{:02}s", s / 60, s % 60),
        s @ 3600..86400 => format!("{}h{:02}m", s / 3600, s % 3600 / 60),
        s => format!("{}d{}h", s / 86400, s % 86400 / 3600),
    }
}

/// How long ago `then` was. A clock that is ahead of ours gives zero.
pub fn elapsed(now: Timestamp, then: Timestamp) -> Duration {
    now.duration_since(then).try_into().unwrap_or_default()
}

pub fn age(now: Timestamp, then: Timestamp) -> String {
    span(elapsed(now, then))
}

/// Splits a line of a log at the escape sequences that set colours. Each piece comes with the parameters of the
/// sequence before it. Every other sequence stays in the text.
pub fn colour_runs(line: &str) -> Vec<(Option<&str>, &str)> {
    let (mut runs, mut parameters, mut start) = (Vec::new(), None, 0);
    for (at, opening) in line.match_indices("\x1b[") {
        let rest = &line[at + opening.len()..];
        let length = rest.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b';').count();
        if rest[length..].starts_with('m') {
            runs.push((parameters, &line[start..at]));
            (parameters, start) = (Some(&rest[..length]), at + opening.len() + length + 1);
        }
    }
    runs.push((parameters, &line[start..]));
    runs
}

pub fn without_colours(line: &str) -> String {
    colour_runs(line).into_iter().map(|(_, text)| text).collect()
}

/// At most `most` characters, and `…` where more followed.
pub fn clipped(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Like [`span`], with tenths for what took under ten seconds.
pub fn took(duration: Duration) -> String {
    if duration.as_secs() < 10 { format!("{:.1}s", duration.as_secs_f32()) } else { span(duration) }
}

/// As in Argo CD: `*` and `**` match slashes too, and `{a,b}` gives alternatives. An invalid pattern matches nothing.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    let matches = || {
        let glob = globset::GlobBuilder::new(&single_stars(pattern)).empty_alternates(true).build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(text))
    };
    pattern == text || (pattern.contains(['*', '?', '[', '{']) && matches())
}

/// With one star for each run of them.
pub fn single_stars(pattern: &str) -> String {
    let mut characters: Vec<char> = pattern.chars().collect();
    characters.dedup_by(|one, other| (*one, *other) == ('*', '*'));
    characters.into_iter().collect()
}

/// `a, b, c and 4 more`.
pub fn some_of<T: std::fmt::Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let all: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match all.split_at_checked(most) {
        Some((named, rest)) if !rest.is_empty() => format!("{} and {} more", named.join(", "), rest.len()),
        _ => all.join(", "),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.trim().to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, candidate)| *distance <= (candidate.len() / 4).max(1))
        .min()
        .map(|(_, candidate)| candidate)
}

pub fn capitalized(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_outside_stays_text() {
        assert_eq!(printable("a\x1b[2Jb\n\u{9b}\u{202e}"), "a␛[2Jb \u{fffd}\u{fffd}");
        assert_eq!(shell_word("clusterrole/system:view"), "clusterrole/system:view");
        assert_eq!(shell_word("a $(b) 'c'"), "'a $(b) '\\''c'\\'''");
    }
}
