//! What one table takes from another: partitions, inheritors and `LIKE` copies.

use super::tables::including;
use crate::schema::Cause;
use crate::schema::model::{ConstraintKind, Detail, Id, Kind, Link, Object, Use};
use crate::schema::resolve::fingerprint;
use crate::schema::run::{Outcome, Run};
use crate::sql::ast::{AsTree, pg};

impl Run<'_, '_> {
    pub(super) fn copy_columns(&mut self, source: Id, table: Id, options: u32) -> Outcome {
        let columns: Vec<Id> = self.model.columns(source).collect();
        columns.into_iter().try_for_each(|column| self.copy_column(column, table, options))
    }

    pub(super) fn copy_column(&mut self, original: Id, table: Id, options: u32) -> Outcome {
        if self.model.column(table, &self.model[original].name).is_some() {
            return Ok(());
        }
        let mut object = self.copy_of(original, table);
        object.set("comment", self.model[original].property("comment").filter(|_| options & including::COMMENTS != 0));
        let was_identity = object.column().is_some_and(|column| column.identity);
        let column = self.model.add(object);
        if was_identity && options & including::IDENTITY != 0 {
            self.add_column_sequence(column, &[], Use::internal(column))?;
        } else {
            self.edit_column(column, |column| column.identity = false);
        }
        if let Some(default) = self.model.default_of(original).filter(|_| options & including::DEFAULTS != 0) {
            self.model.add(Object { parent: column, ..self.model[default].clone() });
        }
        Ok(())
    }

    /// The checks and indexes that `LIKE` brings.
    pub(super) fn copy_attachments(&mut self, source: Id, table: Id, options: u32) {
        let is_check = |&id: &Id| self.model[id].constraint().is_some_and(|c| c.kind == ConstraintKind::Check);
        let checks = self.model.children(source).filter(is_check).filter(|_| options & including::CONSTRAINTS != 0);
        for check in checks.collect::<Vec<_>>() {
            self.model.add(self.copy_of(check, table));
        }
        for index in self.model.indexes(source).filter(|_| options & including::INDEXES != 0).collect::<Vec<_>>() {
            self.copy_index(index, table);
        }
    }

    /// Makes a table a partition, if there is a bound, or else an inheritor.
    pub(super) fn adopt(&mut self, parent: Id, table: Id, bound: Option<&pg::PartitionBoundSpec>) -> Outcome {
        let parents = self.model[table].table().map_or(&[][..], |table| &table.parents);
        if parents.contains(&parent) || bound.is_some() && !parents.is_empty() {
            let (sqlstate, role) = if bound.is_some() { ("42809", "a partition") } else { ("42P07", "an inheritor") };
            self.refuse(sqlstate, Cause::AlreadyDone, format!("{} is already {role}", self.model.label(table)))?;
        }
        self.model.edit(table, |object| {
            let mut detail = object.table().cloned().unwrap_or_default();
            detail.parents.push(parent);
            object.detail = Detail::Table(detail);
            object.uses.push(if bound.is_some() { Use::automatic(parent) } else { Use::normal(parent) });
            let values = |b: &pg::PartitionBoundSpec| {
                let listed = b.listdatums.iter().chain(&b.lowerdatums).chain(&b.upperdatums);
                if b.is_default {
                    "default".to_owned()
                } else {
                    format!("{} {}", b.remainder, fingerprint(listed.filter_map(AsTree::tree)))
                }
            };
            object.set("partition bound", bound.map(values).as_deref());
        });
        let parts: Vec<Id> = self.model.children(parent).chain(self.model.indexes(parent)).collect();
        parts.into_iter().for_each(|part| self.inherit(part, table));
        Ok(())
    }

    pub(super) fn disown(&mut self, parent: Id, table: Id) -> Outcome {
        let is_child = self.model[table].table().is_some_and(|table| table.parents.contains(&parent));
        if !is_child && (self.is_rerun() || !self.model[table].assumed) {
            let message = format!("{} is no longer under {}", self.model.label(table), self.model.label(parent));
            return self.refuse("42P01", Cause::AlreadyDone, message);
        }
        let parts: Vec<Id> = self.model.children(table).chain(self.model.indexes(table)).chain([table]).collect();
        for part in parts {
            let model = &*self.model;
            let is_inherited = |used: &&Use| used.link != Link::Owner && model.relation_of(used.on) == Some(parent);
            let inherited: Vec<Use> = model[part].uses.iter().filter(is_inherited).copied().collect();
            if model[part].kind == Kind::Trigger && !inherited.is_empty() {
                self.model.remove(part);
            } else {
                self.model.edit(part, |part| part.uses.retain(|used| !inherited.contains(used)));
            }
        }
        self.model.edit(table, |object| {
            object.set("partition bound", None);
            if let Detail::Table(detail) = &mut object.detail {
                detail.parents.retain(|&other| other != parent);
            }
        });
        Ok(())
    }

    /// An inherited part can be dropped or given another type only together with its source.
    pub fn refuse_if_inherited(&mut self, parts: &[Id]) -> Outcome {
        let is_alone = |&&part: &&Id| {
            let sources = self.sources_of(part);
            !sources.is_empty() && !sources.iter().any(|source| parts.contains(source))
        };
        let Some(&part) = parts.iter().find(is_alone) else { return Ok(()) };
        let sqlstate = if matches!(self.model[part].kind, Kind::Index | Kind::Trigger) { "2BP01" } else { "42P16" };
        self.refuse(sqlstate, Cause::Blocked, format!("{} is now inherited", self.model.label(part)))
    }

    fn sources_of(&self, part: Id) -> Vec<Id> {
        let (model, object) = (&*self.model, &self.model[part]);
        match object.kind {
            Kind::Column => {
                let parents = model[object.parent].table().map_or(&[][..], |table| &table.parents);
                parents.iter().filter_map(|&parent| model.column(parent, &object.name)).collect()
            }
            Kind::Constraint | Kind::Index | Kind::Trigger => {
                let is_source = |used: &&Use| used.link == Link::Automatic && model[used.on].kind == object.kind;
                object.uses.iter().filter(is_source).map(|used| used.on).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Gives a table's new constraint, index or trigger to the tables under it.
    pub(super) fn pass_down(&mut self, part: Id) {
        let tables = self.model.relation_of(part).into_iter().flat_map(|table| self.model.inheritors(table));
        tables.collect::<Vec<_>>().into_iter().for_each(|table| self.inherit(part, table));
    }

    fn inherit(&mut self, part: Id, table: Id) {
        let object = &self.model[part];
        let is_partition = self.model[table].property("partition bound").is_some();
        let inherited = match &object.detail {
            Detail::Constraint(constraint) => match constraint.kind {
                ConstraintKind::Check => true,
                kind => is_partition && kind == ConstraintKind::ForeignKey,
            },
            Detail::Trigger(trigger) => is_partition && trigger.each_row,
            detail => is_partition && matches!(detail, Detail::Index(_)),
        };
        if !inherited {
            return;
        }
        let copy = if object.kind == Kind::Index {
            let definition = object.property("definition");
            let is_attached = |id: Id| self.model[id].uses.iter().any(|used| self.model[used.on].kind == Kind::Index);
            let twin = self
                .model
                .indexes(table)
                .find(|&id| self.model[id].property("definition") == definition && !is_attached(id));
            twin.unwrap_or_else(|| self.copy_index(part, table))
        } else {
            let twin = self.model.find(object.kind, table, &object.name);
            twin.unwrap_or_else(|| self.model.add(self.copy_of(part, table)))
        };
        self.model.edit(copy, |copy| copy.uses.push(Use::automatic(part)));
        self.pass_down(copy);
    }

    /// Copies an index, and the constraint that it may belong to, under a generated name.
    fn copy_index(&mut self, original: Id, table: Id) -> Id {
        let whole = self.model.whole_of(original);
        let kind = whole.and_then(|id| self.model[id].constraint()).map(|constraint| constraint.kind);
        let keys = self.model[original].property("keys").unwrap_or_default().to_owned();
        let name = self.index_name(table, &keys.split('\0').collect::<Vec<_>>(), kind);
        let mut index =
            Object { parent: self.model[table].parent, name: name.as_str().into(), ..self.copy_of(original, table) };
        index.uses.retain(|used| used.link != Link::Internal);
        if let Some(whole) = whole {
            let constraint = self.model.add(Object { name: index.name.clone(), ..self.copy_of(whole, table) });
            index.uses.push(Use::internal(constraint));
        }
        self.model.add(index)
    }

    /// A part of one table, with each reference to that table's columns pointed at another's.
    fn copy_of(&self, part: Id, table: Id) -> Object {
        let model = &*self.model;
        let source = model.relation_of(part);
        let counterpart = |id: Id| match model[id].kind {
            _ if Some(id) == source => table,
            Kind::Column if Some(model[id].parent) == source => model.column(table, &model[id].name).unwrap_or(id),
            _ => id,
        };
        let mut copy = Object { parent: table, ..model[part].clone() };
        copy.set("comment", None);
        copy.uses.retain(|used| used.link == Link::Normal || model[used.on].kind != copy.kind);
        copy.uses.iter_mut().for_each(|used| used.on = counterpart(used.on));
        let columns = match &mut copy.detail {
            Detail::Index(index) => {
                index.table = table;
                &mut index.columns[..]
            }
            Detail::Constraint(constraint) => &mut constraint.columns[..],
            _ => &mut [],
        };
        columns.iter_mut().for_each(|column| *column = counterpart(*column));
        copy
    }
}
