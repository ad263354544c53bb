//! Publications and their members.

use super::set_options;
use crate::schema::Cause;
use crate::schema::model::{DataType, Id, Kind, Object, Use};
use crate::schema::resolve::Address;
use crate::schema::run::{Guard, Outcome, Run};
use crate::sql::ast::{self, each_as, pg};

impl Run<'_, '_> {
    pub(super) fn create_publication(&mut self, create: &pg::CreatePublicationStmt) -> Outcome {
        let mut object = Object::new(Kind::Publication, Id::ROOT, &create.pubname);
        object.set("all tables", create.for_all_tables.then_some(""));
        set_options(&mut object, "option", &create.options);
        let Some(publication) = self.create(object, Guard::None)? else { return Ok(()) };
        self.members(publication, &create.pubobjects)?
            .into_iter()
            .try_for_each(|member| self.change_member(member, true))
    }

    pub(super) fn alter_publication(&mut self, alter: &pg::AlterPublicationStmt) -> Outcome {
        let publication = self.require(&Address::plain(Kind::Publication, &alter.pubname))?;
        self.model.edit(publication, |publication| set_options(publication, "option", &alter.options));
        let members = self.members(publication, &alter.pubobjects)?;
        if alter.action() == pg::AlterPublicationAction::ApSetObjects {
            self.model.children(publication).collect::<Vec<_>>().into_iter().for_each(|old| self.model.remove(old));
        }
        let adds = alter.action() != pg::AlterPublicationAction::ApDropObjects;
        members.into_iter().try_for_each(|member| self.change_member(member, adds))
    }

    /// Adds or drops a member, neither of which can be done twice.
    pub(super) fn change_member(&mut self, member: Object, adds: bool) -> Outcome {
        if adds {
            return self.create(member, Guard::None).map(drop);
        }
        let held =
            self.model.named_in(member.parent, &member.name).find(|&id| self.model[id].signature == member.signature);
        match held {
            Some(id) => self.model.remove(id),
            None if self.is_rerun() || self.is_handled("42704") && !self.model[member.parent].assumed => {
                let message = format!("{} no longer has that {}", self.model.label(member.parent), member.name);
                self.refuse("42704", Cause::DropsMissing(Kind::Member), message)?;
            }
            None => {}
        }
        Ok(())
    }

    fn members(&mut self, publication: Id, listed: &[pg::Node]) -> Outcome<Vec<Object>> {
        let mut members = Vec::new();
        for written in each_as!(listed, PublicationObjSpec) {
            let id = match &written.pubtable {
                Some(table) => self.require_relation(&table.relation)?,
                None if written.name.is_empty() => self.scope().creation_schema().unwrap_or_default(),
                None => self.require(&Address::plain(Kind::Schema, &written.name))?,
            };
            let blank =
                Object::new(Kind::Member, publication, if written.pubtable.is_some() { "table" } else { "schema" });
            let mut uses = vec![Use::automatic(id)];
            if let Some(table) = &written.pubtable {
                uses.extend(self.require_columns(id, &ast::strings(&table.columns))?.into_iter().map(Use::normal));
                uses.extend(self.resolve_on(id, table.where_clause.as_deref())?);
            }
            members.push(Object { signature: vec![DataType::defined(id)], ..blank }.using(uses));
        }
        Ok(members)
    }
}
