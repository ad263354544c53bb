//! `SELECT`, `VALUES` and `WITH`.

use super::{Binding, Presence, Rows, Tuple};
use crate::schema::model::{Name, Symbol, Value};
use crate::schema::resolve::{column_name, fingerprint, output_name};
use crate::schema::run::{Outcome, Run};
use crate::sql::ast::{self, AsTree, NodeEnum, each_as, node_as, pg};

impl Run<'_, '_> {
    /// A query or a write as a statement of its own: checked, then run.
    pub fn data_statement(&mut self, tree: &NodeEnum) -> Outcome<Rows> {
        self.resolve(|references| references.visit(tree))?;
        self.query(tree)
    }

    pub fn query(&mut self, node: &impl AsTree) -> Outcome<Rows> {
        let (ctes, for_effect) = (self.evaluation.ctes.len(), self.evaluation.for_effect);
        self.evaluation.for_effect &= matches!(node.tree(), Some(NodeEnum::SelectStmt(_)));
        let rows = match node.tree() {
            Some(NodeEnum::SelectStmt(select)) => self.select(select),
            Some(NodeEnum::InsertStmt(s)) => self.with(&s.with_clause).and_then(|()| self.insert(s)),
            Some(NodeEnum::UpdateStmt(s)) => self.with(&s.with_clause).and_then(|()| self.update(s)),
            Some(NodeEnum::DeleteStmt(s)) => self.with(&s.with_clause).and_then(|()| self.delete(s)),
            Some(NodeEnum::MergeStmt(s)) => self.with(&s.with_clause).and_then(|()| self.merge(s)),
            _ => Ok(Rows::default()),
        };
        self.evaluation.ctes.truncate(ctes);
        self.evaluation.for_effect = for_effect;
        rows
    }

    /// Runs `work` with some more rows in sight.
    pub fn seeing<T>(&mut self, bindings: &[Binding], work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let outer = self.evaluation.bindings.len();
        self.evaluation.bindings.extend_from_slice(bindings);
        let result = work(self);
        self.evaluation.bindings.truncate(outer);
        result
    }

    /// Adds the row that a select list or a `RETURNING` clause makes of a tuple.
    pub fn project(&mut self, targets: &[pg::Node], tuple: &Tuple, rows: &mut Rows) -> Outcome {
        let mut fields: Vec<(Name, Value)> = Vec::new();
        for node in targets {
            let written = node_as!(node, ResTarget).map(|target| &target.val);
            let Some(star) = written.and_then(|w| node_as!(w, ColumnRef).filter(|_| column_name(w).is_none())) else {
                fields.push((
                    output_name(node).unwrap_or("?column?").into(),
                    self.seeing(&tuple.bindings, |run| run.value(node))?,
                ));
                continue;
            };
            let alias = ast::strings(&star.fields).pop();
            let sources = tuple.bindings.iter().filter(|binding| alias.is_none_or(|alias| *binding.alias == *alias));
            fields.extend(sources.flat_map(|binding| binding.cells.fields(self.scope())));
            if let Some(Value::Record(record)) = alias.and_then(|name| self.frames.last()?.variable(name)) {
                fields.extend_from_slice(record);
            }
        }
        let (names, values) = fields.into_iter().unzip();
        rows.names = names;
        rows.rows.push((values, tuple.presence));
        Ok(())
    }

    fn with(&mut self, clause: &Option<pg::WithClause>) -> Outcome {
        for cte in each_as!(ast::ctes(clause), CommonTableExpr) {
            let name = Name::from(cte.ctename.as_str());
            let is_recursive =
                ast::contains(&cte.ctequery, |node| node_as!(node, RangeVar).is_some_and(|r| *r.relname == *name))
                    && clause.as_ref().is_some_and(|with| with.recursive);
            // Only the first round of a recursive query is run, and it stands for the rest.
            self.evaluation.ctes.extend(is_recursive.then(|| (name.clone(), Rows::default())));
            let mut rows = self.query(&cte.ctequery)?.renamed(&cte.aliascolnames);
            if is_recursive {
                rows.make_uncertain(Symbol { doubtful: true, ..Symbol::of(&name, &[]) });
            }
            self.evaluation.ctes.push((name, rows));
        }
        Ok(())
    }

    fn select(&mut self, select: &pg::SelectStmt) -> Outcome<Rows> {
        self.with(&select.with_clause)?;
        let mut rows = match (&select.larg, &select.rarg) {
            (Some(left), Some(right)) => self.select(left)?.combined(select.op(), self.select(right)?),
            _ if select.values_lists.is_empty() => self.plain_select(select)?,
            _ => self.listed_rows(&select.values_lists)?,
        };
        if !select.distinct_clause.is_empty() || select.larg.is_some() && !select.all {
            rows.drop_repeats(|_| true);
        }
        let limit = self.value(&select.limit_count)?.integer().and_then(|limit| usize::try_from(limit).ok());
        let stands_for_many = rows.rows.iter().any(|(_, presence)| presence.condition.is_some());
        let is_ordered =
            !select.sort_clause.is_empty() && limit.is_some_and(|limit| limit < rows.rows.len() || stands_for_many);
        if is_ordered || select.limit_offset.is_some() {
            let order = Symbol::of(&fingerprint(select.sort_clause.iter().filter_map(AsTree::tree)), &[]);
            let is_shuffled = select.sort_clause.iter().any(|key| self.scope().is_volatile(key));
            rows.make_uncertain(if is_shuffled { Symbol { epoch: self.pass as u8, ..order } } else { order });
        } else if let Some(limit) = limit {
            rows.rows.sort_by_key(|(_, presence)| presence.condition.is_some());
            rows.rows.truncate(limit);
        }
        Ok(rows)
    }

    fn listed_rows(&mut self, lists: &[pg::Node]) -> Outcome<Rows> {
        let width = lists.first().map_or(0, |first| ast::items(first).len());
        let rows = lists.iter().map(|list| Ok((self.values(ast::items(list))?, Presence::default())));
        Ok(Rows {
            rows: rows.collect::<Outcome<_>>()?,
            names: (1..=width).map(|n| format!("column{n}").into()).collect(),
        })
    }

    fn plain_select(&mut self, select: &pg::SelectStmt) -> Outcome<Rows> {
        let targets = &select.target_list;
        let mut rows = Rows {
            names: targets.iter().map(|t| output_name(t).unwrap_or("?column?").into()).collect(),
            rows: Vec::new(),
        };
        let tuples = self.join_all(&select.from_clause, &select.where_clause)?;
        let groups = match select.group_clause[..] {
            [] if Self::aggregates(targets) || select.having_clause.is_some() => vec![(Tuple::default(), tuples)],
            [] => tuples.into_iter().map(|tuple| (tuple, Vec::new())).collect(),
            // Which rows share a group is not worked out.
            _ => {
                let alone = |mut tuple: Tuple| {
                    tuple.presence = tuple.presence.and(Presence::only_if(Symbol::of("group", &[])));
                    (tuple.clone(), vec![tuple])
                };
                tuples.into_iter().map(alone).collect()
            }
        };
        for (tuple, group) in groups {
            self.with_group(group, |run| {
                let having = run.seeing(&tuple.bindings, |run| run.test(&select.having_clause))?;
                let Some(presence) = tuple.presence.filtered(having) else { return Ok(()) };
                run.given(presence.condition, |run| run.project_set(targets, &Tuple { presence, ..tuple }, &mut rows))
            })?;
        }
        Ok(rows)
    }

    /// As `project`, but a lone `unnest` or `generate_series` gives a row for each item.
    fn project_set(&mut self, targets: &[pg::Node], tuple: &Tuple, rows: &mut Rows) -> Outcome {
        let call = match targets {
            [only] => node_as!(only, ResTarget).and_then(|target| node_as!(&target.val, FuncCall)),
            _ => None,
        };
        match call.map(|call| self.seeing(&tuple.bindings, |run| run.listed_by(call))).transpose()?.flatten() {
            Some(items) => rows.rows.extend(items.into_iter().map(|item| (vec![item], tuple.presence))),
            None => self.project(targets, tuple, rows)?,
        }
        Ok(())
    }
}

impl Rows {
    pub fn renamed(mut self, aliases: &[pg::Node]) -> Self {
        self.names.iter_mut().zip(ast::strings(aliases)).for_each(|(name, alias)| *name = alias.into());
        self
    }

    /// Keeps the first of equal rows, among those whose presence `applies` accepts.
    pub fn drop_repeats(&mut self, applies: impl Fn(Presence) -> bool) {
        let mut seen = rustc_hash::FxHashSet::default();
        self.rows.sort_by_key(|(_, presence)| presence.condition.is_some());
        self.rows.retain(|(values, presence)| seen.insert(Symbol::of("row", values).hash) || !applies(*presence));
    }

    fn make_uncertain(&mut self, condition: Symbol) {
        self.rows.iter_mut().for_each(|(_, presence)| *presence = presence.and(Presence::only_if(condition)));
    }

    fn combined(mut self, operation: pg::SetOperation, other: Self) -> Self {
        if operation == pg::SetOperation::SetopUnion {
            self.rows.extend(other.rows);
            return self;
        }
        self.rows.retain_mut(|(values, presence)| {
            let row = Value::Array(values.as_slice().into());
            let equal = |(others, presence): &(Vec<Value>, Presence)| {
                let same = super::operators::equals(&row, &Value::Array(others.as_slice().into()));
                super::operators::all_of([same, presence.condition.map_or(Value::Bool(true), Value::Symbol)])
            };
            let found = super::operators::any_of(other.rows.iter().map(equal));
            let stays = match (operation, found) {
                (pg::SetOperation::SetopExcept, Value::Null) => Value::Bool(true),
                (pg::SetOperation::SetopExcept, found) => super::operators::not(found),
                (_, found) => found,
            };
            presence.filtered(super::Truth::of(&stays)).map(|kept| *presence = kept).is_some()
        });
        self
    }
}
