//! Random traces over a few bytes, so that accesses meet.

use std::ops::Range;

use proptest::prelude::*;
use proptest::sample::select;
use racewatch_abi::atomic::Order;
use racewatch_rt::Effect;

/// The border of two regions, and so of two chunks and two pages.
const BORDER: usize = 0x7000_0000_0000;
const CHUNK: usize = 1 << 16;
/// Where the blocks start, with room for their headers.
const SMALL: usize = BORDER - 16;
const LARGE: usize = BORDER + 4 * CHUNK - 16;
pub const BLOCKS: [Range<usize>; 2] = [SMALL..SMALL + 32, LARGE..LARGE + 2 * CHUNK + 32];
/// Atomics and locks here are used for nothing else, so that much of a trace is ordered.
const SYNC: usize = BORDER + 16 * CHUNK;

#[derive(Clone, Debug)]
pub enum Step {
    Read(Range<usize>),
    Write(Range<usize>),
    /// Whether they write, the bytes of the first, and a bit for each.
    Group(bool, Range<usize>, u64),
    Atomic(Range<usize>, Effect),
    Fence(Order),
    Lock(usize),
    Unlock(usize),
    Allocate(usize),
    Free(usize),
    Spawn,
    /// Says whether the thread is detached.
    Finish(bool),
    Join(usize),
    /// Hands out the epochs anew. The number says for how long each thread then releases.
    Lap(usize),
    Enter,
    /// Leaves this many functions at once, as a panic does.
    Leave(usize),
}

fn order() -> impl Strategy<Value = Order> {
    use Order::*;
    select(&[Relaxed, Relaxed, Acquire, Release, AcqRel, SeqCst][..])
}

fn effect() -> impl Strategy<Value = Effect> {
    prop_oneof![
        order().prop_map(Effect::Load),
        order().prop_map(Effect::Store),
        order().prop_map(Effect::Update),
    ]
}

/// The start of 32 bytes.
fn area() -> impl Strategy<Value = usize> {
    prop_oneof![8 => Just(SMALL), 2 => Just(LARGE), 1 => Just(LARGE + CHUNK)]
}

fn aligned(area: impl Strategy<Value = usize>) -> impl Strategy<Value = Range<usize>> {
    let sizes = select(&[1, 2, 4, 4, 8, 8, 16][..]);
    (area, 0..32_usize, sizes).prop_map(|(area, offset, size)| {
        let start = area + offset - offset % size;
        start..start + size
    })
}

fn bytes() -> impl Strategy<Value = Range<usize>> {
    let any = (area(), 0..32_usize, 0..20_usize)
        .prop_map(|(area, offset, size)| area + offset..area + (offset + size).min(32));
    // The large block's second page starts 16 bytes into it.
    let long = select(
        &[
            3..CHUNK + 21,
            16..528,
            8..700,
            21..1050,
            24..560,
            16..150,
            40..400,
        ][..],
    );
    let long = long.prop_map(|it| LARGE + it.start..LARGE + it.end);
    prop_oneof![40 => aligned(area()), 20 => any, 4 => long]
}

/// All its members lie in one area.
fn group() -> impl Strategy<Value = Step> {
    let sizes = select(&[1, 2, 4, 8, 8, 16][..]);
    (0..4, area(), sizes, 1..u64::MAX).prop_map(|(kind, area, size, bits)| {
        Step::Group(
            kind == 0,
            area..area + size,
            bits & bits >> 32 & ((1 << (32 / size)) - 1),
        )
    })
}

fn step() -> impl Strategy<Value = Step> {
    let flag = (0..2_usize).prop_map(|index| SYNC + 8 * index..SYNC + 8 * index + 8);
    let lock = || select(&[SYNC + 64, SYNC + 72, SMALL + 8][..]);
    prop_oneof![
        8 => group(),
        24 => bytes().prop_map(Step::Read),
        8 => bytes().prop_map(Step::Write),
        8 => (aligned(area()), effect()).prop_map(|(bytes, effect)| Step::Atomic(bytes, effect)),
        20 => (flag, effect()).prop_map(|(bytes, effect)| Step::Atomic(bytes, effect)),
        6 => order().prop_map(Step::Fence),
        6 => lock().prop_map(Step::Lock),
        6 => lock().prop_map(Step::Unlock),
        3 => (0..2_usize).prop_map(Step::Allocate),
        1 => (0..2_usize).prop_map(Step::Free),
        4 => Just(Step::Spawn),
        3 => any::<bool>().prop_map(Step::Finish),
        3 => (0..64_usize).prop_map(Step::Join),
        1 => select(&[0, 0, 3, 255, 300][..]).prop_map(Step::Lap),
        6 => Just(Step::Enter),
        3 => (1..3_usize).prop_map(Step::Leave),
    ]
}

/// Steps, each with a number that picks its thread.
pub fn trace() -> impl Strategy<Value = Vec<(usize, Step)>> {
    prop::collection::vec((0..60_usize, step()), 0..250)
}

/// A trace in which threads come and go, and mostly read.
pub fn of_readers() -> impl Strategy<Value = Vec<(usize, Step)>> {
    let step = prop_oneof![
        10 => group(),
        40 => bytes().prop_map(Step::Read),
        8 => bytes().prop_map(Step::Write),
        10 => Just(Step::Lock(SYNC + 64)),
        14 => Just(Step::Unlock(SYNC + 64)),
        4 => Just(Step::Spawn),
        4 => any::<bool>().prop_map(Step::Finish),
        1 => Just(Step::Lap(0)),
        4 => Just(Step::Enter),
        4 => step(),
    ];
    prop::collection::vec((0..60_usize, step), 0..400)
}

/// A trace in which threads come and go, and mostly count.
pub fn of_counters() -> impl Strategy<Value = Vec<(usize, Step)>> {
    select(&[1, 4, 8][..]).prop_flat_map(|size: usize| {
        let counter =
            move || (0..32 / size).prop_map(move |it| SMALL + it * size..SMALL + (it + 1) * size);
        let step = prop_oneof![
            60 => counter().prop_map(|it| Step::Atomic(it, Effect::Update(Order::Relaxed))),
            2 => (counter(), effect()).prop_map(|(bytes, effect)| Step::Atomic(bytes, effect)),
            3 => counter().prop_map(Step::Read),
            6 => Just(Step::Lock(SYNC + 64)),
            10 => Just(Step::Unlock(SYNC + 64)),
            4 => Just(Step::Spawn),
            2 => any::<bool>().prop_map(Step::Finish),
            1 => Just(Step::Allocate(0)),
            6 => step(),
        ];
        prop::collection::vec((0..60_usize, step), 0..400)
    })
}
