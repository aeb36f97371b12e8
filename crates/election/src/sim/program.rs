//! What the program around a node can ask of it.

use super::ELECTION;
use super::trace::{note, process_name};
use super::world::{World, fingerprint};
use crate::protocol::Precedence;

impl World {
    pub(super) fn stand(&mut self, index: usize) {
        note!(self, "{} stands", process_name(index));
        self.set_standing(index, true);
    }

    /// Like `try_lock`.
    pub(super) fn try_once(&mut self, index: usize) {
        note!(self, "{} tries", process_name(index));
        self.drive(index, |process, now| {
            process.is_standing = true;
            process.update_node(now);
            process.node.ask_for_refusal(&ELECTION.into(), now);
        });
    }

    pub(super) fn withdraw(&mut self, index: usize) {
        note!(self, "{} withdraws", process_name(index));
        self.set_standing(index, false);
    }

    pub(super) fn mint(&mut self, index: usize) {
        note!(self, "{} mints a token", process_name(index));
        self.drive(index, |process, now| {
            process.node.mint(&ELECTION.into(), None, now);
        });
    }

    /// Its site's work has stopped too.
    pub(super) fn release(&mut self, index: usize) {
        note!(self, "{} releases", process_name(index));
        self.checker.end_hold(self.processes[index].guard.as_ref().unwrap());
        self.end_term(index, false);
    }

    /// Its site's work goes on.
    pub(super) fn shut_down(&mut self, index: usize) {
        note!(self, "{} leaves the election to its site", process_name(index));
        self.end_term(index, true);
    }

    pub(super) fn transfer(&mut self, index: usize, to: &str, forces: bool) {
        self.ask_for_transfer(
            index,
            to,
            if forces { Precedence::Forces } else { Precedence::Usual },
        );
    }

    pub(super) fn ask_for_transfer(&mut self, index: usize, to: &str, precedence: Precedence) {
        note!(self, "{} asks for a transfer to {to:?}", process_name(index));
        self.drive(index, |process, now| {
            process.is_transferring = true;
            process.update_node(now);
            process.node.transfer(&ELECTION.into(), to.into(), precedence, now);
        });
    }

    pub(super) fn stop_transfer(&mut self, index: usize) {
        note!(self, "{} gives up its transfer", process_name(index));
        self.drive(index, |process, now| {
            process.node.stop_transfer(&ELECTION.into(), now);
            process.is_transferring = false;
            process.update_node(now);
        });
    }

    /// Rule 13: the next server joins its list.
    pub(super) fn grow_list(&mut self, index: usize) {
        note!(self, "{} adds a server", process_name(index));
        let at = self.now;
        self.drive(index, |process, now| {
            process.routes[process.config.servers].dials_at = Some(at);
            process.config.servers += 1;
            process.config.fingerprint = fingerprint(process.config.servers);
            process.node.add_server(None, now);
            let order = Vec::from_iter(0..process.config.servers);
            process.node.set_fingerprint(process.config.fingerprint.clone(), &order, now);
        });
    }

    fn end_term(&mut self, index: usize, reserves: bool) {
        let term = self.processes[index].guard.take().unwrap();
        self.processes[index].state = None;
        self.checker.end(&term);
        self.drive(index, |process, now| {
            process.node.release(&ELECTION.into(), &term, reserves, now);
            (process.is_renewing, process.is_asked) = (false, false);
            process.update_node(now);
        });
    }

    fn set_standing(&mut self, index: usize, is_standing: bool) {
        self.drive(index, |process, now| {
            process.is_standing = is_standing;
            process.update_node(now);
        });
    }
}
