//! Which steps of a schedule commute, as one run and the exhaustive search both need to know.

pub(crate) mod causality;
pub(crate) mod footprint;
pub(crate) mod survey;
