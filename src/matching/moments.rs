//! Dates and times in text, and whether one is *now*.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::Offset;
use regex::{Captures, Regex};

use crate::rewrite::starts_word;

const TOLERANCE: i64 = 10 * 60;
const DAY: i64 = 24 * 60 * 60;
/// Bounds the days to try, whatever a cassette says.
const LONGEST_SCOPE: u32 = 7 * DAY as u32;
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/// From the weekday of 1 January 1970.
const WEEKDAYS: [&str; 7] = ["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"];

/// When a request was made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Clock {
    pub at: Timestamp,
    pub offset: Offset,
    /// Seconds since its scope opened. A time that was now at the start of a long conversation stays in its history.
    pub scope_age: u32,
}

impl Clock {
    /// The time of an imported answer whose source has none. On that day no date or time is now.
    pub const UNKNOWN: Timestamp = Timestamp::UNIX_EPOCH;

    fn is_known(&self) -> bool {
        self.at.as_second() >= DAY
    }
}

static SPELLINGS: LazyLock<Regex> = LazyLock::new(|| {
    let weekday =
        r"(?:Mon(?:day)?|Tue(?:s(?:day)?)?|Wed(?:nesday)?|Thu(?:rs(?:day)?)?|Fri(?:day)?|Sat(?:urday)?|Sun(?:day)?)\b";
    let month = concat!(
        "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t(?:ember)?)?|Oct(?:ober)?",
        r"|Nov(?:ember)?|Dec(?:ember)?)\b"
    );
    let day = r"\d\d?(?:st|nd|rd|th)?\b";
    let core = format!(
        r"\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[/.]\d\d?[/.]\d{{4}}|{month}\.?  ?{day}(?:,? \d{{4}}\b)?|{day}(?: of)?[ -]{month}(?:,?[ -]\d{{4}}\b)?"
    );
    let zone = r"Z\b| ?(?:UTC|GMT)?[+-]\d\d:?\d\d\b| (?:UTC|[A-Z]{2,3}T)\b";
    let time = format!(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:(?: |(?u:\x{{202F}}))?[AaPp][Mm]\b)?(?:{zone})?");
    let date = format!(
        r"(?:(?<weekday>{weekday}),? )?(?<core>{core})(?:,? (?:\((?<bracketed>{weekday})\)|(?<after>{weekday})))?"
    );
    let all = format!(
        r"(?-u)(?<date>{date})(?:(?:T|,? (?:at )?)(?<time>{time})(?: (?<year>\d{{4}})\b)?)?|(?<alone>{time})|(?<basic>2\d{{7}}[T_-]\d{{6}}Z?)|(?<epoch>[12]\d{{9}}(?:\d{{3}}|\.\d+)?)"
    );
    Regex::new(&all).expect("tested")
});

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Moment {
    /// How it is spelled, roughly. Another spelling of the same moment is another prompt.
    pub style: [u8; 4],
    /// Spans in its text: the date with its weekday, the date without, and the time.
    date: Range<usize>,
    core: Range<usize>,
    time: Range<usize>,
    year: Option<i64>,
    /// Each reading as a month and a day: `01/02/2027` has two.
    days: Vec<(i64, i64)>,
    weekday: Option<usize>,
    second_of_day: Option<i64>,
    offset: Option<i64>,
    epoch: Option<i64>,
}

pub fn search(text: &str) -> Vec<(Range<usize>, Moment)> {
    let whole = |span: &Range<usize>| {
        // `T` is a letter, and `1.5:30` or `10:20:30:40` is no time.
        starts_word(text, span.start) && !text[span.end..].starts_with(|c: char| c.is_ascii_digit())
    };
    let found =
        SPELLINGS.captures_iter(text).filter_map(|groups| Some((groups.get(0)?.range(), Moment::read(&groups)?)));
    found.filter(|(span, _)| whole(span)).collect()
}

fn numbers(text: &str) -> Vec<i64> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

impl Moment {
    fn read(groups: &Captures) -> Option<Self> {
        let start = groups.get(0)?.start();
        let text = |name| groups.name(name).map(|group| group.as_str());
        let span = |name| groups.name(name).map_or(0..0, |group| group.start() - start..group.end() - start);
        let mut moment = Self { date: span("date"), core: span("core"), time: span("time"), ..Self::default() };
        let mut family = b't';
        if let Some(epoch) = text("epoch") {
            (family, moment.epoch) = (b'e', epoch[..10].parse().ok());
        } else if let Some(basic) = text("basic") {
            let part = |span: Range<usize>| basic[span].parse::<i64>().ok();
            (family, moment.year, moment.days) = (b'b', part(0..4), vec![(part(4..6)?, part(6..8)?)]);
            moment.second_of_day = Some(part(9..11)? * 3600 + part(11..13)? * 60 + part(13..15)?);
        } else if let Some(core) = text("core") {
            family = moment.read_date(core)?;
            moment.year = moment.year.or_else(|| text("year")?.parse().ok());
            let weekday = text("weekday").or(text("bracketed")).or(text("after"));
            moment.weekday = weekday.and_then(|name| WEEKDAYS.iter().position(|short| name.starts_with(short)));
        }
        if let Some(time) = text("time").or(text("alone")) {
            moment.read_time(time)?;
        }
        let has = [moment.weekday.is_some(), moment.year.is_some(), moment.second_of_day.is_some()].map(u8::from);
        moment.style = [family, has[0], has[1], has[2]];
        Some(moment)
    }

    fn read_date(&mut self, core: &str) -> Option<u8> {
        let month = MONTHS.iter().position(|name| core.contains(name)).map(|index| index as i64 + 1);
        let starts_with_digit = core.starts_with(|c: char| c.is_ascii_digit());
        let family;
        (family, self.year, self.days) = match (month, numbers(core).as_slice()) {
            (Some(month), [day, year @ ..]) => {
                (if starts_with_digit { b'd' } else { b'm' }, year.first().copied(), vec![(month, *day)])
            }
            (None, &[year, month, day]) if year > 99 => (b'i', Some(year), vec![(month, day)]),
            (None, &[first, second, year]) => (b'n', Some(year), vec![(first, second), (second, first)]),
            _ => return None,
        };
        Some(family)
    }

    fn read_time(&mut self, time: &str) -> Option<()> {
        let (clock, zone) = time.split_at(time.find(['+', '-']).unwrap_or(time.len()));
        let parts = numbers(clock);
        let (lower, mut hour) = (clock.to_ascii_lowercase(), *parts.first()?);
        let is_half = |half: &str| lower.split([' ', '\u{202F}']).any(|word| word.ends_with(half));
        if is_half("am") || is_half("pm") {
            hour = hour % 12 + if is_half("pm") { 12 } else { 0 };
        }
        self.second_of_day = Some(hour * 3600 + parts.get(1)? * 60 + parts.get(2).unwrap_or(&0));
        self.offset = match zone.replace(':', "").parse::<i64>() {
            Ok(offset) => Some(offset / 100 * 3600 + offset % 100 * 60),
            Err(_) => ["Z", "UTC", "GMT"].iter().any(|utc| clock.ends_with(utc)).then_some(0),
        };
        Some(())
    }

    /// The start of each day in `from..=to`, in each zone that could be meant, on which this moment's date falls.
    fn day_starts(&self, clock: &Clock, from: i64, to: i64) -> impl Iterator<Item = i64> {
        let offsets = self.offset.map_or([i64::from(clock.offset.seconds()), 0], |offset| [offset; 2]);
        offsets.into_iter().flat_map(move |offset| {
            let days = (from + offset).div_euclid(DAY)..=(to + offset).div_euclid(DAY);
            days.filter(|day| self.falls_on(*day)).map(move |day| day * DAY - offset)
        })
    }

    fn falls_on(&self, day: i64) -> bool {
        let Ok(date) = Timestamp::from_second(day * DAY).map(|start| Offset::UTC.to_datetime(start)) else {
            return false;
        };
        (self.days.is_empty() || self.days.contains(&(date.month().into(), date.day().into())))
            && self.year.is_none_or(|year| year == i64::from(date.year()))
            && self.weekday.is_none_or(|weekday| weekday as i64 == day.rem_euclid(7))
    }

    fn earliest(clock: &Clock) -> i64 {
        clock.at.as_second() - i64::from(clock.scope_age.min(LONGEST_SCOPE)) - TOLERANCE
    }

    /// Whether it has a time of day, and is within ten minutes of the clock.
    pub fn is_now(&self, clock: &Clock) -> bool {
        let (from, to) = (Self::earliest(clock), clock.at.as_second() + TOLERANCE);
        match (self.epoch, self.second_of_day) {
            _ if !clock.is_known() => false,
            (Some(epoch), _) => (from..=to).contains(&epoch),
            (_, Some(second)) => self.day_starts(clock, from, to).any(|start| (from..=to).contains(&(start + second))),
            _ => false,
        }
    }

    pub fn is_today(&self, clock: &Clock) -> bool {
        clock.is_known()
            && !self.date.is_empty()
            && self.day_starts(clock, Self::earliest(clock), clock.at.as_second()).next().is_some()
    }

    pub fn time<'a>(&self, text: &'a str) -> &'a str {
        &text[self.time.clone()]
    }

    /// The date with its weekday, if it has one, and the date alone. Both are empty for a time alone.
    pub fn date_spans(&self) -> [Range<usize>; 2] {
        [self.date.clone(), self.core.clone()]
    }
}
