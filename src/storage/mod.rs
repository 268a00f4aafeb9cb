//! What is kept on disk: the journal of events and camera state, and the evidence for incidents.

pub mod evidence;
pub mod journal;
