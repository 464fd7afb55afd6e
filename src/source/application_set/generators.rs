//! The sets of parameters that the list and git generators give.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::template::{Dialect, normalized};
use crate::model::{Diagnostic, JsonExt, text};
use crate::source;
use crate::source::checkout::Checkout;
use crate::source::listing::{self, Listing};
use crate::source::repos::Repos;
use crate::source::unusable_content::Placeholder;
use crate::source::{Input, files, reader};

fn items(documents: Vec<Value>) -> Vec<Value> {
    documents
        .into_iter()
        .flat_map(|document| if let Value::Array(items) = document { items } else { vec![document] })
        .collect()
}

pub fn list(settings: &Value) -> Result<Vec<Value>, Diagnostic> {
    if !settings["elements"].is_array() && !settings["elementsYaml"].is_string() {
        return Err(Diagnostic::new("its list generator has no elements").fix("add elements, as a list"));
    }
    let more = source::values(&Input::text("its elementsYaml", settings.text("/elementsYaml")))?;
    Ok([settings.list("/elements"), &items(more)].concat())
}

pub fn git(
    settings: &Value,
    dialect: Dialect,
    repos: &Repos<'_>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Value>, Diagnostic> {
    if settings.list("/directories").is_empty() && settings.list("/files").is_empty() {
        return Err(Diagnostic::new("its git generator has neither directories nor files").fix("add one of them"));
    }
    let checkout = repos.open(settings.text("/repoURL"), settings.text("/revision"))?;
    warnings.extend(checkout.note());
    let wants_folders = !settings.list("/directories").is_empty();
    let (written, mut rules) = (settings.list(if wants_folders { "/directories" } else { "/files" }), Vec::new());
    for rule in written {
        if rule.text("/path").is_empty() {
            return Err(Diagnostic::new("an entry of its git generator has no path").fix("write it as path: PATTERN"));
        }
        // For files, Argo CD goes by git's own patterns, in which a star matches slashes.
        let glob = globset::GlobBuilder::new(rule.text("/path")).literal_separator(wants_folders).build();
        rules.push((
            glob.map_err(|error| Diagnostic::new(error.to_string()).fix("fix that pattern"))?.compile_matcher(),
            rule.flag("/exclude"),
        ));
    }
    let is_chosen = |path: &&Path| {
        [false, true]
            .map(|excludes| rules.iter().any(|(glob, is_exclusion)| *is_exclusion == excludes && glob.is_match(path)))
            == [true, false]
    };
    let patterns = || written.iter().filter(|rule| !rule.flag("/exclude")).map(|rule| rule.text("/path"));
    let files = Listing::of(&checkout.root, Some(&checkout)).complete(Some(&checkout), |gap| {
        let path = gap.path.strip_prefix(&checkout.root).unwrap_or(&gap.path);
        if wants_folders {
            // A gap inside a folder that is there concerns only that folder's app.
            let mut missing = path.ancestors().skip(1).filter(|folder| !checkout.root.join(folder).is_dir());
            missing.any(|folder| is_chosen(&folder))
                || (gap.may_be_folder
                    && (is_chosen(&path) || patterns().any(|glob| listing::may_match_below(glob, path))))
        } else {
            is_chosen(&path) || (gap.may_be_folder && patterns().any(|glob| listing::may_reach(glob, path)))
        }
    })?;
    let files = files.iter().filter_map(|file| file.strip_prefix(&checkout.root).ok());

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
            let content = if content.is_empty() { vec![json!({})] } else { content };
            found.extend(content.into_iter().map(|parameters| (parameters, file.parent().unwrap_or(file), Some(file))));
        }
    }
    if found.is_empty() {
        let patterns = text::some_of(patterns(), 5);
        warnings.push(Diagnostic::new(format!("a git generator finds nothing at {patterns} in {}", checkout.name)));
    }
    let complete = |(mut parameters, folder, file)| {
        describe(&mut parameters, settings.text("/pathParamPrefix"), folder, file, dialect);
        if settings["values"].is_object() {
            let values = dialect.render("values", &settings["values"], &parameters)?;
            parameters.put(&["values"], values);
        }
        Ok(parameters)
    };
    found.into_iter().map(complete).collect()
}

fn parameters_in(checkout: &Checkout, path: &Path) -> Result<Vec<Value>, Diagnostic> {
    let file = files::at(Some(checkout), &checkout.confine(&checkout.root.join(path))?)?;
    let sets = items(reader::documents(&file)?);
    if let Some(placeholder) = sets.iter().find_map(Placeholder::by_structure) {
        return Err(placeholder.diagnostic(&file.label));
    }
    if !sets.iter().all(Value::is_object) {
        return Err(Diagnostic::at(&file.label, 0, "this holds no parameters for the git generator")
            .fix("restore or decrypt the file, or write it as key: value lines"));
    }
    Ok(sets)
}

fn describe(parameters: &mut Value, prefix: &str, folder: &Path, file: Option<&Path>, dialect: Dialect) {
    let path = if folder.as_os_str().is_empty() { ".".into() } else { folder.to_string_lossy() };
    let last = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let names = [("basename", Some(last(&path))), ("filename", file.map(|file| last(&file.to_string_lossy())))];
    let names = names
        .into_iter()
        .filter_map(|(key, name)| Some((key, name?)))
        .flat_map(|(key, name)| [(format!("{key}Normalized"), normalized(&name)), (key.to_owned(), name)]);
    let top: Vec<&str> = [prefix, "path"].into_iter().filter(|key| !key.is_empty()).collect();
    if dialect == Dialect::Plain {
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
