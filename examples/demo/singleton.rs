//! One label on a Deployment, beside a twin that has none.

use testkit::fixture::{DEPLOYMENT, Fixture};
use testkit::gate::Replacement;

pub async fn demo(fixture: &Fixture) {
    println!(
        "\n* Two Deployments of one replica, whose pods take 2 s to end. Only `job` has the label"
    );
    fixture.create(fixture.singleton(DEPLOYMENT, "job")).await;
    fixture.create(fixture.plain(DEPLOYMENT, "twin")).await;
    for replacement in Replacement::ALL {
        let replace = async |name: &str| {
            let [old, new] = replacement.inflict(fixture, DEPLOYMENT, name).await;
            let ended = old.ended.unwrap();
            match old.overlaps(&new) {
                true => format!("{name} ran two pods for {:.1?}", ended - new.began),
                false => format!(
                    "{name}'s next pod started {:.1?} after the last had ended",
                    new.began - ended
                ),
            }
        };
        let (twin, job) = tokio::join!(replace("twin"), replace("job"));
        println!("  {}: {twin}; {job}.", replacement.name());
    }
    fixture.assert_never_two_ran("job").await;
}
