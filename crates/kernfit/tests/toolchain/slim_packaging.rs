//! Slimmed libraries under the tools that package them, in orders that a seeded generator picks.
//!
//! Some orders break any library. So each is applied to the input too, and what the input survives,
//! the slimmed library has to.

use std::{env, fs, path::PathBuf, process::Command};

use crate::{
    making::{distribution, members, noise, zip},
    slim::Workshop,
    slim_links::{LLD, workshop},
    tools::{llvm, root},
};

const LONGEST_ORDER: usize = 6;
/// `KERNFIT_ORDERS=500` searches for longer.
const ORDERS_FOR_EACH_LIBRARY: usize = 25;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Debian's patchelf and the newest differ in how they make room.
    Patchelf {
        is_new: bool,
        arguments: &'static str,
    },
    Strip(&'static str),
    LlvmStrip,
    Objcopy(&'static str),
    Auditwheel,
}

const fn patchelf(is_new: bool, arguments: &'static str) -> Step {
    Step::Patchelf { is_new, arguments }
}

const STEPS: [Step; 14] = [
    patchelf(true, "--add-rpath $ORIGIN/../ops.libs"),
    patchelf(true, "--add-needed libm.so.6"),
    patchelf(true, "--set-soname libops-0123abcd.so.1"),
    patchelf(
        true,
        "--force-rpath --set-rpath $ORIGIN:$ORIGIN/../../nvidia/cublas/lib",
    ),
    patchelf(true, "--remove-rpath"),
    patchelf(false, "--add-rpath $ORIGIN/../lib"),
    patchelf(false, "--add-needed libdl.so.2"),
    Step::Strip(""),
    Step::Strip("--strip-debug"),
    Step::Strip("--strip-unneeded --remove-section=.comment"),
    Step::LlvmStrip,
    Step::Objcopy(""),
    Step::Objcopy("--add-gnu-debuglink=loader"),
    Step::Objcopy("--compress-debug-sections"),
];
/// Real libraries broke under these. auditwheel takes a second, so it is not left to chance.
const KNOWN_ORDERS: [&[Step]; 5] = [
    &[STEPS[0], STEPS[7]],
    &[STEPS[3], STEPS[1], STEPS[7]],
    &[STEPS[7], STEPS[0], STEPS[7]],
    &[STEPS[0], STEPS[2], STEPS[7]],
    &[STEPS[10], Step::Auditwheel, STEPS[0], STEPS[7]],
];

fn packaging(tool: &str) -> PathBuf {
    root().join("packaging/bin").join(tool)
}

/// Its standard output, if it succeeds.
fn attempt(shop: &Workshop, tool: PathBuf, arguments: &str) -> Option<String> {
    let search_path = format!("{}:{}", packaging("").display(), env::var("PATH").unwrap());
    let mut command = Command::new(&tool);
    command
        .args(arguments.split_whitespace())
        .current_dir(shop.path(""));
    command
        .env("LD_LIBRARY_PATH", shop.path(""))
        .env("PATH", search_path);
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{tool:?}: {error}; run scripts/install-tools"));
    output
        .status
        .success()
        .then(|| String::from_utf8(output.stdout).unwrap())
}

/// auditwheel copies `libhelper.so` into the wheel, and patches `ops/later.so` to find it there.
fn repair(shop: &Workshop) -> Option<String> {
    let name = "ops-1-py3-none-linux_x86_64.whl";
    let mut files = distribution("ops", "1", "", &[("ops/later.so", "")]);
    files[0].1 = shop.read("ops/later.so");
    let tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n";
    files.extend(members(&[("ops-1.dist-info/WHEEL", tags)]));
    fs::write(shop.path(name), zip(&files)).unwrap();
    attempt(
        shop,
        packaging("auditwheel"),
        &format!("repair -w repaired {name}"),
    )?;
    let repaired = fs::read_dir(shop.path("repaired"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let mut wheel = zip::ZipArchive::new(fs::File::open(&repaired).unwrap()).unwrap();
    wheel.extract(shop.path("")).unwrap();
    fs::remove_file(repaired).unwrap();
    Some(shop.run("patchelf", "--print-needed ops/later.so"))
        .filter(|needed| needed.contains("libhelper-"))
}

/// What loading a copy of `library` prints after `order`. `None` if a tool or the loader fails.
fn survives(shop: &Workshop, library: &str, order: &[Step]) -> Option<String> {
    fs::copy(shop.path(library), shop.path("ops/later.so")).unwrap();
    for step in order {
        let (tool, arguments) = match *step {
            Step::Patchelf {
                is_new: true,
                arguments,
            } => (packaging("patchelf"), arguments),
            Step::Patchelf { arguments, .. } => ("/usr/bin/patchelf".into(), arguments),
            Step::Strip(arguments) => ("strip".into(), arguments),
            Step::LlvmStrip => (llvm("llvm-strip"), ""),
            Step::Objcopy(arguments) => ("objcopy".into(), arguments),
            Step::Auditwheel => {
                repair(shop)?;
                continue;
            }
        };
        attempt(shop, tool, &format!("{arguments} ops/later.so"))?;
    }
    attempt(shop, shop.path("loader"), "ops/later.so")
}

fn seeded_order(seed: &str) -> Vec<Step> {
    let dice = noise(seed, 1 + LONGEST_ORDER);
    let length = 2 + usize::from(dice[0]) % (LONGEST_ORDER - 1);
    dice[1..=length]
        .iter()
        .map(|die| STEPS[usize::from(*die) % STEPS.len()])
        .collect()
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn a_slimmed_library_survives_every_order_of_tools_that_its_input_survives() {
    let shop = workshop();
    fs::create_dir(shop.path("ops")).unwrap();
    shop.nvcc("a", "sm_75 sm_80 sm_90", "-c -o a.o");
    shop.hip("b", "gfx90a,gfx942", "-o b.o");
    shop.run(
        "gcc",
        "-shared -fPIC -Wl,-soname,libhelper.so loader.c -o libhelper.so",
    );
    let count =
        env::var("KERNFIT_ORDERS").map_or(ORDERS_FOR_EACH_LIBRARY, |count| count.parse().unwrap());
    let (mut survived, mut repaired, mut broken) = (0, 0, Vec::new());
    for linker in ["-fuse-ld=bfd", "-fuse-ld=gold", LLD] {
        // The libraries in wheels have mostly been through patchelf already.
        for earlier in [&[][..], &[STEPS[5], STEPS[0]]] {
            let inputs = "a.o b.o runtime.o -Wl,--no-as-needed libhelper.so";
            shop.run("g++", &format!("-shared {linker} {inputs} -o linked.so"));
            assert_eq!(
                survives(&shop, "linked.so", earlier).unwrap(),
                "sm_75 sm_80 sm_90\ngfx90a gfx942\n"
            );
            fs::rename(shop.path("ops/later.so"), shop.path("whole.so")).unwrap();
            shop.slim("whole.so --gpu H100,MI300X -o slim.so");
            assert!(shop.read("slim.so").len() + 200_000 < shop.read("whole.so").len());
            let seeded = (0..count)
                .map(|number| seeded_order(&format!("{linker} {} {number}", earlier.len())));
            for order in KNOWN_ORDERS.map(<[Step]>::to_vec).into_iter().chain(seeded) {
                if survives(&shop, "slim.so", &order).as_deref() == Some("sm_90\ngfx942\n") {
                    survived += 1;
                    repaired +=
                        usize::from(order.iter().any(|step| matches!(step, Step::Auditwheel)));
                } else if survives(&shop, "whole.so", &order).is_some() {
                    broken.push(format!("{linker}, {earlier:?}, slim, {order:?}"));
                }
            }
        }
    }
    assert!(
        broken.is_empty(),
        "{survived} survived, and these did not: {broken:#?}"
    );
    assert!(
        survived > 3 * count && repaired >= 3,
        "{survived} survived, {repaired} with auditwheel"
    );
}
