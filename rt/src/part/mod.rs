//! The parts of a [`Thread`](crate::Thread). Each keeps its fields to itself, and is handed the
//! other parts that it needs.

pub(crate) mod aside;
pub(crate) mod checker;
pub(crate) mod held;
pub(crate) mod ignored;
pub(crate) mod log;
pub(crate) mod passes;
pub(crate) mod planes;
pub(crate) mod private;
pub(crate) mod stack;
mod state;
pub(crate) mod sweeps;
pub(crate) mod synchronize;
pub(crate) mod trail_writer;
pub(crate) mod view;
