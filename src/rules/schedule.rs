//! The hours of the week in which a zone applies.

use std::str::FromStr;

use jiff::civil::DateTime;

const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const DAY_MINUTES: u32 = 24 * 60;

const BAD_DAYS: &str = "has days that can't be read";
const BAD_HOURS: &str = "has hours that are not two times of a 24-hour clock";

/// The same hours on some days, as in `mon-fri 07:00-17:00`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hours {
    /// The days on which the period begins. Index 0 is Monday.
    days: [bool; 7],
    /// When the period begins, in minutes after midnight.
    start_minute: u32,
    /// The length of the period, which may run past midnight into the next day.
    minutes: u32,
}

impl Hours {
    /// Whether `local` falls in a period that began on that day or on the day before.
    pub fn cover(&self, local: DateTime) -> bool {
        let today = local.weekday().to_monday_zero_offset() as usize;
        let minute = local.hour() as u32 * 60 + local.minute() as u32;
        let span = self.start_minute..self.start_minute + self.minutes;
        let since = |day: usize, minute| self.days[day % 7] && span.contains(&minute);
        since(today, minute) || since(today + 6, minute + DAY_MINUTES)
    }
}

impl FromStr for Hours {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_lowercase().replace(['–', '—'], "-");
        let first_digit = text.find(|c: char| c.is_ascii_digit()).unwrap_or(text.len());
        let (days, times) = text.split_at(first_digit);
        let days = match days.trim() {
            "" if times.is_empty() => return Err("is empty"),
            "" | "daily" => [true; 7],
            days => read_days(days).ok_or(BAD_DAYS)?,
        };
        let (start, end) = match times.split_once('-') {
            None if times.is_empty() => (0, DAY_MINUTES),
            times => times.and_then(|(a, b)| read_time(a).zip(read_time(b))).ok_or(BAD_HOURS)?,
        };
        if start == end || start == DAY_MINUTES {
            return Err("has no time between its start and its end");
        }
        // In `9:00-5:00`, the user may mean 5 in the afternoon, and the zone would then apply all
        // night. An end that is before a morning start must therefore be written in full, as
        // `05:00`.
        let end_is_short =
            times.rsplit('-').next().is_some_and(|end| end.trim().len() < "05:00".len());
        if end < start && start < 13 * 60 && end_is_short {
            return Err(
                "could end in the afternoon, as at 17:00, or the next morning, as at 05:00",
            );
        }
        let minutes = if start < end { end - start } else { end + DAY_MINUTES - start };
        Ok(Self { days, start_minute: start, minutes })
    }
}

/// Reads days and ranges of days, such as `mon,wed-fri`. A name can be cut to two letters.
fn read_days(text: &str) -> Option<[bool; 7]> {
    let day = |name: &str| {
        let name = name.trim();
        DAYS.iter().position(|day| name.len() >= 2 && day.starts_with(name))
    };
    let mut days = [false; 7];
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last) = (day(first)?, day(last)?);
        (0..=(last + 7 - first) % 7).for_each(|offset| days[(first + offset) % 7] = true);
    }
    Some(days)
}

/// Reads a time such as `7:30` as minutes after midnight. An hour alone is refused, because `9-5`
/// would be read as 09:00 to 05:00, and mask the whole night.
fn read_time(text: &str) -> Option<u32> {
    let (hour, minute) = text.trim().split_once(':').filter(|(_, minute)| minute.len() == 2)?;
    let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok().filter(|m| *m < 60)?);
    Some(u32::from(hour) * 60 + u32::from(minute)).filter(|minutes| *minutes <= DAY_MINUTES)
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::seeded;

    /// Day 0 is a Monday.
    fn at(day: i8, hour: i8, minute: i8) -> DateTime {
        jiff::civil::date(2027, 1, 4 + day).at(hour, minute, 0, 0)
    }

    #[test]
    fn working_hours_however_they_are_typed() {
        for text in
            ["mon-fri 07:00-17:00", " Monday – Friday 7:00 – 17:00 ", "Mo,tues-fr 07:00-17:00"]
        {
            let hours: Hours = text.parse().unwrap();
            let times = [at(0, 6, 59), at(0, 7, 0), at(4, 16, 59), at(4, 17, 0), at(5, 12, 0)];
            assert_eq!(times.map(|time| hours.cover(time)), [false, true, true, false, false]);
        }
    }

    #[test]
    fn a_night_belongs_to_the_day_on_which_it_begins() {
        let hours: Hours = "sat-sun 22:00-06:00".parse().unwrap();
        let times = [at(5, 3, 0), at(5, 23, 0), at(0, 5, 59), at(0, 6, 0), at(0, 23, 0)];
        assert_eq!(times.map(|time| hours.cover(time)), [false, true, true, false, false]);
        assert_eq!("sun".parse::<Hours>(), "sun 00:00-24:00".parse());
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for text in ["", "s", "mon 9-5", "mon 9:00am-5:00pm", "mon 7:00", "7:60-9:00", "7:00-25:00"]
        {
            assert!(text.parse::<Hours>().is_err(), "{text}");
        }
        let spans = ["8:00-8:00", "9:00-5:00", "9:00-05:00", "22:00-5:00"];
        assert_eq!(spans.map(|text| text.parse::<Hours>().is_ok()), [false, false, true, true]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_week_holds_exactly_the_stated_hours(first in 0..7usize, days in 1..=7usize, start in 0..24, length in 1..24) {
            let (last, end) = (DAYS[(first + days - 1) % 7], (start + length) % 24);
            let hours: Hours = format!("{}-{last} {start}:30-{end:02}:30", DAYS[first]).parse().unwrap();
            let covered = at(0, 0, 0).series(1.hour()).take(7 * 24).filter(|t| hours.cover(*t));
            prop_assert_eq!(covered.count(), days * length as usize);
        }

        #[test]
        fn any_text_is_refused_or_covers_some_time(text in "(mon|su|é|[-–, :0-9]){0,14}") {
            if let Ok(hours) = text.parse::<Hours>() {
                prop_assert!(hours.days.contains(&true) && (1..=DAY_MINUTES).contains(&hours.minutes));
            }
        }
    }
}
