//! Names async tasks in call stacks.
//!
//! While a task is polled, its *mark* is a frame of the thread's stack. So the history keeps it as it
//! does any frame, and both sides of a race know their task at no cost to an access.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use racewatch_events::{Stack, Task, TaskName};
use racewatch_rt::{SpinLock, rank};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::context::{Inside, Thread};

/// Outside a search, so many tasks get a number. Each has stacks of its own, which take room and time
/// to tell from repeats. Later tasks share a mark if they are spawned at one place.
const NUMBERED: u32 = 256;
/// Enough to get through an unoptimised executor to the line that spawns.
const SPAWN_FRAMES: usize = 32;
const SHARDS: usize = 64;

/// The marks are the addresses of these bytes, which are never touched.
static ADDRESSES: [AtomicU8; 1 << 16] = [const { AtomicU8::new(0) }; 1 << 16];
static MARKS: SpinLock<Marks, rank::Depot> = SpinLock::new(Marks {
    tasks: Vec::new(),
    positions: HashMap::with_hasher(FxBuildHasher),
});
/// The mark of each living task, by the task's address.
static LIVING: [Shard; SHARDS] =
    [const { Shard(SpinLock::new(HashMap::with_hasher(FxBuildHasher))) }; SHARDS];
static COUNT: AtomicU32 = AtomicU32::new(0);

#[repr(align(64))]
struct Shard(SpinLock<FxHashMap<usize, usize>, rank::Depot>);

struct Marks {
    tasks: Vec<Task>,
    positions: FxHashMap<Task, usize>,
}

fn shard(task: usize) -> &'static SpinLock<FxHashMap<usize, usize>, rank::Depot> {
    &LIVING[(task.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % SHARDS].0
}

/// All addresses that can be marks.
pub fn range() -> Range<usize> {
    let start = ADDRESSES.as_ptr().addr();
    start..start + ADDRESSES.len()
}

pub fn describe(mark: usize) -> Option<Task> {
    MARKS.lock().tasks.get(mark - range().start).cloned()
}

/// The mark that stands for `task`, unless they are used up.
pub fn intern(_: Inside<'_>, task: Task) -> Option<usize> {
    let marks = &mut *MARKS.lock();
    let known = marks.positions.get(&task).copied();
    let position = known.unwrap_or(marks.tasks.len());
    let mark = range().nth(position)?;
    if known.is_none() {
        marks.tasks.push(task.clone());
        marks.positions.insert(task, position);
    }
    Some(mark)
}

/// The name of the next task that is spawned outside a search.
pub fn next_name() -> TaskName {
    let count = |count| (count < NUMBERED).then_some(count + 1);
    (COUNT.fetch_update(Relaxed, Relaxed, count))
        .map_or(TaskName::Late, |it| TaskName::Number(it + 1))
}

/// Where in `stack` its innermost mark is.
pub fn position(stack: &Stack) -> Option<usize> {
    stack.frames.iter().position(|it| range().contains(it))
}

/// Gives a mark to the task that `thread` spawns at `pc`.
pub fn add(inside: Inside<'_>, thread: &Thread, task: usize, name: TaskName, pc: usize) {
    let mut spawned = thread.capture_stack(pc);
    // With the mark of its parent, a chain of tasks would use them all up.
    let own = position(&spawned).unwrap_or(usize::MAX);
    spawned.frames.truncate(own.min(SPAWN_FRAMES));
    spawned.cut = false;
    match intern(inside, Task { name, spawned }) {
        Some(mark) => drop(shard(task).lock().insert(task, mark)),
        None => remove(inside, task),
    }
}

pub fn remove(_: Inside<'_>, task: usize) {
    shard(task).lock().remove(&task);
}

pub fn of(_: Inside<'_>, task: usize) -> Option<usize> {
    shard(task).lock().get(&task).copied()
}
