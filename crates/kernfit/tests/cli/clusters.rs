//! Many images on many nodes: the matrix, lists of inputs, `--what-if`, and Slurm.

use serde_json::{Value, json};

use crate::{
    making::{Members, SAMPLE, Scratch, below, check, distribution, gzip, members, sha256, tar},
    server::{Reply, Server},
    support::{assert_follows, command, each, json, kernfit, run},
};

const NODES: &str = "--gpus-from examples/nodes.json";

fn layer(name: &str, library: &str) -> Vec<u8> {
    let package = distribution(name, "1", "", &[(&format!("{name}/lib.so"), library)]);
    gzip(&tar(&below("usr/lib/python3/site-packages", package)))
}

/// The files of an OCI layout of four images on one base. `b` and `c` have the same contents, and `d` deletes the base's package.
fn layout() -> Members {
    let base = layer("base", "@cuda/libops.so");
    let portable = layer("portable", "@cuda/libptx.so");
    let deleting = members(&[
        ("usr/lib/python3/site-packages/.wh.base", ""),
        ("usr/lib/python3/site-packages/.wh.base-1.dist-info", ""),
    ]);
    let text = |text: &str| gzip(&tar(&members(&[("app/main.py", text)])));
    let images = [
        ("a", vec![portable.clone()]),
        ("b", vec![base.clone(), text("1")]),
        ("c", vec![base.clone(), text("2")]),
        ("d", vec![base, portable, gzip(&tar(&deleting))]),
    ];
    let mut files = std::collections::BTreeMap::new();
    let mut add = |bytes: Vec<u8>| {
        let (digest, size) = (sha256(&bytes), bytes.len());
        files.insert(format!("blobs/sha256/{digest}"), bytes);
        json!({"digest": format!("sha256:{digest}"), "size": size})
    };
    let manifests = images.map(|(tag, layers)| {
        let configuration = json!({"os": "linux", "architecture": "amd64", "author": tag});
        let layers = Vec::from_iter(layers.into_iter().map(&mut add));
        let manifest = json!({"config": add(configuration.to_string().into()), "layers": layers});
        let mut descriptor = add(manifest.to_string().into());
        descriptor["annotations"] = json!({"org.opencontainers.image.ref.name": tag});
        descriptor
    });
    let index = json!({"manifests": manifests}).to_string();
    let top = members(&[("index.json", &index), ("oci-layout", "{}")]);
    files.into_iter().chain(top).collect()
}

fn cells(report: &Value) -> Vec<Vec<&str>> {
    let stacks = report["stacks"].as_array().unwrap().iter();
    stacks
        .map(|stack| each(&stack["results"], "verdict"))
        .collect()
}

#[test]
fn each_cell_of_a_layout_is_that_images_answer_alone() {
    let scratch = Scratch::new();
    for path in [
        scratch.folder("images", &layout()),
        scratch.file("images.tar", tar(&layout())),
    ] {
        let (status, report) = check(&path, NODES);
        assert_eq!(status, 1);
        assert_follows(&kernfit(["schema", "check"]).stdout, &report);
        for (stack, tag) in report["stacks"]
            .as_array()
            .unwrap()
            .iter()
            .zip(["a", "b", "c", "d"])
        {
            assert_eq!(stack["input"], format!("{path}:{tag}"));
            let alone = check(&path, &format!("{NODES} --platform {tag}")).1;
            assert_eq!(
                each(&stack["results"], "reason"),
                each(&alone["results"], "reason")
            );
        }
        let (portable, fixed) = (
            ["fails", "native", "fails", "jit"],
            ["native", "native", "fails", "fails"],
        );
        assert_eq!(cells(&report), [portable, fixed, fixed, portable]);
        for form in ["text", "markdown"] {
            let text = kernfit(["check", &path, "--gpu=B200", "--format", form]).stdout;
            assert_eq!(text.matches("has no kernels for").count(), 1, "{text}");
        }
    }
}

#[test]
fn pods_name_their_gpu_images_and_a_shared_layer_is_fetched_once() {
    let files = std::collections::HashMap::<_, _>::from_iter(layout());
    let index: Value = serde_json::from_slice(&files["index.json"]).unwrap();
    let registry = Server::start(move |request| {
        let version = request.path.rsplit('/').next().unwrap();
        let mut tagged = index["manifests"].as_array().unwrap().iter();
        let tagged =
            tagged.find(|one| one["annotations"]["org.opencontainers.image.ref.name"] == version);
        let digest = tagged.map_or(version, |one| one["digest"].as_str().unwrap());
        files
            .get(&format!("blobs/{}", digest.replace(':', "/")))
            .map_or(Reply::new(404, ""), |bytes| {
                Reply::new(200, &**bytes).with("Docker-Content-Digest", digest)
            })
    });
    let container = |tag: &str, resource: &str| json!({"image": format!("{}/ops:{tag}", registry.host), "resources": {"limits": {resource: "1"}}});
    let pod = |tag| json!({"spec": {"containers": [container(tag, "nvidia.com/gpu"), container("sidecar", "cpu")]}});
    let pods = json!({"items": (["b", "c", "b", "d"].map(pod))});
    let scratch = Scratch::new();
    let pods = scratch.file("pods.json", pods.to_string());
    let (status, report) = json(["check", "--inputs-from", &pods, "--gpu=B200"]);
    assert_eq!(
        (status, cells(&report).concat()),
        (1, vec!["fails", "fails", "jit"])
    );
    let base = sha256(&layer("base", "@cuda/libops.so"));
    let requests = registry.requests();
    assert_eq!(
        requests
            .iter()
            .filter(|request| request.path.ends_with(&base))
            .count(),
        1
    );
}

#[test]
fn a_list_of_inputs_is_read_as_people_save_it() {
    let scratch = Scratch::new();
    let text = format!("\u{feff}# ours\r\n\"{SAMPLE}\"\r\n\r\n examples/image.tar \r\n");
    let listed = json([
        "check",
        "--inputs-from",
        &scratch.file("list.txt", text),
        "--gpu=T4",
    ]);
    assert_eq!(
        listed,
        json(["check", SAMPLE, "examples/image.tar", "--gpu=T4"])
    );
    for text in ["# none\n", "{\"items\": []}", "{\"items\": 1}"] {
        let run = kernfit([
            "check",
            "--inputs-from",
            &scratch.file("bad.txt", text),
            "--gpu=T4",
        ]);
        assert!(
            run.status == 2 && run.stderr.contains("bad.txt"),
            "{}",
            run.stderr
        );
    }
}

/// By NVIDIA's release notes, CUDA 12 needs driver 525, the PTX of CUDA 12.9 needs 575, and 580 is the last for Volta.
#[test]
fn what_if_shows_only_what_changes_and_the_drivers_that_serve_all() {
    let scratch = Scratch::new();
    let images = scratch.folder("images", &layout());
    let changes = |flags: &str| {
        let (status, report) = check(&images, flags);
        assert_follows(&kernfit(["schema", "check"]).stdout, &report);
        let what_if = report["what_if"].clone();
        let line = |one: &Value| {
            format!(
                "{} {} {}",
                &one["input"].as_str().unwrap()[images.len()..],
                one["before"],
                one["after"]
            )
            .replace('"', "")
        };
        (
            status,
            Vec::from_iter(what_if["changes"].as_array().unwrap().iter().map(line)),
            what_if,
        )
    };
    let (status, lines, what_if) = changes("--gpu H100 --driver 580 --what-if 535");
    assert_eq!(
        (status, lines.join(", ")),
        (1, ":a jit fails, :d jit fails".to_owned())
    );
    assert_eq!(what_if["oldest_driver"], 575);
    let (status, lines, _) = changes("--gpu H100 --driver 535 --what-if 580");
    assert_eq!(
        (status, lines.join(", ")),
        (0, ":a fails jit, :d fails jit".to_owned())
    );
    let (status, lines, what_if) = changes("--gpu T4 --driver 580 --what-if B200");
    assert_eq!(
        (status, &lines[1][..], &what_if["beyond_any_driver"]),
        (1, ":b null fails", &json!(2))
    );
    let volta = check(
        "examples/environment.json",
        "--gpu V100 --driver 550 --what-if 590",
    );
    assert_eq!(
        (volta.0, &volta.1["what_if"]["newest_driver"]),
        (1, &json!(580))
    );
    assert_eq!(check(&images, "--gpu T4 --what-if soon").0, 2);
}

/// The forms are those of Slurm's manual pages for `sinfo`, `scontrol` and `gres.conf`.
#[test]
fn slurm_gives_the_fleet_and_is_told_which_nodes_to_avoid() {
    let sinfo = "NODELIST GRES AVAIL_FEATURES\nold[08-10] gpu:v100:4(S:0-1) (null)\nbig1,big2 gpu:8 skylake,h100\n\
        cut1 gpu:a100_3g.20gb:2,gpu:a100:1 (null)\ncpu[1-9] (null) skylake\n";
    let record = |(node, resource): (&str, &str)| {
        format!(
            "NodeName={node} Arch=x86_64 CoresPerSocket=8\n   AvailableFeatures=skylake\n   Gres={resource}\n   Comment=was a k80\n\n"
        )
    };
    let (v100, h100) = (
        "gpu:tesla_v100-sxm2-32gb:4",
        "gpu:nvidia_h100_80gb_hbm3:8(S:0-1)",
    );
    let nodes = [
        ("old08", v100),
        ("old09", v100),
        ("old10", v100),
        ("big1", h100),
        ("big2", h100),
        ("cut1", "gpu:a100:1"),
        ("cpu1", "(null)"),
    ];
    let scratch = Scratch::new();
    for text in [
        sinfo.to_owned(),
        sinfo.replace(' ', "|").replace('\n', "\r\n"),
        nodes.map(record).concat(),
    ] {
        let fleet = scratch.file("nodes.txt", &text);
        let (status, report) = check(SAMPLE, &format!("--gpus-from {fleet}"));
        assert_eq!(
            (status, each(&report["results"], "architecture")),
            (1, vec!["sm_70", "sm_90", "sm_80"]),
            "{text}"
        );
        let emitted = kernfit(["support", SAMPLE, "--emit=slurm", "--gpus-from", &fleet]);
        assert_eq!(emitted.stdout, "#SBATCH --exclude=old08,old09,old10\n");
    }
    let untyped = scratch.file("nodes.txt", "NODELIST GRES\nn1 gpu:t4:1\nn2 gpu:2\n");
    assert_eq!(check(SAMPLE, &format!("--gpus-from {untyped}")).0, 3);
    let features = run(command().args(["support", SAMPLE, "--emit=slurm"])).stdout;
    assert!(
        features.contains("|h100") && !features.contains("v100"),
        "{features}"
    );
}

#[test]
fn a_cause_is_not_laid_on_the_same_gpu_with_another_driver() {
    let scratch = Scratch::new();
    let fleet = scratch.file("fleet.txt", "T4, 470.182.03\nT4, 570.133.20\n");
    let text = kernfit([
        "check",
        "examples/image.tar",
        "examples/environment.json",
        "--gpus-from",
        &fleet,
    ])
    .stdout;
    let row = text
        .lines()
        .find(|line| line.starts_with("  .venv"))
        .unwrap();
    assert_eq!(
        Vec::from_iter(row.split_whitespace()),
        [".venv", "fails", "2", "native"],
        "{text}"
    );
}
