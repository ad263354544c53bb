//! pg_query's tree, with short ways to read it and a walk over every kind of expression.

pub use pg_query::NodeEnum;
pub use pg_query::protobuf::{self as pg, Node};

/// The node of a given variant, from anything that `AsTree` covers.
macro_rules! node_as {
    ($node:expr, $variant:ident) => {
        match $crate::sql::ast::AsTree::tree($node) {
            Some($crate::sql::ast::NodeEnum::$variant(inner)) => Some(inner),
            _ => None,
        }
    };
}
pub(crate) use node_as;

/// The nodes of a given variant in a list.
macro_rules! each_as {
    ($nodes:expr, $variant:ident) => {
        $nodes.iter().filter_map(|node| $crate::sql::ast::node_as!(node, $variant))
    };
}
pub(crate) use each_as;

/// Looks through the options and boxes that wrap a node.
pub trait AsTree {
    fn tree(&self) -> Option<&NodeEnum>;
}

impl AsTree for NodeEnum {
    fn tree(&self) -> Option<&NodeEnum> {
        Some(self)
    }
}

impl AsTree for Node {
    fn tree(&self) -> Option<&NodeEnum> {
        self.node.as_ref()
    }
}

impl AsTree for Option<Box<Node>> {
    fn tree(&self) -> Option<&NodeEnum> {
        self.as_ref()?.node.as_ref()
    }
}

/// The parts of a dotted name, or any other list of strings.
pub fn strings(nodes: &[Node]) -> Vec<&str> {
    each_as!(nodes, String).map(|part| part.sval.as_str()).collect()
}

/// The last part of a dotted name.
pub fn last_name(nodes: &[Node]) -> &str {
    nodes.last().and_then(|last| node_as!(last, String)).map_or("", |part| &part.sval)
}

/// The members of a `List` node; none for any other.
pub fn items(node: &impl AsTree) -> &[Node] {
    node_as!(node, List).map_or(&[], |list| &list.items)
}

/// The option of a given name in a list of `DefElem`s.
pub fn option<'a>(options: &'a [Node], name: &str) -> Option<&'a pg::DefElem> {
    each_as!(options, DefElem).map(|option| &**option).find(|option| option.defname == name)
}

/// A constant or an option's value, as text.
pub fn constant(node: &impl AsTree) -> Option<String> {
    use pg::a_const::Val;
    Some(match node.tree()? {
        NodeEnum::AConst(constant) => match constant.val.as_ref()? {
            Val::Ival(number) => number.ival.to_string(),
            Val::Fval(number) => number.fval.clone(),
            Val::Boolval(flag) => flag.boolval.to_string(),
            Val::Sval(text) => text.sval.clone(),
            Val::Bsval(bits) => bits.bsval.clone(),
        },
        NodeEnum::String(text) => text.sval.clone(),
        NodeEnum::Integer(number) => number.ival.to_string(),
        NodeEnum::Float(number) => number.fval.clone(),
        NodeEnum::Boolean(flag) => flag.boolval.to_string(),
        NodeEnum::TypeName(name) => strings(&name.names).join("."),
        NodeEnum::List(list) => list.items.iter().filter_map(constant).collect::<Vec<_>>().join("."),
        NodeEnum::TypeCast(cast) => return constant(&cast.arg),
        _ => return None,
    })
}

/// Visits a node and everything under it, parents first. `visit` returns whether to go deeper.
pub fn walk<'a>(node: &'a NodeEnum, visit: &mut dyn FnMut(&'a NodeEnum) -> bool) {
    if visit(node) {
        for_each_child(node, &mut |child| walk(child, visit));
    }
}

/// Whether a node, or any under it, passes a test.
pub fn contains<'a>(node: &'a impl AsTree, mut test: impl FnMut(&'a NodeEnum) -> bool) -> bool {
    let mut found = false;
    if let Some(tree) = node.tree() {
        walk(tree, &mut |node| {
            found = found || test(node);
            !found
        });
    }
    found
}

/// The direct children of an expression, a query or a data-changing statement.
pub fn for_each_child<'a>(node: &'a NodeEnum, visit: &mut dyn FnMut(&'a NodeEnum)) {
    use NodeEnum as N;
    let mut each = |single: &[&'a Option<Box<Node>>], lists: &[&'a [Node]]| {
        let listed = lists.iter().flat_map(|list| list.iter()).filter_map(Node::tree);
        single.iter().filter_map(|node| node.tree()).chain(listed).for_each(&mut *visit);
    };
    match node {
        N::AExpr(e) => each(&[&e.lexpr, &e.rexpr], &[]),
        N::BoolExpr(e) => each(&[], &[&e.args]),
        N::TypeCast(e) => each(&[&e.arg], &[]),
        N::CollateClause(e) => each(&[&e.arg], &[]),
        N::NamedArgExpr(e) => each(&[&e.arg], &[]),
        N::NullTest(e) => each(&[&e.arg], &[]),
        N::BooleanTest(e) => each(&[&e.arg], &[]),
        N::FuncCall(e) => {
            each(&[&e.agg_filter], &[&e.args, &e.agg_order]);
            e.over.iter().for_each(|over| each(&[], &[&over.partition_clause, &over.order_clause]));
        }
        N::SubLink(e) => each(&[&e.testexpr, &e.subselect], &[]),
        N::CaseExpr(e) => each(&[&e.arg, &e.defresult], &[&e.args]),
        N::CaseWhen(e) => each(&[&e.expr, &e.result], &[]),
        N::CoalesceExpr(e) => each(&[], &[&e.args]),
        N::MinMaxExpr(e) => each(&[], &[&e.args]),
        N::RowExpr(e) => each(&[], &[&e.args]),
        N::AArrayExpr(e) => each(&[], &[&e.elements]),
        N::AIndirection(e) => each(&[&e.arg], &[&e.indirection]),
        N::AIndices(e) => each(&[&e.lidx, &e.uidx], &[]),
        N::GroupingFunc(e) => each(&[], &[&e.args]),
        N::GroupingSet(e) => each(&[], &[&e.content]),
        N::XmlExpr(e) => each(&[], &[&e.named_args, &e.args]),
        N::XmlSerialize(e) => each(&[&e.expr], &[]),
        N::JsonValueExpr(e) => each(&[&e.raw_expr], &[]),
        N::JsonIsPredicate(e) => each(&[&e.expr], &[]),
        N::JsonObjectConstructor(e) => each(&[], &[&e.exprs]),
        N::JsonArrayConstructor(e) => each(&[], &[&e.exprs]),
        N::JsonArrayQueryConstructor(e) => each(&[&e.query], &[]),
        N::JsonKeyValue(e) => {
            each(&[&e.key], &[]);
            e.value.iter().for_each(|value| each(&[&value.raw_expr], &[]));
        }
        N::JsonFuncExpr(e) => e.context_item.iter().for_each(|item| each(&[&item.raw_expr], &[])),
        N::List(e) => each(&[], &[&e.items]),
        N::ResTarget(e) => each(&[&e.val], &[]),
        N::MultiAssignRef(e) => each(&[&e.source], &[]),
        N::SortBy(e) => each(&[&e.node], &[]),
        N::WindowDef(e) => each(&[], &[&e.partition_clause, &e.order_clause]),
        N::IndexElem(e) => each(&[&e.expr], &[]),
        N::StatsElem(e) => each(&[&e.expr], &[]),
        N::PartitionElem(e) => each(&[&e.expr], &[]),
        N::DefElem(e) => each(&[&e.arg], &[]),
        N::JoinExpr(e) => each(&[&e.larg, &e.rarg, &e.quals], &[]),
        N::RangeSubselect(e) => each(&[&e.subquery], &[]),
        N::RangeFunction(e) => each(&[], &[&e.functions]),
        N::RangeTableSample(e) => each(&[&e.relation], &[&e.args]),
        N::CommonTableExpr(e) => each(&[&e.ctequery], &[]),
        N::ReturnStmt(e) => each(&[&e.returnval], &[]),
        N::MergeWhenClause(e) => each(&[&e.condition], &[&e.target_list, &e.values]),
        N::InsertStmt(e) => {
            each(&[&e.select_stmt], &[ctes(&e.with_clause), returned(&e.returning_clause)]);
            e.on_conflict_clause.iter().for_each(|on| each(&[&on.where_clause], &[&on.target_list]));
        }
        N::UpdateStmt(e) => each(
            &[&e.where_clause],
            &[ctes(&e.with_clause), &e.target_list, &e.from_clause, returned(&e.returning_clause)],
        ),
        N::DeleteStmt(e) => {
            each(&[&e.where_clause], &[ctes(&e.with_clause), &e.using_clause, returned(&e.returning_clause)])
        }
        N::MergeStmt(e) => {
            each(&[&e.source_relation, &e.join_condition], &[ctes(&e.with_clause), &e.merge_when_clauses])
        }
        N::SelectStmt(e) => for_each_in_select(e, visit),
        _ => {}
    }
}

/// The direct children of a query. The arms of a `UNION` count as parts of it.
pub fn for_each_in_select<'a>(select: &'a pg::SelectStmt, visit: &mut dyn FnMut(&'a NodeEnum)) {
    let lists = [
        ctes(&select.with_clause),
        &select.distinct_clause,
        &select.target_list,
        &select.from_clause,
        &select.group_clause,
        &select.window_clause,
        &select.values_lists,
        &select.sort_clause,
    ];
    let single = [&select.where_clause, &select.having_clause, &select.limit_offset, &select.limit_count];
    let listed = lists.into_iter().flatten().filter_map(Node::tree);
    listed.chain(single.into_iter().filter_map(AsTree::tree)).for_each(&mut *visit);
    for arm in [&select.larg, &select.rarg].into_iter().flatten() {
        for_each_in_select(arm, visit);
    }
}

pub fn ctes(clause: &Option<pg::WithClause>) -> &[Node] {
    clause.as_ref().map_or(&[], |with| &with.ctes)
}

pub fn returned(clause: &Option<pg::ReturningClause>) -> &[Node] {
    clause.as_ref().map_or(&[], |returning| &returning.exprs)
}
