//! Formats log lines for a terminal, or for journald when systemd has connected stderr to it.

use std::fmt;
use std::io::{self, IsTerminal};
use std::os::unix::fs::MetadataExt;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::{FormatEvent, FormatFields, Writer};
use tracing_subscriber::fmt::{FmtContext, format};
use tracing_subscriber::registry::LookupSpan;

/// ONNX Runtime's own log is off, because its errors also come back as results, which are logged
/// with advice added.
const DEFAULT_FILTER: &str = "info,ort=off";

pub(super) fn init() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| DEFAULT_FILTER.into());
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(colour)
        // If stderr is closed, the logger would panic when it tried to report that on stderr.
        .log_internal_errors(false)
        .with_target(false);
    if stderr_is_journal() {
        logger.event_format(JournaldFormat).init();
    } else {
        logger.with_timer(Timestamp).init();
    }
}

/// Whether stderr is the stream that `JOURNAL_STREAM` names. The variable being set is not enough,
/// because a terminal that systemd started inherits it.
fn stderr_is_journal() -> bool {
    let stream =
        std::fs::metadata("/proc/self/fd/2").map(|file| format!("{}:{}", file.dev(), file.ino()));
    stream.is_ok_and(|stream| std::env::var("JOURNAL_STREAM") == Ok(stream))
}

struct Timestamp;

impl tracing_subscriber::fmt::time::FormatTime for Timestamp {
    fn format_time(&self, writer: &mut Writer<'_>) -> fmt::Result {
        write!(writer, "{}", crate::domain::event::now())
    }
}

/// Formats lines for journald, which adds the time itself and reads the priority from a `<3>`
/// prefix. The tracing-journald crate would put the camera's id in a field that `journalctl` does
/// not show by default.
struct JournaldFormat;

impl<S, N> FormatEvent<S, N> for JournaldFormat
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let priority = match *event.metadata().level() {
            Level::ERROR => 3,
            Level::WARN => 4,
            Level::INFO => 6,
            _ => 7,
        };
        write!(writer, "<{priority}>")?;
        format()
            .without_time()
            .with_level(false)
            .with_target(false)
            .format_event(context, writer, event)
    }
}
