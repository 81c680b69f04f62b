//! What has to be read from the instructions themselves.

use object::{Architecture, Object, ObjectSection, ObjectSymbol, elf};

use super::elf::{Elf, Symbol, has_flag, is_function};

/// Elsewhere, the functions of one section live or die together.
pub(super) fn finds_branches(architecture: Architecture) -> bool {
    matches!(architecture, Architecture::X86_64 | Architecture::Aarch64)
}

/// Shows the place and the target of all that may be a branch or a relative address. Nothing is
/// disassembled, so some are imagined, but none is missed.
pub(super) fn branches(
    architecture: Architecture,
    code: &[u8],
    is_unoptimised: bool,
    mut visit: impl FnMut(u64, u64),
) {
    let mut found = |field: usize, base: usize, distance: i32| {
        let target = (base as u64).checked_add_signed(distance.into());
        if let Some(target) = target.filter(|target| *target < code.len() as u64) {
            visit(field as u64, target);
        }
    };
    if architecture == Architecture::Aarch64 {
        for (index, word) in code.as_chunks().0.iter().enumerate() {
            if let Some(distance) = aarch64_distance(u32::from_le_bytes(*word)) {
                found(4 * index, 4 * index, distance);
            }
        }
        return;
    }
    for field in 1..code.len() {
        let (before, opcode) = (field.checked_sub(2).map(|at| code[at]), code[field - 1]);
        // call and jmp, a conditional jump, or an operand relative to the instruction pointer.
        let is_long = matches!(
            (before, opcode),
            (_, 0xe8 | 0xe9) | (Some(0x0f), 0x80..=0x8f)
        ) || opcode & 0xc7 == 0x05;
        if let Some(bytes) = code[field..].first_chunk().filter(|_| is_long) {
            found(field, field + 4, i32::from_le_bytes(*bytes));
        }
        // A short jump leaves its function only as a tail call, after any frame is taken down.
        let may_leave = !is_unoptimised || matches!(before, Some(0x5d | 0xc9));
        if may_leave && matches!(opcode, 0xeb | 0x70..=0x7f) {
            found(field, field + 1, code[field].cast_signed().into());
        }
    }
}

fn aarch64_distance(word: u32) -> Option<i32> {
    let field = |low: u32, bits: u32| (word << (32 - low - bits)).cast_signed() >> (32 - bits);
    Some(match word >> 24 {
        // b and bl
        top if top & 0x7c == 0x14 => 4 * field(0, 26),
        // b.cond, cbz and cbnz
        top if top == 0x54 || top & 0x7e == 0x34 => 4 * field(5, 19),
        // tbz and tbnz
        top if top & 0x7e == 0x36 => 4 * field(5, 14),
        // adr
        top if top & 0x9f == 0x10 => 4 * field(5, 19) + ((word >> 29) & 3).cast_signed(),
        _ => return None,
    })
}

fn code_of<'a>(file: &Elf<'a>, symbol: &Symbol<'_, '_>) -> Option<&'a [u8]> {
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    section.data_range(symbol.address(), symbol.size()).ok()?
}

/// Whether x86-64 code has the marks of `-O0`: every function sets up a frame, and either none is
/// aligned (GCC) or most store their first argument in that frame at once (Clang).
pub(super) fn looks_unoptimised(file: &Elf<'_>) -> bool {
    const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    const FRAME: &[u8] = &[0x55, 0x48, 0x89, 0xe5];
    const ONLY_OPTIMISED_GCC: [&str; 3] = [".rodata.str", ".text.startup", ".text.unlikely"];
    /// A compiler stores the first argument within so many bytes, if it does.
    const PROLOGUE: usize = 24;
    if file.architecture() != Architecture::X86_64 {
        return false;
    }
    let (mut functions, mut storing) = (0, 0);
    for symbol in file.symbols().filter(is_function) {
        let is_thunk = |name: &[u8]| name.starts_with(b"_ZT");
        let Some(code) =
            code_of(file, &symbol).filter(|_| !symbol.name_bytes().is_ok_and(is_thunk))
        else {
            continue;
        };
        let code = code.strip_prefix(ENDBR64).unwrap_or(code);
        let Some(body) = code.strip_prefix(FRAME) else {
            return false;
        };
        functions += 1;
        let mut start = body.windows(2).take(PROLOGUE);
        // mov %edi or %rdi to the frame
        storing += usize::from(start.any(|bytes| matches!(bytes, [0x89, 0x7d | 0xbd])));
    }
    let is_unaligned = file.sections().all(|section| {
        let name = section.name().unwrap_or_default();
        (section.align() <= 2 || !has_flag(&section, elf::SHF_EXECINSTR))
            && !ONLY_OPTIMISED_GCC
                .iter()
                .any(|prefix| name.starts_with(prefix))
    });
    is_unaligned || 2 * storing >= functions
}
