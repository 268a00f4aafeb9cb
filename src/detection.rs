//! What the detector finds, and the rules judge.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize, Serializer};

use crate::geometry::{Rect, rounded};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Fire,
    Smoke,
}

impl Class {
    pub const ALL: [Self; 2] = [Self::Fire, Self::Smoke];

    /// In any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|class| name.trim().eq_ignore_ascii_case(class.name()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Fire => "fire",
            Self::Smoke => "smoke",
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One value for each class.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PerClass<T>([T; 2]);

impl<T> PerClass<T> {
    pub fn from_fn(value: impl FnMut(Class) -> T) -> Self {
        Self(Class::ALL.map(value))
    }
}

impl<T> Default for PerClass<Option<T>> {
    fn default() -> Self {
        Self([None, None])
    }
}

impl<T> Index<Class> for PerClass<T> {
    type Output = T;

    fn index(&self, class: Class) -> &T {
        &self.0[class as usize]
    }
}

impl<T> IndexMut<Class> for PerClass<T> {
    fn index_mut(&mut self, class: Class) -> &mut T {
        &mut self.0[class as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detection {
    pub class: Class,
    #[serde(serialize_with = "short")]
    pub confidence: f32,
    #[serde(rename = "box")]
    pub rect: Rect,
}

/// A detection, with what the frames before it add.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sighting {
    pub seen: Detection,
    /// How much its content has changed shape, as a share of its contrast. None in the first
    /// moments of a video.
    pub change: Option<f32>,
    /// Found by a close look at part of the picture.
    pub close: bool,
    /// Nothing in the whole picture has moved since the frame before.
    pub frozen: bool,
}

fn short<S: Serializer>(value: &f32, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(rounded(*value))
}
