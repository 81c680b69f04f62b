//! Which jobs cover which. The burden of proof is on the cover: whatever differs is named, and only
//! a few kinds of difference leave a job covered.

pub mod coverage;
mod differences;
mod nearest;
mod pair;
pub mod selection;
