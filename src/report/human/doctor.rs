//! What was found, a line for each thing.

use super::{BAD, CAUTION, GOOD, paint, printable};
use crate::commands::doctor::{Check, Diagnosis, Status};

pub fn render(diagnosis: &Diagnosis) -> String {
    let line = |check: &Check| {
        let status = match check.status {
            Status::Ok => paint(GOOD, "ok  "),
            Status::Note => paint(CAUTION, "note"),
            Status::Failed => paint(BAD, "FAIL"),
        };
        format!(
            "{status}  {:<11} {}\n",
            check.subject,
            printable(&check.message).replace('\n', &format!("\n{:18}", ""))
        )
    };
    diagnosis.checks.iter().map(line).collect()
}
