//! The time and memory of offline plans: of many apps, and of YAML that is costly to hold.

use color_eyre::eyre::Result;

use crate::many_apps::{self, SOURCE};
use crate::rig::{ROUNDS, Rig, config_map, medians};

pub fn offline(rig: &Rig) -> Result<()> {
    let application = |app: usize| match app {
        0 => many_apps::application(0),
        _ => many_apps::depending_on(many_apps::application(app), (app - 1) / 3),
    };
    for app in 0..500 {
        rig.documents(&format!("repo/app-{app}/all.yaml"), (0..100).map(|number| config_map(number, number / 20)))?;
    }
    let plan = |apps: usize| {
        rig.documents("apps.yaml", (0..apps).map(application))?;
        rig.run(&format!("wavedeck plan {SOURCE} --offline"))
    };
    let round = |_| {
        plan(50).and_then(|small| plan(500).map(|large| [large.seconds, large.peak_mib, small.seconds, small.peak_mib]))
    };
    let [seconds, mib, small_seconds, small_mib] = medians(&(0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?);
    println!(
        "offline plan of 500 apps and 50,000 objects: {seconds:.2} s, {mib:.0} MiB; against a tenth of that, {:.1} times the time and {:.1} times the memory",
        seconds / small_seconds,
        mib / small_mib
    );
    Ok(())
}

/// Repeats these pieces up to that many bytes.
fn filled(bytes: usize, piece: impl Fn(usize) -> String) -> String {
    let (mut text, mut number) = (String::new(), 0);
    while text.len() < bytes {
        text += &piece(number);
        number += 1;
    }
    text
}

/// No API server takes an object of 10 MiB, so a quick refusal of those is a good result.
pub fn tiny_mappings(rig: &Rig) -> Result<()> {
    const BYTES: usize = 10 << 20;
    let head = |number| format!("---\napiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: w{number}\n");
    let object = |number, bytes, line: &str| format!("{}spec:\n{}", head(number), line.repeat(bytes / line.len()));
    let json = r#"{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w"},"spec":[ITEMS{}]}"#;
    let shapes = [
        ("one object, a list of `a: 1`", object(0, BYTES, "- a: 1\n")),
        ("one object, the same as JSON", json.replace("ITEMS", &r#"{"a":1},"#.repeat(BYTES / 8))),
        ("one object, nested mappings", object(0, BYTES, &format!("- {}1{}\n", "{a: ".repeat(50), "}".repeat(50)))),
        ("one object, many keys", format!("{}spec:\n{}", head(0), filled(BYTES, |key| format!(" k{key:x}: 1\n")))),
        ("objects of 10 KiB, each a list of `a: 1`", filled(BYTES, |number| object(number, 10 << 10, "- a: 1\n"))),
        ("objects with only a name", filled(BYTES, head)),
    ];
    println!("read 10 MiB of tiny mappings (target: under 500 MiB)");
    for (shape, text) in shapes {
        rig.write("tiny.yaml", &text)?;
        let (plan, lint) = (rig.attempt("wavedeck plan tiny.yaml --offline")?, rig.attempt("wavedeck lint tiny.yaml")?);
        println!("  {shape}: lint {:.0} MiB, plan {:.0} MiB, {}", lint.peak_mib, plan.peak_mib, plan.summary());
    }
    Ok(())
}
