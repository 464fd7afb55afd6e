//! Sprig's path functions. Argo CD runs on Linux, where the `os` variants are the same.

use super::functions::Arity::Exactly;
use super::functions::Function;

pub const FUNCTIONS: &[Function] = &[
    ("base osBase", Exactly(1), |a| match a.text(0)? {
        "" => Ok(".".into()),
        path => Ok(path.rsplit('/').find(|name| !name.is_empty()).unwrap_or("/").into()),
    }),
    ("dir osDir", Exactly(1), |a| Ok(clean(a.text(0)?.trim_end_matches(|c| c != '/')).into())),
    ("clean osClean", Exactly(1), |a| Ok(clean(a.text(0)?).into())),
    ("ext osExt", Exactly(1), |a| match a.text(0)?.rsplit_once('.') {
        Some((_, extension)) if !extension.contains('/') => Ok(format!(".{extension}").into()),
        _ => Ok("".into()),
    }),
    ("isAbs osIsAbs", Exactly(1), |a| Ok(a.text(0)?.starts_with('/').into())),
];

fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut names = Vec::new();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        if name != ".." || (names.pop_if(|last| *last != "..").is_none() && root.is_empty()) {
            names.push(name);
        }
    }
    if root.is_empty() && names.is_empty() { ".".into() } else { root.to_owned() + &names.join("/") }
}
