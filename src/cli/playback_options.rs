//! `--camera` and `--at`, which make `scan` and `eval` treat a recording as coming from a
//! configured camera at a given time.

use jiff::civil::DateTime;

use crate::config::{self, Config};
use crate::pipeline::Playback;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Arguments {
    /// Apply this camera's zones, rules and rotation
    #[arg(long, value_name = "ID")]
    camera: Option<String>,
    /// The local time at the start of each video, as in "2027-01-04 09:30", for zones' schedules
    #[arg(long, value_name = "TIME", requires = "camera")]
    at: Option<DateTime>,
}

impl Arguments {
    pub fn resolve(&self, config: &Config) -> Result<Playback, config::Error> {
        let Some(id) = &self.camera else {
            return Ok(Playback { policy: config.policy.clone(), ..Playback::default() });
        };
        let camera = config.cameras.iter().find(|camera| camera.id == *id).ok_or_else(|| {
            let ids: Vec<_> = config.cameras.iter().map(|camera| &camera.id).collect();
            config.error("cameras", format!("none has the id {id:?}; give --camera one of {ids:?}"))
        })?;
        for zone in
            camera.policy.zones.iter().filter(|zone| self.at.is_none() && !zone.schedule.is_empty())
        {
            tracing::warn!("zone {:?} has a schedule, so it applies only with --at", zone.name);
        }
        Ok(Playback {
            policy: camera.policy.clone(),
            rotate: camera.rotate,
            start: self.at,
            ..Playback::default()
        })
    }
}
