//! Names an address for a program that prints its own backtraces.

use std::ffi::c_char;

use racewatch_report::Frame;

use super::answer::{Out, ask};
use crate::sys::given::Given;

/// Writes a C string for each frame of the call that returns to `pc`, and then an empty one.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_symbolize_pc(
    pc: usize,
    format: Given<c_char>,
    buffer: Out<u8>,
    size: usize,
) {
    ask(|reporter, _| {
        let format = format.text().unwrap_or_default().to_string_lossy();
        let frames = reporter.frames_at(pc).into_iter().enumerate();
        let texts: Vec<_> = frames
            .map(|(index, frame)| expand(&format, index, pc, &frame))
            .collect();
        buffer.set_text(&texts.join("\0"), 2, size);
    });
}

/// Fills in the placeholders of the sanitizers' `stack_trace_format`.
fn expand(format: &str, index: usize, pc: usize, frame: &Frame) -> String {
    let column = frame.location.as_ref().and_then(|place| place.column);
    let module = frame.module.as_deref().unwrap_or("<null>");
    let in_module = format!("({module}+{:#x})", frame.offset);
    let numbers = frame.line().into_iter().chain(column);
    let in_source = numbers.fold(frame.file().to_owned(), |text, n| format!("{text}:{n}"));
    let (mut text, mut characters) = (String::new(), format.chars());
    while let Some(character) = characters.next() {
        let Some(letter) = (character == '%').then(|| characters.next()).flatten() else {
            text.push(character);
            continue;
        };
        text += &match letter {
            'n' => index.to_string(),
            'p' => format!("{:#x}", pc.wrapping_sub(1)),
            'm' => module.to_owned(),
            'o' => format!("{:#x}", frame.offset),
            'f' => frame.function.as_deref().unwrap_or("<null>").to_owned(),
            'F' => (frame.function.iter().map(|name| format!("in {name}"))).collect(),
            's' => frame.file().to_owned(),
            'l' => frame.line().unwrap_or(0).to_string(),
            'c' => column.unwrap_or(0).to_string(),
            'L' if frame.location.is_none() => in_module.clone(),
            'L' | 'S' => in_source.clone(),
            'M' => in_module.clone(),
            '%' => "%".to_owned(),
            _ => String::new(),
        };
    }
    text
}
