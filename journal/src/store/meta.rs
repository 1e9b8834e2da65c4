//! The `meta` table: the journal's format, its id, and the check of its data key.

use std::sync::Arc;

use redb::{ReadTransaction, ReadableTable, WriteTransaction};

use super::{META, Source, guarded};
use crate::{Checkpoint, Error, FORMAT_VERSION, Project, Result, checkpoint::Title, seal::DataKey};

#[derive(Clone)]
pub(crate) struct Meta {
    pub format: u32,
    pub journal: String,
    pub key_check: Vec<u8>,
}

impl Meta {
    pub fn read(transaction: &ReadTransaction) -> Result<Self> {
        Ok(Self {
            format: read_format(transaction)?,
            journal: String::from_utf8_lossy(&entry(transaction, "journal")?).into_owned(),
            key_check: entry(transaction, "key_check")?,
        })
    }

    /// For a file with a damaged page, which may be this table's.
    pub fn salvage(source: &Source) -> Result<Self> {
        let snapshot = &mut source.newest()?;
        let format = source.read_or_renew(snapshot, |tables| read_format(&tables.transaction));
        let signed = source
            .read_or_renew(snapshot, |tables| tables.checkpoint_up_to(u64::MAX))
            .unwrap_or_default()
            .and_then(|(_, text)| Checkpoint::from_stored(Title::Checkpoint, &text))
            .filter(Checkpoint::is_authentic);
        let mut read =
            |name| source.read_or_renew(snapshot, |tables| entry(&tables.transaction, name));
        Ok(Self {
            format: format.unwrap_or(FORMAT_VERSION),
            journal: match signed {
                Some(checkpoint) => checkpoint.journal,
                None => String::from_utf8_lossy(&read("journal")?).into_owned(),
            },
            key_check: read("key_check").unwrap_or_default(),
        })
    }

    pub fn write(&self, transaction: &WriteTransaction) -> Result<()> {
        write_format(transaction, self.format)?;
        let mut meta = transaction.open_table(META)?;
        meta.insert("journal", self.journal.as_bytes())?;
        meta.insert("key_check", &self.key_check[..])?;
        Ok(())
    }

    /// The project's data key, if it is at hand.
    pub fn data_key(&self, project: &Project) -> Result<Option<Arc<DataKey>>> {
        let Some(key) = project.data_key()? else {
            return Ok(None);
        };
        // Another key's check differs in nearly every byte, and a damaged check in few.
        let pairs = key.check.iter().zip(&self.key_check);
        if pairs.filter(|(own, stored)| own != stored).count() > key.check.len() / 2 {
            return Err(Error::WrongKey(project.key_file().into()));
        }
        Ok(Some(Arc::new(key)))
    }
}

pub(crate) fn read_format(transaction: &ReadTransaction) -> Result<u32> {
    match String::from_utf8_lossy(&entry(transaction, "format")?).parse() {
        Ok(known @ 1..=FORMAT_VERSION) => Ok(known),
        Ok(newer @ 1..) => Err(Error::NewerFormat(newer)),
        _ => Err(Error::Corrupt("its format version cannot be read".into())),
    }
}

pub(crate) fn write_format(transaction: &WriteTransaction, format: u32) -> Result<()> {
    let mut meta = transaction.open_table(META)?;
    meta.insert("format", format.to_string().as_bytes())?;
    Ok(())
}

fn entry(transaction: &ReadTransaction, name: &str) -> Result<Vec<u8>> {
    guarded(|| {
        let meta = transaction.open_table(META)?;
        let value = meta.get(name)?.map(|value| value.value().to_vec());
        value.ok_or_else(|| Error::Corrupt(format!("its `{name}` entry is missing")))
    })
}
