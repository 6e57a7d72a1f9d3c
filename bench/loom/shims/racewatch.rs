//! Stands for the crate `loom`: std's own types, and a search that says what it took.

use std::time::Instant;

pub use std::{sync, thread, thread_local};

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
            let strategy = match self.preemption_bound {
                Some(bound) => format!("exhaustive:{bound}"),
                None => "exhaustive".to_owned(),
            };
            let mut explorer = racewatch::Explorer::new()
                .strategy(&strategy)
                .schedules(u64::MAX - 1)
                .time_limit(crate::time_limit());
            if crate::setting("NO_RARE_CHOICES") == Some(1) {
                explorer = explorer.no_rare_choices();
            }
            let start = Instant::now();
            let explored = explorer.run(body).unwrap();
            crate::report(explored.schedules, start.elapsed(), explored.is_complete);
        }
    }
}

pub mod future {
    use std::sync::Arc;
    use std::task::{Context, Poll, Wake};
    use std::thread::{self, Thread};

    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }

        fn wake_by_ref(self: &Arc<Self>) {
            self.0.unpark();
        }
    }

    pub fn block_on<F: std::future::Future>(future: F) -> F::Output {
        let mut future = std::pin::pin!(future);
        let waker = Arc::new(Unpark(thread::current())).into();
        loop {
            match future.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(output) => return output,
                Poll::Pending => thread::park(),
            }
        }
    }
}
