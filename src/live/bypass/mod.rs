//! Recognises an agent's shell commands and edits that go around the gate. It stops accidents, not intent.

mod psql;
mod shell;

use std::collections::HashSet;
use std::path::Path;

use shell::{Command, Input};

use crate::live::lists;
use crate::project::CONFIG_FILE;

/// Shells within shells.
const MAX_DEPTH: usize = 8;
/// Their arguments are text, even where it names a program.
const INERT: &str = "echo printf grep rg ag git gh cat head tail less ls find man which whereis type test [ wc diff \
    stat apt apt-get brew apk dnf pkill pgrep";
/// They take a command line as one argument, or as their input.
const RUN_COMMAND_LINES: &str = "sh bash zsh dash eval ssh su script watch expect concurrently";
const EDIT_THEIR_ARGUMENTS: &str = "tee rm mv truncate dd sponge patch";
const USE_THE_GATE: &str = "To read, use the query tool or `pgtwice db query`. To change rows, use propose_change or \
    `pgtwice db propose`. To change the schema, write a migration.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bypass {
    RawSql,
    DropsOrRestores,
    Reset,
    Approval,
    Targets,
    /// Nested too deeply to tell.
    Unreadable,
}

impl Bypass {
    /// For the log, so nothing of the command itself.
    pub fn what(self) -> &'static str {
        match self {
            Self::RawSql => "SQL that may write, sent straight to a database",
            Self::DropsOrRestores => "dropping or restoring a database",
            Self::Reset => "resetting a database that is not the shadow",
            Self::Approval => "approving a plan",
            Self::Targets => "changing the targets in pgtwice.toml",
            Self::Unreadable => "a command that is nested too deeply to check",
        }
    }

    pub fn instead(self) -> &'static str {
        match self {
            Self::RawSql => USE_THE_GATE,
            Self::DropsOrRestores => "Ask the user to run it.",
            Self::Reset => {
                "`pgtwice test` runs the migrations from nothing on a throwaway server. For a real reset, ask the user."
            }
            Self::Approval => {
                "Only a person approves. Ask the user to run it on their own terminal, then apply the plan."
            }
            Self::Targets => {
                "They are the user's policy, so ask the user. Edit the file's other keys with the edit tool."
            }
            Self::Unreadable => "Run it as several simpler commands.",
        }
    }
}

pub fn of_command_line(line: &str) -> Option<Bypass> {
    in_line(line, 0)
}

/// Between two texts of the configuration. One that does not parse lets no command run, and has no targets.
pub fn of_edit(before: &str, after: &str) -> Option<Bypass> {
    (targets(before) != targets(after)).then_some(Bypass::Targets)
}

fn targets(config: &str) -> Option<toml::Table> {
    let mut config: toml::Table = config.trim_start_matches('\u{feff}').parse().ok()?;
    config.remove("targets")?.try_into().ok().filter(|targets: &toml::Table| !targets.is_empty())
}

fn in_line(line: &str, depth: usize) -> Option<Bypass> {
    if depth > MAX_DEPTH {
        return Some(Bypass::Unreadable);
    }
    let (commands, nested) = shell::commands(line);
    let direct = commands.iter().find_map(|command| in_command(command, depth));
    direct.or_else(|| nested.iter().find_map(|line| in_line(line, depth + 1)))
}

fn in_command(command: &Command, depth: usize) -> Option<Bypass> {
    if command.outputs.iter().any(|file| program(file) == CONFIG_FILE) {
        return Some(Bypass::Targets);
    }
    let start = command.words.iter().position(|word| !word.contains('='))?;
    let words = &command.words[start..];
    if lists(INERT, program(&words[0])) || words.starts_with(&["command".into(), "-v".into()]) {
        return None;
    }
    if words.iter().any(|word| word == "--help" || word == "--version") {
        return None;
    }
    // Whatever wraps a program, such as sudo, npx or docker exec, its name is among the words.
    let mut seen = HashSet::new();
    let mut calls =
        (0..words.len()).map(|at| (program(&words[at]), &words[at + 1..])).filter(|call| seen.insert(call.0));
    let direct = calls.find_map(|(name, arguments)| of_program(name, arguments, &command.input));
    direct.or_else(|| lines_to_run(words, &command.input).find_map(|line| in_line(line, depth + 1)))
}

/// What a shell among the words is given.
fn lines_to_run<'a>(words: &'a [String], input: &'a Input) -> impl Iterator<Item = &'a String> {
    let shell = words.iter().position(|word| lists(RUN_COMMAND_LINES, program(word)));
    let piped = if let Input::Text(text) = input { Some(text) } else { None };
    shell.into_iter().flat_map(move |at| words[at + 1..].iter().filter(|word| word.contains(' ')).chain(piped))
}

fn of_program(name: &str, arguments: &[String], input: &Input) -> Option<Bypass> {
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let names_config = |word: &String| program(word) == CONFIG_FILE;
    let is_in_place = || arguments.iter().any(|word| word.starts_with("--in-place") || is_flag(word, 'i'));
    let when = |is_so: bool, bypass| is_so.then_some(bypass);
    match name {
        "psql" | "pgcli" => when(psql::may_write(arguments, input), Bypass::RawSql),
        "dropdb" => Some(Bypass::DropsOrRestores),
        "pg_restore" => when(
            arguments.iter().any(|word| word.starts_with("--dbname") || is_flag(word, 'd')),
            Bypass::DropsOrRestores,
        ),
        "graphile-migrate" | "gm" if has("run") => when(!has("--shadow"), Bypass::RawSql),
        "graphile-migrate" | "gm" => when(has("reset") && !has("--shadow"), Bypass::Reset),
        // A package script hides the program's name, but not this flag of its reset.
        "yarn" | "npm" | "pnpm" | "bun" => when(has("--erase") && !has("--shadow"), Bypass::Reset),
        "db" => when(has("approve"), Bypass::Approval),
        "sed" | "perl" => when(is_in_place() && arguments.iter().any(names_config), Bypass::Targets),
        "cp" | "ln" => when(arguments.last().is_some_and(names_config), Bypass::Targets),
        _ if lists(EDIT_THEIR_ARGUMENTS, name) => when(arguments.iter().any(names_config), Bypass::Targets),
        _ => None,
    }
}

/// Without its folder, or the version that npx takes.
fn program(word: &str) -> &str {
    let name = Path::new(word).file_name().and_then(|name| name.to_str()).unwrap_or(word);
    name.split_once('@').map_or(name, |(name, _)| name)
}

/// Whether a word is a cluster of short flags that holds one.
fn is_flag(word: &str, flag: char) -> bool {
    word.strip_prefix('-').is_some_and(|flags| !flags.starts_with('-') && flags.contains(flag))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ways_around_the_gate_are_recognised() {
        let cases = [
            (Bypass::RawSql, r#"psql "$DATABASE_URL" -c "delete from users""#),
            (Bypass::RawSql, "cd app && PGPASSWORD=x /usr/bin/psql -Atc 'select 1; drop table t' app"),
            (Bypass::RawSql, "psql --command='select app.wipe()'"),
            (Bypass::RawSql, "psql -c 'explain analyze delete from t'"),
            (Bypass::RawSql, r"psql -c '\copy t from x.csv'"),
            (Bypass::RawSql, r"psql -c '\lo_unlink 7'"),
            (Bypass::RawSql, "psql -f fix.sql"),
            (Bypass::RawSql, "psql app < fix.sql"),
            (Bypass::RawSql, "cat fix.sql |\n psql"),
            (Bypass::RawSql, r#"psql -c "$(cat fix.sql)""#),
            (Bypass::RawSql, "psql <<'SQL'\nselect 'drop table t' \\gexec\nSQL"),
            (Bypass::RawSql, "echo 'truncate t' | docker compose exec -T db psql -U app"),
            (Bypass::RawSql, r#"sudo -u postgres bash -lc "psql -c 'update t set a = 1'""#),
            (Bypass::RawSql, "echo \"n: $(psql -c 'insert into t values (1)')\""),
            (Bypass::RawSql, "npx graphile-migrate run fix.sql"),
            (Bypass::DropsOrRestores, "dropdb app"),
            (Bypass::Reset, "npx graphile-migrate@2 reset --erase 2>&1"),
            (Bypass::Reset, "yarn db reset --erase"),
            (Bypass::Approval, "script -qc 'pgtwice db approve 12ab' /dev/null"),
            (Bypass::Approval, "yes | pgtwice --project . db approve 12ab"),
            (Bypass::Targets, "echo 'writes = true' >> ./pgtwice.toml"),
            (Bypass::Targets, "sed -i s/false/true/ pgtwice.toml"),
        ];
        for (bypass, line) in cases {
            assert_eq!(of_command_line(line), Some(bypass), "{line}");
        }
    }

    #[test]
    fn reading_and_talking_about_them_is_left_alone() {
        for line in [
            r#"psql "$DATABASE_URL" -XAt -c "select count(*), ';' from users" -c '\d users' 2>&1 | head"#,
            "psql -hlocalhost -dfoo -c 'explain select 1' -c 'show search_path'",
            "psql <<SQL\n\\x\nselect 1;\nSQL\nls",
            "psql --version; which psql; psql -l",
            "git commit -m 'run psql -c drop; graphile-migrate reset' # dropdb",
            "cat > notes.md <<EOF\ndropdb app\nEOF",
            "grep -r 'db approve' . ; cat pgtwice.toml; sed -n 1p pgtwice.toml; cp pgtwice.toml /tmp/x",
            "graphile-migrate reset --shadow --erase && graphile-migrate watch --once",
            "pgtwice db propose 'delete from t' --target dev && pgtwice db apply 12ab",
            "echo 'unfinished",
        ] {
            assert_eq!(of_command_line(line), None, "{line}");
        }
    }

    #[test]
    fn long_and_deep_lines_end() {
        let mut nested = "dropdb app".to_owned();
        for _ in 0..5 {
            nested = format!("{} {}", "sh ".repeat(200), shlex::try_quote(&nested.replace("dropdb", "cat")).unwrap());
        }
        assert_eq!(of_command_line(&nested), None);
        assert_eq!(of_command_line(&format!("{}; dropdb app", "x ".repeat(200_000))), Some(Bypass::DropsOrRestores));
        let deep = format!("{}dropdb app{}", "x $(".repeat(1000), ")".repeat(1000));
        assert_eq!(of_command_line(&deep), Some(Bypass::Unreadable));
    }

    const PIECES: &str = " ¦ ¦\n¦\r¦\u{a0}¦é¦'¦\"¦\\¦`¦$(¦(¦)¦;¦&¦|¦<¦<<¦<<<¦<<-¦>¦2>¦#¦=¦E¦echo¦sh¦psql¦-c¦-é¦--command=¦\
                          explain¦select 1¦\\d¦db¦sed¦pgtwice.toml¦@¦/";

    proptest::proptest! {
        #![proptest_config(crate::fuzzing::config())]

        #[test]
        fn nothing_after_a_command_hides_it(line in crate::fuzzing::text(PIECES, 16)) {
            of_command_line(&line);
            assert_eq!(of_command_line(&format!("dropdb app\n{line}")), Some(Bypass::DropsOrRestores));
        }

        #[test]
        fn quoted_words_come_back_whole(words in proptest::collection::vec(crate::fuzzing::text(PIECES, 6), 1..4)) {
            let words: Vec<String> = words.iter().map(|word| format!("w{word}")).collect();
            let (commands, nested) = shell::commands(&shlex::try_join(words.iter().map(String::as_str)).unwrap());
            assert_eq!((commands, nested), (vec![Command { words, ..Command::default() }], Vec::new()));
        }
    }
}
