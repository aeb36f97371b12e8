//! An app with two workers, which add to the number in a file. Start any number of such apps: those
//! in `clients/` take the same lock through a sidecar.
//!
//!     cargo run --example counter -- FILE ROUNDS redis://127.0.0.1:6379
//!
//! Give one URL for each server.

use std::error::Error;
use std::fs;
use std::time::Duration;

use redleader::{Client, Lock};

type Outcome = Result<(), Box<dyn Error>>;

#[tokio::main]
async fn main() -> Outcome {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [counter, rounds, urls @ ..] = &arguments[..] else {
        return Err("usage: counter FILE ROUNDS REDIS_URL...".into());
    };
    let (lock, rounds) = (Client::new(urls)?.lock("counter")?, rounds.parse()?);
    tokio::try_join!(work(1, &lock, counter, rounds), work(2, &lock, counter, rounds))?;
    Ok(())
}

async fn work(worker: u8, lock: &Lock, counter: &str, rounds: u32) -> Outcome {
    for _ in 0..rounds {
        let guard = lock.lock().await?;
        let count = fs::read_to_string(counter)?.trim().parse::<u64>()? + 1;
        // Without the lock, another worker would now read the same number.
        tokio::time::sleep(Duration::from_millis(10)).await;
        if guard.remaining().is_zero() {
            return Err("the lock was lost".into());
        }
        fs::write(counter, count.to_string())?;
        println!("{count} by Rust worker {worker}, with token {}", guard.token());
        guard.release().await?;
    }
    Ok(())
}
