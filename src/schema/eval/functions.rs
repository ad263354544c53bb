//! Function calls: the project's own, and the built-in ones that guards and backfills use.

use super::casts::array_items;
use super::json;
use crate::schema::model::{ConstraintKind, DataType, Kind, Symbol, Value};
use crate::schema::resolve::{Address, Scope};
use crate::schema::run::{Outcome, Run};
use crate::sql::ast::{self, pg};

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
    "jsonb_build_array",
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

/// Other functions that only compute a value, so that selecting one changes nothing.
const HARMLESS_PREFIXES: &[&str] = &[
    "array_",
    "col_description",
    "current_",
    "currval",
    "date_",
    "enum_",
    "extract",
    "has_",
    "json",
    "lastval",
    "obj_description",
    "pg_advisory_",
    "pg_get_",
    "pg_notify",
    "pg_reload_conf",
    "pg_sleep",
    "pg_stat_",
    "pg_try_",
    "pg_typeof",
    "postgis_",
    "regexp_",
    "row_",
    "st_",
    "to_",
    "unnest",
    "version",
];

impl Run<'_, '_> {
    pub(super) fn call(&mut self, call: &pg::FuncCall) -> Outcome<Value> {
        let name = ast::last_name(&call.funcname);
        if Self::is_aggregate(call) {
            return self.aggregate(name, call);
        }
        if let ("enum_range", [only]) = (name, &call.args[..])
            && let Some(labels) = self.labels_of(only)
        {
            return Ok(labels);
        }
        let for_effect = std::mem::take(&mut self.evaluation.for_effect);
        let arguments = self.values(&call.args);
        self.evaluation.for_effect = for_effect;
        let arguments = arguments?;
        let types: Vec<Option<DataType>> = arguments.iter().map(evident_type).collect();
        if let Some(id) = self.scope().callee(&call.funcname, &types).filter(|&id| self.model[id].routine().is_some()) {
            return self.call_routine(id, &call.args, arguments);
        }
        if let Some(value) = self.stateful_function(name, &arguments)? {
            return Ok(value);
        }
        let known = self.text_function(name, &arguments).or_else(|| self.catalog_function(name, &arguments));
        let known = known.or_else(|| json::function(name, &arguments));
        Ok(known.or_else(|| self.data_function(name, &arguments)).unwrap_or_else(|| {
            if for_effect && !HARMLESS_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
                self.unknown(format!(
                    "it calls {}, which no migration defines",
                    ast::strings(&call.funcname).join(".")
                ));
            }
            Value::uninterpreted(name, &arguments)
        }))
    }

    pub fn clock(&self) -> Value {
        let stamp = self.frames.iter().any(|frame| frame.is_trigger);
        Value::Symbol(Symbol { epoch: self.pass as u8, stamp, not_null: true, ..Symbol::of("now", &[]) })
    }

    pub fn random(&mut self) -> Value {
        self.evaluation.draws += 1;
        let draw = Symbol::of("random", &[Value::Int(self.evaluation.draws)]);
        Value::Symbol(Symbol { epoch: self.pass as u8, random: true, not_null: true, ..draw })
    }

    pub(super) fn current_schema(&self) -> Value {
        self.scope().creation_schema().map_or(Value::Null, |schema| Value::Text(self.model[schema].name.clone()))
    }

    /// The labels of the enum that an expression is cast to.
    fn labels_of(&self, typed: &pg::Node) -> Option<Value> {
        let id = self.scope().data_type(ast::node_as!(typed, TypeCast)?.type_name.as_ref()?).definition()?;
        Some(Value::Array(self.model[id].labels()?.iter().cloned().map(Value::Text).collect()))
    }

    /// Functions that change or read the session, a sequence or the clock.
    fn stateful_function(&mut self, name: &str, arguments: &[Value]) -> Outcome<Option<Value>> {
        Ok(Some(match (name, arguments) {
            ("set_config", [setting, value, is_local]) => {
                match setting.known_text() {
                    Some(setting) => self.set(setting, Some(&self.text_of(value)), *is_local == Value::Bool(true))?,
                    None => self.unknown("it changes a setting whose name is not known"),
                }
                value.clone()
            }
            ("nextval" | "setval", [sequence, rest @ ..]) => {
                match self.cast(sequence.clone(), &DataType::named("regclass"))? {
                    Value::Object(sequence) => self.move_sequence(sequence, rest),
                    Value::Null => Value::Null,
                    _ if name == "nextval" => self.random(),
                    other => Value::doubtful(name, &[other]),
                }
            }
            ("lo_create" | "lo_creat" | "lo_from_bytea" | "lo_unlink", [id, ..]) => {
                self.change_large_object(name == "lo_unlink", id)?
            }
            _ if Scope::is_random(name) => self.random(),
            _ if Scope::reads_clock(name) => self.clock(),
            _ => return Ok(None),
        }))
    }

    fn catalog_function(&mut self, name: &str, arguments: &[Value]) -> Option<Value> {
        Some(match (name, arguments) {
            ("current_schema", []) => self.current_schema(),
            ("current_database", []) => Value::Text(self.session.database.clone()),
            ("current_setting", [setting, ..]) => match setting.known_text()? {
                "server_version_num" => Value::Int(i64::from(self.environment.pg_version.unwrap_or(18)) * 10_000),
                "search_path" => Value::text(&self.session.search_path.join(", ")),
                setting => Value::text(self.session.settings.get(setting)?),
            },
            ("pg_get_serial_sequence", [table, column]) => {
                let table = self.scope().find(&Address::in_text(Kind::Table, table.known_text()?))?;
                let column = self.model.column(table, column.known_text()?).filter(|&id| !self.model[id].assumed)?;
                self.model
                    .sequence_of(column)
                    .map_or(Value::Null, |sequence| Value::text(&self.text_of(&Value::Object(sequence))))
            }
            ("format_type", [data_type, modifiers]) if data_type.is_known() => match modifiers {
                Value::Type(with_modifiers) if with_modifiers.definition().is_none() => {
                    Value::text(&with_modifiers.display(self.model))
                }
                _ => Value::text(&self.text_of(data_type)),
            },
            ("pg_get_function_identity_arguments" | "oidvectortypes", [Value::Object(id)]) => {
                Value::text(&self.model.signature_text(*id))
            }
            ("col_description", [Value::Object(table), Value::Int(number)]) => {
                let column = self.model.columns(*table).nth(usize::try_from(*number).ok()?.checked_sub(1)?)?;
                self.model[column].property("comment").map_or(Value::Null, Value::text)
            }
            ("pg_get_constraintdef", [Value::Object(id), ..]) => {
                let key = self.model[*id].constraint()?;
                let columns: Vec<&str> = key.columns.iter().map(|&column| &*self.model[column].name).collect();
                Value::text(&match key.kind {
                    ConstraintKind::Unique => format!("UNIQUE ({})", columns.join(", ")),
                    ConstraintKind::PrimaryKey => format!("PRIMARY KEY ({})", columns.join(", ")),
                    _ => return None,
                })
            }
            ("obj_description", [Value::Object(id), ..]) => {
                self.model[*id].property("comment").map_or(Value::Null, Value::text)
            }
            (_, [Value::Object(id)]) if name.ends_with("_is_visible") => Value::Bool(self.is_visible(*id)),
            (_, [text]) if name.starts_with("to_reg") => {
                self.evaluation.read_catalog = true;
                match self.registered(
                    &name[3..],
                    text.known_text().or(matches!(text, Value::Text(_)).then_some(&self.text_of(text)))?,
                ) {
                    Ok(found) => found,
                    Err(address) if self.model.open && !self.memory.has_vacated(address.kind, &address.name) => {
                        return None;
                    }
                    Err(_) => Value::Null,
                }
            }
            _ => return None,
        })
    }

    fn data_function(&self, name: &str, arguments: &[Value]) -> Option<Value> {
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
                match new.known_text()?.contains(old.known_text()?) {
                    true => Value::derived(name, arguments),
                    false => repeatable(name, subject, &arguments[1..]),
                }
            }
            ("regexp_replace", [subject, pattern, new, flags @ ..])
                if leaves_no_match(pattern.known_text()?, new.known_text()?, flags) =>
            {
                repeatable(name, subject, &arguments[1..])
            }
            ("array_replace", [subject, rest @ ..]) => repeatable(name, subject, rest),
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
    // Two bits of a small Bloom filter. A clash only hides a change, the same one in both runs.
    let bits = 1 << (applied.hash % 64) | 1 << (applied.hash / 64 % 64);
    if *subject == Value::Null || before.applied & bits == bits && applied.epoch <= before.epoch {
        return subject.clone();
    }
    let result = Symbol::of("repeatable", &[subject.clone(), Value::Symbol(applied)]);
    Value::Symbol(Symbol { applied: before.applied | bits, not_null: before.not_null, ..result })
}

/// Whether a replacement settles: one class of characters becomes at most one character, or is trimmed off an end.
fn leaves_no_match(pattern: &str, new: &str, flags: &[Value]) -> bool {
    let is_global = flags.iter().filter_map(Value::known_text).any(|flags| flags.contains('g'));
    let is_class = |part: &str| match part.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(members) => !members.replace(":]", "").contains(']'),
        None => part.strip_prefix('\\').unwrap_or(part).chars().count() == 1,
    };
    let trims = |part: &str| {
        part.strip_prefix('^').or(part.strip_suffix('$')).and_then(|run| run.strip_suffix('+')).is_some_and(is_class)
    };
    is_global && new.chars().count() <= 1 && is_class(pattern.strip_suffix('+').unwrap_or(pattern))
        || new.is_empty() && (is_global || !pattern.contains('|')) && pattern.split('|').all(trims)
}

fn evident_type(value: &Value) -> Option<DataType> {
    match value {
        Value::Int(_) => Some(DataType::named("int4")),
        Value::Bool(_) => Some(DataType::named("bool")),
        Value::Array(_) => Some(DataType { array: true, ..DataType::named("text") }),
        Value::Text(_) => Some(DataType::named("text")),
        _ => None,
    }
}
