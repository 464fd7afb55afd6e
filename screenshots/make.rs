//! Makes the pictures in this folder from the real binary: `cargo run --example screenshots`.
//!
//! With arguments, makes one: `FILE COLUMNS ROWS 'ARGUMENTS' [KEYS TEXT_TO_WAIT_FOR]...`.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/support/screen.rs"]
mod screen;
mod svg;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use color_eyre::eyre::{Result, ensure, eyre};

use self::screen::Terminal;

/// Keys to press, and the text that shows once they have taken effect.
type Script<'a> = &'a [(&'a str, &'a str)];

const STILLS: [(&str, &str, Script<'_>); 7] = [
    ("problems", "demo", &[("", "invoices"), ("", "password authentication")]),
    ("board", "demo", &[("", "ROOT CAUSE"), ("1", "A newer revision")]),
    ("rollback", "demo", &[("", "ROOT CAUSE"), ("1", "Wave 0 waits"), ("B", "Roll back")]),
    ("graph", "demo", &[("", "ROOT CAUSE"), ("1", "Wave 0 waits"), ("2", "Critical")]),
    ("why", "demo", &[("", "ROOT CAUSE"), ("1", "Wave 0 waits"), ("w", "Evidence")]),
    (
        "namespace",
        "demo",
        &[("", "ROOT CAUSE"), ("1", "Wave 0 waits"), ("5", "pr-14"), ("j\x04", "DELETE Namespace"), ("pr-1", "> pr-1")],
    ),
    ("lesson", "learn pruning", &[("", "at once"), ("2r", "Context:"), ("y", "Prune wave 30 waits")]),
];

const FILM: Script<'_> = &[
    ("", "password authentication"),
    ("1", "A newer revision"),
    ("a", "Abort and sync"),
    ("y", "Press f"),
    ("f", "Delete pod"),
    ("y", "Wave 5 started"),
    ("", "Prune wave 30 waits"),
    ("", "Sync succeeded"),
];

fn main() -> Result<()> {
    let (root, arguments) = (Path::new(env!("CARGO_MANIFEST_DIR")), std::env::args().skip(1).collect::<Vec<_>>());
    ensure!(
        Command::new(env!("CARGO")).args(["build", "--quiet"]).current_dir(root).status()?.success(),
        "the build failed"
    );
    let binary: PathBuf =
        std::env::current_exe()?.ancestors().nth(2).ok_or_else(|| eyre!("no target folder"))?.join("wavedeck");
    if let [file, columns, rows, line, steps @ ..] = &arguments[..] {
        let script: Vec<(&str, &str)> = steps.chunks_exact(2).map(|step| (&*step[0], &*step[1])).collect();
        return Ok(std::fs::write(
            file,
            svg::draw(&shoot(&binary, line, (columns.parse()?, rows.parse()?), &script)?[script.len() - 1..]),
        )?);
    }
    let save = |name: &str, frames: &[vt100::Screen]| {
        std::fs::write(root.join(format!("screenshots/{name}.svg")), svg::draw(frames))
    };
    for (name, line, script) in STILLS {
        let size = if matches!(name, "why" | "namespace") { (100, 24) } else { (124, 26) };
        save(name, &shoot(&binary, &format!("{line} --theme dark"), size, script)?[script.len() - 1..])?;
    }
    Ok(save("hung-sync", &shoot(&binary, "demo --theme dark", (124, 26), FILM)?)?)
}

fn shoot(binary: &Path, line: &str, (columns, rows): (u16, u16), script: Script<'_>) -> Result<Vec<vt100::Screen>> {
    let (home, arguments) = (tempfile::tempdir()?, line.split(' ').map(String::from).collect::<Vec<_>>());
    let mut terminal = Terminal::start(binary, home.path(), &arguments, columns, rows);
    let mut frames = Vec::new();
    for (keys, text) in script {
        terminal.send(keys);
        ensure!(
            terminal.comes_to_show(text, Duration::from_secs(60)),
            "{text:?} did not show:\n{}",
            terminal.contents()
        );
        // The rest of that frame may still be on its way.
        std::thread::sleep(Duration::from_millis(150));
        frames.push(terminal.screen());
    }
    Ok(frames)
}
