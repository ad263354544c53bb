//! The types of expressions. `None` wherever PostgreSQL's answer is not certain.

use super::References;
use crate::schema::model::{Category, DataType, Kind};
use crate::sql::ast::{AsTree, NodeEnum, node_as, pg};

/// Each converts by itself to those after it.
const NUMBERS: &[&str] = &["int2", "int4", "int8", "numeric", "float8"];

/// The built-in functions that always give one type.
#[rustfmt::skip]
const FIXED_RESULTS: &[(&str, &[&str])] = &[
    ("bool", &["bool_and", "bool_or", "every", "starts_with"]),
    ("int4", &["array_length", "cardinality", "char_length", "jsonb_array_length", "position", "strpos"]),
    ("int8", &["count", "dense_rank", "nextval", "rank", "row_number"]),
    ("json", &["json_agg", "json_build_array", "json_build_object", "row_to_json", "to_json"]),
    ("jsonb", &["jsonb_agg", "jsonb_build_array", "jsonb_build_object", "jsonb_set", "to_jsonb"]),
    ("text", &["array_to_string", "concat", "concat_ws", "current_setting", "format", "initcap", "left", "md5", "right", "to_char"]),
    ("timestamptz", &["clock_timestamp", "now", "statement_timestamp", "to_timestamp"]),
    ("uuid", &["gen_random_uuid", "uuid_generate_v4", "uuidv7"]),
];

/// These give text for text, and something else for bytes or ranges.
const TEXT_TO_TEXT: &[&str] = &[
    "btrim",
    "lower",
    "ltrim",
    "regexp_replace",
    "replace",
    "rtrim",
    "split_part",
    "string_agg",
    "substr",
    "substring",
    "upper",
];

impl References<'_> {
    pub(super) fn result_of_built_in(&self, name: &str, first: Option<DataType>) -> Option<DataType> {
        if let Some((result, _)) = FIXED_RESULTS.iter().find(|(_, functions)| functions.contains(&name)) {
            return Some(DataType::named(result));
        }
        let first = first?.without_modifiers();
        Some(DataType::named(match (name, first.scalar_name()) {
            ("array_agg", _) => return Some(DataType { array: true, ..first }),
            ("max" | "min", Some("varchar")) => "text",
            ("max" | "min", Some(same)) | ("round" | "sum", Some(same @ ("numeric" | "float8"))) => same,
            ("sum", Some("int2" | "int4")) => "int8",
            ("sum", Some("int8")) | ("avg", Some("int2" | "int4" | "int8" | "numeric")) => "numeric",
            (_, Some("text" | "varchar")) if TEXT_TO_TEXT.contains(&name) => "text",
            _ => return None,
        }))
    }

    pub(super) fn result_of_operator(&self, operator: &str, operands: [Option<DataType>; 2]) -> Option<DataType> {
        let category = |at: usize| operands[at].as_ref().map(|operand| operand.category(self.scope.model));
        let joins_text = |text, other| {
            category(text) == Some(Category::Text) && category(other).is_some_and(|other| other != Category::Array)
        };
        match operator {
            "+" | "-" | "*" | "/" | "%" => wider_number(operands[0].as_ref()?, operands[1].as_ref()?),
            "||" if joins_text(0, 1) || joins_text(1, 0) => Some(DataType::named("text")),
            "->>" | "#>>" => Some(DataType::named("text")),
            "->" | "#>" if category(0) == Some(Category::Json) => {
                operands[0].clone().filter(|json| json.definition().is_none())
            }
            _ => None,
        }
    }

    /// Visits the branches of a `CASE`, a `COALESCE` or the like, and returns the type that they share.
    pub(super) fn common_type(&mut self, branches: &[&NodeEnum]) -> Option<DataType> {
        let (literals, others): (Vec<&NodeEnum>, Vec<_>) = branches.iter().partition(|&&branch| is_untyped(branch));
        let types: Vec<Option<DataType>> = others.into_iter().map(|branch| self.visit(branch)).collect();
        let common = types.into_iter().reduce(shared_type).unwrap_or_else(|| Some(DataType::named("text")))?;
        if literals.is_empty() {
            return Some(common);
        }
        literals.into_iter().for_each(|literal| self.literal(literal, &common));
        let is_domain = common.definition().is_some_and(|id| self.scope.model[id].kind == Kind::Domain);
        (!is_domain).then(|| common.without_modifiers())
    }
}

/// The type of a value that comes from one of two branches.
pub(super) fn shared_type(this: Option<DataType>, that: Option<DataType>) -> Option<DataType> {
    match this.zip(that)? {
        (this, that) if this == that => Some(this),
        (this, that) if (&this.base, this.array) == (&that.base, that.array) => Some(this.without_modifiers()),
        (this, that) => wider_number(&this, &that),
    }
}

pub(super) fn type_of_constant(constant: &pg::AConst) -> Option<DataType> {
    Some(DataType::named(match constant.val.as_ref()? {
        pg::a_const::Val::Ival(_) => "int4",
        pg::a_const::Val::Boolval(_) => "bool",
        pg::a_const::Val::Fval(number) if number.fval.contains('.') => "numeric",
        _ => return None,
    }))
}

/// A quoted literal or `NULL`, which takes the type that its place asks for.
pub(super) fn is_untyped(node: &impl AsTree) -> bool {
    node_as!(node, AConst).is_some_and(|constant| matches!(constant.val, None | Some(pg::a_const::Val::Sval(_))))
}

fn wider_number(this: &DataType, that: &DataType) -> Option<DataType> {
    let rank = |data_type: &DataType| NUMBERS.iter().position(|&name| data_type.scalar_name() == Some(name));
    Some(DataType::named(NUMBERS[rank(this)?.max(rank(that)?)]))
}
