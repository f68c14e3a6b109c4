//! An operator's colour, and shades of it that can be read.

use std::{fmt, str::FromStr};

use crate::{ParseError, json_string, sql_text, textual::string_schema};

/// A little above the 4.5 to 1 that WCAG asks of text, for backgrounds that are nearly the one given.
const READABLE: f64 = 4.8;

/// Red, green and blue in sRGB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Colour(pub [u8; 3]);

impl Colour {
    pub const BLACK: Self = Self([0; 3]);
    pub const WHITE: Self = Self([255; 3]);

    /// This colour with `percent` of `other` in it.
    #[must_use]
    pub fn mixed(self, other: Self, percent: u8) -> Self {
        let share = f64::from(percent) / 100.0;
        Self(
            [0, 1, 2].map(|at| {
                (f64::from(self.0[at]) * (1.0 - share) + f64::from(other.0[at]) * share).round() as u8
            }),
        )
    }

    /// The nearest shade in which text can be read on all of `backgrounds`, which are all light or all dark.
    #[must_use]
    pub fn readable_on(self, backgrounds: &[Self]) -> Self {
        let away =
            if backgrounds.iter().all(|one| one.luminance() > 0.5) { Self::BLACK } else { Self::WHITE };
        let mut shades = (0..=100).map(|percent| self.mixed(away, percent));
        shades.find(|shade| backgrounds.iter().all(|one| shade.contrast(*one) >= READABLE)).unwrap_or(away)
    }

    /// From 1 to 21, as WCAG 2 defines it.
    pub fn contrast(self, other: Self) -> f64 {
        let (one, two) = (self.luminance() + 0.05, other.luminance() + 0.05);
        one.max(two) / one.min(two)
    }

    fn luminance(self) -> f64 {
        let [red, green, blue] = self.0.map(|channel| match f64::from(channel) / 255.0 {
            low @ ..=0.04045 => low / 12.92,
            high => ((high + 0.055) / 1.055).powf(2.4),
        });
        0.2126 * red + 0.7152 * green + 0.0722 * blue
    }
}

impl FromStr for Colour {
    type Err = ParseError;

    /// Design tools copy a colour with or without its `#`, and in either case.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let digits = text.strip_prefix('#').unwrap_or(text).chars().take(7);
        match digits.map(|digit| Some(digit.to_digit(16)? as u8)).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[red, green, blue]) => Ok(Self([red * 17, green * 17, blue * 17])),
            Some(six @ [_, _, _, _, _, _]) => Ok(Self([0, 2, 4].map(|at| six[at] * 16 + six[at + 1]))),
            _ => Err(ParseError::new("Write a colour in hexadecimal, such as #0b7568.")),
        }
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(f, "#{red:02x}{green:02x}{blue:02x}")
    }
}

json_string!(Colour, string_schema("A colour in hexadecimal. It is answered as `#rrggbb`.", "#0b7568"));
sql_text!(Colour);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colour_is_read_as_people_copy_it() {
        for text in ["#ffcc00", "FFCC00", "#Fc0"] {
            assert_eq!(text.parse::<Colour>().unwrap().to_string(), "#ffcc00");
        }
        for bad in ["", "red", "#ffcc", "#ffcc00ff", "#ffcc0é", "#fff;}body{"] {
            assert!(bad.parse::<Colour>().is_err(), "{bad}");
        }
    }

    #[test]
    fn contrast_is_that_of_wcag() {
        assert_eq!(Colour::BLACK.contrast(Colour::WHITE).round(), 21.0);
        assert_eq!(format!("{:.2}", Colour([0x76; 3]).contrast(Colour::WHITE)), "4.54");
    }

    #[test]
    fn a_readable_colour_is_kept_and_another_is_shaded() {
        let (navy, yellow) = (Colour([0, 0x20, 0x60]), Colour([0xff, 0xcc, 0]));
        assert_eq!(navy.readable_on(&[Colour::WHITE]), navy);
        assert_eq!(yellow.readable_on(&[Colour::BLACK]), yellow);
        assert!((4.8..5.1).contains(&yellow.readable_on(&[Colour::WHITE]).contrast(Colour::WHITE)));
    }
}
