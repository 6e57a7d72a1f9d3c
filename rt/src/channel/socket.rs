//! Finds the other end of a socket.
//!
//! The ends of a TCP connection know each other's ports. Those of a Unix connection have nothing in
//! common, but are accepted in the order in which they connect. Where calls overlap so that the order
//! is not sure, the server hears all Unix clients: that can hide a race, and never invents one.

use std::collections::{BTreeMap, VecDeque};

use racewatch_events::ThreadNumber;

use super::kernel::{File, Inode, Kernel, Name, Protocol};
use super::queue::{Key, Queue};
use super::{Act, Channels, Route};
use crate::clock::Release;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Unknown,
    /// With the other end.
    Pair(Inode),
    /// Of a pair whose queues have been given back. A descriptor of it may still be in a message.
    ClosedPair,
    /// With its own port, and the peer's.
    Ports(u64, u64),
    Listener(Name),
    Client,
    /// With its client, if we are sure of it.
    Server(Option<Inode>),
    /// The other end is another process's.
    Foreign,
}

#[derive(Clone, Copy)]
pub(super) struct Socket {
    protocol: Protocol,
    link: Link,
    /// Where it gets datagrams.
    name: Option<Name>,
    /// How many descriptors had been opened when we met it.
    born: u64,
}

/// A `connect` under way.
struct Attempt {
    fd: i32,
    socket: Inode,
    to: Name,
    /// TCP's, until the kernel has chosen its port.
    past: Option<Release>,
}

/// This process's connections to one Unix listener, until they are accepted.
#[derive(Default)]
struct Backlog {
    clients: VecDeque<Inode>,
    /// The kernel may have them in another order.
    is_mixed: bool,
}

#[derive(Default)]
pub(super) struct Sockets {
    all: BTreeMap<Inode, Socket>,
    connecting: BTreeMap<ThreadNumber, Attempt>,
    /// With the listener.
    accepting: BTreeMap<ThreadNumber, Inode>,
    backlogs: BTreeMap<u64, Backlog>,
    /// A client has reached a listener by another path than its name, so a backlog lacks it.
    has_strays: bool,
    /// The ends of pairs that have had a descriptor closed, each with the count of openings by then.
    closed: VecDeque<(Inode, u64)>,
}

impl Sockets {
    pub const fn new() -> Self {
        Self {
            all: BTreeMap::new(),
            connecting: BTreeMap::new(),
            accepting: BTreeMap::new(),
            backlogs: BTreeMap::new(),
            has_strays: false,
            closed: VecDeque::new(),
        }
    }

    /// `keeps` is told when we met each.
    pub fn retain(&mut self, keeps: impl Fn(Inode, u64) -> bool) {
        self.all.retain(|&inode, socket| keeps(inode, socket.born));
        self.backlogs.retain(|_, it| !it.clients.is_empty());
    }

    pub fn route(&self, own: Inode) -> Route {
        use Key::*;
        let Some(socket) = self.all.get(&own) else {
            return Route::NONE;
        };
        let mailbox = socket.name.map(|name| Mailbox(name.last));
        let (input, output) = match (socket.protocol, socket.link) {
            (Protocol::Other(family), _) => return Route::both(Family(family)),
            (Protocol::Udp, _) => ([mailbox, None], [None; 2]),
            (_, Link::ClosedPair) => ([Some(ClosedPairs), mailbox], [Some(ClosedPairs), None]),
            (Protocol::LocalDatagram, Link::Pair(peer)) => {
                ([Some(Inbox(own)), mailbox], [Some(Inbox(peer)), None])
            }
            // It may be half of a pair that was made unseen.
            (Protocol::LocalDatagram, _) => {
                let unnamed = Some(Family(0));
                ([mailbox.or(unnamed), None], [unnamed, None])
            }
            (_, Link::Pair(peer)) => return Route::new(Input(own), Input(peer)),
            (_, Link::Ports(own, peer)) => return Route::new(Flow(peer, own), Flow(own, peer)),
            (_, Link::Listener(name)) => ([Some(Door(name.last)), None], [None; 2]),
            (_, Link::Client) => (
                [Input(own), FromServers].map(Some),
                [Output(own), FromClients].map(Some),
            ),
            (_, Link::Server(Some(client))) => return Route::new(Output(client), Input(client)),
            (_, Link::Server(None)) => return Route::new(FromClients, FromServers),
            (Protocol::LocalStream, Link::Unknown) => {
                let either = [FromClients, FromServers].map(Some);
                (either, either)
            }
            (_, Link::Unknown | Link::Foreign) => return Route::NONE,
        };
        Route { input, output }
    }

    fn peer(&self, own: Inode) -> Option<Inode> {
        match self.all.get(&own)?.link {
            Link::Pair(peer) => Some(peer),
            _ => None,
        }
    }

    /// One of the socket's descriptors is closed, `now`.
    pub fn note_close(&mut self, socket: Inode, now: u64) {
        if self.peer(socket).is_some() {
            self.closed.push_back((socket, now));
        }
    }

    fn link(&mut self, socket: Inode, link: Link) {
        self.all.entry(socket).and_modify(|it| it.link = link);
    }

    /// The client of the connection that `listener` has just given.
    fn next_client(&mut self, listener: Inode, name: Name) -> Option<Inode> {
        let backlog = self.backlogs.get_mut(&name.whole)?;
        let has_rival = self.accepting.values().any(|&other| other == listener);
        backlog.is_mixed |= has_rival && backlog.clients.len() > 1;
        let client = backlog.clients.pop_front();
        let is_sure = !backlog.is_mixed && !self.has_strays;
        backlog.is_mixed &= !backlog.clients.is_empty();
        client.filter(|_| is_sure)
    }
}

impl Channels {
    /// Comes after the two descriptors were opened as each other's peers.
    pub fn paired(&mut self, act: &mut Act, ends: [i32; 2]) {
        if let [Some((first, _)), Some((second, _))] = ends.map(|fd| self.socket(act, fd)) {
            self.sockets.link(first, Link::Pair(second));
            self.sockets.link(second, Link::Pair(first));
        }
    }

    /// Gives back the queues of the pairs that had a descriptor closed `before`, and have none left.
    /// They become one, so that a descriptor that turns up later still follows what it reads.
    pub(super) fn fold_closed_pairs(&mut self, before: u64) {
        let due = self.sockets.closed.partition_point(|it| it.1 < before);
        if due == 0 {
            return;
        }
        let open = self.open_files();
        for (own, _) in self.sockets.closed.drain(..due).collect::<Vec<_>>() {
            let ends = self.sockets.peer(own).map(|peer| [own, peer]);
            let is_closed = |&end: &Inode| !open.contains(&File::Socket(end));
            for end in ends
                .filter(|it| it.iter().all(is_closed))
                .into_iter()
                .flatten()
            {
                self.sockets.link(end, Link::ClosedPair);
                let queues = [Key::Input(end), Key::Inbox(end)].map(|key| self.queues.remove(&key));
                let folded = &mut self.queue(Key::ClosedPairs).passed;
                (queues.iter().flatten().flat_map(Queue::all)).for_each(|past| folded.add(past));
            }
        }
    }

    /// Comes before `listen`.
    pub fn listens(&mut self, act: &mut Act, fd: i32) {
        let Some(((socket, known), name)) = self.socket(act, fd).zip(act.kernel.own_name(fd))
        else {
            return;
        };
        if matches!(known.link, Link::Unknown | Link::Foreign) {
            self.sockets.link(socket, Link::Listener(name));
            // Those clients were an earlier listener's, which may even be there still.
            if let Some(backlog) = self.sockets.backlogs.get_mut(&name.whole) {
                backlog.is_mixed |= !backlog.clients.is_empty();
            }
        }
    }

    /// Comes before `connect`.
    pub fn connects(&mut self, act: &mut Act, fd: i32, to: Name) {
        let Some((socket, known)) = self.socket(act, fd) else {
            return;
        };
        let past = match known.protocol {
            Protocol::Tcp => {
                let past = act.release();
                self.queue(Key::Door(to.last)).passed.add(&past);
                // It may have failed to connect elsewhere.
                self.sockets.link(socket, Link::Unknown);
                Some(past)
            }
            Protocol::LocalStream if matches!(known.link, Link::Unknown | Link::Foreign) => {
                let past = act.release();
                for key in [Key::Door(to.last), Key::Output(socket), Key::FromClients] {
                    self.queue(key).passed.add(&past);
                }
                let sockets = &mut self.sockets;
                sockets.link(socket, Link::Client);
                let backlog = sockets.backlogs.entry(to.whole).or_default();
                let is_rival = |it: &Attempt| backlog.clients.contains(&it.socket);
                backlog.is_mixed |= sockets.connecting.values().any(is_rival);
                backlog.clients.push_back(socket);
                None
            }
            Protocol::Other(family) => {
                return self.queue(Key::Family(family)).passed.add(&act.release());
            }
            _ => return,
        };
        let attempt = Attempt {
            fd,
            socket,
            to,
            past,
        };
        (self.sockets.connecting).insert(act.thread.number(), attempt);
    }

    /// Comes after it, whatever its outcome.
    pub fn connected(&mut self, act: &mut Act, has_succeeded: bool) {
        self.learn_ports(act.kernel);
        let Some(Attempt { fd, socket, to, .. }) =
            self.sockets.connecting.remove(&act.thread.number())
        else {
            return;
        };
        let sockets = &mut self.sockets;
        if sockets
            .all
            .get(&socket)
            .is_none_or(|it| it.link != Link::Client)
        {
            return;
        }
        if has_succeeded {
            sockets.has_strays |= act.kernel.peer_name(fd).is_some_and(|name| name != to);
        } else {
            sockets.link(socket, Link::Unknown);
            if let Some(backlog) = sockets.backlogs.get_mut(&to.whole) {
                // In a mixed backlog only the number counts, and another may have taken its place.
                let place = backlog.clients.iter().position(|&client| client == socket);
                backlog.clients.remove(place.unwrap_or(0));
                backlog.is_mixed &= !backlog.clients.is_empty();
            }
        }
    }

    /// Comes before `accept`.
    pub fn accepts(&mut self, act: &mut Act, listener: i32) {
        if let Some((socket, _)) = self.socket(act, listener) {
            self.sockets.accepting.insert(act.thread.number(), socket);
        }
    }

    /// Comes after it, with the new descriptor if there is one.
    pub fn accepted(&mut self, act: &mut Act, fd: Option<i32>) {
        let listener = self.sockets.accepting.remove(&act.thread.number());
        let Some(fd) = fd else {
            return;
        };
        self.opened(act, fd);
        self.learn_ports(act.kernel);
        let Some((socket, known)) = self.socket(act, fd) else {
            return;
        };
        if known.protocol == Protocol::LocalStream && known.link == Link::Unknown {
            let named = listener.zip(act.kernel.own_name(fd));
            let client = named.and_then(|(it, name)| self.sockets.next_client(it, name));
            self.sockets.link(socket, Link::Server(client));
        }
        let input = self.sockets.route(socket).input.into_iter().flatten();
        for queue in input.filter_map(|key| self.queues.get(&key)) {
            act.acquire(&queue.passed);
        }
    }

    /// The route of a socket, for data that is sent `to` a name or else to its peer.
    pub(super) fn socket_route(
        &mut self,
        act: &Act,
        fd: i32,
        own: Inode,
        to: Option<Name>,
    ) -> Route {
        let socket = self.learn(act.kernel, fd, own);
        let mut route = self.sockets.route(own);
        if matches!(socket.protocol, Protocol::Udp | Protocol::LocalDatagram) {
            if let Some(name) = to.or_else(|| act.kernel.peer_name(fd)) {
                route.output = [Some(Key::Mailbox(name.last)), None];
            }
        }
        route
    }

    fn socket(&mut self, act: &mut Act, fd: i32) -> Option<(Inode, Socket)> {
        match self.file(act, fd)? {
            File::Socket(inode) => Some((inode, self.learn(act.kernel, fd, inode))),
            _ => None,
        }
    }

    /// Asks for what we do not know yet.
    pub(super) fn learn(&mut self, kernel: &dyn Kernel, fd: i32, inode: Inode) -> Socket {
        let socket = self.sockets.all.entry(inode).or_insert_with(|| Socket {
            protocol: kernel.protocol(fd),
            link: Link::Unknown,
            name: None,
            born: self.openings,
        });
        match (socket.protocol, socket.link) {
            (Protocol::Udp | Protocol::LocalDatagram, _) if socket.name.is_none() => {
                socket.name = kernel.own_name(fd);
            }
            (Protocol::Tcp, Link::Unknown | Link::Listener(_)) => {
                socket.link = match (kernel.own_name(fd), kernel.peer_name(fd)) {
                    (Some(own), Some(peer)) => Link::Ports(own.whole, peer.whole),
                    (own, _) => own.map_or(Link::Unknown, Link::Listener),
                };
            }
            (Protocol::LocalStream, Link::Unknown | Link::Foreign) => {
                let is_ours = kernel.peer_is_ours(fd);
                socket.link = if is_ours {
                    Link::Unknown
                } else {
                    Link::Foreign
                };
            }
            _ => {}
        }
        *socket
    }

    /// Puts each TCP attempt into its connection, which may be accepted before `connect` returns.
    fn learn_ports(&mut self, kernel: &dyn Kernel) {
        let attempts = self.sockets.connecting.values_mut();
        for attempt in attempts.filter(|attempt| attempt.past.is_some()) {
            let Some(own) = kernel.own_name(attempt.fd) else {
                continue;
            };
            let key = Key::Flow(own.whole, attempt.to.whole);
            let queue = self.queues.entry(key).or_default();
            queue.passed.add(&attempt.past.take().unwrap_or_default());
            queue.used = self.openings;
            let link = Link::Ports(own.whole, attempt.to.whole);
            (self.sockets.all.entry(attempt.socket)).and_modify(|it| it.link = link);
        }
    }
}
