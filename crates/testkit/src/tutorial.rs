//! Types a tutorial's commands into a shell, word for word, and compares what they print.

use std::io::{PipeWriter, Write};
use std::process::Command;

use tempfile::TempDir;

use crate::manual;
use crate::process::Process;
use crate::wait::{until, until_some};

/// An `sh` block, and the `text` block that follows it.
pub struct Step {
    pub commands: String,
    shows: String,
}

impl Step {
    pub fn all(page: &str) -> Vec<Self> {
        let mut steps = Vec::new();
        for (language, text) in manual::blocks(page) {
            match language.as_str() {
                "sh" => steps.push(Self { commands: text, shows: String::new() }),
                "text" => steps.last_mut().unwrap().shows = text,
                other => panic!("{page} has a block of {other}, which no test would run"),
            }
        }
        steps
    }

    /// Words with a digit, such as times and pods' names, differ from run to run. So does the
    /// winner of an election, whose name is one letter.
    fn is_shown_by(&self, output: &str) -> bool {
        let is_fixed =
            |word: &&str| word.len() > 1 && !word.contains(|it: char| it.is_ascii_digit());
        let mut lines = Vec::from_iter(output.lines());
        self.shows.lines().all(|expected| {
            let has_its_words = |line: &&str| {
                let mut words = line.split_whitespace();
                expected.split_whitespace().filter(is_fixed).all(|it| words.any(|word| word == it))
            };
            lines.iter().position(has_its_words).map(|index| lines.remove(index)).is_some()
        })
    }
}

/// One bash, which keeps its variables and its jobs from step to step.
pub struct Shell {
    pub process: Process,
    input: PipeWriter,
}

impl Shell {
    /// `bash` is a command that ends in a bash with no arguments.
    pub fn open(name: &str, mut bash: Command) -> Self {
        let (keyboard, input) = std::io::pipe().unwrap();
        Self { process: Process::spawn_reading(name, &mut bash, keyboard), input }
    }

    /// A step that shows something is repeated until it does, as a reader would. Any other must
    /// succeed at once.
    pub async fn follow(&self, step: &Step) {
        if step.shows.is_empty() {
            let (succeeded, output) = self.run(&step.commands).await;
            return assert!(succeeded, "{}{output}", step.commands);
        }
        until(&format!("{}shows\n{}", step.commands, step.shows), async || {
            let (succeeded, output) = self.run(&step.commands).await;
            succeeded && step.is_shown_by(&output)
        })
        .await;
    }

    /// Whether each command succeeded, and what they printed.
    pub async fn run(&self, commands: &str) -> (bool, String) {
        let start = self.process.log().len();
        let script = format!("failed=no; trap failed=yes ERR\n{{\n{commands}\n}} </dev/null");
        writeln!(&self.input, "{script}; echo \"[failed: $failed]\"").unwrap();
        until_some(&format!("the shell has run\n{commands}"), async || {
            let log = self.process.log();
            let (output, verdict) = log[start..].split_once("[failed: ")?;
            Some((verdict.split_once(']')?.0 == "no", output.to_owned()))
        })
        .await
    }
}

/// A directory for the start of a shell's `PATH`.
pub struct Programs(TempDir);

impl Programs {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn link(&self, name: &str, program: &Command) {
        std::os::unix::fs::symlink(program.get_program(), self.0.path().join(name)).unwrap();
    }

    pub fn add_script(&self, name: &str, script: &str) {
        // A child writes it. Another thread's fork would inherit our descriptor, and make it busy.
        let mut sh = Command::new("sh");
        sh.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#]);
        assert!(sh.arg(self.0.path().join(name)).arg(script).status().unwrap().success());
    }

    pub fn search_path(&self) -> String {
        format!("{}:/usr/bin:/bin", self.0.path().display())
    }
}
