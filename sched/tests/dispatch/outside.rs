//! What may come from outside a schedule, and how long that is waited for.

use racewatch_sched::Woken;

use super::*;

fn input(deadline: Option<u64>) -> Wait {
    Wait::on(Cause::Input, LOCK, deadline)
}

/// The real milliseconds after which one thread that waits for ever is deadlocked.
fn grace(extent: Extent, prepare: impl FnOnce(&mut World)) -> u64 {
    let mut world = World::new(extent, 1);
    prepare(&mut world);
    assert_eq!(world.wait(0, lock(None)), DEADLOCK);
    world.times()[0]
}

#[test]
fn a_process_waits_for_what_may_yet_wake_it() {
    let grace = |prepare: fn(&mut Fake)| grace(Extent::Process, |it| prepare(&mut it.kernel));
    assert_eq!(grace(|_| {}), 0);
    assert_eq!(grace(|kernel| kernel.has_handler = true), 2000);
    assert_eq!(grace(|kernel| kernel.threads += 1), 2000);
    assert_eq!(grace(|kernel| kernel.input.push((0, u64::MAX))), 2000);
    assert_eq!(grace(|kernel| kernel.alarm_until = 7 * SECOND), 7000);
}

#[test]
fn a_closure_waits_for_threads_outside_and_not_for_the_process_s_alarm() {
    let set_alarm = |world: &mut World| world.kernel.alarm_until = 7 * SECOND;
    let talk = |world: &mut World| world.dispatcher.note_talk();
    assert_eq!(grace(Extent::Closure, set_alarm), 2000);
    assert_eq!(grace(Extent::HastyClosure, set_alarm), 10);
    assert_eq!(grace(Extent::HastyClosure, talk), 2000);
    assert_eq!(grace(Extent::WaitingClosure, set_alarm), 0);
    assert_eq!(grace(Extent::WaitingClosure, talk), 2000);
}

#[test]
fn a_timeout_takes_real_time_only_if_input_may_come() {
    let wait_for_input = |prepare: fn(&mut World)| {
        let mut world = World::new(Extent::Process, 1);
        world.kernel.input.push((0, 3 * SECOND));
        prepare(&mut world);
        assert_eq!(world.wait(0, input(Some(5 * SECOND))), turn(0));
        (world.scheduler.resume(0), world.times()[0])
    };
    assert_eq!(wait_for_input(|_| {}), (Woken::Late, 0));
    let answered = (Woken::Normally, 3000);
    assert_eq!(wait_for_input(|it| it.dispatcher.note_talk()), answered);
    assert_eq!(wait_for_input(|it| it.kernel.child_until = !0), answered);
}

#[test]
fn a_closure_that_has_handed_work_out_does_not_time_out_at_once() {
    let mut world = World::new(Extent::Closure, 1);
    world.dispatcher.note_talk();
    assert_eq!(world.wait(0, lock(Some(SECOND))), turn(0));
    assert_eq!(world.times(), [1000, 1000]);
    // A longer wait is cut short after the grace. Each lull ends at the next look.
    assert_eq!(world.wait(0, lock(Some(30 * SECOND))), turn(0));
    assert_eq!(world.times(), [3001, 30_000]);
}

#[test]
fn a_closure_waits_for_a_pool_for_as_long_as_that_is_busy() {
    let grace = |until| grace(Extent::Closure, |it| it.kernel.outsider_until = until);
    assert_eq!(grace(5 * SECOND + SECOND / 20) / 100, 70);
    assert_eq!(grace(u64::MAX) / 1000, 26);

    let mut world = World::new(Extent::Closure, 1);
    world.kernel.outsider_until = 3 * SECOND;
    assert_eq!(world.wait(0, lock(Some(30 * SECOND))), turn(0));
    assert_eq!(world.times(), [3000, 30_000]);
}

#[test]
fn only_waits_that_a_child_may_end_are_tried_again() {
    let mut world = World::new(Extent::Process, 2);
    (world.kernel.child_until, world.kernel.shares_memory) = (4 * SECOND, true);
    world.wait(0, Wait::on(Cause::Join, LOCK + 8, None));
    assert_eq!(world.wait(1, lock(None)), turn(1));
    assert_eq!(world.times()[0], 0);
    world.kernel.shares_memory = false;
    assert_eq!(world.wait(1, lock(None)), DEADLOCK);
    assert_eq!(world.times()[0], 0);
}

#[test]
fn output_wakes_a_reader_while_others_can_run() {
    let mut world = World::new(Extent::Process, 2);
    world.wait(0, input(None));
    world.kernel.input.push((0, 0));
    world.step(1);
    assert_eq!(world.scheduler.waits().count(), 1);
    world.dispatcher.note_output();
    world.step(1);
    assert_eq!(world.scheduler.waits().count(), 0);
}

/// The real milliseconds after which a thread that shows `activity` wastes its turn, if it does.
fn wasted_after(activity: impl Fn(u64) -> Option<Activity>, takes_steps: bool) -> Option<u64> {
    let mut world = World::new(Extent::Process, 1);
    (0..3000).step_by(20).find(|time| {
        world.kernel.now = time * MILLISECOND;
        world.kernel.activity = activity(world.kernel.now);
        takes_steps.then(|| world.step(0));
        (world.dispatcher).is_turn_wasted(&world.scheduler, &world.kernel)
    })
}

#[test]
fn a_thread_that_blocks_or_computes_without_a_step_wastes_its_turn() {
    let activity = |sleeps, computed| Some(Activity { sleeps, computed });
    assert_eq!(wasted_after(|_| activity(true, 0), false), Some(60));
    assert_eq!(wasted_after(|now| activity(false, now), false), Some(1020));
    assert_eq!(wasted_after(|now| activity(true, now), true), None);
    // It waits for a processor, or is in the runtime.
    assert_eq!(wasted_after(|_| activity(false, 0), false), None);
    assert_eq!(wasted_after(|_| None, false), None);
}

#[test]
fn there_is_no_deadlock_while_a_thread_that_lost_its_turn_may_come_back() {
    let mut world = World::new(Extent::Process, 2);
    assert_eq!(world.dispatch(), turn(1));
    assert!(!world.dispatcher.has_turn(0));
    assert_eq!(world.wait(1, Wait::sleep(Some(5 * SECOND))), turn(1));
    assert_eq!(world.times(), [5000, 5000]);

    world.scheduler.wait(0, lock(None));
    assert_eq!(world.wait(1, lock(None)), DEADLOCK);
}
