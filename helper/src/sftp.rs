//! A server of SFTP version 3, with the extensions of OpenSSH's that its clients rely on.

use std::{
    collections::HashMap,
    fs::{self, DirBuilder, File, ReadDir},
    io::{self, ErrorKind, Read, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, FileExt, OpenOptionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use crate::{
    packet::{self, Fields, MAX_BYTES, Packet},
    status::{Changes, describe, listing},
};

const INIT: u8 = 1;
const VERSION: u8 = 2;
const OPEN: u8 = 3;
const CLOSE: u8 = 4;
const READ: u8 = 5;
const WRITE: u8 = 6;
const LSTAT: u8 = 7;
const FSTAT: u8 = 8;
const SETSTAT: u8 = 9;
const FSETSTAT: u8 = 10;
const OPENDIR: u8 = 11;
const READDIR: u8 = 12;
const REMOVE: u8 = 13;
const MKDIR: u8 = 14;
const RMDIR: u8 = 15;
const REALPATH: u8 = 16;
const STAT: u8 = 17;
const RENAME: u8 = 18;
const READLINK: u8 = 19;
const SYMLINK: u8 = 20;
const STATUS: u8 = 101;
const HANDLE: u8 = 102;
const DATA: u8 = 103;
const NAME: u8 = 104;
const ATTRS: u8 = 105;
const EXTENDED: u8 = 200;
const EXTENDED_REPLY: u8 = 201;

const POSIX_RENAME: &[u8] = b"posix-rename@openssh.com";
const HARDLINK: &[u8] = b"hardlink@openssh.com";
const FSYNC: &[u8] = b"fsync@openssh.com";
const LIMITS: &[u8] = b"limits@openssh.com";

// As Linux numbers them.
const O_CREAT: i32 = 0o100;
const O_EXCL: i32 = 0o200;
const O_TRUNC: i32 = 0o1000;

const MAX_DATA: usize = MAX_BYTES - 1024;
const MAX_HANDLES: usize = 512;
const NAMES_IN_A_REPLY: usize = 100;

enum Handle {
    File(File, PathBuf),
    Directory(ReadDir),
}

#[derive(Default)]
struct Server {
    handles: HashMap<Vec<u8>, Handle>,
    opened: u64,
}

pub fn serve(mut input: impl Read, mut output: impl Write) -> io::Result<()> {
    let (mut server, mut buffer) = (Server::default(), Vec::new());
    while let Some(mut fields) = packet::read(&mut input, &mut buffer)? {
        let (kind, id) = (fields.u8()?, fields.u32()?);
        let reply = server.answer(kind, id, &mut fields).unwrap_or_else(|error| {
            let code = match error.kind() {
                ErrorKind::UnexpectedEof => 1,
                ErrorKind::NotFound | ErrorKind::NotADirectory => 2,
                ErrorKind::PermissionDenied => 3,
                ErrorKind::InvalidData => 5,
                ErrorKind::Unsupported => 8,
                _ => 4,
            };
            status(id, code, &error.to_string())
        });
        reply.send(&mut output)?;
    }
    Ok(())
}

fn status(id: u32, code: u32, text: &str) -> Packet {
    Packet::new(STATUS, id).u32(code).bytes(text.as_bytes()).bytes(b"en")
}

fn name(id: u32, path: &Path) -> Packet {
    let bytes = path.as_os_str().as_bytes();
    Packet::new(NAME, id).u32(1).bytes(bytes).bytes(bytes).u32(0)
}

fn no_such_handle() -> io::Error {
    io::Error::other("that is not open")
}

impl Server {
    fn answer(&mut self, kind: u8, id: u32, fields: &mut Fields<'_>) -> io::Result<Packet> {
        let done = |()| status(id, 0, "Success");
        let attributes = |file| describe(Packet::new(ATTRS, id), &file);
        match kind {
            INIT => {
                let offer = |packet: Packet, extension: &&[u8]| packet.bytes(extension).bytes(b"1");
                Ok([POSIX_RENAME, HARDLINK, FSYNC, LIMITS].iter().fold(Packet::new(VERSION, 3), offer))
            }
            OPEN => self.keep(id, open(fields)?),
            OPENDIR => self.keep(id, Handle::Directory(fs::read_dir(fields.path()?)?)),
            CLOSE => self.handles.remove(fields.bytes()?).map(drop).map(done).ok_or_else(no_such_handle),
            READ => {
                let ((file, _), offset) = (self.file(fields)?, fields.u64()?);
                let mut data = vec![0; MAX_DATA.min(fields.u32()? as usize)];
                match file.read_at(&mut data, offset)? {
                    0 => Err(ErrorKind::UnexpectedEof.into()),
                    length => Ok(Packet::new(DATA, id).bytes(&data[..length])),
                }
            }
            WRITE => {
                let ((file, _), offset) = (self.file(fields)?, fields.u64()?);
                file.write_all_at(fields.bytes()?, offset).map(done)
            }
            READDIR => self.list(id, fields),
            STAT => fs::metadata(fields.path()?).map(attributes),
            LSTAT => fs::symlink_metadata(fields.path()?).map(attributes),
            FSTAT => self.file(fields)?.0.metadata().map(attributes),
            SETSTAT => {
                let path = fields.path()?;
                Changes::read(fields)?.apply(path, None).map(done)
            }
            FSETSTAT => {
                let (file, path) = self.file(fields)?;
                Changes::read(fields)?.apply(path, Some(file)).map(done)
            }
            MKDIR => {
                let path = fields.path()?;
                DirBuilder::new().mode(Changes::read(fields)?.mode.unwrap_or(0o777)).create(path).map(done)
            }
            REMOVE => fs::remove_file(fields.path()?).map(done),
            RMDIR => fs::remove_dir(fields.path()?).map(done),
            REALPATH => Ok(name(id, &resolve(fields.path()?)?)),
            READLINK => Ok(name(id, &fs::read_link(fields.path()?)?)),
            // OpenSSH sends the target first, against the draft, and other clients follow it.
            SYMLINK => symlink(fields.path()?, fields.path()?).map(done),
            RENAME => match (fields.path()?, fields.path()?) {
                (_, to) if to.symlink_metadata().is_ok() => Err(ErrorKind::AlreadyExists.into()),
                (from, to) => fs::rename(from, to).map(done),
            },
            EXTENDED => match fields.bytes()? {
                POSIX_RENAME => fs::rename(fields.path()?, fields.path()?).map(done),
                HARDLINK => fs::hard_link(fields.path()?, fields.path()?).map(done),
                FSYNC => self.file(fields)?.0.sync_all().map(done),
                LIMITS => {
                    let limits = [MAX_BYTES, MAX_DATA, MAX_DATA, MAX_HANDLES].map(|limit| limit as u64);
                    Ok(limits.into_iter().fold(Packet::new(EXTENDED_REPLY, id), Packet::u64))
                }
                _ => Err(ErrorKind::Unsupported.into()),
            },
            _ => Err(ErrorKind::Unsupported.into()),
        }
    }

    fn keep(&mut self, id: u32, handle: Handle) -> io::Result<Packet> {
        if self.handles.len() == MAX_HANDLES {
            return Err(io::Error::other(format!("{MAX_HANDLES} files are open")));
        }
        self.opened += 1;
        let key = self.opened.to_be_bytes();
        self.handles.insert(key.to_vec(), handle);
        Ok(Packet::new(HANDLE, id).bytes(&key))
    }

    fn file(&self, fields: &mut Fields<'_>) -> io::Result<(&File, &Path)> {
        match self.handles.get(fields.bytes()?) {
            Some(Handle::File(file, path)) => Ok((file, path)),
            _ => Err(no_such_handle()),
        }
    }

    fn list(&mut self, id: u32, fields: &mut Fields<'_>) -> io::Result<Packet> {
        let Some(Handle::Directory(entries)) = self.handles.get_mut(fields.bytes()?) else {
            return Err(no_such_handle());
        };
        let mut found = Vec::new();
        for entry in entries {
            let entry = entry?;
            match entry.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                file => found.push((entry.file_name(), file?)),
            }
            if found.len() == NAMES_IN_A_REPLY {
                break;
            }
        }
        if found.is_empty() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(found.iter().fold(Packet::new(NAME, id).u32(found.len() as u32), |packet, (name, file)| {
            describe(
                packet.bytes(name.as_bytes()).bytes(listing(&name.to_string_lossy(), file).as_bytes()),
                file,
            )
        }))
    }
}

fn open(fields: &mut Fields<'_>) -> io::Result<Handle> {
    let (path, flags, changes) = (fields.path()?, fields.u32()?, Changes::read(fields)?);
    let [read, write, append, create, truncate, exclusive] =
        [0, 1, 2, 3, 4, 5].map(|bit| flags >> bit & 1 == 1);
    // The standard library's own options refuse to create a file for reading, or to empty one for appending.
    let when = |wanted: bool, flag: i32| if wanted { flag } else { 0 };
    let making = when(create, O_CREAT) | when(create && exclusive, O_EXCL) | when(truncate, O_TRUNC);
    let mut options = File::options();
    options.read(read).write(write).append(append).custom_flags(making);
    Ok(Handle::File(options.mode(changes.mode.unwrap_or(0o666)).open(path)?, path.to_owned()))
}

/// Clients ask this of a file that they are about to make.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|error| {
        let path = std::path::absolute(path)?;
        let (directory, name) = path.parent().zip(path.file_name()).ok_or(error)?;
        Ok(fs::canonicalize(directory)?.join(name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_can_be_created_for_reading_and_emptied_for_appending() {
        let [read, write, append, create, truncate, exclusive] = [1_u32, 2, 4, 8, 16, 32];
        let path = std::env::temp_dir().join(format!("berth-sftp-{}", std::process::id()));
        let opens = |flags: u32| {
            let (mut request, mut reply) = (Vec::<u8>::new(), Vec::<u8>::new());
            let packet = Packet::new(OPEN, 1).bytes(path.as_os_str().as_bytes()).u32(flags).u32(0);
            packet.send(&mut request).unwrap();
            serve(request.as_slice(), &mut reply).unwrap();
            reply[4] == HANDLE
        };
        assert!(!opens(read));
        assert!(opens(read | create));
        assert!(!opens(write | create | exclusive));
        fs::write(&path, "old").unwrap();
        assert!(opens(write | append | truncate));
        assert_eq!(fs::metadata(&path).unwrap().len(), 0);
        fs::remove_file(&path).unwrap();
    }
}
