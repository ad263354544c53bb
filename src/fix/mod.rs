//! Rewrites a migration into a guarded form, by small edits to the user's text.
//!
//! Every rewrite is run twice on the schema model before it is offered.

mod edit;
mod files;
mod keywords;
mod naming;
mod original;
mod plan;
mod prelude;
mod record;
mod search;
mod typesetter;
mod undo;
mod witness;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::diagnostic::{Finding, Place, Severity};
use crate::project::{Layout, Project, minifier_rejection};
use crate::rules::history::{environment, model_before};
use crate::schema::{self, Event, Model, Simulation, What};
use crate::sql::{self, Statement, SyntaxError};
use original::Original;
use plan::{Change, Plan};
use search::Search;
pub use undo::Undo;

const NOTHING_TO_UNDO: &str = "Nothing here can be undone safely by dropping it, so the guard style was used.";
const HISTORY_HAS_GAP: &str =
    "SQL that runs earlier has a syntax error, so faults can be missed. `pgtwice analyze` shows where it is.";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    /// Skip what is already done. Never loses data.
    #[default]
    Guard,
    /// Drop what the migration creates, then create it again. Reruns empty the new tables.
    Undo,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    /// It rests on something that cannot be known here, so it is shown and not applied.
    Low,
    /// It is right for a database that this history built.
    Medium,
    /// It is right wherever the original's first run succeeds.
    High,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Suggestion {
    pub issue: String,
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub original_code: String,
    pub suggested_code: String,
    pub explanation: String,
    pub confidence: Confidence,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileRewrite {
    pub file: String,
    pub original_sql: String,
    pub fixed_sql: String,
}

#[derive(Debug, Clone)]
pub struct Rewrite {
    /// Every file of the migration, changed or not.
    pub files: Vec<FileRewrite>,
    /// The project with the rewrite in place; `None` if nothing changed.
    pub fixed: Option<Project>,
    /// The rewrite is idempotent, and no statement in it is unknown.
    pub complete: bool,
    pub suggestions: Vec<Suggestion>,
    pub warnings: Vec<String>,
}

pub fn rewrite(project: &Project, index: usize, style: Style, cache: &Cache) -> Rewrite {
    let script = &project.migrations[index].script;
    let left_alone = |faults: Vec<Finding>| Rewrite {
        files: files::rewrite(script, &[]),
        fixed: None,
        complete: false,
        suggestions: Vec::new(),
        warnings: faults.iter().map(|fault| format!("{}: {}", fault.place.file, fault.message)).collect(),
    };
    // With a missing include, say, the text is not what will run.
    let is_fatal = |problem: &&Finding| problem.severity == Severity::Error && !project.migrations[index].committed;
    let problems: Vec<Finding> = project.problems_of(index).filter(is_fatal).cloned().collect();
    if !problems.is_empty() {
        return left_alone(problems);
    }
    with_history(project, index, cache, |model, statements| {
        let (start, mut plan) = (model.mark(), Plan::default());
        let original = Original::new(project, index, statements, model, |model, original| {
            plan.prelude = (style == Style::Undo).then(|| prelude::prelude(original, model, start)).flatten();
        });
        let silenced = silenced(&original, index, cache);
        let is_exempt = |fault: &Event| silenced.contains(&fault.site.statement);
        let has_faults = original.simulation.faults().any(|fault| !is_exempt(fault));
        let mut attempt = |plan| {
            let found = has_faults.then(|| Search::run(&original, model, plan, &is_exempt)).flatten();
            conclude(&original, index, model, found.map(|plan| plan.changes(&original)).unwrap_or_default())
        };
        let undone = plan.prelude.is_some().then(|| attempt(plan)).filter(|rewrite| rewrite.complete);
        let mut rewrite = undone.unwrap_or_else(|| {
            let mut guarded = attempt(Plan::default());
            guarded
                .warnings
                .extend((style == Style::Undo && guarded.fixed.is_some()).then(|| NOTHING_TO_UNDO.to_owned()));
            guarded
        });
        rewrite.warnings.extend((project.history_known && model.open).then(|| HISTORY_HAS_GAP.to_owned()));
        rewrite
    })
    .unwrap_or_else(|error| left_alone(vec![error.finding(script)]))
}

/// SQL that takes one run of a migration back, and what it cannot restore.
pub fn undo(project: &Project, index: usize, cache: &Cache) -> Result<Undo, SyntaxError> {
    with_history(project, index, cache, |model, statements| {
        let mut writer = undo::Rollback::default();
        schema::simulate(
            model,
            &environment(project),
            project.migrations[index].script.text(),
            statements,
            &mut writer,
        );
        writer.undo
    })
}

/// The statements whose faults a `pgtwice-ignore` comment covers, and which are therefore left alone.
fn silenced(original: &Original, index: usize, cache: &Cache) -> BTreeSet<usize> {
    let analysis = original
        .text()
        .contains("pgtwice-ignore")
        .then(|| crate::rules::analyze(original.project, &[index], cache).pop());
    let Some(analysis) = analysis.flatten() else { return BTreeSet::new() };
    let reported: BTreeSet<&Place> = analysis.idempotency.issues.iter().map(|issue| &issue.place).collect();
    let is_silent = |fault: &&Event| !reported.contains(&original.migration.script.place(fault.site.span.clone()));
    original.simulation.faults().filter(is_silent).map(|fault| fault.site.statement).collect()
}

fn with_history<T: Send>(
    project: &Project,
    index: usize,
    cache: &Cache,
    work: impl FnOnce(&mut Model, &[Statement]) -> T + Send,
) -> Result<T, SyntaxError> {
    sql::on_deep_stack(|| {
        let statements = sql::parse(project.migrations[index].script.text())?;
        Ok(work(&mut model_before(project, index, cache), &statements))
    })
}

/// Applies the changes that are sure enough, unless the result would be worse than the original.
fn conclude(original: &Original, index: usize, model: &mut Model, changes: Vec<Change>) -> Rewrite {
    let script = &original.migration.script;
    let sure: Vec<Change> = changes.iter().filter(|change| change.confidence > Confidence::Low).cloned().collect();
    let trial = original
        .try_edits(model, sure.iter().flat_map(|change| &change.edits))
        .filter(|trial| trial.builds == original.builds);
    let files = files::rewrite(script, &sure);
    let remaining = trial.as_ref().map_or(&original.simulation, |trial| &trial.simulation);
    let mut rewrite = Rewrite {
        fixed: (!sure.is_empty() && trial.is_some()).then(|| reread(original, index, &files)).flatten(),
        files,
        complete: remaining.faults().chain(remaining.unknowns()).next().is_none(),
        suggestions: changes.iter().map(|change| files::suggestion(script, change)).collect(),
        warnings: remaining.faults().chain(remaining.unknowns()).map(|event| warning(original, event)).collect(),
    };
    let frozen =
        original.builds.iter().find(|(_, facets)| facets.values().any(|value| value.starts_with(schema::FROZEN_CLOCK)));
    if let Some((label, _)) = frozen {
        rewrite.withhold(format!("Nothing was changed, because {label} keeps the literal 'now' as the time of the run, so no two runs build the same. Write now() instead, and fix it again."));
    } else if fails(&original.simulation) && !fails(remaining) && !rewrite.complete {
        rewrite.withhold("Nothing was changed, because guarding the rest would turn a loud error into silent drift.");
    } else if rewrite.fixed.is_none() && !sure.is_empty() {
        rewrite.withhold("Nothing was changed, because the rewrite would not run as the original does.");
    }
    rewrite
}

impl Rewrite {
    /// Takes every edit back. The suggestions stay, as ones not to apply unread.
    pub fn withhold(&mut self, why: impl Into<String>) {
        self.files.iter_mut().for_each(|file| file.fixed_sql.clone_from(&file.original_sql));
        self.suggestions.iter_mut().for_each(|suggestion| suggestion.confidence = Confidence::Low);
        (self.fixed, self.complete) = (None, false);
        self.warnings.push(why.into());
    }
}

/// The project with the files' new texts, if its own tool would still cut them into valid queries.
fn reread(original: &Original, index: usize, files: &[FileRewrite]) -> Option<Project> {
    let mut project = original.project.clone();
    project.reread(index, files.iter().map(|file| (file.file.as_str(), file.fixed_sql.as_str()))).ok()?;
    let fixed = &project.migrations[index];
    let text = fixed.script.text();
    let upsets_minifier = |text| project.layout == Layout::Graphile && minifier_rejection(text).is_some();
    let is_sound = fixed.in_transaction == original.migration.in_transaction
        && fixed.queries.iter().all(|query| sql::split(&text[query.clone()]).is_ok())
        && (!upsets_minifier(text) || upsets_minifier(original.text()));
    is_sound.then_some(project)
}

fn fails(simulation: &Simulation) -> bool {
    simulation.faults().any(|fault| matches!(fault.what, What::Fails(_)))
}

fn warning(original: &Original, event: &Event) -> String {
    let place = original.migration.script.place(event.site.span.clone());
    let problem = match &event.what {
        What::Fails(failure) => format!("has no safe rewrite, and a rerun fails: {}", failure.message),
        What::Drifts(_, how) => format!("has no safe rewrite, and {how}"),
        What::Unknown(why) => format!("cannot be predicted: {why}"),
        _ => String::new(),
    };
    format!(
        "{}:{}: This statement {problem}. {}",
        place.file,
        place.line,
        crate::rules::advice_on(&event.what).unwrap_or_default()
    )
}
