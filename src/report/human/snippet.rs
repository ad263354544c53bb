//! A finding, under the lines of the user's file that it is about.

use std::collections::HashMap;
use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::printable;
use crate::diagnostic::{Finding, Severity};
use crate::project::{Project, paths};
use crate::sql::{SourceFile, Span};

/// A statement that is longer has only its first line marked.
const MAX_MARKED_LINES: usize = 4;
/// Longer lines were written by a program, and are not shown.
const MAX_EXCERPT_BYTES: usize = 10_000;

pub struct Snippets<'a> {
    project: &'a Project,
    files: HashMap<&'a str, &'a SourceFile>,
    working_directory: PathBuf,
}

impl<'a> Snippets<'a> {
    pub fn new(project: &'a Project) -> Self {
        let files =
            project.scripts().flat_map(|script| script.files()).map(|file| (file.name.as_str(), &**file)).collect();
        Self { project, files, working_directory: paths::absolute(".".as_ref()) }
    }

    /// A file's name from the working directory, which is what terminals and editors can open.
    pub fn name(&self, file: &str) -> String {
        let path = self.project.path_of(file);
        let name = paths::relative(&self.working_directory, &path);
        printable(&match name.starts_with("../../..") {
            // A draft, such as `<stdin>`, is in no folder.
            _ if file.starts_with('<') => file.to_owned(),
            true => path.display().to_string(),
            false => name,
        })
    }

    /// Each finding, followed by an empty line.
    pub fn render<'f>(&self, findings: impl IntoIterator<Item = &'f Finding>) -> String {
        findings.into_iter().map(|finding| self.render_one(finding) + "\n\n").collect()
    }

    fn render_one(&self, finding: &Finding) -> String {
        let level = match finding.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let (place, name) = (&finding.place, self.name(&finding.place.file));
        let message = printable(&finding.message);
        let (title, detail) = message.split_once('\n').unwrap_or((&message, ""));
        let group = Group::with_title(level.primary_title(title).id(&finding.issue));
        let source = self.files.get(place.file.as_str()).map(|file| excerpt(&file.text, file.span(place)));
        let group = match source.flatten().filter(|(_, marked)| !marked.is_empty() || place.line > 1) {
            Some((lines, marked)) => group.element(
                Snippet::source(lines)
                    .line_start(place.line)
                    .path(name)
                    .annotation(AnnotationKind::Primary.span(marked)),
            ),
            None if place.column > 1 => group.element(Origin::path(name).line(place.line).char_column(place.column)),
            None => group.element(Origin::path(name).line(place.line)),
        };
        let detail = (!detail.is_empty()).then(|| Level::NOTE.no_name().message(detail));
        let help = finding.fix.as_deref().map(|fix| Level::HELP.message(printable(fix)));
        Renderer::styled().render(&[group.elements(detail).elements(help)])
    }
}

/// The whole lines around a span, and the span within them.
fn excerpt(text: &str, mut span: Span) -> Option<(&str, Span)> {
    let line_end = |from: usize| {
        memchr::memchr2(b'\r', b'\n', &text.as_bytes()[from..]).map_or(text.len(), |length| from + length)
    };
    span.end = span.end.max(span.start);
    if text[span.clone()].lines().nth(MAX_MARKED_LINES).is_some() {
        span.end = line_end(span.start);
    }
    let start = memchr::memrchr(b'\n', &text.as_bytes()[..span.start]).map_or(0, |at| at + 1);
    let lines = &text[start..line_end(span.end)];
    (lines.len() <= MAX_EXCERPT_BYTES).then(|| (lines, span.start - start..span.end - start))
}
