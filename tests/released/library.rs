//! `make test-api` compares the election crate with the release. This shows that `redleader`
//! still exports each of its names.

use std::collections::BTreeSet;

use super::{BOTH, assert_kept};

#[test]
fn every_exported_name_is_kept() {
    let names = BOTH.map(|version| {
        let source = std::fs::read_to_string(version.source("src/lib.rs")).unwrap();
        let exports = source.split("\npub use ").skip(1).map(|it| it.split(';').next().unwrap());
        let words = exports.flat_map(|it| it.split(|character: char| !character.is_alphanumeric()));
        words
            .filter(|it| it.starts_with(char::is_uppercase))
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
    });
    assert_kept("exports", names);
}
