//! Which libraries have their model on them, so that a report need not name them.

use racewatch_rt::SpinLock;

static MODELS: SpinLock<Vec<(&str, bool)>> = SpinLock::new(Vec::new());

/// Says whether all of a library's model is in force. It comes from inside the runtime.
pub fn note_model(library: &'static str, is_whole: bool) {
    let mut models = MODELS.lock();
    if !models.contains(&(library, is_whole)) {
        models.push((library, is_whole));
    }
}

pub fn all() -> Vec<(&'static str, bool)> {
    MODELS.lock().clone()
}
