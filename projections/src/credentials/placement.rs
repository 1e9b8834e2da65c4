//! Whether a request holds a value only where its place masks it. A word-like secret has no other
//! protection, so it may be sent nowhere else.

use memchr::memmem;
use sakshi_journal::model::RequestHead;

use super::{
    Role,
    slots::{self, Carrier, Slot},
};
use crate::fields::Syntax;

/// `word` must need no escapes. With `any_field`, it may be the whole value of any field.
pub fn is_masked_by_place(word: &str, any_field: bool, head: &RequestHead, body: &[u8]) -> bool {
    let count = |bytes: &[u8]| memmem::find_iter(bytes, word).count();
    let in_headers: usize = head.headers.iter().map(|header| count(&header.value)).sum();
    let everywhere = count(head.url.as_bytes()) + in_headers + count(body);

    let mut in_place = 0;
    let mut look = |slot: Slot| {
        let is_credentials_place = slot.carrier != Carrier::PathParameter
            && matches!(slot.role(), Some(Role::Password | Role::Authenticates));
        if slot.value == word && (is_credentials_place || any_field && slot.is_field()) {
            in_place += 1;
        }
    };
    slots::of_url(&head.url, &mut look);
    for header in &head.headers {
        slots::of_header(
            Carrier::RequestHeader,
            &header.name,
            &header.text(),
            &mut look,
        );
    }
    if let Some(syntax) = Syntax::of_request(head, body) {
        slots::of_body(&syntax, body, &mut look);
    }
    in_place == everywhere
}
