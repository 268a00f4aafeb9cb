//! Checks the layout of `src/`: no files import each other, and each folder imports only the
//! folders that it is allowed to.
//!
//! A file imports another if it names an item of that file by a path that starts with `crate`,
//! `super` or `self`. An item that a `mod.rs` re-exports belongs to the file that defines it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each folder, with the other folders that it may import.
const ALLOWED: [(&str, &str); 12] = [
    ("domain", ""),
    ("analysis", "domain"),
    ("rules", "domain analysis"),
    ("config", "domain rules"),
    ("video", "domain config"),
    ("inference", "domain config"),
    ("pipeline", "domain analysis rules config video inference"),
    ("storage", "domain rules config video"),
    ("outputs", "domain config"),
    ("console", "domain rules config video storage"),
    ("daemon", "domain analysis rules config video inference pipeline storage outputs console"),
    ("cli", "domain analysis rules config video inference pipeline storage outputs daemon"),
];

/// A module path from the crate's root, such as `["video", "decoder"]`.
type ModulePath = Vec<String>;
/// The source code of each file, by its module path.
type Sources = BTreeMap<ModulePath, String>;
/// The files that each file imports.
type Imports = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

/// Adds the files in `folder`, whose module is `parent`, apart from test files.
fn read_sources(folder: &Path, parent: &[String], sources: &mut Sources) {
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module = [parent, &[name.to_owned()]].concat();
        if name.ends_with("tests") || name == "testing" || module == ["lib"] || module == ["main"] {
            continue;
        } else if path.is_dir() {
            read_sources(&path, &module, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let module = if name == "mod" { parent.to_vec() } else { module };
            sources.insert(module, std::fs::read_to_string(&path).unwrap());
        }
    }
}

/// The words and punctuation of `source`, without comment lines and the test module at its end.
fn tokens(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let is_word = |c: &char| c.is_alphanumeric() || *c == '_';
    let chars: Vec<char> = lines.flat_map(|line| line.chars().chain(['\n'])).collect();
    let chunks = chars.chunk_by(|a, b| (is_word(a) && is_word(b)) || [*a, *b] == [':'; 2]);
    chunks.map(String::from_iter).filter(|token| !token.trim().is_empty()).collect()
}

/// A path in the source code, made absolute.
struct NamedPath {
    /// The name under which a `use` makes the item available.
    name: String,
    path: ModulePath,
}

/// Reads one path from the start of `tokens`, as from within the module `path`. A group such as
/// `a::{b, c}` adds one entry to `found` for each member.
fn read_path(tokens: &mut &[String], mut path: ModulePath, found: &mut Vec<NamedPath>) {
    while let Some(token) = tokens.split_off_first() {
        match token.as_str() {
            "{" => {
                while tokens[0] != "}" {
                    read_path(tokens, path.clone(), found);
                    *tokens = tokens.strip_prefix(&[",".to_owned()]).unwrap_or(tokens);
                }
                tokens.split_off_first();
                return;
            }
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            "self" => {}
            name => path.push(name.to_owned()),
        }
        match *tokens {
            [separator, rest @ ..] if separator == "::" => *tokens = rest,
            [keyword, name, rest @ ..] if keyword == "as" => {
                *tokens = rest;
                return found.push(NamedPath { name: name.clone(), path });
            }
            _ => break,
        }
    }
    found.push(NamedPath { name: path.last().cloned().unwrap_or_default(), path });
}

/// The paths in the file `module` that lead into this crate. After `use crate::video`, that
/// includes `video::Error`.
fn paths_in(module: &ModulePath, source: &str) -> Vec<NamedPath> {
    let (tokens, mut found) = (tokens(source), Vec::<NamedPath>::new());
    let mut rest = &tokens[..];
    while let [first, second, after @ ..] = rest {
        if second == "::" && ["crate", "super", "self"].contains(&first.as_str()) {
            read_path(&mut rest, module.clone(), &mut found);
        } else if second == "::"
            && let Some(imported) = found.iter().find(|imported| imported.name == *first)
        {
            rest = after;
            read_path(&mut rest, imported.path.clone(), &mut found);
        } else {
            // The rest of another crate's path must not be mistaken for the start of a path.
            rest = &rest[if first == "::" { 2 } else { 1 }..];
        }
    }
    found
}

/// The file that defines the item at `path`, following re-exports. None if `path` is a folder.
fn defining_file(path: &[String], sources: &Sources) -> Option<ModulePath> {
    let length = (1..=path.len()).rfind(|length| sources.contains_key(&path[..*length]))?;
    let (module, item) = (path[..length].to_vec(), &path[length..]);
    if !sources.keys().any(|other| other.len() > length && other.starts_with(&module)) {
        return Some(module);
    }
    let (name, rest) = item.split_first()?;
    let exports = paths_in(&module, &sources[&module]);
    match exports.iter().find(|export| export.name == *name && export.path != path[..=length]) {
        Some(export) => defining_file(&[&export.path, rest].concat(), sources),
        None => Some(module),
    }
}

fn imports(sources: &Sources) -> Imports {
    let imported_by = |(module, source): (&ModulePath, &String)| {
        let paths = paths_in(module, source);
        let files = paths.iter().filter_map(|named| defining_file(&named.path, sources));
        (module.clone(), files.filter(|file| file != module).collect())
    };
    sources.iter().map(imported_by).collect()
}

/// The files that import themselves by way of other files.
fn files_in_cycles(imports: &Imports) -> Vec<String> {
    let is_in_cycle = |start: &&ModulePath| {
        let (mut reached, mut waiting) = (BTreeSet::new(), vec![*start]);
        while let Some(file) = waiting.pop() {
            waiting.extend(imports[file].iter().filter(|next| reached.insert(*next)));
        }
        reached.contains(start)
    };
    imports.keys().filter(is_in_cycle).map(|file| file.join("/")).collect()
}

/// The imports between folders that [`ALLOWED`] does not list.
fn forbidden_imports(imports: &Imports) -> Vec<String> {
    let is_allowed = |from: &str, to: &str| {
        let allows = |(folder, others): &(&str, &str)| {
            *folder == from && others.split(' ').any(|other| other == to)
        };
        from == to || ALLOWED.iter().any(allows)
    };
    let pairs = imports.iter().flat_map(|(from, files)| files.iter().map(move |to| (from, to)));
    let forbidden = pairs.filter(|(from, to)| !is_allowed(&from[0], &to[0]));
    forbidden.map(|(from, to)| format!("{} imports {}", from.join("/"), to.join("/"))).collect()
}

fn imports_of_this_crate() -> Imports {
    let mut sources = Sources::new();
    read_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut sources);
    let imports = imports(&sources);
    assert!(imports.values().flatten().count() > sources.len(), "the imports were not found");
    imports
}

/// The imports of made-up files, each given by its module path and its source code.
fn imports_of(files: &[(&str, &str)]) -> Imports {
    let path = |name: &str| name.split('/').map(String::from).collect();
    imports(&files.iter().map(|(name, source)| (path(name), source.to_string())).collect())
}

#[test]
fn no_files_import_each_other() {
    assert_eq!(files_in_cycles(&imports_of_this_crate()), [""; 0]);
}

#[test]
fn each_folder_imports_only_the_folders_that_it_may() {
    assert_eq!(forbidden_imports(&imports_of_this_crate()), [""; 0]);
}

#[test]
fn a_cycle_is_found_through_groups_re_exports_and_inline_paths() {
    let cycle_with = |last_file| {
        files_in_cycles(&imports_of(&[
            ("video", "pub use self::a::Inner as A;"),
            ("video/a", "use super::{b::{B, Other}, d};"),
            ("video/b", "fn f() { super::c::g() }"),
            ("video/c", last_file),
            ("video/d", ""),
        ]))
    };
    for source in ["use super::A;", "use crate::video::{self};\nfn g(a: video::A) {}"] {
        assert_eq!(cycle_with(source), ["video/a", "video/b", "video/c"]);
    }
    assert_eq!(
        cycle_with("// super::A\n#[cfg(test)]\nmod tests { use crate::video::A; }"),
        [""; 0]
    );
}

#[test]
fn an_import_of_a_forbidden_folder_is_found() {
    let imports = imports_of(&[
        ("domain/clock", ""),
        ("rules/engine", "use crate::{domain::clock::Clock, video::frame::Frame};"),
        ("video/frame", ""),
    ]);
    assert_eq!(forbidden_imports(&imports), ["rules/engine imports video/frame"]);
}
