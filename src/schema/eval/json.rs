//! JSON objects, key by key. A known member is held as its JSON text.

use super::casts::array_items;
use super::repeatable::repeatable;
use crate::schema::model::{JsonKeys, Name, Value};

/// An object's known keys, and what holds the others.
struct Parts {
    rest: Option<Value>,
    keys: JsonKeys,
}

/// `None` unless the operands show that it works on JSON objects.
pub fn operator(operator: &str, left: &Value, right: &Value) -> Option<Value> {
    match operator {
        "||" => merged(left, right),
        "->" => member(left, key(right)?),
        "->>" => member(left, key(right)?).map(as_text),
        "#>" => path(right)?.iter().try_fold(left.clone(), |object, key| member(&object, key)),
        "#>>" => self::operator("#>", left, right).map(as_text),
        "-" => match right {
            Value::Array(_) => {
                path(right)?.into_iter().try_fold(left.clone(), |object, key| with(&object, &[key], None))
            }
            _ => with(left, &[key(right)?.into()], None),
        },
        "#-" => with(left, &path(right)?, None),
        "?" => match look_up(left, key(right)?)? {
            Ok(found) => Some(Value::Bool(found.is_some())),
            Err(rest) => Some(Value::uninterpreted(operator, &[rest, right.clone()])),
        },
        "@>" => holds_all(&object(left)?.keys, &object(right)?.keys).then_some(Value::Bool(true)),
        _ => None,
    }
}

pub fn function(name: &str, arguments: &[Value]) -> Option<Value> {
    match (name, arguments) {
        ("json_build_object" | "jsonb_build_object", _) => {
            let entry = |pair: &[Value]| Some((pair[0].known_text()?.into(), Some(as_json(pair.get(1)?))));
            Some(Value::json(None, arguments.chunks(2).map(entry).collect::<Option<_>>()?))
        }
        ("jsonb_build_array", _) => Some(Value::array(arguments.to_vec())),
        ("jsonb_typeof", [Value::Array(_)]) => Some(Value::text("array")),
        ("jsonb_typeof", [Value::Json(_)]) => Some(Value::text("object")),
        ("jsonb_set", [_, _, Value::Null, ..]) => Some(Value::Null),
        ("jsonb_set", [object, keys, new] | [object, keys, new, Value::Bool(true)]) => {
            with(object, &path(keys)?, Some(as_json(new)))
        }
        _ => None,
    }
}

pub fn is_object(value: &Value) -> bool {
    object(value).is_some()
}

fn merged(left: &Value, right: &Value) -> Option<Value> {
    match (object(left), object(right)) {
        (_, Some(Parts { rest: None, keys })) if keys.is_empty() => Some(left.clone()),
        (_, Some(Parts { rest: None, keys: new })) => {
            let Parts { rest, mut keys } = object_or_unknown(left)?;
            if holds_all(&keys, &new) {
                return Some(left.clone());
            }
            keys.extend(new);
            Some(Value::json(rest, keys))
        }
        // Defaults, under whatever the object has.
        (Some(Parts { rest: None, keys: defaults }), _) => {
            let Parts { rest, mut keys } = object_or_unknown(right)?;
            keys.iter_mut()
                .filter(|(_, value)| value.is_none())
                .for_each(|(key, value)| *value = defaults.get(key).cloned().flatten());
            Some(Value::json(Some(repeatable("defaults", &rest?, std::slice::from_ref(left))), keys))
        }
        (None, None) => None,
        _ => Some(Value::doubtful("||", &[left.clone(), right.clone()]))
            .filter(|_| !left.is_known() && !right.is_known()),
    }
}

fn holds_all(held: &JsonKeys, wanted: &JsonKeys) -> bool {
    wanted
        .iter()
        .all(|(key, value)| matches!((held.get(key), value), (Some(Some(held)), Some(value)) if held.is_same(value)))
}

/// The object with another value at a path, or none.
fn with(old: &Value, path: &[Name], new: Option<Value>) -> Option<Value> {
    let ((key, deeper), Parts { rest, mut keys }) = (path.split_first()?, object_or_unknown(old)?);
    let new = if deeper.is_empty() { new } else { Some(with(&member(old, key)?, deeper, new)?) };
    let is_unchanged = match (look_up(old, key)?, &new) {
        (Ok(Some(held)), Some(new)) => held.is_same(new),
        (held, new) => matches!((held, new), (Ok(None), None)),
    };
    keys.insert(key.clone(), new);
    Some(if is_unchanged { old.clone() } else { Value::json(rest, keys) })
}

/// A key's value or its absence; else the unknown part that would have it.
fn look_up(object: &Value, key: &str) -> Option<Result<Option<Value>, Value>> {
    let Parts { rest, mut keys } = object_or_unknown(object)?;
    Some(keys.remove(key).map_or_else(|| rest.map_or(Ok(None), Err), Ok))
}

fn member(object: &Value, key: &str) -> Option<Value> {
    Some(match look_up(object, key)? {
        Ok(found) => found.unwrap_or(Value::Null),
        Err(rest) => Value::uninterpreted("->", &[rest, Value::text(key)]),
    })
}

fn object(value: &Value) -> Option<Parts> {
    if let Value::Json(object) = value {
        return Some(Parts { rest: object.rest.clone(), keys: object.keys.clone() });
    }
    let text = value.known_text().filter(|text| text.trim_start().starts_with('{'))?;
    let members: serde_json::Map<_, _> = serde_json::from_str(text).ok()?;
    let keys = members.iter().map(|(key, member)| (key.as_str().into(), Some(Value::text(&member.to_string()))));
    Some(Parts { rest: None, keys: keys.collect() })
}

fn object_or_unknown(value: &Value) -> Option<Parts> {
    object(value).or_else(|| {
        matches!(value, Value::Symbol(_)).then(|| Parts { rest: Some(value.clone()), keys: JsonKeys::new() })
    })
}

/// What starts like a number is an array's index, an interval or a date.
fn key(value: &Value) -> Option<&str> {
    value.known_text().filter(|text| !text.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '.'))
}

fn path(keys: &Value) -> Option<Vec<Name>> {
    array_items(keys)?.iter().map(|item| key(item).map(Name::from)).collect()
}

fn as_json(value: &Value) -> Value {
    let json = match (value, value.known_text()) {
        (Value::Null, _) => serde_json::Value::Null,
        (Value::Bool(flag), _) => (*flag).into(),
        (_, Some(text)) => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
        _ => return value.clone(),
    };
    Value::text(&json.to_string())
}

fn as_text(member: Value) -> Value {
    match member.known_text().and_then(|json| serde_json::from_str(json).ok()) {
        Some(serde_json::Value::Null) => Value::Null,
        Some(serde_json::Value::String(text)) => Value::text(&text),
        _ => member,
    }
}
