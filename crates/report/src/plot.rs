//! The iteration space before and after, as SVG.

use itertools::Itertools;
use lxopt_access_matrix::Nest;
use lxopt_ir::Function;
use lxopt_pass::Settings;
use lxopt_poly::StmtId;
use maud::{Markup, html};

use crate::sample::{Colouring, Dot, Slice, View, slice};

const MOST_PICTURES: usize = 4;
/// As many as there are glyphs.
const MOST_STATEMENTS: usize = 4;
/// As many as the style sheet has.
const COLOURS: i64 = 8;
/// The most room for the dots of one view, and for one iteration.
const ROOM: [f64; 2] = [620.0, 400.0];
const LARGEST_CELL: f64 = 26.0;
/// To the left of the dots and below them.
const MARGIN: f64 = 56.0;
const MOST_HOLES: usize = 4000;

/// A figure for each outermost loop of the nest.
pub(crate) fn spaces(nest: &Nest, function: &Function, settings: &Settings) -> Markup {
    let statements = &nest.model.statements;
    let looped = statements.indices().filter(|&id| statements[id].depth() > 0);
    let groups = looped.chunk_by(|&id| statements[id].loops[0]);
    let deepest = |group: Vec<StmtId>| {
        let depth = group.iter().map(|&id| statements[id].depth()).max();
        group
            .into_iter()
            .filter(|&id| Some(statements[id].depth()) == depth)
            .take(MOST_STATEMENTS)
            .collect_vec()
    };
    let groups = groups.into_iter().map(|(_, group)| deepest(group.collect())).collect_vec();
    html! {
        @for group in groups.iter().take(MOST_PICTURES) {
            @match slice(nest, group, function, &settings.params) {
                Ok(Some(slice)) => (Figure { nest, group, function, slice }.draw()),
                Ok(None) => p.muted { (statements[group[0]].name) " never runs." },
                Err(reason) => p.muted { (statements[group[0]].name) " is not drawn, as " (reason) "." },
            }
        }
        @if groups.len() > MOST_PICTURES { p.muted { (groups.len() - MOST_PICTURES) " more loops are not drawn." } }
    }
}

struct Figure<'a> {
    nest: &'a Nest,
    group: &'a [StmtId],
    function: &'a Function,
    slice: Slice,
}

/// Where the coordinates of one view go on the page.
struct Frame {
    low: [i64; 2],
    high: [i64; 2],
    /// The coordinates between two neighbouring dots.
    stride: f64,
    /// The length of that on the page.
    cell: f64,
}

impl Frame {
    /// The largest that fits, if the view has any dot.
    fn new(view: &View, stride: i64) -> Option<Self> {
        let ((left, right), (bottom, top)) = (view.ends(0)?, view.ends(1)?);
        let mut frame =
            Self { low: [left, bottom], high: [right, top], stride: stride as f64, cell: 1.0 };
        frame.cell =
            (0..2).map(|axis| ROOM[axis] / frame.length(axis)).fold(LARGEST_CELL, f64::min);
        Some(frame)
    }

    fn offset(&self, axis: usize, value: i64) -> f64 {
        ((value as f64 - self.low[axis] as f64) / self.stride + 0.5) * self.cell
    }

    fn length(&self, axis: usize) -> f64 {
        self.offset(axis, self.high[axis]) + self.cell / 2.0
    }

    fn place(&self, [across, up]: [i64; 2]) -> [f64; 2] {
        [MARGIN + self.offset(0, across), 6.0 + self.length(1) - self.offset(1, up)]
    }

    /// Round values along an axis, far enough apart for their labels.
    fn ticks(&self, axis: usize) -> Vec<i64> {
        let least = [34.0, 22.0][axis] * self.stride / self.cell;
        let steps = (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_i64.pow(power)));
        let step = steps.into_iter().find(|&step| step as f64 >= least).unwrap_or(i64::MAX);
        let multiples = self.low[axis].div_euclid(step)..=self.high[axis].div_euclid(step);
        multiples
            .filter_map(|count| count.checked_mul(step))
            .filter(|&tick| tick >= self.low[axis])
            .collect()
    }
}

impl Figure<'_> {
    fn draw(&self) -> Markup {
        let Slice { before, after, stride, .. } = &self.slice;
        let views = [("Before", Some(before)), ("After", after.as_ref())].into_iter();
        let mut views = views
            .filter_map(|(title, view)| Some((title, view?, Frame::new(view?, *stride)?)))
            .collect_vec();
        let cell = views.iter().map(|own| own.2.cell).fold(LARGEST_CELL, f64::min);
        views.iter_mut().for_each(|own| own.2.cell = cell);
        html! {
            figure {
                div.views { @for (title, view, frame) in &views { (self.view(title, view, frame)) } }
                figcaption { (self.legend()) }
            }
        }
    }

    fn view(&self, title: &str, view: &View, frame: &Frame) -> Markup {
        let [width, height] = [0, 1].map(|axis| frame.length(axis));
        let [whole_width, whole_height] =
            [(MARGIN + width + 12.0).ceil(), (height + MARGIN).ceil()];
        let remote: usize = view.dots.iter().map(|dot| dot.remote).sum();
        html! {
            div.view {
                h4 {
                    (title)
                    @if matches!(self.slice.colouring, Colouring::Processors(_)) {
                        span.muted { ": " (remote) @if remote == 1 { " remote access" } @else { " remote accesses" } }
                    }
                }
                svg.space role="img" aria-label={ "The iteration space: " (title) } width=(whole_width) viewBox={ "0 0 " (whole_width) " " (whole_height) } {
                    (axes(view, frame))
                    @for hole in self.holes(view) {
                        @let [x, y] = frame.place(hole);
                        path.hole d=(format!("M{:.1} {:.1}l4 4m0-4l-4 4", x - 2.0, y - 2.0)) {}
                    }
                    @for dot in &view.dots { (self.dot(dot, frame)) }
                }
            }
        }
    }

    /// The points between the first and the last iteration of an inner loop, at which nothing runs.
    fn holes(&self, view: &View) -> Vec<[i64; 2]> {
        let (outer, inner) = (self.slice.outer_axis, 1 - self.slice.outer_axis);
        let positions = view.dots.iter().map(|dot| dot.position).filter(|_| self.slice.stride == 1);
        let taken = positions.sorted_by_key(|own| (own[outer], own[inner])).dedup();
        let neighbours = taken.tuple_windows().filter(|(a, b)| a[outer] == b[outer]);
        let between = neighbours.flat_map(|(mut point, next)| {
            (point[inner] + 1..next[inner]).map(move |at| {
                point[inner] = at;
                point
            })
        });
        between.take(MOST_HOLES).collect()
    }

    fn dot(&self, dot: &Dot, frame: &Frame) -> Markup {
        let (model, id) = (&self.nest.model, self.group[dot.statement]);
        let names = model.iterator_vars(id).into_iter().map(|var| self.function.name_of(var));
        let mut about =
            names.zip(&dot.iterators).map(|(name, value)| format!("{name} = {value}")).join(", ");
        if matches!(self.slice.colouring, Colouring::Processors(_)) {
            about += &format!("; processor {}, {} remote", dot.colour, dot.remote);
        }
        let class = format!(
            "c{}{}",
            dot.colour.rem_euclid(COLOURS),
            if dot.remote > 0 { " remote" } else { "" }
        );
        let outline = glyph(dot.statement, self.group.len(), frame.place(dot.position), frame.cell);
        html! { path class=(class) d=(outline) { title { (model.statements[id].name) ": " (about) } } }
    }

    fn legend(&self) -> Markup {
        let Slice { sizes, stride, colouring, before, after, .. } = &self.slice;
        let statements = &self.nest.model.statements;
        let key = |class: &str, outline: String| html! { svg.key viewBox="0 0 18 18" { path class=(class) d=(outline) {} } };
        let whole = || glyph(0, 1, [9.0; 2], 18.0);
        html! {
            div.legend {
                @for (position, &id) in self.group.iter().enumerate() {
                    span { (key("plain", glyph(position, self.group.len(), [9.0; 2], 18.0))) (statements[id].name) }
                }
                @if let Colouring::Processors(count) = colouring {
                    @for number in 0..COLOURS.min(*count) { span { (key(&format!("c{number}"), whole())) "processor " (number) } }
                    span { (key("plain remote", whole())) "has a remote access" }
                }
                @if after.iter().chain([before]).any(|view| !self.holes(view).is_empty()) {
                    span { (key("hole", "M7 7l4 4m0-4l-4 4".into())) "hole" }
                }
            }
            p.muted {
                @match colouring {
                    Colouring::Processors(count) if *count > COLOURS => { "Colours repeat over " (count) " processors. " },
                    Colouring::Processors(_) => {},
                    Colouring::Tiles => "Each patch of colour is a tile. ",
                    Colouring::Iterations if after.is_some() => "A colour follows one iteration of the new outer loop. ",
                    Colouring::Iterations => "A colour is one iteration of the outer loop. ",
                }
                @if after.is_none() { "No plan was written for this nest. " }
                @if !sizes.is_empty() { "Drawn at " (sizes.iter().map(|(name, value)| format!("{name} = {value}")).join(", ")) ". " }
                @if *stride > 1 { "One iteration in " (stride) " is shown along each loop. " }
                @if statements[self.group[0]].depth() > 2 { "Inner loops are at their first iteration." }
            }
        }
    }
}

fn axes(view: &View, frame: &Frame) -> Markup {
    let [width, height] = [0, 1].map(|axis| frame.length(axis).round());
    let rounded = |value: f64| format!("{value:.1}");
    html! {
        path.axis d={ "M" (MARGIN - 3.0) " 3V" (height + 9.0) "h" (width + 6.0) } {}
        @for tick in frame.ticks(0) {
            text.tick x=(rounded(frame.place([tick, frame.low[1]])[0])) y=(height + 24.0) { (tick) }
        }
        @for tick in frame.ticks(1).into_iter().filter(|_| !view.axes[1].is_empty()) {
            text.tick.left x=(MARGIN - 8.0) y=(rounded(frame.place([frame.low[0], tick])[1] + 4.0)) { (tick) }
        }
        text.name x=(MARGIN + width / 2.0) y=(height + 44.0) { (view.axes[0]) }
        text.name transform={ "translate(12 " (height / 2.0 + 6.0) ") rotate(-90)" } { (view.axes[1]) }
    }
}

/// The sector of a disc that stands for one of `count` statements.
fn glyph(position: usize, count: usize, [x, y]: [f64; 2], cell: f64) -> String {
    let radius = cell * 0.4;
    if count == 1 {
        let arc = |across: f64| format!("a{radius:.1} {radius:.1} 0 0 0 {across:.1} 0");
        return format!("M{:.1} {y:.1}{}{}", x - radius, arc(2.0 * radius), arc(-2.0 * radius));
    }
    let at = |turns: f64, distance: f64| {
        let (sine, cosine) =
            (std::f64::consts::TAU * (position as f64 + turns) / count as f64).sin_cos();
        [-distance * sine, -distance * cosine]
    };
    let [gap_x, gap_y] = at(0.5, cell * 0.05);
    let point = |[dx, dy]: [f64; 2]| format!("{:.1} {:.1}", x + gap_x + dx, y + gap_y + dy);
    let radius = radius - cell * 0.02;
    format!(
        "M{}L{}A{radius:.1} {radius:.1} 0 0 0 {}z",
        point([0.0; 2]),
        point(at(0.0, radius)),
        point(at(1.0, radius))
    )
}
