//! Text under construction. All that is put on a page is escaped, so only the page itself can
//! start a line or change the colour.

/// What a piece of text is, which decides its colour.
#[derive(Clone, Copy)]
pub(super) enum Style {
    Plain,
    Error,
    Warning,
    Strong,
    Faint,
    Gutter,
    Place,
}

impl Style {
    fn code(self) -> Option<&'static str> {
        match self {
            Self::Plain => None,
            Self::Error => Some("1;31"),
            Self::Warning => Some("1;33"),
            Self::Strong => Some("1"),
            Self::Faint => Some("2"),
            Self::Gutter => Some("1;34"),
            Self::Place => Some("36"),
        }
    }
}

pub(super) struct Page {
    text: String,
    color: bool,
    /// The line above the stack of each operation.
    pub captions: Vec<String>,
}

impl Page {
    pub fn new(color: bool) -> Self {
        Self {
            text: String::new(),
            color,
            captions: Vec::new(),
        }
    }

    /// Takes the line that has just ended for a caption.
    pub fn caption(&mut self) {
        let line = self.text.lines().next_back().unwrap_or_default();
        self.captions.push(line.trim().to_owned());
    }

    pub fn put(&mut self, style: Style, text: &str) -> &mut Self {
        let text = escape(text);
        match style.code().filter(|_| self.color && !text.is_empty()) {
            Some(code) => self.text += &format!("\x1b[{code}m{text}\x1b[0m"),
            None => self.text += &text,
        }
        self
    }

    pub fn plain(&mut self, text: &str) -> &mut Self {
        self.put(Style::Plain, text)
    }

    /// Ends the line.
    pub fn end(&mut self) -> &mut Self {
        self.text.push('\n');
        self
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// Spells out control characters, and those that break lines or reorder the text around them.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
