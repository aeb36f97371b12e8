//! The released program and today's.

use std::path::PathBuf;
use std::process::Command;

use testkit::controller::redleader;
use testkit::process::{program, with_program};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Released,
    Present,
}

impl Version {
    pub fn program(self) -> PathBuf {
        let released = || std::env::var("RELEASED").expect("run these with `make test-upgrade`");
        let command = if self == Self::Present { redleader() } else { program(&released()) };
        command.get_program().into()
    }

    /// The same arguments and variables, for this version's program.
    pub fn of(self, command: Command) -> Command {
        with_program(&self.program(), &command)
    }
}
