//! Foreign data: wrappers, servers, user mappings and tables, with their `OPTIONS`.

use crate::schema::Cause;
use crate::schema::model::{Id, Kind, Use, digest};
use crate::schema::resolve::Address;
use crate::schema::run::{Guard, Outcome, Run};
use crate::sql::ast::{self, each_as, pg};

impl Run<'_, '_> {
    pub fn create_foreign_table(&mut self, create: &pg::CreateForeignTableStmt) -> Outcome {
        let Some(base) = &create.base_stmt else { return Ok(()) };
        let server = self.require(&Address::plain(Kind::Server, &create.servername))?;
        let Some(table) = self.create_table(base, Kind::ForeignTable)? else { return Ok(()) };
        self.model.edit(table, |table| table.uses.push(Use::normal(server)));
        self.alter_foreign_options(table, &create.options)
    }

    /// Creates a wrapper, a server or a user mapping.
    pub(super) fn create_foreign(
        &mut self,
        address: &Address,
        guard: Guard,
        uses: Vec<Use>,
        options: &[pg::Node],
    ) -> Outcome {
        let object = self.blank(address)?.using(uses);
        self.create(object, guard)?.map_or(Ok(()), |id| self.alter_foreign_options(id, options))
    }

    pub(super) fn alter_foreign(&mut self, address: &Address, options: &[pg::Node]) -> Outcome {
        let id = self.require(address)?;
        self.alter_foreign_options(id, options)
    }

    pub(super) fn mapping_address(&self, user: &Option<pg::RoleSpec>, server: &str) -> Address {
        let role = user.as_ref().map(|role| self.scope().role_name(role)).unwrap_or_default();
        Address::plain(Kind::Server, server).child(Kind::UserMapping, &role)
    }

    /// An option can be added only once, and set or dropped only while it is there.
    pub(super) fn alter_foreign_options(&mut self, id: Id, options: &[pg::Node]) -> Outcome {
        for option in each_as!(options, DefElem) {
            let key = format!("option {}", option.defname);
            let adds = matches!(option.defaction(), pg::DefElemAction::DefelemUnspec | pg::DefElemAction::DefelemAdd);
            let (is_set, name) = (self.model[id].property(&key).is_some(), self.model.label(id));
            if adds && is_set {
                self.refuse("42710", Cause::AlreadyDone, format!("{name} already has the {key}"))?;
            } else if !adds && !is_set && self.is_rerun() {
                self.refuse("42704", Cause::AlreadyDone, format!("{name} no longer has the {key}"))?;
            }
            // A value can be a password, and the model is cached on disk.
            let value = ast::constant(&option.arg).map(|value| (digest(value) as u16).to_string());
            self.model.edit(id, |object| object.set(&key, value.as_deref()));
        }
        Ok(())
    }
}
