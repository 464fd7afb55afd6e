//! Sprig's `semver` and `semverCompare`, and the methods of a version.

use std::cmp::Ordering;
use std::rc::Rc;

use super::arguments::Arguments;
use super::functions::Arity::Exactly;
use super::functions::Function;
use super::value::{Integer, Value};
use super::{Result, unsupported};
use crate::model::version_range::{Version, VersionRange};

#[derive(PartialEq)]
pub struct Semver {
    pub version: Version,
    pub original: String,
    /// `semver` gives a pointer, and the `Inc` methods give a struct.
    pub is_pointer: bool,
}

pub const FUNCTIONS: &[Function] = &[
    ("semver", Exactly(1), |a| {
        let original = a.text(0)?.to_owned();
        Ok(Value::Version(Rc::new(Semver { version: original.parse()?, original, is_pointer: true })))
    }),
    ("semverCompare", Exactly(2), |a| Ok(a.text(0)?.parse::<VersionRange>()?.contains(&a.text(1)?.parse()?).into())),
];

/// The first argument is the receiver.
pub const METHODS: &[Function] = &[
    ("Major", Exactly(1), |a| number(semver(a, 0)?.version.major)),
    ("Minor", Exactly(1), |a| number(semver(a, 0)?.version.minor)),
    ("Patch", Exactly(1), |a| number(semver(a, 0)?.version.patch)),
    ("Prerelease", Exactly(1), |a| Ok(semver(a, 0)?.version.prerelease.as_str().into())),
    ("Metadata", Exactly(1), |a| Ok(semver(a, 0)?.version.metadata.as_str().into())),
    ("Original", Exactly(1), |a| Ok(pointer(a, 0)?.original.as_str().into())),
    ("String", Exactly(1), |a| Ok(a.any(0).to_string().into())),
    ("Compare", Exactly(2), |a| Ok(Value::int(order(a)? as i64))),
    ("Equal", Exactly(2), |a| Ok(order(a)?.is_eq().into())),
    ("LessThan", Exactly(2), |a| Ok(order(a)?.is_lt().into())),
    ("LessThanEqual", Exactly(2), |a| Ok(order(a)?.is_le().into())),
    ("GreaterThan", Exactly(2), |a| Ok(order(a)?.is_gt().into())),
    ("GreaterThanEqual", Exactly(2), |a| Ok(order(a)?.is_ge().into())),
    ("IncMajor", Exactly(1), |a| next(a, |old| [old.major.wrapping_add(1), 0, 0])),
    ("IncMinor", Exactly(1), |a| next(a, |old| [old.major, old.minor.wrapping_add(1), 0])),
    ("IncPatch", Exactly(1), |a| {
        next(a, |old| [old.major, old.minor, old.patch.wrapping_add(old.prerelease.is_empty().into())])
    }),
];

fn semver(arguments: &Arguments, index: usize) -> Result<Rc<Semver>> {
    match arguments.any(index) {
        Value::Version(semver) => Ok(semver),
        other => Err(format!("expected *semver.Version; got {}", other.type_name())),
    }
}

fn pointer(arguments: &Arguments, index: usize) -> Result<Rc<Semver>> {
    let semver = semver(arguments, index)?;
    if semver.is_pointer { Ok(semver) } else { Err("expected *semver.Version; got semver.Version".into()) }
}

fn number(number: u64) -> Result<Value> {
    number.try_into().map(|number| Value::Int(number, Integer::Uint64)).or_else(|_| unsupported("numbers this large"))
}

fn order(arguments: &Arguments) -> Result<Ordering> {
    Ok(pointer(arguments, 0)?.version.cmp(&pointer(arguments, 1)?.version))
}

fn next(arguments: &Arguments, numbers: fn(&Version) -> [u64; 3]) -> Result<Value> {
    let old = semver(arguments, 0)?;
    let [major, minor, patch] = numbers(&old.version);
    let version = Version { major, minor, patch, prerelease: String::new(), metadata: String::new() };
    let original = format!("{}{version}", if old.original.starts_with('v') { "v" } else { "" });
    Ok(Value::Version(Rc::new(Semver { version, original, is_pointer: false })))
}
