//! One address leads two candidates to two primaries, and then both to one.

use super::{client_at, lead};
use testkit::redis_server::Redis;
use testkit::tcp_proxy::TcpProxy;
use testkit::wait::soon;

#[tokio::test]
async fn the_higher_token_alone_goes_on_whichever_primary_is_left() {
    for left in [0, 1] {
        let primaries = Redis::start_many(2).await;
        let mut terms = Vec::new();
        for (identity, primary) in ["a", "b"].into_iter().zip(&primaries) {
            let address = TcpProxy::start(primary.address()).await;
            let client = client_at(identity, [format!("redis://{}", address.address)]);
            terms.push((lead(&client).await, address));
        }
        let [(lower, _), (higher, _)] = &terms[..] else { unreachable!() };
        assert!(lower.token() < higher.token() && !lower.remaining().is_zero());

        let (_, moved) = &terms[1 - left];
        moved.redirect(primaries[left].address());
        moved.cut();
        moved.mend();
        soon("the lower token steps down", lower.ending()).await;
        assert!(lower.remaining().is_zero());
        higher.next_token().await.unwrap();
        assert!(primaries[left].record("job").unwrap().ends_with("\tb"));
    }
}
