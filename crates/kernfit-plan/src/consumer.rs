//! What PyTorch's extension builder accepts, which is less than the compilers do.

use kernfit_report::{Finding, Severity, rules};
use kernfit_target::{Target, Version};

use crate::table::{has, rows};

/// `torch.utils.cpp_extension`, as the reader of a list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Torch {
    /// Left out, the newest release.
    pub version: Option<Version>,
}

impl Torch {
    /// Why it refuses `target`, and what to do about that.
    pub(crate) fn refusal(self, target: &Target) -> Option<Finding> {
        let name = target.cuda_arch()?.dotted();
        let mut table = rows(include_str!("../data/torch-architectures.tsv"));
        let row = table.find(|[architectures, _, _, _source]| has(architectures, &name));
        let releases =
            row.map(|[_, first, last, _]| [first, last].map(|cell| cell.parse::<Version>().ok()));
        let (message, fix) = match (releases, self.version) {
            (None, _) => (
                format!("No release of PyTorch that kernfit knows accepts {name} for an extension."),
                match name.strip_suffix('f') {
                    Some(plain) => format!("Write {plain}, which serves the same GPUs."),
                    None => "Write an older target whose number begins alike, such as 8.6 for 8.8. Its code runs on that GPU too.".to_owned(),
                },
            ),
            (Some([Some(first), _]), Some(version)) if version < first => (
                format!("PyTorch {version} does not accept {name} for an extension; it does from release {first} on."),
                format!("Build with PyTorch {first} or later, or leave it out."),
            ),
            (Some([_, Some(last)]), version) if version.is_none_or(|version| version > last) => (
                format!("PyTorch accepts {name} for an extension only up to release {last}."),
                format!("Leave it out. If the build uses PyTorch {last} or older, say so with --torch {last}."),
            ),
            _ => return None,
        };
        let fix =
            format!("{fix} If PyTorch's own CMake files read the list, add --dialect torch-cmake.");
        Some(Finding::new(rules::TARGET_REFUSED, message, fix))
    }

    /// Whether a list that is planned for it may have `target`.
    pub(crate) fn takes(self, target: &Target) -> bool {
        !is_generic(target) && self.refusal(target).is_none()
    }

    /// What is wrong with `target` in a list that was given to it.
    pub(crate) fn objection(self, target: &Target) -> Option<Finding> {
        if !is_generic(target) {
            return self.refusal(target);
        }
        let message = format!(
            "{target} stands for a whole family of GPUs. Some projects, such as vLLM, accept only single GPUs' targets in PYTORCH_ROCM_ARCH, and refuse it."
        );
        let fix = "Name the target of each GPU in its place, such as gfx1100.";
        Some(Finding::new(rules::TARGET_REFUSED, message, fix).with_severity(Severity::Warning))
    }
}

/// Whether the target stands for a family of AMD processors.
pub(crate) fn is_generic(target: &Target) -> bool {
    matches!(target, Target::Gfx(id) if id.is_generic())
}
