//! The `[evidence]` table: how long snapshots and clips are kept, and how much space they may take.

use std::time::Duration;

use super::error::Error;
use super::table::Table;

const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Evidence {
    pub keep_for: Duration,
    /// The limit on all evidence files together. Zero turns storing them off.
    pub max_bytes: u64,
}

impl Default for Evidence {
    fn default() -> Self {
        Self { keep_for: 30 * DAY, max_bytes: 2_000_000_000 }
    }
}

impl Evidence {
    pub(super) fn read(table: Table) -> Result<Self, Error> {
        table.allow(&["keep_days", "max_megabytes"])?;
        let days = |days: f64| (days > 0.0 && days <= 3650.0).then(|| DAY.mul_f64(days));
        let bytes = |size: f64| (0.0..=1e7).contains(&size).then_some((size * 1e6) as u64);
        let keep_for = table.number("keep_days", "a number above 0, up to 3650", days)?;
        let max_bytes = table.number("max_megabytes", "a number from 0 to 10000000", bytes)?;
        Ok(Self {
            keep_for: keep_for.unwrap_or(Self::default().keep_for),
            max_bytes: max_bytes.unwrap_or(Self::default().max_bytes),
        })
    }
}
