//! Finds characters in a rule that its writer did not mean, or cannot see. Rules are often pasted
//! from a contract or a mail. Names and paths in any script are allowed, within the limits of
//! Unicode's security profile (UTS #39).

use unicode_normalization::is_nfc;
use unicode_security::{
    GeneralSecurityProfile, RestrictionLevel, RestrictionLevelDetection,
    is_potential_mixed_script_confusable_char, skeleton,
};

use super::syntax::Mistake;

pub(super) fn check(rule: &str) -> Result<(), Mistake> {
    // A list often has a space after each comma, and the comma is the better explanation.
    if let Some(separator) = rule.chars().find(|&c| ",;|".contains(c)) {
        return Err(Mistake::List(separator));
    }
    rule.chars().try_for_each(check_character)?;
    if !is_nfc(rule) {
        return Err(Mistake::SeparateAccent);
    }
    rule.split(['/', '.', ':']).try_for_each(check_part)
}

fn check_character(character: char) -> Result<(), Mistake> {
    match character {
        '"' | '\'' | '`' | '‘' | '’' | '“' | '”' | '„' | '«' | '»' => {
            Err(Mistake::Quote(character))
        }
        '?' | '#' => Err(Mistake::QueryOrFragment),
        _ if character.is_whitespace() => Err(Mistake::Space),
        _ if character.is_control() => Err(Mistake::UnusualCharacter(character)),
        _ if character.is_ascii() => Ok(()),
        _ if !character.is_alphanumeric() && looks_like_ascii(character) => {
            Err(Mistake::LookAlike(character))
        }
        _ if !character.identifier_allowed() => Err(Mistake::UnusualCharacter(character)),
        _ => Ok(()),
    }
}

/// Refuses a host's label or a path's segment that passes for ASCII, or has a word in mixed
/// scripts.
fn check_part(part: &str) -> Result<(), Mistake> {
    let Some(first) = part.chars().find(|c| !c.is_ascii()) else {
        return Ok(());
    };
    if part.chars().all(looks_like_ascii) {
        return Err(Mistake::LookAlike(first));
    }
    for word in part.split(|c: char| c.is_ascii_punctuation()) {
        if !word.check_restriction_level(RestrictionLevel::HighlyRestrictive) {
            let stray = word
                .chars()
                .find(|&c| !c.is_ascii() && is_potential_mixed_script_confusable_char(c));
            if let Some(character) = stray {
                return Err(Mistake::LookAlike(character));
            }
        }
    }
    Ok(())
}

fn looks_like_ascii(character: char) -> bool {
    // An invisible character has an empty skeleton.
    let look: String = skeleton(character.encode_utf8(&mut [0; 4])).collect();
    character.is_ascii() || !look.is_empty() && look.is_ascii()
}
