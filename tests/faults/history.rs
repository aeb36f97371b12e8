//! A resource that checks tokens, and the checks on what it saw.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use tempfile::TempDir;
use tokio::net::UnixDatagram;
use tokio::task::JoinSet;

/// The time for which a process believed that it held the lock, on the machine's clock.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub pid: i32,
    pub token: u64,
    pub from_us: u64,
    pub until_us: u64,
    pub has_stopped: bool,
}

#[derive(Debug, Default)]
pub struct History {
    pub terms: Vec<Term>,
    /// The index of the term that made each write that was taken.
    pub writes: Vec<usize>,
    pub refused_writes: usize,
    highest_token: u64,
}

impl History {
    fn record(&mut self, message: &str) {
        let [verb, pid, token, from_us, until_us] = message.split(' ').collect::<Vec<_>>()[..]
        else {
            panic!("a contender sent {message:?}");
        };
        let [token, from_us, until_us] = [token, from_us, until_us].map(|it| it.parse().unwrap());
        let pid = pid.parse().unwrap();
        let known = self.terms.iter().rposition(|term| (term.pid, term.from_us) == (pid, from_us));
        let index = known.unwrap_or_else(|| {
            self.terms.push(Term { pid, token, from_us, until_us: from_us, has_stopped: false });
            self.terms.len() - 1
        });
        let term = &mut self.terms[index];
        match verb {
            "holds" => term.until_us = term.until_us.max(until_us),
            "stops" => (term.until_us, term.has_stopped) = (term.until_us.min(until_us), true),
            _ if token < self.highest_token => self.refused_writes += 1,
            _ => {
                self.highest_token = token;
                self.writes.push(index);
            }
        }
    }

    /// Each hold beside the next. One whose process froze before its first check never began.
    fn neighbours(&self) -> Vec<(Term, Term)> {
        let mut terms: Vec<_> = self.terms.iter().filter(|it| it.from_us < it.until_us).collect();
        terms.sort_by_key(|term| term.from_us);
        terms.windows(2).map(|pair| (*pair[0], *pair[1])).collect()
    }

    /// A process that was killed counts as a holder until its deadline.
    pub fn overlaps(&self) -> Vec<(Term, Term)> {
        self.neighbours().into_iter().filter(|(one, next)| next.from_us < one.until_us).collect()
    }

    pub fn tokens_rise(&self) -> bool {
        self.neighbours().iter().all(|(one, next)| one.token < next.token)
    }

    /// Writes that were taken after a later holder's.
    pub fn stale_writes(&self) -> usize {
        let mut newest = 0;
        let starts = self.writes.iter().map(|term| self.terms[*term].from_us);
        let is_stale = |from_us: &u64| {
            newest = newest.max(*from_us);
            *from_us < newest
        };
        starts.filter(is_stale).count()
    }
}

/// It takes a write unless it has seen a higher token.
pub struct Resource {
    pub socket: PathBuf,
    history: Arc<Mutex<History>>,
    _task: JoinSet<()>,
    _directory: TempDir,
}

impl Resource {
    pub fn start() -> Self {
        let (directory, history) = (TempDir::new().unwrap(), Arc::<Mutex<History>>::default());
        let socket = directory.path().join("resource");
        let (listener, recorded) = (UnixDatagram::bind(&socket).unwrap(), history.clone());
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut buffer = [0; 128];
            loop {
                let size = listener.recv(&mut buffer).await.unwrap();
                recorded.lock().unwrap().record(str::from_utf8(&buffer[..size]).unwrap());
            }
        });
        Self { socket, history, _task: task, _directory: directory }
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap()
    }
}
