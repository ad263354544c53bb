//! Values in a simulated run. What only the server could compute is held as a symbol.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{DataType, Id, Name, digest};

/// Stands in text for a part that is not known. It is valid in a name, so dynamic SQL still parses.
const HOLE: char = '\u{e000}';
const DOUBTFUL_HOLE: char = '\u{e001}';
/// The part comes from the clock or at random.
const VARYING_HOLE: char = '\u{e002}';
const HOLES: [char; 3] = [HOLE, DOUBTFUL_HOLE, VARYING_HOLE];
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

/// Rows that stand for a table's contents.
#[derive(Debug, Clone, Default)]
pub struct Sample {
    pub rows: Vec<Arc<Row>>,
    /// Inserted rows were left out, to bound the work.
    pub overflowed: bool,
    /// The step that last deleted from it, and whether it was doubtful which rows.
    pub deleted_at: Option<(usize, bool)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// A column that is not here holds whatever it held before the migration.
    pub cells: Vec<(Id, Value)>,
    pub origin: Origin,
    /// The open conditions that are taken to be true of this row.
    pub choices: Vec<u64>,
    /// A step that may or may not have reached it changed it.
    pub doubtful: bool,
    /// The step that inserted it, and the steps that have changed its cells since, in order.
    pub inserted_at: usize,
    pub updated_at: Vec<(Id, usize)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The migration certainly inserts it.
    Inserted,
    /// The migration inserts it if some earlier rows exist.
    Derived,
    /// It stands for any number of rows from before the migration, or none.
    Earlier,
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

    fn size(&self) -> usize {
        if let Self::Array(items) = self { items.iter().map(Self::size).sum::<usize>() + 1 } else { 1 }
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

    /// Its stand-in inside text.
    pub fn hole(self) -> String {
        let marker = match self {
            Self { epoch: 1.., .. } => VARYING_HOLE,
            Self { doubtful: true, .. } => DOUBTFUL_HOLE,
            _ => HOLE,
        };
        format!("{marker}{:06x}", digest((self.hash, self.epoch)) >> 40)
    }
}

/// Text for users, with an ellipsis for each part that is not known.
pub fn readable(text: &str) -> String {
    let mut parts = text.split(HOLES);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |shown, part| shown + "…" + part.get(6..).unwrap_or_default())
}

impl PartialEq for JsonObject {
    fn eq(&self, other: &Self) -> bool {
        self.symbol == other.symbol
    }
}

/// Rows are copied when they change, so their addresses tell.
impl PartialEq for Sample {
    fn eq(&self, other: &Self) -> bool {
        (self.overflowed, self.deleted_at) == (other.overflowed, other.deleted_at)
            && self.rows.iter().map(Arc::as_ptr).eq(other.rows.iter().map(Arc::as_ptr))
    }
}

impl Row {
    pub fn earlier() -> Self {
        Self {
            cells: Vec::new(),
            origin: Origin::Earlier,
            choices: Vec::new(),
            doubtful: false,
            inserted_at: 0,
            updated_at: Vec::new(),
        }
    }

    pub fn get(&self, column: Id) -> Value {
        let written = self.cells.iter().find(|(id, _)| *id == column);
        let original = || Value::Symbol(Symbol { original: true, ..Symbol::of("column", &[Value::Object(column)]) });
        written.map_or_else(original, |(_, value)| value.clone())
    }

    pub fn set(&mut self, column: Id, value: Value) {
        self.cells.retain(|(id, _)| *id != column);
        self.cells.push((column, value));
    }
}
