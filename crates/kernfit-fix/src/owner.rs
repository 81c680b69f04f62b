//! Which tool keeps a stack, and so has to make the change.

use std::path::{Path, PathBuf};

use kernfit_packaging::Project;

/// What decides which packages a stack has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    /// Nothing but the environment itself.
    Nobody,
    /// The project in this folder, which uv locks.
    Uv(PathBuf),
    /// The project in this folder, which has no lock file.
    Unlocked(PathBuf),
    /// Poetry's project in this folder.
    Poetry(PathBuf),
    /// pixi's project in this folder, and the name of the environment.
    Pixi(PathBuf, String),
    /// This requirements file.
    Requirements(PathBuf),
    /// A file that kernfit does not change.
    Other(PathBuf),
}

fn of_project(folder: &Path) -> Option<Owner> {
    let project = Project::in_folder(folder)?;
    let has = |name| folder.join(name).is_file();
    Some(match folder.to_owned() {
        folder if has("uv.lock") => Owner::Uv(folder),
        folder if has("poetry.lock") || project.is_poetrys() => Owner::Poetry(folder),
        folder => Owner::Unlocked(folder),
    })
}

impl Owner {
    /// That of the environment in `folder`.
    pub fn of_environment(folder: &Path) -> Self {
        let folder = std::path::absolute(folder).unwrap_or(folder.to_owned());
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let parent = folder.parent().unwrap_or(&folder);
        if let Some(project) = parent
            .ancestors()
            .nth(2)
            .filter(|_| parent.ends_with(".pixi/envs"))
        {
            return Self::Pixi(project.to_owned(), name.into_owned());
        }
        let here = std::env::current_dir().unwrap_or_default();
        let is_named = std::env::var_os("UV_PROJECT_ENVIRONMENT")
            .is_some_and(|named| here.join(named) == folder);
        let owner = match () {
            () if name == ".venv" => of_project(parent),
            () if is_named || parent.ends_with("pypoetry/virtualenvs") => of_project(&here),
            () => None,
        };
        // Without a lock file, no sync would undo a change.
        let is_locked = |owner: &Self| owner.files().iter().skip(1).any(|file| file.is_file());
        owner.filter(is_locked).unwrap_or(Self::Nobody)
    }

    /// That of a file of `-r`.
    pub fn of_file(file: &Path) -> Self {
        let whole = std::path::absolute(file).unwrap_or(file.to_owned());
        let (folder, name) = (
            whole.parent().unwrap_or(&whole),
            whole.file_name().unwrap_or_default().to_string_lossy(),
        );
        let owner = match &*name {
            _ if !file.is_file() => None,
            "pyproject.toml" | "uv.lock" | "poetry.lock" => of_project(folder),
            _ if name.ends_with(".txt") || name.ends_with(".in") => {
                Some(Self::Requirements(file.to_owned()))
            }
            _ => None,
        };
        owner.unwrap_or(Self::Other(file.to_owned()))
    }

    /// The files that a fix may change. The first states the user's requirements.
    pub fn files(&self) -> Vec<PathBuf> {
        let within = |folder: &PathBuf, names: &str| {
            names.split(' ').map(|name| folder.join(name)).collect()
        };
        match self {
            Self::Nobody | Self::Other(_) => Vec::new(),
            Self::Uv(folder) | Self::Unlocked(folder) => within(folder, "pyproject.toml uv.lock"),
            Self::Poetry(folder) => within(folder, "pyproject.toml poetry.lock"),
            Self::Pixi(folder, _) => within(folder, "pixi.toml pyproject.toml pixi.lock"),
            Self::Requirements(file) => vec![file.clone()],
        }
    }

    /// conda's packages that a pixi project requires in all its environments.
    pub(crate) fn pixis_dependencies(&self) -> Vec<String> {
        let stated = |file: &PathBuf| {
            let all: toml::Table = std::fs::read_to_string(file).ok()?.parse().ok()?;
            let own = match all.get("tool").and_then(|tool| tool.get("pixi")) {
                Some(pixi) => pixi.get("dependencies"),
                None => all.get("dependencies"),
            };
            Some(own?.as_table()?.keys().cloned().collect())
        };
        self.files().iter().find_map(stated).unwrap_or_default()
    }

    /// The folder of a project whose requirements are Python's.
    pub fn project(&self) -> Option<&Path> {
        match self {
            Self::Uv(folder) | Self::Unlocked(folder) | Self::Poetry(folder) => Some(folder),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pixis_dependencies_are_read_from_either_manifest() {
        for (file, table) in [
            ("pixi.toml", "dependencies"),
            ("pyproject.toml", "tool.pixi.dependencies"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let text = format!(
                "\u{feff}[{table}]\r\ncuda-nvrtc = '>=13.2,<14'\r\n[feature.test.dependencies]\r\npytest = '*'\r\n"
            );
            std::fs::write(folder.path().join(file), text).unwrap();
            let owner = Owner::of_environment(&folder.path().join(".pixi/envs/default"));
            assert_eq!(owner.pixis_dependencies(), ["cuda-nvrtc"], "{file}");
        }
    }
}
