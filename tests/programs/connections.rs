// expect: race
// A thread for each connection. That both talk to the main thread does not order them.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use support::*;

fn main() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = |()| {
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        client.write_all(b"?").unwrap();
        (client, listener.accept().unwrap().0)
    };
    let [(_first_client, first), (_second_client, second)] = [(); 2].map(connect);
    let requests = Shared::new(0);
    let serve = |mut stream: TcpStream| {
        stream.read_exact(&mut [0]).unwrap();
        unsafe { *requests.get() += 1 }; // side A
        stream.write_all(b"!").unwrap();
    };
    in_turn(|| serve(first), || serve(second));
}
