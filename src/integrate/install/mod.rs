//! Wires pgtwice into git and agents. Each installer keeps what is there, and can run twice.

mod agents;
mod git_hook;

use std::path::{Path, PathBuf};

use serde::Serialize;

pub use agents::{claude_code, codex, cursor};
pub use git_hook::{git_hook, has_git_hook};

use crate::error::{Error, Result};
use crate::project::{paths, replace_file};

/// A file, and what it is to hold. Nothing is written until every file's edit has been worked out.
#[derive(Debug)]
pub struct Edit {
    path: PathBuf,
    before: Option<String>,
    after: String,
    executable: bool,
}

#[derive(Debug, Serialize)]
pub struct Installed {
    pub file: PathBuf,
    pub changed: bool,
}

/// How a hook or an agent is to start pgtwice.
#[derive(Debug, Clone)]
pub enum Launcher {
    OnPath,
    /// npm's link, relative to the folder that is being set up.
    InProject(String),
    Absolute(String),
}

impl Edit {
    fn new(path: PathBuf, change: impl FnOnce(Option<&str>) -> Result<String>) -> Result<Self> {
        let before = path.exists().then(|| std::fs::read_to_string(&path)).transpose();
        let before = before.map_err(|cause| Error::io("read", &path, cause))?;
        Ok(Self { after: change(before.as_deref())?, path, before, executable: false })
    }

    pub fn apply(self) -> Result<Installed> {
        use std::os::unix::fs::PermissionsExt;
        let changed = self.before.as_ref() != Some(&self.after);
        if changed {
            replace_file(&self.path, self.after.as_bytes())?;
        }
        if self.executable && self.before.is_none() {
            std::fs::set_permissions(&self.path, std::fs::Permissions::from_mode(0o755))
                .map_err(|cause| Error::io("set the mode of", &self.path, cause))?;
        }
        Ok(Installed { file: self.path, changed })
    }
}

impl Launcher {
    /// The way that this process was started, in the form that best suits a file which a team shares.
    pub fn detect(base: &Path) -> Result<Self> {
        let program = std::env::current_exe().map_err(|cause| Error::io("find", "pgtwice".as_ref(), cause))?;
        let here = paths::absolute(".".as_ref());
        let from_npm = program.iter().any(|part| part == "node_modules");
        let mut links = here.ancestors().chain([base]).map(|folder| folder.join("node_modules/.bin/pgtwice"));
        if let Some(link) = links.find(|link| from_npm && link.starts_with(base) && link.exists()) {
            return Ok(Self::InProject(paths::relative(base, &link)));
        }
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        // npx adds folders to PATH that will be gone when the hook runs.
        let mut lasting = std::env::split_paths(&search_path).filter(|folder| !folder.ends_with("node_modules/.bin"));
        let on_path = lasting.any(|folder| folder.join("pgtwice").is_file());
        Ok(if on_path { Self::OnPath } else { Self::Absolute(program.display().to_string()) })
    }

    /// `base` is how the caller spells the folder that is being set up.
    fn program(&self, base: &str) -> String {
        match self {
            Self::OnPath => "pgtwice".to_owned(),
            Self::InProject(link) => format!("{base}/{link}"),
            Self::Absolute(program) => program.clone(),
        }
    }

    /// The same for a shell, which is to expand `base` and nothing else.
    fn shell_word(&self, base: &str) -> String {
        let quoted = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
        match self {
            Self::InProject(link) => format!("{base}/{}", quoted(link)),
            _ => quoted(&self.program(base)),
        }
    }
}
