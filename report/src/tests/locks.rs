use racewatch_events::Misuse;

use super::*;
use crate::{External, Hold, Lock, LockMisuse, LockStep};

const TABLE: Hold = Hold {
    lock: 0x4000,
    exclusive: true,
};
const ROW: Hold = Hold {
    lock: 0x8000,
    exclusive: true,
};

/// The stack of a call of libc's `function` from a line of `caller`.
fn call(function: &str, caller: &str, line: u32) -> Stack {
    let interceptor = format!("racewatch_ffi::intercept::lock::{function}");
    stack(&[&interceptor, &format!("{caller} @ ./db.c:{line}:3")])
}

fn with_locks(problem: Problem) -> Finding {
    let table = Lock {
        address: TABLE.lock,
        global: Some(("table".to_owned(), 0)),
        created: call("pthread_mutex_lock", "insert", 10),
    };
    let row = Lock {
        address: ROW.lock,
        global: None,
        created: call("pthread_mutex_init", "new_row", 5),
    };
    Finding {
        problem,
        locks: vec![table, row],
        threads: vec![thread(1, Some("io"), 0, &["main @ ./db.c:30:3"])],
        ..race(&[], &[])
    }
}

pub(super) fn cycle() -> Finding {
    let step = |thread, held, wanted, function, line| LockStep {
        thread,
        held,
        held_at: call("pthread_mutex_lock", function, line),
        wanted,
        wanted_at: call("pthread_mutex_lock", function, line + 1),
    };
    with_locks(Problem::LockCycle(vec![
        step(0, TABLE, ROW, "insert", 10),
        step(1, ROW, TABLE, "evict", 20),
    ]))
}

pub(super) fn misuse(kind: Misuse) -> Finding {
    let mut finding = with_locks(Problem::LockMisuse(LockMisuse {
        kind,
        lock: TABLE.lock,
        memory: Memory::Stack(1),
        thread: 1,
        stack: call("pthread_mutex_unlock", "evict", 22),
        holder: Some((0, call("pthread_mutex_lock", "insert", 10))),
    }));
    finding.locks.truncate(1);
    finding
}

pub(super) fn race_under_locks() -> Finding {
    let mut finding = race(&["evict @ ./db.c:23:9"], &["insert @ ./db.c:12:9"]);
    let race = race_of(&mut finding);
    let for_reading = Hold {
        exclusive: false,
        ..ROW
    };
    race.current.locks = Some(vec![TABLE, for_reading]);
    race.previous.locks = Some(Vec::new());
    race.previous.thread = 0;
    race.memory = Memory::Heap {
        size: 24,
        offset: 16,
        thread: 0,
        stack: call("malloc", "new_row", 4),
    };
    with_locks(finding.problem)
}

#[test]
fn a_cycle_shows_both_acquisitions_of_each_step() {
    let expected = "
racewatch: lock-order inversion of lock 'table' and lock 1, at db.c:11:3 and db.c:21:3

  the main thread asked for lock 1
    pthread_mutex_lock
    insert at db.c:11:3
  while it held lock 'table', taken in
    pthread_mutex_lock
    insert at db.c:10:3

  thread 1 'io' asked for lock 'table'
    pthread_mutex_lock
    evict at db.c:21:3
  while it held lock 1, taken in
    pthread_mutex_lock
    evict at db.c:20:3

  threads that do this at the same time wait for each other for ever
  lock 1 is at 0x8000, and was created or first used at db.c:5:3
  thread 1 was spawned by the main thread at db.c:30:3

";
    assert_eq!(renderer().report(&cycle()), expected);
}

#[test]
fn a_misuse_shows_the_holder() {
    let expected = "
racewatch: unlock of another thread's mutex, at db.c:22:3

  thread 1 'io' unlocked lock 'table'
    pthread_mutex_unlock
    evict at db.c:22:3
  while the main thread held it, taken in
    pthread_mutex_lock
    insert at db.c:10:3

  thread 1 was spawned by the main thread at db.c:30:3

";
    assert_eq!(renderer().report(&misuse(Misuse::BadUnlock)), expected);
}

#[test]
fn a_race_lists_the_locks_of_each_side() {
    let expected = "
racewatch: data race between db.c:23:9 and db.c:12:9

  write of 8 bytes by thread 1 'io', holding lock 'table' and lock 1 for reading
    evict at db.c:23:9

  earlier read of 8 bytes by the main thread, holding no lock
    insert at db.c:12:9

  why they are unordered
    only thread 1 'io' held lock 'table'
    thread 1 'io' held lock 1, but only for reading

  the memory is 16 bytes into a heap block of 24 bytes, allocated by the main thread
    malloc
    new_row at db.c:4:3
  lock 1 is at 0x8000, and was created or first used at db.c:5:3
  thread 1 was spawned by the main thread at db.c:30:3

";
    assert_eq!(renderer().report(&race_under_locks()), expected);
}

#[test]
fn a_lock_that_both_hold_for_reading_is_the_writers_fault() {
    let mut finding = race_under_locks();
    let race = race_of(&mut finding);
    race.current.locks.as_mut().unwrap().remove(0);
    race.previous.locks.clone_from(&race.current.locks);
    let why = renderer().why(&finding, finding.race().unwrap());
    assert_eq!(why, ["thread 1 'io' held lock 1, but only for reading"]);
}

#[test]
fn vptrs_and_external_objects_are_called_so() {
    let lines = |finding: &Finding, settings, at: [usize; 2]| {
        let report = renderer_with(settings).report(finding);
        at.map(|at| report.lines().nth(at).unwrap().to_owned())
    };
    let side = |kind| access(kind, 0, &["f @ ./a.cpp:1"]);
    let vptr = finding(side(AccessKind::VptrWrite), side(AccessKind::VptrRead));
    let own = [
        "racewatch: data race on a vptr at a.cpp:1",
        "  constructor's or destructor's write of the vptr by the main thread",
    ];
    assert_eq!(lines(&vptr, "", [1, 3]), own);
    let tsan = [
        "WARNING: ThreadSanitizer: data race on vptr (ctor/dtor vs virtual call) (pid=1)",
        "  Write of size 8 at 0x000000001000 by main thread:",
    ];
    assert_eq!(lines(&vptr, "format=tsan", [1, 2]), tsan);

    let mut map = finding(
        side(AccessKind::ExternalWrite),
        side(AccessKind::ExternalRead),
    );
    let object = "Lib::Map".to_owned();
    race_of(&mut map).external = Some(External {
        object,
        header: None,
    });
    let own = [
        "racewatch: race on Lib::Map at a.cpp:1",
        "  change of Lib::Map by the main thread",
    ];
    assert_eq!(lines(&map, "", [1, 3]), own);
    let tsan = [
        "WARNING: ThreadSanitizer: race on Lib::Map (pid=1)",
        "  Modifying access of Lib::Map at 0x000000001000 by main thread:",
    ];
    assert_eq!(lines(&map, "format=tsan", [1, 2]), tsan);
}

#[test]
fn cycles_are_told_apart_by_their_lines_also_behind_a_wrapper() {
    let key = |change: &dyn Fn(&mut Vec<LockStep>)| {
        let mut finding = cycle();
        if let Problem::LockCycle(steps) = &mut finding.problem {
            change(steps);
        }
        finding.key()
    };
    assert_eq!(key(&|steps| steps.reverse()), cycle().key());
    let wrapped = |steps: &mut Vec<LockStep>, line: u32| {
        let at = |line| stack(&["take @ ./db.c:1", &format!("f @ ./db.c:{line}")]);
        for step in steps {
            (step.held_at, step.wanted_at) = (at(line), at(line + 1));
        }
    };
    assert_ne!(
        key(&|steps| wrapped(steps, 40)),
        key(&|steps| wrapped(steps, 50))
    );
    assert_ne!(
        misuse(Misuse::BadUnlock).key(),
        misuse(Misuse::Invalid).key()
    );
}
