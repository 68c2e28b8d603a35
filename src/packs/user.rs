//! Reads and validates the packs in a user's directory.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use super::{
    Pack,
    log_format::LogFormat,
    metrics::{FormulaKind, MetricRule, OutcomeRule},
};
use crate::config::read_toml;

const MAX_PACK_COUNT: usize = 100;

/// Returns the `*.toml` packs of `directory` in order of file name, or none if it does not exist.
pub(super) fn read_packs(directory: &Path) -> Result<Vec<Pack>> {
    if !directory.exists() {
        return Ok(Vec::new());
    }
    let list_paths = || {
        directory.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()
    };
    let mut paths = list_paths().with_context(|| format!("cannot read {}", directory.display()))?;
    // Editors and macOS leave hidden files with the same extension.
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
            && !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    });
    ensure!(
        paths.len() <= MAX_PACK_COUNT,
        "{} holds {} packs, more than the limit of {MAX_PACK_COUNT}",
        directory.display(),
        paths.len()
    );
    paths.sort();
    paths
        .into_iter()
        .map(|path| Ok(Pack { path: Some(path.clone()), ..read_toml(&path)? }))
        .collect()
}

/// Checks what deserialization cannot.
pub fn validate_pack(pack: &Pack) -> Result<()> {
    for (index, family) in pack.metric_family.iter().enumerate() {
        let check = || {
            ensure!(!family.names.is_empty(), "`names` is empty");
            ensure!(
                !family.exporters.iter().any(String::is_empty),
                "`exporters` holds an empty string"
            );
            family.marker.iter().try_for_each(|marker| validate_selector("marker", marker))
        };
        check().with_context(|| format!("[[metric_family]] number {}", index + 1))?;
    }
    for rule in &pack.metric {
        validate_metric_rule(rule).with_context(|| format!("[[metric]] {:?}", rule.description))?;
    }
    pack.log_format.iter().try_for_each(LogFormat::validate)?;
    for rule in &pack.outcome {
        validate_outcome_rule(rule).with_context(|| format!("[[outcome]] {:?}", rule.labels))?;
    }
    Ok(())
}

/// Checks that each fault type and technology that `pack` names is defined in one of `packs`.
pub fn validate_references(pack: &Pack, packs: &[Pack]) -> Result<()> {
    let of_metrics = pack.metric.iter().map(|rule| &rule.fault_type);
    let of_logs = pack.log_rule.iter().flat_map(|rule| [&rule.fault_type, &rule.caller_fault_type]);
    for fault_type in of_metrics.chain(of_logs).flatten() {
        ensure!(
            packs.iter().flat_map(|pack| &pack.fault).any(|fault| fault.fault_type == *fault_type),
            "no [[fault]] defines the fault type {:?}",
            fault_type.as_str()
        );
    }
    for name in pack.log_rule.iter().filter_map(|rule| rule.technology.as_ref()) {
        ensure!(
            packs.iter().flat_map(|pack| &pack.technology).any(|known| known.name == *name),
            "no [[technology]] is named {name:?}"
        );
    }
    Ok(())
}

fn validate_metric_rule(rule: &MetricRule) -> Result<()> {
    ensure!(!rule.names.is_empty(), "`names` is empty");
    let needs_denominator =
        matches!(rule.formula, FormulaKind::Usage | FormulaKind::Taken | FormulaKind::Part);
    ensure!(
        needs_denominator != rule.of.is_empty(),
        "`of` is required by the formulas `usage`, `taken` and `part`, and used by no other"
    );
    rule.of.iter().try_for_each(|selector| validate_selector("of", selector))?;
    if let Some(filter) = &rule.filter {
        validate_selector("filter", &format!("metric{{{filter}}}"))?;
    }
    for (key, value) in [("min_effect", rule.min_effect), ("threshold", rule.threshold)] {
        ensure!(value.is_none_or(f64::is_finite), "`{key}` is not a finite number");
    }

    Ok(())
}

/// Accepts one instant selector with no modifier, so that a pack cannot change a query's structure.
fn validate_selector(key: &str, selector: &str) -> Result<()> {
    static SELECTOR: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
        let matcher = r#"\s*[A-Za-z_][0-9A-Za-z_]*\s*(?:=~|!~|!=|=)\s*"(?:[^"\\]|\\.)*"\s*"#;
        Regex::new(&format!(r"^[A-Za-z_:][0-9A-Za-z_:]*(?:\{{{matcher}(?:,{matcher})*\}})?$"))
            .expect("a valid pattern")
    });
    ensure!(
        SELECTOR.is_match(selector),
        r#"invalid `{key}`: {selector} is not a selector such as metric{{label="value"}}"#
    );
    if let Err(reason) = promql_parser::parser::parse(selector) {
        bail!("invalid `{key}`: {reason}");
    }
    Ok(())
}

fn validate_outcome_rule(rule: &OutcomeRule) -> Result<()> {
    ensure!(!rule.labels.is_empty(), "`labels` is empty");
    let patterns =
        [("failed", &rule.failed), ("refused", &rule.refused), ("succeeded", &rule.succeeded)];
    ensure!(
        patterns.iter().any(|(_, pattern)| pattern.is_some()),
        "none of `failed`, `refused` and `succeeded` is set"
    );
    for (key, pattern) in patterns {
        if let Some(pattern) = pattern {
            Regex::new(pattern).with_context(|| format!("invalid `{key}`"))?;
        }
    }
    Ok(())
}
