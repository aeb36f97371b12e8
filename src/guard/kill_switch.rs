//! Has the kernel kill a container when its guard dies, and kill the guard when its permit ends.
//! So neither needs the guard to run.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use nix::libc::{F_SETFL, F_SETOWN, O_ASYNC, SIGKILL, c_int, fcntl};
use nix::sys::signal::{SigEvent, SigevNotify, Signal};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;
use rustix::process::{Pid, getpgid};

use crate::exec::clock::Moment;

/// The same on every architecture that Kubernetes runs on. The libc crate lacks it.
const F_SETSIG: c_int = 10;

/// A pipe whose ends each send KILL when the other closes. So dropping it kills too.
pub struct KillSwitch(PipeReader, PipeWriter);

impl KillSwitch {
    /// A runtime makes a container's first process the leader of a group, and ends the rest with it.
    pub fn new(process: Pid) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let is_leader = getpgid(Some(process)) == Ok(process);
        let owner = if is_leader { -process.as_raw_pid() } else { process.as_raw_pid() };
        for end in [reader.as_fd(), writer.as_fd()] {
            set(end, F_SETOWN, owner)?;
            set(end, F_SETSIG, SIGKILL)?;
            set(end, F_SETFL, O_ASYNC)?;
        }
        Ok(Self(reader, writer))
    }

    pub fn disarm(self) -> io::Result<()> {
        set(self.0.as_fd(), F_SETFL, 0)?;
        set(self.1.as_fd(), F_SETFL, 0)
    }
}

#[expect(unsafe_code, reason = "neither nix nor rustix has F_SETOWN or F_SETSIG")]
fn set(file: BorrowedFd<'_>, command: c_int, value: c_int) -> io::Result<()> {
    // SAFETY: the descriptor is open, and each of these commands takes an integer.
    match unsafe { fcntl(file.as_raw_fd(), command, value) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// A timer that sends this process KILL, which also ends one that is stopped.
pub struct Alarm(Timer);

impl Alarm {
    pub fn new() -> nix::Result<Self> {
        let kill = SigEvent::new(SigevNotify::SigevSignal { signal: Signal::SIGKILL, si_value: 0 });
        Timer::new(ClockId::CLOCK_BOOTTIME, kill).map(Self)
    }

    pub fn set(&mut self, at: Option<Moment>) -> nix::Result<()> {
        // Zero turns it off.
        let expiration = Expiration::OneShot(at.unwrap_or_default().into());
        self.0.set(expiration, TimerSetTimeFlags::TFD_TIMER_ABSTIME)
    }
}
