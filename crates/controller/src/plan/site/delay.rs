//! How long other sites wait for a silent one. `docs/sites.md` explains the sum.

use std::time::Duration;

/// kube sets none. The delay allows for one write that takes this long.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// The delay grows in steps of this many pods. Its margin covers the first step.
pub const PODS_PER_STEP: usize = 10;
/// kube-controller-manager, at its default 20 requests a second, takes up to 2.6 s to stop that many
/// workloads of one pod each.
const TIME_PER_STEP: Duration = Duration::from_secs(4);

/// A century. A delay past five would be read as `manual`.
const LONGEST_GRACE: Duration = Duration::from_hours(100 * 365 * 24);

/// A failover within a site is confirmed within two leases. The third is for asking its leader.
pub fn time_to_notice(lease: Duration) -> Duration {
    lease * 3
}

/// For a new replica to reach Redis, or else to ask its site's leader once.
pub fn time_to_connect(lease: Duration) -> Duration {
    lease * 5 / 4
}

/// `pods` counts the site's in `auto`, which all stop together. The margin is one slow write,
/// and the drift of another site's clock.
pub fn delay(lease: Duration, grace: Duration, pods: usize) -> Duration {
    let steps = u32::try_from(pods.saturating_sub(1) / PODS_PER_STEP).unwrap_or(u32::MAX);
    let to_stop = time_to_notice(lease) + TIME_PER_STEP * steps + grace.min(LONGEST_GRACE);
    to_stop + REQUEST_TIMEOUT + Duration::from_secs((lease + to_stop).as_secs() / 100)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_is_as_documented() {
        let delay_s = |(grace, pods)| {
            delay(Duration::from_secs(5), Duration::from_secs(grace), pods).as_secs()
        };
        let cases = [(30, 1), (30, 10), (30, 11), (30, 100), (30, 1000), (3600, 1)];
        assert_eq!(cases.map(delay_s), [50, 50, 54, 86, 450, 3656]);
    }
}
