//! Imports point one way.

use std::path::Path;

#[test]
fn a_module_imports_only_from_those_listed_before_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let library = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let groups: Vec<&str> = library.split("\n\n").collect();
    let group_of = |module: &str| groups.iter().position(|group| group.contains(&format!("mod {module};")));
    let import = regex::Regex::new(r"\bcrate::(\w+|\{[^}]*)").unwrap();
    let mut imports = 0;
    for file in walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap).filter(|file| file.path().is_file()) {
        let top = Path::new(file.path().strip_prefix(&source).unwrap().iter().next().unwrap());
        let Some(own) = group_of(top.file_stem().unwrap().to_str().unwrap()) else { continue };
        for found in import.captures_iter(&std::fs::read_to_string(file.path()).unwrap()) {
            for module in found[1].split(['{', ',', ' ', '\n']).filter(|word| !word.is_empty()) {
                assert!(group_of(module).unwrap() <= own, "{} imports {module}", file.path().display());
                imports += 1;
            }
        }
    }
    assert!(imports > 500);
}
