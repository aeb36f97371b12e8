//! Finds import cycles between the modules of a crate.
//!
//! A folder counts as one module to its siblings, and a parent as a sibling of its children. A
//! re-export is followed to the module that defines the item. Modules named `tests` are left out.

mod modules;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use modules::{ModulePath, Modules};

type Graph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

/// The imports between the modules of the crate whose root is this file.
pub struct Imports {
    graph: Graph,
    top_level: BTreeSet<String>,
}

impl Imports {
    /// `read` gives a file's text.
    pub fn of(root: &Path, read: impl Fn(&Path) -> Option<String>) -> Self {
        let (modules, mut graph) = (Modules::load(root, &read), Graph::new());
        for (from, to) in modules.imports() {
            let depth = from.iter().zip(&to).take_while(|(one, other)| one == other).count() + 1;
            let sibling = |path: ModulePath| path.into_iter().take(depth).collect::<ModulePath>();
            if from != to {
                graph.entry(sibling(from)).or_default().insert(sibling(to));
            }
        }
        Self { graph, top_level: modules.top_level() }
    }

    /// One cycle, such as `crate::a -> crate::b -> crate::a`.
    pub fn cycle(&self) -> Option<String> {
        let mut cleared = BTreeSet::new();
        self.graph.keys().find_map(|start| self.search(&mut vec![start], &mut cleared))
    }

    /// A top-level module that `layers` lacks or invents, or else the first import of one by a
    /// module that comes before it.
    pub fn against(&self, layers: &[&str]) -> Option<String> {
        let listed = layers.iter().map(|it| it.to_string()).collect();
        if let Some(name) = self.top_level.symmetric_difference(&listed).next() {
            return Some(format!("{name} must be both a module and a layer"));
        }
        let rank = |path: &ModulePath| match &path[..] {
            [_, name] => layers.iter().position(|layer| layer == name),
            _ => None,
        };
        let mut edges =
            self.graph.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
        let (from, to) =
            edges.find(|(from, to)| rank(from).is_some_and(|it| Some(it) < rank(to)))?;
        Some(describe(&[from, to]))
    }

    fn search<'a>(
        &'a self,
        trail: &mut Vec<&'a ModulePath>,
        cleared: &mut BTreeSet<&'a ModulePath>,
    ) -> Option<String> {
        let (last, earlier) = trail.split_last()?;
        if let Some(start) = earlier.iter().position(|path| path == last) {
            return Some(describe(&trail[start..]));
        }
        let last = *last;
        for next in self.graph.get(last).into_iter().flatten() {
            if !cleared.contains(next) {
                trail.push(next);
                if let Some(cycle) = self.search(trail, cleared) {
                    return Some(cycle);
                }
                trail.pop();
            }
        }
        cleared.insert(last);
        None
    }
}

fn describe(trail: &[&ModulePath]) -> String {
    trail.iter().map(|path| path.join("::")).collect::<Vec<_>>().join(" -> ")
}
