//! Messages about input: the place, what is wrong, and the fix.

use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub file: Arc<str>,
    /// Counted from 1; 0 stands for the file as a whole.
    pub line: usize,
}

impl Origin {
    pub fn new(file: &Arc<str>, line: usize) -> Self {
        Self { file: file.clone(), line }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == 0 { f.write_str(&self.file) } else { write!(f, "{}:{}", self.file, self.line) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub origin: Option<Origin>,
    pub message: String,
    pub fix: Option<String>,
    /// What the fix amounts to, so that the UI can name its key in place of a command.
    pub remedy: Option<Remedy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    PauseAutoSync,
    Abort,
    Approve,
    Refresh,
    FullSync,
    ChooseRevision,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { origin: None, message: message.into(), fix: None, remedy: None }
    }

    pub fn at(file: &Arc<str>, line: usize, message: impl Into<String>) -> Self {
        Self { origin: Some(Origin::new(file, line)), ..Self::new(message) }
    }

    #[must_use]
    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    #[must_use]
    pub fn remedy(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }

    /// The place and the message, without the fix.
    pub fn headline(&self) -> String {
        match &self.origin {
            Some(origin) => format!("{origin}: {}", self.message),
            None => self.message.clone(),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline())?;
        self.fix.as_ref().map_or(Ok(()), |fix| write!(f, "; {fix}"))
    }
}
