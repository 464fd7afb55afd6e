//! Finds a function by its name.

use super::arguments::Arguments;
use super::value::Value;
use super::{
    Result, builtins, casing, dates, defaults, dicts, encoding, json, lists, names, numbers, paths, regexp, semver,
    strings, unsupported, urls, yaml_reader, yaml_writer,
};

#[derive(Clone, Copy)]
pub enum Arity {
    Exactly(usize),
    AtLeast(usize),
}

pub type Body = fn(&Arguments) -> Result<Value>;

/// Its names, with spaces between them. A `must` variant shares the entry where the plain one panics, since Go
/// turns that into an error too.
pub type Function = (&'static str, Arity, Body);

const FAMILIES: [&[Function]; 17] = [
    builtins::FUNCTIONS,
    strings::FUNCTIONS,
    defaults::FUNCTIONS,
    lists::FUNCTIONS,
    dicts::FUNCTIONS,
    casing::FUNCTIONS,
    numbers::FUNCTIONS,
    names::FUNCTIONS,
    paths::FUNCTIONS,
    regexp::FUNCTIONS,
    encoding::FUNCTIONS,
    json::FUNCTIONS,
    yaml_reader::FUNCTIONS,
    yaml_writer::FUNCTIONS,
    dates::FUNCTIONS,
    semver::FUNCTIONS,
    urls::FUNCTIONS,
];

/// These parse, so a template may have them in a branch that is not taken.
const REFUSED: &[Function] = &[
    ("randAlpha randAlphaNum randAscii randNumeric randBytes randInt uuidv4 shuffle", Arity::AtLeast(0), |_| {
        Err("its result is random, so wavedeck cannot agree with Argo CD on it".into())
    }),
    (
        "bcrypt htpasswd encryptAES genPrivateKey genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey \
         genSignedCert genSignedCertWithKey",
        Arity::AtLeast(0),
        |_| Err("it makes a random key or salt, so wavedeck cannot agree with Argo CD on it".into()),
    ),
    ("decryptAES derivePassword buildCustomCert", Arity::AtLeast(0), |_| {
        unsupported("functions that work with keys and passwords")
    }),
    ("now ago", Arity::AtLeast(0), |_| Err(dates::READS_THE_CLOCK.into())),
];

pub fn find(name: &str) -> Option<&'static Function> {
    FAMILIES.into_iter().flatten().chain(REFUSED).find(|(names, ..)| names.split(' ').any(|known| known == name))
}

pub fn call((_, arity, body): &Function, arguments: &Arguments) -> Result<Value> {
    let count = arguments.len();
    match *arity {
        Arity::Exactly(wanted) if count != wanted => Err(format!("wrong number of args: want {wanted} got {count}")),
        Arity::AtLeast(wanted) if count < wanted => {
            Err(format!("wrong number of args: want at least {wanted} got {count}"))
        }
        _ => body(arguments),
    }
}

#[cfg(test)]
pub fn implemented() -> impl Iterator<Item = &'static str> {
    FAMILIES.into_iter().flatten().flat_map(|(names, ..)| names.split(' '))
}
