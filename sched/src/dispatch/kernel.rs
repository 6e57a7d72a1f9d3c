//! What a schedule must know of the world around it.

use crate::choice::ThreadIndex;

/// What the kernel says of a thread that runs the program's code.
#[derive(Clone, Copy, Debug)]
pub struct Activity {
    /// Whether it is blocked.
    pub sleeps: bool,
    /// The processor time that it has used, in nanoseconds.
    pub computed: u64,
}

/// Answers for the machine. No call blocks.
pub trait Kernel {
    /// The real time, in nanoseconds from any start.
    fn now(&self) -> u64;
    /// Takes the threads that wait for a descriptor which is ready.
    fn take_ready(&mut self) -> Vec<ThreadIndex>;
    /// Whether any thread waits for a descriptor.
    fn awaits_input(&self) -> bool;
    /// Whether the process has children, and none of them has ended unnoticed.
    fn has_running_child(&self) -> bool;
    /// Whether another process may have the memory at `address`.
    fn is_shared(&self, address: usize) -> bool;
    /// Whether a timer will send a signal.
    fn has_alarm(&self) -> bool;
    /// Whether a timerfd or a POSIX timer runs that the schedule's threads have set.
    fn has_timer(&self) -> bool;
    /// Whether the program has a handler for any signal.
    fn has_handler(&self) -> bool;
    /// How many threads the process has, in the schedule or not.
    fn count_threads(&self) -> usize;
    /// Whether a thread that has no part in any search runs, or will soon wake by itself.
    fn has_busy_outsider(&self) -> bool;
    /// Gives nothing for a thread that is in the runtime.
    fn activity(&self, thread: ThreadIndex) -> Option<Activity>;
}
