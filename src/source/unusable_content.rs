//! Recognizes what can stand in a file in place of its real content: pointers, ciphertext and error pages.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::decode;
use super::files::File;
use super::node::Node;
use crate::model::Diagnostic;

pub const SOPS_VALUE: &str = "ENC[AES256_GCM,";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placeholder {
    LfsPointer,
    GitCrypt,
    Sops,
    AnsibleVault,
    Age,
    Pgp,
    WebPage,
    ErrorMessage,
}

const SIGNATURES: [(&str, Placeholder); 7] = [
    ("version https://git-lfs.github.com/spec/", Placeholder::LfsPointer),
    ("\0GITCRYPT\0", Placeholder::GitCrypt),
    (SOPS_VALUE, Placeholder::Sops),
    ("$ANSIBLE_VAULT;", Placeholder::AnsibleVault),
    ("age-encryption.org/v1", Placeholder::Age),
    ("-----BEGIN AGE ENCRYPTED FILE-----", Placeholder::Age),
    ("-----BEGIN PGP MESSAGE-----", Placeholder::Pgp),
];

impl Placeholder {
    /// By the first bytes, which each of these formats fixes.
    pub fn by_signature(bytes: &[u8]) -> Option<Self> {
        let start = bytes.trim_ascii_start();
        SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature.as_bytes())).map(|(_, found)| *found)
    }

    /// Those that are valid YAML, and so would pass for a values file.
    pub fn by_structure(document: &Value) -> Option<Self> {
        let fields = document.as_object()?;
        // SOPS wraps a file of an unknown format like this. In YAML or JSON it leaves the keys readable.
        if fields.len() == 2 && document["sops"].is_object() && document["data"].is_string() {
            return Some(Self::Sops);
        }
        let is_all_error = fields.keys().all(|key| is_error_key(key) || is_error_detail(key));
        (is_all_error && fields.iter().any(|(key, value)| reports_error(key, value))).then_some(Self::ErrorMessage)
    }

    /// Like [`Self::by_structure`]. The keys rule out most documents, and a large one is costly as JSON.
    pub fn in_document(document: &Node) -> Option<Self> {
        let fields = document.entries();
        let is_all_error = fields.iter().all(|field| is_error_key(&field.key) || is_error_detail(&field.key));
        if fields.is_empty() || (!is_all_error && document.get("sops").is_none()) {
            return None;
        }
        Self::by_structure(&document.to_json())
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::LfsPointer => "a Git LFS pointer",
            Self::GitCrypt => "git-crypt ciphertext",
            Self::Sops => "SOPS ciphertext",
            Self::AnsibleVault => "Ansible Vault ciphertext",
            Self::Age => "age ciphertext",
            Self::Pgp => "PGP ciphertext",
            Self::WebPage => "an HTML or XML page",
            Self::ErrorMessage => "an error message from a server or a program",
        }
    }

    pub fn fix(self) -> &'static str {
        match self {
            Self::LfsPointer => "run git lfs pull in a checkout, and read from there (--repo-map for an Application)",
            Self::GitCrypt => "run git-crypt unlock in a checkout, and read from there (--repo-map for an Application)",
            Self::Sops | Self::AnsibleVault | Self::Age | Self::Pgp => {
                "decrypt it first, into the file or into a pipe to wavedeck"
            }
            Self::WebPage | Self::ErrorMessage => "download or generate the file again",
        }
    }

    pub fn diagnostic(self, file: &Arc<str>) -> Diagnostic {
        Diagnostic::at(file, 0, format!("this is {}, and not the file's real content", self.noun())).fix(self.fix())
    }
}

/// The text of a YAML or JSON file, unless something else stands in its place.
pub fn real_text(file: &File) -> Result<Cow<'_, str>, Diagnostic> {
    let text = decode::text(&file.label, &file.bytes);
    let bytes = text.as_ref().map_or(&*file.bytes, |text| text.as_bytes());
    let is_markup = matches!(bytes.trim_ascii_start(), [b'<', next, ..] if *next != b'<');
    match Placeholder::by_signature(bytes).or(is_markup.then_some(Placeholder::WebPage)) {
        Some(placeholder) => Err(placeholder.diagnostic(&file.label)),
        None => text,
    }
}

/// `404: Not Found`, `Error from server (NotFound): no such pod`, `bash: helm: command not found`.
fn is_error_key(key: &str) -> bool {
    let opens_a_complaint =
        |word: &str| ["error", "unable", "failed", "cannot", "could"].contains(&word.to_lowercase().as_str());
    matches!(key.parse(), Ok(400..600_u16))
        || key.split_once(' ').is_some_and(|(word, _)| opens_a_complaint(word))
        || ["error", "errors", "error code", "fatal", "curl", "bash", "sh"].contains(&key.to_lowercase().as_str())
}

fn is_error_detail(key: &str) -> bool {
    let key = key.to_lowercase().replace(['_', '-'], "");
    let details = "message code status statuscode detail details title type reason success timestamp path requestid \
        documentationurl errordescription warning";
    details.split_whitespace().any(|detail| detail == key)
}

fn reports_error(key: &str, value: &Value) -> bool {
    const PHRASES: [&str; 9] = [
        "not found",
        "unauthorized",
        "forbidden",
        "denied",
        "bad credentials",
        "rate limit",
        "server error",
        "bad gateway",
        "unavailable",
    ];
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
    is_error_key(key) || matches!(text.parse(), Ok(400..600_u16)) || PHRASES.iter().any(|phrase| text.contains(phrase))
}
