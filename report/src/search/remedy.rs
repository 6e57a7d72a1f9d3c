//! Stronger orderings with which a failing schedule has passed.

use racewatch_abi::atomic::Order;
use serde::{Deserialize, Serialize};

use crate::finding::OrderName;
use crate::ordering::{Edit, Site};

/// Orderings that mend a schedule together, and not without any of them.
pub type Remedy = Vec<Strengthening>;

/// One ordering of a [`Remedy`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Strengthening {
    /// The ordering, as it was in the schedule that failed.
    pub site: Site,
    /// The weakest order that does.
    #[serde(with = "OrderName")]
    pub order: Order,
    /// What makes it so.
    pub edit: Option<Edit>,
}
