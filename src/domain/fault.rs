//! The reasons for which a camera may fail to raise an alarm.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    NoVideo,
    Unauthorized,
    Frozen,
    Covered,
    Blurred,
    Moved,
    TooDark,
    Overloaded,
    Detector,
    Storage,
    Delivery,
}

impl Fault {
    /// The faults that are measured in the picture itself, in order of priority. One fault can also
    /// look like those after it: a black picture has no detail either, and is the same in every
    /// frame.
    pub const OF_PICTURE: [Self; 5] =
        [Self::TooDark, Self::Covered, Self::Frozen, Self::Blurred, Self::Moved];
    /// Every fault that is not in [`Self::OF_PICTURE`].
    pub const OTHERS: [Self; 6] = [
        Self::NoVideo,
        Self::Unauthorized,
        Self::Overloaded,
        Self::Detector,
        Self::Storage,
        Self::Delivery,
    ];
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
