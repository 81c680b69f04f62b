//! Reading traces, and finding kernels under each demangler's spelling.
#![allow(clippy::unwrap_used)]

use std::io::{self, Read};

use kernfit_target::Vendor;
use kernfit_unused::trace::{Error, Index, Precision, Trace};
use proptest::{prelude::*, sample::Index as Position, test_runner::RngSeed};

const KINETO: &str = include_str!("../../../tests/traces/a100.json");
const NSYS: &str = include_str!("../../../tests/traces/nsys.csv");
const ROCPROF: &str = include_str!("../../../tests/traces/rocprof.csv");

fn read(text: &str) -> Trace {
    Trace::read(text.as_bytes()).unwrap()
}

fn launches(text: &str) -> Vec<String> {
    let launches = read(text).launches.into_iter();
    let mut lines: Vec<_> = launches
        .map(|(name, count)| format!("{count} {name}"))
        .collect();
    lines.sort();
    lines
}

#[test]
fn only_kernels_count_and_only_the_devices_that_ran_them() {
    assert_eq!(
        launches(KINETO),
        [
            "1 triton_poi_fused_add_0",
            "2 void scale<float>(float*, float)"
        ]
    );
    let devices: Vec<_> = read(KINETO)
        .devices
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(devices, ["NVIDIA A100-SXM4-80GB (sm_80)"]);
    assert_eq!(
        launches(NSYS),
        [
            "2 fused_attention(float *)",
            "3 void scale<double>(T1 *, T1)"
        ]
    );
    assert_eq!(read(ROCPROF).devices[0].vendor, Some(Vendor::Amd));

    let timeline = "Start (ns),Duration (ns),CorrId,GrdX,Device,Name\n\
                    1,2,3,,NVIDIA L4 (0),[CUDA memcpy Host-to-Device]\n4,5,6,1,NVIDIA L4 (0),fill\n";
    assert_eq!(launches(timeline), ["1 fill"]);
    assert_eq!(read(timeline).devices[0].to_string(), "NVIDIA L4 (sm_89)");
}

/// The forms are those of `ncu --csv` in published reports: the details page, and the raw one.
#[test]
fn nsight_compute_counts_each_launch_once_however_many_metrics_it_has() {
    let start = r#""ID","Process ID","Process Name","Host Name","Kernel Name","Context","Stream","Block Size","Grid Size","Device","CC""#;
    let launch = |id: u32, name: &str| {
        format!(
            r#""{id}","77","app","127.0.0.1","{name}","1","7","(128, 1, 1)","(4, 1, 1)","0","9.0""#
        )
    };
    let launches_of = |page: &dyn Fn(String) -> String| -> String {
        let names = ["fill(int *, int)", "fill(int *, int)", "scale"];
        (0..)
            .zip(names)
            .map(|(id, name)| page(launch(id, name)))
            .collect()
    };
    let details = format!(
        "==PROF== Profiling \"fill\" - 0: 0%....50%....100% - 8 passes\n{start},{}\n{}==PROF== Disconnected, 1 left\n",
        r#""Section Name","Metric Name","Metric Unit","Metric Value","Rule Name","Rule Type","Rule Description""#,
        launches_of(&|launch| {
            format!(
                "{launch},Throughput,Duration,ns,\"2,848\",\n{launch},Occupancy,Warps,warp,4\n{launch},Occupancy,,,,Low,OPT,\"Raise it, now.\"\n"
            )
        })
    );
    let raw = format!(
        "{start},a.sum,b.sum,c.sum\n,,,,,,,,,,,byte,ns,%\n{}",
        launches_of(&|launch| format!("{launch},1,2,3\n"))
    );
    for text in [&details, &raw] {
        assert_eq!(launches(text), ["1 scale", "2 fill(int *, int)"]);
        assert!(read(text).devices[0].is(&"H100".parse().unwrap()));
    }
    let cut_short = format!("{details}{}", launch(3, "other"));
    assert!(matches!(
        Trace::read(cut_short.as_bytes()),
        Err(Error::Row { .. })
    ));
}

#[test]
fn the_form_of_2021_reads_the_same() {
    let changes = [
        ("deviceProperties", "computeProperties"),
        ("computeMajor", "major"),
        ("computeMinor", "minor"),
        ("\"kernel\"", "\"Kernel\""),
    ];
    let old = changes
        .iter()
        .fold(KINETO.to_owned(), |text, (new, old)| text.replace(new, old));
    assert_eq!(read(&old), read(KINETO));
}

#[test]
fn an_amd_gpu_that_reports_9_0_is_no_h100() {
    for (fields, vendor) in [
        (
            r#""name": "AMD Radeon Graphics", "warpSize": 64"#,
            Some(Vendor::Amd),
        ),
        (r#""name": "", "warpSize": 64"#, Some(Vendor::Amd)),
        (r#""name": "", "warpSize": 32"#, None),
    ] {
        let trace = read(&format!(
            r#"{{"deviceProperties": [{{{fields}, "computeMajor": 9, "computeMinor": 0}}],
                "traceEvents": [{{"cat": "kernel", "name": "k"}}]}}"#
        ));
        let device = &trace.devices[0];
        assert_eq!((device.vendor, &device.architecture), (vendor, &None));
        assert!(!device.is(&"H100".parse().unwrap()));
    }
}

struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Read::take(&mut self.0, 1).read(buffer)
    }
}

#[test]
fn encodings_and_buffer_ends_change_nothing() {
    for text in [KINETO, NSYS, ROCPROF] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [windows.as_bytes(), &wide] {
            assert_eq!(Trace::read(Trickle(bytes)).unwrap(), read(text));
        }
    }
}

#[test]
fn what_is_not_a_whole_trace_is_refused() {
    for end in 0..KINETO.trim_end().len() {
        assert!(Trace::read(&KINETO.as_bytes()[..end]).is_err(), "{end}");
    }
    let error = |text: &str| Trace::read(text.as_bytes()).unwrap_err();
    assert!(matches!(error(&KINETO.repeat(2)), Error::Json(_)));
    assert!(matches!(error(r#"{"traceEvents": []}"#), Error::NoLaunches));
    assert!(matches!(error("name,age\nAda,36\n"), Error::Unknown));
    assert!(matches!(
        error(&format!("{NSYS}1.0,20")),
        Error::Row { line: 9, .. }
    ));
}

/// Two lambdas of one function template, two literals, and two overloads.
const KERNELS: [&str; 6] = [
    "_Z4eachIZN12_GLOBAL__N_13runIfEEiPKT_EUlfE_Lm2ELb1EEvS2_",
    "_Z4eachIZN12_GLOBAL__N_13runIfEEiPKT_EUlfE0_Lm2ELb1EEvS2_",
    "_Z4eachIZN12_GLOBAL__N_13runIfEEiPKT_EUlfE0_Lm3ELb1EEvS2_",
    "_ZN3ops4fillEPKf",
    "_ZN3ops4fillEPKi",
    "plain",
];

fn find(name: &str) -> Option<(Vec<usize>, Precision)> {
    Index::new(&KERNELS)
        .find(name)
        .map(|found| (found.kernels, found.precision))
}

#[test]
fn each_demanglers_spelling_finds_the_one_kernel() {
    for name in [
        // GNU, LLVM, NVIDIA, and a name that was too long to demangle.
        "void each<(anonymous namespace)::run<float>(float const*)::{lambda(float)#2}, 2ul, true>(float)",
        "void each<int (anonymous namespace)::run<float>(float const*)::'lambda0'(float), 2ul, true>(float)",
        "void each<int <unnamed>::run<float>(const T1 *)::[lambda(float) (instance 2)], (unsigned long)2, (bool)1>(T1)",
        KERNELS[1],
    ] {
        assert_eq!(find(name), Some((vec![1], Precision::Exact)), "{name}");
    }
    assert_eq!(
        find("ops::fill(const int *) [clone .kd]"),
        Some((vec![4], Precision::Exact))
    );
    assert_eq!(find("plain.kd"), Some((vec![5], Precision::Exact)));
}

#[test]
fn in_doubt_the_whole_family_counts() {
    for name in [
        "each",
        "void each<Other, 7>(int)",
        "void each<(anonymous namespace)::run<flo",
    ] {
        assert_eq!(
            find(name),
            Some((vec![0, 1, 2], Precision::Family)),
            "{name}"
        );
    }
    assert_eq!(find("fill"), Some((vec![3, 4], Precision::Family)));
    // As Nsight Compute shortens them.
    for name in ["fill(const int *)", "unnamed>::fill(const int *)"] {
        assert_eq!(find(name), Some((vec![3, 4], Precision::Family)), "{name}");
    }
    assert_eq!(find("other::fill(int const*)"), None);
    assert_eq!(find(""), None);
    let unparsed = Index::new(&["_Z4eachI@@Ev"]).find("void each<int>()");
    assert_eq!(unparsed.unwrap().kernels, [0]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_changed_byte_adds_no_kernels(which in 0..3usize, at: Position, byte: u8) {
        let text = [KINETO, NSYS, ROCPROF][which];
        let mut bytes = text.as_bytes().to_vec();
        *at.get_mut(&mut bytes) = byte;
        if let Ok(trace) = Trace::read(&bytes[..]) {
            prop_assert!(trace.launches.len() <= read(text).launches.len() + 1);
        }
    }

    #[test]
    fn any_arguments_keep_a_name_in_its_family(rest in r"([<>(){}\[\],:'*= é-]|lambda|operator|[0-9]{1,30}){0,30}") {
        let name = format!("void each<{rest}");
        let found = find(&name).map(|(kernels, _)| kernels).unwrap_or_default();
        prop_assert!(found.iter().all(|kernel| *kernel < 3));
        prop_assert!(rest.contains('>') || found.len() == 3);
    }
}
