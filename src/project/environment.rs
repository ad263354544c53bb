//! The process's environment, under the variables of `--env-file`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::files::Files;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Default)]
pub struct Environment(pub BTreeMap<String, String>);

impl Environment {
    pub fn from_file(path: &Path) -> Result<Self> {
        let text = Files::default().read(path)?;
        let quoted = with_spaces_quoted(&text.file.text);
        let variables = dotenvy::from_read_iter(quoted.as_bytes()).collect::<std::result::Result<_, _>>();
        variables.map(Self).map_err(|cause| {
            // The library's message quotes the line, which may hold a password.
            let line = match &cause {
                dotenvy::Error::LineParse(bad, _) => {
                    text.file.text.find(bad.trim()).map(|at| text.file.place(at..at).line)
                }
                _ => None,
            };
            let line = line.map_or("a line".to_owned(), |line| format!("line {line}"));
            Error::io("read", path, format!("{line} is not NAME=value. Check its quotes."))
        })
    }

    /// `None` if the variable is unset or empty.
    pub fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned().or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
    }
}

/// Node's dotenv and Docker Compose take `NAME=two words`, which the library rejects.
fn with_spaces_quoted(text: &str) -> std::borrow::Cow<'_, str> {
    static UNQUOTED: LazyLock<Regex> = LazyLock::new(|| {
        let word = r#"[^\s"'#\\]+"#;
        let line = format!(r"(?mR)^((?:export )?[\w.]+ *= *)({word}(?:[ \t]+{word})+)([ \t]+#.*|[ \t]*)$");
        Regex::new(&line).expect("valid")
    });
    UNQUOTED.replace_all(text, r#"$1"$2"$3"#)
}
