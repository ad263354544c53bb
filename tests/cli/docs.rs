//! The manual's examples, run.

use std::path::Path;

use serde_json::Value;

use crate::client::Client;
use crate::support::Sandbox;

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

fn blocks(name: &str, language: &str) -> Vec<String> {
    let text = page(name);
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| textwrap::dedent(rest.split("```").next().unwrap().trim_end()) + "\n")
        .collect()
}

/// The README and the pages under `docs/`, bar the rules, whose examples `tests/rules` runs.
fn pages() -> Vec<String> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap();
    let names = entries.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    names.filter(|name| name.ends_with(".md") && name != "docs/rules.md").chain(["README.md".into()]).collect()
}

fn everywhere(language: &str) -> Vec<String> {
    let found: Vec<String> = pages().iter().flat_map(|name| blocks(name, language)).collect();
    assert!(!found.is_empty());
    found
}

/// Each runs in the example project, where `cat` makes the file that it shows. `…` stands for any text.
#[test]
fn every_session_shows_real_output() {
    for session in everywhere("console") {
        let sandbox = Sandbox::copy_of("demo");
        for step in format!("\n{session}").split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap();
            match Vec::from_iter(command.split(' '))[..] {
                ["cat", file] => sandbox.write(file, format!("{shown}\n")),
                ["pgtwice", ref args @ ..] => {
                    shown.split('…').fold(sandbox.run(args), |ran, part| ran.says(part.trim()));
                }
                _ => panic!("{command}"),
            }
        }
    }
}

#[test]
fn every_command_line_is_accepted() {
    let sandbox = Sandbox::empty();
    for line in everywhere("sh").concat().lines().filter_map(|line| line.strip_prefix("pgtwice ")) {
        let words = shlex::split(line).unwrap();
        let args = words.iter().map(String::as_str).take_while(|word| !["<", ">", "|"].contains(word));
        sandbox.run(&Vec::from_iter(args.chain(["--help"]))).exits(0);
    }
}

#[test]
fn every_link_leads_to_a_page_and_its_heading() {
    let anchor = |heading: &str| {
        heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace(['[', ']', '`', ',', '.'], "")
    };
    for name in pages() {
        let text = page(&name);
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { name.clone().into() } else { Path::new(&name).with_file_name(file) };
            let target = page(target.to_str().unwrap());
            let has_heading = target.lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            assert!(wanted.is_empty() || has_heading, "{name}: {link}");
        }
    }
}

#[test]
fn the_comparison_with_squawk_states_pgtwices_verdicts() {
    let (readme, sandbox) = (page("README.md"), Sandbox::copy_of("demo"));
    let section = readme.split("## Beside Squawk").nth(1).unwrap();
    let rows: Vec<&str> = section.lines().filter_map(|line| line.strip_prefix("| `")).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let (sql, verdict) = (row.split('`').next().unwrap(), row.rsplit('`').nth(1).unwrap());
        let data = sandbox.run_with_input(&["analyze", "-", "--format", "json"], sql).data();
        assert_eq!(data["idempotency"]["verdict"], verdict, "{sql}");
    }
}

#[test]
fn the_comment_that_accepts_a_finding_does() {
    let sandbox = Sandbox::graphile(&["create table users (id int);"], &blocks("docs/scores.md", "sql")[0]);
    let data = sandbox.data(&["analyze"]);
    assert_eq!((&data["passed"], &data["safety"]["score"]), (&true.into(), &100.into()));
}

#[test]
fn the_shared_guard_is_what_fix_writes() {
    let unguarded = "alter table users add scheme text default 'new';\nupdate users set scheme = 'old';\n";
    let sandbox = Sandbox::graphile(&["create table users (id int); insert into users values (1);"], unguarded);
    assert_eq!(sandbox.data(&["fix"])["fixedSql"], blocks("docs/fixing.md", "sql")[0]);
}

#[test]
fn the_example_call_gets_the_result_shown() {
    let [call, result] = &blocks("docs/mcp.md", "json")[..] else { panic!() };
    let [mut call, result] = [call, result].map(|text| serde_json::from_str::<Value>(text).unwrap());
    call["arguments"].as_object_mut().unwrap().remove("projectPath");
    let sandbox = Sandbox::copy_of("demo");
    let data = Client::start(&sandbox).data(call["name"].as_str().unwrap(), call["arguments"].clone());
    result["data"].as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&data[key], value));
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
fn every_example_configuration_loads() {
    for config in everywhere("toml") {
        let files = [("pgtwice.toml", &*config), ("setup.sql", ""), ("db/migrations/1.sql", "select 1;")];
        Sandbox::with(&files).run(&["analyze"]).exits(0);
    }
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
    for kind in pgtwice::internals::project::problem::ALL {
        assert!(page("docs/projects.md").contains(kind.id), "{}", kind.id);
    }
}
