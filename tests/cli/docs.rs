//! The manual's examples, run.

use std::path::Path;

use crate::support::Sandbox;

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

fn blocks(name: &str, language: &str) -> Vec<String> {
    let unindent =
        |block: &str| block.lines().map(|line| line.strip_prefix("   ").unwrap_or(line).to_owned() + "\n").collect();
    let text = page(name);
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| unindent(rest.split("```").next().unwrap().trim_end()))
        .collect()
}

#[test]
fn the_readme_shows_real_output() {
    let sandbox = Sandbox::copy_of("demo");
    sandbox.write("migrations/current.sql", "create index on app.posts (title);\n");
    for session in blocks("README.md", "console")[0].split("$ pgtwice ").skip(1) {
        let (command, shown) = session.split_once('\n').unwrap();
        let ran = sandbox.run(&Vec::from_iter(command.split(' ')));
        shown.split('…').fold(ran, |ran, part| ran.says(part.trim()));
    }
}

#[test]
fn the_examples_for_agents_turn_out_as_told() {
    let [unguarded, guarded, drifting, converging] = &blocks("CLAUDE.md", "sql")[..] else { panic!() };
    let sandbox = Sandbox::copy_of("demo");
    let fix = |sql: &str| sandbox.run_with_input(&["fix", "-", "--format", "json"], sql).data();
    assert_eq!(fix(unguarded)["fixedSql"], *guarded);
    assert_eq!(fix(drifting)["complete"], false);
    sandbox.run_with_input(&["test", "-"], converging).exits(0);
}

#[test]
fn the_example_configuration_loads() {
    let config = &blocks("docs/configuration.md", "toml")[0];
    let sandbox = Sandbox::with(&[("pgtwice.toml", config), ("setup.sql", ""), ("db/migrations/1.sql", "select 1;")]);
    sandbox.run(&["analyze"]).exits(0);
}

#[test]
fn every_command_and_kind_of_problem_is_documented() {
    let help = Sandbox::empty().run(&["--help"]).stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    for command in
        listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).filter(|it| !["", "help"].contains(it))
    {
        assert!(page("docs/commands.md").contains(&format!("`{command}")), "{command}");
    }
    for kind in pgtwice::project::problem::ALL {
        assert!(page("docs/projects.md").contains(kind.id), "{}", kind.id);
    }
}
