use std::process::ExitCode;

fn main() -> ExitCode {
    // Official ONNX Runtime builds upload telemetry unless this is set before they load.
    // SAFETY: no other thread exists yet.
    #[expect(unsafe_code)]
    unsafe {
        std::env::set_var("ORT_DISABLE_TELEMETRY", "1");
    }
    // A daemon that has lost a thread would look healthy and see nothing. Let systemd restart it.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    firewatchd::main()
}
