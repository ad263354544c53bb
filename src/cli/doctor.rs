//! `pgtwice doctor`.

use super::Invocation;
use crate::commands::doctor;
use crate::error::Result;
use crate::report::human;

pub fn run(invocation: &Invocation) -> Result<bool> {
    let result = invocation.on_scratch(|context| Ok(doctor::run(context, invocation.home(), &invocation.options)))?;
    invocation.print(&result, || human::doctor::render(&result))?;
    Ok(result.passed)
}
