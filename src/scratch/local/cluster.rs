//! A data folder and the server on it.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::process::{self, Postmaster};
use super::{Binaries, Image};
use crate::connect::Address;
use crate::error::{Error, Result};
use crate::scratch::folder::{Abandoned, Folder, write_failure};
use crate::scratch::lease::Needs;

const FOLDER_PREFIX: &str = "pgtwice-server-";
const PORT: u16 = 5432;

pub(super) struct Cluster {
    /// Before `folder`, so that the server stops before its files go.
    postmaster: Option<Postmaster>,
    folder: Folder,
    binaries: Binaries,
}

/// The servers themselves have died with their runs.
pub fn sweep() {
    Abandoned::find(FOLDER_PREFIX).for_each(Abandoned::remove);
}

impl Cluster {
    pub fn new(binaries: Binaries) -> Result<Self> {
        Ok(Self { postmaster: None, folder: Folder::new(FOLDER_PREFIX)?, binaries })
    }

    pub fn socket(&self) -> Address {
        Address::private(&self.data().to_string_lossy(), PORT)
    }

    pub fn log(&self) -> PathBuf {
        self.folder.path().join("log")
    }

    pub fn is_running(&mut self) -> bool {
        self.postmaster.as_mut().is_some_and(Postmaster::is_running)
    }

    pub fn initialize(&mut self, needs: &Needs) -> Result<()> {
        self.replace_data(|_| Ok(()))?;
        process::initdb(&self.binaries, &self.data(), needs)?;
        self.start(needs)
    }

    pub fn save(&mut self, needs: &Needs) -> Result<Image> {
        self.postmaster.take().map(Postmaster::shut_down).transpose()?;
        let image = Image::pack(&self.data()).map_err(|cause| Error::io("read", &self.data(), cause))?;
        self.start(needs).map(|()| image)
    }

    pub fn load(&mut self, image: &Image, needs: &Needs) -> Result<()> {
        self.replace_data(|data| image.unpack(data))?;
        self.start(needs)
    }

    /// It holds the socket too.
    fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    fn start(&mut self, needs: &Needs) -> Result<()> {
        self.postmaster = Some(Postmaster::start(&self.binaries, &self.data(), &self.log(), needs)?);
        Ok(())
    }

    /// The server's user gets the new folder only once it is filled.
    fn replace_data(&mut self, fill: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        self.postmaster = None;
        let data = self.data();
        let _ = fs::remove_dir_all(&data);
        let made = DirBuilder::new().mode(0o700).create(&data);
        made.and_then(|()| fill(&data))
            .and_then(|()| process::hand_over(&data))
            .map_err(|cause| write_failure(&data, cause))
    }
}
