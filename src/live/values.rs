//! Values as JSON and as text.

use serde_json::Value;

/// For JSON schemas: a value that is no list or object.
#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Scalar {
    Boolean(bool),
    Number(serde_json::Number),
    Text(String),
}

/// Some clients reject a schema that allows anything, so each type is named.
pub fn parameters_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let types = ["string", "number", "boolean", "null", "object"].map(|name| serde_json::json!({ "type": name }));
    let list = serde_json::json!({ "type": "array", "items": { "anyOf": types } });
    schemars::json_schema!({ "type": "array", "items": { "anyOf": ([&types[..], &[list]].concat()) } })
}

/// A string without its quotes; any other value as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A text as an element of an array, or a field of a row.
pub(super) fn double_quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// At most so many characters, and `…` if there were more.
pub fn shortened(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
