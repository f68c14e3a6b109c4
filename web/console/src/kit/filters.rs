//! Filters and tabs. Both live in the URL.

use icondata_lu::LuSearch;
use leptos::prelude::*;

use super::{Choice, Icon, Notice, Tone, fields::options, scene, sorted::COLUMN};

#[component]
pub fn Filters(children: Children) -> impl IntoView {
    let scene = scene();
    let clear = scene.uri.query().map(|_| scene.uri.path().to_owned());
    view! {
        <form class="filters" method="get" role="search">
            {children()}
            {scene.form.given(COLUMN).map(|column| view! { <input type="hidden" name=COLUMN value=column.to_owned() /> })}
            <button class="button">"Apply"</button>
            {clear.map(|href| view! { <a class="button quiet" href=href>"Clear"</a> })}
        </form>
    }
}

#[component]
pub fn SearchFilter(name: &'static str, label: &'static str) -> impl IntoView {
    let value = scene().form.value(name).map(str::to_owned);
    view! {
        <span class="search">
            <Icon icon=LuSearch />
            <input type="search" name=name value=value aria-label=label placeholder=label maxlength="100" />
        </span>
    }
}

/// `any` words the choice that filters nothing.
#[component]
pub fn PickFilter(
    name: &'static str,
    label: &'static str,
    #[prop(optional)] any: Option<&'static str>,
    choices: Vec<Choice>,
) -> impl IntoView {
    let chosen = scene().form.value(name).unwrap_or_default().to_owned();
    view! { <select name=name aria-label=label>{options(any, choices, &chosen)}</select> }
}

/// Links that set the parameter `name`. Without it, the first is current.
#[component]
pub fn Tabs(
    name: &'static str,
    label: &'static str,
    tabs: &'static [(&'static str, &'static str)],
) -> impl IntoView {
    let scene = scene();
    let current = tabs.iter().position(|tab| scene.form.value(name) == Some(tab.0)).unwrap_or(0);
    let tab = |(index, (value, words)): (usize, &(&str, &'static str))| {
        let href = scene.href_with(name, (index > 0).then_some(value));
        view! { <a href=href aria-current=(index == current).then_some("true")>{*words}</a> }
    };
    view! { <nav class="tabs" aria-label=label>{tabs.iter().enumerate().map(tab).collect_view()}</nav> }
}

/// Tabs that are pages of their own: their words and addresses.
#[component]
pub fn Sections(label: &'static str, pages: Vec<(&'static str, String)>) -> impl IntoView {
    let scene = scene();
    let tab = |(words, href): (&'static str, String)| {
        let current = (href == scene.uri.path()).then_some("true");
        view! { <a href=href aria-current=current>{words}</a> }
    };
    view! { <nav class="tabs sections" aria-label=label>{pages.into_iter().map(tab).collect_view()}</nav> }
}

#[component]
pub fn TimeFilter(name: &'static str, label: &'static str) -> impl IntoView {
    let value = scene().form.value(name).map(str::to_owned);
    let label = format!("{label} ({})", crate::format::zone());
    view! { <label class="time">{label} <input type="datetime-local" name=name value=value /></label> }
}

#[component]
pub fn DayFilter(name: &'static str, label: &'static str) -> impl IntoView {
    let value = scene().form.value(name).map(str::to_owned);
    view! { <label class="time">{label} <input type="date" name=name value=value /></label> }
}

/// Why the filters were refused, after `Visit::attempt`.
#[component]
pub fn FilterErrors() -> impl IntoView {
    scene()
        .form
        .refusal
        .as_ref()
        .map(|problem| view! { <Notice tone=Tone::Bad text=problem.detail.clone() urgent=true /> })
}
