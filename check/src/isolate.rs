//! Turns a panic, a crash or a hang of a check into a fault, so that its case can shrink.

use crate::{Fault, Outcome};
use std::panic::{self, AssertUnwindSafe};
use std::{format, string::String};

/// Runs `check` in this process, and survives only a panic.
pub(crate) fn catching(check: impl FnOnce() -> Outcome) -> Outcome {
    panic::catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|payload| {
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        let message = owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Fault(format!("panicked: {message}")))
    })
}

/// Without `fork`, only panics are survived.
#[cfg(not(unix))]
pub(crate) fn isolated(_seconds: u32, check: impl FnOnce() -> Outcome) -> Outcome {
    catching(check)
}

/// Runs `check` in a copy of this process, for at most `seconds`.
#[cfg(unix)]
pub(crate) fn isolated(seconds: u32, check: impl FnOnce() -> Outcome) -> Outcome {
    use std::io::{self, Read, Write};
    use std::os::unix::process::ExitStatusExt;

    /// A write of this size to an empty pipe never blocks and is never split.
    const MESSAGE_BYTES: usize = 512;
    const FAULT_STATUS: i32 = 86;

    let (mut reader, mut writer) = io::pipe().expect("cannot open a pipe");
    // SAFETY: the child has its own copy of memory, and leaves by `_exit` without returning to the
    // caller. A lock that another thread held stays locked there, which the alarm ends.
    let child = unsafe { libc::fork() };
    assert!(child >= 0, "cannot fork: {}", io::Error::last_os_error());
    if child == 0 {
        // SAFETY: both calls only set limits of this process.
        unsafe {
            libc::alarm(seconds);
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        }
        panic::set_hook(std::boxed::Box::new(|_| {}));
        let status = catching(check).map_or_else(
            |Fault(message)| {
                let message = format!("{message}\n");
                let sent =
                    writer.write_all(&message.as_bytes()[..message.len().min(MESSAGE_BYTES)]);
                if sent.is_ok() { FAULT_STATUS } else { 1 }
            },
            |()| 0,
        );
        // SAFETY: it ends the process without running the parent's exit handlers.
        unsafe { libc::_exit(status) };
    }
    drop(writer);
    let mut status = 0;
    // SAFETY: the child is ours, and `status` is a valid place.
    while unsafe { libc::waitpid(child, &mut status, 0) } < 0 {
        let error = io::Error::last_os_error();
        assert!(error.kind() == io::ErrorKind::Interrupted, "cannot wait for a check: {error}");
    }
    let status = std::process::ExitStatus::from_raw(status);
    Err(Fault(match (status.code(), status.signal()) {
        (Some(0), _) => return Ok(()),
        (Some(FAULT_STATUS), _) => {
            let mut message = [0; MESSAGE_BYTES];
            let len = reader.read(&mut message).expect("cannot read from a pipe");
            String::from_utf8_lossy(&message[..len]).trim_end().into()
        }
        (_, Some(libc::SIGALRM)) => format!("still running after {seconds} seconds"),
        (_, Some(libc::SIGSEGV | libc::SIGBUS)) => {
            format!("crashed on an access outside its buffers, or a misaligned one ({status})")
        }
        _ => format!("crashed ({status})"),
    }))
}
