//! Where a file is.

use std::path::Path;

use crate::search_paths::Root;

/// Where a file is: on disk, and within what it was found in.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub path: String,
    pub member: Option<String>,
    pub relative: String,
    pub is_folder: bool,
}

impl Place {
    pub fn root(&self) -> Root {
        if self.is_folder {
            Root::of_folder(&self.path)
        } else {
            Root::Elsewhere
        }
    }

    pub fn child(&self, name: &str) -> Self {
        let (path, member) = match (&self.member, self.is_folder) {
            (_, true) => (
                Path::new(&self.path)
                    .join(name)
                    .to_string_lossy()
                    .into_owned(),
                None,
            ),
            (None, false) => (self.path.clone(), Some(name.to_owned())),
            (Some(outer), false) => (self.path.clone(), Some(format!("{outer}/{name}"))),
        };
        Self {
            path,
            member,
            relative: name.to_owned(),
            is_folder: false,
        }
    }
}
