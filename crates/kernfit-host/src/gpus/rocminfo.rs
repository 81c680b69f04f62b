//! What `rocminfo` prints, whole or through `grep`.

use kernfit_target::{Device, Gpu, amd::TargetId};
use lazy_regex::regex;

use super::{found::Found, naming::named};

/// Reads one agent after another.
#[derive(Default)]
pub(super) struct Rocminfo {
    is_open: bool,
    agent: Agent,
}

#[derive(Default)]
struct Agent {
    id: Option<TargetId>,
    /// Whether `id` is that of an ISA, which has the features.
    has_isa: bool,
    marketing_name: Option<String>,
    is_gpu: bool,
}

/// What follows `host:` in pdsh's output, which may come after an output that was cut short.
fn names_a_gpu(value: &str) -> bool {
    let is_name =
        |cell: &str| cell.contains(char::is_alphabetic) && Gpu::recognised(cell.trim()).is_some();
    value.starts_with("GPU ") || value.split(',').any(is_name)
}

impl Rocminfo {
    /// Whether the line is rocminfo's.
    pub(super) fn read(&mut self, line: &str, found: &mut Found) -> bool {
        let start = regex!(
            r"(?i)^(Agent\s+\d+$|ROCk module (version \S+ )?is loaded|WSL environment detected|HSA (System Attributes|Agents)$|\*+ Done \*+$)"
        );
        let inner = regex!(r"(?i)^((Pool|ISA)\s+\d+$|[xyz]\s+\d+\(0x|N/A$)");
        if start.is_match(line) {
            self.finish(found);
            self.is_open = !line.starts_with('*');
            return true;
        }
        // Another format's colon has a comma before it, or is part of a word or of `GPU 0:`.
        let pair = line.split_once(':').filter(|(key, value)| {
            !key.contains([',', ';', '\t', '#'])
                && !key.starts_with("GPU ")
                && !value.starts_with(char::is_alphanumeric)
        });
        match pair.map(|(key, value)| (key.trim().to_lowercase(), value.trim())) {
            Some((key, value)) if key == "name" && (self.is_open || value.contains("gfx")) => {
                self.name(value, found)
            }
            Some((key, value)) if self.is_open && key == "marketing name" => {
                self.agent.marketing_name = Some(value.to_owned());
            }
            Some((key, value)) if self.is_open && key == "device type" => {
                self.agent.is_gpu = value.eq_ignore_ascii_case("gpu");
            }
            Some((_, value)) if self.is_open && !names_a_gpu(value) => {}
            _ if self.is_open && inner.is_match(line) => {}
            _ => {
                self.finish(found);
                return false;
            }
        }
        true
    }

    /// The agent's own name comes first, and then those of its ISAs.
    fn name(&mut self, value: &str, found: &mut Found) {
        let value = value.to_lowercase();
        let isa = value.strip_prefix("amdgcn-amd-amdhsa--");
        let Some(id) = TargetId::parse(isa.unwrap_or(&value)).filter(|id| !id.is_generic()) else {
            return;
        };
        let continues =
            |own: &TargetId| isa.is_some() && !self.agent.has_isa && own.processor == id.processor;
        if self.agent.id.as_ref().is_some_and(|own| !continues(own)) {
            self.end_agent(found);
        }
        (self.agent.id, self.agent.has_isa) = (Some(id), isa.is_some());
    }

    fn end_agent(&mut self, found: &mut Found) {
        let agent = std::mem::take(&mut self.agent);
        match agent.id {
            Some(id) => found
                .gpus
                .push(named(agent.marketing_name.as_deref(), Device::amd(id))),
            None if agent.is_gpu => found.unidentified(
                "one of the entries in rocminfo's output is",
                "Save rocminfo's output unchanged.",
            ),
            None => {}
        }
    }

    /// Ends the output.
    pub(super) fn finish(&mut self, found: &mut Found) {
        self.end_agent(found);
        self.is_open = false;
    }
}
