//! What pages are made of. Their looks are in `assets/styles`.
//!
//! Containers (cards, tables, facts) are builders rather than components, because a component's
//! children would have to own all that they show.

mod badge;
mod bars;
mod button;
mod card;
mod chart;
mod code;
mod facts;
mod fields;
mod filters;
mod form;
mod lines;
mod meter;
mod notice;
mod scene;
mod sorted;
mod steps;
mod table;
mod text;

pub use badge::{Badge, Simulated, State, Tone, state};
pub use bars::{Bar, BarChart};
pub use berth_islands::Icon;
pub use button::{ActionButton, LinkButton, Look};
pub use card::{Card, Stat};
pub use chart::DailyChart;
pub use code::{Code, SameRequest, ShownOnce, copyable};
pub use facts::Facts;
pub use fields::{
    Checkboxes, Choice, Fold, Hidden, Input, Radios, Select, TextArea, Tick, choices, labelled, with_unlisted,
};
pub use filters::{DayFilter, FilterErrors, Filters, PickFilter, SearchFilter, Sections, Tabs, TimeFilter};
pub use form::{Confirm, Guards, PostForm};
pub use lines::{LineChart, Reading};
pub use meter::{Legend, Meter, Stack};
pub use notice::{Empty, Notice, Prerequisite};
pub use scene::{Scene, scene};
use sorted::Sorting;
pub use sorted::{Sorted, is_sorted};
pub use steps::{Progress, Steps};
pub use table::{ROWS_A_PAGE, Table, page_of, pager};
pub use text::{disclosure, joined, link, mono, more, or_dash, really_when, strong, two_lines, when};
