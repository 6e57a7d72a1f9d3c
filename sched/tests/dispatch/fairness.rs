//! Threads that spin, and schedules that get nowhere.

use super::*;

const NO_PROGRESS: Next = Next::End(Some(Stall::NoProgress));

/// Lets `thread` poll for as long as it keeps the turn. Gives its steps, and what follows.
fn poll(world: &mut World, thread: ThreadIndex) -> (u32, Next) {
    let mut steps = (1..100_000).map(|steps| {
        world.scheduler.idled(thread);
        (steps, world.step(thread))
    });
    steps.find(|(_, next)| *next != turn(thread)).unwrap()
}

fn limited(extent: Extent) -> World {
    let mut token = plain();
    token.rules.step_limit = 100;
    World::of(&token, extent, 1)
}

#[test]
fn a_thread_that_polls_gives_way() {
    let (steps, next) = poll(&mut World::new(Extent::Process, 2), 0);
    assert_eq!((steps, next), (18, turn(1)));
}

#[test]
fn a_thread_that_works_is_stopped_before_another_starves() {
    let mut world = World::new(Extent::Process, 2);
    let mut work = |object| {
        world.scheduler.arrive(0, Operation::Write(object), 1);
        world.dispatch()
    };
    assert!((0..=2000).all(|object| work(object) == turn(0)));
    assert_eq!(work(2001), turn(1));
}

#[test]
fn threads_that_spin_wait_longer_for_a_timeout_than_for_a_sleep() {
    let steps_until_end = |wait| {
        let mut world = World::new(Extent::Process, 2);
        world.wait(0, wait);
        let (steps, next) = poll(&mut world, 1);
        assert_eq!((next, world.times()), (turn(0), [0, 9000]));
        steps
    };
    assert!(steps_until_end(Wait::sleep(Some(9 * SECOND))) < 200);
    assert!(steps_until_end(lock(Some(9 * SECOND))) > 50_000);
}

#[test]
fn steps_without_progress_end_a_schedule() {
    assert_eq!(poll(&mut limited(Extent::Process), 0), (100, NO_PROGRESS));
}

#[test]
fn progress_or_a_child_at_work_puts_the_limit_off() {
    let mut world = limited(Extent::Process);
    for _ in 0..2000 {
        world.scheduler.progress();
        assert_eq!(world.step(0), turn(0));
    }
    world.kernel.child_until = SECOND;
    assert!((0..2000).all(|_| world.step(0) == turn(0)));
    world.kernel.child_until = 0;
    assert_eq!(poll(&mut world, 0).1, NO_PROGRESS);
}

#[test]
fn threads_that_outlive_their_closure_are_set_free() {
    let outliving = || {
        let mut world = World::new(Extent::Closure, 2);
        world.dispatcher.note_return(&world.scheduler);
        assert_eq!(world.end(0), turn(1));
        world
    };
    assert_eq!(poll(&mut outliving(), 1), (10_001, Next::End(None)));
    let mut world = outliving();
    assert_eq!(world.wait(1, lock(None)), Next::End(None));
    assert_eq!(world.times(), [0, 0]);
}
