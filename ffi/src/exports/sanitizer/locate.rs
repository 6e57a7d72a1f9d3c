//! What a program or a debugger may ask about an address.

use std::ffi::{CStr, c_char, c_int};

use racewatch_events::{Memory, Object};

use super::answer::{Out, ask, lasting};
use crate::runtime::context::within;
use crate::sys::given::Given;

/// What lies at an address, in TSan's terms.
pub struct Region {
    pub kind: &'static CStr,
    pub start: usize,
    pub size: usize,
    pub thread: u32,
}

impl Region {
    /// A global's name goes to `named`.
    pub fn of(memory: &Memory, address: usize, named: impl FnOnce(&str)) -> Self {
        let (kind, (start, size), thread) = match *memory {
            Memory::Heap {
                start,
                size,
                thread,
                ..
            } => (c"heap", (start, size), thread),
            Memory::Stack(thread) => (c"stack", (0, 0), thread),
            Memory::ThreadLocal(thread) => (c"tls", (0, 0), thread),
            Memory::Object { object, .. } => match object {
                Object::Descriptor(_) => (c"fd", (0, 0), memory.owner().unwrap_or(0)),
                _ => (c"global", (0, 0), 0),
            },
            Memory::Other => (c"global", global(address, named).unwrap_or((0, 0)), 0),
        };
        Self {
            kind,
            start,
            size,
            thread,
        }
    }
}

/// The start and size of the variable at `address`.
fn global(address: usize, named: impl FnOnce(&str)) -> Option<(usize, usize)> {
    ask(|reporter, _| match reporter.data_at(address) {
        racewatch_report::Memory::Global {
            name, size, offset, ..
        } => {
            named(&name);
            Some((address - offset as usize, size as usize))
        }
        _ => None,
    })?
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_locate_address(
    address: usize,
    name: Out<u8>,
    room: usize,
    start: Out<usize>,
    size: Out<usize>,
) -> *const c_char {
    name.set_text("", 1, room);
    let kind = within(|runtime| {
        let memory = runtime.detector.memory_at(address);
        let region = Region::of(&memory, address, |text| name.set_text(text, 1, room));
        start.set(region.start);
        size.set(region.size);
        region.kind
    });
    kind.unwrap_or(c"global").as_ptr()
}

/// Returns the number of frames.
#[unsafe(no_mangle)]
extern "C" fn __tsan_get_alloc_stack(
    address: usize,
    trace: Out<usize>,
    size: usize,
    number: Out<c_int>,
    system_id: Out<u64>,
) -> c_int {
    let count = within(|runtime| match runtime.detector.memory_at(address) {
        Memory::Heap { thread, stack, .. } => {
            number.set(thread as c_int);
            system_id.set(runtime.detector.system_id(thread).into());
            trace.set_frames(&stack.frames, size);
            stack.frames.len().min(size)
        }
        _ => 0,
    });
    count.unwrap_or(0) as c_int
}

/// Writes a C string, in which `%g` stands for the variable's name, and then an empty one.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_symbolize_global(
    address: usize,
    format: Given<c_char>,
    buffer: Out<u8>,
    size: usize,
) {
    buffer.set_text("", 1, size);
    global(address, |name| {
        let format = format.text().unwrap_or_default().to_string_lossy();
        // The variable's file and line are not known.
        let expand = |part: &str| {
            part.replace("%s", "")
                .replace("%l", "0")
                .replace("%g", name)
        };
        let parts: Vec<_> = format.split("%%").map(expand).collect();
        buffer.set_text(&parts.join("%"), 2, size);
    });
}

/// The path of the module that holds `pc`, and the offset in it.
pub fn module_of(pc: usize) -> Option<(&'static CStr, usize)> {
    ask(|reporter, inside| {
        let frame = reporter.frames_at(pc.wrapping_add(1)).pop()?;
        Some((lasting(inside, &frame.module?), frame.offset as usize))
    })?
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_get_module_and_offset_for_pc(
    pc: usize,
    module: Out<u8>,
    room: usize,
    offset: Out<usize>,
) -> c_int {
    let found = module_of(pc).inspect(|(path, at)| {
        module.set_text(path.to_str().unwrap_or_default(), 1, room);
        offset.set(*at);
    });
    found.is_some().into()
}
