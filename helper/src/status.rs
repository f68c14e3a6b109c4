//! A file's size, owner, mode and times, as SFTP sends and changes them.

use std::{
    ffi::{CString, c_char, c_int, c_long},
    fs::{self, File, FileTimes, Metadata, Permissions},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt, chown},
    },
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use crate::packet::{Fields, Packet};

const SIZE: u32 = 1;
const OWNER: u32 = 2;
const MODE: u32 = 4;
const TIMES: u32 = 8;

pub fn describe(packet: Packet, file: &Metadata) -> Packet {
    let packet = packet.u32(SIZE | OWNER | MODE | TIMES).u64(file.len()).u32(file.uid()).u32(file.gid());
    packet.u32(file.mode()).u32(file.atime() as u32).u32(file.mtime() as u32)
}

/// A line like those of `ls -l`, which clients show as it is.
pub fn listing(name: &str, file: &Metadata) -> String {
    let kind = b"?pc?d?b?-?l?s???"[file.mode() as usize >> 12 & 15] as char;
    let allowed =
        |(place, letter): (usize, char)| if file.mode() & 0o400 >> place == 0 { '-' } else { letter };
    let mode: String = "rwxrwxrwx".chars().enumerate().map(allowed).collect();
    let (links, user, group, size) = (file.nlink(), file.uid(), file.gid(), file.len());
    format!("{kind}{mode} {links:>3} {user:<8} {group:<8} {size:>12} {} {name}", date(file.mtime()))
}

fn date(seconds: i64) -> String {
    const MONTHS: [&str; 12] =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let (mut day, mut month, mut year) = (seconds.clamp(0, u32::MAX.into()) / 86_400, 0, 1970);
    loop {
        let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let length = [31, 28 + i64::from(leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month];
        if day < length {
            return format!("{} {:>2}  {year}", MONTHS[month], day + 1);
        }
        (day, month, year) = (day - length, (month + 1) % 12, year + month / 11);
    }
}

/// What a request wants changed.
pub struct Changes {
    size: Option<u64>,
    owner: Option<(u32, u32)>,
    pub mode: Option<u32>,
    times: Option<(u32, u32)>,
}

impl Changes {
    pub fn read(fields: &mut Fields<'_>) -> io::Result<Self> {
        let flags = fields.u32()?;
        let has = |flag| flags & flag != 0;
        Ok(Self {
            size: if has(SIZE) { Some(fields.u64()?) } else { None },
            owner: if has(OWNER) { Some((fields.u32()?, fields.u32()?)) } else { None },
            mode: if has(MODE) { Some(fields.u32()? & 0o7777) } else { None },
            times: if has(TIMES) { Some((fields.u32()?, fields.u32()?)) } else { None },
        })
    }

    /// `open` is the file if the client has it open, which it may have although its mode now forbids that.
    pub fn apply(&self, path: &Path, open: Option<&File>) -> io::Result<()> {
        if let Some(size) = self.size {
            open.map_or_else(|| File::options().write(true).open(path), File::try_clone)?.set_len(size)?;
        }
        if let Some((accessed, modified)) = self.times {
            let time = |seconds: u32| UNIX_EPOCH + Duration::from_secs(seconds.into());
            let times = FileTimes::new().set_accessed(time(accessed)).set_modified(time(modified));
            open.map_or_else(|| set_times(path, accessed, modified), |file| file.set_times(times))?;
        }
        if let Some(mode) = self.mode.map(Permissions::from_mode) {
            open.map_or_else(
                || fs::set_permissions(path, mode.clone()),
                |file| file.set_permissions(mode.clone()),
            )?;
        }
        self.owner.map_or(Ok(()), |(user, group)| chown(path, Some(user), Some(group)))
    }
}

/// Opening the file would fail if it is unreadable, and block if it is a FIFO.
#[expect(unsafe_code, reason = "the standard library sets times only on an open file")]
fn set_times(path: &Path, accessed: u32, modified: u32) -> io::Result<()> {
    unsafe extern "C" {
        fn utime(path: *const c_char, times: *const [c_long; 2]) -> c_int;
    }
    let path = CString::new(path.as_os_str().as_bytes())?;
    let times = [accessed, modified].map(c_long::from);
    // SAFETY: both outlive the call, the path ends in a NUL, and a `utimbuf` is two longs on 64-bit systems.
    let status = unsafe { utime(path.as_ptr(), &times) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn times_are_set_on_a_file_that_cannot_be_opened() {
        // Not even root can open a socket.
        let path = std::env::temp_dir().join(format!("berth-times-{}", std::process::id()));
        drop(UnixListener::bind(&path).unwrap());
        let changes = Changes { size: None, owner: None, mode: None, times: Some((1000, 2000)) };
        let (applied, file) = (changes.apply(&path, None), fs::metadata(&path).unwrap());
        fs::remove_file(&path).unwrap();
        applied.unwrap();
        assert_eq!((file.atime(), file.mtime()), (1000, 2000));
    }

    #[test]
    fn dates_count_leap_years() {
        assert_eq!(
            [0, 1_709_208_000, 1_798_761_599].map(date),
            ["Jan  1  1970", "Feb 29  2024", "Dec 31  2026"]
        );
    }
}
