//! The histories that several rules' examples start from.

pub const USERS: &str = "create table users (id int primary key, email text, visits int);";

pub const POSTS: &str = "\
create table users (id int primary key, email text);
create table posts (id int primary key, user_id int);
create index posts_user_id_idx on posts (user_id);";

pub const EVENTS: &str = "\
create table events (day date not null, kind text) partition by range (day);
create table events_2025 partition of events for values from ('2025-01-01') to ('2026-01-01');";
