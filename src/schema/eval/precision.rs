//! What a type keeps of a value: its precision, and not its spelling.

use super::operators::number;
use crate::names;
use crate::schema::model::{DataType, Symbol, Value};
use crate::sql::ast::pg::a_const::Val;
use crate::sql::ast::{NodeEnum, node_as};

/// A value as a type holds it.
pub fn rounded(value: Value, to: &DataType) -> Value {
    if let (Some("date"), Value::Symbol(symbol @ Symbol { random: false, .. })) = (to.scalar_name(), &value) {
        return Value::Symbol(Symbol { epoch: 0, ..*symbol });
    }
    let shortened = value.known_text().and_then(|text| match (to.scalar_name()?, &to.modifiers[..]) {
        ("date", _) => day_of(text).map(str::to_owned),
        ("varchar" | "bpchar", &[length]) => {
            text.char_indices().nth(usize::try_from(length).ok()?).map(|(end, _)| text[..end].to_owned())
        }
        ("float4", _) => as_real(text).map(|real| real.to_string()),
        ("int2" | "int4" | "int8", _) | ("numeric", [_]) => to_scale(text, 0),
        ("numeric", &[_, scale @ 0..=9]) => to_scale(text, scale),
        _ => None,
    });
    shortened.map_or(value, |text| Value::text(&text))
}

/// A literal takes the type of what it is compared with: a name has a greatest length, and `1.50` is `1.5`.
pub fn as_compared(written: Option<&NodeEnum>, value: Value, other: &Value) -> Value {
    let is_same = match written.and_then(|tree| node_as!(tree, AConst)?.val.as_ref()) {
        Some(Val::Sval(literal)) => other.known_text().is_some_and(|held| {
            let text = literal.sval.as_str();
            held == names::truncate(text)
                || day_of(text) == Some(held)
                || as_real(text).is_some_and(|real| real.to_string() == held)
        }),
        // Longer numbers would lose digits.
        Some(Val::Fval(text)) if text.fval.len() > f64::DIGITS as usize => false,
        Some(Val::Fval(_) | Val::Ival(_)) => number(other).is_some() && number(other) == number(&value),
        _ => false,
    };
    if is_same { other.clone() } else { value }
}

/// One spelling for all the texts that a type takes for the same value.
pub fn canonical(value: Value, type_name: &str) -> Value {
    let respelt = match (type_name, &value) {
        ("citext" | "uuid" | "jsonb", Value::Array(items)) => {
            return Value::Array(items.iter().map(|item| canonical(item.clone(), type_name)).collect());
        }
        ("citext" | "uuid", _) => value.known_text().map(str::to_lowercase),
        ("jsonb", _) => value.known_text().and_then(|text| {
            let mut json: serde_json::Value = serde_json::from_str(text).ok()?;
            json.sort_all_objects();
            Some(json.to_string())
        }),
        _ => None,
    };
    respelt.map_or(value, |text| Value::text(&text))
}

/// The date of a timestamp that is past midnight.
fn day_of(text: &str) -> Option<&str> {
    let (day, time) = text.split_once([' ', 'T'])?;
    let is_past_midnight = time.split(['+', '-']).next()?.contains(|digit| ('1'..='9').contains(&digit));
    (is_past_midnight && day.parse::<jiff::civil::Date>().is_ok()).then_some(day)
}

/// The nearest `real`, if that is another number.
fn as_real(text: &str) -> Option<f64> {
    let exact = text.parse::<f64>().ok().filter(|exact| exact.is_finite())?;
    Some(f64::from(exact as f32)).filter(|&real| real != exact)
}

fn to_scale(text: &str, scale: i32) -> Option<String> {
    let (unit, exact) = (10_f64.powi(scale), text.parse::<f64>().ok()?);
    (text.split_once('.')?.1.len() > scale as usize).then(|| ((exact * unit).round() / unit).to_string())
}
