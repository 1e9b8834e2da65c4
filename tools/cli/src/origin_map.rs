//! `--map OLD=NEW`, which aims recorded work at another origin.

use sakshi_journal::command::OriginPair;
use url::Url;

#[derive(clap::Args)]
pub struct OriginMap {
    /// Send to NEW what was sent to OLD, such as https://staging.example=https://shop.example
    #[arg(long, value_name = "OLD=NEW", value_parser = parse)]
    map: Vec<OriginPair>,
}

impl OriginMap {
    pub fn pairs(&self) -> Vec<OriginPair> {
        self.map.clone()
    }

    /// The origins that must get nothing, as scope rules.
    pub fn left_behind(&self) -> impl Iterator<Item = String> {
        let is_a_target = |origin: &String| self.map.iter().any(|pair| pair.new == *origin);
        let old = self
            .map
            .iter()
            .map(|pair| pair.old.clone())
            .filter(move |old| !is_a_target(old));
        old.filter_map(|origin| {
            let url = Url::parse(&origin).ok()?;
            Some(format!(
                "{}://{}:{}",
                url.scheme(),
                url.host_str()?,
                url.port_or_known_default()?
            ))
        })
    }
}

fn parse(text: &str) -> Result<OriginPair, String> {
    let origin = |text: &str| {
        let url = Url::parse(text.trim()).ok().filter(|url| {
            ["http", "https"].contains(&url.scheme()) && url.path() == "/" && url.query().is_none()
        });
        url.map(|url| url.origin().ascii_serialization())
            .ok_or_else(|| format!("{text:?} is not an origin such as https://shop.example"))
    };
    let (old, new) = text.split_once('=').ok_or("write it as OLD=NEW")?;
    Ok(OriginPair {
        old: origin(old)?,
        new: origin(new)?,
    })
}
