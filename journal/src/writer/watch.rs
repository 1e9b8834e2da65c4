//! Notices when the journal's file is replaced, removed or overwritten under the writer, as a sync
//! client or a restored copy does. Commits would succeed all the same, into a file that is gone.

use std::{
    fs::File,
    io::{self, Seek},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
};

use crate::{Error, Project, Result, store::FileState};

/// redb's header, which every commit changes, lies within this many bytes.
const HEADER_BYTES: usize = 512;

pub(super) struct FileWatch {
    project: Project,
    file: File,
    /// The file as this writer last left it. Absent while a commit may be half done.
    left: Option<(FileState, [u8; HEADER_BYTES])>,
    was_touched: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Loss {
    /// The path leads to another file, or to none.
    Displaced,
    /// The file holds other commits than this writer's.
    Overwritten,
}

impl FileWatch {
    pub fn new(project: &Project) -> Result<Self> {
        let path = project.journal_file();
        Ok(Self {
            file: File::open(&path).map_err(Error::at(&path))?,
            project: project.clone(),
            left: None,
            was_touched: false,
        })
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Whether anyone else may have written to the file.
    pub fn was_touched(&self) -> bool {
        self.was_touched
    }

    pub fn before_writing(&mut self) -> Result<(), Loss> {
        let now = self.in_place()?;
        let Some((state, header)) = self.left.take() else {
            self.was_touched = true;
            return Ok(());
        };
        if now != state {
            self.was_touched = true;
            // A backup tool may only have set the file's times or attributes.
            if now.length != state.length || self.header().is_ok_and(|now| now != header) {
                return Err(Loss::Overwritten);
            }
        }
        Ok(())
    }

    pub fn after_writing(&mut self) -> Result<(), Loss> {
        let state = self.in_place()?;
        self.left = self.header().ok().map(|header| (state, header));
        Ok(())
    }

    fn in_place(&self) -> Result<FileState, Loss> {
        let own = self.file.metadata().ok().map(FileState::from);
        FileState::of(&self.project.journal_file())
            .filter(|found| own.is_some_and(|own| own.identity == found.identity))
            .ok_or(Loss::Displaced)
    }

    fn header(&self) -> io::Result<[u8; HEADER_BYTES]> {
        let mut header = [0; HEADER_BYTES];
        self.file.read_exact_at(&mut header, 0).map(|()| header)
    }

    /// Copies the closed file into the project's folder if it has no name left, since it would
    /// vanish with this process. Returns the copy's path.
    pub fn rescue(&mut self) -> io::Result<Option<PathBuf>> {
        if self.file.metadata()?.nlink() > 0 {
            return Ok(None);
        }
        let folder: &Path = self.project.folder();
        let mut copy = tempfile::Builder::new()
            .prefix("journal.rescued-")
            .suffix(".redb")
            .tempfile_in(folder)?;
        self.file.rewind()?;
        io::copy(&mut self.file, copy.as_file_mut())?;
        copy.as_file().sync_all()?;
        Ok(Some(copy.keep()?.1))
    }
}
