//! Dependencies point one way: between the crates, and between the engine's modules.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;
use toml::{Table, Value};

/// The engine's top-level modules. Each may import only those that come after it.
const ENGINE_LAYERS: &[&str] = &[
    "playback", "runtime", "control", "rerun", "engine", "commands", "settings", "resend",
    "identity", "page", "browser", "proxy", "gate", "scope", "origin",
];

/// Test helpers in the engine's `lib.rs`, which any module may use.
const ROOT_HELPERS: &[&str] = &["seeded"];

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn manifest(folder: &str) -> Table {
    let text = fs::read_to_string(repository().join(folder).join("Cargo.toml")).unwrap();
    toml::from_str(&text).unwrap()
}

/// The workspace's folders, each with the packages that it depends on directly. Dependencies that
/// only tests have are left out.
fn crate_graph() -> BTreeMap<String, BTreeSet<String>> {
    let mut graph = BTreeMap::new();
    for member in manifest(".")["workspace"]["members"].as_array().unwrap() {
        let folder = member.as_str().unwrap();
        let manifest = manifest(folder);
        let mut packages = BTreeSet::new();
        for section in ["dependencies", "build-dependencies"] {
            let Some(dependencies) = manifest.get(section).and_then(Value::as_table) else {
                continue;
            };
            for (name, details) in dependencies {
                let package = details.get("package").and_then(Value::as_str);
                packages.insert(package.unwrap_or(name).to_owned());
            }
        }
        graph.insert(folder.to_owned(), packages);
    }
    graph
}

#[test]
fn each_library_depends_only_on_the_crates_below_it() {
    let record = ["sakshi-journal", "sakshi-projections"];
    for (folder, packages) in crate_graph() {
        let allowed: &[&str] = match folder.as_str() {
            "journal" => &[],
            "projections" => &["sakshi-journal"],
            "engine" | "tools/export" => &record,
            "mcp" => &["sakshi-journal", "sakshi-projections", "sakshi-export"],
            _ => continue,
        };
        for package in packages.iter().filter(|name| name.starts_with("sakshi")) {
            assert!(
                allowed.contains(&package.as_str()),
                "{folder} must not depend on {package}"
            );
        }
    }
}

#[test]
fn each_protocol_stays_in_its_own_crate() {
    let graph = crate_graph();
    let users_of = |prefix: &str| -> Vec<&str> {
        graph
            .iter()
            .filter(|(_, packages)| packages.iter().any(|name| name.starts_with(prefix)))
            .map(|(folder, _)| folder.as_str())
            .collect()
    };
    assert_eq!(users_of("chromiumoxide"), ["engine"]);
    assert_eq!(users_of("hudsucker"), ["engine"]);
    for folder in ["journal", "projections", "engine", "tools/export"] {
        assert!(
            !users_of("rmcp").contains(&folder),
            "{folder} must not know MCP"
        );
    }
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

/// Splits source into words, `::` and single marks. Comments and literals are dropped.
fn tokens(source: &str) -> Vec<&str> {
    let skipped = r##"//[^\n]*|b?r#".*?"#|b?r"[^"]*"|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'"##;
    Regex::new(&format!(r"(?s){skipped}|(\w+|::|\S)"))
        .unwrap()
        .captures_iter(source)
        .filter_map(|captures| Some(captures.get(1)?.as_str()))
        .collect()
}

/// The first name of each path in the import tree that `tokens` start with: `a` and `d` for
/// `{a::{b, c}, d}`.
fn first_names<'a>(tokens: &[&'a str]) -> Vec<&'a str> {
    if tokens[0] != "{" {
        return vec![tokens[0]];
    }
    let mut names = Vec::new();
    let mut depth = 0;
    for pair in tokens.windows(2) {
        match pair[0] {
            "{" => depth += 1,
            "}" if depth == 1 => break,
            "}" => depth -= 1,
            _ => {}
        }
        if depth == 1 && ["{", ","].contains(&pair[0]) && pair[1] != "}" {
            names.push(pair[1]);
        }
    }
    names
}

/// The names that a file takes from the crate's root, through `crate::` or through enough
/// `super::`s. `file_depth` is 1 for a top-level module, 2 for its child, and so on.
fn names_from_root(source: &str, file_depth: usize) -> Vec<&str> {
    let tokens = tokens(source);
    let mut names = Vec::new();
    // For each open brace, whether it began an inline module.
    let mut braces = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        match *token {
            "{" => braces.push(at >= 2 && tokens[at - 2] == "mod"),
            "}" => _ = braces.pop(),
            _ => {}
        }
        let depth = file_depth + braces.iter().filter(|is_module| **is_module).count();
        for root in [vec!["crate", "::"], ["super", "::"].repeat(depth)] {
            if let Some(rest) = tokens[at..].strip_prefix(root.as_slice()) {
                names.extend(first_names(rest));
            }
        }
    }
    names
}

/// Each name that `lib.rs` re-exports, with the module that it comes from.
fn reexports(root_source: &str) -> BTreeMap<&str, &str> {
    let tokens = tokens(root_source);
    let mut modules = BTreeMap::new();
    for statement in tokens.split(|token| *token == ";") {
        let Some(at) = statement.iter().position(|token| *token == "use") else {
            continue;
        };
        let path = &statement[at + 1..];
        let path = path.strip_prefix(&["crate", "::"]).unwrap_or(path);
        for name in &path[1..] {
            modules.insert(*name, path[0]);
        }
    }
    modules
}

#[test]
fn the_engines_modules_import_only_downward() {
    let folder = repository().join("engine/src");
    let root_source = fs::read_to_string(folder.join("lib.rs")).unwrap();
    let reexports = reexports(&root_source);
    let layer_of = |module: &str| ENGINE_LAYERS.iter().position(|layer| *layer == module);

    let mut violations = Vec::new();
    for file in rust_files(&folder) {
        let path = file.strip_prefix(&folder).unwrap().to_str().unwrap();
        let module_path = path.trim_end_matches(".rs").trim_end_matches("/mod");
        let segments: Vec<&str> = module_path.split('/').collect();
        if segments == ["lib"] {
            continue;
        }
        let Some(own_layer) = layer_of(segments[0]) else {
            violations.push(format!("{path} belongs to no module of ENGINE_LAYERS"));
            continue;
        };
        let source = fs::read_to_string(&file).unwrap();
        for name in names_from_root(&source, segments.len()) {
            match layer_of(name).or_else(|| layer_of(reexports.get(name)?)) {
                Some(layer) if layer >= own_layer => {}
                Some(_) => violations.push(format!("{path} imports {name}, which is above it")),
                None if ROOT_HELPERS.contains(&name) => {}
                None => violations.push(format!("{path} imports {name}, which has no layer")),
            }
        }
    }
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[test]
fn replies_and_exports_never_hold_the_true_record() {
    for file in ["mcp/src", "tools/export/src"]
        .iter()
        .flat_map(|folder| rust_files(&repository().join(folder)))
    {
        if file.to_str().unwrap().contains("/tests") {
            continue;
        }
        let source = fs::read_to_string(&file).unwrap();
        let names = tokens(&source);
        for handle in ["Record", "Store", "View", "Journal"] {
            assert!(
                !names.contains(&handle),
                "{} names {handle}",
                file.display()
            );
        }
    }
}

#[test]
fn the_import_reader_finds_every_way_to_the_crates_root() {
    let source = r#"
        use crate::{Engine, page::{Page, Point}, scope,};
        use super::{sibling, other};
        use super::super::commands::Call;
        // crate::in_a_comment
        pub(crate) fn f() { crate::proxy::new("crate::in_a_string {", '{'); }
        mod tests { use super::super::parent; use super::super::super::identity; }
    "#;
    assert_eq!(
        names_from_root(source, 2),
        ["Engine", "page", "scope", "commands", "proxy", "identity"]
    );
    let root = "mod a; pub use a::{b::C, D}; pub use crate::e::F;";
    let modules = reexports(root);
    assert_eq!([modules["C"], modules["D"], modules["F"]], ["a", "a", "e"]);
}
