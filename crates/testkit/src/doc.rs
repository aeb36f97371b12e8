//! Lets the examples in the library's docs run on real servers.

use std::fmt::Debug;

use crate::redis_server::Redis;
use crate::wait::soon;

/// Runs `example` with the URLs of three new servers.
pub fn with_servers<E: Debug>(example: impl AsyncFnOnce(Vec<String>) -> Result<(), E>) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let servers = Redis::start_many(3).await;
        soon("the example ends", example(servers.iter().map(Redis::url).collect())).await.unwrap();
    });
}
