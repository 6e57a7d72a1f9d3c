//! What the libraries that nobody rebuilds promise, a file for each. `docs/libraries.md` lists them.
