//! Draws the planned handovers: a dot at each median, and a line to its p99.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use plotters::prelude::*;

use crate::peers::Peer;
use crate::report::{Spread, network, time};

const OURS: RGBColor = RGBColor(200, 40, 40);
const THEIRS: RGBColor = RGBColor(70, 90, 120);

pub fn draw(
    path: &Path,
    delays: &[Duration],
    rows: &[(Peer, Duration, Spread)],
) -> Result<(), Box<dyn Error>> {
    // From the bottom up, with a gap after each network.
    let of_network = |delay| rows.iter().rev().filter(move |row| row.1 == delay).map(Some);
    let lines: Vec<_> =
        delays.iter().rev().flat_map(|it| [None].into_iter().chain(of_network(*it))).collect();
    let label = |line: &usize| match lines.get(*line) {
        Some(Some((peer, delay, _))) => format!("{peer}, {}", network(*delay)),
        _ => String::new(),
    };
    let area = SVGBackend::new(path, (760, 430)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption("Planned handover: the median, and a line to the p99", ("sans-serif", 20))
        .margin(20)
        .x_label_area_size(40)
        .y_label_area_size(150)
        .build_cartesian_2d((0.5..9000.0).log_scale(), 0..lines.len())?;
    (chart.configure_mesh().disable_y_mesh().light_line_style(TRANSPARENT))
        .set_tick_mark_size(LabelAreaPosition::Left, 3)
        .label_style(("sans-serif", 15))
        .x_desc("milliseconds, on a log scale")
        .x_label_formatter(&|millis| format!("{millis}"))
        .y_labels(lines.len() + 1)
        .y_label_formatter(&label)
        .draw()?;
    for (line, row) in lines.iter().enumerate() {
        let Some((peer, _, spread)) = row else { continue };
        let colour = if *peer == Peer::Redleader { OURS } else { THEIRS };
        let [median, p99] = [spread.median, spread.p99].map(|it| (it.as_secs_f64() * 1e3, line));
        let figures = format!("{} – {}", time(spread.median), time(spread.p99));
        let figures = Text::new(figures, (8, -5), ("sans-serif", 14));
        chart.draw_series([PathElement::new([median, p99], colour.stroke_width(2))])?;
        chart.draw_series([Circle::new(median, 5, colour.filled())])?;
        chart.draw_series([EmptyElement::at(p99) + figures])?;
    }
    Ok(area.present()?)
}
