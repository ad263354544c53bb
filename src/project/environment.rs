//! The process's environment, under the variables of `--env-file`.

use std::collections::BTreeMap;
use std::path::Path;

use super::files::Files;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Default)]
pub struct Environment(pub BTreeMap<String, String>);

impl Environment {
    pub fn from_file(path: &Path) -> Result<Self> {
        let text = Files::default().read(path)?;
        let variables = dotenvy::from_read_iter(text.file.text.as_bytes()).collect::<std::result::Result<_, _>>();
        variables.map(Self).map_err(|cause| {
            // The library's message quotes the line, which may hold a password.
            let line = match &cause {
                dotenvy::Error::LineParse(bad, _) => {
                    text.file.text.find(bad.trim()).map(|at| text.file.place(at..at).line)
                }
                _ => None,
            };
            let line = line.map_or("a line".to_owned(), |line| format!("line {line}"));
            Error::io("read", path, format!("{line} is not NAME=value. Quote a value that holds spaces."))
        })
    }

    /// `None` if the variable is unset or empty.
    pub fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned().or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
    }
}
