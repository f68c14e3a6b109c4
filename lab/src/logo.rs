//! A logo for tests to upload.

use std::io::Cursor;

use image::{ImageFormat, Rgba, RgbaImage};

const SIDE: u32 = 96;

/// A PNG of three rising bars on a round field.
pub fn sample_logo() -> Vec<u8> {
    let picture = RgbaImage::from_fn(SIDE, SIDE, |x, y| {
        let from_middle = (x as f32 - 47.5).hypot(y as f32 - 47.5);
        let in_bar = [(26, 50), (42, 38), (58, 26)]
            .iter()
            .any(|&(left, top)| (left..left + 12).contains(&x) && (top..68).contains(&y));
        let [red, green, blue] = if in_bar { [0xff; 3] } else { [0x1c, 0x57, 0xc2] };
        Rgba([red, green, blue, ((48.0 - from_middle).clamp(0.0, 1.0) * 255.0) as u8])
    });
    let mut png = Cursor::new(Vec::new());
    // Writing to memory cannot fail.
    picture.write_to(&mut png, ImageFormat::Png).ok();
    png.into_inner()
}
