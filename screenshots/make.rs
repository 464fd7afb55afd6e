//! Makes the pictures in this folder from the real binary: `cargo run --example screenshots`.
//!
//! With arguments, makes one: `FILE COLUMNS ROWS 'ARGUMENTS' [KEYS TEXT_TO_WAIT_FOR]...`.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/support/objects.rs"]
mod objects;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/support/screen.rs"]
mod screen;
mod svg;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use color_eyre::eyre::{Result, ensure, eyre};

use self::objects::{Manifest, account, config_map, deployment, documents, object, secret, workload};
use self::screen::Terminal;

/// Keys to press, and the text that shows once they have taken effect.
type Script<'a> = &'a [(&'a str, &'a str)];

const STILLS: [(&str, &str, Script<'_>); 8] = [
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
    ("large-wave", "--sim shop.yaml -n shop", &[("", "is next"), ("r", "Context:"), ("y", "58/59")]),
    (
        "lesson",
        "learn pruning",
        &[("", "first question"), ("n", "at once"), ("2r", "Context:"), ("y", "Prune wave 30 waits")],
    ),
];

const FILM: Script<'_> = &[
    ("", "password authentication"),
    ("1", "A newer revision"),
    ("a", "Abort the sync"),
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
        let size = match name {
            "why" | "namespace" => (100, 24),
            "large-wave" | "lesson" => (124, 35),
            _ => (124, 27),
        };
        save(name, &shoot(&binary, &format!("{line} --theme dark"), size, script)?[script.len() - 1..])?;
    }
    Ok(save("hung-sync", &shoot(&binary, "demo --theme dark", (124, 27), FILM)?)?)
}

/// A wave of 59 objects, one of which cannot start, between two small ones.
fn large_app() -> String {
    let service = |name: &str| object("v1", "Service", name);
    let parts = ["api", "auth", "cart", "catalog", "checkout", "mail", "orders", "payments", "search", "stock", "web"];
    let of_part = |name: &str| {
        let image = format!("{name}:{}", if name == "payments" { "3-unpullable" } else { "3" });
        [deployment(name, &image), service(name), account(name), config_map(name), secret(name, "example")]
    };
    let others = [
        config_map("flags").wave(-1),
        workload("StatefulSet", "db", "db:17"),
        service("db"),
        account("db"),
        config_map("db"),
        object("networking.k8s.io/v1", "Ingress", "shop").wave(1),
    ];
    documents(&parts.into_iter().flat_map(of_part).chain(others).collect::<Vec<_>>())
}

fn shoot(binary: &Path, line: &str, (columns, rows): (u16, u16), script: Script<'_>) -> Result<Vec<vt100::Screen>> {
    let (home, arguments) = (tempfile::tempdir()?, line.split(' ').map(String::from).collect::<Vec<_>>());
    std::fs::write(home.path().join("shop.yaml"), large_app())?;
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
