//! git, hooks and installers.

pub mod git;
