//! The `[[cameras.zones]]` tables: parts of a camera's picture that have their own rules.

use std::collections::HashSet;

use super::error::Error;
use super::rules;
use super::table::Table;
use crate::domain::detection::{Class, PerClass};
use crate::domain::polygon::Polygon;
use crate::rules::{Hours, Rules, Zone};

const MAX_ZONES: usize = 64;
const MAX_HOURS: usize = 64;
const POINTS: &str = "[[0.1, 0.2], [0.4, 0.2], [0.4, 0.6]]";
const HOURS: &str = "\"mon-fri 07:00-17:00\"";

pub(super) fn read_all(camera: &Table, inherited: Rules) -> Result<Vec<Zone>, Error> {
    let tables = camera.tables("zones", "cameras.zones")?;
    if tables.len() > MAX_ZONES {
        return Err(camera.error("zones", format!("more than {MAX_ZONES}; join some")));
    }
    let mut names = HashSet::new();
    let read = |mut table: Table| {
        let name = table.name("name")?.map(str::to_owned);
        if let Some(name) = &name {
            table.prefix = format!("zone \"{name}\" of {}", table.prefix);
        }
        table.allow(&[&["name", "points", "ignore", "schedule"][..], &rules::KEYS].concat())?;
        let name =
            name.ok_or_else(|| table.error("name", "missing; write one, as in name = \"stove\""))?;
        if !names.insert(name.clone()) {
            return Err(table.error("name", "another zone has the same name; give each its own"));
        }
        let (ignored, rules) = (read_ignored(&table)?, rules::read(&table, inherited)?);
        Ok(Zone {
            name: name.into(),
            outline: read_outline(&table)?,
            rules: PerClass::from_fn(|class| (!ignored.contains(&class)).then_some(rules[class])),
            schedule: read_schedule(&table)?,
        })
    };
    tables.into_iter().map(read).collect()
}

fn read_outline(table: &Table) -> Result<Polygon, Error> {
    let corners = table.pairs("points", &format!("a list of [x, y] corners, as in {POINTS}"))?;
    let missing = || table.error("points", format!("missing; list the corners, as in {POINTS}"));
    Polygon::new(corners.ok_or_else(missing)?).map_err(|problem| table.error("points", problem))
}

fn read_ignored(table: &Table) -> Result<Vec<Class>, Error> {
    let must = "[\"fire\"], [\"smoke\"] or [\"fire\", \"smoke\"]";
    let class = |name: &String| {
        Class::named(name).ok_or_else(|| table.error("ignore", format!("must be {must}")))
    };
    table.texts("ignore", must)?.iter().flatten().map(class).collect()
}

fn read_schedule(table: &Table) -> Result<Vec<Hours>, Error> {
    let Some(entries) = table.texts("schedule", &format!("a list such as [{HOURS}]"))? else {
        return Ok(Vec::new());
    };
    // An empty list is rejected, because it could mean either "never" or "always".
    if !(1..=MAX_HOURS).contains(&entries.len()) {
        let problem =
            format!("must have 1 to {MAX_HOURS} entries; remove it for a zone that always applies");
        return Err(table.error("schedule", problem));
    }
    let read = |(entry, number): (&String, usize)| {
        let explain = |problem| {
            table.error("schedule", format!("entry {number} {problem}; write it as {HOURS}"))
        };
        entry.parse().map_err(explain)
    };
    entries.iter().zip(1..).map(read).collect()
}
