//! The sets of parameters that the git generator gives.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::template::Dialect;
use crate::model::{Diagnostic, JsonExt, text};
use crate::source::checkout::Checkout;
use crate::source::glob::{self, Pattern, Syntax};
use crate::source::go_template::normalized;
use crate::source::installation::Installation;
use crate::source::listing::{self, Listing};
use crate::source::repos::Repos;
use crate::source::unusable_content::Placeholder;
use crate::source::{files, reader, unreadable_paths};

pub fn run(
    settings: &Value,
    dialect: &Dialect,
    repos: &Repos<'_>,
    installation: &Installation,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Value>, Diagnostic> {
    if settings.list("/directories").is_empty() && settings.list("/files").is_empty() {
        return Err(Diagnostic::new("its git generator has neither directories nor files").fix("add one of them"));
    }
    let checkout = repos.open(settings.text("/repoURL"), settings.text("/revision"))?;
    warnings.extend(checkout.note());
    let wants_folders = !settings.list("/directories").is_empty();
    let (written, mut rules) = (settings.list(if wants_folders { "/directories" } else { "/files" }), Vec::new());
    let syntax = match () {
        () if wants_folders => Syntax::GoPath,
        () if installation.has_new_file_globbing(warnings)? => Syntax::DoubleStar,
        () => Syntax::Pathspec,
    };
    for rule in written {
        if rule.text("/path").is_empty() {
            return Err(Diagnostic::new("an entry of its git generator has no path").fix("write it as path: PATTERN"));
        }
        rules.push((Pattern::new(rule.text("/path"), syntax)?, rule.flag("/exclude")));
    }
    let is_chosen = |path: &&Path| {
        [false, true]
            .map(|excludes| rules.iter().any(|(glob, is_exclusion)| *is_exclusion == excludes && glob.matches(path)))
            == [true, false]
    };
    let patterns =
        || written.iter().filter(|rule| !rule.flag("/exclude")).map(|rule| glob::cleaned(rule.text("/path")));
    let files = Listing::of(&checkout.root, Some(&checkout)).complete(Some(&checkout), |gap| {
        let path = gap.path.strip_prefix(&checkout.root).unwrap_or(&gap.path);
        if wants_folders {
            // A gap inside a folder that is there concerns only that folder's app.
            let mut missing = path.ancestors().skip(1).filter(|folder| !checkout.root.join(folder).is_dir());
            missing.any(|folder| is_chosen(&folder))
                || (gap.may_be_folder
                    && (is_chosen(&path) || patterns().any(|glob| listing::may_match_below(&glob, path))))
        } else {
            is_chosen(&path) || (gap.may_be_folder && patterns().any(|glob| listing::may_reach(&glob, path)))
        }
    })?;
    // Argo CD follows no link to a folder here, and git lists no file of a submodule.
    let is_passed_over = |folder: &Path| {
        folder.is_symlink() || (syntax == Syntax::Pathspec && unreadable_paths::is_in_gitmodules(folder))
    };
    let folders: BTreeSet<&Path> = files.iter().flat_map(|file| file.ancestors().skip(1)).collect();
    let is_inside = |folder: &&Path| folder.starts_with(&checkout.root) && *folder != checkout.root;
    let passed_over: Vec<&Path> =
        folders.into_iter().filter(is_inside).filter(|folder| is_passed_over(folder)).collect();
    let mut files: Vec<&Path> = (files.iter())
        .filter(|file| !passed_over.iter().any(|folder| file.starts_with(folder)))
        .filter_map(|file| file.strip_prefix(&checkout.root).ok())
        .collect();
    files.sort_by_key(|file| file.as_os_str());
    let files = files.into_iter();

    let mut found: Vec<(Value, &Path, Option<&Path>)> = Vec::new();
    if wants_folders {
        let is_visible = |folder: &&Path| {
            !folder.as_os_str().is_empty() && folder.iter().all(|part| !part.to_string_lossy().starts_with('.'))
        };
        let folders: BTreeSet<&Path> = files.flat_map(|file| file.ancestors().skip(1)).filter(is_visible).collect();
        found.extend(folders.into_iter().filter(is_chosen).map(|folder| (json!({}), folder, None)));
    } else {
        for file in files.filter(is_chosen) {
            let content = parameters_in(&checkout, file)?;

            found.extend(content.into_iter().map(|parameters| (parameters, file.parent().unwrap_or(file), Some(file))));
        }
    }
    if found.is_empty() {
        let patterns = text::some_of(patterns(), 5);
        warnings.push(Diagnostic::new(format!("a git generator finds nothing at {patterns} in {}", checkout.name)));
    }
    let complete = |(parameters, folder, file)| {
        let mut parameters = dialect.shaped(parameters);
        describe(&mut parameters, settings.text("/pathParamPrefix"), folder, file, dialect);
        parameters
    };
    Ok(found.into_iter().map(complete).collect())
}

fn parameters_in(checkout: &Checkout, path: &Path) -> Result<Vec<Value>, Diagnostic> {
    let file = files::at(Some(checkout), &checkout.confine(&checkout.root.join(path))?)?;
    // Argo CD reads only the first document.
    let sets = match reader::documents(&file)?.into_iter().next() {
        Some(Value::Array(sets)) => sets,
        None | Some(Value::Null) => vec![json!({})],
        Some(set) => vec![set],
    };
    if let Some(placeholder) = sets.iter().find_map(Placeholder::by_structure) {
        return Err(placeholder.diagnostic(&file.label));
    }
    if !sets.iter().all(Value::is_object) {
        return Err(Diagnostic::at(&file.label, 0, "this holds no parameters for the git generator")
            .fix("restore or decrypt the file, or write it as key: value lines"));
    }
    Ok(sets)
}

fn describe(parameters: &mut Value, prefix: &str, folder: &Path, file: Option<&Path>, dialect: &Dialect) {
    let path = if folder.as_os_str().is_empty() { ".".into() } else { folder.to_string_lossy() };
    let last = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let names = [("basename", Some(last(&path))), ("filename", file.map(|file| last(&file.to_string_lossy())))];
    let names = names
        .into_iter()
        .filter_map(|(key, name)| Some((key, name?)))
        .flat_map(|(key, name)| [(format!("{key}Normalized"), normalized(&name)), (key.to_owned(), name)]);
    let top: Vec<&str> = [prefix, "path"].into_iter().filter(|key| !key.is_empty()).collect();
    if *dialect == Dialect::Plain {
        let segments = path.split('/').enumerate().map(|(index, segment)| (format!("[{index}]"), segment.to_owned()));
        for (suffix, value) in names
            .map(|(key, name)| (format!(".{key}"), name))
            .chain(segments)
            .chain([(String::new(), path.to_string())])
        {
            parameters.put(&[&(top.join(".") + &suffix)], value);
        }
    } else {
        let mut described: Value = names.collect();
        described.put(&["path"], &*path);
        described.put(&["segments"], path.split('/').collect::<Value>());
        parameters.put(&top, described);
    }
}
