//! A plot as SVG, perhaps above a narrow panel of pulls or ratios.

use gale_physics::Estimate;
use maud::{Html, html};

use crate::figures::ticks;

const WIDTH: f64 = 720.0;
const LEFT: f64 = 78.0;
const RIGHT: f64 = WIDTH - 26.0;
const MAIN_HEIGHT: f64 = 280.0;
const LOWER_HEIGHT: f64 = 84.0;
const LEGEND_LINE: f64 = 20.0;
/// Colours that people with any common colour blindness can tell apart. The first is the ink's.
const COLOURS: [&str; 7] = ["var(--ink)", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const STYLE: &str = "svg.plot{--ink:#1b1f24;--paper:#fff;font:14px system-ui,sans-serif}\
    @media(prefers-color-scheme:dark){svg.plot{--ink:#e6e8eb;--paper:#15181c}}";

pub(crate) enum Marks {
    /// One with an error bar for each bin that has a value.
    Points(Vec<Option<Estimate>>),
    /// Heights at evenly spaced points.
    Curve(Vec<f64>),
    Dashes(Vec<f64>),
    /// A bar for each bin, from zero.
    Bars(Vec<f64>),
    /// Points that have their own places, with their margins, joined by a line.
    Line(Vec<(f64, Estimate)>),
    /// An area under these corners.
    Area(Vec<[f64; 2]>),
}

pub(crate) struct Series {
    pub name: String,
    pub marks: Marks,
    pub colour: usize,
}

pub(crate) struct Lower {
    pub label: &'static str,
    pub bounds: [f64; 2],
    /// Where its guide lines are.
    pub guides: Vec<f64>,
    pub series: Series,
}

pub(crate) struct Plot {
    pub title: String,
    pub range: [f64; 2],
    pub x_label: String,
    pub y_label: String,
    pub series: Vec<Series>,
    pub lower: Option<Lower>,
}

#[derive(Clone, Copy)]
struct Panel {
    top: f64,
    height: f64,
    bounds: [f64; 2],
    range: [f64; 2],
}

fn short(coordinate: f64) -> String {
    format!("{coordinate:.1}")
}

/// Plain programs for SVG know no variables, so an attribute gives them the light theme.
fn ink(colour: usize) -> (&'static str, String) {
    let colour = if colour == 0 { 0 } else { 1 + (colour - 1) % (COLOURS.len() - 1) };
    (if colour == 0 { "#1b1f24" } else { COLOURS[colour] }, format!("color:{}", COLOURS[colour]))
}

impl Panel {
    fn x(self, value: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * (value - self.range[0]) / (self.range[1] - self.range[0])
    }

    fn through(self, corners: impl Iterator<Item = [f64; 2]>) -> String {
        Vec::from_iter(corners.map(|[x, y]| format!("{:.1},{:.1}", self.x(x), self.y(y)))).join(" ")
    }

    fn y(self, value: f64) -> f64 {
        let [low, high] = self.bounds;
        self.top + self.height * (1.0 - (value.clamp(low, high) - low) / (high - low))
    }

    fn draw(self, Series { marks, colour, .. }: &Series) -> Html {
        let x = |at: f64, count: usize| LEFT + (RIGHT - LEFT) * at / count as f64;
        let line = |heights: &[f64]| {
            let points = heights
                .iter()
                .enumerate()
                .map(|(at, &height)| format!("{:.1},{:.1}", x(at as f64 + 0.5, heights.len()), self.y(height)));
            Vec::from_iter(points).join(" ")
        };
        let (plain, themed) = ink(*colour);
        html! {
            g color=(plain) style=(themed) {
                @match marks {
                    Marks::Points(points) => @for (at, point) in points.iter().enumerate().filter_map(|(at, point)| Some((at, (*point)?))) {
                        @let centre = short(x(at as f64 + 0.5, points.len()));
                        path d={"M" (centre) " " (short(self.y(point.value - point.error))) "V" (short(self.y(point.value + point.error)))} stroke="currentColor" {}
                        @if (self.bounds[0]..=self.bounds[1]).contains(&point.value) {
                            circle cx=(centre) cy=(short(self.y(point.value))) r="2.2" fill="currentColor" {}
                        }
                    },
                    Marks::Curve(heights) => polyline points=(line(heights)) fill="none" stroke="currentColor" stroke-width="2.2" {},
                    Marks::Dashes(heights) => polyline points=(line(heights)) fill="none" stroke="currentColor" stroke-width="1.6" stroke-dasharray="6 4" {},
                    Marks::Line(points) => {
                        polyline points=(self.through(points.iter().map(|(at, point)| [*at, point.value]))) fill="none" stroke="currentColor" stroke-width="2.2" {}
                        @for (at, point) in points {
                            path d={"M" (short(self.x(*at))) " " (short(self.y(point.value - point.error))) "V" (short(self.y(point.value + point.error)))} stroke="currentColor" {}
                            circle cx=(short(self.x(*at))) cy=(short(self.y(point.value))) r="3.5" fill="currentColor" {}
                        }
                    },
                    Marks::Area(corners) => {
                        @let floor = [corners.last(), corners.first()].into_iter().flatten().map(|corner| [corner[0], 0.0]);
                        polygon points=(self.through(corners.iter().copied().chain(floor))) fill="currentColor" fill-opacity=".35" stroke="currentColor" {}
                    },
                    Marks::Bars(heights) => {
                        @let steps = heights.iter().enumerate().map(|(at, &height)| format!("V{:.1}H{:.1}", self.y(height), x(at as f64 + 1.0, heights.len())));
                        path d={"M" (LEFT) " " (short(self.y(0.0))) (String::from_iter(steps)) "V" (short(self.y(0.0)))} fill="currentColor" fill-opacity=".35" stroke="currentColor" {}
                    },
                }
            }
        }
    }

    fn frame(self, label: &str, guides: Vec<(f64, String)>) -> Html {
        html! {
            @for (value, text) in guides {
                path d={"M" (LEFT) " " (short(self.y(value))) "H" (RIGHT)} stroke="currentColor" stroke-opacity=".14" {}
                text x=(LEFT - 7.0) y=(short(self.y(value) + 4.5)) text-anchor="end" { (text) }
            }
            rect x=(LEFT) y=(self.top) width=(RIGHT - LEFT) height=(self.height) fill="none" stroke="currentColor" stroke-opacity=".55" {}
            text transform={"translate(16 " (self.top + self.height / 2.0) ")rotate(-90)"} text-anchor="middle" { (label) }
        }
    }
}

impl Series {
    /// Those that the panel must have room for.
    fn heights(&self) -> Vec<f64> {
        match &self.marks {
            Marks::Points(points) => {
                points.iter().flatten().flat_map(|point| [point.value, point.value + point.error]).collect()
            }
            Marks::Curve(heights) | Marks::Dashes(heights) | Marks::Bars(heights) => heights.clone(),
            Marks::Line(points) => points.iter().map(|(_, point)| point.value + point.error).collect(),
            Marks::Area(corners) => corners.iter().map(|corner| corner[1]).collect(),
        }
    }

    fn key(&self, x: f64, y: f64) -> Html {
        let (plain, themed) = ink(self.colour);
        html! {
            g color=(plain) style=(themed) transform={"translate(" (short(x)) " " (y) ")"} {
                @match self.marks {
                    Marks::Points(_) => circle cx="11" r="3" fill="currentColor" {},
                    Marks::Curve(_) | Marks::Line(_) => path d="M0 0h22" stroke="currentColor" stroke-width="2.2" {},
                    Marks::Dashes(_) => path d="M0 0h22" stroke="currentColor" stroke-width="1.6" stroke-dasharray="6 4" {},
                    Marks::Bars(_) | Marks::Area(_) => path d="M2-6h18v12H2z" fill="currentColor" fill-opacity=".35" stroke="currentColor" {},
                }
            }
            text x=(short(x + 28.0)) y=(y + 4.5) { (self.name) }
        }
    }
}

impl Plot {
    pub fn svg(&self) -> Html {
        let (mut x, mut y) = (LEFT, 14.0);
        let places = Vec::from_iter(self.series.iter().rev().map(|series| {
            let width = 48.0 + 7.6 * series.name.chars().count() as f64;
            (x, y) = if x + width > WIDTH && x > LEFT { (LEFT, y + LEGEND_LINE) } else { (x, y) };
            x += width;
            (series, x - width, y)
        }));
        let heights = Vec::from_iter(self.series.iter().flat_map(Series::heights));
        let [low, high] = [f64::min, f64::max].map(|extreme| heights.iter().copied().fold(0.0, extreme));
        let main = Panel {
            top: y + 18.0,
            height: MAIN_HEIGHT,
            range: self.range,
            bounds: [1.06 * low, if high > 0.0 { 1.06 * high } else { 1.0 }],
        };
        let lower = self.lower.as_ref().map(|lower| {
            (lower, Panel { top: main.top + MAIN_HEIGHT + 14.0, height: LOWER_HEIGHT, bounds: lower.bounds, ..main })
        });
        let bottom = lower.map_or(main.top + main.height, |(_, panel)| panel.top + panel.height);
        let (height, (plain, themed)) = (bottom + 50.0, ink(0));
        // Where a line's places are whole numbers, so are their labels.
        let counts = self.series.iter().any(|series| matches!(&series.marks, Marks::Line(points) if !points.is_empty() && points.iter().all(|point| point.0.fract() == 0.0)));
        html! {
            svg.plot xmlns="http://www.w3.org/2000/svg" viewBox={"0 0 " (WIDTH) " " (height)} role="img" fill="currentColor"
                color=(plain) style=(themed) font-family="sans-serif" font-size="14" {
                title { (self.title) }
                style { (Html::from_already_escaped_const(STYLE)) }
                rect width=(WIDTH) height=(height) fill="#fff" style="fill:var(--paper)" {}
                @for (series, x, y) in places { (series.key(x, y)) }
                (main.frame(&self.y_label, ticks(main.bounds[0], main.bounds[1], 5.0)))
                @for series in &self.series { (main.draw(series)) }
                @if let Some((lower, panel)) = lower {
                    (panel.frame(lower.label, lower.guides.iter().map(|&guide| (guide, guide.to_string())).collect()))
                    (panel.draw(&lower.series))
                }
                @for (value, text) in ticks(self.range[0], self.range[1], if counts { (self.range[1] - self.range[0]).min(6.0) } else { 6.0 }) {
                    @let x = short(main.x(value));
                    path d={"M" (x) " " (bottom) "v5"} stroke="currentColor" {}
                    text x=(x) y=(bottom + 20.0) text-anchor="middle" { (text) }
                }
                text x=((LEFT + RIGHT) / 2.0) y=(bottom + 42.0) text-anchor="middle" { (self.x_label) }
            }
        }
    }
}

/// A plot under its title.
pub(crate) fn figure(title: &str, range: [f64; 2], [x_label, y_label]: [&str; 2], series: Vec<Series>) -> Html {
    let plot = Plot {
        title: title.to_owned(),
        range,
        x_label: x_label.to_owned(),
        y_label: y_label.to_owned(),
        series,
        lower: None,
    };
    html! { div { h3 { (title) } figure { (plot.svg()) } } }
}
