//! The real binary against real parts on loopback: mosquitto, an RTSP server and ONNX Runtime.

// A test's helpers should stop at the first surprise.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod broker;
mod cameras;
mod commands;
mod formats;
mod service;
mod support;
mod tuning;
