//! What is to be mended.

use std::path::Path;

use kernfit_catalogue::Reader;
use kernfit_model::{Host, Inventory, Preload, Requirement, Stack};

use crate::Question;

/// A stack, and all that a fix for it has to respect.
pub struct Case<'a> {
    /// As it is.
    pub stack: &'a Stack,
    /// The GPUs and the Python. Its requirements are the user's pins.
    pub question: &'a Question,
    /// Without the network, only the catalogue is searched.
    pub reader: &'a Reader,
    /// The packages that are to be installed as well.
    pub additions: &'a [Requirement],
    /// The libraries that are to be loaded ahead in any case.
    pub preloads: &'a [Preload],
    /// The environment's folder, if it is on this machine.
    pub folder: Option<&'a Path>,
    /// Whether only a whole cure is of use, and a wait is not. That is so for the advice of `check`.
    pub is_hurried: bool,
    /// What the machine has for the stack after a change.
    pub host: &'a (dyn Fn(&mut Inventory) -> Option<Host> + Sync),
}
