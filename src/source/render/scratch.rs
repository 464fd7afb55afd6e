//! A copy to work in, for the tools that would write to the user's checkout or to the cache.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::model::Diagnostic;
use crate::source::checkout;

const OWNER_MAY_WRITE: u32 = 0o200;

pub struct Scratch(TempDir);

fn trouble(error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot make a working copy: {error}")).fix("check TMPDIR and its free space")
}

impl Scratch {
    /// The copies keep their whole paths, so that relative references between them still hold.
    /// The caller has checked that nothing which it needs is missing from them.
    pub fn of(paths: &[PathBuf]) -> Result<Self, Diagnostic> {
        let scratch = Self(tempfile::Builder::new().prefix("wavedeck-").tempdir().map_err(|error| trouble(&error))?);
        let mut pending = paths.to_vec();
        while let Some(top) = pending.pop() {
            let entries = WalkDir::new(&top).follow_root_links(false).into_iter();
            for entry in entries.filter_entry(|entry| entry.file_name() != ".git").flatten() {
                let target = scratch.copy(&entry).map_err(|error| checkout::unreadable(entry.path(), &error))?;
                pending.extend(target);
            }
        }
        Ok(scratch)
    }

    /// A link stays one, since the tools treat it differently from a file. Gives what it leads to.
    fn copy(&self, entry: &walkdir::DirEntry) -> io::Result<Option<PathBuf>> {
        let (original, copy) = (entry.path(), self.place_of(entry.path()));
        if copy.symlink_metadata().is_ok() {
            return Ok(None);
        }
        copy.parent().map_or(Ok(()), fs::create_dir_all)?;
        if entry.file_type().is_dir() {
            fs::create_dir(copy)?;
        } else if entry.file_type().is_file() {
            let mode = fs::copy(original, &copy).and_then(|_| fs::metadata(&copy))?.permissions().mode();
            fs::set_permissions(copy, fs::Permissions::from_mode(mode | OWNER_MAY_WRITE))?;
        } else if let (true, Ok(target)) = (entry.file_type().is_symlink(), original.canonicalize()) {
            symlink(self.place_of(&target), copy)?;
            return Ok(Some(target).filter(|target| !original.starts_with(target)));
        }
        Ok(None)
    }

    pub fn place_of(&self, original: &Path) -> PathBuf {
        self.0.path().join(original.strip_prefix("/").unwrap_or(original))
    }

    pub fn write(&self, original: &Path, bytes: &[u8]) -> Result<PathBuf, Diagnostic> {
        let copy = self.place_of(original);
        copy.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&copy, bytes))
            .map_err(|error| trouble(&error))?;
        Ok(copy)
    }

    /// A tool's message, with the user's own paths in it.
    pub fn unmask(&self, message: &str) -> String {
        message.replace(&*self.0.path().to_string_lossy(), "")
    }
}
