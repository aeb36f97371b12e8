//! Reads a crate's modules, and says which module each of their paths leads to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Item, ItemUse, UseTree, Visibility};

/// It starts with `crate`.
pub type ModulePath = Vec<String>;

#[derive(Default)]
struct Module {
    /// Each name that a `use` brings in, with its path as written.
    aliases: BTreeMap<String, Vec<String>>,
    /// The paths in its code and its private imports, as written.
    paths: Vec<Vec<String>>,
}

#[derive(Default)]
pub struct Modules(BTreeMap<ModulePath, Module>);

type Read<'a> = &'a dyn Fn(&Path) -> Option<String>;

impl Modules {
    pub fn load(root: &Path, read: Read<'_>) -> Self {
        let mut modules = Self::default();
        let items = parse(root, read).unwrap_or_else(|| panic!("cannot read {root:?}"));
        modules.add(vec!["crate".to_owned()], &items, root.parent().unwrap(), read);
        modules
    }

    pub fn top_level(&self) -> BTreeSet<String> {
        self.0.keys().filter_map(|path| path.get(1).cloned()).collect()
    }

    /// Each importer, with the module that it imports from.
    pub fn imports(&self) -> Vec<(ModulePath, ModulePath)> {
        let paths =
            self.0.iter().flat_map(|(at, module)| module.paths.iter().map(move |it| (at, it)));
        paths.filter_map(|(at, path)| Some((at.clone(), self.resolve(at, path)?))).collect()
    }

    fn add(&mut self, at: ModulePath, items: &[Item], folder: &Path, read: Read<'_>) {
        let mut module = Module::default();
        for item in items {
            match item {
                Item::Mod(child) if child.ident == "tests" => {}
                Item::Mod(child) => {
                    let name = child.ident.to_string();
                    let folder = folder.join(&name);
                    let items = (child.content.clone().map(|(_, items)| items))
                        .or_else(|| parse(&folder.with_extension("rs"), read))
                        .or_else(|| parse(&folder.join("mod.rs"), read))
                        .unwrap_or_else(|| panic!("cannot read the module {folder:?}"));
                    self.add([&at[..], &[name]].concat(), &items, &folder, read);
                }
                item => module.visit_item(item),
            }
        }
        self.0.insert(at, module);
    }

    /// `None` for a path that leaves the crate.
    fn resolve(&self, from: &ModulePath, path: &[String]) -> Option<ModulePath> {
        let mut at = from.clone();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(name)].concat();
            match (name.as_str(), self.0[&at].aliases.get(name)) {
                ("crate", _) => at.truncate(1),
                ("super", _) => _ = at.pop(),
                ("self", _) => {}
                _ if self.0.contains_key(&child) => at = child,
                (_, Some(alias)) if alias[0] != *name => {
                    return self.resolve(&at, &[alias, &path[index + 1..]].concat());
                }
                _ => return (index > 0).then_some(at),
            }
        }
        Some(at)
    }
}

fn parse(file: &Path, read: Read<'_>) -> Option<Vec<Item>> {
    let parsed = syn::parse_file(&read(file)?);
    Some(parsed.unwrap_or_else(|error| panic!("cannot parse {file:?}: {error}")).items)
}

impl Module {
    fn add_use(&mut self, prefix: &[String], tree: &UseTree, is_reexport: bool) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(it) => return self.add_use(&with(&it.ident), &it.tree, is_reexport),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|it| self.add_use(prefix, it, is_reexport));
            }
            UseTree::Name(it) => (it.ident.to_string(), with(&it.ident)),
            UseTree::Rename(it) => (it.rename.to_string(), with(&it.ident)),
            UseTree::Glob(_) => ("*".to_owned(), prefix.to_vec()),
        };
        if !is_reexport {
            self.paths.push(path.clone());
        }
        self.aliases.insert(name, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(&[], &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // One word in lower case may be a variable that has a module's name.
        if path.segments.len() > 1
            || path.segments[0].ident.to_string().starts_with(char::is_uppercase)
        {
            self.paths.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    /// `pub(in crate::a)` imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}
}
