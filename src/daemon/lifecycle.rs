//! Start-up and shutdown.

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use sd_notify::NotifyState;
use tokio::time::sleep;

use super::broker::Broker;
use super::camera_task::Services;
use super::cameras;
use super::delivery::{Batch, Delivery};
use super::main_loop::{Daemon, Ending};
use super::reload::Reloader;
use super::system::{self, Signals, notify};
use crate::config::Config;
use crate::config::shard::Shard;
use crate::domain::fault::Fault;
use crate::pipeline::{Camera, TestedModel, WorkerPool};
use crate::rules::Observation;
use crate::storage::evidence::{EvidenceWriter, Folder};
use crate::video;

/// How long a stop waits for the threads to end.
const THREAD_GRACE: Duration = Duration::from_secs(5);

/// Runs until a signal stops it, or until every camera is a file that has ended. `config` is what
/// `file` holds now.
pub async fn run(mut config: Config, file: &Path, shard: Option<Shard>) -> anyhow::Result<()> {
    config.select_cameras(shard)?;
    let mut signals = Signals::new()?;
    system::allow_many_files();
    // Shards on one machine each have their own journal and evidence.
    let folder =
        config.state_dir.join(shard.map(|s| format!("shard-{}", s.index)).unwrap_or_default());

    let mut broker = Broker::new(&config, shard);
    let (delivery, stored) = Delivery::open(&folder, vec![broker.output()]).await?;
    let (outputs, delivery) = (delivery.outputs.clone(), Arc::new(delivery));
    let (evidence, mut threads) =
        EvidenceWriter::start(Folder::within(&folder), config.evidence, move |camera, jpeg| {
            outputs.iter().for_each(|output| output.set_snapshot(camera, jpeg));
        })?;
    // From here on, each camera's settings are held by the camera alone.
    let settings = std::mem::take(&mut config.cameras);
    let cameras = cameras::restore(&config.node, settings, stored, &delivery).await;
    // The client must know the cameras first, or it would remove their retained state.
    broker.connect(&config);

    let outcome = match start_workers(&config, cameras.len()) {
        Ok(workers) => {
            let services = Services { workers, delivery: delivery.clone(), evidence };
            let reloader = Reloader::new(file, shard);
            let daemon = Daemon::start(config, folder, cameras, services, &mut broker, reloader);
            daemon.serve(&mut signals, &mut threads).await
        }
        Err(error) => {
            drop(evidence);
            raise_detector_fault(cameras, &delivery).await;
            Err(error)
        }
    };

    notify(NotifyState::Stopping);
    let deadline = Instant::now() + THREAD_GRACE;
    while Instant::now() < deadline && !threads.iter().all(JoinHandle::is_finished) {
        sleep(Duration::from_millis(10)).await;
    }
    let files_have_ended = matches!(outcome, Ok(Ending::FilesEnded { .. }));
    broker.finish(&delivery, files_have_ended.then_some(&mut signals)).await;
    delivery.save_deliveries();
    delivery.journal.committed().await;
    if !threads.iter().all(JoinHandle::is_finished) {
        tracing::warn!("a thread did not stop in time, and is left behind");
    }
    if let Ending::FilesEnded { failed: failed @ 1.. } = outcome? {
        anyhow::bail!("{failed} file(s) could not be analysed to the end; see the log above");
    }
    Ok(())
}

fn start_workers(config: &Config, cameras: usize) -> anyhow::Result<Arc<WorkerPool>> {
    video::init()?;
    Ok(Arc::new(WorkerPool::start(TestedModel::without_delay(config)?, cameras)?))
}

/// Whoever relies on the alarms must hear that there will be none.
async fn raise_detector_fault(cameras: Vec<Camera>, delivery: &Delivery) {
    let mut batch = Batch::default();
    for mut camera in cameras {
        camera.observe(camera.clock(), &Observation::Condition(Fault::Detector, true));
        batch.events.extend(camera.take_events());
        batch.save_state(&camera);
        batch.publish_state(&camera);
    }
    delivery.commit(batch).await;
}
