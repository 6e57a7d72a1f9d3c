//! Splits Rust, C or C++ into words and marks, without comments, literals and directives.

/// A word, or one other character.
#[derive(Clone, Copy)]
pub(super) struct Token<'t> {
    pub text: &'t str,
    /// From 1, and in bytes.
    pub line: u32,
    pub column: u32,
}

impl Token<'_> {
    pub fn is_word(self) -> bool {
        self.text.starts_with(is_in_word)
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

pub(super) fn tokens(text: &str, is_rust: bool) -> Vec<Token<'_>> {
    let mut rest = text.trim_start_matches('\u{feff}');
    let (mut tokens, mut line, mut column) = (Vec::new(), 1, 1);
    while let Some(first) = rest.chars().next() {
        let skipped = skipped(rest, is_rust);
        let word = || rest.find(|it| !is_in_word(it)).unwrap_or(rest.len());
        let text;
        (text, rest) = rest.split_at(skipped.unwrap_or_else(|| word().max(first.len_utf8())));
        if skipped.is_none() && !first.is_whitespace() {
            tokens.push(Token { text, line, column });
        }
        line += text.matches('\n').count() as u32;
        column = match text.rsplit_once('\n') {
            Some((_, last)) => 1 + last.len() as u32,
            None => column + text.len() as u32,
        };
    }
    tokens
}

/// The length of what `text` starts with, if that is no token.
fn skipped(text: &str, is_rust: bool) -> Option<usize> {
    let through = |start: usize, end: &str| {
        let length = text[start..].find(end);
        Some(length.map_or(text.len(), |length| start + length + end.len()))
    };
    match text.as_bytes() {
        [b'/', b'/', ..] => through(2, "\n"),
        [b'/', b'*', ..] if is_rust => Some(through_nested_comment(text)),
        [b'/', b'*', ..] => through(2, "*/"),
        [b'"', ..] => Some(through_unescaped(text, '"')),
        [b'\'', b'\\', ..] => Some(through_unescaped(text, '\'')),
        // Otherwise it is a lifetime, or stands between digits.
        [b'\'', ..] => Some(text.char_indices().nth(2).filter(|it| it.1 == '\'')?.0 + 1),
        [b'#', ..] if !is_rust => Some(through_unescaped(text, '\n')),
        [b'R', b'"', ..] if !is_rust => {
            let (mark, _) = text[2..].split_once('(')?;
            through(2, &format!("){mark}\""))
        }
        [b'r', ..] | [b'b' | b'c', b'r', ..] if is_rust => {
            let marks = text.split_once('r')?.1;
            let body = marks.trim_start_matches('#');
            let end = format!("\"{}", &marks[..marks.len() - body.len()]);
            through(text.len() - body.strip_prefix('"')?.len(), &end)
        }
        _ => None,
    }
}

fn through_nested_comment(text: &str) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < text.len() {
        (at, depth) = match text.as_bytes()[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

/// The length up to the next `end` that no backslash stands before.
fn through_unescaped(text: &str, end: char) -> usize {
    let mut characters = text.char_indices().skip(1).filter(|it| it.1 != '\r');
    while let Some((at, character)) = characters.next() {
        if character == end {
            return at + 1;
        } else if character == '\\' {
            characters.next();
        }
    }
    text.len()
}
