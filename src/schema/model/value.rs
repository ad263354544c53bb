//! Values in a simulated run. What only the server could compute is held as a symbol.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::holes::{DOUBTFUL_HOLE, HOLE, HOLES};
use super::{DataType, Id, Name, digest};

const MAX_ITEMS: usize = 20_000;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Text(Name),
    /// An OID, or a `regclass` and its like.
    Object(Id),
    Type(Box<DataType>),
    Array(Arc<[Value]>),
    Record(Arc<[(Name, Value)]>),
    Json(Arc<JsonObject>),
    Symbol(Symbol),
}

/// A JSON object of which some keys are known.
#[derive(Debug)]
pub struct JsonObject {
    /// What holds the other keys, if there may be any.
    pub rest: Option<Value>,
    pub keys: JsonKeys,
    /// Worked out once, because objects nest.
    symbol: Symbol,
}

/// `None` for a key that is known to be absent.
pub type JsonKeys = BTreeMap<Name, Option<Value>>;

/// Equal symbols are equal values. Different ones differ in general, unless one is doubtful.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Symbol {
    /// Identifies the computation and its inputs.
    pub hash: u64,
    /// The run whose clock or random numbers went into it; 0 for none.
    pub epoch: u8,
    pub random: bool,
    /// It comes from the clock as a trigger read it.
    pub stamp: bool,
    /// It came through a function that is not understood.
    pub doubtful: bool,
    pub not_null: bool,
    /// It is a column's value from before the migration, untouched.
    pub original: bool,
    pub at_least: Option<i32>,
    /// What a condition is, or whether a count is above zero, given that earlier tables hold rows.
    pub presumed: Option<bool>,
    /// For a sum, the hash of its second term.
    pub addend: u64,
    /// One bit for each repeatable operation, such as `lower`, that it has been through.
    pub applied: u64,
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    /// One with too many items, nested ones included, is not followed.
    pub fn array(items: Vec<Self>) -> Self {
        let is_small = items.iter().map(Self::size).sum::<usize>() <= MAX_ITEMS;
        if is_small { Self::Array(items.into()) } else { Self::doubtful("array", &items) }
    }

    /// How many items and keys an operation on it may have to go through.
    pub fn size(&self) -> usize {
        match self {
            Self::Array(items) => items.iter().map(Self::size).sum::<usize>() + 1,
            Self::Json(object) => object.keys.len() + 1,
            _ => 1,
        }
    }

    /// The result of an operation that cannot be carried out here.
    pub fn derived(operation: &str, inputs: &[Self]) -> Self {
        Self::Symbol(Symbol::of(operation, inputs))
    }

    /// As `derived`, for an operation whose effect on its own result is unknown.
    pub fn doubtful(operation: &str, inputs: &[Self]) -> Self {
        Self::Symbol(Symbol { doubtful: true, ..Symbol::of(operation, inputs) })
    }

    /// The result of a function that is not understood. Doubt arises only once it meets what the migration computed.
    pub fn uninterpreted(operation: &str, inputs: &[Self]) -> Self {
        let is_original = |input: &Self| input.symbol().original;
        let is_sure =
            inputs.iter().any(is_original) && inputs.iter().all(|input| input.is_known() || is_original(input));
        if is_sure { Self::derived(operation, inputs) } else { Self::doubtful(operation, inputs) }
    }

    pub fn json(rest: Option<Self>, mut keys: JsonKeys) -> Self {
        keys.retain(|_, value| value.is_some() || rest.is_some());
        let entries =
            keys.iter().flat_map(|(key, value)| [Self::Text(key.clone()), value.clone().unwrap_or(Self::Null)]);
        let symbol =
            Symbol { not_null: true, ..Symbol::of("json", &rest.iter().cloned().chain(entries).collect::<Vec<_>>()) };
        match rest {
            Some(rest) if keys.is_empty() => rest,
            rest => Self::Json(Arc::new(JsonObject { rest, keys, symbol })),
        }
    }

    /// Whether all of it is known.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Symbol(_) | Self::Json(_) => false,
            Self::Text(text) => !text.contains(HOLES),
            Self::Array(items) => items.iter().all(Self::is_known),
            Self::Record(fields) => fields.iter().all(|(_, value)| value.is_known()),
            _ => true,
        }
    }

    /// Whether text has a part that could be anything, rather than just something new each time.
    pub fn has_unknown_part(&self) -> bool {
        matches!(self, Self::Text(text) if text.contains([HOLE, DOUBTFUL_HOLE]))
    }

    pub fn known_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) if self.is_known() => Some(text),
            _ => None,
        }
    }

    pub fn integer(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { self.known_text()?.trim().parse().ok() }
    }

    pub fn symbol(&self) -> Symbol {
        let plain = |hash| Symbol { hash, not_null: true, ..Symbol::default() };
        match self {
            Self::Symbol(symbol) => *symbol,
            Self::Json(object) => object.symbol,
            Self::Null => Symbol::default(),
            Self::Bool(flag) => plain(digest(flag)),
            Self::Int(number) => plain(digest(number.to_string().as_str())),
            Self::Text(text) => Symbol { doubtful: text.contains(DOUBTFUL_HOLE), ..plain(digest(&**text)) },
            Self::Object(id) => plain(digest(id)),
            Self::Type(data_type) => plain(digest(format!("{data_type:?}"))),
            Self::Array(items) => Symbol { not_null: true, ..Symbol::of("array", items) },
            Self::Record(fields) => {
                Symbol::of("row", &fields.iter().map(|(_, value)| value.clone()).collect::<Vec<_>>())
            }
        }
    }

    /// Whether two values are certainly the same, nulls included.
    pub fn is_same(&self, other: &Self) -> bool {
        let (this, that) = (self.symbol(), other.symbol());
        (this.hash, this.epoch) == (that.hash, that.epoch)
    }
}

impl Symbol {
    pub fn of(operation: &str, inputs: &[Value]) -> Self {
        let start = Self { hash: digest(operation), ..Self::default() };
        inputs.iter().map(Value::symbol).fold(start, |result, input| Self {
            hash: digest((result.hash, input.hash)),
            epoch: result.epoch.max(input.epoch),
            random: result.random || input.random,
            stamp: result.stamp || input.stamp,
            doubtful: result.doubtful || input.doubtful,
            ..result
        })
    }

    /// The opposite condition.
    pub fn negated(self) -> Self {
        Self { hash: !self.hash, presumed: self.presumed.map(|holds| !holds), ..self }
    }

    pub fn sum(left: Self, right: Self) -> Self {
        Self { addend: right.hash, ..Self::of("+", &[Value::Symbol(left), Value::Symbol(right)]) }
    }

    /// Whether this is an earlier value plus what had been added to that one too.
    pub fn grows_from(self, earlier: Self) -> bool {
        let addend = Self { hash: self.addend, ..Self::default() };
        [earlier.addend, earlier.hash].contains(&self.addend) && Self::sum(earlier, addend).hash == self.hash
    }
}

impl PartialEq for JsonObject {
    fn eq(&self, other: &Self) -> bool {
        self.symbol == other.symbol
    }
}
