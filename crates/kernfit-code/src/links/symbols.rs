//! Gathering a file's symbols, whatever its format.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_model::{Call, Exports, Imports, Links, is_system_library};

/// Gathers a file's symbols as its tables are walked.
#[derive(Default)]
pub(super) struct Symbols<'a> {
    imports: BTreeMap<(Option<&'a str>, Option<&'a str>), Vec<String>>,
    exports: Vec<u32>,
    calls: BTreeSet<Call>,
    is_python_module: bool,
}

impl<'a> Symbols<'a> {
    pub fn import(&mut self, name: &[u8], library: Option<&'a str>, version: Option<&'a str>) {
        self.calls.extend(Call::named(name));
        let is_pythons = name.starts_with(b"Py") || name.starts_with(b"_Py");
        if !is_pythons && !library.is_some_and(is_system_library) {
            let symbols = self.imports.entry((library, version)).or_default();
            symbols.push(String::from_utf8_lossy(name).into_owned());
        }
    }

    /// `version` is `None` in a file without versions, and empty for a symbol without one.
    pub fn export(&mut self, name: &[u8], version: Option<&str>) {
        // A compiler or the OpenCL loader may be linked in.
        self.calls.extend(Call::named(name));
        self.is_python_module |= name.starts_with(b"PyInit_");
        self.exports.push(Exports::hash(name, None));
        self.exports
            .extend(version.map(|version| Exports::hash(name, Some(version))));
    }

    pub fn add_to(self, links: &mut Links) {
        let imports = |((library, version), symbols): ((Option<&str>, Option<&str>), _)| Imports {
            library: library.map(str::to_owned),
            version: version.map(str::to_owned),
            symbols,
        };
        links.imports = self.imports.into_iter().map(imports).collect();
        links.exports = Some(Exports::new(self.exports));
        links.calls = self.calls;
        links.is_python_module = self.is_python_module;
    }
}
