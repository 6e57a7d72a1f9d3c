use racewatch_events::Misuse;

use super::locks::{cycle, misuse, race_under_locks};
use super::*;
use crate::event::Event;

fn report(finding: &Finding) -> String {
    renderer_with("format=tsan second_deadlock_stack=1 strip_path_prefix=ann/app/").report(finding)
}

#[test]
fn a_race() {
    let expected = "\
==================
WARNING: ThreadSanitizer: data race (pid=1)
  Write of size 8 at 0x000000001000 by thread T1 (mutexes: write M0, read M1):
    #0 evict db.c:23:9 (app+0x1234)

  Previous read of size 8 at 0x000000001000 by main thread:
    #0 insert db.c:12:9 (app+0x1234)

  Location is heap block of size 24 at 0x000000000ff0 allocated by main thread:
    #0 malloc <null> (app+0x1234)
    #1 new_row db.c:4:3 (app+0x1234)

  Mutex M0 (0x000000004000) created at:
    #0 pthread_mutex_lock <null> (app+0x1234)
    #1 insert db.c:10:3 (app+0x1234)

  Mutex M1 (0x000000008000) created at:
    #0 pthread_mutex_init <null> (app+0x1234)
    #1 new_row db.c:5:3 (app+0x1234)

  Thread T1 'io' (tid=101, running) created by main thread at:
    #0 main db.c:30:3 (app+0x1234)

SUMMARY: ThreadSanitizer: data race db.c:23:9 in evict
==================
";
    assert_eq!(report(&race_under_locks()), expected);
}

#[test]
fn a_use_after_free_without_debug_data_or_history() {
    let finding = finding(
        access(AccessKind::AtomicRead, 0, &["peek"]),
        access(AccessKind::Free, 2, &["cut"]),
    );
    let expected = "\
==================
WARNING: ThreadSanitizer: heap-use-after-free (pid=1)
  Atomic read of size 8 at 0x000000001000 by main thread:
    #0 peek <null> (app+0x1234)

  Previous write of size 8 at 0x000000001000 by thread T2:
    [failed to restore the stack]

SUMMARY: ThreadSanitizer: heap-use-after-free (target/app+0x1234) in peek
==================
";
    assert_eq!(report(&finding), expected);
}

#[test]
fn each_access_has_its_own_bytes_within_the_word() {
    for (kind, address, size, text) in [
        (AccessKind::Write, 0x1004, Some(4), "4 at 0x000000001004"),
        (AccessKind::Write, 0x1003, Some(8), "5 at 0x000000001003"),
        (
            AccessKind::Write,
            0x0f00,
            Some(0x106),
            "6 at 0x000000001000",
        ),
        (AccessKind::Write, 0x1005, None, "8 at 0x000000001000"),
        (AccessKind::Free, 0x1000, Some(6), "8 at 0x000000001000"),
    ] {
        let mut finding = race(&["f"], &["g"]);
        let race = race_of(&mut finding);
        (race.address, race.current.address, race.current.size) = (0x1005, 0x1005, Some(1));
        (
            race.previous.kind,
            race.previous.address,
            race.previous.size,
        ) = (kind, address, size);
        let report = report(&finding);
        assert!(report.contains(" of size 1 at 0x000000001005 "), "{report}");
        assert!(
            report.contains(&format!("Previous write of size {text} ")),
            "{report}"
        );
    }
}

#[test]
fn a_global_has_its_address_in_memory_and_in_its_file() {
    let mut finding = race(&["f"], &["g"]);
    let (name, module) = ("hits".to_owned(), "/lib/libx.so".to_owned());
    race_of(&mut finding).memory = Memory::Global {
        name,
        module,
        start: 0x40e0,
        size: 32,
        offset: 16,
    };
    let line = "\n  Location is global 'hits' of size 32 at 0x000000000ff0 (libx.so+0x40e0)\n\n";
    assert!(report(&finding).contains(line), "{}", report(&finding));
}

#[test]
fn a_cycle_and_a_misuse() {
    let outline = |finding| {
        let report = report(&finding);
        let lines = report
            .lines()
            .filter(|line| !line.is_empty() && !line.contains(['#']));
        lines.collect::<Vec<_>>().join("\n")
    };
    let expected = "\
==================
WARNING: ThreadSanitizer: lock-order-inversion (potential deadlock) (pid=1)
  Cycle in lock order graph: M0 (0x000000004000) => M1 (0x000000008000) => M0
  Mutex M1 acquired here while holding mutex M0 in main thread:
  Mutex M0 previously acquired by the same thread here:
  Mutex M0 acquired here while holding mutex M1 in thread T1:
  Mutex M1 previously acquired by the same thread here:
  Thread T1 'io' (tid=101, running) created by main thread at:
SUMMARY: ThreadSanitizer: lock-order-inversion (potential deadlock) db.c:11:3 in insert
==================";
    assert_eq!(outline(cycle()), expected);
    let expected = "\
==================
WARNING: ThreadSanitizer: destroy of a locked mutex (pid=1)
  and:
  Location is stack of thread T1.
  Mutex M0 (0x000000004000) created at:
  Thread T1 'io' (tid=101, running) created by main thread at:
SUMMARY: ThreadSanitizer: destroy of a locked mutex db.c:22:3 in evict
==================";
    assert_eq!(outline(misuse(Misuse::DestroyLocked)), expected);
}

#[test]
fn the_command_follows_the_options_of_its_processes() {
    let mut collector = collector("");
    let mut add = |event: Event| collector.add_line(&event.to_line().unwrap()).unwrap();
    let warning = Event::Warning("io_sync=2 is ignored".to_owned());
    assert_eq!(
        add(warning.clone()).unwrap(),
        "racewatch: warning: io_sync=2 is ignored\n"
    );
    assert_eq!(add(warning), None);
    let settings = [
        ("format", "tsan"),
        ("exitcode", "3"),
        ("print_suppressions", "1"),
    ];
    add(Event::Options(
        settings
            .map(|(name, value)| (name.into(), value.into()))
            .into(),
    ));
    assert!(
        add(Event::Finding(Box::new(cycle())))
            .unwrap()
            .starts_with("======")
    );
    let log = Some("log.1".to_owned());
    let logged = Finding {
        log,
        ..misuse(Misuse::Invalid)
    };
    assert_eq!(add(Event::Finding(Box::new(logged))), None);
    let (rule, key) = ("race:evict".to_owned(), race_under_locks().key());
    assert_eq!(add(Event::Suppressed { rule, key, pid: 7 }), None);
    let expected = "\
ThreadSanitizer: reported 2 warnings
ThreadSanitizer: Matched 1 suppressions (pid=7):
1 race:evict
racewatch: the reports are in log.1
";
    assert_eq!(collector.summary().unwrap(), expected);
    assert_eq!(collector.exit_status(0), 3);
}
