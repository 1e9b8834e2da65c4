//! The origin and the path of a URL, as text.

use url::Url;

/// `scheme://host:port`, or an empty string if `url` is not a URL.
pub(crate) fn origin_of(url: &str) -> String {
    Url::parse(url)
        .map(|url| url.origin().ascii_serialization())
        .unwrap_or_default()
}

/// What an event says of a URL outside its payload. The path of a `data:` or `javascript:` URL is
/// content, so those give only their scheme.
pub(crate) fn origin_and_path(url: &str) -> (String, String) {
    match Url::parse(url) {
        Ok(url) if url.origin().is_tuple() && url.scheme() != "blob" => {
            (url.origin().ascii_serialization(), url.path().into())
        }
        Ok(url) => (format!("{}:", url.scheme()), String::new()),
        Err(_) => Default::default(),
    }
}
