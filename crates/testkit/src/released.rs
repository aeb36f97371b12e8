//! The last release: its program, and its source. `make tools` builds it from its commit.

use std::path::PathBuf;
use std::process::Command;

use crate::process::program;
use crate::project;

/// The Makefile names it too.
const RELEASED: &str = "redleader-0ef2445";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Released,
    Present,
}

impl Version {
    /// The same arguments and variables, for this version's program.
    pub fn of(self, command: Command) -> Command {
        if self == Self::Present {
            return command;
        }
        let mut released = program(RELEASED);
        released.args(command.get_args()).env_clear();
        released.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        released
    }

    pub fn source(self, path: &str) -> PathBuf {
        let path = match self {
            Self::Present => project::path(path),
            Self::Released => project::path(".tools").join(RELEASED).join(path),
        };
        assert!(path.exists(), "{} is missing; `make tools` installs it", path.display());
        path
    }
}
