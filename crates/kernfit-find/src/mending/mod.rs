//! The least change that makes a stack pass.
//!
//! Each error of the judge's suggests `moves`. `settling` brings the other packages in line with a move,
//! and the stack that this leaves is judged again. `queue` tries the cheapest first.

mod making;
mod messages;
mod moves;
mod outcome;
mod queue;
mod releases;
mod settling;
mod stack;
mod state;
mod twins;

pub use outcome::{Change, Mending, Standing};
pub use queue::mend;
pub use stack::Case;
