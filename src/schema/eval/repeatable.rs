//! Functions on unknown data: which of them settle when they are applied again, and which compound.

use super::casts::array_items;
use crate::schema::model::{Symbol, Value};
use crate::schema::run::Run;

/// Applying one of these to its own result, with the same other arguments, changes nothing.
const REPEATABLE: &[&str] = &[
    "abs",
    "array_remove",
    "btrim",
    "ceil",
    "ceiling",
    "floor",
    "initcap",
    "jsonb_set",
    "jsonb_strip_nulls",
    "left",
    "lower",
    "lpad",
    "ltrim",
    "normalize",
    "right",
    "round",
    "rpad",
    "rtrim",
    "to_json",
    "to_jsonb",
    "trunc",
    "unaccent",
    "upper",
];

/// Applying one of these to its own result gives something else again.
const COMPOUNDING: &[&str] = &[
    "array_append",
    "array_cat",
    "array_prepend",
    "crypt",
    "digest",
    "encode",
    "json_build_array",
    "json_build_object",
    "jsonb_build_object",
    "jsonb_insert",
    "make_interval",
    "md5",
    "power",
    "repeat",
    "reverse",
    "sha256",
    "sqrt",
    "string_to_array",
];

impl Run<'_, '_> {
    pub(super) fn data_function(&self, name: &str, arguments: &[Value]) -> Option<Value> {
        let without_clock = |value: Value| Value::Symbol(Symbol { epoch: 0, ..value.symbol() });
        let is_daily = |unit: &Value| {
            unit.known_text()
                .is_some_and(|unit| !["HH", "MI", "SS", "sec", "min"].iter().any(|fine| unit.contains(fine)))
        };
        Some(match (name, arguments) {
            ("array_length" | "array_upper" | "cardinality", [array, ..]) => match array_items(array)?.len() {
                0 if name != "cardinality" => Value::Null,
                length => Value::Int(length as i64),
            },
            ("array_lower", [Value::Array(_), ..]) => Value::Int(1),
            ("array_append", [Value::Array(items), last]) => Value::array([items, std::slice::from_ref(last)].concat()),
            ("array_append", [Value::Null, last]) => Value::Array([last.clone()].into()),
            // The unknown items count as one, so that the known one can still be found.
            ("array_append", [Value::Symbol(_), _]) => Value::Array(arguments.into()),
            ("array_remove", [Value::Array(items), removed]) if removed.is_known() => {
                let without = |item: &Value| match item {
                    _ if item.is_known() => item.clone(),
                    _ => repeatable(name, item, &arguments[1..]),
                };
                Value::Array(items.iter().filter(|item| !item.is_same(removed)).map(without).collect())
            }
            ("to_char", [_, unit]) if is_daily(unit) => without_clock(Value::derived(name, arguments)),
            ("date_trunc", [unit, time]) if is_daily(unit) => without_clock(repeatable(name, time, &arguments[..1])),
            ("date_trunc", [_, time]) => repeatable(name, time, &arguments[..1]),
            // Reading a time in a zone and storing it again shifts it, unless both are the session's.
            ("timezone", [zone, time]) => {
                let session = self.session.settings.get("timezone").map_or("UTC", String::as_str);
                if zone.known_text()?.eq_ignore_ascii_case(session) {
                    time.clone()
                } else {
                    Value::derived(name, arguments)
                }
            }
            ("replace", [subject, old, new]) if *subject != Value::Null => {
                let (from, to) = (old.known_text()?, new.known_text()?);
                let shortens_runs = !to.is_empty() && from.replace(to, "").is_empty();
                if to.contains(from) || shortens_runs {
                    Value::derived(name, arguments)
                } else {
                    replaced(subject, old, new)
                }
            }
            ("left" | "right", [_, Value::Int(..0)]) => Value::derived(name, arguments),
            ("regexp_replace", [subject, pattern, new, flags @ ..])
                if leaves_no_match(pattern.known_text()?, new.known_text()?, flags) =>
            {
                repeatable(name, subject, &arguments[1..])
            }
            ("regexp_replace", [subject, pattern, new]) if *subject != Value::Null => {
                let (old, new_start) = (fixed_start(pattern.known_text()?)?, new.known_text()?);
                match (new_start.starts_with(&old), old.starts_with(new_start) || new_start.contains('\\')) {
                    (true, false) => Value::derived(name, arguments),
                    (false, false) => repeatable(name, subject, &arguments[1..]),
                    (_, true) => return None,
                }
            }
            ("translate", [subject, old, new])
                if !new.known_text()?.contains(|c| old.known_text().is_none_or(|old| old.contains(c))) =>
            {
                repeatable(name, subject, &arguments[1..])
            }
            ("array_replace", [subject, old, new]) => replaced(subject, old, new),
            ("substr" | "substring", [subject, Value::Int(1), rest @ ..]) => repeatable(name, subject, rest),
            ("substr" | "substring", [_, Value::Int(_), ..]) => Value::derived(name, arguments),
            (_, [subject, rest @ ..]) if REPEATABLE.contains(&name) => repeatable(name, subject, rest),
            _ if COMPOUNDING.contains(&name) => Value::derived(name, arguments),
            _ => return None,
        })
    }
}

/// The result of an operation that changes nothing when it is applied again.
pub fn repeatable(operation: &str, subject: &Value, others: &[Value]) -> Value {
    if let Value::Json(object) = subject
        && let Some(rest) = &object.rest
    {
        return Value::json(Some(repeatable(operation, rest, others)), object.keys.clone());
    }
    let (applied, before) = (Symbol::of(operation, others), subject.symbol());
    let bits = bits_of(applied);
    if *subject == Value::Null || before.applied & bits == bits && applied.epoch <= before.epoch {
        return subject.clone();
    }
    let result = Symbol::of("repeatable", &[subject.clone(), Value::Symbol(applied)]);
    Value::Symbol(Symbol { applied: before.applied | bits, not_null: before.not_null, ..result })
}

/// Two bits of a small Bloom filter. A clash only hides a change, the same one in both runs.
fn bits_of(operation: Symbol) -> u64 {
    1 << (operation.hash % 64) | 1 << (operation.hash / 64 % 64)
}

/// A replacement settles unless it leaves something for an earlier one to replace.
fn replaced(subject: &Value, old: &Value, new: &Value) -> Value {
    let revived = bits_of(Symbol::of("replace", std::slice::from_ref(new)));
    match repeatable("replace", subject, std::slice::from_ref(old)) {
        Value::Symbol(result)
            if result.hash != subject.symbol().hash && subject.symbol().applied & revived == revived =>
        {
            Value::Symbol(Symbol { applied: result.applied & !revived, ..result })
        }
        result => result,
    }
}

/// The text that a pattern such as `^http://` stands for.
fn fixed_start(pattern: &str) -> Option<String> {
    let text = pattern.strip_prefix('^')?.replace(r"\.", ".").replace(r"\/", "/");
    text.chars().all(|c| c.is_alphanumeric() || " #-./:@_".contains(c)).then_some(text)
}

/// Whether a replacement settles: one class of characters becomes at most one character, or is trimmed off an end.
fn leaves_no_match(pattern: &str, new: &str, flags: &[Value]) -> bool {
    let is_global = flags.iter().filter_map(Value::known_text).any(|flags| flags.contains('g'));
    let is_class = |part: &str| match part.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(members) => !members.replace(":]", "").contains(']'),
        // These match between characters, so they match again.
        None if ["^", "$", r"\A", r"\Z", r"\m", r"\M", r"\y", r"\Y"].contains(&part) => false,
        None => part.strip_prefix('\\').unwrap_or(part).chars().count() == 1,
    };
    let trims = |part: &str| {
        part.strip_prefix('^').or(part.strip_suffix('$')).and_then(|run| run.strip_suffix('+')).is_some_and(is_class)
    };
    is_global && new.chars().count() <= 1 && is_class(pattern.strip_suffix('+').unwrap_or(pattern))
        || new.is_empty() && (is_global || !pattern.contains('|')) && pattern.split('|').all(trims)
}
