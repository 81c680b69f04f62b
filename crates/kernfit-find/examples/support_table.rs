//! Works out `data/support.txt` again, after the catalogue or the judge has changed.

use kernfit_catalogue as catalogue;
use kernfit_find::support;

fn main() -> std::io::Result<()> {
    let covered = catalogue::all().filter(|release| catalogue::covers(release.name));
    let lines: String = covered.map(support::worked_out_line).collect();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/data/support.txt");
    std::fs::write(path, format!("name\tversion\tgpus\n{lines}"))
}
