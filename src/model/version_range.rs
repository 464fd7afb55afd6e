//! Versions and constraints as Masterminds/semver reads them, which Argo CD, Helm and Sprig all use.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

/// Lenient: `v1.2` is 1.2.0. The metadata takes no part in comparisons.
#[derive(Clone, Debug)]
pub struct Version {
    pub major: u64,
    pub minor: u64,
    pub patch: u64,
    pub prerelease: String,
    pub metadata: String,
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let version = Written::read(text).and_then(|written| written.version(written.numbers.len()));
        version.ok_or_else(|| format!("{text:?} is not a semantic version"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}.{}", self.major, self.minor, self.patch)?;
        [('-', &self.prerelease), ('+', &self.metadata)]
            .iter()
            .filter(|(_, part)| !part.is_empty())
            .try_for_each(|(mark, part)| write!(out, "{mark}{part}"))
    }
}

impl Version {
    fn numbers(&self) -> [u64; 3] {
        [self.major, self.minor, self.patch]
    }

    /// Orders by the first `count` numbers alone.
    fn cmp_start(&self, other: &Self, count: usize) -> Ordering {
        self.numbers().iter().take(count).cmp(other.numbers().iter().take(count))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        // `Ok` sorts before `Err`, as a number does before a word.
        fn identifiers(version: &Version) -> impl Iterator<Item = Result<u64, &str>> {
            version.prerelease.split('.').map(|part| number(part).ok_or(part))
        }
        (self.numbers().cmp(&other.numbers()))
            .then(self.prerelease.is_empty().cmp(&other.prerelease.is_empty()))
            .then_with(|| identifiers(self).cmp(identifiers(other)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| is_digits(text))
}

/// A version's text in parts. In a constraint, a number may be a wildcard.
struct Written<'a> {
    numbers: Vec<&'a str>,
    prerelease: &'a str,
    metadata: &'a str,
}

impl<'a> Written<'a> {
    fn read(text: &'a str) -> Option<Self> {
        let is_identifier =
            |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let split = |text: &'a str, mark: char| match text.split_once(mark) {
            Some((start, end)) => end.split('.').all(is_identifier).then_some((start, end)),
            None => Some((text, "")),
        };
        let (text, metadata) = split(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (text, prerelease) = split(text, '-')?;
        let numbers: Vec<&str> = text.split('.').collect();
        let is_number = |part: &&str| !part.is_empty() && part.bytes().all(|byte| b"0123456789xX*|".contains(&byte));
        (numbers.len() <= 3 && numbers.iter().all(is_number)).then_some(Self { numbers, prerelease, metadata })
    }

    /// With zeros after the first `count` numbers.
    fn version(&self, count: usize) -> Option<Version> {
        if self.prerelease.split('.').any(|part| part.len() > 1 && part.starts_with('0') && is_digits(part)) {
            return None;
        }
        let at = |index: usize| self.numbers.iter().take(count).nth(index).map_or(Some(0), |part| number(part));
        let (prerelease, metadata) = (self.prerelease.to_owned(), self.metadata.to_owned());
        Some(Version { major: at(0)?, minor: at(1)?, patch: at(2)?, prerelease, metadata })
    }
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    Below,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come first.
const OPERATORS: [(&str, Operator); 12] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("=", Operator::Equal),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
    ("", Operator::Equal),
];

#[derive(Clone, Debug)]
struct Constraint {
    operator: Operator,
    bound: Version,
    /// How many numbers come before a wildcard or the end: 2 in `1.2.x` and in `1.2`.
    given: usize,
}

impl Constraint {
    /// The constraint that `text` starts with, and what follows it.
    fn read(text: &str) -> Option<(Self, &str)> {
        let (operator, text) =
            OPERATORS.iter().find_map(|(mark, operator)| Some((*operator, text.strip_prefix(mark)?)))?;
        let text = text.trim_ascii_start();
        let end = text.find(|c: char| c == ',' || c.is_ascii_whitespace()).unwrap_or(text.len());
        let (word, rest) = text.split_at_checked(end)?;
        let written = Written::read(word)?;
        let given = written.numbers.iter().take_while(|part| !matches!(**part, "x" | "X" | "*")).count();
        Some((Self { operator, bound: written.version(given)?, given }, rest))
    }

    /// A bare `*` after `!=`, `<=` or `^` gives odd answers, which are the library's.
    fn allows(&self, version: &Version) -> bool {
        let Self { operator, bound, given } = self;
        let start = |count: usize| version.cmp_start(bound, count);
        match (operator, given) {
            (Operator::Equal, 3) => version == bound,
            (Operator::NotEqual, 1) => start(1).is_ne(),
            (Operator::NotEqual, 2) => start(2).is_ne() || version.prerelease != bound.prerelease,
            (Operator::NotEqual, _) => version != bound,
            (Operator::Above, 1 | 2) => start(*given).is_gt(),
            (Operator::Above, _) => version > bound,
            (Operator::Below, _) => version < bound,
            (Operator::AtLeast, _) => version >= bound,
            (Operator::AtMost, 3) => version <= bound,
            (Operator::AtMost, 1) => start(1).is_le(),
            (Operator::AtMost, _) => start(2).is_le(),
            (Operator::Equal | Operator::Tilde, 0 | 3) if bound.numbers() == [0; 3] => version >= bound,
            (Operator::Equal | Operator::Tilde, _) => version >= bound && start(2.min(*given)).is_eq(),
            (Operator::Caret, _) => {
                let fixed = match (bound.numbers(), given) {
                    ([(1..), ..], _) | (_, 1) => 1,
                    ([_, (1..), _], _) | (_, 2) => 2,
                    _ => 3,
                };
                version >= bound && start(fixed).is_eq()
            }
        }
    }
}

/// Alternatives joined by `||`, each of which is a list of constraints that must all hold.
#[derive(Clone, Debug)]
pub struct VersionRange(Vec<Vec<Constraint>>);

impl FromStr for VersionRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let alternatives = text.split("||").map(constraints).collect::<Option<_>>();
        alternatives.map(Self).ok_or_else(|| format!("{text:?} is not a version constraint"))
    }
}

fn constraints(text: &str) -> Option<Vec<Constraint>> {
    let mut found = Vec::new();
    let mut text = text.trim_ascii();
    loop {
        let (constraint, mut rest) = Constraint::read(text)?;
        match rest.trim_ascii_start().strip_prefix('-') {
            Some(upper) => {
                let is_bare = |text: &str| !text.starts_with(['=', '!', '<', '>', '~', '^']);
                let upper = upper.strip_prefix(|c: char| c.is_ascii_whitespace())?.trim_ascii_start();
                let (last, after) = Constraint::read(upper).filter(|_| is_bare(text) && is_bare(upper))?;
                found.push(Constraint { operator: Operator::AtLeast, ..constraint });
                found.push(Constraint { operator: Operator::AtMost, ..last });
                rest = after;
            }
            None => found.push(constraint),
        }
        if rest.is_empty() {
            return Some(found);
        }
        let rest = rest.trim_ascii_start();
        text = rest.strip_prefix(',').unwrap_or(rest).trim_ascii_start();
    }
}

impl VersionRange {
    /// The range that a `targetRevision` stands for. A plain version is the name of one tag, and no range.
    pub fn of_revision(revision: &str) -> Option<Self> {
        revision.parse().ok().filter(|_| revision.parse::<Version>().is_err())
    }

    /// A pre-release counts only for an alternative that names one.
    pub fn contains(&self, version: &Version) -> bool {
        self.0.iter().any(|constraints| {
            (version.prerelease.is_empty() || constraints.iter().any(|each| !each.bound.prerelease.is_empty()))
                && constraints.iter().all(|each| each.allows(version))
        })
    }

    /// Of tags that name the same version, the first wins.
    pub fn highest<'a>(&self, tags: impl Iterator<Item = &'a str>) -> Option<&'a str> {
        tags.filter_map(|tag| Some((tag.parse::<Version>().ok()?, tag)))
            .filter(|(version, _)| self.contains(version))
            .reduce(|best, next| if next.0 > best.0 { next } else { best })
            .map(|(_, tag)| tag)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_by_precedence() {
        let sorted = ["0.9", "1.0.0-2", "1.0.0-10", "1.0.0-a", "1.0.0-a.1", "v1", "1.02.0", "1.10.0+build"];
        assert!(sorted.map(|text| text.parse::<Version>().unwrap()).is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn a_range_picks_its_highest_tag() {
        let tags = ["main", "0.2.5", "v1.2.0", "1.2.0", "1.3.1", "1.4.0-rc.1", "2.0.0"];
        for (range, expected) in [
            ("*", Some("2.0.0")),
            ("1.x", Some("1.3.1")),
            ("~1.2", Some("v1.2.0")),
            ("^0.2.1", Some("0.2.5")),
            (">=1.0.0-0, <2", Some("1.4.0-rc.1")),
            ("1 - 1.3 != 1.3.1", Some("v1.2.0")),
            ("<0.1 || >2", None),
        ] {
            assert_eq!(range.parse::<VersionRange>().unwrap().highest(tags.into_iter()), expected, "{range}");
        }
    }

    #[test]
    fn a_version_or_a_branch_is_no_range() {
        for revision in ["1.2.3", "v1.2", "HEAD", "release-1.x", "", "1.*,"] {
            assert!(VersionRange::of_revision(revision).is_none(), "{revision}");
        }
        assert!(VersionRange::of_revision("v1.2.*").is_some());
    }
}
