//! The HTML around every page, and what says whose it is.

use berth_iam::Branding;
use leptos::prelude::*;

use crate::{assets, brand, kit::link};

const LOGO_HEIGHT: u32 = 24;

/// `area` is the class that picks the layout and the accent colour.
pub(super) fn document(branding: &Branding, title: &str, area: &'static str, body: impl IntoAny) -> AnyView {
    // As a child it would be followed by a hydration marker, which a title shows as text.
    let title = html_escape::encode_text(&format!("{title} · {}", branding.brand.name)).into_owned();
    let own_icon = branding.logo.as_ref().filter(|logo| !logo.is_wordmark());
    let icon = own_icon.map_or_else(|| assets::url("logo.svg"), |logo| logo.path());
    let colours = branding.brand.colour.map(brand::colours_url);
    view! {
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                {leptos::html::title().inner_html(title)}
                <link rel="icon" href=icon />
                <link rel="stylesheet" href=assets::url("console.css") />
                {colours.map(|href| view! { <link rel="stylesheet" href=href /> })}
                {assets::boot_script().map(|src| view! { <script type="module" src=src></script> })}
            </head>
            <body class=area>{body.into_any()}</body>
        </html>
    }
    .into_any()
}

/// The operator's logo and name. One who has given a name and no logo has only the name.
pub(super) fn masthead(branding: &Branding, href: &'static str) -> AnyView {
    let (name, logo) = (branding.brand.name.clone(), branding.logo.as_ref());
    let spelled = logo.is_some_and(|logo| logo.is_wordmark());
    let picture = match logo {
        Some(logo) => Some((logo.path(), logo.width_at(LOGO_HEIGHT), Some("uploaded"))),
        None => (!branding.is_named()).then(|| (assets::url("logo.svg"), LOGO_HEIGHT, None)),
    };
    let alt = if spelled { name.clone() } else { String::new() };
    view! {
        <a class="brand" href=href>
            {picture.map(|(src, width, class)| view! { <img class=class src=src alt=alt width=width height=LOGO_HEIGHT /> })}
            {(!spelled).then(|| view! { <span>{name}</span> })}
        </a>
    }
    .into_any()
}

/// The operator's support address and legal links, if there are any.
pub(super) fn footer(Branding { brand, .. }: &Branding) -> Option<AnyView> {
    let support = brand.support_email.iter().map(|address| link(address.mailto(), "Support"));
    let links: Vec<_> = support.chain(brand.legal_links().map(|(words, url)| link(url, words))).collect();
    (!links.is_empty()).then(|| {
        view! { <footer class="legal"><span>{brand.name.clone()}</span> {links}</footer> }.into_any()
    })
}

/// Says, wherever the installation is a demo, that it is one.
#[component]
pub(super) fn DemoNote(shown: bool) -> impl IntoView {
    shown.then(|| view! { <span class="demo">"Demo: hardware is simulated"</span> })
}
