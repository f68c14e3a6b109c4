//! The operator's logo and colours as files. Their addresses say what is in them, so they can be cached for good.

use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    extract::{Path, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use berth_types::Colour;

use crate::{assets, http::Console};

/// The darkest background of the light scheme and the lightest of the dark one, and the dark canvas, from `tokens.css`.
const LIGHT: Colour = Colour([0xeb, 0xed, 0xf0]);
const DARK: Colour = Colour([0x1e, 0x24, 0x2a]);
const DARK_CANVAS: Colour = Colour([0x0c, 0x0f, 0x12]);

pub fn router() -> Router<Arc<Console>> {
    Router::new()
        .route("/brand/{digest}/logo.png", get(logo))
        .route("/brand/{colour}/colours.css", get(colours))
}

/// The styles change with the console's, so the address has their edition too.
pub fn colours_url(colour: Colour) -> String {
    format!("/brand/{}/colours.css?{}", colour.to_string().trim_start_matches('#'), assets::edition())
}

/// Mail that was sent before a change asks for the old logo, and gets the new one.
async fn logo(State(console): State<Arc<Console>>, Path(digest): Path<String>) -> Response {
    let Some(logo) = console.services.iam.branding().await.logo.clone() else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers = [
        (header::CONTENT_TYPE.as_str(), "image/png"),
        (header::CACHE_CONTROL.as_str(), assets::caching(digest == logo.digest)),
        ("cross-origin-resource-policy", "cross-origin"),
    ];
    (headers, Bytes::from_owner(logo.png)).into_response()
}

async fn colours(Path(colour): Path<String>) -> Response {
    let Ok(colour) = colour.parse() else { return StatusCode::NOT_FOUND.into_response() };
    let [light, dark] = shades(colour);
    // The operator's own console keeps its accent, which tells the two apart.
    let styles = format!(
        "body:not(.operator){{--accent:light-dark({0},{2});--accent-wash:light-dark({1},{3});--series-1:var(--accent)}}\n",
        light.accent, light.wash, dark.accent, dark.wash
    );
    ([(header::CONTENT_TYPE, "text/css"), (header::CACHE_CONTROL, assets::caching(true))], styles)
        .into_response()
}

struct Shades {
    accent: Colour,
    wash: Colour,
}

/// For the light scheme, and the dark one.
fn shades(colour: Colour) -> [Shades; 2] {
    [(colour.mixed(Colour::WHITE, 90), LIGHT), (colour.mixed(DARK_CANVAS, 85), DARK)]
        .map(|(wash, background)| Shades { accent: colour.readable_on(&[wash, background]), wash })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_in_any_colour_can_be_read_in_both_schemes() {
        let steps = || (0..=255).step_by(51);
        for colour in steps().flat_map(|red| {
            steps().flat_map(move |green| steps().map(move |blue| Colour([red, green, blue])))
        }) {
            for (Shades { accent, wash }, others) in
                shades(colour).into_iter().zip([[LIGHT, Colour::WHITE], [DARK, DARK_CANVAS]])
            {
                for background in others.into_iter().chain([wash]) {
                    assert!(accent.contrast(background) >= 4.5, "{colour} gives {accent} on {background}");
                }
            }
        }
    }
}
