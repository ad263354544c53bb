//! What git knows of a project's files.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Overlay, paths};

const REGULAR_FILE_MODES: [&[u8]; 2] = [b"100644", b"100755"];

#[derive(Debug, Clone)]
pub struct Repository {
    pub top: PathBuf,
}

/// Which state of the files is meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    Staged,
    OnDisk,
}

/// The top of the working tree that a path is in.
pub fn top_level(path: &Path) -> Option<PathBuf> {
    path.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
}

impl Repository {
    pub fn around(path: &Path) -> Result<Self> {
        let path = paths::absolute(path);
        let missing = || Error::new(ErrorCode::Git, format!("{} is not in a git repository.", path.display()));
        Ok(Self { top: top_level(&path).ok_or_else(missing)? })
    }

    /// The files that the next commit adds, changes or deletes, under some paths or, with none, anywhere.
    pub fn staged(&self, under: &[PathBuf]) -> Result<Vec<PathBuf>> {
        self.list(&["diff", "--cached", "--name-only", "--no-renames", "-z"], under)
    }

    /// The files under some paths that differ from where this branch left `reference`, untracked ones too.
    pub fn changed_since(&self, reference: &str, under: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let commit = self.commit(reference)?;
        let base = self.fork_point(&commit);
        let mut changed = self.list(&["diff", "--name-only", "--no-renames", "-z", &base], under)?;
        changed.extend(self.list(&["ls-files", "--others", "--exclude-standard", "-z"], under)?);
        Ok(changed)
    }

    /// What makes the files under some paths read as they are staged.
    pub fn staged_overlay(&self, under: &[PathBuf]) -> Result<Overlay> {
        let status = self.run(&["status", "--porcelain=v2", "--untracked-files=all", "--no-renames", "-z"], under)?;
        let mut overlay = Overlay::new();
        for record in status.split(|&byte| byte == 0) {
            let fields: Vec<&[u8]> = record.splitn(9, |&byte| byte == b' ').collect();
            match fields[..] {
                // A configuration that is not in git yet still says how to read the migrations.
                [b"?", ..] if record.to_ascii_lowercase().ends_with(b".sql") => {
                    drop(overlay.insert(self.path(&record[2..]), None))
                }
                [b"1", [_, b'A'], .., name] => drop(overlay.insert(self.path(name), None)),
                [b"1", [_, on_disk], _, _, mode, _, _, blob, name]
                    if *on_disk != b'.' && REGULAR_FILE_MODES.contains(&mode) =>
                {
                    let content = self.run(&["cat-file", "blob", &String::from_utf8_lossy(blob)], &[])?;
                    overlay.insert(self.path(name), Some(content.into()));
                }
                _ => {}
            }
        }
        Ok(overlay)
    }

    /// What makes the SQL files under some paths read as they were at a commit.
    pub fn overlay_at(&self, reference: &str, under: &[PathBuf]) -> Result<Overlay> {
        let commit = self.commit(reference)?;
        let mut changed = self.list(&["diff", "--name-only", "--no-renames", "-z", &commit], under)?;
        changed.extend(self.list(&["ls-files", "--others", "-z"], under)?);
        changed.retain(|path| paths::sql_stem(&path.to_string_lossy()).is_some());
        Ok(changed.into_iter().map(|path| (path.clone(), self.file_at(&commit, &path).map(Into::into))).collect())
    }

    /// The upstream default branch, and those of `files` that this branch took from it and has changed or deleted.
    pub fn published_and_changed(&self, files: &[PathBuf], view: View) -> Result<Option<(String, Vec<PathBuf>)>> {
        let Some(branch) = self.default_branch()? else { return Ok(None) };
        let changed_from = |commit: &str| {
            let mut words = vec!["diff", "--name-only", "--no-renames", "--diff-filter=MD", "-z", commit];
            words.extend((view == View::Staged).then_some("--cached"));
            self.list(&words, files)
        };
        // Against the tip alone, a number that both branches took would look like a change.
        let since_fork = changed_from(&self.fork_point(&branch))?;
        let mut changed = changed_from(&branch)?;
        changed.retain(|file| since_fork.contains(file));
        Ok(Some((branch.trim_start_matches("refs/remotes/").to_owned(), changed)))
    }

    /// A file's bytes at a commit, if it is there.
    fn file_at(&self, commit: &str, path: &Path) -> Option<Vec<u8>> {
        let object = format!("{commit}:{}", paths::relative(&self.top, path));
        self.run(&["cat-file", "blob", &object], &[]).ok()
    }

    /// Where git looks for hooks, which `core.hooksPath` can change.
    pub fn hooks_folder(&self) -> Result<PathBuf> {
        Ok(paths::absolute(&self.top.join(self.line(&["rev-parse", "--git-path", "hooks"])?)))
    }

    /// Whether `core.hooksPath` comes from a configuration that other repositories read too.
    pub fn shares_hooks_setting(&self) -> bool {
        let setting = self.line(&["config", "--show-scope", "--get", "core.hooksPath"]).unwrap_or_default();
        setting.starts_with("global") || setting.starts_with("system")
    }

    fn default_branch(&self) -> Result<Option<String>> {
        let patterns = ["refs/remotes/*/HEAD", "refs/remotes/*/main", "refs/remotes/*/master"];
        let listed = self.line(&[&["for-each-ref", "--format=%(refname) %(symref)"][..], &patterns].concat())?;
        // Each remote's references are listed in the order of the patterns.
        let first_of = |remote: &str| listed.lines().find(|line| line.starts_with(&format!("refs/remotes/{remote}")));
        let found = ["upstream/", "origin/", ""].into_iter().find_map(first_of);
        Ok(found.and_then(|line| line.split_whitespace().last()).map(str::to_owned))
    }

    fn commit(&self, reference: &str) -> Result<String> {
        self.line(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{reference}^{{commit}}")])
            .map_err(|_| {
                let message =
                    format!("git does not know the commit `{reference}`. In CI, fetch it first (fetch-depth: 0).");
                Error::new(ErrorCode::Git, message)
            })
    }

    /// A shallow clone may lack it, and then the commit itself is the best there is.
    fn fork_point(&self, commit: &str) -> String {
        self.line(&["merge-base", commit, "HEAD"]).unwrap_or_else(|_| commit.to_owned())
    }

    fn path(&self, name: &[u8]) -> PathBuf {
        self.top.join(OsStr::from_bytes(name))
    }

    fn list(&self, words: &[&str], under: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let names = self.run(words, under)?;
        Ok(names.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(|name| self.path(name)).collect())
    }

    fn line(&self, words: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(words, &[])?).trim_end().to_owned())
    }

    fn run(&self, words: &[&str], under: &[PathBuf]) -> Result<Vec<u8>> {
        let mut git = Command::new("git");
        git.current_dir(&self.top)
            .args(["--no-optional-locks", "--literal-pathspecs"])
            .args(words)
            .stdin(Stdio::null());
        if !under.is_empty() {
            // Git knows a file behind a symbolic link only by its real path.
            let top = paths::resolved(&self.top);
            let real =
                under.iter().filter_map(|path| Some(self.top.join(paths::resolved(path).strip_prefix(&top).ok()?)));
            let all: BTreeSet<PathBuf> = under.iter().cloned().chain(real).collect();
            git.arg("--").args(all.iter().map(|path| paths::relative(&self.top, path)));
        }
        let failed = |cause: &str| Error::new(ErrorCode::Git, format!("`git {}` failed: {}", words[0], cause.trim()));
        let output = git.output().map_err(|cause| failed(&cause.to_string()))?;
        if output.status.success() { Ok(output.stdout) } else { Err(failed(&String::from_utf8_lossy(&output.stderr))) }
    }
}
