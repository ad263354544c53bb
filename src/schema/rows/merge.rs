//! `MERGE`: its rows to insert are found first, then its updates and deletes are applied.

use super::Target;
use super::update::Effect;
use crate::schema::eval::{Rows, Truth, Tuple};
use crate::schema::run::{Outcome, Run};
use crate::sql::ast::pg::{CmdType, MergeMatchKind};
use crate::sql::ast::{each_as, pg};

impl Run<'_, '_> {
    pub fn merge(&mut self, merge: &pg::MergeStmt) -> Outcome<Rows> {
        let Some(target) = self.target(&merge.relation) else { return Ok(Rows::default()) };
        let sources: Vec<pg::Node> = merge.source_relation.iter().map(|source| pg::Node::clone(source)).collect();
        let mut unmatched = Vec::new();
        for tuple in self.join_all(&sources, &None)? {
            if !self.seeing(&tuple.bindings, |run| run.is_matched(&target, merge))? {
                unmatched.push(tuple);
            }
        }
        // The clause that applies to the row in sight, with the source's row.
        let action = |run: &mut Self, command: CmdType| -> Outcome<Result<_, Effect>> {
            let (kind, tuple) = match run.matching(&sources, &merge.join_condition)? {
                Ok(tuple) => (MergeMatchKind::MergeWhenMatched, tuple),
                Err(Effect::None) => (MergeMatchKind::MergeWhenNotMatchedBySource, Tuple::default()),
                Err(open) => return Ok(Err(open)),
            };
            let clause = run.clause(merge, kind, &tuple)?.filter(|clause| clause.command_type() == command);
            Ok(clause.map(|clause| (clause, tuple)).ok_or(Effect::None))
        };
        let mut touched = self.rewrite(&target, true, &|run| match action(run, CmdType::CmdUpdate)? {
            Ok((clause, tuple)) => run.assigned(target.table, &clause.target_list, tuple),
            Err(effect) => Ok(effect),
        })?;
        touched.extend(self.delete_rows(&target, &|run| Ok(action(run, CmdType::CmdDelete)?.map(|(_, tuple)| tuple)))?);
        for tuple in unmatched {
            let clause = self.clause(merge, MergeMatchKind::MergeWhenNotMatchedByTarget, &tuple)?;
            let Some(clause) = clause.filter(|clause| clause.command_type() == CmdType::CmdInsert) else { continue };
            let values = self.seeing(&tuple.bindings, |run| run.values(&clause.values))?;
            let columns = self.scope().inserted_columns(target.table, &clause.target_list);
            touched.extend(self.insert_rows(
                &target,
                &columns,
                Rows { names: Vec::new(), rows: vec![(values, tuple.presence)] },
                None,
            )?);
        }
        self.returning(&merge.returning_clause, touched)
    }

    /// Whether the source's row in sight certainly joins a row that the migration inserted.
    fn is_matched(&mut self, target: &Target, merge: &pg::MergeStmt) -> Outcome<bool> {
        for row in &self.sample(target.table).rows {
            if self.seeing(&[target.bind(row)], |run| run.test(&merge.join_condition))? == Truth::True {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn clause<'m>(
        &mut self,
        merge: &'m pg::MergeStmt,
        kind: MergeMatchKind,
        tuple: &Tuple,
    ) -> Outcome<Option<&'m pg::MergeWhenClause>> {
        for clause in each_as!(merge.merge_when_clauses, MergeWhenClause).filter(|clause| clause.match_kind() == kind) {
            if self.seeing(&tuple.bindings, |run| run.test(&clause.condition))? != Truth::False {
                return Ok(Some(clause));
            }
        }
        Ok(None)
    }
}
