//! The user's files, and the way back to them from SQL assembled out of their parts.

use std::sync::{Arc, OnceLock};

use crate::diagnostic::Place;

/// A range of bytes.
pub type Span = std::ops::Range<usize>;

#[derive(Debug)]
pub struct SourceFile {
    /// Relative to the project's root, with forward slashes.
    pub name: String,
    /// The whole text, without a byte order mark.
    pub text: String,
    line_starts: OnceLock<Vec<usize>>,
}

/// SQL as the server receives it: includes expanded, placeholders replaced, headers gone.
#[derive(Debug, Clone)]
pub struct Script {
    text: String,
    /// Where text that no file holds is reported.
    home: Arc<SourceFile>,
    pieces: Vec<Piece>,
}

#[derive(Debug, Clone)]
struct Piece {
    span: Span,
    file: Arc<SourceFile>,
    origin: Span,
    /// Otherwise the piece stands for its origin as a whole, as a placeholder's value does.
    verbatim: bool,
}

impl SourceFile {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), line_starts: OnceLock::new() })
    }

    pub fn place(&self, span: Span) -> Place {
        let (line, column) = self.line_and_column(span.start);
        let (end_line, end_column) = self.line_and_column(span.end);
        Place { file: self.name.clone(), line, column, end_line, end_column }
    }

    /// The bytes that a place in this file covers.
    pub fn span(&self, place: &Place) -> Span {
        self.offset(place.line, place.column)..self.offset(place.end_line, place.end_column)
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let after_breaks = memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at + 1);
            std::iter::once(0).chain(after_breaks).collect()
        })
    }

    fn line_and_column(&self, offset: usize) -> (usize, usize) {
        let offset = self.text.floor_char_boundary(offset);
        let starts = self.line_starts();
        let line = starts.partition_point(|&start| start <= offset);
        (line, self.text[starts[line - 1]..offset].chars().count() + 1)
    }

    fn offset(&self, line: usize, column: usize) -> usize {
        let start = self.line_starts().get(line.saturating_sub(1));
        let found = start.and_then(|&start| {
            // `Chars` skips in blocks, which matters on a line of megabytes.
            let mut rest = self.text[start..].chars();
            let at = rest.nth(column.saturating_sub(1))?;
            Some(self.text.len() - rest.as_str().len() - at.len_utf8())
        });
        found.unwrap_or(self.text.len())
    }
}

impl Script {
    pub fn empty(home: &Arc<SourceFile>) -> Self {
        Self { text: String::new(), home: Arc::clone(home), pieces: Vec::new() }
    }

    pub fn whole(file: &Arc<SourceFile>) -> Self {
        let mut script = Self::empty(file);
        script.push_source(file, 0..file.text.len());
        script
    }

    pub fn push_source(&mut self, file: &Arc<SourceFile>, origin: Span) {
        self.push(file, origin.clone(), &file.text[origin], true);
    }

    /// Appends text that stands for a part of a file.
    pub fn push_replacement(&mut self, file: &Arc<SourceFile>, origin: Span, text: &str) {
        self.push(file, origin, text, false);
    }

    /// Appends text that no file holds, such as a separator.
    pub fn push_generated(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// A copy with each span replaced. The spans are sorted and do not overlap.
    pub fn replaced<'a>(&self, replacements: impl IntoIterator<Item = (Span, &'a str)>) -> Self {
        let mut script = Self::empty(&self.home);
        let mut copied = 0;
        for (span, text) in replacements {
            script.push_part_of(self, copied..span.start);
            copied = span.end;
            let (file, origin) = self.origin(span);
            script.push_replacement(file, origin, text);
        }
        script.push_part_of(self, copied..self.text.len());
        script
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Each file that the text came from, once, in order of first use.
    pub fn files(&self) -> Vec<&Arc<SourceFile>> {
        let mut files: Vec<&Arc<SourceFile>> = Vec::new();
        for piece in &self.pieces {
            if !files.iter().any(|file| file.name == piece.file.name) {
                files.push(&piece.file);
            }
        }
        if files.is_empty() {
            files.push(&self.home);
        }
        files
    }

    pub fn place(&self, span: Span) -> Place {
        let (file, origin) = self.origin(span);
        file.place(origin)
    }

    /// The file and bytes behind a span. One that runs on into another file is cut short.
    pub fn origin(&self, span: Span) -> (&Arc<SourceFile>, Span) {
        let at = self.pieces.partition_point(|piece| piece.span.end <= span.start);
        let Some(first) = self.pieces.get(at).or(self.pieces.last()) else {
            return (&self.home, 0..0);
        };
        let start = first.origin_of(span.start);
        let end = (self.pieces.iter().skip(at))
            .take_while(|piece| piece.span.start < span.end)
            .filter(|piece| Arc::ptr_eq(&piece.file, &first.file))
            .last()
            .map_or(start, |last| last.origin_of_end(span.end));
        (&first.file, start..end.max(start))
    }

    /// The text of a span as the user wrote it, with placeholders in place of their values.
    pub fn as_written(&self, span: Span) -> &str {
        let (file, origin) = self.origin(span);
        &file.text[origin]
    }

    /// The spans of the text that stand for something else, such as placeholders' values.
    pub fn substitutions(&self) -> impl Iterator<Item = Span> {
        let replaced = self.pieces.iter().filter(|piece| !piece.verbatim);
        replaced.map(|piece| piece.span.clone())
    }

    fn push(&mut self, file: &Arc<SourceFile>, origin: Span, text: &str, verbatim: bool) {
        if text.is_empty() {
            return;
        }
        self.pieces.push(Piece {
            span: self.text.len()..self.text.len() + text.len(),
            file: Arc::clone(file),
            origin,
            verbatim,
        });
        self.text.push_str(text);
    }

    fn push_part_of(&mut self, other: &Self, span: Span) {
        let first = other.pieces.partition_point(|piece| piece.span.end <= span.start);
        let mut copied = span.start;
        for piece in other.pieces[first..].iter().take_while(|piece| piece.span.start < span.end) {
            let part = piece.span.start.max(span.start)..piece.span.end.min(span.end);
            self.push_generated(&other.text[copied..part.start]);
            copied = part.end;
            let origin = piece.origin_of(part.start)..piece.origin_of_end(part.end);
            self.push(&piece.file, origin, &other.text[part], piece.verbatim);
        }
        self.push_generated(&other.text[copied..span.end]);
    }
}

impl Piece {
    fn origin_of(&self, offset: usize) -> usize {
        if offset >= self.span.end {
            self.origin.end
        } else if self.verbatim {
            self.origin.start + offset.saturating_sub(self.span.start)
        } else {
            self.origin.start
        }
    }

    fn origin_of_end(&self, offset: usize) -> usize {
        if self.verbatim { self.origin_of(offset) } else { self.origin.end }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_lead_back_through_placeholders_and_other_files() {
        let first = SourceFile::new("1.sql", "-- é\ngrant x to :ROLE; oops");
        let second = SourceFile::new("2.sql", "\n\nselect 1");
        let mut script = Script::whole(&first);
        script.push_generated("\n");
        script.push_source(&second, 2..10);
        let at = |script: &Script, word: &str| {
            let start = script.text().find(word).unwrap();
            start..start + word.len()
        };
        let script = script.replaced([(at(&script, ":ROLE"), "a_long_name")]);

        let place = script.place(at(&script, "oops"));
        assert_eq!((place.line, place.column, place.end_column), (2, 19, 23));
        assert_eq!(&first.text[first.span(&place)], "oops");
        assert_eq!(script.as_written(at(&script, "to a_long")), "to :ROLE");
        let place = script.place(at(&script, "select"));
        assert_eq!((place.file.as_str(), place.line), ("2.sql", 3));
    }
}
