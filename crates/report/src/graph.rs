//! The dependence graph: statements in a row, with arcs above for those that lead forward and below for the rest.

use indexmap::IndexMap;
use itertools::Itertools;
use lxopt_access_matrix::Nest;
use lxopt_ir::Function;
use lxopt_poly::{Kind, StmtId};
use lxopt_sets::Solver;
use maud::{Markup, html};

const KINDS: [Kind; 3] = [Kind::Flow, Kind::Anti, Kind::Output];
const MOST_LISTED: usize = 60;
const SPACING: f64 = 110.0;
const RADIUS: f64 = 18.0;

pub(crate) fn dependences(nest: &Nest, function: &Function) -> Markup {
    let (model, solver) = (&nest.model, Solver::default());
    let mut edges = IndexMap::<_, Vec<String>>::new();
    for own in &nest.dependences {
        let kind = KINDS.iter().position(|kind| *kind == own.kind).expect("every kind is listed");
        let (known, text) = (
            edges.entry((own.source, own.sink, kind)).or_default(),
            model.describe(own, function, &solver),
        );
        if !known.contains(&text) {
            known.push(text);
        }
    }
    let arcs = edges
        .iter()
        .map(|(&(from, to, kind), texts)| (Arc::new(from, to, kind), kind, texts))
        .collect_vec();
    let reach = |sign: f64| arcs.iter().map(|own| own.0.height * sign).fold(RADIUS, f64::max) + 6.0;
    let (top, width) = (-reach(-1.0), SPACING * model.statements.len() as f64);
    let height = reach(1.0) - top;
    let listed = arcs
        .iter()
        .flat_map(|(_, kind, texts)| texts.iter().map(move |text| (KINDS[*kind], text)))
        .collect_vec();
    html! {
        div.scroll {
            svg.graph role="img" aria-label="The dependence graph" width=(width) height=(height) viewBox={ "0 " (top) " " (width) " " (height) } {
                @for (arc, kind, texts) in &arcs {
                    g class={ "edge " (KINDS[*kind]) } { title { (texts.join("\n")) } (arc.draw()) }
                }
                @for (id, statement) in model.statements.iter_enumerated() {
                    circle cx=(centre(id)) r=(RADIUS) {}
                    text x=(centre(id)) y="4" { (statement.name) }
                }
            }
        }
        @if listed.is_empty() { p { "None between different instances." } }
        ul.dependences {
            @for (kind, text) in listed.iter().take(MOST_LISTED) { li class=(kind) { (text) } }
            @if listed.len() > MOST_LISTED { li { "and " (listed.len() - MOST_LISTED) " more" } }
        }
    }
}

fn centre(id: StmtId) -> f64 {
    SPACING * (id.index() as f64 + 0.5)
}

/// A cubic curve between two points on the rims of nodes.
struct Arc {
    from: f64,
    to: f64,
    /// Of both ends; negative above the row.
    base: f64,
    /// How far it goes from the row, likewise.
    height: f64,
    /// How far its handles lean away from each other.
    lean: f64,
}

impl Arc {
    /// Arcs of the three kinds lie one around the other.
    fn new(source: StmtId, sink: StmtId, kind: usize) -> Self {
        let (nested, span) = (kind as f64, (sink.index() as f64 - source.index() as f64).abs());
        let (side, inset, lean, rise) = match source.cmp(&sink) {
            std::cmp::Ordering::Less => (-1.0, 14.0 - 5.0 * nested, -14.0, 14.0 * span.sqrt()),
            std::cmp::Ordering::Greater => (1.0, 5.0 * nested - 16.0, 14.0, 14.0 * span.sqrt()),
            std::cmp::Ordering::Equal => (1.0, -3.0 - 3.5 * nested, 8.0 + 6.0 * nested, 22.0),
        };
        let base = (RADIUS * RADIUS - inset * inset).sqrt();
        let height = side * (RADIUS + rise + 10.0 * nested).round();
        Self {
            from: centre(source) + inset,
            to: centre(sink) - inset,
            base: side * base,
            height,
            lean,
        }
    }

    fn draw(&self) -> Markup {
        let Self { from, to, base, height, lean } = *self;
        let handle = base + (height - base) * 4.0 / 3.0;
        let curve = format!(
            "M{from} {base:.1}C{} {handle:.1} {} {handle:.1} {to} {base:.1}",
            from - lean,
            to + lean
        );
        let angle = (base - handle).atan2(-lean).to_degrees();
        html! {
            path d=(curve) {}
            path.head d="M0 0l-8 3.5v-7z" transform=(format!("translate({to} {base:.1}) rotate({angle:.0})")) {}
        }
    }
}
