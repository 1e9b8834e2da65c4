//! Testing windows: a period between two moments, or the same hours on some days of each week.

use jiff::{
    Timestamp, ToSpan, ZonedDateTime,
    civil::{Date, DateTime, Time, Weekday},
    tz::TimeZone,
};
use sakshi_journal::{Code, Failure};

const DAY_NAMES: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];
/// Daylight saving can skip a short window once, so the next one is at most two weeks away.
const DAYS_AHEAD: usize = 16;

/// Testing is allowed in any of them. With none, it always is.
pub(super) struct Windows(Vec<Window>);

enum Window {
    Period { start: Timestamp, end: Timestamp },
    Weekly(Weekly),
}

/// It goes by what a clock in its zone shows. One that ends after midnight belongs to the day on
/// which it starts.
struct Weekly {
    days: Vec<Weekday>,
    start: Time,
    end: Time,
    zone: TimeZone,
}

impl Windows {
    pub fn parse(texts: &[String]) -> Result<Self, Failure> {
        let parse = |text: &String| {
            Window::parse(text).map_err(|why| {
                Code::InvalidArgument
                    .because(format!("--window {text:?}: {why}."))
                    .then(
                        "Write it like 'Mon-Fri 09:00-17:00 Europe/Berlin', or like \
                     2027-01-11T09:00+01:00/2027-01-15T17:00+01:00.",
                    )
            })
        };
        texts.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_open(&self, now: Timestamp) -> bool {
        self.is_empty() || self.0.iter().any(|window| window.contains(now))
    }

    /// When they next open, or next close.
    pub fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        let is_open = self.is_open(now);
        let edges = self.0.iter().flat_map(|window| window.edges(now));
        edges
            .filter(|edge| *edge > now && self.is_open(*edge) != is_open)
            .min()
    }

    pub fn check(&self, now: Timestamp) -> Result<(), Failure> {
        if self.is_open(now) {
            return Ok(());
        }
        let outside = "It is outside the testing windows";
        Err(match self.next_change(now) {
            Some(opening) => {
                Code::OutsideWindow.because(format!("{outside}. The next opens at {opening}."))
            }
            None => Code::OutsideWindow
                .because(format!("{outside}, and the last one has ended."))
                .then("The operator can add one to sakshi.toml, and run `sakshi reload`."),
        })
    }
}

impl Window {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim().replace('–', "-");
        let is_dated = text
            .get(..4)
            .is_some_and(|year| year.parse::<u16>().is_ok());
        if !is_dated {
            return Weekly::parse(&text).map(Self::Weekly);
        }
        // The name of a zone can hold a slash too, but no digit follows that one.
        let is_between = |at: &usize| {
            text[at + 1..]
                .trim_start()
                .starts_with(|next: char| next.is_ascii_digit())
        };
        let slash = text.match_indices('/').map(|(at, _)| at).find(is_between);
        let slash = slash.ok_or("there is no `/` between its start and its end")?;
        let start = moment(&text[..slash])?;
        let end = moment(&text[slash + 1..])?;
        if end <= start {
            return Err("it does not end after it starts".into());
        }
        Ok(Self::Period { start, end })
    }

    fn contains(&self, now: Timestamp) -> bool {
        match self {
            Self::Period { start, end } => (*start..*end).contains(&now),
            Self::Weekly(weekly) => weekly.contains(weekly.zone.to_datetime(now)),
        }
    }

    /// The moments near `now` at which it may open or close.
    fn edges(&self, now: Timestamp) -> Vec<Timestamp> {
        match self {
            Self::Period { start, end } => vec![*start, *end],
            Self::Weekly(weekly) => weekly.edges(now),
        }
    }
}

fn moment(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    let parsed = match text.ends_with(']') {
        true => text.parse().map(|zoned: ZonedDateTime| zoned.timestamp()),
        false => text.parse(),
    };
    parsed.map_err(|_| format!("{text:?} is not a date and a time with its offset from UTC"))
}

impl Weekly {
    fn parse(text: &str) -> Result<Self, String> {
        let (rest, zone) = text
            .rsplit_once(' ')
            .filter(|(_, zone)| !zone.contains(':'))
            .ok_or("it ends with no time zone")?;
        let zone =
            TimeZone::get(zone).map_err(|_| format!("this machine knows no time zone {zone:?}"))?;
        let hours_at = rest
            .find(|next: char| next.is_ascii_digit())
            .ok_or("it has no hours")?;
        let (days, hours) = rest.split_at(hours_at);
        let (start, end) = hours.split_once('-').ok_or("its hours have no end")?;
        if start.trim() == end.trim() {
            return Err("it ends when it starts; a whole day is 00:00-24:00".into());
        }
        Ok(Self {
            days: weekdays(days)?,
            start: clock_time(start)?,
            end: clock_time(&end.replace("24:00", "00:00"))?,
            zone,
        })
    }

    fn contains(&self, clock: DateTime) -> bool {
        let has = |day| self.days.contains(&day);
        let time = clock.time();
        if self.start < self.end {
            return has(clock.weekday()) && (self.start..self.end).contains(&time);
        }
        has(clock.weekday()) && time >= self.start
            || has(clock.weekday().previous()) && time < self.end
    }

    fn edges(&self, now: Timestamp) -> Vec<Timestamp> {
        let today: Date = self.zone.to_datetime(now).date();
        let days = today.series(1.day()).take(DAYS_AHEAD);
        let clocks = days.flat_map(|day| [self.start, self.end].map(|time| day.to_datetime(time)));
        let readings = clocks.flat_map(|clock| {
            let ambiguous = self.zone.to_ambiguous_timestamp(clock);
            [ambiguous.earlier(), ambiguous.later()]
        });
        let clock_change = self
            .zone
            .following(now)
            .next()
            .map(|change| change.timestamp());
        readings.flatten().chain(clock_change).collect()
    }
}

fn clock_time(text: &str) -> Result<Time, String> {
    let text = text.trim();
    Time::strptime("%H:%M", text).map_err(|_| format!("{text:?} is not a time such as 09:00"))
}

/// As in `Mon-Wed,Fri`. None means every day.
fn weekdays(text: &str) -> Result<Vec<Weekday>, String> {
    let mut days = Vec::new();
    for part in text.split(',').filter(|_| !text.trim().is_empty()) {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let last = weekday(last)?;
        days.extend(
            weekday(first)?
                .cycle_forward()
                .take_while(|day| *day != last),
        );
        days.push(last);
    }
    if days.is_empty() {
        days.extend(Weekday::Monday.cycle_forward().take(DAY_NAMES.len()));
    }
    Ok(days)
}

fn weekday(text: &str) -> Result<Weekday, String> {
    let word = text.trim().to_lowercase();
    let mut days = DAY_NAMES.iter().zip(Weekday::Monday.cycle_forward());
    let found = days.find(|(name, _)| word.len() >= 3 && name.starts_with(&word));
    found
        .map(|(_, day)| day)
        .ok_or(format!("{:?} is not a day such as Mon", text.trim()))
}
