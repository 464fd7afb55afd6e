//! Checks that all of a chart is there. Helm renders what it finds, and says nothing of a part that is missing.

use std::path::{Path, PathBuf};

use super::Job;
use crate::model::Diagnostic;
use crate::source;
use crate::source::checkout::{self, Checkout};
use crate::source::listing::Listing;
use crate::source::unusable_content::{self, Placeholder, SOPS_VALUE};
use crate::source::{Input, files, reader};

/// What Helm itself reads. The rest counts only if a template asks for `.Files`.
const PARTS: [&str; 6] = ["templates", "charts", "crds", "Chart.yaml", "values.yaml", "values.schema.json"];

/// Gives the chart's files.
pub(super) fn check(job: &Job<'_>, chart: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let (listing, mut reads_files, mut ignored) = (Listing::of(chart, job.checkout), false, String::new());
    for path in &listing.files {
        // Helm follows links, wherever they lead.
        job.confine(path)?;
        let inside = path.strip_prefix(chart).unwrap_or(path);
        let inside_its_chart = inside_subchart(inside);
        if inside_its_chart == Path::new("values.yaml") {
            check_values(job.checkout, path)?;
        } else if inside == Path::new(".helmignore") {
            ignored = String::from_utf8_lossy(&files::at(job.checkout, path)?.bytes).into_owned();
        } else if inside_its_chart.starts_with("templates") || inside_its_chart.starts_with("crds") {
            let file = files::at(job.checkout, path)?;
            if let Some(placeholder) = Placeholder::by_signature(&file.bytes) {
                return Err(placeholder.diagnostic(&file.label));
            }
            let is_manifest = files::has_manifest_extension(path);
            job.warnings
                .borrow_mut()
                .extend((is_manifest && file.bytes.is_empty()).then(|| reader::empty(&file.label)));
            reads_files |= String::from_utf8_lossy(&file.bytes).contains(".Files");
        }
    }
    listing.complete(job.checkout, |gap| {
        let inside = gap.path.strip_prefix(chart).unwrap_or(&gap.path);
        let rules = ignored.lines().map(|line| line.trim().trim_matches('/'));
        let is_ignored = rules.filter(|line| !line.is_empty()).any(|line| inside.starts_with(line));
        let part = inside_subchart(inside);
        !is_ignored && (reads_files || part.as_os_str().is_empty() || PARTS.iter().any(|name| part.starts_with(name)))
    })
}

/// `templates/a.yaml` for `charts/db/templates/a.yaml`.
fn inside_subchart(path: &Path) -> &Path {
    let Ok(below) = path.strip_prefix("charts") else { return path };
    let mut parts = below.iter();
    if parts.next().is_some() { inside_subchart(parts.as_path()) } else { path }
}

/// Helm would take ciphertext or an error message for values, and leave out the objects that the real ones turn on.
pub(super) fn check_values(checkout: Option<&Checkout>, path: &Path) -> Result<(), Diagnostic> {
    let file = files::at(checkout, path)?;
    let text = unusable_content::real_text(&file)?;
    let is_encrypted = text.lines().any(|line| line.contains(SOPS_VALUE) && !line.trim_start().starts_with('#'));
    // A syntax error is for Helm to report.
    let documents = source::values(&Input::Path(path.to_owned())).unwrap_or_default();
    match documents.iter().find_map(Placeholder::by_structure).or(is_encrypted.then_some(Placeholder::Sops)) {
        Some(placeholder) => Err(placeholder.diagnostic(&checkout::label(checkout, path))),
        None => Ok(()),
    }
}
