//! Turns a query's rows into PASS or FAIL.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::sync::LazyLock;

use regex::Regex;

use super::query::{Check, QueryResult};
use crate::error::{Error, ErrorCode, Result};
use crate::live::values::plain;

pub struct Expectation {
    written: String,
    /// Otherwise it is about the only value of the only row.
    counts_rows: bool,
    accepted: &'static [Ordering],
    operand: String,
}

impl Expectation {
    /// `empty`, `not-empty`, `rows OP N`, `value OP X`, or a bare value.
    pub fn parse(written: &str) -> Result<Self> {
        static COMPARISON: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?is)^(rows|value)\s*(<=|>=|!=|<>|==|=|<|>)\s*(.*)$").expect("valid"));
        let (subject, operator, operand) = match (written.trim(), COMPARISON.captures(written.trim())) {
            ("empty", _) => ("rows", "=", "0"),
            ("not-empty", _) => ("rows", ">", "0"),
            (_, Some(parts)) => parts.extract::<3>().1.into(),
            (value, None) => ("value", "=", value),
        };
        let accepted: &[Ordering] = match operator {
            "<" => &[Less],
            "<=" => &[Less, Equal],
            ">" => &[Greater],
            ">=" => &[Greater, Equal],
            "!=" | "<>" => &[Less, Greater],
            _ => &[Equal],
        };
        let counts_rows = subject.eq_ignore_ascii_case("rows");
        if (counts_rows || operator.starts_with(['<', '>']) && operator != "<>") && operand.parse::<f64>().is_err() {
            return Err(Error::new(ErrorCode::Usage, format!("`{written}` must compare with a number.")));
        }
        Ok(Self { written: written.to_owned(), counts_rows, accepted, operand: operand.to_owned() })
    }

    pub fn check(self, result: &QueryResult, total_rows: u64) -> Check {
        let (passed, actual) = match result.rows.first().map(Vec::as_slice) {
            _ if self.counts_rows => (self.holds_for(&total_rows.to_string()), format!("rows = {total_rows}")),
            Some([value]) if total_rows == 1 && !result.capped => {
                (self.holds_for(&plain(value)), format!("value = {}", plain(value)))
            }
            _ => (false, format!("no single whole value: rows = {total_rows}, columns = {}", result.columns.len())),
        };
        Check { passed, result: if passed { "PASS" } else { "FAIL" }, expected: self.written, actual }
    }

    fn holds_for(&self, actual: &str) -> bool {
        let as_integers = || Some(actual.parse::<i128>().ok()?.cmp(&self.operand.parse().ok()?));
        let as_reals = || actual.parse::<f64>().ok()?.partial_cmp(&self.operand.parse().ok()?);
        match as_integers().or_else(as_reals) {
            Some(order) => self.accepted.contains(&order),
            // Texts are equal or not, and have no order.
            None if actual == self.operand => self.accepted == [Equal],
            None => self.accepted == [Less, Greater],
        }
    }
}
