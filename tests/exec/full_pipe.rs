//! Nobody reads standard error.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::process::{Pid, Signal, kill_process};

use super::fixture::Fixture;
use testkit::wait::soon;

#[tokio::test]
async fn a_full_pipe_costs_no_term_and_term_still_ends_it() {
    let fixture = Fixture::new().await;
    let (mut output, _unread) = UnixStream::pair().unwrap();
    output.set_nonblocking(true).unwrap();
    while output.write(b".").is_ok() {}
    output.set_nonblocking(false).unwrap();

    let mut command =
        tokio::process::Command::from(fixture.script("a", &[], "trap 'exit 0' TERM; tick"));
    command.stdout(OwnedFd::from(output.try_clone().unwrap())).stderr(OwnedFd::from(output));
    let mut leader = command.kill_on_drop(true).spawn().unwrap();
    fixture.until_ticks("a").await;
    let _standby = fixture.standby("b").await;
    fixture.outlast_a_lease().await;
    assert_eq!(fixture.runs(), ["a"]);

    kill_process(Pid::from_raw(leader.id().unwrap().cast_signed()).unwrap(), Signal::TERM).unwrap();
    assert!(soon("it exits", leader.wait()).await.unwrap().success());
    fixture.until_ticks("b").await;
}
