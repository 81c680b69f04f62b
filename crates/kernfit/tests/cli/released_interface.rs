//! A program that was written against the first release of the library. It is never changed: if it
//! stops compiling, so do those of our users.

use std::{error::Error as StdError, path::PathBuf};

use kernfit::{
    Code, Component, Config, Error, Finding, Gpu, GpuResult, Inventory, PackageResult, Plan,
    Report, Severity, Verdict, check, plan,
};

use crate::{making::SAMPLE, support::repository};

#[test]
fn a_program_for_the_first_release_still_works() -> Result<(), Box<dyn StdError + Send + Sync>> {
    let inventory: Inventory = Inventory::read([repository().join(SAMPLE)])?.clone();
    let gpus: Vec<Gpu> = vec![
        Gpu::named("H100")?
            .with_driver("570")?
            .with_runtime("12.8")?,
        Gpu::named("RTX 5090")?,
    ];
    let _: Vec<Gpu> = Gpu::local();
    assert_eq!(gpus[0].to_string(), "H100 (sm_90, driver 570)");
    assert_ne!(gpus[0], gpus[1].clone());

    let Report {
        results,
        findings,
        status,
        json,
        ..
    } = check(&inventory, &gpus, &Config::default());
    let GpuResult {
        gpu,
        verdict,
        min_driver,
        packages,
        ..
    } = results[0].clone();
    let PackageResult {
        name, verdict: own, ..
    } = packages[0].clone();
    assert_eq!(
        (&*gpu, verdict, min_driver.as_deref()),
        ("H100", Verdict::Native, Some("525"))
    );
    assert_eq!(
        (&*name, own, results[1].verdict, status),
        ("sample-ops", Verdict::Native, Verdict::Fails, 1_u8)
    );
    assert!(json.contains("\"schema\": 1"));
    let Finding {
        rule,
        severity,
        message,
        fix,
        gpu,
        package,
        file,
        details,
        allowed,
        ..
    } = findings[0].clone();
    let _: (
        &'static str,
        String,
        String,
        Option<String>,
        Vec<String>,
        Option<String>,
    ) = (rule, message, fix, file, details, allowed);
    assert_eq!(
        (rule, severity, gpu.as_deref(), package.as_deref()),
        (
            "no-code-for-gpu",
            Severity::Error,
            Some("RTX 5090"),
            Some("sample-ops")
        )
    );
    match severity {
        Severity::Error | Severity::Warning | Severity::Note => {}
    }

    let code: Vec<Code> = inventory.code();
    let Code {
        package,
        file,
        kind,
        placement,
        images,
        bytes,
        ..
    } = code
        .into_iter()
        .find(|code| code.target == "sm_90")
        .unwrap();
    assert_eq!(
        (&*package, &*kind, &*placement),
        ("sample-ops", "sass", "registered")
    );
    assert!(
        file.ends_with(".so")
            && images > 0_usize
            && bytes > 0_u64
            && inventory.to_json().starts_with('{')
    );

    let config =
        Config::parse("[fleet.a]\ngpu = 'H100'\n[component.gemm]\nsupports = ['gfx942']\n")?;
    let Plan {
        targets,
        components,
        report,
        ..
    } = plan(&config.fleet(), &config);
    let Component {
        name,
        enabled,
        targets: own,
        reason,
        ..
    } = components[0].clone();
    assert_eq!(
        (
            targets,
            &*name,
            enabled,
            own.len(),
            reason.is_some(),
            report.status
        ),
        (vec!["sm_90".to_owned()], "gemm", false, 0, true, 0)
    );

    let error: Error = Config::load(PathBuf::from("missing.toml")).unwrap_err();
    assert!(error == error.clone() && error.to_string().contains("missing.toml"));
    assert!(Gpu::named("no such GPU").is_err() && Inventory::read(["missing.whl"]).is_err());
    Ok(())
}
