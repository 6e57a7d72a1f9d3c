//! The true findings in the projects. Each reason is model-labelled, from the project's source.

use crate::findings::Explained;

pub const ABSEIL: &[Explained] = &[];
pub const LEVELDB: &[Explained] = &[];
pub const LIBEVENT: &[Explained] = &[];
pub const LIBUV: &[Explained] = &[];
pub const MIMALLOC: &[Explained] = &[];
pub const ZSTD: &[Explained] = &[];
