//! Sequences, those behind serial and identity columns included.

use crate::names;
use crate::schema::model::{Id, Kind, Link, Object, Use};
use crate::schema::resolve::Address;
use crate::schema::run::{Certainty, Guard, Outcome, Run};
use crate::schema::{Cause, Value};
use crate::sql::ast::{self, each_as, pg};

impl Run<'_, '_> {
    pub fn create_sequence(&mut self, create: &pg::CreateSeqStmt) -> Outcome {
        let object = self.blank(&Self::address_of(Kind::Sequence, &create.sequence))?;
        match self.create(object, Guard::if_not_exists(create.if_not_exists))? {
            Some(sequence) => self.configure_sequence(sequence, &create.options),
            None => Ok(()),
        }
    }

    pub fn alter_sequence(&mut self, alter: &pg::AlterSeqStmt) -> Outcome {
        match self.locate(&Self::address_of(Kind::Sequence, &alter.sequence), alter.missing_ok, Cause::UsesMissing)? {
            Some(sequence) => self.configure_sequence(sequence, &alter.options),
            None => Ok(()),
        }
    }

    pub(super) fn add_column_sequence(&mut self, column: Id, options: &[pg::Node], link: Use) -> Outcome<Id> {
        let table = &self.model[self.model[column].parent];
        let taken = |name: &str| self.model.find(Kind::Table, table.parent, name).is_some();
        let name = match ast::option(options, "sequence_name") {
            Some(given) => ast::last_name(ast::items(&given.arg)).to_owned(),
            None => names::generated(&table.name, &[&self.model[column].name], "seq", taken),
        };
        let object = Object::new(Kind::Sequence, table.parent, &name).using([link]);
        self.claim(&object, Guard::None)?;
        let sequence = self.add(object);
        self.configure_sequence(sequence, options)?;
        Ok(sequence)
    }

    pub(super) fn configure_sequence(&mut self, sequence: Id, options: &[pg::Node]) -> Outcome {
        for option in each_as!(options, DefElem) {
            let value = ast::constant(&option.arg);
            match option.defname.as_str() {
                "sequence_name" => {}
                "restart" => {
                    // In SQL that was built from unknown values, the number only stands for one.
                    let position = |number| match self.certainty {
                        Certainty::Doubtful => Value::doubtful("position", &[Value::Int(number)]),
                        _ => Value::Int(number),
                    };
                    self.restart(sequence, value.and_then(|value| value.parse().ok()).map(position));
                }
                "owned_by" => {
                    let column = Address::of(self.scope(), Kind::Column, &option.arg)
                        .filter(|_| ast::items(&option.arg).len() > 1);
                    let column = column.map(|column| self.require(&column)).transpose()?;
                    self.model.edit(sequence, |sequence| {
                        sequence.uses.retain(|used| used.link != Link::Automatic);
                        sequence.uses.extend(column.map(Use::automatic));
                    });
                }
                name => {
                    let is_default = matches!((name, value.as_deref()), ("cache" | "increment" | "start", Some("1")));
                    self.model.edit(sequence, |sequence| sequence.set(name, value.as_deref().filter(|_| !is_default)));
                }
            }
        }
        let greatest = self.model[sequence].property("maxvalue").and_then(|bound| bound.parse::<i64>().ok());
        if greatest.zip(self.position(sequence).integer()).is_some_and(|(greatest, position)| position > greatest) {
            self.no_longer("22023", format!("{} is now past this MAXVALUE", self.model.label(sequence)))?;
        }
        Ok(())
    }
}
