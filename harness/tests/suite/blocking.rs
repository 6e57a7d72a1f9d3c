//! Operations that block.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Condvar, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use racewatch::spec::Stm;
use racewatch::{FailureKind, Spec, lin, stm};

use crate::{Quick, assert_shows, broken};

const BLOCKED: FailureKind = match cfg!(racewatch) {
    true => FailureKind::Deadlock,
    false => FailureKind::Hang,
};

#[test]
fn a_sync_channel_may_stay_full_or_empty() {
    for capacity in [0, 1] {
        let summary = lin(move || {
            let (sender, receiver) = mpsc::sync_channel(capacity);
            (sender, Some(receiver))
        })
        .role("producer", 1, |(sender, _)| sender.clone())
        .op("send", 0..9u8, |sender, v| sender.send(v))
        .role("consumer", 1, |(_, receiver)| receiver.take().unwrap())
        .op0("recv", |receiver| receiver.recv())
        .quick()
        .check();
        assert!(summary.blocked > 0, "{summary}");
        assert_eq!(summary.undecided, 0);
    }
}

#[test]
fn a_barrier_returns_only_in_company() {
    let spec = lin(|| Barrier::new(2)).op0("wait", |barrier| _ = barrier.wait());
    assert!(spec.quick().cases(8).check().blocked > 0);
}

/// Holds one item.
#[derive(Default)]
struct Queue {
    items: Mutex<VecDeque<u8>>,
    changed: Condvar,
}

impl Queue {
    fn once<R>(
        &self,
        length: usize,
        wake: fn(&Condvar),
        change: impl FnOnce(&mut VecDeque<u8>) -> R,
    ) -> R {
        let items = self.items.lock().unwrap();
        let items = self
            .changed
            .wait_while(items, |items| items.len() != length);
        let result = change(&mut items.unwrap());
        wake(&self.changed);
        result
    }
}

fn modelled_queue(wake: fn(&Condvar), capacity: usize) -> Spec<Queue, Stm<Vec<u8>>> {
    stm(Queue::default, Vec::new())
        .op("push", 0..9u8, move |queue, v| {
            queue.once(0, wake, |items| items.push_back(v))
        })
        .blocks_until(move |model, _| model.len() < capacity)
        .returns(|model, v| model.push(v))
        .op0("pop", move |queue| queue.once(1, wake, VecDeque::pop_front))
        .blocks_until(|model, ()| !model.is_empty())
        .returns(|model, ()| Some(model.remove(0)))
        .quick()
        .build()
}

fn replayed_queue(wake: fn(&Condvar)) -> Spec<Queue> {
    lin(Queue::default)
        .op("push", 0..9u8, move |queue, v| {
            queue.once(0, wake, |items| items.push_back(v))
        })
        .op0("pop", move |queue| queue.once(1, wake, VecDeque::pop_front))
        .quick()
        .build()
}

#[test]
fn a_condvar_that_wakes_all_passes() {
    let modelled = modelled_queue(Condvar::notify_all, 1).threads(3).check();
    let replayed = replayed_queue(Condvar::notify_all).check();
    assert!(modelled.blocked > 0 && replayed.blocked > 0);
}

#[test]
fn a_condvar_that_wakes_nobody_fails() {
    let failure = modelled_queue(|_| (), 1).cases(1000).check_fails();
    assert_eq!(failure.kind(), BLOCKED);
    assert_shows(
        &failure,
        &["did not return", "should not block, as the model is"],
    );
    let failure = replayed_queue(|_| ()).cases(1000).check_fails();
    assert_eq!(failure.kind(), BLOCKED);
    assert_shows(&failure, &["a deadlock that no sequential order explains"]);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_condvar_that_wakes_the_wrong_waiter_fails() {
    let spec = modelled_queue(Condvar::notify_one, 1).threads(3);
    let failure = spec
        .prefix(0..=0)
        .branch(1..=2)
        .suffix(0..=0)
        .cases(100)
        .check_fails();
    assert_eq!(failure.kind(), BLOCKED);
    assert!(failure.commands() <= 6, "{failure}");
}

#[test]
fn to_block_too_soon_or_too_late_is_wrong() {
    let soon = modelled_queue(Condvar::notify_all, 2).check_fails();
    assert_eq!((soon.kind(), soon.case()), (BLOCKED, "push(0), push(0)"));
    let late = modelled_queue(Condvar::notify_all, 0).check_fails();
    assert_eq!(
        (late.kind(), late.case()),
        (FailureKind::WrongResults, "push(0)")
    );
    assert_shows(&late, &["push(0) should block"]);
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_lost_wake_up_is_shown_where_it_waits() {
    fn spec<const IS_MENDED: bool>() -> Spec<broken::Flag<IS_MENDED>, Stm<bool>> {
        stm(broken::Flag::default, false)
            .op0("set", broken::Flag::set)
            .returns(|model, ()| *model = true)
            .op0("wait", broken::Flag::wait)
            .blocks_until(|model, ()| *model)
            .seed(1)
            .build()
    }
    spec::<true>().quick().check();
    broken::flag::<true>().quick().check();
    let failure = spec::<false>().check_fails();
    assert_eq!((failure.kind(), failure.commands()), (BLOCKED, 2));
    let reason = "wait() should not block, as the model is true";
    assert_shows(
        &failure,
        &["wait() did not return", reason, "broken/flag.rs:"],
    );
}

/// Counts the live ones.
struct Counted<T>(T, Arc<AtomicI32>);

impl<T> Counted<T> {
    fn new(system: T, live: &Arc<AtomicI32>) -> Self {
        live.fetch_add(1, Relaxed);
        Self(system, live.clone())
    }
}

impl<T> Drop for Counted<T> {
    fn drop(&mut self) {
        self.1.fetch_sub(1, Relaxed);
    }
}

#[test]
fn blocked_threads_are_released_by_commands_handles_or_the_clean_up() {
    let live = Arc::new(AtomicI32::new(0));
    let flag = || {
        let live = live.clone();
        lin(move || Counted::new(broken::Flag::<true>::default(), &live))
            .op0("wait", |flag| flag.0.wait())
            .quick()
            .cases(5)
    };
    assert!(
        flag()
            .weight(9)
            .op0("set", |flag| flag.0.set())
            .check()
            .blocked
            > 0
    );
    assert!(flag().cleanup(|flag| flag.0.set()).check().blocked > 0);

    let own = live.clone();
    let closed = stm(
        move || {
            let (sender, receiver) = mpsc::channel::<()>();
            Counted::new((Some(sender), Some(receiver)), &own)
        },
        (),
    )
    .role("producer", 1, |ends| ends.0.0.take())
    .op0("idle", |_| ())
    .role("consumer", 1, |ends| ends.0.1.take().unwrap())
    .op0("recv", |receiver| receiver.recv())
    .blocks_until(|(), ()| false);
    assert!(closed.quick().cases(5).check().blocked > 0);
    assert_eq!(live.load(Relaxed), 0);
}

#[test]
fn commands_that_release_others_keep_their_preconditions() {
    let (live, breaches) = (Arc::new(AtomicI32::new(0)), Arc::new(AtomicI32::new(0)));
    let (own, seen) = (live.clone(), breaches.clone());
    let summary = stm(move || Counted::new(Queue::default(), &own), false)
        .op0("lock", |lock| {
            lock.0
                .once(0, Condvar::notify_all, |holders| holders.push_back(0))
        })
        .blocks_until(|is_held, ()| !is_held)
        .returns(|is_held, ()| *is_held = true)
        .op0("unlock", move |lock| {
            let holder = lock.0.items.lock().unwrap().pop_front();
            seen.fetch_add(holder.is_none().into(), Relaxed);
            lock.0.changed.notify_all();
        })
        .when(|is_held| *is_held)
        .returns(|is_held, ()| *is_held = false)
        .quick()
        .cases(8)
        .check();
    assert!(summary.blocked > 0);
    assert_eq!((live.load(Relaxed), breaches.load(Relaxed)), (0, 0));
}

#[test]
fn waiting_for_a_slow_thread_is_not_blocking() {
    type Request = mpsc::Sender<u32>;
    let (server, requests) = mpsc::channel::<Request>();
    thread::spawn(move || {
        for (request, number) in requests.iter().zip(0..) {
            let milliseconds = if number == 3 { 120 } else { 1 };
            thread::sleep(Duration::from_millis(milliseconds));
            request.send(7).unwrap();
        }
    });
    let ask = move |_: &()| {
        let (request, answer) = mpsc::channel();
        server.send(request).unwrap();
        answer.recv()
    };
    let summary = lin(|| ()).op0("ask", ask).quick().cases(3).tries(2).check();
    assert_eq!((summary.blocked, summary.undecided), (0, 0));
}
