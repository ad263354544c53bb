//! Statements that apply to objects of any kind: drop, rename, move, comment.

use super::cascades;
use crate::schema::Cause;
use crate::schema::model::{Id, Kind, Object};
use crate::schema::resolve::Address;
use crate::schema::run::{Guard, Outcome, Run};
use crate::sql::ast::{AsTree, pg};

impl Run<'_, '_> {
    pub fn create_schema(&mut self, create: &pg::CreateSchemaStmt, text: &str) -> Outcome {
        let owner = create.authrole.as_ref().map(|role| self.scope().role_name(role));
        let name = if create.schemaname.is_empty() { owner.as_deref().unwrap_or_default() } else { &create.schemaname };
        let object = Object::new(Kind::Schema, Id::ROOT, name);
        let Some(schema) = self.create(object, Guard::if_not_exists(create.if_not_exists))? else { return Ok(()) };
        create.authrole.iter().try_for_each(|role| self.give_to(schema, role))?;
        self.session.search_path.insert(0, name.into());
        let outcome =
            create.schema_elts.iter().filter_map(AsTree::tree).try_for_each(|element| self.definition(element, text));
        self.session.search_path.remove(0);
        outcome
    }

    pub fn drop_statement(&mut self, drop: &pg::DropStmt) -> Outcome {
        let Some(kind) = Kind::of(drop.remove_type()) else { return Ok(()) };
        let addresses: Vec<Address> =
            drop.objects.iter().filter_map(|node| Address::of(self.scope(), kind, node)).collect();
        let named = addresses
            .iter()
            .filter_map(|address| self.scope().find(address))
            .filter(|_| drop.remove_type() != pg::ObjectType::ObjectRoutine);
        let other = named
            .into_iter()
            .find(|&id| kind.family() == Kind::Function && self.model[id].kind != kind && !self.model[id].assumed);
        if let Some(other) = other {
            self.refuse("42809", Cause::UsesMissing, format!("{} is not a {}", self.model.label(other), kind.noun()))?;
        }
        self.drop_named(&addresses, drop.missing_ok, cascades(drop.behavior()))
    }

    pub(super) fn drop_named(&mut self, addresses: &[Address], if_exists: bool, cascade: bool) -> Outcome {
        let mut targets = Vec::new();
        for address in addresses {
            let Some(id) = self.locate(address, if_exists, Cause::DropsMissing(address.kind))? else { continue };
            let found = &self.model[id];
            if address.kind.is_relation() && found.kind != address.kind && !found.assumed {
                let message = format!("{} is not a {}", self.model.label(id), address.kind.noun());
                self.refuse("42809", Cause::UsesMissing, message)?;
            } else if address.kind == Kind::Type && found.kind.is_relation() && found.kind != Kind::CompositeType {
                self.refuse("2BP01", Cause::Blocked, format!("the type belongs to {}", self.model.label(id)))?;
            }
            targets.push(id);
        }
        self.drop_objects(&targets, cascade)
    }

    pub fn rename(&mut self, rename: &pg::RenameStmt) -> Outcome {
        let Some(address) = Address::renamed_by(self.scope(), rename) else { return Ok(()) };
        // `IF EXISTS` covers only the table, not its column or constraint.
        let guarded = address.host.as_deref().unwrap_or(&address);
        if self.locate(guarded, rename.missing_ok, Cause::RenamesMissing)?.is_none() {
            return Ok(());
        }
        let id = self.require_for(&address, Cause::RenamesMissing)?;
        let renamed = match self.model[id].kind {
            Kind::Column => self.with_inherited(id),
            Kind::Constraint => std::iter::once(id).chain(self.model.index_of(id)).collect(),
            Kind::Index => std::iter::once(id).chain(self.model.whole_of(id)).collect(),
            _ => vec![id],
        };
        renamed.into_iter().try_for_each(|id| self.rename_object(id, &rename.newname))
    }

    pub(super) fn rename_object(&mut self, id: Id, name: &str) -> Outcome {
        self.relocate(id, self.model[id].parent, name)
    }

    pub fn move_to_schema(&mut self, alter: &pg::AlterObjectSchemaStmt) -> Outcome {
        let Some(address) = Address::either(self.scope(), alter.object_type(), &alter.relation, &alter.object) else {
            return Ok(());
        };
        let Some(id) = self.locate(&address, alter.missing_ok, Cause::RenamesMissing)? else { return Ok(()) };
        let schema = self.require(&Address::plain(Kind::Schema, &alter.newschema))?;
        if address.kind == Kind::Extension {
            self.model.edit(id, |extension| extension.uses = vec![crate::schema::Use::normal(schema)]);
            return Ok(());
        }
        let sequences = self.model.columns(id).filter_map(|column| self.model.sequence_of(column));
        let moved: Vec<Id> = std::iter::once(id).chain(self.model.indexes(id)).chain(sequences).collect();
        for id in moved.into_iter().filter(|&id| self.model[id].parent != schema).collect::<Vec<_>>() {
            self.relocate(id, schema, &self.model[id].name.clone())?;
        }
        Ok(())
    }

    pub fn alter_owner(&mut self, alter: &pg::AlterOwnerStmt) -> Outcome {
        let address = Address::either(self.scope(), alter.object_type(), &alter.relation, &alter.object);
        let Some((address, role)) = address.zip(alter.newowner.as_ref()) else { return Ok(()) };
        let id = self.require(&address)?;
        self.give_to(id, role)
    }

    /// A comment or a security label.
    pub fn annotate(&mut self, object_type: pg::ObjectType, object: &impl AsTree, key: &str, text: &str) -> Outcome {
        let Some(address) = Address::either(self.scope(), object_type, &None, object) else { return Ok(()) };
        let id = self.require(&address)?;
        self.model.edit(id, |object| object.set(key, Some(text).filter(|text| !text.is_empty())));
        Ok(())
    }

    fn relocate(&mut self, id: Id, parent: Id, name: &str) -> Outcome {
        let old = &self.model[id];
        let wanted = Object { signature: old.signature.clone(), ..Object::new(old.kind, parent, name) };
        if (wanted.parent, &wanted.name) == (old.parent, &old.name) && !self.is_rerun() {
            return Ok(());
        }
        self.claim(&wanted, Guard::None).map_err(|mut raised| {
            raised.failure.cause = Cause::RenamesMissing;
            raised
        })?;
        self.vacate(id);
        self.model.edit(id, |object| (object.parent, object.name) = (wanted.parent, wanted.name));
        Ok(())
    }
}
