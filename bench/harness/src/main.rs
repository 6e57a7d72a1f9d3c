//! Times the harness with its default settings. Run it under `cargo racewatch run`.

#[path = "../../../harness/examples/broken/mod.rs"]
mod broken;

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Instant;

use racewatch::{Mode, Spec};

const SEEDS: u64 = 20;

fn main() {
    println!("{SEEDS} seeds {}\n", Mode::current());
    println!("| subject | found | median | longest | commands |\n|---|--:|--:|--:|--:|");
    to_a_shrunk_case("unsynchronised map", broken::map);
    to_a_shrunk_case("counter with lost updates", broken::counter);
    to_a_shrunk_case("stack with ABA", broken::stack::<false>);
    to_a_shrunk_case("flag with a lost wake-up", broken::flag::<false>);
    to_a_shrunk_case("message lost on cancellation", broken::inbox::<false>);

    println!("\n| a locked queue, 3 threads of 10 commands | a try | undecided |\n|---|--:|--:|");
    a_long_try("results unchecked", queue().stress());
    a_long_try("`lin`", queue());
    let modelled = racewatch::stm(Queue::default, VecDeque::new())
        .op("push", 0..9u8, push)
        .returns(|model, v| model.push_back(v))
        .op0("pop", pop)
        .returns(|model, ()| model.pop_front());
    a_long_try("`stm`", modelled);
}

fn to_a_shrunk_case<S, K, H>(name: &str, spec: fn() -> Spec<S, K, H>) {
    let (mut times, mut sizes) = (Vec::new(), Vec::new());
    for seed in 0..SEEDS {
        let start = Instant::now();
        let failure = spec().seed(seed).run().err();
        times.push(start.elapsed());
        sizes.extend(failure.map(|failure| failure.commands()));
    }
    times.sort();
    sizes.sort();
    let commands = match (sizes.first(), sizes.last()) {
        (Some(least), Some(most)) if least < most => format!("{least} to {most}"),
        (least, _) => least.map(usize::to_string).unwrap_or_default(),
    };
    let [median, longest] = [times.len() / 2, times.len() - 1].map(|at| times[at].as_secs_f64());
    let found = sizes.len();
    println!("| {name} | {found} | {median:.2} s | {longest:.2} s | {commands} |");
}

type Queue = Mutex<VecDeque<u8>>;

fn push(queue: &Queue, value: u8) {
    queue.lock().unwrap().push_back(value);
}

fn pop(queue: &Queue) -> Option<u8> {
    queue.lock().unwrap().pop_front()
}

fn queue() -> Spec<Queue> {
    let spec = racewatch::lin(Queue::default).op("push", 0..9u8, push);
    spec.op0("pop", pop).build()
}

fn a_long_try<K, H, L>(name: &str, spec: Spec<Queue, K, H, L>) {
    let spec = spec.threads(3).branch(10..=10).cases(20).seed(0);
    let start = Instant::now();
    let summary = spec.run().expect("the queue is correct");
    let each = start.elapsed().as_secs_f64() * 1000.0 / summary.tries as f64;
    let (undecided, tries) = (summary.undecided, summary.tries);
    println!("| {name} | {each:.2} ms | {undecided} of {tries} |");
}
