//! The rules that a test can switch off, to show that each is needed.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum Rule {
    DeadlineFromRequest,
    StartOnPod,
    StartAfterAsking,
    RecordsInOrder,
    NoStartAfterRevocation,
    OnlyWhenCovered,
    WatchRedis,
    WatchPod,
    OnePeriod,
    SameList,
    ListRecorded,
}

#[cfg(test)]
thread_local! {
    pub static WITHOUT: std::cell::Cell<Option<Rule>> = const { std::cell::Cell::new(None) };
}

impl Rule {
    pub fn holds(self) -> bool {
        cfg_select! {
            test => WITHOUT.get() != Some(self),
            _ => true,
        }
    }
}
