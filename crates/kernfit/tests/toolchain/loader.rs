//! `check`'s libraries and symbols, against the real dynamic loader.

use std::{fs, path::Path, process::Command};

use serde_json::json;

use crate::{
    support::{json, repository},
    tools::{cuda12, gencodes, output},
};

const SITE: &str = "opt/venv/lib/python3.12/site-packages";
const DLOPEN: &str = "#include <dlfcn.h>\n#include <stdio.h>\nint main(int count, char **paths) {
  for (int i = 1; i < count; i++) if (!dlopen(paths[i], RTLD_NOW)) return puts(dlerror()), 1; }";

/// A file system that is both run from and packed as an image.
struct Tree<'a> {
    folder: tempfile::TempDir,
    kernels: &'a Path,
}

impl Tree<'_> {
    fn path(&self, file: &str) -> String {
        format!("{}/root/{SITE}/{file}", self.folder.path().display())
    }

    /// Builds `file`, whose first folder names its package. `@FILE` among `flags` links another, and
    /// `=NAME` gives all its symbols that version.
    fn library(&self, file: &str, flags: &str) {
        let (package, name) = file.split_once('/').unwrap();
        let record = self.path(&format!("{package}-1.dist-info/RECORD"));
        for path in [&record, &self.path(file)] {
            fs::create_dir_all(Path::new(path).parent().unwrap()).unwrap();
        }
        fs::write(
            &record,
            fs::read_to_string(&record).unwrap_or_default() + file + ",,\n",
        )
        .unwrap();
        let mut gcc = Command::new("gcc");
        gcc.args([
            "-shared",
            "-fPIC",
            "-Wl,--no-as-needed",
            &format!("-Wl,-soname,{name}"),
            "-o",
            &self.path(file),
        ]);
        gcc.arg(repository().join("tests/fixtures/src/links.c"));
        for flag in flags.split(' ') {
            match flag.split_at(1) {
                ("@", other) => gcc.arg(self.path(other)),
                ("=", version) => {
                    let script = self.folder.path().join("versions.map");
                    fs::write(&script, format!("{version} {{ global: *; }};")).unwrap();
                    gcc.arg(format!("-Wl,--version-script={}", script.display()))
                }
                _ if flag == "kernels" => {
                    gcc.args(["-DWITH_KERNELS", "-lstdc++"]).arg(self.kernels)
                }
                _ => gcc.arg(flag),
            };
        }
        output(&mut gcc);
    }

    /// The image's `LD_LIBRARY_PATH` is `folder` of site-packages.
    fn image(&self, folder: &str) -> String {
        let place = self.folder.path();
        let configuration = json!({"os": "linux", "architecture": "amd64", "config": {"Env": [format!("LD_LIBRARY_PATH=/{SITE}/{folder}")]}});
        fs::write(place.join("c.json"), configuration.to_string()).unwrap();
        fs::write(
            place.join("manifest.json"),
            json!([{"Config": "c.json", "Layers": ["layer.tar"]}]).to_string(),
        )
        .unwrap();
        output(
            Command::new("tar")
                .current_dir(place)
                .args(["cf", "layer.tar", "-C", "root", "."]),
        );
        output(Command::new("tar").current_dir(place).args([
            "czf",
            "image.tgz",
            "c.json",
            "manifest.json",
            "layer.tar",
        ]));
        place.join("image.tgz").display().to_string()
    }
}

const RUNPATH: &str = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/../blas:$ORIGIN/../sparse";
const RPATH: &str = "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../blas:$ORIGIN/../sparse";
const BLAS: &str = "blas/libcublas.so.12";
const OTHER_BLAS: &str = "other/libcublas.so.12";

/// Makes `ops/libops.so` and the libraries around it.
type Relation = fn(&Tree<'_>);

/// `ops` is linked to a cuBLAS that has `cublasNew` in the version `V2`.
fn linked(tree: &Tree<'_>, flags: &str) {
    tree.library(BLAS, "-DDEFINES=cublasNew =V2");
    tree.library(
        "ops/libops.so",
        format!("kernels -DCALLS=cublasNew @{BLAS} {flags}").trim(),
    );
}

/// `ops` links cuSPARSE, which links cuBLAS and has no search path of its own.
fn through_another(tree: &Tree<'_>, flags: &str) {
    tree.library(BLAS, "-DDEFINES=cublasNew");
    tree.library(
        "sparse/libcusparse.so.12",
        &format!("-DDEFINES=cusparseCreate -DCALLS=cublasNew @{BLAS}"),
    );
    tree.library(
        "ops/libops.so",
        &format!("kernels -DCALLS=cusparseCreate @sparse/libcusparse.so.12 {flags}"),
    );
}

const RELATIONS: [(&str, Option<&str>, Relation); 16] = [
    ("found", None, |tree| linked(tree, RUNPATH)),
    ("missing", Some("library-missing"), |tree| {
        linked(tree, RUNPATH);
        fs::remove_file(tree.path(BLAS)).unwrap();
        fs::write(tree.path("blas-1.dist-info/RECORD"), "").unwrap();
    }),
    ("another major version", Some("library-missing"), |tree| {
        linked(tree, RUNPATH);
        fs::remove_file(tree.path(BLAS)).unwrap();
        fs::write(tree.path("blas-1.dist-info/RECORD"), "").unwrap();
        tree.library("blas/libcublas.so.11", "-DDEFINES=cublasNew =V2");
    }),
    ("on no path", Some("library-missing"), |tree| {
        linked(tree, "")
    }),
    ("a lost symbol", Some("symbol-missing"), |tree| {
        linked(tree, RUNPATH);
        tree.library(BLAS, "-DDEFINES=cublasOld =V2");
    }),
    ("a lost version", Some("symbol-missing"), |tree| {
        linked(tree, RUNPATH);
        tree.library(BLAS, "-DDEFINES=cublasNew =V1");
    }),
    (
        "a lost symbol without a version",
        Some("symbol-missing"),
        |tree| {
            through_another(tree, RPATH);
            tree.library(BLAS, "-DDEFINES=cublasOld");
        },
    ),
    ("a lost weak symbol", None, |tree| {
        linked(tree, &format!("-DWEAKLY {RUNPATH}"));
        tree.library(BLAS, "-DDEFINES=cublasOld =V2");
    }),
    ("RPATH is inherited", None, |tree| {
        through_another(tree, RPATH)
    }),
    ("RUNPATH is not", Some("library-missing"), |tree| {
        through_another(tree, RUNPATH)
    }),
    ("RPATH outranks LD_LIBRARY_PATH", None, |tree| {
        linked(tree, RPATH);
        tree.library(OTHER_BLAS, "-DDEFINES=cublasOld =V2");
    }),
    (
        "LD_LIBRARY_PATH outranks RUNPATH",
        Some("symbol-missing"),
        |tree| {
            linked(tree, RUNPATH);
            tree.library(OTHER_BLAS, "-DDEFINES=cublasOld =V2");
        },
    ),
    ("LD_LIBRARY_PATH alone", None, |tree| {
        linked(tree, "");
        tree.library(OTHER_BLAS, "-DDEFINES=cublasNew =V2");
    }),
    ("through a link to a folder", None, |tree| {
        linked(tree, "-Wl,-rpath,$ORIGIN/../linked");
        std::os::unix::fs::symlink("blas", tree.path("linked")).unwrap();
    }),
    ("preloaded by a framework", None, |tree| {
        linked(tree, "");
        tree.library(
            "torch/libtorch_cuda.so",
            &format!("kernels @{BLAS} {RPATH}"),
        );
    }),
    (
        "beside a framework that does not load it",
        Some("library-missing"),
        |tree| {
            linked(tree, "");
            tree.library("torch/libtorch_cuda.so", "kernels");
        },
    ),
];

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn check_finds_what_dlopen_finds() {
    let scratch = tempfile::tempdir().unwrap();
    let [kernels, source, dlopen] =
        ["kernels.o", "dlopen.c", "dlopen"].map(|name| scratch.path().join(name));
    let mut nvcc = Command::new(cuda12("nvcc"));
    nvcc.args(["-ccbin", "/usr/bin/g++", "-Xcompiler", "-fPIC", "-c", "-o"])
        .arg(&kernels)
        .args(gencodes("sm_80"));
    output(nvcc.arg(repository().join("tests/fixtures/src/general.cu")));
    fs::write(&source, DLOPEN).unwrap();
    output(Command::new("gcc").arg(&source).arg("-o").arg(&dlopen));

    for (relation, rule, make) in RELATIONS {
        let tree = Tree {
            folder: tempfile::tempdir().unwrap(),
            kernels: &kernels,
        };
        make(&tree);
        let imported = ["torch/libtorch_cuda.so", "ops/libops.so"].map(|file| tree.path(file));
        let mut loader = Command::new(&dlopen);
        loader
            .args(imported.iter().filter(|path| Path::new(path).exists()))
            .env("LD_LIBRARY_PATH", tree.path("other"));
        let loaded = loader.output().unwrap();
        let complaint = String::from_utf8_lossy(&loaded.stdout);
        assert_eq!(
            loaded.status.success(),
            rule.is_none(),
            "{relation}: {complaint}"
        );

        let (_, report) = json(["check", &tree.image("other"), "--gpu", "A100"]);
        let findings = report["findings"].as_array().unwrap().iter();
        let found: Vec<_> = findings
            .filter(|finding| finding["severity"] == "error")
            .map(|finding| finding["rule"].as_str().unwrap())
            .collect();
        assert_eq!(
            found,
            Vec::from_iter(rule),
            "{relation}: {complaint}\n{report:#}"
        );
    }
}
