//! git, hooks and installers.

pub mod claude_code;
pub mod git;
pub mod install;
