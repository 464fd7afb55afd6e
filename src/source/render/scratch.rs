//! A copy to work in, for the tools that would write to the user's checkout or to the cache.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use crate::model::Diagnostic;
use crate::source::checkout;
use crate::source::listing::Listing;

pub struct Scratch(TempDir);

fn trouble(error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot make a working copy: {error}")).fix("check TMPDIR and its free space")
}

impl Scratch {
    /// The copies keep their whole paths, so that relative references between them still hold.
    /// The caller has checked that nothing which it needs is missing from them.
    pub fn of(paths: &[PathBuf]) -> Result<Self, Diagnostic> {
        let scratch = Self(tempfile::Builder::new().prefix("wavedeck-").tempdir().map_err(|error| trouble(&error))?);
        for file in paths.iter().flat_map(|path| Listing::of(path, None).files) {
            scratch.write(&file, &fs::read(&file).map_err(|error| checkout::unreadable(&file, &error))?)?;
        }
        Ok(scratch)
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
