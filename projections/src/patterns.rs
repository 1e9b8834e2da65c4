//! Regular expressions that are compiled on first use.

/// Declares each `NAME = pattern;` as a static. Put `bytes:` first for patterns over bytes.
macro_rules! patterns {
    (bytes: $($rest:tt)*) => { $crate::patterns::patterns! { @of regex::bytes::Regex; $($rest)* } };
    (@of $type:ty; $($(#[$doc:meta])* $name:ident = $pattern:expr;)*) => {$(
        $(#[$doc])*
        static $name: std::sync::LazyLock<$type> =
            std::sync::LazyLock::new(|| <$type>::new($pattern).expect("the pattern is valid"));
    )*};
    ($($rest:tt)*) => { $crate::patterns::patterns! { @of regex::Regex; $($rest)* } };
}

pub(crate) use patterns;
