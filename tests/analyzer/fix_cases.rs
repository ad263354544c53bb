use rayon::prelude::*;

use crate::cases::Case;
use crate::support::each;
use crate::verdicts::every_case;

/// What is wrong with a case's fix, if anything.
fn fault(case: &Case) -> Option<String> {
    let sandbox = case.sandbox();
    // The proof needs a server that knows the syntax, and adds nothing where the text stays.
    let proves = case.runs_on(14) && case.get("fix") != "unchanged";
    let fix = sandbox.data(if proves { &["fix"] } else { &["fix", "--no-verify"] });
    let (fixed, warnings) = (fix["fixedSql"].as_str().unwrap(), each_text(&fix["warnings"]));
    let is_changed = fixed != case.get("migration");
    let is_predicted = case.get("static") != "unknown";
    let problem = match case.get("fix") {
        _ if warnings.contains("proof") || warnings.contains("PostgreSQL shows") => "the model and PostgreSQL disagree",
        "unchanged" if is_changed || is_predicted && fix["complete"] == false => {
            "an idempotent migration was not left alone"
        }
        "fixable" if fix["complete"] == false || proves && fix["verified"] == false => "it was not fixed",
        _ if fix["complete"] == false && warnings.is_empty() => "nothing says why it was not fixed",
        _ if !is_changed || fix["complete"] == false => return None,
        _ => {
            sandbox.write("migrations/current.sql", fixed);
            let again = sandbox.data(&["fix", "--no-verify"]);
            if again["fixedSql"] == fixed
                && again["complete"] == true
                && !each(&fix["suggestions"], "issue").contains(&String::new())
            {
                return None;
            }
            "fixing twice changes more"
        }
    };
    Some(format!("{}: {problem}\n{fixed}\n{warnings}", case.name))
}

fn each_text(list: &serde_json::Value) -> String {
    list.as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

#[test]
fn every_case_is_fixed_and_proven_or_left_with_a_reason() {
    let faults: Vec<String> = every_case().par_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}
