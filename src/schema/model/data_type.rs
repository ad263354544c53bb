//! Types as columns and signatures hold them.

use serde::{Deserialize, Serialize};

use super::{Detail, Id, Model, Name};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataType {
    pub base: BaseType,
    pub array: bool,
    /// Such as a length, or a precision and a scale. A signature has none.
    pub modifiers: Vec<i32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum BaseType {
    /// Built in or from an extension, under its name in `pg_type`: `int4`, not `integer`.
    Named(Name),
    Defined(Id),
}

/// Types in one category accept much the same operators and literals.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Category {
    Text,
    Number,
    Boolean,
    Time,
    Json,
    Uuid,
    Enum,
    Array,
    Other,
}

/// The names in `pg_type` that SQL spells another way.
const SPELLINGS: &[(&str, &str)] = &[
    ("bool", "boolean"),
    ("bpchar", "character"),
    ("float4", "real"),
    ("float8", "double precision"),
    ("int2", "smallint"),
    ("int4", "integer"),
    ("int8", "bigint"),
    ("time", "time without time zone"),
    ("timestamp", "timestamp without time zone"),
    ("timestamptz", "timestamp with time zone"),
    ("timetz", "time with time zone"),
    ("varbit", "bit varying"),
    ("varchar", "character varying"),
];

const OTHER_BUILT_IN: &[&str] = &[
    "bit",
    "box",
    "bytea",
    "char",
    "cidr",
    "circle",
    "date",
    "daterange",
    "inet",
    "int4range",
    "int8range",
    "interval",
    "json",
    "jsonb",
    "line",
    "lseg",
    "macaddr",
    "money",
    "name",
    "numeric",
    "numrange",
    "oid",
    "path",
    "point",
    "polygon",
    "record",
    "regclass",
    "text",
    "trigger",
    "tsquery",
    "tsrange",
    "tstzrange",
    "tsvector",
    "uuid",
    "void",
    "xml",
];

impl DataType {
    pub fn named(name: &str) -> Self {
        Self { base: BaseType::Named(name.into()), array: false, modifiers: Vec::new() }
    }

    pub fn defined(id: Id) -> Self {
        Self { base: BaseType::Defined(id), array: false, modifiers: Vec::new() }
    }

    /// Whether an unqualified name means a type in `pg_catalog`.
    pub fn is_built_in(name: &str) -> bool {
        OTHER_BUILT_IN.contains(&name) || SPELLINGS.iter().any(|(internal, _)| *internal == name)
    }

    pub fn without_modifiers(self) -> Self {
        Self { modifiers: Vec::new(), ..self }
    }

    /// The name of a type that the model does not define, unless this is an array of it.
    pub fn scalar_name(&self) -> Option<&str> {
        match &self.base {
            BaseType::Named(name) if !self.array => Some(name),
            _ => None,
        }
    }

    pub fn definition(&self) -> Option<Id> {
        if let BaseType::Defined(id) = self.base { Some(id) } else { None }
    }

    /// As PostgreSQL prints it, with a defined type's schema.
    pub fn display(&self, model: &Model) -> String {
        let base = match &self.base {
            BaseType::Defined(id) => model.qualified_name(*id),
            BaseType::Named(name) => {
                SPELLINGS.iter().find(|(internal, _)| *internal == &**name).map_or(&**name, |(_, sql)| sql).to_owned()
            }
        };
        let modifiers = match self.modifiers.iter().map(i32::to_string).collect::<Vec<_>>().join(",") {
            listed if listed.is_empty() => listed,
            listed => format!("({listed})"),
        };
        let (name, zone) = base.split_at(base.find(" with").unwrap_or(base.len()));
        format!("{name}{modifiers}{zone}{}", if self.array { "[]" } else { "" })
    }

    /// Whether a value of this type can be stored as another without a cast.
    pub fn assigns_to(&self, other: &Self, model: &Model) -> bool {
        let is_enum = |data_type: &Self| data_type.definition().is_some_and(|id| model[id].labels().is_some());
        let are_other_enums = is_enum(self) && is_enum(other) && self.base != other.base;
        other.category(model) == Category::Text || self.category(model) == other.category(model) && !are_other_enums
    }

    pub fn category(&self, model: &Model) -> Category {
        match &self.base {
            _ if self.array => Category::Array,
            BaseType::Defined(id) => match &model[*id].detail {
                Detail::Labels(_) => Category::Enum,
                Detail::Domain(base) => base.category(model),
                _ => Category::Other,
            },
            BaseType::Named(name) => match &**name {
                "text" | "varchar" | "bpchar" | "citext" | "name" => Category::Text,
                "int2" | "int4" | "int8" | "numeric" | "float4" | "float8" => Category::Number,
                "bool" => Category::Boolean,
                "date" | "timestamp" | "timestamptz" => Category::Time,
                "json" | "jsonb" => Category::Json,
                "uuid" => Category::Uuid,
                _ => Category::Other,
            },
        }
    }
}
