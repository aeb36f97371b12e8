//! Keeps the manual's commands and flags the same as `--help`.

use clap::{Arg, CommandFactory};
use testkit::manual::assert_generated;

use super::Command;

const START: &str =
    "<!-- `make docs` writes the next two sections from the program's --help. -->\n";
const END: &str = "<!-- The end of what `make docs` writes. -->";

fn cell(text: &str) -> String {
    text.replace('|', r"\|")
}

fn row(arg: &Arg) -> String {
    let flags =
        [arg.get_short().map(|it| format!("-{it},")), arg.get_long().map(|it| format!("--{it}"))];
    let value = arg.get_value_names().filter(|_| arg.get_action().takes_values());
    let value = value.map(|names| names[0].to_string());
    let mut usage = flags.into_iter().flatten().collect::<Vec<_>>().join(" ");
    match value {
        Some(value) if arg.is_require_equals_set() => usage += &format!("[={value}]"),
        Some(value) => usage += &format!(" {value}"),
        None => {}
    }
    let help = arg.get_help().unwrap_or_else(|| panic!("{usage} has no help")).to_string();
    // As code, or a page would make links of them.
    let quote = |word: &str| match word.trim_end_matches([',', ';']) {
        url if url.contains("://") => word.replace(url, &format!("`{url}`")),
        _ => word.to_owned(),
    };
    let help = help.split(' ').map(quote).collect::<Vec<_>>().join(" ");
    format!("| `{}` | {} |\n", cell(usage.trim()), cell(&help))
}

/// A flag that several commands share stands once, under all their names.
fn reference() -> String {
    let program = Command::command();
    let commands = || program.get_subcommands().filter(|it| !it.is_hide_set());
    let rows = |command: &clap::Command| {
        Vec::from_iter(command.get_arguments().filter(|it| !it.is_hide_set()).map(row))
    };
    let mut text = "\n## Commands\n\n| Command | Does |\n|---|---|\n".to_owned();
    let mut groups: Vec<(Vec<String>, String)> = Vec::new();
    for command in commands() {
        text += &format!("| `{}` | {} |\n", command.get_name(), command.get_about().unwrap());
        for row in rows(command) {
            let owners = commands().filter(|it| rows(it).contains(&row));
            let owners = Vec::from_iter(owners.map(|it| format!("`{}`", it.get_name())));
            match groups.iter_mut().find(|(names, _)| *names == owners) {
                Some((_, table)) if table.contains(&row) => {}
                Some((_, table)) => *table += &row,
                None => groups.push((owners, row)),
            }
        }
    }
    text += "\n## Flags\n\n";
    for (names, table) in groups {
        text += &format!("| For {} | Meaning |\n|---|---|\n{table}\n", names.join(", "));
    }
    text
}

#[test]
fn the_manual_is_generated_from_the_flags() {
    let page = testkit::manual::read("docs/command-line.md");
    let (before, after) = (page.split_once(START).unwrap().0, page.split_once(END).unwrap().1);
    assert_generated("docs/command-line.md", &[before, START, &reference(), END, after].concat());
}
