//! Operators that mean one thing for a JSON object and another for a list. The written operands tell which is meant.

use super::casts::array_items;
use super::repeatable::repeatable;
use super::{Cells, json};
use crate::schema::model::{Category, DefaultValue, Detail, Id, Value};
use crate::schema::resolve::column_name;
use crate::schema::run::Run;
use crate::sql::ast::{self, AsTree, NodeEnum, node_as, pg};

impl Run<'_, '_> {
    /// `None` unless the operation is about JSON.
    pub(super) fn json_operation(&mut self, operation: &pg::AExpr, left: &Value, right: &Value) -> Option<Value> {
        let operator = ast::last_name(&operation.name);
        let both = || [left.clone(), right.clone()];
        let is_built = operator == "||" && builds_object(&operation.rexpr);
        if operator == "||" && (is_built || json::is_object(right)) && self.piles_up(&operation.lexpr, right) {
            return Some(self.binary(operator, left, &Value::Array([right.clone()].into())));
        }
        let ends_in_index = || array_items(right).is_some_and(|path| path.last().and_then(Value::integer).is_some());
        json::operator(operator, left, right).or_else(|| match operator {
            "||" if is_built => Some(repeatable(operator, left, std::slice::from_ref(right))),
            // Objects merge and arrays pile up, and a column may hold either.
            "||" if !right.is_known() && self.is_stored_json(&operation.rexpr) => {
                Some(Value::doubtful(operator, &both()))
            }
            // The next item takes the place of one that is removed by its index.
            "-" if matches!(right, Value::Int(_)) && self.is_stored_json(&operation.lexpr) => {
                Some(Value::derived(operator, &both()))
            }
            "#-" if *left != Value::Null && ends_in_index() => Some(Value::derived(operator, &both())),
            _ => None,
        })
    }

    /// Whether an object is appended to an expression, not merged into it: its type or its default shows that.
    fn piles_up(&self, written: &impl AsTree, object: &Value) -> bool {
        let is_list = |text: &str| text.trim_start().starts_with('[');
        if let Some(coalesce) = node_as!(written, CoalesceExpr) {
            return coalesce.args.iter().any(|argument| self.piles_up(argument, object));
        }
        let Some(column) = self.column_in_sight(written) else {
            return ast::constant(written).is_some_and(|text| is_list(&text));
        };
        match self.category_of(column) {
            Some(Category::Text) => true,
            // `{}` is an empty array too.
            Some(Category::Array) => array_items(object).is_none_or(|items| !items.is_empty()),
            _ => self.model.default_of(column).is_some_and(
                |id| matches!(&self.model[id].detail, Detail::Default(DefaultValue::Constant(text)) if is_list(text)),
            ),
        }
    }

    /// Whether an expression is a JSON column, or a member of one.
    fn is_stored_json(&self, written: &impl AsTree) -> bool {
        match written.tree() {
            Some(NodeEnum::AExpr(operation)) => ["->", "#>"].contains(&ast::last_name(&operation.name)),
            Some(NodeEnum::CoalesceExpr(coalesce)) => {
                coalesce.args.iter().any(|argument| self.is_stored_json(argument))
            }
            _ => self.column_in_sight(written).and_then(|column| self.category_of(column)) == Some(Category::Json),
        }
    }

    pub(super) fn column_in_sight(&self, written: &impl AsTree) -> Option<Id> {
        let name = column_name(written)?;
        self.evaluation.bindings.iter().rev().find_map(|binding| match binding.cells {
            Cells::Table(table, _) => self.model.column(table, name),
            _ => None,
        })
    }

    fn category_of(&self, column: Id) -> Option<Category> {
        Some(self.model[column].data_type()?.category(self.model))
    }
}

/// Whether the right side of `||` makes an object.
fn builds_object(written: &Option<Box<pg::Node>>) -> bool {
    let call = node_as!(written, TypeCast).map_or(written, |cast| &cast.arg);
    node_as!(call, FuncCall).is_some_and(|call| {
        ["hstore", "jsonb_build_object", "jsonb_strip_nulls"].contains(&ast::last_name(&call.funcname))
    })
}
