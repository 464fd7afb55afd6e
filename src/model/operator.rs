//! Who does something.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Operator {
    /// `user@host`, as the operator's machine says.
    pub by: String,
    /// As the API server knows them. None if it did not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.by)?;
        self.user.as_ref().map_or(Ok(()), |user| write!(f, " (as {user})"))
    }
}
