//! Async tests on tokio. Each of `bugs` passes in the executor's own order, or hangs.
#![cfg(test)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;
use tokio::sync::{Mutex, Notify, Semaphore, mpsc, oneshot, watch};
use tokio::task::{LocalSet, spawn_blocking, spawn_local, yield_now};
use tokio::time::{Instant, sleep, timeout};
use tokio::{select, spawn};

const HOUR: Duration = Duration::from_secs(3600);

async fn add(count: Arc<Mutex<u32>>, holds_the_lock: bool) {
    let mut guard = count.lock().await;
    let old = *guard;
    if !holds_the_lock {
        drop(guard);
        guard = count.lock().await;
    }
    *guard = old + 1;
}

/// No `.await` in `add` has to wait, so on one thread tasks switch there only when their budget ends.
async fn add_twice(holds_the_lock: bool) {
    let count = Arc::new(Mutex::new(0));
    let first = spawn(add(count.clone(), holds_the_lock));
    let second = spawn(add(count.clone(), holds_the_lock));
    first.await.unwrap();
    second.await.unwrap();
    assert_eq!(*count.lock().await, 2);
}

async fn signal(stores_a_permit: bool) {
    let notify = Arc::new(Notify::new());
    let own = notify.clone();
    let waiter = spawn(async move {
        own.notified().await; // the waiter's
    });
    spawn(async move {
        match stores_a_permit {
            true => notify.notify_one(),
            false => notify.notify_waiters(),
        }
    });
    waiter.await.unwrap(); // the main task's
}

async fn drain(is_biased: bool) {
    let ((sender, mut receiver), (stop, mut stopped)) = (mpsc::channel(1), oneshot::channel());
    sender.send(7).await.unwrap();
    stop.send(()).unwrap();
    let got = match is_biased {
        true => select! { biased; got = receiver.recv() => got, _ = &mut stopped => None },
        false => select! { got = receiver.recv() => got, _ = &mut stopped => None },
    };
    assert_eq!(got, Some(7));
}

/// The answer comes at the very moment of the timeout, unless there is a margin.
async fn answer_in_time(margin: Duration) {
    let (start, (sender, receiver)) = (Instant::now(), oneshot::channel());
    spawn(async move {
        tokio::time::sleep_until(start + HOUR).await;
        sender.send(()).ok();
    });
    let answer = tokio::time::timeout_at(start + HOUR + margin, receiver).await;
    assert_eq!(answer.is_ok(), !margin.is_zero());
}

async fn log_locally(sorts: bool) {
    let log = std::rc::Rc::new(std::cell::RefCell::new(Vec::new()));
    let write = |entry| {
        let log = log.clone();
        spawn_local(async move { log.borrow_mut().push(entry) })
    };
    let tasks = LocalSet::new();
    let both = async {
        for task in [write(1), write(2)] {
            task.await.unwrap();
        }
    };
    tasks.run_until(both).await;
    sorts.then(|| log.borrow_mut().sort());
    assert_eq!(*log.borrow(), [1, 2]);
}

/// Two tasks write one word, on two threads at once.
async fn write_at_once(are_ordered: bool) {
    let (mut word, stage) = (0_u64, Arc::new(AtomicU32::new(0)));
    let (address, other) = (std::hint::black_box(&raw mut word) as usize, stage.clone());
    let order = if are_ordered {
        SeqCst
    } else {
        std::sync::atomic::Ordering::Relaxed
    };
    let first = spawn_blocking(move || {
        while other.load(order) != 1 {
            std::thread::yield_now();
        }
        unsafe { *(address as *mut u64) += 1 };
    });
    let second = spawn(async move {
        unsafe { *(address as *mut u64) = 1 };
        stage.store(1, order);
        while Arc::strong_count(&stage) > 1 {
            std::thread::yield_now();
        }
    });
    second.await.unwrap();
    first.await.unwrap();
}

mod bugs {
    use super::*;

    #[tokio::test]
    async fn loses_an_update() {
        add_twice(false).await
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn pool_loses_an_update() {
        add_twice(false).await
    }

    #[tokio::test]
    async fn joins_and_loses_an_update() {
        let count = Arc::new(Mutex::new(0));
        let both = async { tokio::join!(add(count.clone(), false), add(count.clone(), false)) };
        timeout(HOUR, both).await.unwrap();
        assert_eq!(*count.lock().await, 2);
    }

    #[tokio::test]
    async fn counts_on_a_yield() {
        let (sender, mut receiver) = oneshot::channel();
        spawn(async { sender.send(()) });
        yield_now().await;
        receiver.try_recv().unwrap();
    }

    #[tokio::test]
    async fn loses_a_wake_up() {
        signal(false).await
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn pool_loses_a_wake_up() {
        signal(false).await
    }

    #[tokio::test]
    async fn stops_before_it_drains() {
        drain(false).await
    }

    #[tokio::test]
    async fn counts_on_a_tie() {
        answer_in_time(Duration::ZERO).await
    }

    #[tokio::test]
    async fn counts_on_local_order() {
        log_locally(false).await
    }

    #[tokio::test]
    async fn blocks_its_thread() {
        let lock = std::rc::Rc::new(std::sync::Mutex::new(()));
        let (tasks, other) = (LocalSet::new(), lock.clone());
        tasks.spawn_local(async move {
            let _guard = lock.lock().unwrap();
            sleep(HOUR).await;
        });
        tasks.spawn_local(async move {
            sleep(HOUR / 2).await;
            drop(other.lock());
        });
        tasks.await
    }

    #[tokio::test]
    async fn waits_beside_a_heartbeat() {
        spawn(async {
            loop {
                sleep(Duration::from_millis(10)).await
            }
        });
        Notify::new().notified().await // beside the heartbeat
    }

    #[tokio::test]
    async fn races() {
        write_at_once(false).await
    }
}

mod correct {
    use super::*;

    async fn all_kinds() {
        add_twice(true).await;
        signal(true).await;
        drain(true).await;
        answer_in_time(HOUR).await;
        log_locally(true).await;
        write_at_once(true).await;
    }

    #[tokio::test]
    async fn on_one_thread() {
        all_kinds().await
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn on_a_pool() {
        all_kinds().await
    }

    #[tokio::test]
    async fn adds_under_the_lock() {
        add_twice(true).await
    }

    #[tokio::test]
    async fn leaves_tasks_behind() {
        let (_sender, mut receiver) = watch::channel(0);
        spawn(async move { receiver.changed().await });
        let aborted = spawn(sleep(HOUR));
        aborted.abort();
        assert!(aborted.await.unwrap_err().is_cancelled());
        assert!(spawn(async { panic!("expected") }).await.is_err());
    }

    #[tokio::test]
    async fn spins_fairly() {
        let (count, permits) = (Arc::new(AtomicU32::new(0)), Arc::new(Semaphore::new(2)));
        for turn in (0..4).rev() {
            let (count, permits) = (count.clone(), permits.clone());
            spawn(async move {
                while count.load(SeqCst) != turn {
                    drop(permits.acquire().await);
                    yield_now().await;
                }
                count.fetch_add(1, SeqCst);
            });
        }
        while count.load(SeqCst) != 4 {
            select! { _ = async {} => {}, _ = async {} => yield_now().await }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn keeps_paused_time() {
        let (start, (sender, mut receiver)) = (Instant::now(), mpsc::unbounded_channel());
        for delay in [30, 10, 20] {
            let sender = sender.clone();
            spawn(async move {
                sleep(Duration::from_millis(delay)).await;
                sender.send(delay).unwrap();
            });
        }
        for delay in [10, 20, 30] {
            let got = timeout(Duration::from_millis(12), receiver.recv()).await;
            assert_eq!(got, Ok(Some(delay)));
            assert!(start.elapsed() <= Duration::from_millis(delay + 1));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn counts_on_what_is_ready() {
        use futures_lite::future::poll_once;
        let lock = Mutex::new(());
        for _ in 0..3 {
            spawn(async {});
            assert!(poll_once(lock.lock()).await.is_some());
            assert!(timeout(Duration::ZERO, lock.lock()).await.is_ok());
            select! { biased; _ = lock.lock() => {}, _ = async {} => unreachable!() }
            let nested = async { tokio::join!(lock.lock(), async {}) };
            select! { biased; _ = nested => {}, _ = async {} => unreachable!() }
        }
    }

    #[tokio::test]
    async fn polls_by_hand() {
        struct Idle;
        impl std::task::Wake for Idle {
            fn wake(self: Arc<Self>) {}
        }
        spawn(async {});
        let waker = Arc::new(Idle).into();
        let mut future = Box::pin(async { async { 7 }.await });
        let poll = future
            .as_mut()
            .poll(&mut std::task::Context::from_waker(&waker));
        assert!(poll.is_ready());
    }
}
