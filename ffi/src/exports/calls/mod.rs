//! One table of libc's functions and of system calls, and the routes by which a program makes them.
//!
//! | | |
//! |---|---|
//! | `table/` | a row for each call, and from it libc's symbols |
//! | `effects/` | the words in which a row says what a call does |
//! | `row` | puts a row's effects around a call |
//! | `ahead` | functions with floats or many arguments, whose effects all come before the call |
//! | `direct` | `syscall()`, and the functions that are no more than it |
//! | `watched` | inline assembly, and the sanitizers' hooks |

mod call;
mod direct;
mod effects;
mod row;
#[macro_use]
mod table;
// It takes the macro for a row from the table.
mod ahead;
mod watched;
