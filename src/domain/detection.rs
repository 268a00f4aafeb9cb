//! What the detector finds in a picture, and what the rules are given.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::domain::geometry::{Rect, rounded};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Fire,
    Smoke,
}

impl Class {
    pub const ALL: [Self; 2] = [Self::Fire, Self::Smoke];

    /// The class with this name, ignoring letter case and surrounding spaces.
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PerClass<T>([T; 2]);

impl<T> PerClass<T> {
    pub fn from_fn(value: impl FnMut(Class) -> T) -> Self {
        Self(Class::ALL.map(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        self.0.iter()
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

/// One box that the detector has found, with its class and a confidence from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detection {
    pub class: Class,
    pub confidence: f32,
    #[serde(rename = "box")]
    pub rect: Rect,
}

/// A detection as users' programs receive it, with numbers short enough to read.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct RoundedDetection {
    class: Class,
    confidence: f64,
    #[serde(rename = "box")]
    edges: [f64; 4],
}

impl From<Detection> for RoundedDetection {
    fn from(Detection { class, confidence, rect }: Detection) -> Self {
        Self { class, confidence: rounded(confidence), edges: rect.edges().map(rounded) }
    }
}

/// A detection, with the measurements that the rules need in order to judge it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub detection: Detection,
    /// How much the content of the box differs from earlier frames, as a share of its contrast.
    /// None in the first moments of a video, when there is no earlier frame.
    pub change: Option<f32>,
    /// A second measure, for what `change` misses. For fire it is the change since the frame before,
    /// which a video on a short loop has. For smoke it is the change since minutes ago.
    pub other_change: Option<f32>,
    pub origin: Origin,
    /// Nothing in the whole picture has moved since the frame before.
    pub picture_is_still: bool,
}

/// What proposed a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The detector, on the whole picture.
    Detector,
    /// The detector, on an enlarged part of the picture.
    CloseLook,
    /// A bright place that flickers, whatever its colour. The candidate's confidence is 0.
    Flicker,
}
