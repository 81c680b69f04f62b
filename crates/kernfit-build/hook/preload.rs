//! Every program of a build loads this through `LD_PRELOAD`. If the program is a compiler, the
//! launcher takes its place before it has begun. So it does not matter how a project names its compiler.
//!
//! `src/hook.rs` sets the variables that are read here.
#![no_std]

use core::ffi::{CStr, c_char, c_int, c_ulong};

const AT_EXECFN: c_ulong = 31;
const BETWEEN_WORDS: u8 = 0x1f;

unsafe extern "C" {
    fn abort() -> !;
    fn atoi(text: *const c_char) -> c_int;
    fn calloc(count: usize, size: usize) -> *mut *const c_char;
    fn execvp(program: *const c_char, words: *const *const c_char) -> c_int;
    fn getauxval(kind: c_ulong) -> *const c_char;
    fn getenv(name: *const c_char) -> *const c_char;
    fn getppid() -> c_int;
    fn strdup(text: *const c_char) -> *mut c_char;
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe { abort() }
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char) = start;

unsafe fn bytes(text: *const c_char) -> Option<&'static [u8]> {
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|byte| *byte == b'/').next().unwrap_or(path)
}

/// `g++-12` is `g++`.
fn without_version(mut name: &[u8]) -> &[u8] {
    while let [rest @ .., b'0'..=b'9' | b'.' | b'-'] = name {
        name = rest;
    }
    name
}

unsafe extern "C" fn start(
    count: c_int,
    words: *const *const c_char,
    variables: *const *const c_char,
) {
    // Only glibc passes these, and then they lie side by side.
    if count > 0 && words.wrapping_add(count as usize + 1) == variables {
        unsafe { hand_over(core::slice::from_raw_parts(words, count as usize)) };
    }
}

/// Returns only where the program is to run as it is.
unsafe fn hand_over(words: &[*const c_char]) -> Option<()> {
    unsafe {
        let (first, arguments) = words.split_first()?;
        let program = getauxval(AT_EXECFN);
        // For a script the two names differ. The compiler that it calls is met later.
        let name = file_name(bytes(program)?);
        let mut endings = bytes(getenv(c"KERNFIT_HOOK_NAMES".as_ptr()))?.split(|byte| *byte == b' ');
        let is_meant = name == file_name(bytes(*first)?)
            && endings.any(|ending| without_version(name).ends_with(ending));
        let parent = getenv(c"KERNFIT_HOOK_PARENT".as_ptr());
        if !is_meant || (!parent.is_null() && atoi(parent) == getppid()) {
            return None;
        }
        let launcher = getenv(c"KERNFIT_HOOK_LAUNCHER".as_ptr());
        let length = bytes(launcher)?.len();
        let copy = strdup(launcher);
        let line = calloc(length + words.len() + 2, size_of::<*const c_char>());
        if copy.is_null() || line.is_null() {
            return None;
        }
        let mut next = line;
        let mut push = |word: *const c_char| {
            next.write(word);
            next = next.add(1);
        };
        push(copy);
        for at in 0..length {
            if *copy.add(at) as u8 == BETWEEN_WORDS {
                copy.add(at).write(0);
                push(copy.add(at + 1));
            }
        }
        push(program);
        arguments.iter().copied().for_each(push);
        execvp(copy, line);
        None
    }
}
