//! Broken structures and their descriptions, for the negative tests and the benchmark.

mod counter;
mod flag;
mod inbox;
mod map;
mod stack;

use racewatch::Spec;
use racewatch::spec::{Lin, Own};
use tokio::sync::mpsc::{self, UnboundedSender};

pub use counter::Counter;
pub use flag::Flag;
pub use inbox::Inbox;
pub use map::Map;
pub use stack::Stack;

pub fn map() -> Spec<Map> {
    racewatch::lin(Map::default)
        .op("insert", (0..4u8, 0..9u32), |map, (k, v)| map.insert(k, v))
        .op("remove", 0..4u8, Map::remove)
        .op("get", 0..4u8, Map::get)
        .op0("len", Map::len)
        .op0("clear", Map::clear)
        .build()
}

pub fn counter() -> Spec<Counter> {
    racewatch::lin(Counter::default)
        .op("add", 1..9u32, Counter::add)
        .op0("get", Counter::get)
        .build()
}

pub fn stack<const TAGGED: bool>() -> Spec<Stack<TAGGED>> {
    racewatch::lin(Stack::default)
        .op("push", 0..9u8, Stack::push)
        .op0("pop", Stack::pop)
        .build()
}

pub fn flag<const IS_MENDED: bool>() -> Spec<Flag<IS_MENDED>> {
    racewatch::lin(Flag::default)
        .op0("set", Flag::set)
        .op0("wait", Flag::wait)
        .build()
}

type Ends<const IS_MENDED: bool> = (UnboundedSender<u8>, Option<Inbox<IS_MENDED>>);

pub fn inbox<const IS_MENDED: bool>() -> Spec<Ends<IS_MENDED>, Lin, Own<Inbox<IS_MENDED>>> {
    racewatch::lin(|| {
        let (sender, receiver) = mpsc::unbounded_channel();
        (sender, Some(Inbox::new(receiver)))
    })
    .role("producer", 1, |(sender, _)| sender.clone())
    .op("send", 0..9u8, |sender, v| sender.send(v))
    .role("consumer", 1, |(_, inbox)| inbox.take().unwrap())
    .async_op0("recv", Inbox::recv)
    .cancel_safe()
    .build()
}
