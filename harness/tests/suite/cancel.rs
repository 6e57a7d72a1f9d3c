//! Operations that are `async`, and their cancellation.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};

use racewatch::spec::Stm;
use racewatch::task::yield_now;
use racewatch::{FailureKind, Spec, lin, stm};
use tokio::sync::{Notify, Semaphore, mpsc};

use crate::{Quick, assert_shows, broken, panic_of};

#[test]
fn tokios_channel_is_cancel_safe() {
    let channel = || {
        let (sender, receiver) = mpsc::channel(1);
        (sender, Some(receiver))
    };
    let summary = stm(channel, None)
        .role("producer", 2, |(sender, _)| sender.clone())
        .async_op("send", 0..9u8, async |sender, v| {
            sender.send(v).await.unwrap()
        })
        .blocks_until(|model, _| model.is_none())
        .returns(|model, v| *model = Some(v))
        .cancel_safe()
        .role("consumer", 1, |(_, receiver)| receiver.take().unwrap())
        .async_op0("recv", async |receiver| receiver.recv().await)
        .blocks_until(|model, ()| model.is_some())
        .returns(|model, ()| model.take())
        .cancel_safe()
        .quick()
        .check();
    assert!(summary.blocked > 0);
}

#[test]
fn tokios_notify_passes() {
    let notified = async |notify: &Notify| notify.notified().await;
    for wake in [Notify::notify_one, Notify::notify_waiters] {
        let spec = lin(Notify::new).op0("notify", wake);
        assert!(
            spec.async_op0("notified", notified)
                .quick()
                .cases(8)
                .check()
                .blocked
                > 0
        );
    }
    // A waiter that is dropped passes its notification on, perhaps after another has taken one.
    stm(Notify::new, false)
        .op0("notify_one", Notify::notify_one)
        .returns(|model, ()| *model = true)
        .async_op0("notified", notified)
        .blocks_until(|model, ()| *model)
        .returns(|model, ()| *model = false)
        .cancel_may(|model, ()| *model = true)
        .quick()
        .check();
}

#[test]
fn tokios_semaphore_gives_back_the_permits_of_a_cancelled_waiter() {
    let acquire = async |semaphore: &Semaphore| semaphore.acquire().await.unwrap().forget();
    stm(|| Semaphore::new(0), 0)
        .op("add", 1..3usize, Semaphore::add_permits)
        .returns(|model, n| *model += n)
        .async_op0("acquire", acquire)
        .blocks_until(|model, ()| *model > 0)
        .returns(|model, ()| *model -= 1)
        .cancel_safe()
        .weight(2)
        .threads(3)
        .quick()
        .check();
}

/// A waiter for two permits holds one, which no order of whole commands explains.
#[test]
fn tokios_semaphore_is_fair() {
    lin(|| Semaphore::new(1))
        .op0("add", |semaphore| semaphore.add_permits(1))
        .async_op("acquire", 1..3u32, async |semaphore, n| {
            semaphore.acquire_many(n).await.unwrap().forget();
        })
        .op0("try_acquire", |semaphore| {
            semaphore.try_acquire().map(|permit| permit.forget())
        })
        .quick()
        .check();
}

#[test]
fn a_message_that_is_lost_on_cancellation_is_found_and_replays() {
    broken::inbox::<true>().quick().check();
    let failure = broken::inbox::<false>().seed(1).check_fails();
    assert!(failure.commands() <= 4, "{failure}");
    assert_shows(&failure, &["recv() [drop at wait 1] cancelled"]);
    let again = broken::inbox::<false>()
        .replay(failure.token())
        .check_fails();
    assert_eq!(again.case(), failure.case());
}

#[test]
#[cfg_attr(not(racewatch), ignore = "needs the search")]
fn a_wake_up_that_goes_to_a_cancelled_waiter_is_lost() {
    type Permits = Mutex<(u32, VecDeque<Waker>)>;
    let take = |permits: &Permits, context: &Context| {
        let (count, waiters) = &mut *permits.lock().unwrap();
        if *count == 0 {
            waiters.push_back(context.waker().clone());
            return Poll::Pending;
        }
        *count -= 1;
        Poll::Ready(())
    };
    let failure = stm(Permits::default, 0)
        .op0("release", |permits| {
            let (count, waiters) = &mut *permits.lock().unwrap();
            *count += 1;
            waiters.pop_front().into_iter().for_each(Waker::wake);
        })
        .returns(|model, ()| *model += 1)
        .async_op0("acquire", async move |permits| {
            poll_fn(|context| take(permits, context)).await
        })
        .blocks_until(|model, ()| *model > 0)
        .returns(|model, ()| *model -= 1)
        .cancel_safe()
        .quick()
        .cases(300)
        .check_fails();
    assert_eq!(
        (failure.kind(), failure.commands()),
        (FailureKind::Deadlock, 3)
    );
    assert_shows(&failure, &["cancelled", "awaits, and has not been woken"]);
}

/// `add` has two halves, and is pending after each.
fn counter() -> Spec<AtomicU32, Stm<u32>, racewatch::spec::Shared, ((), ())> {
    stm(AtomicU32::default, 0)
        .op0("get", |count| count.load(SeqCst))
        .returns(|model, ()| *model)
        .async_op0("add", async |count| {
            for _ in 0..2 {
                count.fetch_add(1, SeqCst);
                yield_now().await;
            }
        })
        .returns(|model, ()| *model += 2)
        .sequential()
        .quick()
}

#[test]
fn the_description_says_what_a_cancelled_command_may_have_done() {
    let half = |model: &mut u32, ()| *model += 1;
    counter().check();
    counter().cancel_may(half).cancel_may_complete().check();
    for (spec, case) in [
        (counter().cancel_safe(), "add() [drop at wait 1], get()"),
        (
            counter().cancel_may_complete(),
            "add() [drop at wait 1], get()",
        ),
        (counter().cancel_may(half), "add() [drop at wait 2], get()"),
    ] {
        let failure = spec.cases(100).check_fails();
        assert_eq!(
            (failure.kind(), failure.case()),
            (FailureKind::WrongResults, case)
        );
    }
}

#[test]
fn under_lin_a_cancelled_command_may_complete_if_that_is_said() {
    let spec = || {
        lin(AtomicU32::default)
            .op0("get", |count| count.load(SeqCst))
            .async_op0("add", async |count| {
                count.fetch_add(1, SeqCst);
                yield_now().await;
            })
            .quick()
    };
    spec().cancel_may_complete().check();
    assert_eq!(spec().cancel_safe().check_fails().commands(), 2);
}

#[test]
fn only_a_future_can_be_cancelled() {
    let refusal = panic_of(|| lin(|| ()).op0("idle", |()| ()).cancel_safe());
    assert_shows(&refusal, &["\"idle\" is not `async`"]);
}
