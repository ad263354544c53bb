//! The migration as the user wrote it, and trial runs of its rewrites on the model.

use std::collections::{BTreeMap, BTreeSet};

use super::edit::{Edit, Edited};
use super::record::{Recorded, Recorder};
use super::typesetter::Typesetter;
use crate::project::{Migration, Project};
use crate::schema::{self, Environment, Event, Model, Name, Nesting, Observer, Scope, Simulation, Site, Step};
use crate::sql::{self, Statement};

pub type Schema = BTreeMap<String, BTreeMap<Name, String>>;

pub struct Original<'a> {
    pub project: &'a Project,
    pub migration: &'a Migration,
    pub statements: &'a [Statement],
    pub typesetter: Typesetter<'a>,
    pub recorded: BTreeMap<usize, Recorded>,
    pub simulation: Simulation,
    /// What the first run creates or changes.
    pub builds: Schema,
    environment: Environment,
}

/// A rewrite's two runs, with every site given as a place in the original.
pub struct Trial {
    pub simulation: Simulation,
    /// The starts of the original's statements that the first run reached.
    pub reached: BTreeSet<usize>,
    pub builds: Schema,
}

struct Reached<'a>(&'a Edited, BTreeSet<usize>);

impl Observer for Reached<'_> {
    fn before(&mut self, step: Step, _: Scope) {
        let start = step.site.span.start;
        if step.nesting != Nesting::Indirect
            && !(self.0.is_added(start) && matches!(step.tree, sql::ast::NodeEnum::DoStmt(_)))
        {
            self.1.insert(self.0.original_offset(start));
        }
    }
}

impl<'a> Original<'a> {
    /// `inspect` sees the model as the first run leaves it. The model is then as it was.
    pub fn new(
        project: &'a Project,
        index: usize,
        statements: &'a [Statement],
        model: &mut Model,
        inspect: impl FnOnce(&Model, &Self),
    ) -> Self {
        let (migration, environment) = (&project.migrations[index], crate::rules::history::environment(project));
        let (start, script) = (model.mark(), migration.script.text());
        let typesetter = Typesetter::new(script, project.layout);
        let sets_sequences =
            ["setval", "nextval", "restart"].iter().any(|word| typesetter.mentions(0..script.len(), word));
        let mut recorder = Recorder { sets_sequences, statements: BTreeMap::new(), former_enums: Vec::new() };
        let simulation = schema::simulate(model, &environment, script, statements, &mut recorder);
        let builds = schema::schema_since(model, start);
        let original = Self {
            project,
            migration,
            statements,
            typesetter,
            recorded: recorder.statements,
            simulation,
            builds,
            environment,
        };
        inspect(model, &original);
        model.roll_back(start);
        original
    }

    pub fn text(&self) -> &'a str {
        self.migration.script.text()
    }

    /// `None` if the rewrite does not parse.
    pub fn try_edits<'e>(&self, model: &mut Model, edits: impl IntoIterator<Item = &'e Edit>) -> Option<Trial> {
        let edited = Edited::new(self.text(), edits);
        let statements = sql::parse(&edited.text).ok()?;
        let (start, mut reached) = (model.mark(), Reached(&edited, BTreeSet::new()));
        let mut simulation = schema::simulate(model, &self.environment, &edited.text, &statements, &mut reached);
        let builds = schema::schema_since(model, start);
        model.roll_back(start);
        let sites = simulation
            .events
            .iter_mut()
            .map(|event: &mut Event| &mut event.site)
            .chain(&mut simulation.losses)
            .chain(&mut simulation.refills);
        sites.for_each(|site| *site = self.site_in_original(&edited, site));
        Some(Trial { simulation, reached: reached.1, builds })
    }

    fn site_in_original(&self, edited: &Edited, site: &Site) -> Site {
        let start = edited.original_offset(site.span.start);
        let statement = self.statements.partition_point(|statement| statement.span.start <= start).saturating_sub(1);
        Site { span: start..edited.original_offset(site.span.end).max(start), statement, ..site.clone() }
    }
}
