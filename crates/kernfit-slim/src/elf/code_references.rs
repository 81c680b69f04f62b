//! The addresses that machine code forms. No relocation remains to show them once a file is linked.

use kernfit_code::fields::Fields;
use memchr::{memchr_iter, memchr2_iter};
use object::elf::{EM_X86_64, ET_EXEC};

use super::file::Elf;

/// How many instructions may lie between an `adrp` and the `add` that completes it.
const ADRP_REACH: usize = 32;

/// Shows `visit` every address that the code may form, and some that it does not.
pub fn each(elf: &Elf<'_>, mut visit: impl FnMut(u64)) {
    let offset_table = elf.named(b".got.plt").or_else(|| elf.named(b".got"));
    for section in elf.sections.iter().filter(|section| section.is_code()) {
        let code = elf.contents(section);
        if elf.machine != EM_X86_64 {
            aarch64(code, section.address, &mut visit);
            continue;
        }
        x86_relative(code, section.address, &mut visit);
        for constant in x86_wide_constants(code) {
            // The medium and large code models count from the global offset table.
            offset_table.inspect(|table| visit(table.address.wrapping_add(constant)));
            if elf.kind == ET_EXEC {
                visit(constant);
            }
        }
        if elf.kind == ET_EXEC {
            x86_constants(code).for_each(&mut visit);
        }
    }
}

/// `lea disp32(%rip), %r64`
fn x86_relative(code: &[u8], address: u64, visit: &mut impl FnMut(u64)) {
    for at in memchr_iter(0x8d, code).filter(|at| *at > 0) {
        if let Ok([prefix, _, operands, displacement @ ..]) = code.array::<7>(at as u64 - 1)
            && prefix & 0xf8 == 0x48
            && operands & 0xc7 == 0x05
        {
            let next = address + at as u64 + 6;
            visit(next.wrapping_add_signed(i32::from_le_bytes(displacement).into()));
        }
    }
}

/// `movabs $imm64, %r64`
fn x86_wide_constants(code: &[u8]) -> impl Iterator<Item = u64> {
    memchr2_iter(0x48, 0x49, code).filter_map(|at| match code.array::<10>(at as u64) {
        Ok([_, 0xb8..=0xbf, constant @ ..]) => Some(u64::from_le_bytes(constant)),
        _ => None,
    })
}

/// `mov $imm32, %r32`, `push $imm32`, and `movq $imm32` to a register or the stack.
fn x86_constants(code: &[u8]) -> impl Iterator<Item = u64> {
    (0..code.len()).filter_map(|at| {
        let skipped = match code[at..] {
            [0xb8..=0xbf | 0x68, ..] => 1,
            [0xc7, 0xc0..=0xc7, ..] => 2,
            [0xc7, 0x45, ..] | [0xc7, 0x04, 0x24, ..] => 3,
            [0xc7, 0x44, 0x24, ..] => 4,
            _ => return None,
        };
        code.u32_at(at as u64 + skipped).ok().map(u64::from)
    })
}

/// `adr`, and `adrp` with its `add`.
fn aarch64(code: &[u8], address: u64, visit: &mut impl FnMut(u64)) {
    let words_from = |index: usize| {
        let words = &code.as_chunks().0[index..];
        words.iter().copied().map(u32::from_le_bytes)
    };
    for (index, word) in words_from(0).enumerate() {
        if word & 0x1f00_0000 != 0x1000_0000 {
            continue;
        }
        let here = address + 4 * index as u64;
        let bits = (word >> 5 & 0x7_ffff) << 2 | word >> 29 & 3;
        let distance = i64::from((bits << 11).cast_signed() >> 11);
        if word >> 31 == 0 {
            visit(here.wrapping_add_signed(distance));
            continue;
        }
        let page = (here & !0xfff).wrapping_add_signed(distance << 12);
        let completes = |add: &u32| add & 0xffc0_0000 == 0x9100_0000 && add >> 5 & 31 == word & 31;
        for add in words_from(index + 1).take(ADRP_REACH).filter(completes) {
            visit(page | u64::from(add >> 10 & 0xfff));
        }
    }
}
