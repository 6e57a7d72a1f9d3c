//! The crate `loom`, with a search that says what it took.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

pub use ::loom::{future, sync, thread, thread_local};

pub fn model(body: impl Fn() + Send + Sync + 'static) {
    model::Builder::new().check(body);
}

pub mod model {
    use super::*;

    pub struct Builder {
        pub preemption_bound: Option<u32>,
    }

    impl Builder {
        pub fn new() -> Self {
            let preemption_bound = crate::setting("PREEMPTIONS");
            Self { preemption_bound }
        }

        pub fn check(&self, body: impl Fn() + Send + Sync + 'static) {
            static SCHEDULES: AtomicU64 = AtomicU64::new(0);
            let mut builder = ::loom::model::Builder::new();
            builder.preemption_bound = self.preemption_bound.map(|bound| bound as usize);
            builder.max_duration = Some(crate::time_limit());
            // Only then does it look at the time.
            builder.checkpoint_interval = 1000;
            let start = Instant::now();
            builder.check(move || {
                SCHEDULES.fetch_add(1, Relaxed);
                body();
            });
            let time = start.elapsed();
            let schedules = SCHEDULES.swap(0, Relaxed);
            let is_stopped = time >= crate::time_limit() && schedules % 1000 == 999;
            crate::report(schedules, time, !is_stopped);
        }
    }
}
