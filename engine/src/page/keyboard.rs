//! Trusted keyboard input, on a US layout.

use chromiumoxide::{
    cdp::browser_protocol::input::{DispatchKeyEventParams, DispatchKeyEventType as KeyEventType},
    keys::USKEYBOARD_LAYOUT,
};
use sakshi_journal::{Code, Failure, command::Modifier};

use crate::browser::cdp::{CdpError, Session};

const UNSHIFTED: &str = r"`1234567890-=[]\;',./";
const SHIFTED: &str = r#"~!@#$%^&*()_+{}|:"<>?"#;

const ALIASES: [(&str, &str); 16] = [
    ("ctrl", "Control"),
    ("cmd", "Meta"),
    ("command", "Meta"),
    ("option", "Alt"),
    (
        "controlormeta",
        if cfg!(target_os = "macos") {
            "Meta"
        } else {
            "Control"
        },
    ),
    ("esc", "Escape"),
    ("return", "Enter"),
    ("space", " "),
    ("del", "Delete"),
    ("plus", "+"),
    ("up", "ArrowUp"),
    ("down", "ArrowDown"),
    ("left", "ArrowLeft"),
    ("right", "ArrowRight"),
    ("\n", "Enter"),
    ("\t", "Tab"),
];

/// The modifiers in the order of their bits in the protocol.
const MODIFIERS: [&str; 4] = ["Alt", "Control", "Meta", "Shift"];
const SHIFT: i64 = 8;

pub(crate) fn modifier_bits(modifiers: &[Modifier]) -> i64 {
    modifiers
        .iter()
        .fold(0, |bits, modifier| bits | 1 << *modifier as u8)
}

/// A key, with the modifiers that are held for it.
#[derive(Debug, PartialEq)]
pub(crate) struct KeyCombo {
    modifiers: i64,
    key: Key,
}

#[derive(Debug, PartialEq)]
struct Key {
    name: String,
    code: &'static str,
    number: i64,
}

impl Key {
    fn named(name: &str) -> Option<Self> {
        let name = ALIASES
            .iter()
            .find(|(alias, _)| alias.eq_ignore_ascii_case(name))
            .map_or(name, |(_, real)| real);
        // The table has these only on the number pad, whose key codes input filters often refuse.
        if let Some(&(_, code, number)) = [("+", "Equal", 187), ("*", "Digit8", 56)]
            .iter()
            .find(|key| key.0 == name)
        {
            return Some(Self {
                name: name.into(),
                code,
                number,
            });
        }
        let single = name.chars().count() == 1;
        let candidates = USKEYBOARD_LAYOUT.iter().filter(|key| {
            key.key == name || !single && (key.key.eq_ignore_ascii_case(name) || key.code == name)
        });
        match candidates.min_by_key(|key| key.code.starts_with("Numpad")) {
            Some(key) => Some(Self {
                name: key.key.into(),
                code: key.code,
                number: key.key_code,
            }),
            // A character that the layout lacks is still typed, as an input method would type it.
            None => single.then(|| Self {
                name: name.into(),
                code: "",
                number: 0,
            }),
        }
    }

    fn event(&self, event_type: KeyEventType, modifiers: i64) -> DispatchKeyEventParams {
        let key = Some(self.name.clone());
        let code = Some(self.code.into());
        DispatchKeyEventParams {
            key,
            code,
            windows_virtual_key_code: Some(self.number),
            modifiers: Some(modifiers),
            ..DispatchKeyEventParams::new(event_type)
        }
    }
}

impl KeyCombo {
    /// Reads `Enter`, `a`, `Control+Shift+a` or `Control++`.
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let unknown =
            |part: &str| {
                Code::InvalidArgument.because(format!("{part:?} is not a key.")).then(
                "Name one key, like Enter, Tab, ArrowDown, a or Control+a. To type text, use \
                 ogma_browser_type_text.",
            )
            };
        let last_starts = text
            .char_indices()
            .rev()
            .skip(1)
            .find(|(_, character)| *character == '+')
            .map_or(0, |(at, _)| at + 1);
        let mut modifiers = 0;
        for part in text[..last_starts].split_terminator('+') {
            modifiers |= 1
                << Key::named(part.trim())
                    .and_then(|key| MODIFIERS.iter().position(|name| *name == key.name))
                    .ok_or_else(|| unknown(part))?;
        }
        let mut name = text[last_starts..].to_owned();
        if name.len() == 1 && modifiers != 0 {
            name = match (modifiers & SHIFT, UNSHIFTED.find(&name)) {
                (0, _) => name.to_lowercase(),
                (_, Some(at)) => SHIFTED[at..=at].into(),
                (_, None) => name.to_uppercase(),
            };
        }
        Ok(Self {
            modifiers,
            key: Key::named(&name).ok_or_else(|| unknown(&name))?,
        })
    }

    /// Presses and releases the keys at once. The result waits until the page has handled them.
    pub fn press(&self, session: &Session) -> impl Future<Output = Result<(), CdpError>> + use<> {
        let [down, up] = self.events();
        send_all(session, [down, up].concat())
    }

    pub fn is_enter(&self) -> bool {
        self.key.name == "Enter"
    }

    /// Those of the press, and those of the release.
    pub(super) fn events(&self) -> [Vec<DispatchKeyEventParams>; 2] {
        let held: Vec<(i64, Key)> = MODIFIERS
            .iter()
            .enumerate()
            .filter(|(bit, _)| self.modifiers & 1 << bit != 0)
            .filter_map(|(bit, name)| Some((1 << bit, Key::named(name)?)))
            .collect();
        let mut events = Vec::new();
        let mut down = 0;
        for (bit, key) in &held {
            down |= bit;
            events.push(key.event(KeyEventType::RawKeyDown, down));
        }
        let name = self.key.name.as_str();
        let shifted = name.len() == 1
            && (name.starts_with(|first: char| first.is_ascii_uppercase())
                || SHIFTED.contains(name));
        let modifiers = down | if shifted { SHIFT } else { 0 };
        let text = match name {
            _ if down & !SHIFT != 0 => None,
            "Enter" => Some("\r".to_owned()),
            _ => (name.chars().count() == 1).then(|| name.to_owned()),
        };
        let event_type = if text.is_some() {
            KeyEventType::KeyDown
        } else {
            KeyEventType::RawKeyDown
        };
        events.push(DispatchKeyEventParams {
            unmodified_text: text.clone(),
            text,
            commands: self.mac_command(),
            ..self.key.event(event_type, modifiers)
        });
        let mut releases = vec![self.key.event(KeyEventType::KeyUp, modifiers)];
        for (bit, key) in held.iter().rev() {
            down &= !bit;
            releases.push(key.event(KeyEventType::KeyUp, down));
        }
        [events, releases]
    }

    /// Releases no key in particular, as an on-screen keyboard does after it has put text in.
    /// Many filters and validators look at a field only then.
    pub fn release(session: &Session) -> impl Future<Output = Result<(), CdpError>> + use<> {
        let reply = session.send(
            Key {
                name: "Unidentified".into(),
                code: "",
                number: 0,
            }
            .event(KeyEventType::KeyUp, 0),
        );
        async { reply.await.map(drop) }
    }

    /// On macOS, editing shortcuts belong to the menu bar, which synthetic keys do not reach.
    fn mac_command(&self) -> Option<Vec<String>> {
        let commands = [
            ("a", "selectAll"),
            ("c", "copy"),
            ("v", "paste"),
            ("x", "cut"),
            ("z", "undo"),
        ];
        let found = commands.iter().find(|(key, _)| {
            cfg!(target_os = "macos") && matches!(self.modifiers, 2 | 4) && *key == self.key.name
        });
        found.map(|(_, command)| vec![command.to_string()])
    }
}

/// The events are sent at once, before the result is awaited.
pub(super) fn send_all(
    session: &Session,
    events: Vec<DispatchKeyEventParams>,
) -> impl Future<Output = Result<(), CdpError>> + use<> {
    let replies: Vec<_> = events
        .into_iter()
        .map(|event| session.send(event))
        .collect();
    async { futures_util::future::try_join_all(replies).await.map(drop) }
}

#[cfg(test)]
mod tests {
    use super::KeyCombo;

    #[test]
    fn key_combos_are_read_as_people_write_them() {
        let read = |text| {
            KeyCombo::parse(text)
                .map(|combo| (combo.modifiers, combo.key.name, combo.key.code))
                .ok()
        };
        assert_eq!(read("enter"), Some((0, "Enter".into(), "Enter")));
        assert_eq!(read("ctrl+A"), Some((2, "a".into(), "KeyA")));
        assert_eq!(read("Control+Shift+a"), Some((10, "A".into(), "KeyA")));
        assert_eq!(read("Control++"), Some((2, "+".into(), "Equal")));
        assert_eq!(read("+"), Some((0, "+".into(), "Equal")));
        for character in ["*", "-", "/", ".", "0"] {
            assert!(
                !read(character).unwrap().2.starts_with("Numpad"),
                "{character}"
            );
        }
        assert_eq!(read("Shift+/"), Some((8, "?".into(), "Slash")));
        assert_eq!(read("स"), Some((0, "स".into(), "")));
        assert_eq!(
            [read(""), read("hello"), read("a+b"), read("Control+")],
            [None, None, None, None]
        );
    }
}
