//! A made-up history of any length.

/// It creates one table, and every fourth creates two. About half of its statements cannot run again.
pub fn migration(number: usize) -> String {
    let (table, earlier) = (format!("t{number}"), format!("t{}", number / 2));
    let notes = format!("create table notes{number} (id uuid primary key, body jsonb, at timestamptz default now());");
    format!(
        "create table {table} (id serial primary key, parent int references {earlier}, name text not null);
         create index on {table} (parent);
         alter table {earlier} add column if not exists c{number} int default 0;
         update {earlier} set c{number} = 1 where name like 'a%';
         create or replace view v{number} as select id, lower(name) from {table} where parent is not null;
         create function f{number}(x int) returns bigint language sql as 'select count(*) from {table} where id > x';
         do $$ begin
           if not exists (select from pg_constraint where conname = 'k{number}') then
             alter table {table} add constraint k{number} check (name <> '');
           end if;
         end $$;{}",
        if number.is_multiple_of(4) { &notes } else { "" }
    )
}
