//! An uploaded picture is decoded and written anew, so that what is served is always a small PNG with no metadata.

use std::{io::Cursor, sync::Arc};

use berth_kernel::{Error, Result};
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};
use sha2::{Digest, Sha256};

pub const MAX_LOGO_BYTES: usize = 512 * 1024;
const MAX_SIDE: u32 = 4096;
/// Enough for print at the size that invoices give it.
const KEPT: (u32, u32) = (640, 128);

#[derive(Clone, Debug)]
pub struct Logo {
    pub png: Arc<[u8]>,
    pub width: u32,
    pub height: u32,
    /// Of the picture, for an address that can be cached for good.
    pub digest: String,
}

impl Logo {
    pub(super) fn of(png: Vec<u8>) -> Result<Self> {
        let size = ImageReader::with_format(Cursor::new(&png), ImageFormat::Png).into_dimensions();
        let (width, height) = size.map_err(Error::internal)?;
        Ok(Self { digest: hex::encode(&Sha256::digest(&png)[..8]), png: png.into(), width, height })
    }

    /// Where the console serves it.
    pub fn path(&self) -> String {
        format!("/brand/{}/logo.png", self.digest)
    }

    /// A wide logo is taken to spell the name, which is then not written beside it.
    pub fn is_wordmark(&self) -> bool {
        self.width >= 2 * self.height
    }

    /// Its width when it is drawn this high.
    pub fn width_at(&self, height: u32) -> u32 {
        (self.width * height).div_ceil(self.height)
    }
}

pub(super) fn to_png(file: &[u8]) -> Result<Vec<u8>> {
    let picture = decode(file).map_err(|cause| Error::invalid("file", cause))?;
    let fits = picture.width() <= KEPT.0 && picture.height() <= KEPT.1;
    let picture = if fits { picture } else { picture.thumbnail(KEPT.0, KEPT.1) };
    let mut png = Cursor::new(Vec::new());
    picture.into_rgba8().write_to(&mut png, ImageFormat::Png).map_err(Error::internal)?;
    Ok(png.into_inner())
}

fn decode(file: &[u8]) -> Result<DynamicImage, String> {
    if file.len() > MAX_LOGO_BYTES {
        return Err(format!("Use a picture of at most {} KiB.", MAX_LOGO_BYTES / 1024));
    }
    let format = image::guess_format(file).ok().filter(ImageFormat::reading_enabled).ok_or_else(|| {
        let is_svg = file.windows(4).any(|word| word == b"<svg");
        let hint = if is_svg { " Mail programs cannot show an SVG, so export it as a PNG." } else { "" };
        format!("This is not a PNG, JPEG, WebP or GIF picture.{hint}")
    })?;
    let damaged = |error: ImageError| format!("This picture cannot be read: {error}.");
    // A frame of a GIF can be larger than the picture.
    let (mut reader, mut limits) = (ImageReader::with_format(Cursor::new(file), format), Limits::default());
    limits.max_alloc = Some(u64::from(MAX_SIDE * MAX_SIDE) * 4);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    if width.max(height) > MAX_SIDE || width.min(height) == 0 {
        return Err(format!("It is {width} by {height} pixels. Each side can have from 1 to {MAX_SIDE}."));
    }
    let orientation = decoder.orientation().map_err(damaged)?;
    let mut picture = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved(picture: DynamicImage, format: ImageFormat) -> Vec<u8> {
        let mut file = Cursor::new(Vec::new());
        picture.write_to(&mut file, format).unwrap();
        file.into_inner()
    }

    #[test]
    fn any_common_format_becomes_a_png_that_fits() {
        for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Gif] {
            let logo = Logo::of(to_png(&saved(DynamicImage::new_rgb8(384, 192), format)).unwrap()).unwrap();
            assert_eq!((logo.width, logo.height, logo.is_wordmark()), (256, 128, true), "{format:?}");
        }
        let sliver = saved(DynamicImage::new_luma16(4096, 1), ImageFormat::Png);
        assert_eq!(Logo::of(to_png(&sliver).unwrap()).unwrap().height, 1);
    }

    #[test]
    fn a_refusal_names_its_cause() {
        let whole = saved(DynamicImage::new_rgb8(64, 64), ImageFormat::Png);
        for (file, cause) in [
            (b"<?xml version='1.0'?><svg onload='x()'/>".to_vec(), "export it as a PNG"),
            (Vec::new(), "not a PNG"),
            (whole[..whole.len() / 2].to_vec(), "cannot be read"),
            (saved(DynamicImage::new_luma8(4097, 1), ImageFormat::Png), "4097 by 1 pixels"),
            (vec![0; MAX_LOGO_BYTES + 1], "at most 512 KiB"),
        ] {
            assert!(decode(&file).unwrap_err().contains(cause), "{cause}");
        }
    }
}
