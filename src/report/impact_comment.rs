//! A migration's measured impact, as a comment for a pull request.

use super::human::impact as words;
use super::markdown::{MAX_BYTES, code, prose};
use crate::commands::impact::ImpactResult;
use crate::diagnostic::Finding;
use crate::runner::{MeasuredLock, StatementImpact};

/// No section may crowd out the others.
const SECTION_BYTES: usize = MAX_BYTES / 9;
const CUT: &str = "The rest does not fit in a comment. Run `pgtwice impact` to see it.\n";

pub fn impact_comment(result: &ImpactResult) -> String {
    let mut text = format!("## Impact of {}\n\n**{}**\n", code(&result.file), words::verdict(result));
    let finding = |finding: &Finding| format!("- Line {}: {}\n", finding.place.line, prose(&finding.message));
    text += &section("Failure", "", result.failure.iter().map(finding));
    let row = |table| {
        let cells = words::table_cells(result, table).into_iter().enumerate();
        table_row(cells.map(|(at, cell)| if at == 0 { code(&cell) } else { prose(&cell) }))
    };
    text += &section(
        words::locks_heading(result),
        &table_head(&words::table_headings(result)),
        result.tables.iter().map(row),
    );
    text += &section("Risks", "", result.risks.iter().map(finding));
    let bullet = |item: &String| format!("- {}\n", code(item.lines().next().unwrap_or_default()));
    text += &section("Removed by CASCADE", "", result.statements.iter().flat_map(|it| &it.cascades).map(bullet));
    text += &section("Changes", "", result.changes.iter().map(bullet));
    let head = table_head(&["Line", "Statement", "Locks", "Rows", "Time"]);
    text += &folded("Each statement", &capped(&head, result.statements.iter().map(statement)));

    let rollback = &result.rollback;
    let fence = "`".repeat(rollback.sql.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    // Part of a rollback would be worse than none.
    let sql = if rollback.sql.len() > SECTION_BYTES {
        CUT.to_owned()
    } else {
        format!("{fence}sql\n{}{fence}\n", rollback.sql)
    };
    if !rollback.sql.is_empty() {
        text += &folded(words::rollback_heading(rollback), &sql);
    }
    for (heading, items) in words::rollback_caveats(rollback) {
        text += &section(
            heading,
            "",
            items.iter().map(|item| format!("- {}\n", prose(item.lines().next().unwrap_or_default()))),
        );
    }
    text + &format!("\n<sub>Measured by pgtwice on a scratch PostgreSQL {}.</sub>\n", result.server.version)
}

fn statement(statement: &StatementImpact) -> String {
    let lock = |lock: &MeasuredLock| format!("{} {} {}", lock.mode, code(&lock.table), words::work(lock));
    let locks: Vec<String> = words::notable_locks(statement).map(lock).collect();
    let (sql, time) = (code(&words::short_sql(statement)), format!("{} ms", statement.duration));
    table_row(
        [statement.line.to_string(), sql, locks.join("<br>"), statement.rows_affected.to_string(), time].into_iter(),
    )
}

fn section(heading: &str, head: &str, lines: impl Iterator<Item = String>) -> String {
    let body = capped(head, lines);
    if body.is_empty() { body } else { format!("\n### {heading}\n\n{body}") }
}

fn folded(summary: &str, body: &str) -> String {
    if body.is_empty() {
        String::new()
    } else {
        format!("\n<details><summary>{summary}</summary>\n\n{body}\n</details>\n")
    }
}

/// Empty if there are no lines.
fn capped(head: &str, lines: impl Iterator<Item = String>) -> String {
    let mut body = String::new();
    for line in lines {
        if body.len() + line.len() > SECTION_BYTES {
            body += &format!("\n{CUT}");
            break;
        }
        body += &line;
    }
    if body.is_empty() { body } else { format!("{head}{body}") }
}

fn table_head(headings: &[&str]) -> String {
    format!("| {} |\n|{}\n", headings.join(" | "), "---|".repeat(headings.len()))
}

/// A bar ends a cell even inside a code span.
fn table_row(cells: impl Iterator<Item = String>) -> String {
    format!("| {} |\n", cells.map(|cell| cell.replace("\\|", "|").replace('|', "\\|")).collect::<Vec<_>>().join(" | "))
}
