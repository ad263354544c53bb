//! Splits a shell command line into its simple commands. It expands nothing and runs nothing.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Debug, Default, PartialEq)]
pub struct Command {
    pub words: Vec<String>,
    /// The files that it redirects its output to.
    pub outputs: Vec<String>,
    pub input: Input,
}

#[derive(Debug, Default, Clone, PartialEq)]
pub enum Input {
    #[default]
    None,
    /// A here-document, a here-string, or what `echo` pipes in.
    Text(String),
    Unknown,
}

struct Reader<'a> {
    chars: Peekable<Chars<'a>>,
    commands: Vec<Command>,
    current: Command,
    /// The delimiter of each here-document that starts on the next line, and the first command that it may belong to.
    documents: Vec<(String, usize)>,
    /// The command lines inside `$(…)` and backticks.
    nested: Vec<String>,
}

/// The commands, and the command lines that their words hold.
pub fn commands(line: &str) -> (Vec<Command>, Vec<String>) {
    let chars = line.chars().peekable();
    let mut reader =
        Reader { chars, commands: Vec::new(), current: Command::default(), documents: Vec::new(), nested: Vec::new() };
    while let Some(&next) = reader.chars.peek() {
        if next == '#' {
            while reader.chars.next_if(|&c| c != '\n').is_some() {}
        } else if is_separator(next) {
            reader.chars.next();
            reader.operator(next);
        } else {
            let word = reader.word();
            let is_descriptor =
                word.len() == 1 && word.as_bytes()[0].is_ascii_digit() && reader.chars.peek() == Some(&'>');
            reader.current.words.extend((!is_descriptor && !word.is_empty()).then_some(word));
        }
    }
    reader.finish();
    (reader.commands, reader.nested)
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || ";&|()<>".contains(c)
}

impl Reader<'_> {
    fn operator(&mut self, first: char) {
        match first {
            '\n' => {
                self.finish();
                self.read_documents();
            }
            '|' if self.chars.next_if_eq(&'|').is_none() => {
                let piped = match self.current.words.split_first() {
                    Some((program, words)) if program == "echo" || program == "printf" => Input::Text(words.join(" ")),
                    _ => Input::Unknown,
                };
                self.finish();
                self.current.input = piped;
            }
            '>' => {
                while self.chars.next_if(|c| ">&|".contains(*c)).is_some() {}
                let file = self.word();
                self.current.outputs.push(file);
            }
            '<' if self.chars.next_if_eq(&'<').is_none() => {
                self.current.input = if self.word() == "/dev/null" { Input::None } else { Input::Unknown };
            }
            '<' if self.chars.next_if_eq(&'<').is_some() => self.current.input = Input::Text(self.word()),
            '<' => {
                self.chars.next_if_eq(&'-');
                let delimiter = self.word();
                self.documents.push((delimiter, self.commands.len()));
            }
            _ if first.is_whitespace() => {}
            _ => self.finish(),
        }
    }

    fn finish(&mut self) {
        if !self.current.words.is_empty() || !self.current.outputs.is_empty() {
            self.commands.push(std::mem::take(&mut self.current));
        }
    }

    fn read_documents(&mut self) {
        for (delimiter, owner) in std::mem::take(&mut self.documents) {
            let mut text = String::new();
            while self.chars.peek().is_some() {
                let line: String = self.chars.by_ref().take_while(|&c| c != '\n').collect();
                if line.trim() == delimiter {
                    break;
                }
                text += &format!("{line}\n");
            }
            if let Some(command) = self.commands.get_mut(owner) {
                command.input = Input::Text(text);
            }
        }
    }

    fn word(&mut self) -> String {
        while self.chars.next_if(|&c| c == ' ' || c == '\t').is_some() {}
        let (mut word, mut quote) = (String::new(), None);
        while let Some(c) = self.chars.next_if(|&c| quote.is_some() || !is_separator(c)) {
            match (quote, c) {
                (Some(open), _) if c == open => quote = None,
                (Some('\''), _) => word.push(c),
                (None, '\'' | '"') => quote = Some(c),
                (_, '\\') => match self.chars.next_if(|next| quote.is_none() || "$`\"\\\n".contains(*next)) {
                    Some(escaped) => word.extend(Some(escaped).filter(|&escaped| escaped != '\n')),
                    None => word.push(c),
                },
                (_, '`') => word += self.substitution('`'),
                (_, '$') if self.chars.next_if_eq(&'(').is_some() => word += self.substitution(')'),
                _ => word.push(c),
            }
        }
        word
    }

    /// Returns what stands for its output, which is no valid SQL.
    fn substitution(&mut self, end: char) -> &'static str {
        let mut depth = 0_usize;
        let inside = self.chars.by_ref().take_while(|&c| {
            let is_end = c == end && depth == 0;
            depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
            !is_end
        });
        self.nested.push(inside.collect());
        "$(…)"
    }
}
