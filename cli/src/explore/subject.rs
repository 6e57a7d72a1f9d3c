//! What is searched: a program, or one of its tests.

use super::{Kind, Program};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::hash::Hasher;
use std::path::Path;

#[derive(Clone, Deserialize, Serialize)]
pub struct Subject {
    /// The program's name.
    pub program: String,
    pub test: Option<String>,
    pub arguments: Vec<OsString>,
    /// A test runner has started it, and so perhaps others of its name.
    is_one_of_many: bool,
}

impl Program<'_> {
    pub(super) fn whole(&self) -> Subject {
        Subject {
            program: self.name.to_owned(),
            test: None,
            arguments: self.arguments.to_vec(),
            is_one_of_many: self.kind == Kind::Started,
        }
    }

    /// `arguments` select it alone.
    pub(super) fn test(&self, name: &str, arguments: Vec<OsString>) -> Subject {
        Subject {
            test: Some(name.to_owned()),
            arguments,
            ..self.whole()
        }
    }
}

impl Subject {
    /// Such as "the test queue::drains".
    pub fn title(&self) -> String {
        let noun = self.test.as_ref().map_or("program", |_| "test");
        format!("the {noun} {}", self.name())
    }

    pub fn name(&self) -> String {
        match &self.test {
            Some(test) => test.clone(),
            None if self.is_one_of_many => self.call(),
            None => self.program.clone(),
        }
    }

    /// The program with its arguments, less the folders, which differ between machines.
    fn call(&self) -> String {
        let words = self.arguments.iter().map(|word| {
            let last = Path::new(word)
                .file_name()
                .filter(|_| Path::new(word).is_absolute());
            format!(" {}", last.unwrap_or(word).to_string_lossy())
        });
        self.program.clone() + &String::from_iter(words)
    }

    /// What a token knows it by. A program by itself may be renamed.
    pub fn identity(&self) -> u32 {
        match self.test.is_some() || self.is_one_of_many {
            true => self.hash(),
            false => 0,
        }
    }

    /// A program that was found to fail under a test runner may be replayed by itself.
    pub fn answers_to(&self, identity: u32) -> bool {
        [self.identity(), self.hash()].contains(&identity)
    }

    fn hash(&self) -> u32 {
        let test = self.test.as_ref();
        let text = test.map_or_else(|| self.call(), |test| format!("{} {test}", self.program));
        let mut hasher = fnv::FnvHasher::default();
        hasher.write(text.as_bytes());
        hasher.finish() as u32 >> 4 | 1
    }
}
