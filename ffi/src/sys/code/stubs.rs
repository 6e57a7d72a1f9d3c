//! The code that a patch jumps to.

use std::ops::Range;

use iced_x86::Instruction;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect};

use super::image::Image;
use super::probe::{self, Kept, Observer};
use crate::sys::kernel::PAGE;

pub(super) const JUMP: u8 = 0xe9;
const RED_ZONE: usize = 128;
/// `movq xmm0, [rsp]` and the start of `movq xmm1, [rip + …]`, by which a hook is known.
pub(super) const HOOK_START: [u8; 9] = [0xf3, 0x0f, 0x7e, 0x04, 0x24, 0xf3, 0x0f, 0x7e, 0x0d];

/// A distance of 32 bits that is filled in once the code has its place.
struct Distance {
    offset: usize,
    /// The offset at which its instruction ends.
    from: usize,
    to: usize,
}

#[derive(Default)]
pub(super) struct Stubs {
    code: Vec<u8>,
    distances: Vec<Distance>,
    /// The offsets of words that hold an offset, and are to hold its address.
    pointers: Vec<usize>,
}

impl Stubs {
    pub fn len(&self) -> usize {
        self.code.len()
    }

    fn put(&mut self, parts: &[&[u8]]) {
        parts.iter().for_each(|part| self.code.extend(*part));
    }

    fn branch(&mut self, opcode: &[u8], to: u64) {
        self.put(&[opcode, &[0; 4]]);
        let (from, to) = (self.len(), to as usize);
        let offset = from - 4;
        self.distances.push(Distance { offset, from, to });
    }

    pub fn jump(&mut self, to: u64) {
        self.branch(&[JUMP], to);
    }

    /// `lea rsp, [rsp + bytes]`, which leaves the flags alone.
    fn move_stack(&mut self, bytes: i32) {
        self.put(&[&[0x48, 0x8d, 0xa4, 0x24], &bytes.to_le_bytes()]);
    }

    /// Lowers the stack by `bytes`, and stores `word` at its top.
    fn reserve(&mut self, bytes: i32, word: usize) {
        self.move_stack(-bytes);
        let word = word.to_le_bytes();
        self.put(&[&[0xc7, 0x04, 0x24], &word[..4]]);
        self.put(&[&[0xc7, 0x44, 0x24, 0x04], &word[4..]]);
    }

    /// `call [rip + 2]`, and a jump over the address.
    fn call(&mut self, function: usize) {
        self.put(&[&[0xff, 0x15, 2, 0, 0, 0, 0xeb, 8], &function.to_le_bytes()]);
    }

    /// Jumps to `hook` with its caller and `real`. Without one, that is the code that follows.
    pub fn hook(&mut self, hook: usize, real: Option<usize>) {
        self.put(&[&HOOK_START, &[14, 0, 0, 0], &[0xff, 0x25, 0, 0, 0, 0]]);
        self.put(&[&hook.to_le_bytes()]);
        if real.is_none() {
            self.pointers.push(self.len());
        }
        self.put(&[&real.unwrap_or(self.len() + 8).to_le_bytes()]);
    }

    /// Adds an instruction that does here what it did in its own place.
    pub fn moved(&mut self, image: &Image, instruction: &Instruction) {
        let target = instruction.near_branch_target();
        if instruction.is_jcc_short_or_near() {
            // The conditions are numbered from 1, in the order of their opcodes.
            return self.branch(&[0x0f, 0x7f + instruction.condition_code() as u8], target);
        }
        if instruction.is_call_near() {
            // It returns into the library, where the unwinder finds its way.
            self.reserve(8, instruction.next_ip() as usize);
        }
        if target != 0 {
            return self.jump(target);
        }
        let addresses = instruction.ip() as usize..instruction.next_ip() as usize;
        if instruction.is_ip_rel_memory_operand() {
            let mut decoder = image.decoder(addresses.clone());
            let again = decoder.decode();
            self.distances.push(Distance {
                offset: self.len() + decoder.get_constant_offsets(&again).displacement_offset(),
                from: self.len() + instruction.len(),
                to: instruction.ip_rel_memory_address() as usize,
            });
        }
        self.put(&[image.bytes(addresses)]);
    }

    /// The same between two calls of `observer`. The instruction must not use the stack pointer.
    pub fn probed(
        &mut self,
        image: &Image,
        instruction: &Instruction,
        observer: &'static dyn Observer,
    ) {
        let ([before, after], room) = (probe::entries(), (RED_ZONE + size_of::<Kept>()) as i32);
        let observer = std::ptr::from_mut(Box::leak(Box::new(observer)));
        self.reserve(room, observer.expose_provenance());
        self.call(before);
        self.moved(image, instruction);
        self.call(after);
        self.move_stack(room);
    }

    /// Maps the code for good, within reach of the module at `near` if there is one.
    pub fn place(mut self, near: Option<&Range<usize>>) -> Option<usize> {
        let size = self.len().next_multiple_of(PAGE);
        let start = match near {
            Some(module) => places_around(module, size).find_map(|place| map(place, size))?,
            None => map(0, size)?,
        };
        for Distance { offset, from, to } in self.distances {
            self.code[offset..][..4].copy_from_slice(&distance(start + from, to)?);
        }
        for offset in self.pointers {
            let word = self.code[offset..].first_chunk_mut::<8>()?;
            *word = (start + usize::from_le_bytes(*word)).to_le_bytes();
        }
        let memory = std::ptr::with_exposed_provenance_mut::<u8>(start);
        // SAFETY: the mapping is fresh, and large enough.
        unsafe {
            memory.copy_from_nonoverlapping(self.code.as_ptr(), self.code.len());
            mprotect(
                memory.cast(),
                size,
                MprotectFlags::READ | MprotectFlags::EXEC,
            )
            .ok()?;
        }
        Some(start)
    }
}

pub(super) fn distance(from: usize, to: usize) -> Option<[u8; 4]> {
    let distance = i32::try_from(to.wrapping_sub(from) as isize).ok()?;
    Some(distance.to_le_bytes())
}

/// Those below come first: above an executable lies its heap.
fn places_around(module: &Range<usize>, size: usize) -> impl Iterator<Item = usize> {
    let steps = (0..1 << 30).step_by(1 << 20);
    let (start, end) = (
        module.start / PAGE * PAGE,
        module.end.next_multiple_of(PAGE),
    );
    let below = steps
        .clone()
        .map_while(move |step| start.checked_sub(size + step));
    below.chain(steps.map(move |step| end + step))
}

/// With 0 the kernel chooses the place.
fn map(place: usize, size: usize) -> Option<usize> {
    let mut flags = MapFlags::PRIVATE;
    flags.set(MapFlags::FIXED_NOREPLACE, place != 0);
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: it replaces nothing.
    let memory =
        unsafe { mmap_anonymous(std::ptr::without_provenance_mut(place), size, access, flags) };
    Some(memory.ok()?.expose_provenance())
}
