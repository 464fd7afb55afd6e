//! Health scripts in a folder that is laid out like Argo CD's `resource_customizations`.

use std::path::Path;

use super::listing::Listing;
use super::{Input, checkout, files, unusable_content};
use crate::health::script::{Script, Scripts};
use crate::model::Diagnostic;

/// `GROUP/Kind/health.lua`, or `Kind/health.lua` for the core group. An underscore in a name is a wildcard.
pub fn read(folder: &Path) -> Result<Scripts, Diagnostic> {
    folder.read_dir().map_err(|error| checkout::unreadable(folder, &error))?;
    let script = |path: &Path| {
        let file = files::single(&Input::Path(path.to_owned()))?;
        let pattern = path
            .parent()
            .and_then(|parent| parent.strip_prefix(folder).ok())
            .unwrap_or(path)
            .to_string_lossy()
            .replace('_', "*");
        Ok(Script { pattern, label: file.label.to_string(), code: unusable_content::real_text(&file)?.into() })
    };
    let scripts: Vec<Script> = Listing::of(folder, None)
        .complete(None, |gap| gap.may_be_folder || gap.path.ends_with("health.lua"))?
        .iter()
        .filter(|path| path.ends_with("health.lua"))
        .map(|path| script(path))
        .collect::<Result<_, _>>()?;
    if scripts.is_empty() {
        return Err(Diagnostic::at(&checkout::path_label(folder), 0, "there is no health script here")
            .fix("lay them out as GROUP/Kind/health.lua"));
    }
    Ok(Scripts(scripts))
}
