//! The changes to one module, which no thread may be running.
//!
//! Each is a jump of five bytes over a *window* of whole instructions, which move to a stub. Nothing
//! may jump into those five bytes.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use memchr::memchr3_iter;
use rustix::mm::MprotectFlags;

use super::image::{Function, Image};
use super::probe::Observer;
use super::stubs::{JUMP, Stubs, distance};
use crate::sys::given::Given;
use crate::sys::module::while_writable;

const JUMP_SIZE: usize = 5;
/// The first bytes of some instructions. A long conditional jump starts with the escape.
const ESCAPE: u8 = 0x0f;
const LOCK: u8 = 0xf0;

pub struct Patch<'a> {
    image: &'a Image<'a>,
    stubs: Stubs,
    /// The address of each window, and the offset of its stub.
    jumps: Vec<(usize, usize)>,
    /// A bit for each byte of the text at which a branch arrives.
    targets: Vec<u64>,
    is_whole: bool,
    /// Hooks work in pairs, such as a lock's and an unlock's, so none is made without the others.
    lacks_hook: bool,
}

/// An observer, and the index of its instruction.
type Probe = (usize, &'static dyn Observer);

fn is_padding(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

/// Whether it jumps through a table of offsets, to places that we do not know.
fn has_switch(code: &[Instruction]) -> bool {
    let is_computed =
        |it: &Instruction| it.is_jmp_near_indirect() && it.op0_kind() == OpKind::Register;
    let loads_offset =
        |it: &Instruction| it.mnemonic() == Mnemonic::Movsxd && it.memory_index_scale() == 4;
    code.iter().any(is_computed) && code.iter().any(loads_offset)
}

/// Whether a probe can tell the address of the memory that it uses.
fn can_be_probed(instruction: &Instruction) -> bool {
    (instruction.op0_kind() == OpKind::Memory || instruction.op1_kind() == OpKind::Memory)
        && instruction.memory_base() != Register::RSP
        && instruction.op0_register() != Register::RSP
        && instruction.op1_register() != Register::RSP
        && !matches!(instruction.segment_prefix(), Register::FS | Register::GS)
}

impl<'a> Patch<'a> {
    pub fn new(image: &'a Image<'a>) -> Self {
        Self {
            image,
            stubs: Stubs::default(),
            jumps: Vec::new(),
            targets: vec![0; image.addresses().len().div_ceil(64)],
            is_whole: true,
            lacks_hook: false,
        }
    }

    fn target_bit(&self, address: u64) -> (usize, u64) {
        let offset = (address as usize).wrapping_sub(self.image.addresses().start);
        (offset / 64, 1 << (offset % 64))
    }

    fn is_target(&self, instruction: &Instruction) -> bool {
        let (word, bit) = self.target_bit(instruction.ip());
        self.targets[word] & bit != 0
    }

    /// Puts the function's instructions into `code`, and notes where they jump.
    fn decode(&mut self, function: &Function, code: &mut Vec<Instruction>) {
        code.clear();
        let mut decoder = self.image.decoder(function.addresses.clone());
        while decoder.can_decode() {
            // In place, which takes half the time.
            let index = code.len();
            code.push(Instruction::default());
            decoder.decode_out(&mut code[index]);
            if code[index].op0_kind() == OpKind::NearBranch64 {
                self.add_target(code[index].near_branch64());
            }
        }
    }

    fn add_target(&mut self, address: u64) {
        let (word, bit) = self.target_bit(address);
        if let Some(word) = self.targets.get_mut(word) {
            *word |= bit;
        }
    }

    /// Notes where the function's long jumps may go, as those between it and its cold part do, and
    /// says whether it may have a `lock`. That takes a fraction of the time to decode it.
    fn skim(&mut self, function: &Function) -> bool {
        let (bytes, mut may_lock) = (self.image.bytes(function.addresses.clone()), false);
        for at in memchr3_iter(ESCAPE, JUMP, LOCK, bytes) {
            let (length, distance) = match bytes[at..] {
                [JUMP, a, b, c, d, ..] => (JUMP_SIZE, [a, b, c, d]),
                [ESCAPE, 0x80..=0x8f, a, b, c, d, ..] => (JUMP_SIZE + 1, [a, b, c, d]),
                [LOCK, ..] if !may_lock => {
                    let first = Decoder::new(64, &bytes[at..], DecoderOptions::NONE).decode();
                    may_lock = first.has_lock_prefix() && !first.is_invalid();
                    continue;
                }
                _ => continue,
            };
            let next = (function.addresses.start + at + length) as u64;
            self.add_target(next.wrapping_add_signed(i32::from_le_bytes(distance).into()));
        }
        may_lock
    }

    /// The window that starts at the index `first` and holds the index `wanted`, if that is safe.
    fn window(&self, code: &[Instruction], first: usize, wanted: usize) -> Option<Range<usize>> {
        let free = code[first].ip() + JUMP_SIZE as u64;
        let last = (wanted..code.len()).find(|&index| code[index].next_ip() >= free)?;
        let mut has_left = false;
        for (index, instruction) in code.iter().enumerate().take(last + 1).skip(first) {
            // No case of a switch starts by testing the flags.
            let may_be_case = || {
                instruction.ip() < free
                    && !is_padding(instruction)
                    && !instruction.is_jcc_short_or_near()
                    && has_switch(code)
            };
            if index > first && (self.is_target(instruction) || may_be_case()) {
                return None;
            }
            has_left = match instruction.flow_control() {
                _ if has_left => (is_padding(instruction) && index > wanted).then_some(true)?,
                FlowControl::Next => false,
                FlowControl::ConditionalBranch if instruction.is_jcc_short_or_near() => false,
                FlowControl::Call if instruction.is_call_near() && index == last => true,
                FlowControl::UnconditionalBranch
                | FlowControl::IndirectBranch
                | FlowControl::Return => true,
                _ => return None,
            };
        }
        let bytes = self.image.bytes(code[first].ip() as usize..free as usize);
        let loaded = Given::<u8>::in_register(code[first].ip() as usize);
        (loaded.slice(JUMP_SIZE) == bytes).then_some(first..last + 1)
    }

    /// Makes calls of `function` go to `hook`, which gets their caller and the real function too.
    ///
    /// Its callers must assume no more than the ABI says, as those of an exported function do.
    pub fn hook(&mut self, function: &Function, hook: *const ()) {
        if self.is_hooked(function) {
            return;
        }
        let mut code = Vec::new();
        self.decode(function, &mut code);
        // A prologue is no case of a switch.
        code.truncate(JUMP_SIZE);
        let Some(window) = self.window(&code, 0, 0) else {
            self.lacks_hook = true;
            return;
        };
        self.jumps
            .push((function.addresses.start, self.stubs.len()));
        self.stubs.hook(hook.addr(), None);
        self.move_window(&code, window, &[]);
    }

    fn is_hooked(&self, function: &Function) -> bool {
        (self.jumps.iter()).any(|jump| jump.0 == function.addresses.start)
    }

    fn move_window(&mut self, code: &[Instruction], window: Range<usize>, probes: &[Probe]) {
        for index in window.clone() {
            match probes.iter().find(|probe| probe.0 == index) {
                Some(probe) => self.stubs.probed(self.image, &code[index], probe.1),
                None => self.stubs.moved(self.image, &code[index]),
            }
        }
        self.stubs.jump(code[window.end - 1].next_ip());
    }

    /// Puts a probe around each instruction that `choose` gives an observer. It gets the function, its
    /// code and the instruction.
    ///
    /// It sees those of `functions` that have a `lock` prefix in them, or whose names start with one of
    /// `others`. A function with a hook is left to that.
    pub fn watch(
        &mut self,
        functions: impl Iterator<Item = Function<'a>>,
        others: &[&str],
        choose: impl Fn(&Function, &[Instruction], &Instruction) -> Option<&'static dyn Observer>,
    ) {
        let mut functions: Vec<_> = functions
            .filter(|it| self.skim(it) || it.is_named(others))
            .collect();
        functions.retain(|function| !self.is_hooked(function));
        let mut code = Vec::new();
        for function in functions {
            self.decode(&function, &mut code);
            let candidates = code.iter().enumerate().filter(|(_, it)| can_be_probed(it));
            let probe = |(index, it)| Some((index, choose(&function, &code, it)?));
            let probes: Vec<_> = candidates.filter_map(probe).collect();
            self.add_probes(&code, &probes);
        }
    }

    fn add_probes(&mut self, code: &[Instruction], probes: &[Probe]) {
        let mut done = 0;
        for &(index, _) in probes {
            if index < done {
                continue;
            }
            let mut firsts = (done.max(index.saturating_sub(JUMP_SIZE))..=index).rev();
            let Some(window) = firsts.find_map(|first| self.window(code, first, index)) else {
                self.is_whole = false;
                continue;
            };
            done = window.end;
            self.jumps
                .push((code[window.start].ip() as usize, self.stubs.len()));
            self.move_window(code, window, probes);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.jumps.is_empty()
    }

    /// Makes the changes to the module at these addresses. Returns whether all that were asked for
    /// are made: a system may forbid them, and an instruction may leave no room.
    pub fn apply(self, module: &Range<usize>) -> bool {
        if self.is_empty() || self.lacks_hook {
            return self.is_whole && !self.lacks_hook;
        }
        let apply = || {
            let stubs = self.stubs.place(Some(module))?;
            let jump = |&(at, stub): &(usize, usize)| {
                let [a, b, c, d] = distance(at + JUMP_SIZE, stubs + stub)?;
                Some((Given::in_register(at), [JUMP, a, b, c, d]))
            };
            let jumps: Vec<_> = self.jumps.iter().map(jump).collect::<Option<_>>()?;
            let write = || jumps.into_iter().for_each(|(at, jump)| at.set(jump));
            while_writable(
                self.image.addresses(),
                MprotectFlags::READ | MprotectFlags::EXEC,
                write,
            )
        };
        apply().is_some() && self.is_whole
    }
}
