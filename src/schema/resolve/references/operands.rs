//! Calls, operators and literals, whose meaning depends on the types that they meet.

use super::{Missing, References};
use crate::schema::model::{Category, DataType, Id, Kind};
use crate::schema::resolve::Address;
use crate::sql::ast::{self, AsTree, each_as, node_as, pg};

/// Functions that take an argument of any type.
const POLYMORPHIC: &[&str] = &[
    "array_agg",
    "concat",
    "concat_ws",
    "count",
    "format",
    "json_agg",
    "json_build_array",
    "json_build_object",
    "jsonb_agg",
    "jsonb_build_array",
    "jsonb_build_object",
    "max",
    "min",
    "pg_typeof",
    "quote_literal",
    "to_json",
    "to_jsonb",
];

impl References<'_> {
    /// Visits an expression, and returns it too if it is a bare column.
    fn visit_bare(&mut self, node: &impl AsTree) -> (Option<Id>, Option<DataType>) {
        match node_as!(node, ColumnRef) {
            Some(reference) => self.column(&reference.fields),
            None => (None, self.visit(node)),
        }
    }

    /// Visits an expression whose type must suit its place.
    pub(super) fn operand(&mut self, node: &impl AsTree) -> Option<DataType> {
        let (column, data_type) = self.visit_bare(node);
        self.note_type(column, &data_type);
        data_type
    }

    fn note_type(&mut self, column: Option<Id>, data_type: &Option<DataType>) {
        self.typed.extend(column.zip(data_type.as_ref().map(|data_type| data_type.category(self.scope.model))));
    }

    pub(super) fn call(&mut self, call: &pg::FuncCall) -> Option<DataType> {
        let name = ast::last_name(&call.funcname);
        let any_type = POLYMORPHIC.contains(&name) || name == "timezone";
        let argument = |node| if any_type { self.visit(node) } else { self.operand(node) };
        let arguments: Vec<_> = call.args.iter().map(argument).collect();
        self.visit(&call.agg_filter);
        self.visit_all(&call.agg_order);
        if let Some(window) = &call.over {
            self.visit_all(&window.partition_clause);
            self.visit_all(&window.order_clause);
        }
        if let ("nextval" | "setval" | "currval", Some(first)) = (name, call.args.first()) {
            self.literal(first, &DataType::named("regclass"));
        }
        let callee = self.scope.callee(&call.funcname, &arguments);
        self.used.extend(callee.or_else(|| self.scope.extension_with(name)));
        if callee.is_none() {
            self.missing.push(Missing { address: Address::listed(Kind::Function, &call.funcname), host: None });
        }
        self.scope.model[callee?].routine()?.returns.clone()
    }

    pub(super) fn operation(&mut self, operation: &pg::AExpr) {
        let operator = ast::last_name(&operation.name);
        if ["=", "<>", "<", ">", "<=", ">="].contains(&operator) && operation.kind() != pg::AExprKind::AexprOpAny {
            let listed = ast::items(&operation.rexpr);
            let single = operation.rexpr.as_deref().filter(|_| listed.is_empty());
            return self.comparison(&operation.lexpr, listed.iter().chain(single));
        }
        for side in [&operation.lexpr, &operation.rexpr] {
            // Text can be joined to anything.
            drop(if operator == "||" { self.visit(side) } else { self.operand(side) });
        }
        self.used.extend(self.scope.lookup(Kind::Operator, None, operator));
    }

    fn comparison<'n>(&mut self, left: &impl AsTree, others: impl Iterator<Item = &'n pg::Node>) {
        let model = self.scope.model;
        let (left_column, left_type) = self.visit_bare(left);
        for right in others {
            let (right_column, right_type) = self.visit_bare(right);
            match (&left_type, &right_type) {
                (Some(this), Some(that)) if this.category(model) != that.category(model) => {
                    self.note_type(left_column, &left_type);
                    self.note_type(right_column, &right_type);
                    self.misfits.push((format!("a value of type {}", that.display(model)), this.display(model)));
                }
                (Some(this), None) => self.literal(right, this),
                (None, Some(that)) => self.literal(left, that),
                _ => {}
            }
        }
    }

    pub(super) fn case(&mut self, case: &pg::CaseExpr) {
        let tests = each_as!(case.args, CaseWhen).filter_map(|arm| arm.expr.as_deref());
        if case.arg.is_some() {
            self.comparison(&case.arg, tests);
        } else {
            tests.for_each(|test| drop(self.operand(test)));
        }
        each_as!(case.args, CaseWhen).for_each(|arm| drop(self.visit(&arm.result)));
        self.visit(&case.defresult);
    }

    /// Checks a quoted literal against the type that it is read as.
    pub fn literal(&mut self, node: &impl AsTree, data_type: &DataType) {
        let Some(pg::a_const::Val::Sval(pg::String { sval: text })) =
            node_as!(node, AConst).and_then(|c| c.val.as_ref())
        else {
            return;
        };
        let model = self.scope.model;
        if data_type.scalar_name() == Some("regclass") {
            let address = Address::in_text(Kind::Table, text);
            return match self.scope.find(&address) {
                Some(relation) => self.used.push(relation),
                None if address.name.starts_with("pg_") => {}
                None => self.missing.push(Missing { address, host: None }),
            };
        }
        let labels = data_type.definition().filter(|_| !data_type.array).and_then(|id| model[id].labels());
        self.labels.extend(labels.and(data_type.definition()).map(|id| (id, text.clone())));
        let fits = match data_type.category(model) {
            Category::Enum => labels.is_none_or(|labels| labels.iter().any(|label| **label == **text)),
            Category::Number => text.trim().parse::<f64>().is_ok(),
            Category::Boolean => crate::schema::eval::parse_boolean(text).is_some(),
            Category::Uuid => text.bytes().filter(u8::is_ascii_hexdigit).count() == 32,
            Category::Array => text.trim_start().starts_with(['{', '[']),
            Category::Time | Category::Json => !text.trim().is_empty(),
            Category::Text | Category::Other => true,
        };
        if !fits {
            self.misfits.push((format!("'{text}'"), data_type.display(model)));
        }
    }
}
