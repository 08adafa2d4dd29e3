//! A folder of `src/` imports only from the rows below its own. `docs/architecture.md` has the table.

use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

use crate::support::*;

/// From the top.
const ROWS: [&[&str]; 11] = [
    &["lib", "main", "bin"],
    &["operator", "plugin"],
    &["cli"],
    &["gates"],
    &["controllers"],
    &["admission"],
    &["runtime"],
    &["offline", "crds"],
    &["access", "sources", "vendors", "bootstrap"],
    &["rbac"],
    &["go_yaml", "model"],
];
const FIRST_PURE_ROW: usize = 7;
const CONTROLLERS: [&str; 4] = ["git_sources", "identity", "compliance", "kops"];

fn row_of(folder: &str) -> usize {
    ROWS.iter().position(|row| row.contains(&folder)).unwrap_or_else(|| panic!("{folder} is in no row"))
}

/// Each file's path below `src/` with no extension, and its code without its tests.
fn shipped_code() -> Vec<(String, String)> {
    let source = root().join("src");
    let is_for_tests =
        |path: &Path| path.iter().any(|part| ["tests", "simulation", "fixtures"].iter().any(|name| part == *name));
    let files = WalkDir::new(&source).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    let read = |entry: walkdir::DirEntry| {
        let path = entry.path().strip_prefix(&source).unwrap().with_extension("");
        let text = std::fs::read_to_string(entry.path()).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
        (!is_for_tests(&path)).then(|| (path.display().to_string(), code))
    };
    let all: Vec<_> = files.filter_map(read).collect();
    assert!(all.len() > 100);
    all
}

/// The folders that the code names after `crate::`, alone or in braces.
fn imports(code: &str) -> Vec<String> {
    let paths = Regex::new(r"crate::(?:(\w+)|\{([^;]*)\};)").unwrap();
    let start = |path: &str| path.trim().split("::").next().unwrap().to_owned();
    let named = |found: regex::Captures| found.extract::<1>().1[0].split(',').map(start).collect::<Vec<_>>();
    paths.captures_iter(code).flat_map(named).filter(|name| !name.is_empty()).collect()
}

#[test]
fn a_folder_imports_only_from_below_and_the_plugin_from_no_controller() {
    for (path, code) in shipped_code() {
        let folder = path.split('/').next().unwrap();
        for imported in imports(&code).iter().filter(|imported| *imported != folder) {
            assert!(row_of(imported) > row_of(folder), "{path} imports {imported}");
            assert!(folder != "plugin" || imported != "controllers", "{path} imports a controller");
            assert!(folder == "plugin" || imported != "offline", "{path} would link offline into the operator");
        }
    }
}

#[test]
fn controllers_do_not_import_each_other() {
    for (path, code) in shipped_code() {
        let Some(own) = CONTROLLERS.iter().find(|name| path.starts_with(&format!("controllers/{name}"))) else {
            continue;
        };
        for other in CONTROLLERS.iter().filter(|other| *other != own) {
            let paths = [format!("controllers::{other}"), format!("super::{other}")];
            assert!(!paths.iter().any(|it| code.contains(it)), "{path} imports {other}");
        }
    }
}

#[test]
fn the_lower_rows_wait_for_nothing_and_read_no_clock() {
    for (path, code) in shipped_code() {
        if row_of(path.split('/').next().unwrap()) >= FIRST_PURE_ROW {
            for sign in ["async ", "::now()", "tokio::", "std::fs"] {
                assert!(!code.contains(sign), "{path} has {sign}");
            }
        }
    }
}
