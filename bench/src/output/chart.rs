//! A bar for the time and one for the memory of each workload, as ratios to TSan.

use super::Part;
use crate::sets::ratios_in;

const WIDTH: f64 = 820.0;
const LINE: f64 = 16.0;
const TOP: f64 = 48.0;
const LABELS_END: f64 = 190.0;
/// The length of a bar that equals TSan.
const UNIT: f64 = 130.0;
/// Longer bars are cut. Their figure still stands beside them.
const LONGEST: f64 = 2.0;

struct Panel {
    title: &'static str,
    left: f64,
}

const PANELS: [Panel; 2] = [
    Panel {
        title: "Time, as a ratio to TSan",
        left: 200.0,
    },
    Panel {
        title: "Peak memory, as a ratio to TSan",
        left: 510.0,
    },
];

pub fn draw(parts: &[Part]) -> String {
    let (mut body, mut y) = (String::new(), TOP);
    for part in parts.iter().filter(|part| part.set.limits().is_some()) {
        y += LINE * 1.25;
        body += &text(10.0, y, r#"font-weight="bold""#, part.set.title());
        for (workload, ratios) in ratios_in(&part.body) {
            y += LINE;
            body += &text(LABELS_END, y, r#"text-anchor="end""#, workload);
            for (panel, ratio) in PANELS.iter().zip(ratios) {
                body += &bar(panel.left, y, ratio);
            }
        }
    }
    let height = y + LINE;
    let axes: String = PANELS.iter().map(|panel| axis(panel, y + 6.0)).collect();
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{axes}{body}</svg>\n"
    )
}

fn axis(panel: &Panel, bottom: f64) -> String {
    let mut svg = text(panel.left, 20.0, r#"font-weight="bold""#, panel.title);
    for (ratio, label, colour) in [
        (0.0, "0", "#ccc"),
        (0.5, "half", "#ccc"),
        (1.0, "TSan", "#888"),
        (LONGEST, "twice", "#ccc"),
    ] {
        let x = panel.left + ratio * UNIT;
        svg += &text(x, TOP - 6.0, r#"text-anchor="middle""#, label);
        svg += &format!("<path d=\"M{x} {TOP}V{bottom}\" stroke=\"{colour}\"/>\n");
    }
    svg
}

fn bar(left: f64, baseline: f64, ratio: f64) -> String {
    let (length, top) = (ratio.min(LONGEST) * UNIT, baseline - 10.0);
    let colour = if ratio <= 1.0 { "#2a6fb0" } else { "#d9730d" };
    let label = text(left + length + 4.0, baseline, "", &format!("{ratio:.2}"));
    format!(
        "<rect x=\"{left}\" y=\"{top}\" width=\"{length:.1}\" height=\"12\" fill=\"{colour}\"/>{label}"
    )
}

/// `words` are our own, and hold no markup.
fn text(x: f64, y: f64, style: &str, words: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y}\" {style}>{words}</text>\n")
}
