//! What an expression or a query uses, as PostgreSQL finds out before it runs one.

use super::{Address, Scope, column_name, output_name};
use crate::schema::model::{BaseType, Category, DataType, Id, Kind, Name};
use crate::sql::ast::{self, AsTree, NodeEnum, each_as, node_as, pg};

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

pub struct References<'a> {
    scope: Scope<'a>,
    /// Tells a PL/pgSQL variable from a column.
    is_variable: &'a dyn Fn(&str) -> bool,
    /// The sources in sight, outermost query first.
    levels: Vec<Vec<Source>>,
    ctes: Vec<Source>,
    pub used: Vec<Id>,
    pub missing: Vec<Missing>,
    /// Columns that an operator or a function takes, so that their type matters.
    pub typed: Vec<(Id, Category)>,
    /// Literals that the type they meet does not accept, each with that type's name.
    pub misfits: Vec<(String, String)>,
    /// Literals that are read as an enum, each with that enum.
    pub labels: Vec<(Id, String)>,
}

#[derive(Debug)]
pub struct Missing {
    pub address: Address,
    /// For a column, the only relation that could hold it.
    pub host: Option<Id>,
}

/// A column of a query's result.
#[derive(Debug, Clone)]
pub struct Output {
    pub name: Name,
    pub data_type: Option<DataType>,
}

#[derive(Debug, Clone, Default)]
struct Source {
    alias: Name,
    relation: Option<Id>,
    outputs: Vec<Output>,
    /// It may have further columns.
    open: bool,
}

impl<'a> References<'a> {
    pub fn new(scope: Scope<'a>, is_variable: &'a dyn Fn(&str) -> bool) -> Self {
        let (used, missing, typed, misfits, labels) = Default::default();
        Self { scope, is_variable, levels: vec![Vec::new()], ctes: Vec::new(), used, missing, typed, misfits, labels }
    }

    /// Brings a relation's columns into sight, for the expressions that follow.
    pub fn see(&mut self, relation: Id, alias: &str) {
        let open = self.scope.model[relation].assumed;
        self.add_source(Source { alias: alias.into(), relation: Some(relation), outputs: Vec::new(), open });
    }

    pub fn type_name(&mut self, written: &pg::TypeName) -> DataType {
        let data_type = self.scope.data_type(written);
        self.used.extend(self.scope.provider(&data_type));
        if matches!(&data_type.base, BaseType::Named(name) if !DataType::is_built_in(name)) && !written.pct_type {
            self.missing.push(Missing { address: Address::listed(Kind::Type, &written.names), host: None });
        }
        data_type
    }

    /// Any expression or statement. Returns its type where that is plain to see.
    pub fn visit(&mut self, node: &impl AsTree) -> Option<DataType> {
        use pg::a_const::Val;
        match node.tree()? {
            NodeEnum::ColumnRef(reference) => return self.column(&reference.fields).1,
            NodeEnum::AConst(constant) => match constant.val {
                Some(Val::Ival(_)) => return Some(DataType::named("int4")),
                Some(Val::Boolval(_)) => return Some(DataType::named("bool")),
                _ => {}
            },
            NodeEnum::TypeCast(cast) => {
                self.visit(&cast.arg);
                let data_type = self.type_name(cast.type_name.as_ref()?);
                self.literal(&cast.arg, &data_type);
                return Some(data_type);
            }
            NodeEnum::FuncCall(call) => return self.call(call),
            NodeEnum::AExpr(operation) => self.operation(operation),
            NodeEnum::BoolExpr(operation) => operation.args.iter().for_each(|operand| drop(self.operand(operand))),
            NodeEnum::CaseExpr(case) => self.case(case),
            NodeEnum::IndexElem(key) => {
                let class = Some(ast::last_name(&key.opclass)).filter(|class| !class.is_empty());
                self.used.extend(class.and_then(|class| {
                    self.scope.lookup(Kind::OperatorClass, None, class).or_else(|| self.scope.extension_with(class))
                }));
                drop(if key.name.is_empty() { self.visit(&key.expr) } else { self.unqualified(&key.name).1 });
            }
            NodeEnum::StatsElem(key) if !key.name.is_empty() => drop(self.unqualified(&key.name)),
            NodeEnum::SelectStmt(_)
            | NodeEnum::InsertStmt(_)
            | NodeEnum::UpdateStmt(_)
            | NodeEnum::DeleteStmt(_)
            | NodeEnum::MergeStmt(_) => drop(self.query(node)),
            other => ast::for_each_child(other, &mut |child| drop(self.visit(child))),
        }
        None
    }

    /// The result's columns, and whether there may be more.
    pub fn query(&mut self, node: &impl AsTree) -> (Vec<Output>, bool) {
        self.nested(|this| match node.tree() {
            Some(NodeEnum::SelectStmt(select)) => this.select(select),
            Some(NodeEnum::InsertStmt(insert)) => {
                this.with(&insert.with_clause);
                this.query(&insert.select_stmt);
                let target = this.target(&insert.relation, &insert.cols);
                this.inserted_literals(target, insert);
                if let Some(conflict) = &insert.on_conflict_clause {
                    conflict.infer.iter().for_each(|arbiter| this.visit_all(&arbiter.index_elems));
                    target.into_iter().for_each(|table| this.see(table, "excluded"));
                    this.assignments(target, &conflict.target_list);
                    this.visit(&conflict.where_clause);
                }
                this.outputs(ast::returned(&insert.returning_clause))
            }
            Some(NodeEnum::UpdateStmt(update)) => {
                this.with(&update.with_clause);
                let target = this.target(&update.relation, &[]);
                update.from_clause.iter().for_each(|item| this.source(item));
                this.assignments(target, &update.target_list);
                this.operand(&update.where_clause);
                this.outputs(ast::returned(&update.returning_clause))
            }
            Some(NodeEnum::DeleteStmt(delete)) => {
                this.with(&delete.with_clause);
                this.target(&delete.relation, &[]);
                delete.using_clause.iter().for_each(|item| this.source(item));
                this.operand(&delete.where_clause);
                this.outputs(ast::returned(&delete.returning_clause))
            }
            Some(NodeEnum::MergeStmt(merge)) => {
                this.with(&merge.with_clause);
                let target = this.target(&merge.relation, &[]);
                this.source(&merge.source_relation);
                this.visit(&merge.join_condition);
                for clause in each_as!(merge.merge_when_clauses, MergeWhenClause) {
                    this.visit(&clause.condition);
                    this.assignments(target, &clause.target_list);
                    this.visit_all(&clause.values);
                }
                this.outputs(ast::returned(&merge.returning_clause))
            }
            _ => (Vec::new(), true),
        })
    }

    pub fn visit_all(&mut self, nodes: &[pg::Node]) {
        nodes.iter().for_each(|node| drop(self.visit(node)));
    }

    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let ctes = self.ctes.len();
        self.levels.push(Vec::new());
        let result = work(self);
        self.levels.pop();
        self.ctes.truncate(ctes);
        result
    }

    fn add_source(&mut self, source: Source) {
        self.levels.last_mut().into_iter().zip([source]).for_each(|(level, source)| level.push(source));
    }

    fn select(&mut self, select: &pg::SelectStmt) -> (Vec<Output>, bool) {
        self.with(&select.with_clause);
        if let (Some(left), Some(right)) = (&select.larg, &select.rarg) {
            self.nested(|this| this.select(right));
            return self.nested(|this| this.select(left));
        }
        if let Some(first) = select.values_lists.first() {
            self.visit_all(&select.values_lists);
            let column = |number| Output { name: format!("column{number}").into(), data_type: None };
            return ((1..=ast::items(first).len()).map(column).collect(), false);
        }
        select.from_clause.iter().for_each(|item| self.source(item));
        let (outputs, open) = self.outputs(&select.target_list);
        self.operand(&select.where_clause);
        self.visit(&select.having_clause);
        // These clauses may also name an output.
        self.add_source(Source { outputs: outputs.clone(), ..Source::default() });
        for clause in [&select.group_clause, &select.sort_clause, &select.distinct_clause, &select.window_clause] {
            self.visit_all(clause);
        }
        (outputs, open)
    }

    fn with(&mut self, clause: &Option<pg::WithClause>) {
        for cte in each_as!(ast::ctes(clause), CommonTableExpr) {
            let alias: Name = cte.ctename.as_str().into();
            if clause.as_ref().is_some_and(|with| with.recursive) {
                self.ctes.push(Source { alias: alias.clone(), open: true, ..Source::default() });
            }
            let (outputs, open) = self.query(&cte.ctequery);
            self.ctes.push(Source { alias, relation: None, outputs: renamed(outputs, &cte.aliascolnames), open });
        }
    }

    fn source(&mut self, item: &impl AsTree) {
        let (source, alias) = match item.tree() {
            Some(NodeEnum::RangeVar(name)) => {
                let cte = self.ctes.iter().rfind(|cte| name.schemaname.is_empty() && *cte.alias == name.relname);
                match cte.cloned() {
                    Some(cte) => (cte, &name.alias),
                    None => {
                        self.relation(name);
                        return;
                    }
                }
            }
            Some(NodeEnum::RangeSubselect(subquery)) => {
                let (outputs, open) = self.query(&subquery.subquery);
                (Source { outputs, open, ..Source::default() }, &subquery.alias)
            }
            Some(NodeEnum::JoinExpr(join)) => {
                self.source(&join.larg);
                self.source(&join.rarg);
                self.visit(&join.quals);
                ast::strings(&join.using_clause).into_iter().for_each(|name| drop(self.unqualified(name)));
                let Some(_) = &join.alias else { return };
                (Source { open: true, ..Source::default() }, &join.alias)
            }
            Some(NodeEnum::RangeTableSample(sampled)) => return self.source(&sampled.relation),
            Some(NodeEnum::RangeFunction(function)) => {
                self.visit_all(&function.functions);
                (Source { open: true, ..Source::default() }, &function.alias)
            }
            _ => (Source { open: true, ..Source::default() }, &None),
        };
        self.add_source(match alias {
            Some(alias) => Source {
                alias: alias.aliasname.as_str().into(),
                outputs: renamed(source.outputs, &alias.colnames),
                ..source
            },
            None => source,
        });
    }

    fn relation(&mut self, name: &pg::RangeVar) -> Option<Id> {
        let alias = name.alias.as_ref().map_or(&name.relname, |alias| &alias.aliasname);
        let found = self.scope.relation(name);
        self.used.extend(found);
        match found {
            Some(relation) if name.alias.as_ref().is_none_or(|alias| alias.colnames.is_empty()) => {
                self.see(relation, alias);
            }
            _ => self.add_source(Source { alias: alias.as_str().into(), open: true, ..Source::default() }),
        }
        if found.is_none() && !Scope::is_system_relation(name) {
            self.missing.push(Missing { address: Address::relation(Kind::Table, name), host: None });
        }
        found
    }

    fn target(&mut self, name: &Option<pg::RangeVar>, columns: &[pg::Node]) -> Option<Id> {
        let target = self.relation(name.as_ref()?);
        self.assignments(target, columns);
        target
    }

    fn assignments(&mut self, table: Option<Id>, assignments: &[pg::Node]) {
        for assignment in each_as!(assignments, ResTarget) {
            let given = self.visit(&assignment.val);
            let Some(column) = table.and_then(|table| self.column_of(table, &assignment.name)) else { continue };
            let Some(taken) = self.scope.model[column].data_type().filter(|_| assignment.indirection.is_empty()) else {
                continue;
            };
            self.literal(&assignment.val, taken);
            let category = taken.category(self.scope.model);
            if category != Category::Text && given.is_some_and(|given| given.category(self.scope.model) != category) {
                self.misfits.push((format!("the value for {}", assignment.name), taken.display(self.scope.model)));
            }
        }
    }

    fn inserted_literals(&mut self, table: Option<Id>, insert: &pg::InsertStmt) {
        let (Some(table), Some(select)) = (table, node_as!(&insert.select_stmt, SelectStmt)) else { return };
        let model = self.scope.model;
        let columns = self.scope.inserted_columns(table, &insert.cols);
        for (value, column) in select.values_lists.iter().flat_map(|row| ast::items(row).iter().zip(&columns)) {
            column.and_then(|id| model[id].data_type()).into_iter().for_each(|taken| self.literal(value, taken));
        }
    }

    fn outputs(&mut self, targets: &[pg::Node]) -> (Vec<Output>, bool) {
        let (mut outputs, mut open) = (Vec::new(), false);
        let model = self.scope.model;
        for node in targets {
            let Some(target) = node_as!(node, ResTarget) else { continue };
            let Some(star) = node_as!(&target.val, ColumnRef).filter(|_| column_name(&target.val).is_none()) else {
                let name = output_name(node).unwrap_or("?column?").into();
                outputs.push(Output { name, data_type: self.visit(&target.val) });
                continue;
            };
            let alias = ast::strings(&star.fields).pop();
            let level = self.levels.last().into_iter().flatten();
            for source in level.filter(|source| alias.is_none_or(|alias| *source.alias == *alias)) {
                for column in source.relation.into_iter().flat_map(|relation| model.columns(relation)) {
                    self.used.push(column);
                    let (name, data_type) = (model[column].name.clone(), model[column].data_type().cloned());
                    outputs.push(Output { name, data_type });
                }
                outputs.extend_from_slice(&source.outputs);
                open |= source.open;
            }
        }
        (outputs, open)
    }

    fn column_of(&mut self, relation: Id, name: &str) -> Option<Id> {
        let found = self.scope.model.column(relation, name);
        self.used.extend(found);
        if found.is_none() {
            let host = Address::plain(Kind::Table, &self.scope.model[relation].name);
            self.missing.push(Missing { address: host.child(Kind::Column, name), host: Some(relation) });
        }
        found
    }

    fn column(&mut self, fields: &[pg::Node]) -> (Option<Id>, Option<DataType>) {
        match ast::strings(fields)[..] {
            [first, ..] if (self.is_variable)(first) => (None, None),
            _ if ast::last_name(fields).is_empty() => (None, None),
            [.., alias, name] => {
                let source = self.levels.iter().flatten().rfind(|source| *source.alias == *alias);
                match source.map(|source| (source.relation, source.output_type(name))) {
                    Some((Some(relation), _)) => self.with_type(|this| this.column_of(relation, name)),
                    Some((None, data_type)) => (None, data_type),
                    None => (None, None),
                }
            }
            [name] => self.unqualified(name),
            [] => (None, None),
        }
    }

    fn unqualified(&mut self, name: &str) -> (Option<Id>, Option<DataType>) {
        let model = self.scope.model;
        let sources = || self.levels.iter().rev().flatten();
        for source in sources() {
            if let Some(column) = source.relation.and_then(|relation| model.column(relation, name)) {
                self.used.push(column);
                return (Some(column), model[column].data_type().cloned());
            }
            if *source.alias == *name || source.outputs.iter().any(|output| *output.name == *name) {
                return (None, source.output_type(name));
            }
        }
        let mut relations: Vec<Id> = sources().filter_map(|source| source.relation).collect();
        relations.dedup();
        match relations[..] {
            _ if sources().any(|source| source.open && source.relation.is_none()) => {}
            [only] => drop(self.column_of(only, name)),
            _ => self.missing.push(Missing { address: Address::plain(Kind::Column, name), host: None }),
        }
        (None, None)
    }

    fn with_type(&mut self, find: impl FnOnce(&mut Self) -> Option<Id>) -> (Option<Id>, Option<DataType>) {
        let column = find(self);
        (column, column.and_then(|id| self.scope.model[id].data_type().cloned()))
    }

    /// Visits an expression, and returns it too if it is a bare column.
    fn visit_bare(&mut self, node: &impl AsTree) -> (Option<Id>, Option<DataType>) {
        match node_as!(node, ColumnRef) {
            Some(reference) => self.column(&reference.fields),
            None => (None, self.visit(node)),
        }
    }

    /// Visits an expression whose type must suit its place.
    fn operand(&mut self, node: &impl AsTree) -> Option<DataType> {
        let (column, data_type) = self.visit_bare(node);
        self.note_type(column, &data_type);
        data_type
    }

    fn note_type(&mut self, column: Option<Id>, data_type: &Option<DataType>) {
        self.typed.extend(column.zip(data_type.as_ref().map(|data_type| data_type.category(self.scope.model))));
    }

    fn call(&mut self, call: &pg::FuncCall) -> Option<DataType> {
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

    fn operation(&mut self, operation: &pg::AExpr) {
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

    fn case(&mut self, case: &pg::CaseExpr) {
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

impl Source {
    fn output_type(&self, name: &str) -> Option<DataType> {
        self.outputs.iter().find(|output| *output.name == *name)?.data_type.clone()
    }
}

/// Applies a list of column aliases.
pub fn renamed(mut outputs: Vec<Output>, aliases: &[pg::Node]) -> Vec<Output> {
    for (at, alias) in ast::strings(aliases).into_iter().enumerate() {
        match outputs.get_mut(at) {
            Some(output) => output.name = alias.into(),
            None => outputs.push(Output { name: alias.into(), data_type: None }),
        }
    }
    outputs
}
