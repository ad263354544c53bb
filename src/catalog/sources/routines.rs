//! Functions, types, extensions and default privileges.

use super::{SOURCE, Source};

const ROUTINE: Source = Source {
    catalog: "pg_proc",
    part_of: Some(("pg_proc", "o.oid")),
    namespace: "o.pronamespace",
    name: "o.oid::regprocedure",
    owner: "o.proowner",
    acl: "o.proacl",
    default_acl: "acldefault('f', o.proowner)",
    ..SOURCE
};

pub(super) const SOURCES: &[Source] = &[
    Source {
        kind: "case o.prokind when 'p' then 'procedure' when 'a' then 'aggregate' else 'function' end",
        definition: "case when o.prokind <> 'a' then pg_get_functiondef(o.oid) else (
            select concat_ws(', ', '(' || pg_get_function_arguments(o.oid) || ') sfunc = ' || aggtransfn,
              'stype = ' || aggtranstype::regtype, 'sspace = ' || nullif(aggtransspace, 0),
              'initcond = ' || quote_literal(agginitval), 'finalfunc = ' || nullif(aggfinalfn::text, '-'),
              'combinefunc = ' || nullif(aggcombinefn::text, '-'), 'serialfunc = ' || nullif(aggserialfn::text, '-'),
              'deserialfunc = ' || nullif(aggdeserialfn::text, '-'), 'msfunc = ' || nullif(aggmtransfn::text, '-'),
              'minvfunc = ' || nullif(aggminvtransfn::text, '-'), 'mfinalfunc = ' || nullif(aggmfinalfn::text, '-'),
              'mstype = ' || nullif(aggmtranstype, 0)::regtype, 'minitcond = ' || quote_literal(aggminitval),
              'sortop = ' || nullif(aggsortop, 0)::regoperator,
              concat('flags = ', aggkind, aggfinalextra, aggmfinalextra, aggfinalmodify, aggmfinalmodify, o.proparallel))
            from pg_aggregate where aggfnoid = o.oid) end",
        ..ROUTINE
    },
    Source {
        catalog: "pg_type",
        part_of: Some(("pg_type", "o.oid")),
        kind: "case o.typtype when 'e' then 'enum' when 'd' then 'domain' else 'type' end",
        namespace: "o.typnamespace",
        name: "o.oid::regtype",
        definition: "case o.typtype
            when 'e' then array_to_string(array(
              select quote_literal(enumlabel) from pg_enum where enumtypid = o.oid order by enumsortorder), ',' || chr(10))
            when 'd' then concat_ws(' ', format_type(o.typbasetype, o.typtypmod),
              'collate ' || nullif(nullif(o.typcollation, 0), 100)::regcollation,
              'default ' || pg_get_expr(o.typdefaultbin, 0), case when o.typnotnull then 'not null' end)
            when 'c' then array_to_string(array(
              select concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
                'collate ' || nullif(nullif(attcollation, 0), 100)::regcollation)
              from pg_attribute where attrelid = o.typrelid and not attisdropped order by attnum), ',' || chr(10))
            when 'r' then (select concat_ws(', ', 'range of ' || rngsubtype::regtype, 'multirange ' || rngmultitypid::regtype,
                'collate ' || nullif(rngcollation, 0)::regcollation, 'canonical ' || nullif(rngcanonical::text, '-'),
                'diff ' || nullif(rngsubdiff::text, '-'), (pg_identify_object('pg_opclass'::regclass, rngsubopc, 0)).identity)
              from pg_range where rngtypid = o.oid)
            else concat_ws(', ', o.typinput, o.typoutput, o.typreceive, o.typsend, o.typmodin, o.typmodout, o.typanalyze,
              o.typsubscript, o.typlen, o.typalign, o.typstorage, o.typcategory, o.typdelim, o.typdefault) end",
        owner: "o.typowner",
        acl: "o.typacl",
        default_acl: "acldefault('T', o.typowner)",
        ..SOURCE
    },
    Source {
        catalog: "pg_extension",
        kind: "'extension'",
        name: "quote_ident(o.extname)",
        definition: "'schema ' || o.extnamespace::regnamespace",
        options: "'version ' || quote_literal(o.extversion)",
        ..SOURCE
    },
    Source {
        catalog: "pg_default_acl",
        kind: "'default privileges'",
        namespace: "o.defaclnamespace",
        owner: "o.defaclrole",
        acl: "o.defaclacl",
        default_acl: "case when o.defaclnamespace = 0 \
                      then acldefault(translate(o.defaclobjtype::text, 'S', 's')::\"char\", o.defaclrole) end",
        ..SOURCE
    },
    // What was granted on the objects of PostgreSQL and of extensions, whose definitions are left out.
    Source {
        filter: "o.proacl is not null and (o.oid < 16384 or exists (select from pg_depend \
                   where classid = 'pg_proc'::regclass and objid = o.oid and deptype = 'e' offset 0))",
        includes_built_in: true,
        part_of: None,
        kind: "'privileges on'",
        default_acl: "coalesce((select initprivs from pg_init_privs where objoid = o.oid and classoid = 'pg_proc'::regclass), \
                      acldefault('f', o.proowner))",
        ..ROUTINE
    },
    Source {
        catalog: "pg_class",
        filter: "o.relacl is not null and (o.oid < 16384 or exists (select from pg_depend \
                   where classid = 'pg_class'::regclass and objid = o.oid and deptype = 'e' offset 0))",
        includes_built_in: true,
        kind: "'privileges on'",
        namespace: "o.relnamespace",
        name: "o.oid::regclass",
        owner: "o.relowner",
        acl: "o.relacl",
        default_acl: "coalesce((select initprivs from pg_init_privs where objoid = o.oid \
                      and classoid = 'pg_class'::regclass and objsubid = 0), acldefault('r', o.relowner))",
        ..SOURCE
    },
];
