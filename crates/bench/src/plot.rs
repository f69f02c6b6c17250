//! The ratios as bars on a logarithmic axis, which start where lxopt equals the best peer.

use crate::measure::{Row, fastest};
use crate::options::Options;
use crate::program::group_of;
use crate::report::{reuses, summary};
use crate::variant::Role;

const WIDTH: f64 = 860.0;
const AXIS_LEFT: f64 = 200.0;
const AXIS_RIGHT: f64 = WIDTH - 130.0;
const TOP: f64 = 76.0;
const LINE: f64 = 20.0;

pub fn svg(rows: &[Row], options: &Options) -> String {
    let axis = Axis::covering(rows.iter().filter_map(Row::ratio));
    let (mut bars, mut y) = (String::new(), TOP);
    for group in rows.chunk_by(|a, b| group_of(&a.name) == group_of(&b.name)) {
        for row in group {
            y += LINE;
            bars += &bar(row, &axis, y);
        }
        y += LINE;
        bars += &text(AXIS_LEFT, y, "font-weight='bold'", &summary(group).unwrap_or_default());
        y += LINE / 2.0;
    }
    let reused =
        if rows.iter().any(reuses) { "; peers' times reused from an earlier run" } else { "" };
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{}{}{}{bars}</svg>\n",
        y + LINE / 2.0,
        text(16.0, 24.0, "font-size='16'", "Speed of lxopt over the best peer on each kernel"),
        text(16.0, 44.0, "fill='#555'", &format!("{}{reused}", options.conditions())),
        axis.grid(y),
    )
}

fn bar(row: &Row, axis: &Axis, y: f64) -> String {
    let name = text(AXIS_LEFT - 10.0, y, "text-anchor='end'", &row.name);
    let even = axis.x(1.0);
    let (Some(ratio), Some((_, peer))) = (row.ratio(), fastest(row.of(Role::Peer))) else {
        let reason = if row.results[0].seconds.is_err() { "lxopt fails" } else { "no peer" };
        return name + &text(even + 6.0, y, "fill='#555'", reason);
    };
    let (left, right) = (axis.x(ratio).min(even), axis.x(ratio).max(even));
    format!(
        "{name}<rect x='{left:.1}' y='{}' width='{:.1}' height='14' fill='{}'/>\n{}",
        y - 11.0,
        right - left,
        if ratio < 1.0 { "#d55e00" } else { "#0072b2" },
        text(right + 6.0, y, "", &format!("{ratio:.2}× {}", peer.variant.column))
    )
}

/// From one power of two to another, given by their exponents.
struct Axis {
    least: i32,
    most: i32,
}

impl Axis {
    fn covering(ratios: impl Iterator<Item = f64>) -> Self {
        ratios.map(f64::log2).fold(Self { least: -1, most: 2 }, |axis, exponent| Self {
            least: axis.least.min(exponent.floor() as i32),
            most: axis.most.max(exponent.ceil() as i32),
        })
    }

    fn x(&self, ratio: f64) -> f64 {
        let part = (ratio.log2() - f64::from(self.least)) / f64::from(self.most - self.least);
        AXIS_LEFT + part * (AXIS_RIGHT - AXIS_LEFT)
    }

    fn grid(&self, bottom: f64) -> String {
        let line = |exponent: i32| {
            let x = self.x(2f64.powi(exponent));
            let colour = if exponent == 0 { "#999" } else { "#e4e4e4" };
            let label =
                format!("{}{}×", if exponent < 0 { "1/" } else { "" }, 2f64.powi(exponent.abs()));
            format!("<path d='M{x:.1} {TOP}V{bottom}' stroke='{colour}'/>\n")
                + &text(x, TOP - 6.0, "text-anchor='middle'", &label)
        };
        (self.least..=self.most).map(line).collect()
    }
}

fn text(x: f64, y: f64, attributes: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x='{x:.1}' y='{y}' {attributes}>{content}</text>\n")
}
