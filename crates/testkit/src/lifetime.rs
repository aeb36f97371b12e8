//! The time for which a pod ran, or was active.

use tokio::time::Instant;

#[derive(Clone, Debug)]
pub struct Lifetime {
    pub app: String,
    pub pod: String,
    pub began: Instant,
    pub ended: Option<Instant>,
}

impl Lifetime {
    pub(crate) fn begin(app: Option<&str>, pod: &str) -> Self {
        let (app, pod) = (app.unwrap_or_default().to_owned(), pod.to_owned());
        Self { app, pod, began: Instant::now(), ended: None }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.ended.is_none_or(|end| other.began < end)
            && other.ended.is_none_or(|end| self.began < end)
    }
}
