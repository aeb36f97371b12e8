//! The rules, one sentence a test: real nodes, scripts and Redis servers, on a clock that the
//! test moves, with each message delivered when the test says so.

mod batches;
mod commit;
mod fixture;
mod renewal;
mod settling;
mod storage;
mod voting;
