//! SPIR-V modules: where one ends, whom it is for, and its kernels.

use std::collections::HashMap;

use kernfit_archive::Stream;
use kernfit_target::{Image, Kernel, Kind, Target, Unit};

use crate::{
    contents::{Contents, kernel},
    depth::Depth,
    error::{Result, ensure},
    fields::{Fields, advance, until_nul, within_limit},
    form::Form,
};

const HEADER_SIZE: u64 = 20;
// The offsets of the header's fields.
const MAJOR_VERSION: u64 = 6;
const GENERATOR_VERSION: u64 = 8;
const RESERVED: u64 = 16;
const OP_LINE: u16 = 8;
const OP_EXT_INST: u16 = 12;
const OP_ENTRY_POINT: u16 = 15;
const OP_CAPABILITY: u16 = 17;
const OP_FUNCTION: u16 = 54;
const OP_FUNCTION_END: u16 = 56;
const OP_FUNCTION_CALL: u16 = 57;
const OP_NO_LINE: u16 = 317;
const CAPABILITY_KERNEL: u32 = 6;
/// The generator version with which clang marks AMD's flavour.
const AMD_GENERATOR_VERSION: u16 = 0xffff;

pub(crate) struct Module {
    pub size: u64,
    pub target: Target,
    pub kernels: Vec<Kernel>,
    /// False if the bytes ran out within an instruction or a function.
    whole: bool,
}

#[derive(Default)]
struct Function {
    size: u64,
    only_callee: Option<u32>,
    calls: u32,
}

/// A module states no length: it ends where the words stop making sense as its next instruction.
pub(crate) fn parse(bytes: &[u8]) -> Result<Module> {
    let is_module = bytes.u16_at(MAJOR_VERSION)? == 1
        && bytes.u32_at(RESERVED)? == 0
        && bytes.u16_at(HEADER_SIZE)? == OP_CAPABILITY;
    ensure(is_module, "its header is not valid")?;
    let mut offset = HEADER_SIZE;
    let mut for_kernels = false;
    let mut entries = Vec::new();
    let mut functions: HashMap<u32, Function> = HashMap::new();
    let mut open: Option<(u32, Function)> = None;
    let mut cut = false;
    while let (Ok(opcode), Ok(words)) = (bytes.u16_at(offset), bytes.u16_at(offset + 2)) {
        let between_functions = open.is_none() && !functions.is_empty();
        if words == 0
            || (between_functions
                && !matches!(opcode, OP_FUNCTION | OP_LINE | OP_NO_LINE | OP_EXT_INST))
            || (open.is_none() && Form::of(&bytes[offset as usize..]).is_some())
        {
            break;
        }
        let Ok(instruction) = bytes.range(offset, 4 * u64::from(words)) else {
            cut = true;
            break;
        };
        match (opcode, &mut open) {
            (OP_CAPABILITY, None) => {
                for_kernels |= instruction
                    .u32_at(4)
                    .is_ok_and(|value| value == CAPABILITY_KERNEL)
            }
            (OP_ENTRY_POINT, None) if words > 3 => {
                entries.push((instruction.u32_at(8)?, until_nul(&instruction[12..])))
            }
            (OP_FUNCTION, None) if words == 5 => {
                open = Some((instruction.u32_at(8)?, Function::default()))
            }
            (OP_FUNCTION_CALL, Some((_, function))) => {
                function.calls += 1;
                function.only_callee = instruction.u32_at(12).ok().filter(|_| function.calls == 1);
            }
            _ => {}
        }
        if let Some((_, function)) = &mut open {
            function.size += instruction.len() as u64;
        }
        if opcode == OP_FUNCTION_END {
            functions.extend(open.take());
        }
        offset += instruction.len() as u64;
    }
    // Compilers make an entry point a wrapper that only calls the kernel's body.
    let size_of = |id| {
        functions
            .get(&id)
            .map_or(0, |function: &Function| function.size)
    };
    let size_with_body = |id| {
        size_of(id)
            + functions
                .get(&id)
                .and_then(|function| function.only_callee)
                .map_or(0, size_of)
    };
    let target = match (bytes.u16_at(GENERATOR_VERSION)?, for_kernels) {
        (AMD_GENERATOR_VERSION, _) => Target::AmdSpirv,
        (_, true) => Target::Spir64,
        (_, false) => Target::Other("shader".to_owned()),
    };
    Ok(Module {
        size: offset,
        target,
        whole: open.is_none()
            && (!cut || entries.is_empty())
            && entries.iter().all(|(id, _)| functions.contains_key(id)),
        kernels: entries
            .iter()
            .map(|(id, name)| kernel(name, size_with_body(*id)))
            .collect(),
    })
}

pub(crate) fn read(stream: &mut Stream<'_>) -> Result<Unit> {
    /// An instruction has at most 65,535 words.
    const LONGEST_INSTRUCTION: usize = 256 << 10;
    let mut wanted = 4 * LONGEST_INSTRUCTION;
    let module = loop {
        let ahead = stream.peek(wanted)?;
        let module = parse(ahead)?;
        if ahead.len() < wanted || module.size as usize + LONGEST_INSTRUCTION < wanted {
            break module;
        }
        wanted = within_limit(4 * wanted as u64)?;
    };
    ensure(module.whole, "it is cut short")?;
    advance(stream, stream.position() + module.size)?;
    // Grouping images into units takes their kernels' names, at any depth.
    Ok(Contents::all(module.kernels).into_unit(
        Image::new(Kind::Spirv, module.target, module.size),
        Depth::Kernels,
    ))
}
