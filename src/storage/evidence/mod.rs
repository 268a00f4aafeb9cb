//! Evidence, from which a person can tell whether an alarm was real: a snapshot, a clip and a trace
//! of confidence and area for each incident.

mod clip;
mod folder;
mod negatives;
mod recorder;
mod snapshot;
mod trace;
mod writer;

pub use self::folder::{Folder, Part};
pub use self::negatives::keep_as_negatives;
pub use self::recorder::EvidenceRecorder;
pub use self::snapshot::jpeg;
pub use self::writer::EvidenceWriter;
