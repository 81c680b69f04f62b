//! Where the options of each long command keep their monitor, so that a front can set it alike in all.

use super::{
    CheckOptions, DiffOptions, FindOptions, FixOptions, InitOptions, InspectOptions, SlimOptions,
    SupportOptions, UnusedKernelsOptions,
};
use crate::Monitor;

macro_rules! monitored_while_reading {
    ($($options:ty),*) => {$(
        impl AsMut<Monitor> for $options {
            fn as_mut(&mut self) -> &mut Monitor {
                &mut self.reading.monitor
            }
        }
    )*};
}

monitored_while_reading!(
    CheckOptions,
    DiffOptions,
    FindOptions,
    FixOptions,
    InitOptions,
    InspectOptions,
    SupportOptions,
    UnusedKernelsOptions
);

impl AsMut<Monitor> for SlimOptions {
    fn as_mut(&mut self) -> &mut Monitor {
        &mut self.monitor
    }
}
