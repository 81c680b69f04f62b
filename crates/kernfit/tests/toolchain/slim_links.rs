//! Slimmed files in a running process: what every linker wrote, and what later tools make of it.

use std::fs;

use crate::{
    slim::Workshop,
    support::each,
    tools::{cuda12, llvm},
};

pub const LLD: &str = "-fuse-ld=lld -B/usr/lib/llvm-22/bin";
const RELR: &str = "-Wl,-z,pack-relative-relocs";
const FLEET: &str = "--gpu H100,MI300X";

pub fn workshop() -> Workshop {
    let shop = Workshop::new();
    shop.run("g++", "-O1 -fPIC -c runtime.cpp");
    shop.run("gcc", "loader.c -o loader");
    shop
}

/// The targets of each container, as the process finds them. Printing each throws and catches.
fn registered(shop: &Workshop, file: &str, is_library: bool) -> Vec<String> {
    let printed = match is_library {
        true => shop.run(shop.path("loader"), &format!("./{file}")),
        false => shop.run(shop.path(file), ""),
    };
    printed.lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn every_linkers_output_loads_and_throws_also_after_strip_and_patchelf() {
    let shop = workshop();
    shop.nvcc("a", "sm_75 sm_80 sm_90", "-c -o a.o");
    shop.nvcc("b", "sm_80 sm_90", "-c -o b.o");
    shop.hip("c", "gfx1100,gfx90a,gfx942", "-o c.o");
    shop.hip("d", "gfx90a,gfx942", "-o d.o");
    let long_path = format!("--set-rpath /{}", "long".repeat(100));
    let linkers = ["-fuse-ld=bfd", "-fuse-ld=gold", LLD];
    let kinds = ["-shared", "-pie loader.c", "-no-pie loader.c"];
    let mut links: Vec<_> = linkers
        .iter()
        .flat_map(|linker| kinds.map(|kind| (format!("{kind} {linker}"), false)))
        .collect();
    links.extend([
        (format!("-shared {RELR}"), false),
        (format!("-shared {RELR} {LLD}"), false),
        (format!("-pie loader.c {RELR}"), false),
        (
            "-shared -Wl,-z,noseparate-code -Wl,--hash-style=both".to_owned(),
            false,
        ),
        (
            "-shared -Wl,-z,max-page-size=65536 -Wl,--build-id=none".to_owned(),
            false,
        ),
        ("-shared".to_owned(), true),
        ("-pie loader.c".to_owned(), true),
    ]);
    for (link, is_patched) in links {
        let is_library = link.starts_with("-shared");
        shop.run(
            "g++",
            &format!("-x c {link} -x none a.o b.o c.o d.o runtime.o -o whole"),
        );
        if is_patched {
            shop.run("patchelf", &format!("{long_path} whole"));
        }
        assert_eq!(
            registered(&shop, "whole", is_library)[0],
            "sm_75 sm_80 sm_90"
        );
        let report = shop.slim(&format!("whole {FLEET} -o slim"));
        assert_eq!(
            each(&report["files"], "action"),
            ["slimmed"],
            "{link}: {report}"
        );
        assert!(
            shop.read("slim").len() + 300_000 < shop.read("whole").len(),
            "{link}"
        );
        assert_eq!(shop.cuobjdump("slim"), "sm_90 sm_90", "{link}");
        shop.slim(&format!("slim {FLEET} -o twice"));
        assert!(shop.read("twice") == shop.read("slim"), "{link}");

        for (tool, arguments) in [
            ("true".into(), ""),
            ("strip".into(), ""),
            (llvm("llvm-strip"), ""),
            ("patchelf".into(), &format!("{long_path}/longer")),
        ] {
            fs::copy(shop.path("slim"), shop.path("later")).unwrap();
            shop.run(&tool, &format!("{arguments} later"));
            let found = registered(&shop, "later", is_library);
            assert_eq!(
                found,
                ["sm_90", "sm_90", "gfx942", "gfx942"],
                "{link}, then {}",
                tool.display()
            );
            let has_record = shop.run("readelf", "-SW later").contains(".kernfit.slim");
            assert!(has_record, "{link}, then {}", tool.display());
        }
    }
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn slimmed_objects_and_archives_link_and_a_slimmed_file_slims_further() {
    let shop = workshop();
    shop.nvcc("a", "sm_75 sm_80 sm_90", "-c -o a.o");
    shop.nvcc(
        "b",
        "sm_75 sm_80 sm_90",
        "-c -o a_member_with_a_long_name.o",
    );
    shop.run("ld", "-r a.o a_member_with_a_long_name.o -o joined.o");
    shop.run("ar", "rc whole.a a.o runtime.o a_member_with_a_long_name.o");
    shop.slim("joined.o --gpu A100,H100 -o slim.o");
    shop.slim("whole.a --gpu A100,H100 -o slim.a");
    // The archive's members are found through its symbol index.
    for inputs in [
        "slim.o runtime.o",
        "-u _Z8lookup_aPi -u _Z8lookup_bPi slim.a",
    ] {
        for linker in ["-fuse-ld=bfd", LLD] {
            shop.run("g++", &format!("-shared {linker} {inputs} -o two.so"));
            assert_eq!(
                registered(&shop, "two.so", true),
                ["sm_80 sm_90"; 2],
                "{inputs}"
            );
        }
    }
    shop.run("g++", "-shared joined.o runtime.o -o whole.so");
    shop.slim("whole.so --gpu A100,H100 -o two.so");
    shop.slim("two.so --gpu H100 -o one.so");
    assert!(shop.read("one.so").len() + 150_000 < shop.read("two.so").len());
    shop.run("strip", "one.so");
    assert_eq!(registered(&shop, "one.so", true), ["sm_90"; 2]);
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn relocatable_device_code_is_slimmed_before_and_after_its_link() {
    let shop = workshop();
    let link = |targets: &str, objects: &str, library: &str| {
        shop.run(cuda12("nvcc"), &format!("-ccbin /usr/bin/g++ -Xcompiler -fPIC -dlink -cudadevrt none {targets} {objects} -o link.o"));
        shop.run(
            "g++",
            &format!("-shared {objects} link.o runtime.o -o {library}"),
        );
    };
    for name in ["a", "b"] {
        shop.nvcc(
            name,
            "sm_80 sm_90",
            &format!("-rdc=true -no-compress -c -o {name}.o"),
        );
        shop.slim(&format!("{name}.o --gpu H100 -o slim-{name}.o"));
    }
    link("-arch=sm_90", "slim-a.o slim-b.o", "relinked.so");
    link(
        "-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90",
        "a.o b.o",
        "whole.so",
    );
    shop.slim("whole.so --gpu H100 -o slim.so");
    for library in ["relinked.so", "slim.so"] {
        assert_eq!(shop.cuobjdump(library), "sm_90 sm_90 sm_90");
        assert_eq!(registered(&shop, library, true), ["sm_90"]);
    }
    assert!(shop.read("slim.so").len() < shop.read("relinked.so").len() + 16_384);
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn a_container_that_machine_code_reaches_stays_where_it_is() {
    let shop = workshop();
    shop.nvcc("a", "sm_80 sm_90", "-fatbin -o kernel.fatbin");
    for (inside, expected, rule) in [
        (0, "sm_90", "rewritten-in-place"),
        (16, "sm_80 sm_90", "left-whole"),
    ] {
        shop.run(
            "g++",
            &format!("-shared -DINSIDE={inside} by_code.S runtime.o -o x86.so"),
        );
        shop.run(
            llvm("clang"),
            &format!("--target=aarch64-linux-gnu -DINSIDE={inside} -c by_code.S -o arm.o"),
        );
        shop.run(llvm("ld.lld"), "-shared arm.o -o arm.so");
        for library in ["x86.so", "arm.so"] {
            let report = shop.slim(&format!("{library} --gpu H100 -o slim-{library}"));
            assert!(
                each(&report["findings"], "rule").contains(&rule),
                "{library}: {report}"
            );
            assert_eq!(
                shop.cuobjdump(&format!("slim-{library}")),
                format!("sm_90 {expected}")
            );
        }
        assert_eq!(registered(&shop, "slim-x86.so", true), [expected]);
    }
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn a_container_without_a_pointer_moves_only_if_it_has_no_kernels() {
    let shop = Workshop::new();
    shop.nvcc("a", "sm_80 sm_90", "-fatbin -o kernel.fatbin");
    fs::write(shop.path("kernel.cu"), "").unwrap();
    shop.nvcc("a", "sm_80 sm_90", "-fatbin -o empty.fatbin");
    for (middle, action) in [("empty", "slimmed"), ("kernel", "in-place")] {
        let define = format!("-DMIDDLE=\"{middle}.fatbin\"");
        shop.run(
            "gcc",
            &format!("-shared {define} unregistered.S -o whole.so"),
        );
        let report = shop.slim("whole.so --gpu H100 -o slim.so");
        assert_eq!(each(&report["files"], "action"), [action]);
        assert_eq!(shop.cuobjdump("slim.so"), "sm_90 sm_90 sm_90");
    }
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn code_that_the_driver_links_from_ptx_keeps_its_container() {
    let shop = workshop();
    shop.nvcc("a", "sm_75 compute_75", "-rdc=true -c -o a.o");
    let link =
        "-ccbin /usr/bin/g++ -Xcompiler -fPIC -dlink -cudadevrt none -arch=sm_75 a.o -o link.o";
    shop.run(cuda12("nvcc"), link);
    shop.run("g++", "-shared a.o link.o runtime.o -o whole.so");
    shop.slim("whole.so --gpu H100 --empty-containers -o slim.so");
    // The linked machine code, and the PTX that it was linked from.
    assert_eq!(shop.cuobjdump("slim.so"), "sm_75 sm_75");
}
