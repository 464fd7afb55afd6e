//! The examples in `--help`.

use clap::{Command, CommandFactory};

use super::args::Cli;

type Examples = &'static [(&'static str, &'static str)];

/// By the command's path.
const EXAMPLES: &[(&str, Examples)] = &[
    (
        "",
        &[
            ("demo", "look around; needs no cluster"),
            ("learn", "short lessons on wave ordering"),
            ("", "the apps in the cluster, with those of Argo CD"),
            ("./manifests", "apply the waves one at a time"),
            ("--sim ./manifests", "rehearse on the simulated cluster"),
            ("why shop", "from the blocked step to the root cause"),
            ("rollback shop", "back to the last good revision"),
        ],
    ),
    (
        "problems",
        &[
            ("problems", "everything that is broken, by root cause"),
            ("problems -n shop -o json", "for a script; exits 1 if there is any"),
        ],
    ),
    ("demo", &[("demo --theme dark", "in other colours")]),
    (
        "learn",
        &[
            ("learn", "the menu, with your progress"),
            ("learn --rules argocd", "by Argo CD's rules"),
            ("learn 4", "pruning in reverse"),
            ("learn ./my-lesson", "a lesson of your own"),
        ],
    ),
    (
        "learn quiz",
        &[
            ("learn quiz --rules argocd", "five manifests that are made up"),
            ("learn quiz ./manifests", "your own"),
            ("learn quiz --seed 7 -o markdown", "to print"),
            ("learn quiz --seed 7 -o markdown --answers", "its answer sheet"),
        ],
    ),
    ("man", &[("man", "pipe it to man -l -"), ("man --out-dir ~/.local/share/man/man1", "install every page")]),
    (
        "plan",
        &[
            ("plan ./manifests --prune", "with what would be pruned"),
            ("plan ./apps --offline -o mermaid", "the graph, with no cluster"),
        ],
    ),
    ("lint", &[("lint ./manifests", "in CI, before a merge")]),
    (
        "diff",
        &[
            ("diff ./manifests -n shop", "what a sync would change"),
            ("diff ./apps -o markdown", "a comment for a pull request"),
        ],
    ),
    (
        "sync",
        &[
            ("sync ./manifests --prune", "asks first"),
            ("sync ./manifests --yes --until-wave 2", "stop after wave 2"),
            ("sync ./chart -f production.yaml", "a chart, as Helm would install or upgrade it"),
            ("sync ./manifests --supersede", "end a hung sync first"),
            ("sync ./apps --all-clusters", "in every cluster that the config maps"),
        ],
    ),
    (
        "status",
        &[
            ("status", "every app, worst first"),
            ("status --check", "exit 1 unless all are healthy and in sync"),
            ("status shop -o json", "one app's objects"),
        ],
    ),
    ("delete", &[("delete shop", "asks first"), ("delete pr-17 --yes --confirm namespace/pr-17", "in a script")]),
    ("abort", &[("abort shop", "ours or Argo CD's, from any machine")]),
    (
        "rollback",
        &[
            ("rollback shop", "to the last good revision; asks first"),
            ("rollback shop --supersede", "end a hung sync first"),
            ("rollback shop --to 4f2a9c1", "to one of those in --list"),
        ],
    ),
    ("report", &[("report --since 3h", "every app"), ("report shop search -o json", "for a script")]),
    ("history", &[("history shop", "who did what")]),
    ("why", &[("why shop", "an app"), ("why namespace/pr-17", "any object")]),
    ("terminating", &[("terminating -n shop", "in one namespace")]),
    (
        "orphans",
        &[
            ("orphans --all -n shop", "also list the other objects, with the reason"),
            ("orphans --delete cm/old -n shop", "asks first"),
        ],
    ),
    (
        "namespaces",
        &[
            ("namespaces --leftover --older-than 2d", "prints the command that deletes them"),
            ("namespaces --delete pr-17", "you must type its name"),
        ],
    ),
    ("health", &[("health ./widget.yaml --health-dir ./scripts", "try a script")]),
    ("completions", &[("completions bash", "source this from ~/.bashrc")]),
    (
        "argocd",
        &[("argocd pause shop", "pause auto-sync"), ("argocd sync shop --step", "then sync its waves one at a time")],
    ),
    (
        "argocd sync",
        &[
            ("argocd sync shop --supersede", "end a hung sync, and sync the revert"),
            ("argocd sync shop --step --prune", "wave by wave"),
            ("argocd sync shop --revision v1.4.2", "another revision; needs auto-sync paused"),
            ("argocd sync shop --resource deploy/api", "one object"),
            ("argocd sync -l team=shop", "all that match, in dependency order"),
        ],
    ),
    (
        "argocd diff",
        &[
            ("argocd diff shop", "what a sync would change"),
            ("argocd diff shop --revision v1.4.2", "or a sync of that"),
        ],
    ),
    ("argocd refresh", &[("argocd refresh shop --hard", "render its source again, without the cache")]),
    ("argocd approve", &[("argocd approve shop --yes --confirm pvc/data", "in a script")]),
    (
        "argocd pause",
        &[
            ("argocd pause shop", "with its parents and ApplicationSets"),
            ("argocd pause --project shop", "every app of the project"),
        ],
    ),
    ("argocd resume", &[("argocd resume shop", "resume auto-sync")]),
    (
        "argocd delete",
        &[
            ("argocd delete pr-17", "you must type its name"),
            ("argocd delete shop --keep-objects", "only the Application"),
        ],
    ),
    ("argocd handover", &[("argocd handover certs ./apps", "its Application is in ./apps")]),
];

const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 needs consent, 4 another operation is running on the app, 5 aborted or timed out";

pub fn command() -> Command {
    let program = std::env::args_os().next().unwrap_or_default();
    let is_a_plugin = std::path::Path::new(&program).file_name().is_some_and(|name| name == "kubectl-wavedeck");
    let name = if is_a_plugin { "kubectl wavedeck" } else { "wavedeck" };
    with_examples(Cli::command().bin_name(name), "", name)
}

fn with_examples(command: Command, path: &str, program: &str) -> Command {
    let examples = EXAMPLES.iter().filter(|(known, _)| *known == path).flat_map(|(_, examples)| *examples);
    let width = examples.clone().map(|(line, _)| line.len()).max().unwrap_or(0);
    let lines: String = examples.map(|(line, remark)| format!("\n  {program} {line:<width$}  # {remark}")).collect();
    let codes = if path.is_empty() { format!("\n\n{EXIT_CODES}") } else { String::new() };
    command.after_help(format!("Examples:{lines}{codes}")).mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        with_examples(inner, path.trim_start(), program)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        let mut pending = vec![command()];
        while let Some(next) = pending.pop() {
            assert!(next.get_after_help().unwrap().to_string().contains("  # "), "{}", next.get_name());
            pending.extend(next.get_subcommands().cloned());
        }
        for (line, _) in EXAMPLES.iter().flat_map(|(_, examples)| *examples) {
            command().try_get_matches_from(["wavedeck"].into_iter().chain(line.split_whitespace())).unwrap();
        }
    }
}
