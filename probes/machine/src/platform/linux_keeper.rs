//! The keeper: a process between the doctor and each child, which leaves no descendant behind.
//!
//! Linux tells a process when its parent dies, and tells no grandchild. So the keeper adopts every orphan below
//! it, and kills them all once the child or the doctor has ended, even if the doctor was killed outright.
//!
//! The keeper is a fork that never execs, so it makes only async-signal-safe calls and allocates nothing.

use std::ffi::c_int;
use std::io;
use std::io::ErrorKind;
use std::mem::zeroed;
use std::ptr::null_mut;

/// Forks. The new process returns, to become the child. This one becomes its keeper.
///
/// # Safety
/// Call it only between the fork and the exec of a child of the process `doctor`.
pub(super) unsafe fn fork_keeper(doctor: u32) -> io::Result<()> {
    // A limit of one byte also stops a core from being piped to a crash reporter.
    let no_core = libc::rlimit { rlim_cur: 1, rlim_max: 1 };
    // SAFETY: plain system calls with valid arguments, in a process that has one thread.
    unsafe {
        let (mut all_signals, mut usual_mask) = (zeroed(), zeroed());
        libc::sigfillset(&raw mut all_signals);
        libc::sigprocmask(libc::SIG_SETMASK, &raw const all_signals, &raw mut usual_mask);
        libc::setrlimit(libc::RLIMIT_CORE, &no_core);
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
        if std::os::unix::process::parent_id() != doctor {
            return Err(ErrorKind::Interrupted.into());
        }
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::setpgid(0, 0);
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                libc::sigprocmask(libc::SIG_SETMASK, &raw const usual_mask, null_mut());
                Ok(())
            }
            child => {
                close_all_files();
                let status = wait_for(child);
                kill_descendants(child);
                end_like(status)
            }
        }
    }
}

/// The doctor waits for the child's pipes to close, so the keeper must not hold them.
fn close_all_files() {
    // SAFETY: the keeper uses none of these descriptors.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 0, c_int::MAX, 0) != 0 {
            // Before Linux 5.9. The pipes have the lowest numbers that were free.
            (0..4096).for_each(|descriptor| {
                libc::close(descriptor);
            });
        }
    }
}

/// The child's status. `None` when the doctor has died, or has asked for the end.
fn wait_for(child: libc::pid_t) -> Option<c_int> {
    // SAFETY: plain system calls with valid arguments.
    unsafe {
        let (mut awaited, mut status) = (zeroed(), 0);
        libc::sigaddset(&raw mut awaited, libc::SIGCHLD);
        libc::sigaddset(&raw mut awaited, libc::SIGTERM);
        while libc::sigwaitinfo(&raw const awaited, null_mut()) != libc::SIGTERM {
            if libc::waitpid(child, &raw mut status, libc::WNOHANG) == child {
                return Some(status);
            }
        }
        None
    }
}

/// Each death hands the keeper that process's children, so it goes on until it has none.
fn kill_descendants(child: libc::pid_t) {
    let mut list = [0_u8; 4096];
    // SAFETY: plain system calls with valid arguments. Only the keeper's own descendants are signalled.
    unsafe {
        libc::kill(-child, libc::SIGKILL);
        loop {
            let file = libc::open(c"/proc/thread-self/children".as_ptr(), libc::O_RDONLY);
            let length = usize::try_from(libc::read(file, list.as_mut_ptr().cast(), list.len())).unwrap_or(0);
            libc::close(file);
            // Each whole number is followed by a space.
            let numbers =
                list[..length].split_inclusive(|byte| *byte == b' ').filter_map(|word| word.strip_suffix(b" "));
            let children = numbers.filter_map(|digits| str::from_utf8(digits).ok()?.parse::<libc::pid_t>().ok());
            // A /proc of another PID namespace would name strangers, which `waitpid` refuses.
            let mut found = 0;
            for pid in children.filter(|pid| *pid > 0) {
                match libc::waitpid(pid, null_mut(), libc::WNOHANG) {
                    -1 => continue,
                    0 => libc::kill(pid, libc::SIGKILL),
                    _ => 0,
                };
                found += 1;
            }
            if found == 0 {
                return;
            }
            libc::usleep(5000);
        }
    }
}

/// Ends as the child did, so that the doctor sees the child's status.
fn end_like(status: Option<c_int>) -> ! {
    // SAFETY: plain system calls with valid arguments.
    unsafe {
        if let Some(signal) = status.filter(|status| libc::WIFSIGNALED(*status)).map(|status| libc::WTERMSIG(status)) {
            let mut only_that = zeroed();
            libc::sigaddset(&raw mut only_that, signal);
            libc::signal(signal, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_UNBLOCK, &raw const only_that, null_mut());
            libc::kill(libc::getpid(), signal);
        }
        libc::_exit(status.map_or(1, |status| libc::WEXITSTATUS(status)))
    }
}
