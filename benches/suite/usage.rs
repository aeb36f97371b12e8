//! What processes cost, from `/proc`, and a load on the processor.

use std::time::Duration;

use rustix::process::Pid;
use rustix::time::{ClockId, clock_gettime};

use testkit::process::status_field;

const SPINNERS_PER_CORE: usize = 2;

/// Every process on the machine reads the same clock.
pub fn now() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().unwrap()
}

/// The most that it has had resident, in bytes.
pub fn peak_memory(pid: Pid) -> u64 {
    memory(pid, "VmHWM")
}

/// A field of `/proc/PID/status`, in bytes.
pub fn memory(pid: Pid, field: &str) -> u64 {
    let kibibytes = status_field(pid, field).unwrap();
    kibibytes.strip_suffix(" kB").unwrap().parse::<u64>().unwrap() * 1024
}

/// The percentage of one core that each uses over the next `period`.
pub async fn cpu_percent<const N: usize>(pids: [Pid; N], period: Duration) -> [f64; N] {
    let (started, before) = (now(), pids.map(cpu_time));
    tokio::time::sleep(period).await;
    let elapsed = now() - started;
    let used = |index: usize| cpu_time(pids[index]).saturating_sub(before[index]);
    std::array::from_fn(|index| used(index).div_duration_f64(elapsed) * 100.0)
}

/// Of its living threads. `stat` counts in hundredths of a second, too coarse for an idle process.
pub fn cpu_time(pid: Pid) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let stats = threads.flat_map(|it| std::fs::read_to_string(it.path().join("schedstat")));
    stats.map(|text| Duration::from_nanos(text.split(' ').next().unwrap().parse().unwrap())).sum()
}

/// Returns how many threads it has kept spinning.
pub async fn keep_busy(period: Duration) -> usize {
    let count = std::thread::available_parallelism().unwrap().get() * SPINNERS_PER_CORE;
    let ends_at = now() + period;
    let spinners =
        (0..count).map(|_| tokio::task::spawn_blocking(move || while now() < ends_at {}));
    futures_util::future::try_join_all(spinners).await.unwrap().len()
}
