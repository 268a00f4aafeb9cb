use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use super::{Process, ROOT, Site};

pub struct RtspCamera {
    pub port: u16,
    pub process: Process,
}

impl RtspCamera {
    /// `options` and `streams` are those of `rtsp_camera.py`.
    pub fn start(site: &Site, options: &str, streams: &[(&str, String)]) -> Self {
        let mut command = site.command("/usr/bin/python3", "");
        command.arg(format!("{ROOT}/tests/rtsp_camera.py")).args(options.split_whitespace());
        command.args(streams.iter().map(|(name, pipeline)| format!("{name}={pipeline}")));
        let mut process = Process::start(&mut command);
        Self { port: process.line_with(&[]).parse().unwrap(), process }
    }

    pub fn url(&self, name: &str) -> String {
        format!("rtsp://127.0.0.1:{}/{name}", self.port)
    }
}

pub fn h264(file: &str) -> String {
    format!("filesrc location=\"{file}\" ! qtdemux ! h264parse ! rtph264pay name=pay0")
}

/// An HTTP camera that shows a fire to the user `viewer` with the password `hunter2`.
pub fn mjpeg_camera(tls: Option<native_tls::TlsAcceptor>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let tls = tls.clone();
            std::thread::spawn(move || match tls {
                Some(tls) => serve(tls.accept(stream).ok()?),
                None => serve(stream),
            });
        }
    });
    port
}

fn serve(mut stream: impl Read + Write) -> Option<()> {
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let jpeg = include_bytes!("../../../models/self-test-fire.jpg");
    if request.first()?.contains("/snapshot") {
        let head = b"HTTP/1.0 200 OK\r\nContent-Type: image/jpeg\r\n\r\n";
        return stream.write_all(&[&head[..], jpeg].concat()).ok();
    }
    let head = if !request.first()?.contains("/video") {
        "404 Not Found"
    } else if !request.iter().any(|line| line.ends_with("Basic dmlld2VyOmh1bnRlcjI=")) {
        "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"camera\""
    } else {
        "200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame"
    };
    write!(stream, "HTTP/1.0 {head}\r\n\r\n").ok()?;
    let part =
        format!("--frame\r\nContent-Type: image/jpg\r\nContent-Length: {}\r\n\r\n", jpeg.len());
    head.starts_with("200").then_some(())?;
    loop {
        stream.write_all(&[part.as_bytes(), jpeg, b"\r\n"].concat()).ok()?;
        std::thread::sleep(Duration::from_millis(66));
    }
}
