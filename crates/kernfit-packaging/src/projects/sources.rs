//! `[tool.uv.sources]`: where uv takes a project's requirements from.

use std::{collections::BTreeSet, fs, path::PathBuf};

use kernfit_model::canonical;
use toml::Value;

use super::file::{Project, list, named, texts};
use crate::{
    locks::Selection,
    requirement::Wanted,
    settings::{Installer, Settings},
};

/// `wanted` from its source in the first of `projects` that has one. `chosen` are the extras and groups.
pub(super) fn applied<'a>(
    wanted: Wanted,
    mut projects: impl Iterator<Item = &'a Project>,
    chosen: &BTreeSet<String>,
    selection: &Selection<'_>,
    settings: &mut Settings,
) -> Result<Wanted, String> {
    let found =
        projects.find_map(|one| Some((one, named(one.get("tool.uv.sources"), &wanted.name)?)));
    let Some((project, sources)) = found.filter(|_| settings.installer == Installer::Uv) else {
        return Ok(wanted);
    };
    let conditions = selection.target.conditions(chosen.clone());
    for source in list(Some(sources)) {
        let text = |key| source.get(key).and_then(Value::as_str);
        let is_chosen = |key| text(key).is_none_or(|name| chosen.contains(&canonical(name)));
        if !is_chosen("extra") || !is_chosen("group") || !conditions.meet(text("marker"))? {
            continue;
        }
        if let Some(index) = text("index") {
            settings.pin(&wanted.name, index)?;
            return Ok(wanted);
        }
        let member = source
            .get("workspace")
            .and_then(|_| member_called(&wanted.name, project));
        let folder = member.or(text("path").map(|path| project.folder.join(path)));
        let place = folder.map(|path| path.to_string_lossy().into_owned());
        let place = place
            .or(text("git").map(|git| format!("git+{git}")))
            .or(text("url").map(str::to_owned));
        let place =
            place.ok_or_else(|| format!("the source of {} is not understood", wanted.name))?;
        return wanted.taken_from(&place);
    }
    Ok(wanted)
}

/// The folder of a member of the workspace that `project` is the root of, or lies in.
fn member_called(name: &str, project: &Project) -> Option<PathBuf> {
    let start = std::path::absolute(project.folder.join(".")).ok()?;
    let mut above = start.ancestors().filter_map(Project::in_folder);
    let root = above.find(|one| one.get("tool.uv.workspace").is_some())?;
    let matching = |pattern: &str| {
        pattern
            .split('/')
            .fold(vec![root.folder.clone()], |folders, part| {
                match part.contains('*') {
                    true => folders
                        .iter()
                        .flat_map(fs::read_dir)
                        .flatten()
                        .flatten()
                        .map(|entry| entry.path())
                        .collect(),
                    false => folders.iter().map(|folder| folder.join(part)).collect(),
                }
            })
    };
    let mut folders = texts(root.get("tool.uv.workspace.members"))
        .flat_map(matching)
        .chain([root.folder.clone()]);
    folders.find(|folder| {
        Project::in_folder(folder)
            .and_then(|one| one.name())
            .as_deref()
            == Some(name)
    })
}
