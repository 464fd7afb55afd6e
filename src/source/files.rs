//! Finds and reads the files of a source.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::application::Directory;
use super::checkout::{self, Checkout, path_label, unreadable};
use super::kustomization::referenced_names;
use super::unreadable_paths::{self, FailureCause, Gap};
use super::{Input, listing, reader};
use crate::model::Diagnostic;
use crate::model::text::{glob_matches, shell_word, single_stars};

const MIB: u64 = 1024 * 1024;
const MAX_FILE_BYTES: u64 = 128 * MIB;
const MAX_SOURCE_BYTES: u64 = 512 * MIB;
pub const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const CHART: &str = "Chart.yaml";
pub const STDIN: &str = "stdin";
pub const PIPE: &str = "pipe";
/// What encryption tools add to the name of a file.
const ENCRYPTED_EXTENSIONS: [&str; 8] = ["gpg", "pgp", "asc", "age", "enc", "encrypted", "vault", "secret"];

pub struct File {
    pub label: Arc<str>,
    pub bytes: Arc<[u8]>,
    /// Found by walking a folder, so it need not be a manifest.
    pub in_folder: bool,
}

/// What a walk through folders found.
#[derive(Default)]
pub struct Contents {
    pub files: Vec<File>,
    /// Jsonnet files, each after the folder that was searched.
    pub jsonnet: Vec<(PathBuf, PathBuf)>,
}

pub fn open(path: PathBuf) -> Result<Input, Diagnostic> {
    if path.as_os_str() == "-" {
        return Ok(Input::Held { label: STDIN.into(), bytes: read_bounded(Path::new(STDIN), io::stdin().lock())? });
    }
    let kind = fs::metadata(&path).map_err(|error| unreadable(&path, &error))?;
    if kind.is_file() && extension(&path) == "tgz" {
        let problem = Diagnostic::at(&path_label(&path), 0, "this is an archive, such as a packed chart");
        return Err(problem.fix("unpack it with tar -xzf, and give the folder"));
    }
    if kind.is_file() || kind.is_dir() {
        return Ok(Input::Path(path));
    }
    let pipe = fs::File::open(&path).map_err(|error| unreadable(&path, &error))?;
    Ok(Input::Held { label: PIPE.into(), bytes: read_bounded(&path, pipe)? })
}

pub fn single(input: &Input) -> Result<File, Diagnostic> {
    let (label, bytes) = match input {
        Input::Held { label, bytes } => (label.clone(), bytes.clone()),
        Input::Path(path) => {
            (path_label(path), read_bounded(path, fs::File::open(path).map_err(|error| unreadable(path, &error))?)?)
        }
    };
    Ok(File { label, bytes, in_folder: false })
}

pub fn at(checkout: Option<&Checkout>, path: &Path) -> Result<File, Diagnostic> {
    Ok(File { label: checkout::label(checkout, path), ..single(&Input::Path(path.to_owned()))? })
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn has_manifest_extension(path: &Path) -> bool {
    matches!(extension(path).as_str(), "yaml" | "yml" | "json" | "jsonnet")
}

/// Such a name settles it where the content of a file could be either.
pub fn is_named_as_data(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains("values") || name.contains("patch")
}

/// The files of a PATH that is neither a kustomization nor a chart.
pub fn read(inputs: &[&Input], warnings: &mut Vec<Diagnostic>) -> Result<Contents, Diagnostic> {
    let mut walk = Walk::new(None, warnings);
    for input in inputs {
        match input {
            Input::Held { .. } => walk.found.files.push(single(input)?),
            Input::Path(path) => {
                refuse_part_of_a_build(path)?;
                if path.is_dir() {
                    walk.top.clone_from(path);
                    walk.top(path)?;
                } else {
                    walk.top = Path::new(".").join(path.parent().unwrap_or(path));
                    walk.file(path, false)?;
                }
            }
        }
    }
    Ok(walk.found)
}

/// What an Application's `directory` source takes in.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    pub checkout: &'a Checkout,
    pub top: &'a Path,
    pub options: &'a Directory,
}

pub fn read_directory(bounds: Bounds<'_>, warnings: &mut Vec<Diagnostic>) -> Result<Contents, Diagnostic> {
    let mut walk = Walk::new(Some(bounds), warnings);
    if let Err(error) = globset::Glob::new(&bounds.options.include) {
        return Err(Diagnostic::new(format!("its directory.include is not a valid pattern: {error}"))
            .fix("write a pattern such as \"{*.yaml,*.yml}\""));
    }
    walk.top(bounds.top)?;
    Ok(walk.found)
}

/// In Argo CD's library, the text before and after a lone star may overlap: `a/**/b.yaml` matches `a/b.yaml`.
fn is_match(pattern: &str, path: &str) -> bool {
    let is_plain = |text: &str| !text.contains(['*', '?', '[', '{', '\\']);
    match single_stars(pattern).split_once('*') {
        Some((start, end)) if is_plain(start) && is_plain(end) => path.starts_with(start) && path.ends_with(end),
        _ => glob_matches(pattern, path),
    }
}

struct Walk<'a> {
    found: Contents,
    /// The folder that the walk began in.
    top: PathBuf,
    /// Real paths, so that links cannot loop and no file is read twice.
    visited: HashSet<PathBuf>,
    bytes: u64,
    bounds: Option<Bounds<'a>>,
    warnings: &'a mut Vec<Diagnostic>,
}

impl<'a> Walk<'a> {
    fn new(bounds: Option<Bounds<'a>>, warnings: &'a mut Vec<Diagnostic>) -> Self {
        Self { found: Contents::default(), top: PathBuf::new(), visited: HashSet::new(), bytes: 0, bounds, warnings }
    }

    fn first_visit(&mut self, path: &Path) -> Result<bool, Diagnostic> {
        let real = match self.bounds {
            Some(bounds) => bounds.checkout.confine(path)?,
            None => path.canonicalize().map_err(|error| unreadable(path, &error))?,
        };
        Ok(self.visited.insert(real))
    }

    fn checkout(&self) -> Option<&Checkout> {
        self.bounds.map(|bounds| bounds.checkout)
    }

    fn label(&self, path: &Path) -> Arc<str> {
        checkout::label(self.checkout(), path)
    }

    fn takes_file(&self, path: &Path) -> bool {
        let is_manifest = has_manifest_extension(path) || KUSTOMIZATIONS.iter().any(|name| path.ends_with(name));
        let Some(Bounds { top, options, .. }) = self.bounds else { return is_manifest };
        let relative = path.strip_prefix(top).unwrap_or(path).to_string_lossy();
        // Argo CD reads no `.YAML`.
        is_manifest
            && path.extension().is_some_and(|written| *written == *extension(path))
            && (options.recurse || path.parent() == Some(top))
            && (options.include.is_empty() || is_match(&options.include, &relative))
            && !is_match(&options.exclude, &relative)
    }

    /// False only if no file below it could be taken.
    fn enters(&self, folder: &Path) -> bool {
        let Some(Bounds { top, options, .. }) = self.bounds.filter(|bounds| folder != bounds.top) else { return true };
        let relative = folder.strip_prefix(top).unwrap_or(folder);
        // No real pattern names a zero byte, so one that matches these matches any name.
        let excludes_all =
            ["\0", "\0/\0\0"].iter().all(|any| glob_matches(&options.exclude, &relative.join(any).to_string_lossy()));
        options.recurse && !excludes_all && listing::may_reach(&options.include, relative)
    }

    fn check(&mut self, gap: &Gap) -> Result<(), Diagnostic> {
        if self.takes_file(&gap.path) || (gap.may_be_folder && self.enters(&gap.path)) {
            return Err(gap.diagnostic(self.checkout()));
        }
        if gap.cause == FailureCause::DanglingLink {
            self.warnings.push(Diagnostic::at(&self.label(&gap.path), 0, "skipped: it is a link to nothing"));
        }
        Ok(())
    }

    fn top(&mut self, folder: &Path) -> Result<(), Diagnostic> {
        let mut found = unreadable_paths::in_index(folder, self.checkout());
        found.extend(unreadable_paths::on_disk(folder, self.checkout()));
        for gap in found {
            self.check(&gap)?;
        }
        self.folder(folder)
    }

    fn folder(&mut self, folder: &Path) -> Result<(), Diagnostic> {
        if !self.first_visit(folder)? {
            return Ok(());
        }
        if let Some(tool) = build_tool(folder).filter(|_| self.bounds.is_none()) {
            return Err(needs_rendering(folder, "is", folder, tool));
        }
        let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<PathBuf> = listed.map_err(|error| unreadable(folder, &error))?;
        entries.sort();
        for path in entries {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_argo_cd_s =
                self.bounds.is_some_and(|bounds| bounds.top == folder) && name.starts_with(".argocd-source");
            // Git's own folder, Emacs's locks and macOS's resource forks.
            if name == ".git" || name.starts_with(".#") || name.starts_with("._") || is_argo_cd_s {
                continue;
            }
            if let Some(gap) = unreadable_paths::on_disk(&path, self.checkout()) {
                self.check(&gap)?;
            } else if !path.is_dir() {
                self.entry(&path)?;
            } else if self.bounds.is_some() && path.is_symlink() {
                if self.enters(&path) {
                    let message = "skipped: it is a link to a folder, which Argo CD does not follow";
                    self.warnings.push(Diagnostic::at(&self.label(&path), 0, message));
                }
            } else if self.enters(&path) {
                if unreadable_paths::has_own_index(&path) { self.top(&path)? } else { self.folder(&path)? }
            }
        }
        Ok(())
    }

    fn entry(&mut self, path: &Path) -> Result<(), Diagnostic> {
        let (extension, decrypted) = (extension(path), path.with_extension(""));
        // Argo CD passes over such a file, so for an Application it never was a manifest.
        let is_encrypted = self.bounds.is_none() && ENCRYPTED_EXTENSIONS.contains(&extension.as_str());
        if is_encrypted && has_manifest_extension(&decrypted) && !decrypted.exists() && !is_named_as_data(path) {
            return Err(Diagnostic::at(&self.label(path), 0, "this is encrypted, and may hold manifests")
                .fix(format!("decrypt it to {}, or move it out of the folder", decrypted.display())));
        }
        if has_manifest_extension(path) && self.takes_file(path) { self.file(path, true) } else { Ok(()) }
    }

    fn file(&mut self, path: &Path, in_folder: bool) -> Result<(), Diagnostic> {
        if !self.first_visit(path)? {
            return Ok(());
        }
        if extension(path) == "jsonnet" {
            self.found.jsonnet.push((self.top.clone(), path.to_owned()));
            return Ok(());
        }
        let about = fs::metadata(path).map_err(|error| unreadable(path, &error))?;
        if !about.is_file() {
            return Err(
                Diagnostic::at(&path_label(path), 0, "this is not a regular file").fix("move it out of the folder")
            );
        }
        if about.len() > MAX_FILE_BYTES {
            return Err(too_large(path));
        }
        self.bytes += about.len();
        if self.bytes > MAX_SOURCE_BYTES {
            let message = format!("the source passes the limit of {} MiB here", MAX_SOURCE_BYTES / MIB);
            return Err(Diagnostic::at(&path_label(path), 0, message).fix("split it into several apps"));
        }
        let bytes = read_bounded(path, fs::File::open(path).map_err(|error| unreadable(path, &error))?)?;
        self.found.files.push(File { label: self.label(path), bytes, in_folder });
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub enum Tool {
    Kustomize,
    Helm,
}

pub fn build_tool(folder: &Path) -> Option<Tool> {
    if KUSTOMIZATIONS.iter().any(|name| folder.join(name).is_file()) {
        Some(Tool::Kustomize)
    } else {
        folder.join(CHART).is_file().then_some(Tool::Helm)
    }
}

/// Unrendered, such a file lacks the names, namespaces and patches that its build gives it.
fn refuse_part_of_a_build(path: &Path) -> Result<(), Diagnostic> {
    let full = path.canonicalize().map_err(|error| unreadable(path, &error))?;
    for folder in full.ancestors().skip(1) {
        let inside = full.strip_prefix(folder).unwrap_or(&full);
        let belongs = match build_tool(folder) {
            None => None,
            Some(Tool::Helm) => (inside.starts_with("templates") || inside == Path::new(CHART)).then_some(Tool::Helm),
            Some(Tool::Kustomize) => kustomization_names(folder, inside)?.then_some(Tool::Kustomize),
        };
        if let Some(tool) = belongs {
            return Err(needs_rendering(path, "is part of", folder, tool));
        }
    }
    Ok(())
}

fn kustomization_names(folder: &Path, file: &Path) -> Result<bool, Diagnostic> {
    if !folder.join(file).is_file() {
        return Ok(false);
    }
    for name in KUSTOMIZATIONS.iter().filter(|name| folder.join(name).is_file()) {
        let is_listed = |kustomization: &Value| {
            referenced_names(kustomization).iter().any(|written| Path::new(written.trim_start_matches("./")) == file)
        };
        if file == Path::new(name) || reader::documents(&at(None, &folder.join(name))?)?.iter().any(is_listed) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn needs_rendering(path: &Path, relation: &str, root: &Path, tool: Tool) -> Diagnostic {
    let what = match tool {
        Tool::Kustomize => "kustomization",
        Tool::Helm => "Helm chart",
    };
    Diagnostic::at(&path_label(path), 0, format!("this {relation} a {what}, whose files are not plain manifests"))
        .fix(format!("give {} as a PATH of its own", shell_word(&root.to_string_lossy())))
}

fn read_bounded(path: &Path, reader: impl Read) -> Result<Arc<[u8]>, Diagnostic> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err(too_large(path)) } else { Ok(bytes.into()) }
}

fn too_large(path: &Path) -> Diagnostic {
    Diagnostic::at(&path_label(path), 0, format!("larger than the limit of {} MiB", MAX_FILE_BYTES / MIB))
        .fix("split it into several files")
}
