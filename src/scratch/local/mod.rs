//! A private cluster from the PostgreSQL binaries on this machine, on a socket in a private folder.

mod binaries;
mod image;
mod process;

use std::collections::HashMap;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

pub(super) use binaries::{Binaries, search};
pub use image::Image;
use process::Postmaster;

use super::folder::{Abandoned, Folder, write_failure};
use super::server::Needs;
use super::{Login, Scratch, ServerInfo, ServerKind, private};
use crate::cache::{Cache, Key};
use crate::connect::Address;
use crate::error::{Error, ErrorCode, Result};

const FOLDER_PREFIX: &str = "pgtwice-server-";
const PORT: u16 = 5432;

/// Clusters with an empty database, so that `initdb` runs once.
#[derive(Default)]
pub(super) struct Blanks(Mutex<HashMap<Key, Image>>);

pub(super) struct Local<'a> {
    /// Before `folder`, so that the server stops before its files go.
    postmaster: Option<Postmaster>,
    folder: Folder,
    binaries: Binaries,
    info: ServerInfo,
    needs: Needs,
    key: Key,
    blanks: &'a Blanks,
    cache: Cache,
}

/// The servers themselves have died with their runs.
pub(super) fn sweep() {
    Abandoned::find(FOLDER_PREFIX).for_each(Abandoned::remove);
}

impl<'a> Local<'a> {
    pub fn new(binaries: Binaries, blanks: &'a Blanks, cache: &Cache, needs: Needs) -> Result<Self> {
        let location = binaries.folder.display().to_string();
        let info = ServerInfo { kind: ServerKind::Local, version: binaries.version.clone(), location };
        let key = (Key::new("cluster").with_file_stamp(&binaries.folder.join("postgres")))
            .with(&needs.database)
            .with(&needs.owner)
            .with(&needs.locale)
            .with([needs.owner_is_superuser, needs.closes_database].map(u8::from));
        let folder = Folder::new(FOLDER_PREFIX)?;
        Ok(Self { postmaster: None, folder, binaries, info, needs, key, blanks, cache: cache.clone() })
    }

    /// It holds the socket too.
    fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    fn log(&self) -> PathBuf {
        self.folder.path().join("log")
    }

    fn socket(&self) -> Address {
        Address::private(&self.data().to_string_lossy(), PORT)
    }

    fn start(&mut self) -> Result<()> {
        self.postmaster = Some(Postmaster::start(&self.binaries, &self.data(), &self.log(), &self.needs)?);
        Ok(())
    }

    /// Replaces the data folder with one that `fill` fills, before the server's user gets it.
    fn replace_data(&mut self, fill: impl FnOnce(&Self) -> std::io::Result<()>) -> Result<()> {
        self.postmaster = None;
        let data = self.data();
        let _ = fs::remove_dir_all(&data);
        let made = DirBuilder::new().mode(0o700).create(&data);
        made.and_then(|()| fill(self))
            .and_then(|()| process::hand_over(&data))
            .map_err(|cause| write_failure(&data, cause))
    }

    fn initialize(&mut self) -> Result<Option<Image>> {
        self.replace_data(|_| Ok(()))?;
        process::initdb(&self.binaries, &self.data(), &self.needs)?;
        self.start()?;
        self.recreate_database()?;
        self.save()
    }
}

impl Scratch for Local<'_> {
    fn info(&self) -> &ServerInfo {
        &self.info
    }

    fn reset(&mut self) -> Result<()> {
        let mut blanks = self.blanks.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(image) = blanks.get(&self.key).cloned().or_else(|| self.cache.get(self.key).map(Image::from)) {
            blanks.insert(self.key, image.clone());
            drop(blanks);
            return self.load(&image);
        }
        if let Some(image) = self.initialize()? {
            self.cache.put(self.key, image.bytes());
            blanks.insert(self.key, image);
        }
        Ok(())
    }

    fn recreate_database(&mut self) -> Result<()> {
        private::create_database(self.socket(), &self.needs, None)
    }

    fn address(&self, login: Login) -> Address {
        private::address(self.socket(), &self.needs, login)
    }

    fn image_key(&self) -> Option<Key> {
        Some(self.key)
    }

    fn save(&mut self) -> Result<Option<Image>> {
        self.postmaster.take().map(Postmaster::shut_down).transpose()?;
        let image = Image::pack(&self.data()).map_err(|cause| Error::io("read", &self.data(), cause))?;
        self.start()?;
        Ok(Some(image))
    }

    fn load(&mut self, image: &Image) -> Result<()> {
        self.replace_data(|local| image.unpack(&local.data()))?;
        self.start()
    }

    fn explain(&self, mut error: Error) -> Error {
        if matches!(error.code, ErrorCode::Server | ErrorCode::Connection | ErrorCode::NoServer) {
            let complaints = private::complaints(&fs::read_to_string(self.log()).unwrap_or_default());
            if !complaints.is_empty() {
                error.message += &format!("\nThe scratch server's log says:{complaints}");
            }
        }
        error
    }
}
