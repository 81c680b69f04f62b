//! The colours of a report, by what they mean.

/// What a piece of text means for the reader, which each renderer shows in its own way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    /// Nothing in particular.
    #[default]
    Plain,
    /// All is well.
    Good,
    /// It is worth a look.
    Caution,
    /// Something is wrong.
    Bad,
    /// It matters less than the text around it.
    Muted,
}
