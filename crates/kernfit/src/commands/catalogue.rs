//! `kernfit catalogue`.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use kernfit_catalogue::{Adding, Catalogue};
use kernfit_model::Requirement;
use kernfit_scan::Depth;

use crate::{Error, ErrorKind, error::Classify, files, options::Reading};

/// The options of [`add_to_catalogue`].
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct CatalogueOptions {
    /// Packages, with the versions that are wanted: 'ops>=2', or ops@latest for the newest alone
    #[arg(value_name = "REQUIREMENT", required = true)]
    pub requirements: Vec<String>,
    /// Take only so many of each package's newest releases
    #[arg(long, value_name = "N")]
    pub newest: Option<usize>,
    /// The catalogue to add to [default: your own]
    #[arg(long, value_name = "FILE")]
    pub into: Option<PathBuf>,
    /// How the wheels are found
    #[command(flatten)]
    pub reading: Reading,
}

/// A catalogue that was written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WrittenCatalogue {
    /// Its file.
    pub path: PathBuf,
    /// How many wheels it has.
    pub wheels: usize,
}

/// Has this process use the user's own catalogue, and its tables if they are newer. The program and the
/// Python package do that by themselves. Call it before any other function.
pub fn use_own_catalogue() -> Result<(), Error> {
    kernfit_catalogue::take_up_the_users().of_kind(ErrorKind::Input)
}

fn open(path: &Path) -> Result<Catalogue, Error> {
    Catalogue::open(path).about(ErrorKind::Input, path.display())
}

/// The one at `named`, or else the user's own. It is empty if it is yet to be made.
fn to_change(named: Option<&Path>) -> Result<(PathBuf, Catalogue), Error> {
    let path = named
        .map(Path::to_owned)
        .or_else(kernfit_catalogue::users_file);
    let path = path.ok_or_else(|| {
        Error::usage("there is no place for a catalogue; name one in KERNFIT_CATALOGUE")
    })?;
    let catalogue = if path.exists() {
        open(&path)?
    } else {
        Catalogue::default()
    };
    Ok((path, catalogue))
}

fn write(catalogue: &Catalogue, path: &Path) -> Result<WrittenCatalogue, Error> {
    let bytes = fs::create_dir_all(path.with_file_name("")).and_then(|()| catalogue.bytes());
    files::write_whole(path, &bytes.about(ErrorKind::Output, path.display())?)?;
    Ok(WrittenCatalogue {
        path: path.to_owned(),
        wheels: catalogue.wheels(),
    })
}

/// Reads releases from the index into a catalogue, with the GPU packages that they bring.
pub fn add_to_catalogue(options: &CatalogueOptions) -> Result<WrittenCatalogue, Error> {
    let (path, catalogue) = to_change(options.into.as_deref())?;
    let (reading, before) = (options.reading.options(Depth::Verdict), catalogue.wheels());
    let notify = options
        .reading
        .monitor
        .notify
        .clone()
        .unwrap_or_else(|| Arc::new(|_| {}));
    let mut adding = Adding::to(catalogue, &reading, notify);
    for text in &options.requirements {
        let shown = kernfit_report::secrets::without_secrets(text);
        let wanted = Requirement::of_argument(text).about(ErrorKind::Usage, shown)?;
        let newest = options.newest.or(text.ends_with("@latest").then_some(1));
        adding
            .add(&wanted, newest.unwrap_or(usize::MAX))
            .of_kind(ErrorKind::Resolver)?;
    }
    adding
        .catalogue
        .note_change(adding.catalogue.wheels() > before);
    write(&adding.catalogue, &path)
}

/// Adds the catalogue in `file`, such as that of a later release, to the user's own.
pub fn import_catalogue(file: &Path) -> Result<WrittenCatalogue, Error> {
    let ((path, mut catalogue), other) = (to_change(None)?, open(file)?);
    other
        .ensure_its_tables_fit()
        .about(ErrorKind::Input, file.display())?;
    catalogue.absorb(other);
    write(&catalogue, &path)
}

/// Writes all that this kernfit knows of wheels, GPUs and toolkits to `file`.
pub fn export_catalogue(file: &Path) -> Result<WrittenCatalogue, Error> {
    write(&kernfit_catalogue::in_use().clone().with_tables(), file)
}
