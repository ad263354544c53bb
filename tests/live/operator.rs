//! What a person does with guarded changes, in short.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::Value;

use crate::real::Real;
use crate::support::{BINARY, each};

impl Real {
    #[track_caller]
    pub fn propose(&self, target: &str, sql: &str) -> Value {
        self.data(&["db", "propose", "--target", target, sql])
    }

    /// Proposes and applies what needs no approval, and returns the plan's id.
    #[track_caller]
    pub fn change(&self, sql: &str) -> String {
        let plan = self.propose("dev", sql);
        assert_eq!(plan["approval"], "automatic", "{plan}");
        let id = plan["planId"].as_str().unwrap().to_owned();
        self.run(&["db", "apply", &id]).exits(0);
        id
    }

    #[track_caller]
    pub fn approve(&self, plan_id: &str) {
        assert!(self.on_terminal(&["db", "approve", plan_id], str::to_owned));
    }

    /// Types what `answer` makes of the code that is shown, and says whether the command passed.
    pub fn on_terminal(&self, args: &[&str], answer: impl Fn(&str) -> String) -> bool {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let mut command = self.command(BINARY);
        command.args(args).stdin(terminal.slave.try_clone().unwrap()).stderr(terminal.slave).stdout(Stdio::null());
        let mut child = command.spawn().unwrap();
        drop(command);
        let (mut person, mut shown, mut byte) = (File::from(terminal.master), Vec::new(), [0]);
        while !shown.ends_with(b"type no: ") && person.read_exact(&mut byte).is_ok() {
            shown.extend(byte);
        }
        let shown = String::from_utf8(shown).unwrap();
        let code = shown.split_once("To approve it, type ").unwrap_or_else(|| panic!("{shown}")).1;
        writeln!(person, "{}", answer(code.split_once('.').unwrap().0)).unwrap();
        child.wait().unwrap().success()
    }

    /// Newest first.
    pub fn statuses(&self) -> Vec<String> {
        each(&self.data(&["db", "log"])["changes"], "status")
    }

    /// Newest first.
    pub fn events(&self) -> Vec<String> {
        each(&self.data(&["db", "log"])["entries"], "event")
    }

    pub fn log_path(&self) -> PathBuf {
        self.data(&["db", "log"])["file"].as_str().unwrap().into()
    }
}
