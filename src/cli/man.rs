//! `wavedeck man`.

use std::path::Path;

use super::exit::{Exit, Failure};
use super::{help, output};
use crate::model::Diagnostic;

pub fn run(out_dir: Option<&Path>) -> Result<Exit, Failure> {
    let (command, mut page) = (help::command(), Vec::new());
    let written = match out_dir {
        Some(folder) => std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder)),
        None => clap_mangen::Man::new(command).render(&mut page),
    };
    written.map_err(|error| {
        let problem = Diagnostic::new(format!("cannot write the man pages: {error}"));
        Exit::Failed.because(problem.fix("give --out-dir a folder that you may write"))
    })?;
    output::verbatim(&page);
    Ok(Exit::Done)
}
