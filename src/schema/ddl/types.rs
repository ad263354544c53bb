//! Enums, composite and range types, and domains.

use super::{cascades, set_options};
use crate::schema::model::{DefaultValue, Detail, Id, Kind, Name, Object, Use, VOLATILE_DEFAULT};
use crate::schema::resolve::{Address, fingerprint};
use crate::schema::run::{Guard, Outcome, Run};
use crate::schema::{Cause, Idiom};
use crate::sql::ast::{self, AsTree, NodeEnum, each_as, node_as, pg};

impl Run<'_, '_> {
    pub fn create_enum(&mut self, create: &pg::CreateEnumStmt) -> Outcome {
        let labels = ast::strings(&create.vals).into_iter().map(Name::from).collect();
        let object = self.blank(&Address::listed(Kind::Type, &create.type_name))?.with_detail(Detail::Labels(labels));
        self.create(object, Guard::None).map(drop)
    }

    pub fn alter_enum(&mut self, alter: &pg::AlterEnumStmt) -> Outcome {
        let id = self.require(&Address::listed(Kind::Type, &alter.type_name))?;
        let mut labels = self.model[id].labels().unwrap_or_default().to_vec();
        let position = |label: &str| labels.iter().position(|held| &**held == label);
        let name = self.model.label(id);
        let needed = [&alter.old_val, &alter.new_val_neighbor].into_iter().find(|label| !label.is_empty());
        let (anchor, taken) = (needed.and_then(|label| position(label)), position(&alter.new_val).is_some());
        if taken && alter.skip_if_new_val_exists {
            self.idiom(Idiom::IfNotExists);
            return Ok(());
        }
        let duplicate = format!("{name} already has the label '{}'", alter.new_val);
        if taken && alter.old_val.is_empty() {
            return self.refuse("42710", Cause::Duplicate(Kind::Member), duplicate);
        }
        if let (Some(label), None) = (needed, anchor)
            && (!self.model[id].assumed || self.is_rerun() && !alter.old_val.is_empty())
        {
            let cause = if alter.old_val.is_empty() { Cause::UsesMissing } else { Cause::RenamesMissing };
            self.refuse("22023", cause, format!("{name} has no label '{label}'"))?;
        }
        if taken {
            return self.refuse("42710", Cause::RenamesMissing, duplicate);
        }
        let label = Name::from(alter.new_val.as_str());
        match anchor {
            Some(at) if !alter.old_val.is_empty() => labels[at] = label,
            Some(at) => labels.insert(at + usize::from(alter.new_val_is_after), label),
            None => labels.push(label),
        }
        self.model.edit(id, |object| object.detail = Detail::Labels(labels));
        Ok(())
    }

    pub fn create_composite(&mut self, create: &pg::CompositeTypeStmt) -> Outcome {
        let object = self.blank(&Self::address_of(Kind::CompositeType, &create.typevar))?;
        let Some(id) = self.create(object, Guard::None)? else { return Ok(()) };
        each_as!(create.coldeflist, ColumnDef).try_for_each(|column| self.define_column(id, column).map(drop))
    }

    pub fn create_range(&mut self, create: &pg::CreateRangeStmt) -> Outcome {
        let mut object = self.blank(&Address::listed(Kind::Type, &create.type_name))?.with("range", "");
        set_options(&mut object, "", &create.params);
        let subtype = ast::option(&create.params, "subtype").and_then(|option| node_as!(&option.arg, TypeName));
        let (_, uses) = self.resolve(|references| subtype.map(|name| references.type_name(name)))?;
        let Some(range) = self.create(object.using(uses), Guard::None)? else { return Ok(()) };
        let Object { parent, name, .. } = &self.model[range];
        let multirange = match ast::option(&create.params, "multirange_type_name")
            .and_then(|given| node_as!(&given.arg, TypeName))
        {
            Some(given) => ast::last_name(&given.names).to_owned(),
            None if name.contains("range") => name.replacen("range", "multirange", 1),
            None => format!("{name}_multirange"),
        };
        self.create(Object::new(Kind::Type, *parent, &multirange).using([Use::internal(range)]), Guard::None).map(drop)
    }

    pub fn create_domain(&mut self, create: &pg::CreateDomainStmt) -> Outcome {
        let object = self.blank(&Address::listed(Kind::Domain, &create.domainname))?;
        self.claim(&object, Guard::None)?;
        let (base, uses) =
            self.resolve(|references| create.type_name.as_ref().map(|name| references.type_name(name)))?;
        let domain = self.add(object.with_detail(base.map_or(Detail::None, Detail::Domain)).using(uses));
        each_as!(create.constraints, Constraint).try_for_each(|constraint| self.constrain_domain(domain, constraint))
    }

    pub fn alter_domain(&mut self, alter: &pg::AlterDomainStmt) -> Outcome {
        let domain = self.require(&Address::listed(Kind::Domain, &alter.type_name))?;
        let (key, value) = match alter.subtype.as_str() {
            "C" => return node_as!(&alter.def, Constraint).map_or(Ok(()), |new| self.constrain_domain(domain, new)),
            "X" => return self.drop_constraint(domain, &alter.name, alter.missing_ok, cascades(alter.behavior())),
            "V" => return self.validate_constraint(domain, &alter.name),
            "T" => ("default", alter.def.tree().map(|tree| self.domain_default(tree))),
            subtype => ("not null", (subtype == "O").then(String::new)),
        };
        self.model.edit(domain, |domain| domain.set(key, value.as_deref()));
        Ok(())
    }

    fn domain_default(&self, expression: &NodeEnum) -> String {
        let is_fixed =
            matches!(self.scope().default_value(expression), DefaultValue::Constant(_) | DefaultValue::Stable);
        format!("{}{}", if is_fixed { "" } else { VOLATILE_DEFAULT }, fingerprint([expression]))
    }

    fn constrain_domain(&mut self, domain: Id, constraint: &pg::Constraint) -> Outcome {
        let (key, value) = match constraint.contype() {
            pg::ConstrType::ConstrCheck => return self.add_check(domain, constraint),
            pg::ConstrType::ConstrNotnull => ("not null", String::new()),
            pg::ConstrType::ConstrDefault => {
                ("default", constraint.raw_expr.tree().map(|tree| self.domain_default(tree)).unwrap_or_default())
            }
            _ => return Ok(()),
        };
        self.model.edit(domain, |domain| domain.set(key, Some(&value)));
        Ok(())
    }
}
