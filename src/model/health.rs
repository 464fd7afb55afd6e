//! How well an object is.

use serde::{Deserialize, Serialize};

/// From best to worst, in Argo CD's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Status {
    Healthy,
    Suspended,
    Progressing,
    Missing,
    Degraded,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    pub status: Status,
    pub message: String,
    /// False where no rule could judge the object. Its status is then Healthy, so that it holds nothing back.
    pub is_checked: bool,
}

impl Status {
    pub fn because(self, message: impl Into<String>) -> Health {
        Health { status: self, message: message.into(), is_checked: true }
    }
}

impl Health {
    pub fn not_checked() -> Self {
        Self { is_checked: false, ..Status::Healthy.because("no rule can judge its health") }
    }

    /// `Progressing`, or `Not checked`.
    pub fn word(&self) -> String {
        if self.is_checked { format!("{:?}", self.status) } else { "Not checked".into() }
    }

    /// `Progressing: 0 of 1 ready`.
    pub fn sentence(&self) -> String {
        if self.message.is_empty() { self.word() } else { format!("{}: {}", self.word(), self.message) }
    }
}
