//! Virtual time, and what the program's clocks make of it. All times are in nanoseconds.

pub(crate) const MICROSECOND: u64 = 1000;
/// In nanoseconds.
pub const MILLISECOND: u64 = 1000 * MICROSECOND;
/// In nanoseconds.
pub const SECOND: u64 = 1000 * MILLISECOND;

/// A longer wait is one without a limit.
pub const LONGEST_WAIT: u64 = 10 * 365 * 24 * 3600 * SECOND;
/// What a step takes.
const STEP_TIME: u64 = 100;
/// The time that reading a clock takes doubles after so many readings with no wait between them, up
/// to ten times. So a loop that watches the clock comes to an end.
const READINGS_TO_DOUBLE: u32 = 128;
/// One reading in so many offers the others the turn.
const READINGS_TO_YIELD: u32 = 64;
const CYCLES_PER_NANOSECOND: u64 = 3;

/// One of the program's clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// It counts from the machine's start.
    Monotonic,
    /// It tells the time of day.
    Realtime,
    /// The processor's counter. Its rate is fixed, so that a token fits any machine.
    Cycles,
}

/// What comes of reading a clock.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// What it shows.
    pub time: u64,
    /// Whether the reader should now offer the others its turn.
    pub yields: bool,
}

/// The time of one schedule. It starts at 0, and only the schedule makes it pass.
#[derive(Default)]
pub struct Time {
    now: u64,
    /// What the two clocks show at 0.
    monotonic: u64,
    realtime: u64,
    /// Since a thread last waited.
    readings: u32,
    /// Whether the last was of the cycles.
    has_read_cycles: bool,
}

impl Time {
    /// The clocks go on from these values.
    pub fn starting_at(monotonic: u64, realtime: u64) -> Self {
        Self {
            monotonic,
            realtime,
            ..Self::default()
        }
    }

    /// The time since the start.
    pub fn now(&self) -> u64 {
        self.now
    }

    /// The deadline of a wait that lasts `span`, if it has one.
    pub fn after(&self, span: u64) -> Option<u64> {
        self.in_reach(self.now.saturating_add(span))
    }

    /// The deadline of a wait until a clock shows `time`, if it has one.
    pub fn at(&self, time: u64) -> Option<u64> {
        // The clocks lie decades apart, so the time tells which it is on.
        self.in_reach(match time < self.realtime / 2 {
            true => time.saturating_sub(self.monotonic),
            false => time.saturating_sub(self.realtime),
        })
    }

    pub(crate) fn until(&self, deadline: u64) -> u64 {
        deadline.saturating_sub(self.now)
    }

    fn in_reach(&self, deadline: u64) -> Option<u64> {
        (deadline < self.now + LONGEST_WAIT).then_some(deadline)
    }

    pub(crate) fn read(&mut self, clock: Clock) -> Reading {
        self.readings = self.readings.wrapping_add(1);
        let is_cycles = clock == Clock::Cycles;
        // A program that calibrates the counter tries until it has read a clock close to it.
        let doublings = match std::mem::replace(&mut self.has_read_cycles, is_cycles) == is_cycles {
            true => (self.readings / READINGS_TO_DOUBLE).min(10),
            false => 0,
        };
        self.pass(MICROSECOND << doublings);
        Reading {
            time: match clock {
                Clock::Monotonic => self.monotonic + self.now,
                Clock::Realtime => self.realtime + self.now,
                Clock::Cycles => (self.monotonic + self.now) * CYCLES_PER_NANOSECOND,
            },
            yields: self.readings % READINGS_TO_YIELD == 0,
        }
    }

    /// A thread has waited.
    pub(crate) fn rest(&mut self) {
        self.readings = 0;
    }

    pub(crate) fn step(&mut self) {
        self.pass(STEP_TIME);
    }

    pub(crate) fn pass(&mut self, span: u64) {
        self.now += span;
    }

    /// Does nothing if it is later already.
    pub fn pass_until(&mut self, time: u64) {
        self.now = self.now.max(time);
    }
}
