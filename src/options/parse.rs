//! Values that are spelled alike in a flag and in `shakedown.toml`.

use std::time::Duration;

use bytesize::ByteSize;

use crate::case::shorthand::MAX_FRAME;

const LONGEST_DURATION: Duration = Duration::from_secs(366 * 24 * 3600);
/// Smaller frames have no room for a request of the stateless era.
const SMALLEST_FRAME: usize = 512;

pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(length) if !length.is_zero() && length <= LONGEST_DURATION => Ok(length),
        Ok(_) => Err("it must be more than 0 and at most a year".into()),
        Err(error) => Err(format!("{error}; write it as 500ms, 10s, 5m or 8h")),
    }
}

pub fn size(text: &str) -> Result<usize, String> {
    let bytes = text
        .parse::<ByteSize>()
        .ok()
        .and_then(|size| usize::try_from(size.as_u64()).ok());
    bytes
        .filter(|bytes| *bytes > 0)
        .ok_or_else(|| "write it as 65536, 64KiB or 4MiB".into())
}

pub fn frame_size(text: &str) -> Result<usize, String> {
    let size = size(text)?;
    let allowed = SMALLEST_FRAME..MAX_FRAME;
    allowed.contains(&size).then_some(size).ok_or_else(|| {
        format!(
            "it must be at least {SMALLEST_FRAME} bytes and under {} MiB",
            MAX_FRAME >> 20
        )
    })
}

pub fn rate(text: &str) -> Result<f64, String> {
    let rate = text.parse().ok().filter(|rate| (0.01..=1e6).contains(rate));
    rate.ok_or_else(|| "write the requests a second as a number from 0.01 to 1000000".into())
}
