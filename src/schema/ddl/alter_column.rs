//! The actions of `ALTER TABLE` that concern one column.

use super::tables::{constraints_of, including};
use super::{cascades, set_options};
use crate::schema::model::{ConstraintKind, Id, Kind, Object, Use};
use crate::schema::resolve::Address;
use crate::schema::run::{Claim, Guard, Outcome, Run};
use crate::schema::{Cause, Failure};
use crate::sql::ast::pg::AlterTableType as A;
use crate::sql::ast::{self, AsTree, node_as, pg};

impl Run<'_, '_> {
    pub(super) fn column_action(&mut self, table: Id, action: &pg::AlterTableCmd) -> Outcome {
        match (action.subtype(), node_as!(&action.def, ColumnDef)) {
            (A::AtAddColumn, Some(definition)) => return self.add_column(table, definition, action.missing_ok),
            (A::AtDropColumn, _) => return self.drop_column(table, action),
            // An index's columns go by number.
            _ if action.name.is_empty() => return Ok(()),
            _ => {}
        }
        let column = self.require_part(table, Kind::Column, &action.name)?;
        self.check_state(column, action)?;
        if let (A::AtAlterColumnType, Some(definition)) = (action.subtype(), node_as!(&action.def, ColumnDef)) {
            return self.convert_column(column, definition);
        }
        let is_inherited = matches!(action.subtype(), A::AtColumnDefault | A::AtSetNotNull | A::AtDropNotNull);
        let columns = if is_inherited { self.with_inherited(column) } else { vec![column] };
        columns.into_iter().try_for_each(|column| self.change_column(column, action))
    }

    /// A column, and the one of its name in each table under its own.
    pub(super) fn with_inherited(&self, column: Id) -> Vec<Id> {
        let tables = self.model.with_descendants(self.model[column].parent);
        tables.into_iter().filter_map(|table| self.model.column(table, &self.model[column].name)).collect()
    }

    fn add_column(&mut self, table: Id, definition: &pg::ColumnDef, if_not_exists: bool) -> Outcome {
        let blank = Object::new(Kind::Column, table, &definition.colname);
        if let Claim::Taken(holder) = self.claim(&blank, Guard::if_not_exists(if_not_exists))? {
            self.type_difference(holder, definition).into_iter().for_each(|difference| self.skips(holder, difference));
            return Ok(());
        }
        let column = self.define_column(table, definition)?;
        self.define_generation(table, definition)?;
        for child in self.model.with_descendants(table).into_iter().skip(1) {
            self.copy_column(column, child, including::DEFAULTS)?;
        }
        self.fill_column(column);
        self.add_constraints(table, constraints_of(definition).collect())
    }

    fn drop_column(&mut self, table: Id, action: &pg::AlterTableCmd) -> Outcome {
        let address = self.address_of_part(table, Kind::Column, &action.name);
        match self.locate(&address, action.missing_ok, Cause::DropsMissing(Kind::Column))? {
            Some(column) => self.drop_objects(&self.with_inherited(column), cascades(action.behavior())),
            None => Ok(()),
        }
    }

    /// Raises the error that an action gives when the column is not in the state that it needs.
    fn check_state(&mut self, id: Id, action: &pg::AlterTableCmd) -> Outcome {
        let Some(column) = self.model[id].column() else { return Ok(()) };
        let is_key = |key: Id| self.model[key].constraint().is_some_and(|key| key.columns.contains(&id));
        let (sqlstate, problem) = match action.subtype() {
            A::AtAddIdentity if column.identity => ("55000", "is already an identity column"),
            A::AtAddIdentity if self.model.default_of(id).is_some() => ("55000", "already has a default"),
            A::AtDropIdentity if !column.identity && !action.missing_ok => ("55000", "is no longer an identity column"),
            A::AtSetIdentity if !column.identity => ("55000", "is no longer an identity column"),
            A::AtDropExpression if !column.generated && !action.missing_ok => ("55000", "is no longer generated"),
            A::AtSetExpression if !column.generated => ("55000", "is no longer generated"),
            A::AtColumnDefault | A::AtDropNotNull if column.identity => ("42601", "is now an identity column"),
            A::AtColumnDefault if column.generated => ("42601", "is now a generated column"),
            A::AtDropNotNull if self.model.primary_key(self.model[id].parent).is_some_and(is_key) => {
                ("42P16", "is now in the primary key")
            }
            _ => return Ok(()),
        };
        self.object(sqlstate, Cause::AlreadyDone, format!("{} {problem}", self.model.label(id)))
    }

    fn change_column(&mut self, column: Id, action: &pg::AlterTableCmd) -> Outcome {
        let value = ast::constant(&action.def);
        match action.subtype() {
            A::AtColumnDefault => return self.set_default(column, action.def.tree()),
            A::AtSetExpression => return self.set_generation(column, &action.def),
            A::AtAddIdentity => {
                return node_as!(&action.def, Constraint).map_or(Ok(()), |c| self.add_identity(column, c));
            }
            A::AtAlterColumnGenericOptions => return self.alter_foreign_options(column, ast::items(&action.def)),
            A::AtSetNotNull => self.edit_column(column, |column| column.not_null = true),
            A::AtDropNotNull => {
                let is_named =
                    |&id: &Id| self.model[id].constraint().is_some_and(|c| c.kind == ConstraintKind::NotNull);
                let named: Vec<Id> = self.model.users(column).filter(is_named).collect();
                self.edit_column(column, |column| column.not_null = false);
                return self.drop_objects(&named, false);
            }
            A::AtDropIdentity => {
                let sequence = self.model.sequence_of(column).filter(|&id| self.model.whole_of(id).is_some());
                if let Some(sequence) = sequence {
                    self.model.edit(sequence, |sequence| sequence.uses.clear());
                    self.drop_objects(&[sequence], true)?;
                }
                self.edit_column(column, |column| column.identity = false);
                self.model.edit(column, |column| column.set("identity", None));
            }
            A::AtSetIdentity => {
                let options = ast::items(&action.def);
                if let Some(when) =
                    ast::option(options, "generated").and_then(|when| ast::constant(&when.arg)?.parse::<u8>().ok())
                {
                    self.model.edit(column, |column| column.set("identity", Some(&char::from(when).to_string())));
                }
                return self
                    .model
                    .sequence_of(column)
                    .map_or(Ok(()), |sequence| self.configure_sequence(sequence, options));
            }
            A::AtDropExpression => {
                let data_type = self.model[column].data_type().and_then(|data_type| self.scope().provider(data_type));
                self.edit_column(column, |column| column.generated = false);
                self.model.edit(column, |column| {
                    column.set("expression", None);
                    column.uses = data_type.map(Use::normal).into_iter().collect();
                });
            }
            A::AtSetOptions => self.model.edit(column, |column| set_options(column, "option", ast::items(&action.def))),
            A::AtResetOptions => self.change_options(column, action, false),
            A::AtSetStatistics => self.model.edit(column, |column| column.set("statistics", value.as_deref())),
            A::AtSetStorage => self.model.edit(column, |column| column.set("storage", value.as_deref())),
            A::AtSetCompression => self.model.edit(column, |column| column.set("compression", value.as_deref())),
            _ => self.unknown("this action of ALTER TABLE is not modelled"),
        }
        Ok(())
    }

    fn convert_column(&mut self, column: Id, definition: &pg::ColumnDef) -> Outcome {
        let Some(name) = &definition.type_name else { return Ok(()) };
        let table = self.model[column].parent;
        self.resolve_on(table, definition.raw_default.as_deref())?;
        let (data_type, mut uses) = self.resolve(|references| references.type_name(name))?;
        let collations = definition.coll_clause.iter().map(|clause| Address::listed(Kind::Collation, &clause.collname));
        uses.extend(collations.filter_map(|name| self.scope().find(&name)).map(Use::normal));
        let is_fixed = |&id: &Id| {
            use Kind::{Column, Function, MaterializedView, Member, Policy, Procedure, Rule, Trigger, View};
            [Column, Function, MaterializedView, Member, Policy, Procedure, Rule, Trigger, View]
                .contains(&self.model[id].kind)
        };
        let blocker = self.model.users(column).find(is_fixed);
        if let Some(user) = blocker {
            let (column, user) = (self.model.label(column), self.model.label(user));
            let message = format!("the type of {column} cannot be set, even to the same one, because {user} uses it");
            self.object("0A000", Cause::Blocked, message)?;
        }
        // `USING` converts the rows, but not the default.
        let needs_cast = self.model[column].data_type().is_some_and(|old| !old.assigns_to(&data_type, self.model));
        if needs_cast && (definition.raw_default.is_none() || self.model.default_of(column).is_some()) {
            let part = if definition.raw_default.is_none() { "" } else { "the default of " };
            let problem = format!("{part}{} can no longer be converted", self.model.label(column));
            self.object_if_new(Failure::new("42804", Cause::UsesMissing, problem))?;
        }
        if let Some(using) = definition.raw_default.tree() {
            self.convert_rows(column, using)?;
        }
        // A check on a varchar is stored with casts that come out differently once it is parsed again.
        if data_type.scalar_name() == Some("varchar") {
            for check in
                self.model.users(column).filter(|&id| self.model[id].property("list").is_some()).collect::<Vec<_>>()
            {
                self.model.edit(check, |check| check.set("list", Some("parsed again")));
            }
        }
        let collation = definition.coll_clause.as_ref().map(|clause| ast::last_name(&clause.collname));
        for column in self.with_inherited(column) {
            let old = self.model[column].data_type().and_then(|old| self.scope().provider(old));
            self.edit_column(column, |column| column.data_type = Some(data_type.clone()));
            self.model.edit(column, |column| {
                column.uses.retain(|used| Some(used.on) != old);
                column.uses.extend(&uses);
                column.set("collation", collation);
            });
        }
        Ok(())
    }
}
