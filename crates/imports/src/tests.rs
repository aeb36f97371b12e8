use std::path::Path;

use super::Imports;

fn of_source(source: &str) -> Imports {
    Imports::of(Path::new("src/lib.rs"), |_| Some(source.to_owned()))
}

fn of_crate(root: &str) -> Imports {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    Imports::of(&workspace.join(root), |file| std::fs::read_to_string(file).ok())
}

#[test]
fn no_crate_has_an_import_cycle() {
    let crates = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap();
    let roots = crates.map(|it| format!("crates/{}/src/lib.rs", it.unwrap().file_name().display()));
    let roots = roots.chain(["src/main.rs".to_owned()]);
    let cycles: Vec<_> = roots.filter_map(|root| Some((of_crate(&root).cycle()?, root))).collect();
    assert_eq!(cycles, []);
}

/// Each may import only those before it. `docs/architecture.md` has the same order.
#[test]
fn each_crate_keeps_to_its_layers() {
    for (root, layers) in [
        (
            "crates/election/src/lib.rs",
            "base protocol clock redis telemetry driver handles inspect client internal sim",
        ),
        (
            "crates/controller/src/lib.rs",
            "permit objects plan probe k8s cache reconcile status task issuer webhook supervisor preview",
        ),
        ("src/main.rs", "support config http daemon controller exec guard sidecar ops commands"),
    ] {
        assert_eq!(of_crate(root).against(&Vec::from_iter(layers.split(' '))), None, "{root}");
    }
}

#[test]
fn a_cycle_is_found_however_it_is_written() {
    let a_and_b = Some("crate::a -> crate::b -> crate::a");
    for (source, expected) in [
        ("mod a { use crate::b::B; } mod b { use std::a; }", None),
        ("mod a { use crate::b::{B, C}; } mod b { use super::a::*; }", a_and_b),
        ("mod a { fn f() { crate::b::g() } } mod b { type B = Vec<crate::a::A>; }", a_and_b),
        ("pub use a::A; mod a { use crate::b; } mod b { use crate::A; }", a_and_b),
        ("pub use a::A; mod a {} mod b { use crate::A; }", None),
        ("mod a { mod x { use crate::b::B; } mod y {} } mod b { use crate::a::y::Y; }", a_and_b),
        ("fn f() { a::g() } mod a { use super::f; }", Some("crate -> crate::a -> crate")),
        ("mod a { use crate::b::B; } mod b { mod tests { use crate::a::A; } }", None),
    ] {
        assert_eq!(of_source(source).cycle().as_deref(), expected, "{source}");
    }
}

#[test]
fn an_import_of_a_later_layer_is_found_and_so_is_an_unknown_module() {
    let imports = of_source("mod a { mod x { use crate::b::B; } } mod b {}");
    assert_eq!(imports.against(&["b", "a"]), None);
    assert_eq!(imports.against(&["a", "b"]).as_deref(), Some("crate::a -> crate::b"));
    let unknown = |name| Some(format!("{name} must be both a module and a layer"));
    assert_eq!(imports.against(&["a"]), unknown("b"));
    assert_eq!(imports.against(&["b", "a", "c"]), unknown("c"));
}
