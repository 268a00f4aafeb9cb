//! `firewatchd check`: validates the config and the model and, with `--connect`, tries each camera
//! and the broker.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};

use super::threads::block_on;
use crate::config::shard::Shard;
use crate::config::{Camera, Config};
use crate::inference::{Loader, Verifier};
use crate::outputs::mqtt;
use crate::pipeline::{Demand, Sampler};
use crate::rules::WakeState;
use crate::video::{self, Poll, SharedBuffer, Source};

const FRAME_WAIT: Duration = Duration::from_secs(30);
const CAMERAS_AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Also get a frame from each camera, and a message through the broker and back
    #[arg(long)]
    connect: bool,
}

pub(super) fn run(
    mut config: Config,
    shard: Option<Shard>,
    arguments: &Arguments,
) -> anyhow::Result<()> {
    config.select_cameras(shard)?;
    let mut failed = 0;
    let mut show = |part: &str, outcome: anyhow::Result<String>| match outcome {
        Ok(detail) => writeln!(io::stdout(), "ok      {part}: {detail}"),
        Err(error) => {
            failed += 1;
            writeln!(io::stdout(), "FAILED  {part}: {error:#}")
        }
    };
    show("config", Ok(format!("node {}, {} camera(s)", config.node, config.cameras.len())))?;
    let loader = Loader::new(&config)?;
    let provider = loader.best(1)?.provider();
    show("model", Ok(format!("{} passed its self-test on {provider}", loader.name(provider))))?;
    if config.verifier.is_enabled {
        let verifier = Verifier::open(&config.verifier, 1);
        show("verifier", verifier.map(|_| "passed its self-test".into()).map_err(Into::into))?;
    }
    if arguments.connect {
        video::init()?;
        for cameras in config.cameras.chunks(CAMERAS_AT_ONCE) {
            let frames = std::thread::scope(|scope| {
                let threads: Vec<_> =
                    cameras.iter().map(|c| scope.spawn(|| first_frame(c))).collect();
                threads.into_iter().flat_map(|thread| thread.join()).collect::<Vec<_>>()
            });
            for (camera, frame) in cameras.iter().zip(frames) {
                show(&format!("camera {} ({})", camera.id, camera.input), frame)?;
            }
        }
        if let Some(settings) = &config.mqtt {
            let outcome = block_on(mqtt::check(settings, &config.node))?;
            let outcome = outcome.map(|()| "a message went through and back".into());
            show(&format!("broker ({})", settings.address), outcome.map_err(Into::into))?;
        }
    }
    ensure!(failed == 0, "{failed} check(s) failed");
    Ok(())
}

fn first_frame(camera: &Camera) -> anyhow::Result<String> {
    let _span = tracing::error_span!("camera", id = %camera.id).entered();
    let (mut source, began) = (Source::new(camera.input.clone(), camera.rotate), Instant::now());
    let buffer = SharedBuffer::default();
    let mut sampler = Sampler::new(buffer.clone());
    sampler.follow(Demand::new(&camera.policy, WakeState::Dozing, false));
    while began.elapsed() < FRAME_WAIT {
        match source.poll()? {
            Poll::Packet(packet) => drop(buffer.lock().push(packet)),
            Poll::Waiting => {}
            Poll::End => {
                bail!("the camera ended the stream before its first picture; check the url")
            }
        }
        if let Some(sample) = sampler.next_sample()? {
            let [width, height] = sample.frame.with_picture(|picture| picture.upright_size())?;
            return Ok(format!("{width:.0}×{height:.0}, through {}", sampler.decoder_name()));
        }
    }
    bail!(video::Error::NoKeyframe)
}
