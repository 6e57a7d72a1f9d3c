//! A host is a program that is not instrumented, and has us preloaded for the libraries that are.

use std::sync::OnceLock;

use super::imports::are_instrumented;
use super::module;

pub fn is_one() -> bool {
    static IS_HOST: OnceLock<bool> = OnceLock::new();
    *IS_HOST.get_or_init(|| {
        let mut answer = None;
        // The executable comes first.
        module::each(|module| {
            let has_us = module.addresses().contains(&(is_one as *const () as usize));
            answer.get_or_insert_with(|| !has_us && !are_instrumented(&module.imports()));
        });
        answer == Some(true)
    })
}

/// Of the module that holds `address`, if one does.
pub fn is_instrumented(address: usize) -> Option<bool> {
    module::at(address, |module| are_instrumented(&module.imports()))
}
