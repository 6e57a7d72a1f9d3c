//! Async tests on async-task's executors, and on one that we do not know.
#![cfg(test)]

use async_executor::{Executor, LocalExecutor};
use futures_lite::future::{block_on, pending};
use std::sync::Mutex;

fn log(sorts: bool) {
    let log = Mutex::new(Vec::new());
    let executor = LocalExecutor::new();
    let write = |entry| {
        let log = &log;
        executor.spawn(async move { log.lock().unwrap().push(entry) })
    };
    block_on(executor.run(async {
        for task in [write(1), write(2)] {
            task.await;
        }
    }));
    sorts.then(|| log.lock().unwrap().sort());
    assert_eq!(*log.lock().unwrap(), [1, 2]);
}

mod bugs {
    use super::*;

    #[test]
    fn counts_on_smol_order() {
        log(false)
    }

    #[test]
    fn awaits_for_ever() {
        let executor = Executor::new();
        let task = executor.spawn(async {
            pending::<()>().await; // for ever
        });
        block_on(executor.run(async { task.await }));
    }
}

mod correct {
    use super::*;

    #[test]
    fn sorts() {
        log(true)
    }

    #[test]
    fn counts_ticks() {
        let executor = Executor::new();
        let tasks = [executor.spawn(async {}), executor.spawn(async {})];
        assert!(executor.try_tick() && executor.try_tick());
        assert!(tasks.iter().all(|task| task.is_finished()));
    }

    #[test]
    fn has_its_own_executor() {
        let (runnable, task) = async_task::spawn(async {}, |_| {});
        runnable.run();
        assert!(task.is_finished());
    }
}
