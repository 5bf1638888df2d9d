//! Opens a file in a folder that the server controls, unless it is a link, a pipe or a device.

use std::fs::{File, OpenOptions};
use std::path::Path;

pub fn open_regular(path: &Path) -> Option<File> {
    open_regular_with(File::options().read(true), path)
}

pub fn open_regular_with(options: &mut OpenOptions, path: &Path) -> Option<File> {
    #[cfg(unix)]
    {
        use rustix::fs::OFlags;
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits();
        std::os::unix::fs::OpenOptionsExt::custom_flags(options, flags as i32);
    }
    let file = options.open(path).ok()?;
    file.metadata().ok()?.is_file().then_some(file)
}
