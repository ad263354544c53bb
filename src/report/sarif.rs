//! SARIF 2.1.0, as GitHub's code scanning takes it.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::sheet::full_message;
use super::{Sheet, severity_name};
use crate::diagnostic::Finding;

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn sarif(sheet: &Sheet) -> Value {
    let examples: BTreeMap<&str, &Finding> =
        sheet.findings().map(|finding| (finding.issue.as_str(), finding)).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "pgtwice",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": examples.into_values().map(rule).collect::<Value>(),
            } },
            "columnKind": "unicodeCodePoints",
            "results": sheet.findings().map(result).collect::<Value>(),
        }],
    })
}

fn rule(example: &Finding) -> Value {
    let summary = example.issue.replace('_', " ");
    json!({
        "id": example.issue,
        "shortDescription": { "text": summary },
        "fullDescription": { "text": summary },
        "help": { "text": summary },
    })
}

fn result(finding: &Finding) -> Value {
    let place = &finding.place;
    // In a SARIF message, square brackets would start a link.
    let message = full_message(finding).replace('[', "\\[").replace(']', "\\]");
    json!({
        "ruleId": finding.issue,
        "level": severity_name(finding.severity),
        "message": { "text": message },
        "locations": [{ "physicalLocation": {
            "artifactLocation": { "uri": utf8_percent_encode(&place.file, NOT_IN_PATH).to_string() },
            "region": {
                "startLine": place.line,
                "startColumn": place.column,
                "endLine": place.end_line,
                "endColumn": place.end_column,
            },
        } }],
    })
}
