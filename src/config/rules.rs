//! The keys that set rules, such as `sensitivity`, `[rules.fire]` and `[rules.smoke]`. They may
//! stand at the top level, under a camera or under a zone.

use super::error::Error;
use super::table::Table;
use crate::domain::detection::Class;
use crate::domain::fault::Fault;
use crate::rules::{ClassRules, Policy, Rules, Sensitivity};

pub(super) const KEYS: [&str; 2] = ["sensitivity", "rules"];
/// Keys that are allowed at the top level and under a camera, but not under a zone.
pub(super) const CAMERA_KEYS: [&str; 2] = ["doze", "ignore_faults"];

/// Returns `inherited`, overridden by the keys in `parent`. The result has no zones.
pub(super) fn read_policy(parent: &Table, inherited: &Policy) -> Result<Policy, Error> {
    let must = format!("a list from {:?}", Fault::OF_PICTURE.map(|fault| fault.to_string()));
    let fault = |name: String| {
        let has_name = |fault: &Fault| fault.to_string().eq_ignore_ascii_case(name.trim());
        let wrong = || parent.error("ignore_faults", format!("must be {must}"));
        Fault::OF_PICTURE.into_iter().find(has_name).ok_or_else(wrong)
    };
    let ignored =
        parent.texts("ignore_faults", &must)?.map(|names| names.into_iter().map(fault).collect());
    Ok(Policy {
        rules: read(parent, inherited.rules)?,
        zones: Vec::new(),
        always_awake: parent.flag("doze")?.map_or(inherited.always_awake, |doze| !doze),
        ignored_faults: ignored.unwrap_or_else(|| Ok(inherited.ignored_faults.clone()))?,
    })
}

/// Returns `rules`, overridden by the keys in `parent`. If `parent` sets both `sensitivity` and a
/// key such as `persist`, that key wins.
pub(super) fn read(parent: &Table, mut rules: Rules) -> Result<Rules, Error> {
    let levels =
        [("low", Sensitivity::Low), ("medium", Sensitivity::Medium), ("high", Sensitivity::High)];
    if let Some(sensitivity) = parent.choice("sensitivity", &levels)? {
        rules.set_sensitivity(sensitivity);
    }
    let Some(table) = parent.table("rules")? else { return Ok(rules) };
    table.allow(&Class::ALL.map(Class::name))?;
    for class in Class::ALL {
        if let Some(table) = table.table(class.name())? {
            read_class(&table, &mut rules[class])?;
        }
    }
    Ok(rules)
}

fn read_class(table: &Table, rules: &mut ClassRules) -> Result<(), Error> {
    // Confidence limits exclude 0, at which every detection would count, and 1, at which none
    // could.
    let ratios = [
        ("min_confidence", &mut rules.min_confidence, 0.01..=0.99),
        ("sure_confidence", &mut rules.sure_confidence, 0.01..=0.99),
        ("unverified_confidence", &mut rules.unverified_confidence, 0.01..=0.99),
        ("min_verifier_score", &mut rules.min_verifier_score, 0.01..=0.99),
        ("faint_verifier_score", &mut rules.faint_verifier_score, 0.01..=0.99),
        ("min_change", &mut rules.min_change, 0.0..=0.5),
        ("faint_change", &mut rules.faint_change, 0.0..=1.0),
        ("travel_weight", &mut rules.travel_weight, 0.1..=1.0),
        ("min_area_ratio", &mut rules.min_area_ratio, 0.0..=0.99),
        ("medium_area_ratio", &mut rules.medium_area_ratio, 0.0..=1.0),
        ("high_area_ratio", &mut rules.high_area_ratio, 0.0..=1.0),
    ];
    let times = [
        ("persist", &mut rules.persist),
        ("clear_after", &mut rules.clear_after),
        ("medium_after", &mut rules.medium_after),
        ("high_after", &mut rules.high_after),
    ];
    table.allow(
        &[&ratios.each_ref().map(|r| r.0)[..], &times.each_ref().map(|t| t.0), &["latch"]].concat(),
    )?;
    for (key, value, range) in ratios {
        let must = format!("a number from {} to {}", range.start(), range.end());
        let in_range = |number| range.contains(&number).then_some(number as f32);
        *value = table.number(key, &must, in_range)?.unwrap_or(*value);
    }
    for (key, value) in times {
        *value = table.duration(key)?.unwrap_or(*value);
    }
    rules.latch = table.flag("latch")?.unwrap_or(rules.latch);
    Ok(())
}
