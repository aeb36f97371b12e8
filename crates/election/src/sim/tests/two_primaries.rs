//! One address leads X and Y to two servers, so both lead. Then it leads both to one.

use std::time::Duration;

use fastrand::Rng;

use super::scenario::*;
use crate::sim::mix::{MOST_DRIFT_PPM, pick};

fn play(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let servers = pick(&mut rng, &[1, 3, 5]);
    let latency = MOMENT / 40..=MOMENT / pick(&mut rng, &[40, 20, 10]);
    let mut setup = Setup { servers, latency, has_pub_sub: rng.bool(), ..Setup::plain() };
    // With none, both renew at the same instants.
    setup.processes[Y].1.drift_ppm = pick(&mut rng, &[0, MOST_DRIFT_PPM]);
    let mut world = World::new(setup, rng.fork());
    world.trace.text = Some(String::new());
    world.pass(MOMENT);

    // Of the other servers, each reaches its own half.
    let cuts = || (1..servers).map(|server| ([X, Y][server % 2], server));
    cuts().for_each(|(process, server)| world.part(process, server));
    world.elect(X);
    world.move_address(A, false, &[LONG, Duration::ZERO, Duration::ZERO]);
    world.reset(Y, A);
    world.elect(Y);
    world.pass(LEASE.mul_f64(rng.f64()));
    let renewing = |world: &World| [X, Y].map(|process| world.processes[process].is_renewing());
    assert_eq!(renewing(&world), [true, true], "seed {seed}:\n{}", world.story());

    let to_old_primary = rng.bool();
    world.lead_address(if to_old_primary { Y } else { X }, A, to_old_primary);
    if rng.bool() {
        cuts().for_each(|(process, server)| world.rejoin(process, server));
    }
    // One that still cannot see the other's half finds no majority, and ends by its deadline.
    let can_see_all = servers == 1 || world.processes[X].routes[2].cut_until() <= world.now;
    for time in [if can_see_all { LEASE / 2 } else { LEASE * 5 / 4 }, LEASE * 3] {
        world.pass(time);
        assert_eq!(renewing(&world), [false, true], "seed {seed}:\n{}", world.story());
    }
}

#[test]
fn the_higher_token_alone_leads_within_half_a_lease() {
    (0..300).for_each(play);
}

#[test]
fn a_higher_token_that_a_failed_attempt_left_on_one_server_costs_that_server_for_a_lease() {
    let mut world = Setup::plain().begin();
    world.elect(X);
    let left = "900\t-\t8000000000000000\t10000\t31536000000000\t\twest\tZ";
    world.servers[C].command(world.now, &["HSET", "redleader:state", "election:job", left]);
    world.pass(LEASE * 2);
    world.part(X, A);
    world.pass(LEASE * 2);
    assert_eq!((world.leader(), &world.checker.elected[..]), (Some(X), &[X][..]));
}
