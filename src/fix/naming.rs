//! How added SQL names the model's objects.

use crate::schema::{BaseType, DataType, Id, Kind, Model};
use crate::sql::quote_identifier;

#[derive(Clone, Copy)]
pub struct Naming<'a> {
    pub model: &'a Model,
    /// The schemas that go without saying. Leaving them out keeps the SQL right under any `search_path`.
    pub implied: &'a [Id],
}

impl Naming<'_> {
    pub fn name(self, id: Id) -> String {
        self.name_in(self.model[id].parent, &self.model[id].name)
    }

    pub fn name_in(self, parent: Id, name: &str) -> String {
        if self.model[parent].kind == Kind::Schema && !self.implied.contains(&parent) {
            format!("{}.{}", quote_identifier(&self.model[parent].name), quote_identifier(name))
        } else {
            quote_identifier(name)
        }
    }

    pub fn data_type(self, data_type: &DataType) -> String {
        match data_type.base {
            BaseType::Defined(id) => self.name(id) + if data_type.array { "[]" } else { "" },
            BaseType::Named(_) => data_type.display(self.model),
        }
    }

    pub fn signature(self, id: Id) -> String {
        self.model[id].signature.iter().map(|part| self.data_type(part)).collect::<Vec<_>>().join(", ")
    }

    /// What a statement calls an object's kind.
    pub fn keyword(self, id: Id) -> String {
        let is_attribute =
            self.model[self.model[id].parent].kind == Kind::CompositeType && self.model[id].kind == Kind::Column;
        if is_attribute { "ATTRIBUTE".to_owned() } else { self.model[id].kind.noun().to_uppercase() }
    }

    /// What follows `DROP kind` or `ALTER kind`. `None` for objects that have no such statement.
    pub fn designation(self, id: Id) -> Option<String> {
        let object = &self.model[id];
        let part = |at: usize| object.signature.get(at).map(|part| self.data_type(part));
        Some(match object.kind {
            Kind::Function | Kind::Procedure => format!("{}({})", self.name(id), self.signature(id)),
            Kind::Aggregate => format!("{}({})", self.name(id), part(0).map_or("*".to_owned(), |_| self.signature(id))),
            Kind::Operator => {
                let schema = self.name_in(object.parent, "x");
                format!("{}{} ({})", schema.trim_end_matches('x'), object.name, self.signature(id))
            }
            Kind::Cast => format!("({} AS {})", part(0)?, part(1)?),
            Kind::Transform => format!("FOR {} LANGUAGE {}", part(0)?, self.name(id)),
            Kind::OperatorClass | Kind::OperatorFamily => format!("{} USING {}", self.name(id), part(0)?),
            Kind::Trigger | Kind::Policy | Kind::Rule => format!("{} ON {}", self.name(id), self.name(object.parent)),
            Kind::UserMapping => format!("FOR {} SERVER {}", self.name(id), self.name(object.parent)),
            Kind::Root | Kind::Column | Kind::Constraint | Kind::Default | Kind::Member | Kind::Contents => {
                return None;
            }
            Kind::Privilege | Kind::DefaultPrivilege => return None,
            _ => self.name(id),
        })
    }

    /// A statement, without its semicolon, that removes an object if it is there.
    pub fn drop_statement(self, id: Id) -> Option<String> {
        let (object, host) = (&self.model[id], self.model[id].parent);
        let keyword = |id: Id| self.keyword(id);
        if !matches!(object.kind, Kind::Column | Kind::Constraint) {
            return Some(format!("DROP {} IF EXISTS {}", keyword(id), self.designation(id)?));
        }
        let guard = match self.model[host].kind {
            Kind::Table | Kind::ForeignTable => " IF EXISTS",
            Kind::CompositeType | Kind::Domain => "",
            _ => return None,
        };
        Some(format!(
            "ALTER {}{guard} {} DROP {} IF EXISTS {}",
            keyword(host),
            self.name(host),
            keyword(id),
            self.name(id)
        ))
    }
}
