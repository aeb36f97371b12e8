//! One line of an election's history.

use std::time::Duration;

use crate::telemetry::field;

/// Short enough that the newest lines of every subject fit into one election's share.
const MOST_FIELD_BYTES: usize = 512;
const LATEST_NUMBER: u64 = 9_999_999_999_999_999;

/// What changes hands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Site,
    Leader,
    Pod,
    /// Whether a controller has a workload in the election.
    Workload,
    /// The pods of a singleton that run at once.
    Overlap,
    /// The start, in ms since 1970, of the tick that a term has taken.
    Tick,
}

impl Subject {
    pub const ALL: [Self; 6] =
        [Self::Site, Self::Leader, Self::Pod, Self::Workload, Self::Overlap, Self::Tick];

    pub fn name(self) -> &'static str {
        match self {
            Self::Site => "site",
            Self::Leader => "leader",
            Self::Pod => "pod",
            Self::Workload => "workload",
            Self::Overlap => "overlap",
            Self::Tick => "tick",
        }
    }
}

/// Says who has had a subject since some time. They sort by token, so a wrong clock cannot swap two
/// terms.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// The fencing token of its writer.
    pub token: u64,
    /// The time since 1970, by its writer's clock.
    pub at: Duration,
    pub subject: Subject,
    /// Who has the subject. It is empty for nobody.
    pub to: String,
    pub site: String,
    /// It is empty if its writer did not see why.
    pub cause: String,
}

impl Entry {
    pub fn nobody(subject: Subject, token: u64, at: Duration, cause: &str) -> Self {
        Self { token, at, subject, to: String::new(), site: String::new(), cause: cause.to_owned() }
    }

    pub(crate) fn line(&self) -> String {
        let at_us = u64::try_from(self.at.as_micros()).unwrap_or(u64::MAX);
        let [token, at_us] = [self.token, at_us].map(|number| number.min(LATEST_NUMBER));
        let texts = [&self.to, &self.site, &self.cause].map(|text| field(text, MOST_FIELD_BYTES));
        format!("{token:016}\t{at_us:016}\t{}\t{}\n", self.subject.name(), texts.join("\t"))
    }

    /// It ignores further fields, and a later release's subjects.
    pub(crate) fn read(line: &str) -> Option<Self> {
        let mut fields = line.split('\t');
        let mut next = || fields.next();
        let (token, at_us) = (next()?.parse().ok()?, next()?.parse::<u64>().ok()?);
        let (at, subject) = (Duration::from_micros(at_us.min(LATEST_NUMBER)), next()?);
        let subject = Subject::ALL.into_iter().find(|it| it.name() == subject)?;
        Some(Self {
            token,
            at,
            subject,
            to: next()?.into(),
            site: next()?.into(),
            cause: next()?.into(),
        })
    }
}
